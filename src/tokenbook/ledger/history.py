"""What departed files add to reports, and which of them add nothing. Prune shares this classification."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tokenbook.ledger.database import id_list


class Past(NamedTuple):
    """A segment that is history: retired, or in a departed file."""

    id: int
    file: int
    retired: bool
    first: int
    last: int
    held: list[tuple[list[int], int]]  # Its events, counted by the segments that hold them.
    needs: list[list[int]]  # It adds nothing while another segment of each of these is kept.


def past_segments(
    db: sqlite3.Connection, departed: Collection[int], hidden: Collection[int] = ()
) -> list[Past]:
    """`departed` are file ids, `hidden` segment ids."""
    rows = db.execute(
        "SELECT id, file, retired, first, last, events, shares FROM segments"
        f" WHERE retired OR file IN {id_list(departed)}"
    )
    past = []
    for id, file, retired, first, last, events, shares in rows:
        if id in hidden:
            continue
        held, needs = [([id], events)], [[id]]
        if shares:
            import json

            held, needs = json.loads(shares).values()
        past.append(Past(id, file, retired, first, last, held, needs))
    return past


def suppressed(past: Iterable[Past], departed: Collection[int], unreliable: Collection[int]) -> set[int]:
    """The departed files that can go without changing any report. `unreliable` segments cover for nothing.

    Oldest first, and against the files being kept, or two departed twins would each excuse the other.
    """
    by_file: defaultdict[int, list[Past]] = defaultdict(list)
    for segment in past:
        if segment.file in departed:
            by_file[segment.file].append(segment)
    files, dropped = set(), set(unreliable)
    for file, segments in sorted(by_file.items(), key=lambda item: (max(s.last for s in item[1]), item[0])):
        own = {segment.id for segment in segments}
        if all(any(id not in own and id not in dropped for id in need) for s in segments for need in s.needs):
            files.add(file)
            dropped |= own
    return files


def events_added(past: Collection[Past], hidden: Collection[int], spare: Collection[int]) -> dict[int, int]:
    """By segment, the events that no live log holds. One held twice goes to a file that is not `spare`."""
    order = {segment.id: (segment.file in spare, segment.id) for segment in past}
    added = {}
    for segment in past:
        count = 0
        for holders, events in segment.held:
            visible = [id for id in holders if id not in hidden]
            if all(id in order for id in visible) and min(visible, key=order.__getitem__) == segment.id:
                count += events
        added[segment.id] = count
    return added
