"""Moves what one ledger holds into another: for a repair, and for a backup that is merged."""

import sqlite3
from collections.abc import Collection, Mapping
from contextlib import suppress

from msgspec import json

from tokenbook.ledger.errors import DamagedRowError
from tokenbook.ledger.identity import Segment
from tokenbook.ledger.store.columns import ROLLUP
from tokenbook.ledger.store.database import table_names
from tokenbook.ledger.store.rebuild_sums import insert_sums
from tokenbook.ledger.store.segments import Packed, load_activity, load_sightings, pack
from tokenbook.ledger.store.writer import Writer
from tokenbook.usage.records import Record

# What the writer makes of records. Every other table is copied as it is, whatever a later version adds.
_WRITTEN = {
    "segments", "contents", "keys", "repeated_keys", "overlaps", "rollup", "day_sums", "stale_days",
    "tool_sums", "tool_families", "sqlite_sequence",
}  # fmt: skip


def plain_tables(db: sqlite3.Connection) -> list[str]:
    return sorted(table_names(db) - _WRITTEN)


def copy_rows(
    old: sqlite3.Connection, new: sqlite3.Connection, table: str, conflict: str, condition: str = "1"
) -> None:
    rows = old.execute(f"SELECT * FROM {table} WHERE {condition}")
    new.executemany(
        f"INSERT OR {conflict} INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows
    )


def transfer(
    old: sqlite3.Connection,
    writer: Writer,
    segments: Collection[Segment],
    files: Mapping[int, int],
    *,
    same_ids: bool = False,
) -> list[Segment]:
    """`files` gives the new id for an old one. Returns the segments of which a blob cannot be read.

    Without its requests a segment keeps its sums and keys, as a damaged one does.
    """
    hurt, leftovers = [], []
    for segment in sorted(segments):
        requests = activity = None
        with suppress(DamagedRowError):
            activity = load_activity(old, segment.id).records()
        with suppress(DamagedRowError):
            requests = load_sightings(old, segment.id)
        if requests is None or activity is None:
            hurt.append(segment)
        if same_ids:
            skip_ids(writer.db, segment.id - 1)
        (is_damaged,) = old.execute("SELECT damaged FROM segments WHERE id = ?", (segment.id,)).fetchone()
        if requests is None or is_damaged:
            _add_sums(old, writer, segment, files[segment.file])
            leftovers.append((segment, activity or []))
        else:
            _add(writer, segment, files[segment.file], [*requests, *(activity or ())])
    for segment, activity in leftovers:  # Last, because each takes an id of its own.
        _add(writer, segment, files[segment.file], activity)
    return hurt


def skip_ids(db: sqlite3.Connection, through: int) -> None:
    """The next segment gets a higher id."""
    if not db.execute(
        "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'segments'", (through,)
    ).rowcount:
        db.execute("INSERT INTO sqlite_sequence VALUES ('segments', ?)", (through,))


def _add(writer: Writer, segment: Segment, file: int, records: list[Record]) -> None:
    packed = pack(segment.part, records, writer.bands).segments
    writer.add(file, segment.parser, packed, retired=segment.retired)


def _add_sums(old: sqlite3.Connection, writer: Writer, segment: Segment, file: int) -> None:
    db, keys = writer.db, set()
    for table in ("keys", "repeated_keys"):
        old.execute(f"CREATE INDEX IF NOT EXISTS {table}_by_segment ON {table} (segment)")
        keys |= {key for (key,) in old.execute(f"SELECT key FROM {table} WHERE segment = ?", (segment.id,))}
    columns = ", ".join(ROLLUP[ROLLUP.index("quarter") :])
    if not (sums := old.execute(f"SELECT {columns} FROM rollup WHERE segment = ?", (segment.id,)).fetchall()):
        return
    (events,) = old.execute("SELECT sum(events) FROM rollup WHERE segment = ?", (segment.id,)).fetchone()
    counts = events, 0, 0, 0
    empty = Packed(segment.part, segment.first, segment.last, counts, b"", b"", json.encode(keys), [], set())
    writer.add(file, segment.parser, [empty], retired=segment.retired)
    (id,) = db.execute("SELECT max(id) FROM segments").fetchone()
    db.execute("UPDATE segments SET damaged = 1 WHERE id = ?", (id,))
    owner = db.execute("SELECT source, machine, account FROM files WHERE id = ?", (file,)).fetchone()
    insert_sums(db, "rollup", id, owner, sums)
