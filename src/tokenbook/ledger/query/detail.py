"""Single events, tool calls, messages and quota readings, each once."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple, TypeVar

from tokenbook.ledger.identity import Segment, record_claim
from tokenbook.ledger.query.snapshot import View
from tokenbook.ledger.store.database import DamagedRowError, id_list
from tokenbook.ledger.store.resolver import Resolver
from tokenbook.ledger.store.segments import describe, load_activity
from tokenbook.usage.query import Query
from tokenbook.usage.records import Message, Origin, Quota, Sighting, ToolCall, ToolResult
from tokenbook.usage.times import milliseconds

Named = TypeVar("Named", ToolCall, Message)


class Event(NamedTuple):
    sighting: Sighting
    source: str
    machine: str
    path: str
    project: str
    repository: str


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
    machine: str


def events(view: View, query: Query) -> Iterator[Event]:
    """By time, source and session. Only the segments that span one moment are in memory together."""
    table, condition, values = view.selection(query)
    owners = {id for (id,) in view.db.execute(f"SELECT segment FROM {table} WHERE {condition}", values)}
    # Of equal copies, one that is still on disk is named as the log, whichever holds the sums.
    copies = view.db.execute(
        "SELECT other FROM overlaps JOIN segments ON id = segment"
        f" WHERE file IN {id_list(view.departed)} AND id IN {id_list(owners)}"
    )
    owners |= {id for (id,) in copies} - view.hidden
    is_wanted = _filter(view, query)
    pending: list[tuple[datetime, str, str, int, int, Event]] = []
    for segment, owned, *_ in Resolver(view.db, view.hidden, view.departed).outcomes(owners):
        while pending and milliseconds(pending[0][0]) < segment.first:
            yield heapq.heappop(pending)[-1]
        for position, s in enumerate(owned):
            if s.total and is_wanted(segment, s.at, s.origin, s.model, s.provider):
                project = view.projects[segment.machine, s.origin.directory]
                event = Event(s, segment.source, segment.machine, segment.path, *project)
                heapq.heappush(pending, (s.at, segment.source, s.origin.session, segment.id, position, event))
    while pending:
        yield heapq.heappop(pending)[-1]


def tool_calls(view: View, query: Query) -> Iterator[Call]:
    """In no particular order."""
    is_wanted = _filter(view, query)
    for family in families_of(view, _holding(view, query, "tool_calls")):
        for call, result, segment in calls_of(view, family):
            if is_wanted(segment, call.at, call.origin, call.model, None):
                yield Call(call, result, segment.source, segment.machine)


def messages(view: View, query: Query) -> Iterator[Said]:
    """In no particular order."""
    is_wanted = _filter(view, query)
    for family in families_of(view, _holding(view, query, "messages")):
        first: dict[str, tuple[Message, Segment]] = {}
        longest: dict[str, int] = {}
        for segment in family:
            for message in load_activity(view.db, segment.id).messages:
                _claim(first, message, segment)
                longest[message.id] = max(message.length, longest.get(message.id, 0))
        for message, segment in first.values():
            message.length = longest[message.id]
            if is_wanted(segment, message.at, message.origin, message.model or None, None):
                yield Said(message, segment.source, segment.machine)


def quotas(view: View, query: Query) -> list[QuotaReading]:
    """Oldest first. A limit is the account's, so only the query's times, sources and machines apply."""
    accounts = query._replace(
        where={name: kept for name, kept in query.where.items() if name in ("source", "machine")}
    )
    is_wanted = _filter(view, accounts)
    readings: dict[tuple[str, Quota], QuotaReading] = {}
    for segment in sorted(_holding(view, accounts, "quotas").values(), key=lambda segment: segment.machine):
        for quota in load_activity(view.db, segment.id).quotas:
            if is_wanted(segment, quota.at, Origin(), None, None):
                reading = QuotaReading(quota, segment.source, segment.machine)
                readings.setdefault((segment.source, quota), reading)
    return sorted(
        readings.values(), key=lambda r: (r.quota.at, r.source, r.quota.limit, r.quota.window_minutes)
    )


def last_quota(view: View, query: Query) -> datetime | None:
    """The time of the latest reading of the query's sources, whatever its range."""
    sources = query.where.get("source")
    holders = [
        s for s in _holding(view, Query(), "quotas").values() if sources is None or s.source in sources
    ]
    latest = None
    for segment in sorted(holders, key=lambda segment: -segment.last):
        if latest and milliseconds(latest) >= segment.last:
            break
        times = [quota.at for quota in load_activity(view.db, segment.id).quotas]
        latest = max(filter(None, [latest, *times]), default=None)
    return latest


