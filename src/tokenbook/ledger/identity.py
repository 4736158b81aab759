"""The one rule that makes a request out of its sightings, whatever the order in which they were read."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from tokenbook.usage.records import Message, Origin, Sighting, ToolCall

Owner = tuple[str, str, str]  # What a log holds for all of its records: `columns.OF_LOG`.


class Segment(NamedTuple):
    """Where a stored run of records came from. See `segments`."""

    id: int = 0
    file: int = 0
    part: str = ""
    source: str = ""
    machine: str = ""
    parser: int = 0
    retired: bool = False
    first: int = 0
    last: int = 0
    ended: int = 0  # When its file ends.
    account: str = ""
    path: str = ""

    @property
    def owner(self) -> Owner:
        return self.source, self.machine, self.account


Seen = tuple[Sighting, Segment]
Claim = tuple[object, ...]


def counters_rank(seen: Seen) -> tuple[object, ...]:
    """The highest gives the request its counters. What follows `retired` only makes the order total."""
    s, segment = seen
    return (
        s.revision, segment.parser, s.total, s.reasoning, s.cache_write_1h, s.logged, not segment.retired,
        s.cost, s.tier, s.model, s.provider, s.single, s.input, s.cache_read, s.cache_write,
        s.web_searches, s.requests, s.id,
    )  # fmt: skip


def first_claim(at: datetime, doubt: int, origin: Origin, segment: Segment) -> tuple[datetime, int, int, str]:
    """The lowest names the session. Claude Code resumes a session by copying its lines with their times,
    so between equal claims the original is the log that ends first.
    """
    return at, doubt, segment.ended, origin.session


def owner_of(seen: Sequence[Seen], departed: Collection[int] = ()) -> Seen:
    """The sighting that gives the request its time, its origin and its log."""
    at, doubt, _, session = min(first_claim(s.at, s.doubt, s.origin, segment) for s, segment in seen)
    return min(
        (one for one in seen if (one[0].at, one[0].doubt, one[0].origin.session) == (at, doubt, session)),
        key=lambda one: (one[1].machine, one[1].retired, one[0].origin, one[1].file in departed, one[1].path),
    )


def claims_before(one: Seen, other: Seen) -> bool:
    """Whether `one` would be the owner if there were only these two."""
    (a, mine), (b, theirs) = one, other
    if (a.at, a.doubt, a.origin.session) == (b.at, b.doubt, b.origin.session):
        return (mine.machine, mine.retired, a.origin) < (theirs.machine, theirs.retired, b.origin)
    return first_claim(a.at, a.doubt, a.origin, mine) < first_claim(b.at, b.doubt, b.origin, theirs)


def strongest_claims(seen: Sequence[Seen], first: Sighting) -> list[Seen]:
    """Of the sightings with another time or origin than `first`, a few that are the hardest to claim before.

    `claims_before` has two orders, so this keeps the lowest in each, for each case in which it applies.
    """
    cases: dict[bool | None, list[Seen]] = {}
    for s, segment in seen:
        if (s.at, s.origin) != (first.at, first.origin):
            is_tied = (s.at, s.origin.session) == (first.at, first.origin.session)
            cases.setdefault(s.copy if is_tied else None, []).append((s, segment))
    orders: list[Callable[[Seen], Claim]] = [
        lambda one: first_claim(one[0].at, one[0].copy, one[0].origin, one[1]),
        lambda one: (one[1].machine, one[1].retired, one[0].origin),
    ]
    return [min(rivals, key=order) for rivals in cases.values() for order in orders]


def record_claim(record: ToolCall | Message, segment: Segment) -> Claim:
    """The lowest among a record's copies is the one reported. The time is first, the origin last."""
    place = record.origin.session, segment.machine, segment.retired, record.origin
    return record.at, -record.standing, segment.ended, *place


def request_of(counted: Sighting, owner: Sighting) -> Sighting:
    return replace(counted, at=owner.at, origin=owner.origin, copy=owner.copy, standing=owner.standing)


def merged(sightings: list[Sighting]) -> list[Sighting]:
    """One sighting for each key, among those of one file."""
    best: dict[int, Sighting] = {}
    for sighting in sightings:
        if (earlier := best.setdefault(sighting.key, sighting)) is not sighting and earlier != sighting:
            seen = (earlier, Segment()), (sighting, Segment())
            best[sighting.key] = request_of(max(seen, key=counters_rank)[0], owner_of(seen)[0])
    return list(best.values())
