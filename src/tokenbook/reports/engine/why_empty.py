"""Why a report is empty, and what to try."""

from collections.abc import Sequence

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.usage.folders import from_home
from tokenbook.usage.spelling import some

_LINE = 80
_SOURCES_SHOWN = 3


def explain(context: Context) -> list[str]:
    if not context.books.names("source"):
        return _nothing_at_all(context)
    if context.notes:
        return context.notes
    ever = context.narrowed(Span()).total()
    if not ever.events:
        return ["No usage matches all of these filters."]
    if context.total().events:
        return []
    first, last = context.zone.day(ever.first), context.zone.day(ever.last)
    when = f"on {first}" if first == last else f"from {first} to {last}"
    return [f"No usage in this range. There is some {when}: choose it with --since, or use --all."]


def _nothing_at_all(context: Context) -> list[str]:
    view = context.books.ledger
    if view is None:
        return ["No usage has been recorded yet."]
    if not view.searched:
        return ["No calls have been captured yet. See tokenbook calls --help."]
    if not any(search.source.roots or search.custom for search in view.searched.values()):
        return ["Nothing has been imported yet. See tokenbook import --help."]
    if view.scope.history is False and view.stored_sources():
        return ["The logs on disk hold no usage. Without --no-history, usage whose logs are gone counts too."]
    from tokenbook.sources.uncounted import installed

    logs = sum(len(search.logs) for search in view.searched.values())
    found = "1 log, with no usage in it" if logs == 1 else f"{logs:,} logs, with no usage in them"
    names = sorted(view.searched, key=lambda name: not view.searched[name].logs)
    shown, others = names[:_SOURCES_SHOWN], len(names) - _SOURCES_SHOWN
    width, uncounted = max(map(len, shown)), ", ".join(agent.name for agent in installed())
    return [
        f"Found {found}." if logs else "No agent logs found.",
        *([f"Installed, but with no counts to read: {uncounted}. See tokenbook doctor"] if uncounted else []),
        f"If your logs are elsewhere, name the place: tokenbook --source-dir {names[0]}=DIR",
        "To see a report on made-up data: tokenbook --demo",
        "Looked in:",
        *(_places(f"  {name:{width}}  ", view.searched[name].roots) for name in shown),
        f"To see every place, for these and {others} more: tokenbook doctor"
        if others > 0
        else "To see every place and what was found there: tokenbook doctor",
    ]


def _places(start: str, roots: Sequence[str]) -> str:
    """As many as fit on a line, and at least one."""
    roots = list(map(from_home, roots))
    line = start
    for shown in range(len(roots), 0, -1):
        line = start + some(roots, shown)
        if len(line) <= _LINE:
            break
    return line