def require_sound(view: View, query: Query) -> None:
    """For output that cannot be taken back: raises now if reading the query's records would later."""
    from tokenbook.ledger.store.repair import unreadable_segments

    select = "SELECT id FROM segments WHERE last >= coalesce(?, last) AND first <= coalesce(?, first)"
    ids = {id for (id,) in view.db.execute(select, (query.start, query.end))}
    ids.update(id for (id,) in view.db.execute(f"SELECT other FROM overlaps WHERE segment IN {id_list(ids)}"))
    if unreadable_segments(view.db, ids - view.hidden):
        raise DamagedRowError("a segment of the ledger is damaged")


def families_of(view: View, segments: Iterable[int]) -> Iterator[list[Segment]]:
    """Visible segments in groups: all copies of a record, and a call and its result, lie in one."""
    seen: set[int] = set(view.hidden)
    for start in segments:
        family, frontier = set(), {start} - seen
        while frontier:
            seen |= frontier
            family |= frontier
            frontier = relatives(view, frontier) - seen
        if family:
            yield list(describe(view.db, f"segments.id IN {id_list(family)}").values())


def relatives(view: View, segments: Iterable[int]) -> set[int]:
    """The segments that share a record with one of these, or a part of its file."""
    ids = id_list(segments)
    rows = view.db.execute(
        f"SELECT other FROM overlaps WHERE segment IN {ids} UNION SELECT sibling.id"
        f" FROM segments JOIN segments sibling USING (file, part) WHERE segments.id IN {ids}"
    )
    return {id for (id,) in rows}


def calls_of(view: View, family: list[Segment]) -> Iterator[tuple[ToolCall, ToolResult | None, Segment]]:
    calls: dict[str, tuple[ToolCall, Segment]] = {}
    results: dict[str, ToolResult] = {}
    for segment in family:
        activity = load_activity(view.db, segment.id)
        for call in activity.calls:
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


def _holding(view: View, query: Query, kind: str) -> dict[int, Segment]:
    """The visible segments that may hold a record of this kind for the query."""
    conditions = [kind, f"segments.id NOT IN {id_list(view.hidden)}"]
    if query.start is not None:
        conditions.append(f"last >= {query.start:d}")
    if query.end is not None:
        conditions.append(f"first < {query.end:d}")
    if "session" in query.where:
        table, condition, values = view.selection(Query(where={"session": query.where["session"]}))
        owners = id_list(
            id for (id,) in view.db.execute(f"SELECT segment FROM {table} WHERE {condition}", values)
        )
        conditions.append(f"segments.id IN {owners}")
    return describe(view.db, " AND ".join(conditions))


def _filter(view: View, query: Query) -> Callable[[Segment, datetime, Origin, str | None, str | None], bool]:
    """A record without a model passes any filter on models. One without a provider takes its model's."""
    where: Mapping[str, frozenset[str]] = {name: frozenset(kept) for name, kept in query.where.items()}
    served = view.models_of(where["provider"]) if "provider" in where else set()
    matches: dict[tuple[str, str, Origin, str | None, str | None], bool] = {}

    def matches_names(
        source: str, machine: str, origin: Origin, model: str | None, provider: str | None
    ) -> bool:
        project, repository = view.projects.get((machine, origin.directory), (origin.directory, ""))
        if provider is None and model is not None and "provider" in where and model not in served:
            return False
        names = {
            "source": source, "machine": machine, "model": model, "provider": provider, "project": project,
            "repository": repository, "session": origin.session, "directory": origin.directory,
            "branch": origin.branch, "subagent": origin.subagent,
        }  # fmt: skip
        return all(names[name] is None or names[name] in kept for name, kept in where.items())

    def is_wanted(
        segment: Segment, at: datetime, origin: Origin, model: str | None, provider: str | None
    ) -> bool:
        if query.start is not None and segment.first < query.start and milliseconds(at) < query.start:
            return False
        if query.end is not None and segment.last >= query.end and milliseconds(at) >= query.end:
            return False
        if not where:
            return True
        key = segment.source, segment.machine, origin, model, provider
        if key not in matches:
            matches[key] = matches_names(*key)
        return matches[key]

    return is_wanted
