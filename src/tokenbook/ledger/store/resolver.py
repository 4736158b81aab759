"""Applies the identity rule to stored segments."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

from tokenbook.ledger.covers import Offers
from tokenbook.ledger.identity import (
    Seen,
    Segment,
    claims_before,
    counters_rank,
    owner_of,
    request_of,
    strongest_claims,
)
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.keys import holders_of
from tokenbook.ledger.store.segments import describe, load_activity, load_sightings
from tokenbook.usage.records import Record, Sighting

_SIGHTINGS_HELD = 60_000  # About 30 MB.
_FEW_NEIGHBOURS = 16  # With more, the key index says which are worth opening.

Ids = tuple[int, ...]


class Verdict(NamedTuple):
    """What became of a key that several segments hold."""

    request: Sighting
    owner: int
    holders: Ids
    needs: tuple[Ids, ...]  # The request stays as it is while one segment of each of these is kept.


class Outcome(NamedTuple):
    segment: Segment
    events: list[Sighting]  # Those that it owns, withdrawn ones included.
    verdicts: list[Verdict]
    alone: list[Sighting]  # What no other segment holds.


class Resolver:
    """Sees the segments in one snapshot, less the hidden ones. `departed` are file ids."""

    def __init__(
        self, db: sqlite3.Connection, hidden: Collection[int] = (), departed: Collection[int] = ()
    ) -> None:
        self._db = db
        self._hidden = hidden
        self._departed = departed
        self._loaded: dict[int, dict[int, Sighting]] = {}
        self._held = 0
        self._verdicts: dict[int, Verdict] = {}
        self._described: dict[int, Segment] = {}
        self._id_sets: dict[Ids, Ids] = {}
        self._activity: _Activity | None = None

    def outcomes(self, ids: Collection[int]) -> Iterator[Outcome]:
        """Oldest first, which also keeps copies close together."""
        return map(self.outcome, describe(self._db, f"segments.id IN {id_list(ids)}").values())

    def outcome(self, segment: Segment) -> Outcome:
        if not (neighbours := self.neighbour_ids(segment.id)):
            events = load_sightings(self._db, segment.id)
            return Outcome(segment, events, [], events)
        if len(self._verdicts) > _SIGHTINGS_HELD:
            self._verdicts.clear()
            self._id_sets.clear()
        own = self._sightings(segment.id)
        undecided = {key for key in own if key not in self._verdicts}
        contests: dict[int, list[Seen]] = {}
        if len(neighbours) > _FEW_NEIGHBOURS:
            neighbours &= holders_of(self._db, undecided)
        for other in self._describe(neighbours) if undecided else ():
            theirs = self._sightings(other.id)
            for key in undecided.intersection(theirs):
                contests.setdefault(key, [(own[key], segment)]).append((theirs[key], other))
        for key, seen in contests.items():
            self._verdicts[key] = self._judge(seen)
        alone = [sighting for key, sighting in own.items() if key not in self._verdicts]
        verdicts = [self._verdicts[key] for key in own if key in self._verdicts]
        return Outcome(
            segment, alone + [v.request for v in verdicts if v.owner == segment.id], verdicts, alone
        )

    def neighbour_ids(self, segment: int) -> set[int]:
        rows = self._db.execute("SELECT other FROM overlaps WHERE segment = ?", (segment,))
        return {other for (other,) in rows if other not in self._hidden}

    def neighbours(self, segment: int) -> list[Segment]:
        return self._describe(self.neighbour_ids(segment))

    def _describe(self, ids: set[int]) -> list[Segment]:
        """Oldest first."""
        if new := ids.difference(self._described):
            self._described |= describe(self._db, f"segments.id IN {id_list(new)}")
        return sorted(filter(None, map(self._described.get, ids)), key=attrgetter("first", "id"))

    def shares(self, outcome: Outcome) -> dict[str, object]:
        """All that history and prune need to know of a segment's copies, so that they open no blob.

        `held` counts its requests by the segments that hold them. `needs` lists sets of segments: it can go
        without changing any report while another segment of each set is kept.
        """
        own = (outcome.segment.id,)
        # Equal sets of segments are one object, which spares hashing a long one for each request.
        counts: Counter[int] = Counter()
        for verdict in outcome.verdicts:
            if verdict.request.counted:
                counts[id(verdict.holders)] += verdict.request.counted
        sets = {id(ids): ids for verdict in outcome.verdicts for ids in (verdict.holders, *verdict.needs)}
        held = {sets[which]: count for which, count in counts.items()}
        held[own] = sum(sighting.counted for sighting in outcome.alone)
        needed = {id(need) for verdict in outcome.verdicts for need in verdict.needs}
        needs = {own} if outcome.alone else {sets[which] for which in needed}
        if own not in needs:
            needs |= self._activity_needs(outcome.segment.id)
        return {"held": list(held.items()), "needs": [own] if own in needs else sorted(needs)}

    def activity_covers(self, segment: int) -> Iterator[tuple[Record, Ids]]:
        """Each tool call, result, message and reading, with the other segments that can stand in for it."""
        activity, among = self._activity_around(segment)
        others = cache(partial(activity.others, segment))
        return ((record, others(covers)) for record, covers in activity.covers(segment, among))

    def _activity_around(self, segment: int) -> tuple["_Activity", int]:
        """With the set of the segment and its neighbours."""
        ids = self.neighbour_ids(segment) | {segment}
        if self._activity is None or not ids <= self._activity.bits.keys():
            self._activity = _Activity(self._db, self._describe(ids))
        return self._activity, sum(self._activity.bits.get(id, 0) for id in ids)

    def _activity_needs(self, segment: int) -> set[Ids]:
        twin = self._db.execute(
            "SELECT other FROM overlaps JOIN contents mine USING (segment)"
            " JOIN contents theirs ON theirs.segment = other WHERE overlaps.segment = ?"
            " GROUP BY overlaps.segment HAVING count(*) = 1 AND mine.activity = theirs.activity",
            (segment,),
        ).fetchone()
        if twin:
            return {twin}
        activity, among = self._activity_around(segment)
        return {activity.others(segment, covers) or (segment,) for covers in activity.needs(segment, among)}

    def _judge(self, seen: list[Seen]) -> Verdict:
        counted = max(seen, key=counters_rank)[0]
        first, owner = owner_of(seen, self._departed)
        request = request_of(counted, first)
        seen.sort(key=lambda one: one[1].id)
        holders = self._ids(seen)
        if all(s == request for s, _ in seen):
            return Verdict(request, owner.id, holders, (holders,))
        # To stand in for the winner, a sighting must also beat each one that differs from it.
        rival = max((counters_rank(one) for one in seen if request_of(one[0], first) != request), default=())
        same_counters = self._ids(one for one in seen if not rival or counters_rank(one) > rival)
        rivals = strongest_claims(seen, first)
        alike = (one for one in seen if (one[0].at, one[0].origin) == (first.at, first.origin))
        same_claim = self._ids(one for one in alike if all(claims_before(one, other) for other in rivals))
        needs = (same_counters, same_claim) if same_claim else tuple(self._ids([one]) for one in seen)
        return Verdict(request, owner.id, holders, needs)

    def _ids(self, seen: Iterable[Seen]) -> Ids:
        ids = tuple([segment.id for _, segment in seen])
        return self._id_sets.setdefault(ids, ids)

    def _sightings(self, segment: int) -> dict[int, Sighting]:
        if (sightings := self._loaded.get(segment)) is None:
            while self._held > _SIGHTINGS_HELD:
                self._held -= len(self._loaded.pop(next(iter(self._loaded))))
            sightings = self._loaded[segment] = {s.key: s for s in load_sightings(self._db, segment)}
            self._held += len(sightings)
        return sightings


class _Activity:
    """Of some segments. Those that differ only in their place are twins, and are looked at once."""

    def __init__(self, db: sqlite3.Connection, segments: list[Segment]) -> None:
        self.bits = {segment.id: 1 << at for at, segment in enumerate(segments)}
        self._first_twin: dict[int, int] = {}
        self._held: dict[int, tuple[Segment, list[Record]]] = {}
        self._needs: dict[tuple[int, int], set[int]] = {}
        kinds: dict[Hashable, int] = {}
        holders: Counter[int] = Counter()
        select = "SELECT damaged, activity FROM segments LEFT JOIN contents ON segment = id WHERE id = ?"
        for segment in segments:
            stored = db.execute(select, (segment.id,)).fetchone()
            kind = stored, segment._replace(id=0, file=0, part="", path="")
            first = self._first_twin[segment.id] = kinds.setdefault(kind, segment.id)
            holders[first] += self.bits[segment.id]
            if first == segment.id:
                self._held[first] = segment, load_activity(db, first).records()
        self._offers = Offers((holders[first], *held) for first, held in self._held.items())

    def covers(self, segment: int, among: int) -> Iterator[tuple[Record, int]]:
        described, records = self._held[self._first_twin[segment]]
        return self._offers.covers(records, described, among)

    def needs(self, segment: int, among: int) -> set[int]:
        if (key := (self._first_twin[segment], among)) not in self._needs:
            self._needs[key] = {covers for _, covers in self.covers(segment, among)}
        return self._needs[key]

    def others(self, segment: int, among: int) -> Ids:
        return tuple([id for id, bit in self.bits.items() if bit & among and id != segment])
