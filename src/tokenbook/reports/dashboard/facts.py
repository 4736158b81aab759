"""Usage by day and by all that the dashboard filters by, and what its heading says."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from heapq import nlargest
from typing import Any, NamedTuple, NotRequired, TypedDict

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.tally import Key, Tally
from tokenbook.reports.hourly import hourly
from tokenbook.reports.machines import QUIET_DAYS
from tokenbook.reports.timeline import steps
from tokenbook.usage.fields import ON_PAGE
from tokenbook.usage.money import to_dollars
from tokenbook.usage.query import DAY_MS, Query

MAX_SESSIONS = 20_000
_BEFORE_AGENTS_MS = 1_577_836_800_000  # 2020. Listing a zone's changes takes time.
_FUTURE_MS = 366 * DAY_MS

FIGURES = ("events", "total", "cost_usd", "unpriced_events")  # What every list shows.
_SUMS = (
    "events", "input", "cache_read", "cache_write", "output", "total", "unpriced_events", "cost_usd",
    "reported_usd", "cache_savings_usd", "first", "last",
)  # fmt: skip
_STEP = (
    "time", "kind", "subagent", "model", "prompt", "output", "events", "unpriced_events", "cost_usd",
    "running_cost_usd", "cache_rebuilt", "role", "length", "tool", "failed", "duration_seconds",
)  # fmt: skip


class About(TypedDict):
    timezone: str
    today: date
    week_start: int
    since: date | None
    until: date | None
    filters: dict[str, list[str]]
    demo: bool
    local: bool
    quiet_days: int
    incomplete: list[str]
    redacted: NotRequired[bool]


class Table(NamedTuple):
    fields: Sequence[str]
    rows: list[tuple[Any, ...]]


def table_of(fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Table:
    """Only these fields of a report's rows, so that nothing else of them reaches a page."""
    return Table(fields, [tuple(map(row.get, fields)) for row in rows])


def dimensions(context: Context) -> tuple[str, ...]:
    """What the page filters by. Only a team's database knows people."""
    return ON_PAGE if context.books.ledger else (*ON_PAGE, "person", "team")


def with_days(context: Context, *by: str) -> Query | None:
    """The query with the zone's offsets over its whole range, or None if that holds no dates."""
    query = context.query(*by)
    start, end = query.start or 0, min(query.end or 2**63, context.now + _FUTURE_MS)
    if query.end is not None and start >= query.end:
        return None
    return query._replace(offsets=context.zone.offsets(max(start, _BEFORE_AGENTS_MS), end))


def about(context: Context) -> About:
    books = context.books
    return {
        "timezone": context.zone.name,
        "today": context.today,
        "week_start": books.settings.week_start,
        "since": context.span.since,
        "until": context.span.until,
        "filters": context.filters,
        "demo": books.demo,
        "local": books.ledger is not None,
        "quiet_days": QUIET_DAYS,
        "incomplete": context.incomplete,
    }


def usage(context: Context) -> Table:
    by = ("day", *dimensions(context), "session")
    rows = [
        (
            *key, t.events, t.input, t.cache_read, t.cache_write, t.output, t.total, t.unpriced_events,
            to_dollars(t.cost), to_dollars(t.reported), to_dollars(t.cache_savings),
            t.first, t.last,
        )
        for key, t in _with_few_sessions(context.tally(*by)).items()
    ]  # fmt: skip
    return Table((*by, *_SUMS), rows)


def _with_few_sessions(tallies: dict[Key, Tally]) -> dict[Key, Tally]:
    """Past MAX_SESSIONS, those that are neither costly nor recent share the session None. Sums stay whole."""
    if len(tallies) <= MAX_SESSIONS:
        return tallies
    parts: dict[str, list[Tally]] = defaultdict(list)
    for key, tally in tallies.items():
        parts[key[-1]].append(tally)
    sums = {session: Tally(own) for session, own in parts.items()}
    kept = set(nlargest(MAX_SESSIONS // 2, sums, key=lambda session: sums[session].last))
    others = sorted(sums.keys() - kept, key=lambda session: (-sums[session].cost, session))
    kept.update(others[: MAX_SESSIONS - len(kept)])
    merged: dict[Key, list[Tally]] = defaultdict(list)
    for key, tally in tallies.items():
        merged[key if key[-1] in kept else (*key[:-1], None)].append(tally)
    return {key: Tally(own) for key, own in merged.items()}


def hours(context: Context) -> Table:
    by = dimensions(context)
    rows = ({**row, "hour": row["period"]} for row in hourly(context, by=by)["rows"])
    return table_of(("hour", *by, *FIGURES), rows)


def timeline(context: Context, source: str, session: str) -> Table:
    if source not in context.where.get("source", [source]):
        return Table(_STEP, [])
    return table_of(_STEP, steps(context.narrowed(source=[source], session=[session])))
