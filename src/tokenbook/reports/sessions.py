"""The costliest sessions, with their subagents' usage in them."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenbook.reports.context import Context
from tokenbook.reports.selection import matching, no_match, trim
from tokenbook.reports.totals import Key, Report, Row, Tally, costliest, ranked_rows, ratio
from tokenbook.usage.errors import TokenbookError, UsageError

if TYPE_CHECKING:
    from tokenbook.pricing import Charge
    from tokenbook.usage.query import Slice

USUAL_TOP = 20
_SHORTEST_ID = 8
_PARTS = ("project", "branch", "subagent", "model")


def sessions(
    context: Context, *, id: str | None = None, timeline: bool = False, top: int = USUAL_TOP
) -> Report:
    if timeline and not id:
        raise UsageError("--timeline needs a session: tokenbook session ID --timeline")
    ids = sorted(session for (session,) in context.books.names("session"))
    if id is not None:
        context = context.narrowed(session=_find(id.strip(), ids))

    sums: dict[Key, Tally] = defaultdict(Tally)
    charges: dict[Key, list[tuple[Key, Slice, Charge]]] = defaultdict(list)
    for key, usage, charge in context.charged("source", "session", *_PARTS):
        sums[key[:2]].add(usage, charge)
        charges[key[:2]].append((key[2:], usage, charge))
    total = Tally(sums.values())

    def row(key: Key, tally: Tally) -> Row:
        source, session = key
        parts: dict[str, dict[Key, Tally]] = {dimension: defaultdict(Tally) for dimension in _PARTS}
        for names, usage, charge in charges[key]:
            for dimension, name in zip(_PARTS, names, strict=True):
                parts[dimension][name,].add(usage, charge)
        parts["subagent"].pop(("",), None)
        return {
            "source": source,
            "session": session,
            "short_id": _short_id(session, ids),
            "project": costliest(parts["project"])[0][0][0],
            "branch": costliest(parts["branch"])[0][0][0],
            "first": context.zone.moment(tally.first),
            "last": context.zone.moment(tally.last),
            "duration_seconds": (tally.last - tally.first) // 1000,
            **tally.totals(),
            "share": ratio(tally.cost, total.cost),
            "models": ranked_rows(parts["model"], "model"),
            "subagents": ranked_rows(parts["subagent"], "subagent"),
        }

    shown, omitted = trim(costliest(sums), top)
    rows = [row(key, tally) for key, tally in shown]
    if not timeline:
        return context.envelope("session", rows, total.totals(), id=id, omitted=omitted)
    if len(sums) > 1:
        choices = "".join(f"\n  {row['source']} {row['session']}  {row['project']}" for row in rows[:10])
        raise UsageError(f"{id!r} matches {len(sums)} sessions. Give more of the id, or --source:{choices}")

    from tokenbook.reports.timeline import steps

    session = rows[0] if rows else None
    entries = (
        steps(context.narrowed(source=[session["source"]], session=[session["session"]])) if session else []
    )
    return context.envelope("timeline", entries, total.totals(), session=session)


def _find(typed: str, ids: Sequence[str]) -> list[str]:
    """The whole id, else those that start so, else those that hold it."""
    found = matching("session", typed, ids)
    if not found:
        raise TokenbookError(no_match("session", typed, ids))
    return [id for id in found if id.startswith(typed)] or found


def _short_id(id: str, ids: Sequence[str]) -> str:
    """A start that no other id has. Eight characters may be too few: Codex's ids start with the time."""
    at = bisect_left(ids, id)
    neighbours = (*ids[max(at - 1, 0) : at], *ids[at + 1 : at + 2])
    starts = (id[:length] for length in range(_SHORTEST_ID, len(id)))
    return next((start for start in starts if not any(other.startswith(start) for other in neighbours)), id)
