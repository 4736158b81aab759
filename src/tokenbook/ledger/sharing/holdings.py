"""Which of a bundle's records this machine's own logs and history lack."""

import sqlite3
from collections.abc import Collection, Sequence

from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.keys import holders_of
from tokenbook.ledger.store.segments import load_activity, load_sightings
from tokenbook.usage.records import Message, Quota, Record, Sighting, ToolCall, identity


def missing(
    db: sqlite3.Connection, hidden: Collection[int], records: Sequence[Record], parser: int
) -> list[Record]:
    """Those that no segment holds, or only with less in them or at a later time."""
    wanted = {record.key: record for record in records if isinstance(record, Sighting)}
    anchors = [identity("activity", r.id) for r in records if isinstance(r, ToolCall | Message)]
    as_full, as_early, activity = set[int](), set[int](), set[object]()
    holders = id_list(holders_of(db, {*wanted, *anchors}).difference(hidden))
    select = f"SELECT id, parser FROM segments WHERE id IN {holders} AND NOT damaged"
    for segment, read_by in db.execute(select).fetchall():
        activity.update(map(_name, load_activity(db, segment).records()))
        for held in load_sightings(db, segment):
            if other := wanted.get(held.key):
                if (held.revision, read_by, held.total) >= (other.revision, parser, other.total):
                    as_full.add(held.key)
                if held.at <= other.at or read_by > parser:
                    as_early.add(held.key)
    held_whole = as_full & as_early
    return [
        r
        for r in records
        if (r.key not in held_whole if isinstance(r, Sighting) else _name(r) not in activity)
    ]


def _name(record: Record) -> object:
    return record if isinstance(record, Quota) else (type(record), record.id)
