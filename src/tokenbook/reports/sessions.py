"""The costliest sessions, with their subagents' usage in them."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from typing import final

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.selection import matching, no_match, trim
from tokenbook.reports.engine.tally import Key, Tally, costliest, nest, ranked_rows, ratio, regroup
from tokenbook.reports.engine.titles import titles
from tokenbook.reports.engine.values import Report, Totals, named
from tokenbook.reports.timeline import Step, steps
from tokenbook.usage.errors import TokenbookError, UsageError

USUAL_TOP = 20
_SHORTEST_ID = 8
_PARTS = ("project", "branch", "subagent", "model")


class Session(Totals):
    """From a team's database, also with `people`, and the `person` among them who spent the most."""

    source: str
    session: str
    short_id: str
    title: str | None
    project: str
    branch: str
    first: datetime
    last: datetime
    duration_seconds: int
    share: float | None
    models: list[Totals]
    subagents: list[Totals]


@final
class Sessions(Report[Session, Totals]):
    id: str | None
    omitted: int


@final
class Timeline(Report[Step, Totals]):
    session: Session | None


def sessions(
    context: Context, *, id: str | None = None, timeline: bool = False, top: int = USUAL_TOP
) -> Sessions | Timeline:
    if timeline and not id:
        raise UsageError("--timeline needs a session: tokenbook session ID --timeline")
    ids = sorted(session for (session,) in context.books.names("session"))
    if id is not None:
        context = context.narrowed(session=_find(id.strip(), ids))

    sums = context.tally("source", "session")
    total = Tally(sums.values())
    shown, omitted = trim(costliest(sums), top)
    closer = context.narrowed(session=[session for (_, session), _ in shown]) if omitted else context
    dimensions = (*_PARTS, "person") if context.books.team else _PARTS
    details = nest(closer.tally("source", "session", *dimensions), 2)
    titled = titles(context.books, [(source, session) for (source, session), _ in shown])

    def row(key: Key, tally: Tally) -> Session:
        source, session = key
        parts = {dimension: regroup(details[key], place) for place, dimension in enumerate(dimensions)}
        parts["subagent"].pop(("",), None)
        own: Session = {
            "source": source,
            "session": session,
            "short_id": short_id(session, ids),
            "title": titled.get((source, session)),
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
        if people := parts.get("person"):
            return named(
                ["person", "people"], [costliest(people)[0][0][0], ranked_rows(people, "person")], own
            )
        return own

    rows = [row(key, tally) for key, tally in shown]
    if id is not None and not rows:
        context.notes.append("That session has no usage in this range and under these filters.")
    if not timeline:
        return Sessions(**context.envelope("session", rows, total.totals()), id=id, omitted=omitted)
    if len(sums) > 1:
        choices = "".join(f"\n  {row['source']} {row['session']}  {row['project']}" for row in rows[:10])
        raise UsageError(f"{id!r} matches {len(sums)} sessions. Give more of the id, or --source:{choices}")

    session = rows[0] if rows else None
    entries = (
        steps(context.narrowed(source=[session["source"]], session=[session["session"]])) if session else []
    )
    return Timeline(**context.envelope("timeline", entries, total.totals()), session=session)


def _find(typed: str, ids: Sequence[str]) -> list[str]:
    """The whole id, else those that start so, else those that hold it."""
    found = matching("session", typed, ids)
    if not found:
        raise TokenbookError(no_match("session", typed, {id[: max(len(typed), _SHORTEST_ID)] for id in ids}))
    return [id for id in found if id.startswith(typed)] or found


def short_id(id: str, ids: Sequence[str]) -> str:
    """A start that no other id has. Eight characters may be too few: Codex's ids start with the time."""
    at = bisect_left(ids, id)
    neighbours = (*ids[max(at - 1, 0) : at], *ids[at + 1 : at + 2])
    starts = (id[:length] for length in range(_SHORTEST_ID, len(id)))
    return next((start for start in starts if not any(other.startswith(start) for other in neighbours)), id)
