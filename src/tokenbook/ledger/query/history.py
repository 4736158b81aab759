"""What departed files add to reports, and which of them add nothing. Prune shares this classification."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.files import GIVEN, State, StoredFile

if TYPE_CHECKING:
    from tokenbook.ledger.query.snapshot import Snapshot
    from tokenbook.usage.query import Query


class Past(NamedTuple):
    """A segment that is history: retired, or in a departed file."""

    id: int
    file: int
    first: int
    last: int
    events: int
    held: list[tuple[list[int], int]]  # Its requests, counted by the segments that hold them.
    needs: list[list[int]]  # It adds nothing while another segment of each of these is kept.


def past_segments(snapshot: Snapshot) -> list[Past]:
    """One that shares nothing has neither `held` nor `needs`."""
    rows = snapshot.db.execute(
        "SELECT id, file, first, last, events, shares FROM segments"
        f" WHERE (retired OR file IN {id_list(snapshot.departed)}) AND id NOT IN {id_list(snapshot.hidden)}"
    )
    past = []
    for id, file, first, last, events, shares in rows:
        held = needs = []
        if shares:
            import json

            held, needs = json.loads(shares).values()
        past.append(Past(id, file, first, last, events, held, needs))
    return past


def suppressed(snapshot: Snapshot, past: Collection[Past], leaving: Collection[int] = ()) -> set[int]:
    """The gone files that can be deleted without changing any report, even with the `leaving` segments.

    Oldest first, and against the files being kept, or two departed twins would each excuse the other.
    """
    alone = {segment.file for segment in past if not segment.needs}
    by_file: defaultdict[int, list[Past]] = defaultdict(list)
    for segment in past:
        if segment.file not in alone and snapshot.notable_states.get(segment.file) is State.GONE:
            by_file[segment.file].append(segment)
    if not by_file:
        return set()
    doubtful = id_list(file.id for file in snapshot.notable if not _can_cover(snapshot, file))
    rows = snapshot.db.execute(f"SELECT id FROM segments WHERE damaged OR file IN {doubtful}")
    files, dropped = set(), {id for (id,) in rows}.union(snapshot.hidden, leaving)
    for file, segments in sorted(by_file.items(), key=lambda item: (max(s.last for s in item[1]), item[0])):
        own = {segment.id for segment in segments}
        if all(any(id not in own and id not in dropped for id in need) for s in segments for need in s.needs):
            files.add(file)
            dropped |= own
    return files


def _can_cover(snapshot: Snapshot, file: StoredFile) -> bool:
    """A machine can be removed again, and a log that changed since it was read may hold less by now."""
    state = snapshot.notable_states.get(file.id)
    if state is State.DISCOVERED and file.found != GIVEN:
        _, fingerprint, _ = snapshot.searched[file.source].logs[file.path]
        return fingerprint == file.fingerprint
    return state is State.GONE


def note(snapshot: Snapshot, query: Query) -> str:
    """What history adds to a report. Counted in whole segments."""
    past = past_segments(snapshot)
    spare = suppressed(snapshot, past)
    added = _events_added(past, snapshot.hidden, spare)
    in_range = [
        segment
        for segment in past
        if (query.start is None or segment.last >= query.start)
        and (query.end is None or segment.first < query.end)
    ]
    events = sum(added[segment.id] for segment in in_range)
    files = {segment.file for segment in in_range if added[segment.id]}
    copies = spare.intersection(segment.file for segment in in_range)
    # Scripts read this line, so its words do not change with its numbers.
    return (
        f"History: included {events} events from {len(files)} departed files "
        f"({len(copies)} suppressed as moved or duplicated)"
    )


def _events_added(past: Collection[Past], hidden: Collection[int], spare: Collection[int]) -> dict[int, int]:
    """By segment, the requests that no live log holds. One held twice goes to a file that is not `spare`."""
    order = {segment.id: (segment.file in spare, segment.id) for segment in past}
    added = {}
    for segment in past:
        count = 0 if segment.held else segment.events
        for holders, events in segment.held:
            visible = [id for id in holders if id not in hidden]
            if all(id in order for id in visible) and min(visible, key=order.__getitem__) == segment.id:
                count += events
        added[segment.id] = count
    return added
