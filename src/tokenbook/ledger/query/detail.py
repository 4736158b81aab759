"""Single requests, tool calls, messages and quota readings, each once."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple, TypeVar

from tokenbook.ledger.errors import DamagedRowError
from tokenbook.ledger.identity import Owner, Segment, record_claim
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.resolver import Resolver
from tokenbook.ledger.store.segments import describe, load_activity, load_quotas
from tokenbook.usage.fields import DIMENSIONS, LOG, ORIGIN, held_by
from tokenbook.usage.query import Query
from tokenbook.usage.records import Message, Origin, Quota, Sighting, ToolCall, ToolResult
from tokenbook.usage.times import milliseconds, utc_time

Named = TypeVar("Named", ToolCall, Message)

_NAMES_HELD = 4096


class Attribution(NamedTuple):
    """All that a record is filtered or grouped by."""

    source: str
    machine: str
    account: str
    origin: Origin
    model: str
    provider: str
    project: str
    repository: str

    def name(self, dimension: str) -> str:
        name: str = getattr(self.origin if DIMENSIONS[dimension].held_by == ORIGIN else self, dimension)
        return name


class Request(NamedTuple):
    sighting: Sighting
    names: Attribution
    log: str


class Call(NamedTuple):
    call: ToolCall
    result: ToolResult | None
    source: str
    machine: str


class Said(NamedTuple):
    message: Message
    source: str
    machine: str


class QuotaReading(NamedTuple):
    quota: Quota
    source: str
    account: str


def requests(snapshot: Snapshot, query: Query) -> Iterator[Request]:
    """By time, source and session. Only the segments that span one moment are in memory together."""
    table, condition, values = snapshot.selection(query)
    owners = {id for (id,) in snapshot.db.execute(f"SELECT segment FROM {table} WHERE {condition}", values)}
    # Of equal copies, one that is still on disk is named as the log, whichever holds the sums.
    copies = snapshot.db.execute(
        "SELECT other FROM overlaps JOIN segments ON id = segment"
        f" WHERE file IN {id_list(snapshot.departed)} AND id IN {id_list(owners)}"
    )
    owners |= {id for (id,) in copies} - snapshot.hidden
    is_wanted, names_of = _filter(snapshot, query), lru_cache(_NAMES_HELD)(partial(_attribution, snapshot))
    pending: list[tuple[datetime, str, str, int, int, Request]] = []
    for segment, owned, *_ in Resolver(snapshot.db, snapshot.hidden, snapshot.departed).outcomes(owners):
        begins, owner, named = utc_time(segment.first), segment.owner, None
        source, id, log = segment.source, segment.id, segment.path
        while pending and pending[0][0] < begins:
            yield heapq.heappop(pending)[-1]
        for position, s in enumerate(owned):
            if s.counted and is_wanted(segment, s.at, s.origin, s.model, s.provider):
                # Most have the names of the one before, which is quicker to test than to look up.
                if (own := (s.origin, s.model, s.provider)) != named:
                    named, names = own, names_of(owner, *own)
                request = tuple.__new__(Request, (s, names, log))
                heapq.heappush(pending, (s.at, source, s.origin.session, id, position, request))
    while pending:
        yield heapq.heappop(pending)[-1]


def tool_calls(snapshot: Snapshot, query: Query) -> Iterator[Call]:
    """In no particular order."""
    is_wanted = _filter(snapshot, query)
    for family in families_of(snapshot, _holding(snapshot, query, "tool_calls")):
        for call, result, segment in calls_of(snapshot, family):
            if is_wanted(segment, call.at, call.origin, call.model, None):
                yield Call(call, result, segment.source, segment.machine)


def messages(snapshot: Snapshot, query: Query) -> Iterator[Said]:
    """In no particular order."""
    is_wanted = _filter(snapshot, query)
    for family in families_of(snapshot, _holding(snapshot, query, "messages")):
        first: dict[str, tuple[Message, Segment]] = {}
        longest: dict[str, int] = {}
        for segment in family:
            for message in load_activity(snapshot.db, segment.id).messages:
                _claim(first, message, segment)
                longest[message.id] = max(message.length, longest.get(message.id, 0))
        for message, segment in first.values():
            message.length = longest[message.id]
            if is_wanted(segment, message.at, message.origin, message.model or None, None):
                yield Said(message, segment.source, segment.machine)


def quotas(snapshot: Snapshot, query: Query, *, peaks: bool = False) -> list[QuotaReading]:
    """Oldest first. Only the query's times, sources, accounts and machines apply.

    With `peaks`, a log gives only its highest reading of each window in each quarter hour.
    """
    accounts = query._replace(
        where={name: kept for name, kept in query.where.items() if name in held_by(LOG)}
    )
    is_wanted = _filter(snapshot, accounts)
    readings: dict[tuple[str, Quota], QuotaReading] = {}
    for segment in sorted(
        _holding(snapshot, accounts, "quotas").values(), key=lambda segment: segment.machine
    ):
        own = load_quotas(snapshot.db, segment.id)
        if peaks:
            own.sort(key=attrgetter("used_percent"))
            own = list(
                {(q.limit, q.window_minutes, q.resets_at, q.at.timestamp() // 900): q for q in own}.values()
            )
        for quota in own:
            if is_wanted(segment, quota.at, Origin(), None, None):
                reading = QuotaReading(quota, segment.source, segment.account)
                readings.setdefault((segment.source, quota), reading)
    return sorted(
        readings.values(), key=lambda r: (r.quota.at, r.source, r.quota.limit, r.quota.window_minutes)
    )


def last_quota(snapshot: Snapshot, query: Query) -> datetime | None:
    """The time of the latest reading of the query's sources, whatever its range."""
    sources = query.where.get("source")
    holders = [
        s for s in _holding(snapshot, Query(), "quotas").values() if sources is None or s.source in sources
    ]
    latest = None
    for segment in sorted(holders, key=lambda segment: -segment.last):
        if latest and milliseconds(latest) >= segment.last:
            break
        times = [quota.at for quota in load_quotas(snapshot.db, segment.id)]
        latest = max(filter(None, [latest, *times]), default=None)
    return latest


