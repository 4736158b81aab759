"""Why a report is empty, and what to try."""

import os

from tokenbook.reports.context import Context
from tokenbook.reports.days import Span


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
    view = context.books.view
    if view is None or not view.searched:
        return ["No usage has been recorded yet."]
    home = os.path.join(os.path.expanduser("~"), "")
    width = max(map(len, view.searched))
    logs = sum(len(search.logs) for search in view.searched.values())
    lines = [
        f"Found {logs:,} logs, with no usage in them. Looked in:"
        if logs
        else "No agent logs found. Looked in:"
    ]
    for name, search in view.searched.items():
        roots = [
            f"~{os.sep}{root.removeprefix(home)}" if root.startswith(home) else root for root in search.roots
        ]
        more = f" and {len(roots) - 2} more" if len(roots) > 2 else ""
        lines.append(f"  {name:{width}}  {', '.join(roots[:2])}{more}")
    return [
        *lines,
        "If your logs are elsewhere, name the place: tokenbook --source-dir claude=DIR",
        "To see a report on made-up data: tokenbook --demo",
    ]
