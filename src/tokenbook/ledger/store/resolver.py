"""Applies the identity rule to stored segments."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from tokenbook.ledger.identity import (
    Claim,
    Seen,
    Segment,
    claims_before,
    counters_rank,
    owner_of,
    record_claim,
    request_of,
)
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.segments import Activity, describe, load_activity, load_sightings
from tokenbook.usage.records import Record, Sighting

_SIGHTINGS_HELD = 60_000  # About 30 MB.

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

    def outcomes(self, ids: Collection[int]) -> Iterator[Outcome]:
        """Oldest first, which also keeps copies close together."""
        return map(self.outcome, describe(self._db, f"segments.id IN {id_list(ids)}").values())

    def outcome(self, segment: Segment) -> Outcome:
        if not (neighbours := self.neighbours(segment.id)):
            events = load_sightings(self._db, segment.id)
            return Outcome(segment, events, [], events)
        if len(self._verdicts) > _SIGHTINGS_HELD:
            self._verdicts.clear()
        own = self._sightings(segment.id)
        undecided = {key for key in own if key not in self._verdicts}
        contests: dict[int, list[Seen]] = {}
        for other in neighbours if undecided else ():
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

    def neighbours(self, segment: int) -> list[Segment]:
        rows = self._db.execute("SELECT other FROM overlaps WHERE segment = ?", (segment,))
        ids = [other for (other,) in rows if other not in self._hidden]
        return list(describe(self._db, f"segments.id IN {id_list(ids)}").values()) if ids else []

    def shares(self, outcome: Outcome) -> dict[str, object]:
        """All that history and prune need to know of a segment's copies, so that they open no blob.

        `held` counts its requests by the segments that hold them. `needs` lists sets of segments: it can go
        without changing any report while another segment of each set is kept.
        """
        own = (outcome.segment.id,)
        held: Counter[Ids] = Counter()
        for verdict in outcome.verdicts:
            if verdict.request.counted:
                held[verdict.holders] += verdict.request.counted
        held[own] = sum(sighting.counted for sighting in outcome.alone)
        needs = {own} if outcome.alone else {need for verdict in outcome.verdicts for need in verdict.needs}
        if own not in needs:
            needs |= self._activity_needs(outcome.segment.id)
        return {"held": list(held.items()), "needs": [own] if own in needs else sorted(needs)}

    def activity_covers(self, segment: int) -> Iterator[tuple[Record, Ids]]:
        """Each tool call, result, message and reading, with the other segments that can stand in for it.

        One can if it holds as much of the record, and no other time or origin would win in its absence.
        """
        own = describe(self._db, f"segments.id = {segment}")[segment]
        theirs = {
            other.id: _best(load_activity(self._db, other.id), other) for other in self.neighbours(segment)
        }
        for record, name, claim, extent in _facts(load_activity(self._db, segment), own):
            offers = [(id, *facts[name]) for id, facts in theirs.items() if name in facts]
            rivals = [c for _, c, _ in offers if c > claim and (c[0], c[-1]) != (claim[0], claim[-1])]
            covers = (id for id, c, e in offers if e >= extent and not (rivals and c >= min(rivals)))
            yield record, tuple(covers)

    def _activity_needs(self, segment: int) -> set[Ids]:
        twin = self._db.execute(
            "SELECT other FROM overlaps JOIN contents mine USING (segment)"
            " JOIN contents theirs ON theirs.segment = other WHERE overlaps.segment = ?"
            " GROUP BY overlaps.segment HAVING count(*) = 1 AND mine.activity = theirs.activity",
            (segment,),
        ).fetchone()
        return {twin} if twin else {ids or (segment,) for _, ids in self.activity_covers(segment)}

    def _judge(self, seen: list[Seen]) -> Verdict:
        counted = max(seen, key=counters_rank)[0]
        first, owner = owner_of(seen, self._departed)
        request = request_of(counted, first)
        seen.sort(key=lambda one: one[1].id)
        holders = tuple(held.id for _, held in seen)
        if all(s == request for s, _ in seen):
            return Verdict(request, owner.id, holders, (holders,))
        # To stand in for the winner, a sighting must also beat each one that differs from it.
        other_counters = [counters_rank(one) for one in seen if request_of(one[0], first) != request]
        other_claims = [one for one in seen if (one[0].at, one[0].origin) != (first.at, first.origin)]
        same_counters = tuple(
            one[1].id for one in seen if all(counters_rank(one) > r for r in other_counters)
        )
        same_claim = tuple(one[1].id for one in seen if all(claims_before(one, r) for r in other_claims))
        needs = (same_counters, same_claim) if same_claim else tuple((id,) for id in holders)
        return Verdict(request, owner.id, holders, needs)

    def _sightings(self, segment: int) -> dict[int, Sighting]:
        if (sightings := self._loaded.get(segment)) is None:
            while self._held > _SIGHTINGS_HELD:
                self._held -= len(self._loaded.pop(next(iter(self._loaded))))
            sightings = self._loaded[segment] = {s.key: s for s in load_sightings(self._db, segment)}
            self._held += len(sightings)
        return sightings


def _facts(activity: Activity, segment: Segment) -> Iterator[tuple[Record, Hashable, Claim, int]]:
    """Each record, what names it among its copies, its claim to be the original, and how complete it is."""
    for call in activity.calls:
        yield call, ("call", call.id), record_claim(call, segment), 0
    for result in activity.results:
        yield result, ("result", result.id), (result.at,), (None, False, True).index(result.failed)
    for message in activity.messages:
        yield message, ("message", message.id), record_claim(message, segment), message.length
    for quota in activity.quotas:
        yield quota, quota, (quota.at,), 0


def _best(activity: Activity, segment: Segment) -> dict[Hashable, tuple[Claim, int]]:
    best: dict[Hashable, tuple[Claim, int]] = {}
    for _, name, claim, extent in _facts(activity, segment):
        earlier = best.get(name)
        best[name] = (min(claim, earlier[0]), max(extent, earlier[1])) if earlier else (claim, extent)
    return best