def require_sound(snapshot: Snapshot, query: Query) -> None:
    """For output that cannot be taken back: raises now if reading the query's records would later."""
    from tokenbook.ledger.store.repair import unreadable_segments

    select = "SELECT id FROM segments WHERE last >= coalesce(?, last) AND first <= coalesce(?, first)"
    ids = {id for (id,) in snapshot.db.execute(select, (query.start, query.end))}
    ids.update(
        id for (id,) in snapshot.db.execute(f"SELECT other FROM overlaps WHERE segment IN {id_list(ids)}")
    )
    if unreadable_segments(snapshot.db, ids - snapshot.hidden):
        raise DamagedRowError("a segment of the ledger is damaged")


def families_of(snapshot: Snapshot, segments: Iterable[int]) -> Iterator[list[Segment]]:
    """Visible segments in groups: all copies of a record, and a call and its result, lie in one."""
    seen, starts = set(snapshot.hidden), list(segments)
    # Most have no relatives, and two queries for each would take as long as reading its records.
    ids = id_list(starts)
    of_files = f"file IN (SELECT file FROM segments WHERE id IN {ids})"
    whole_parts = f"SELECT min(id) id FROM segments WHERE {of_files} GROUP BY file, part HAVING count(*) = 1"
    alone = describe(
        snapshot.db,
        f"segments.id IN (SELECT id FROM ({whole_parts}) WHERE id IN {ids})"
        " AND NOT EXISTS (SELECT 1 FROM overlaps WHERE segment = segments.id)",
    )
    for start in starts:
        family, frontier = set(), {start} - seen
        if frontier and start in alone:
            yield [alone[start]]
            continue
        while frontier:
            seen |= frontier
            family |= frontier
            frontier = relatives(snapshot, frontier) - seen
        if family:
            yield list(describe(snapshot.db, f"segments.id IN {id_list(family)}").values())


