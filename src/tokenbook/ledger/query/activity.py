"""Tool calls and messages, each once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from tokenbook.ledger.identity import Segment, record_claim
from tokenbook.ledger.query.filters import holding, record_filter
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.segments import describe, load_activity
from tokenbook.usage.query import Query
from tokenbook.usage.records import Message, ToolCall, ToolResult

Named = TypeVar("Named", ToolCall, Message)


class Call(NamedTuple):
    call: ToolCall
    result: ToolResult | None
    source: str
    machine: str


class Said(NamedTuple):
    message: Message
    source: str
    machine: str


def tool_calls(snapshot: Snapshot, query: Query) -> Iterator[Call]:
    """In no particular order."""
    is_wanted = record_filter(snapshot, query)
    for family in families_of(snapshot, holding(snapshot, query, "tool_calls")):
        for call, result, segment in calls_of(snapshot, family):
            if is_wanted(segment, call.at, call.origin, call.model, None):
                yield Call(call, result, segment.source, segment.machine)


def messages(snapshot: Snapshot, query: Query) -> Iterator[Said]:
    """In no particular order."""
    is_wanted = record_filter(snapshot, query)
    for family in families_of(snapshot, holding(snapshot, query, "messages")):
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