def relatives(snapshot: Snapshot, segments: Iterable[int]) -> set[int]:
    """The segments that share a record with one of these, or a part of its file."""
    ids = id_list(segments)
    rows = snapshot.db.execute(
        f"SELECT other FROM overlaps WHERE segment IN {ids} UNION SELECT sibling.id"
        f" FROM segments JOIN segments sibling USING (file, part) WHERE segments.id IN {ids}"
    )
    return {id for (id,) in rows}


def calls_of(
    snapshot: Snapshot, family: list[Segment]
) -> Iterator[tuple[ToolCall, ToolResult | None, Segment]]:
    calls: dict[str, tuple[ToolCall, Segment]] = {}
    results: dict[str, ToolResult] = {}
    for segment in family:
        activity = load_activity(snapshot.db, segment.id)
        for call in activity.calls:
            if calls.setdefault(call.id, made := (call, segment)) is not made:
                _claim(calls, call, segment)
        for result in activity.results:
            if (other := results.setdefault(result.id, result)) is not result:
                other.at = min(other.at, result.at)
                other.failed = max(other.failed, result.failed, key=(None, False, True).index)
    return ((call, results.get(id), segment) for id, (call, segment) in calls.items())


def _claim(first: dict[str, tuple[Named, Segment]], record: Named, segment: Segment) -> None:
    rival = first.get(record.id)
    if rival is None or record_claim(record, segment) < record_claim(*rival):
        first[record.id] = record, segment


def _holding(snapshot: Snapshot, query: Query, kind: str) -> dict[int, Segment]:
    """The visible segments that may hold a record of this kind for the query."""
    conditions = [kind, f"segments.id NOT IN {id_list(snapshot.hidden)}"]
    if query.start is not None:
        conditions.append(f"last >= {query.start:d}")
    if query.end is not None:
        conditions.append(f"first < {query.end:d}")
    if "session" in query.where:
        table, condition, values = snapshot.selection(Query(where={"session": query.where["session"]}))
        owners = id_list(
            id for (id,) in snapshot.db.execute(f"SELECT segment FROM {table} WHERE {condition}", values)
        )
        conditions.append(f"segments.id IN {owners}")
    return describe(snapshot.db, " AND ".join(conditions))


def _attribution(snapshot: Snapshot, owner: Owner, origin: Origin, model: str, provider: str) -> Attribution:
    project = snapshot.projects.of(owner[1], origin.directory, origin.session)
    return Attribution(*owner, origin, model, provider, *project)


def _filter(
    snapshot: Snapshot, query: Query
) -> Callable[[Segment, datetime, Origin, str | None, str | None], bool]:
    """A record without a model passes any filter on models. One without a provider takes its model's."""
    where: Mapping[str, frozenset[str]] = {name: frozenset(kept) for name, kept in query.where.items()}
    served = snapshot.models_of(where["provider"]) if "provider" in where else set()
    matches: dict[tuple[Owner, Origin, str | None, str | None], bool] = {}

    def matches_names(owner: Owner, origin: Origin, model: str | None, provider: str | None) -> bool:
        if provider is None and model is not None and "provider" in where and model not in served:
            return False
        names = _attribution(snapshot, owner, origin, model or "", provider or "")
        if (names.project, names.repository) in query.strays:
            return False
        unknown = {"model": model is None, "provider": provider is None}
        return all(unknown.get(name) or names.name(name) in kept for name, kept in where.items())

    def is_wanted(
        segment: Segment, at: datetime, origin: Origin, model: str | None, provider: str | None
    ) -> bool:
        if query.start is not None and segment.first < query.start and milliseconds(at) < query.start:
            return False
        if query.end is not None and segment.last >= query.end and milliseconds(at) >= query.end:
            return False
        if not where:
            return True
        key = segment.owner, origin, model, provider
        if key not in matches:
            matches[key] = matches_names(*key)
        return matches[key]

    return is_wanted
