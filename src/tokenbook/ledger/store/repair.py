"""Finds values that changed on disk, and mends what the logs and the sound values allow."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from tokenbook.ledger.errors import CorruptLedgerError, DamagedRowError
from tokenbook.ledger.intact import is_torn
from tokenbook.ledger.store import day_sums, flaws
from tokenbook.ledger.store.audit import wrong_sums
from tokenbook.ledger.store.database import id_list, transaction
from tokenbook.ledger.store.files import CUSTOM, USUAL
from tokenbook.ledger.store.segments import load_activity, load_sightings, pack
from tokenbook.ledger.store.writer import Writer
from tokenbook.usage.records import Record
from tokenbook.usage.zstd import zstd

_WHOLE_NUMBERS = ("first", "last", "events", "tool_calls", "messages", "quotas")


class Damage(NamedTuple):
    records: set[int]  # Segments whose records cannot be read back.
    sums: set[int]  # Segments whose sums or shares disagree with their records.
    files: set[int]  # Files whose count of rejected records cannot be read.


def examine(db: sqlite3.Connection, *, trust_blobs: bool = False) -> Damage:
    """Checks every blob against its checksum, and the sums against the blobs. Needs an open transaction."""
    with _lenient_text(db):
        records = set() if trust_blobs else unreadable_segments(db)
        return Damage(records, wrong_sums(db, records), set(_garbled_files(db)))


def is_damaged(db: sqlite3.Connection) -> bool:
    """Whether any value is not of its column's type, or disagrees with the others. It changes nothing."""
    with db:
        db.execute("BEGIN")
        columns = db.execute(
            "SELECT tables.name, columns.name, lower(columns.type)"
            " FROM sqlite_master tables, pragma_table_info(tables.name) columns"
            " WHERE tables.type = 'table' AND columns.type != ''"
        )
        for table, own in groupby(columns.fetchall(), itemgetter(0)):
            wrong = " OR ".join(f"typeof({name}) NOT IN ('{type}', 'null')" for _, name, type in own)
            if db.execute(f"SELECT 1 FROM {table} WHERE {wrong}").fetchone():
                return True
        return is_torn(db, quickly=True) or any(examine(db))


def mend(db: sqlite3.Connection) -> None:
    """A damaged segment keeps its sums until copies replace it. Its log, if there is one, is read again."""
    with transaction(db), Writer(db) as writer:
        if is_torn(db, quickly=True):  # The sums are all that says whose those records are.
            raise CorruptLedgerError("some of its rows are gone")
        damage = examine(db)
        broken = id_list(damage.records)
        salvaged = {id: _salvage(db, id) for id in damage.records}
        numbers = ", ".join(f"{name} = CAST({name} AS INTEGER)" for name in _WHOLE_NUMBERS)
        db.execute(f"UPDATE segments SET damaged = 1, shares = NULL, {numbers} WHERE id IN {broken}")
        db.execute("DELETE FROM rollup WHERE segment NOT IN (SELECT id FROM segments)")
        day_sums.mark_all_stale(db)
        for table in ("tool_sums", "tool_families"):  # Made again when a report needs them.
            db.execute(f"DELETE FROM {table}")
        select = f"SELECT id, file, part, parser, retired FROM segments WHERE id IN {broken}"
        for id, file, part, parser, retired in db.execute(select).fetchall():
            writer.add(file, parser, pack(part, salvaged[id], writer.bands).segments, retired=retired)
        writer.unsettle(damage.records | damage.sums)
        files = damage.files.union(
            id for (id,) in db.execute(f"SELECT file FROM segments WHERE id IN {broken}")
        )
        logs = f"id IN {id_list(files)} AND found IN ('{USUAL}', '{CUSTOM}')"
        db.execute(f"UPDATE files SET fingerprint = '', rejected = NULL WHERE {logs}")
        db.execute(f"DELETE FROM cursors WHERE file IN {id_list(files)}")


def unreadable_segments(db: sqlite3.Connection, among: Collection[int] | None = None) -> set[int]:
    """Of those not yet known to be damaged."""
    well_typed = " AND ".join(f"typeof({name}) = 'integer'" for name in _WHOLE_NUMBERS)
    rows = db.execute(
        f"SELECT id, {well_typed}, sightings, activity FROM segments LEFT JOIN contents ON segment = id"
        f" WHERE NOT damaged {'' if among is None else f'AND id IN {id_list(among)}'}"
    )
    unreadable = set()
    for id, is_sound, *blobs in rows:
        try:
            is_sound = is_sound and all(map(zstd.decompress, blobs))
        except (zstd.ZstdError, TypeError, MemoryError):
            is_sound = False
        if not is_sound:
            unreadable.add(id)
    return unreadable


def _garbled_files(db: sqlite3.Connection) -> Iterator[int]:
    for id, fingerprint, rejected in db.execute("SELECT id, fingerprint, rejected FROM files"):
        try:
            flaws.decoded(rejected)
        except DamagedRowError:
            yield id
        if not isinstance(fingerprint, str):
            yield id


def _salvage(db: sqlite3.Connection, segment: int) -> list[Record]:
    """The records of whichever of its two blobs is sound."""
    records: list[Record] = []
    with suppress(DamagedRowError):
        records += load_sightings(db, segment)
        db.execute("DELETE FROM rollup WHERE segment = ?", (segment,))
    with suppress(DamagedRowError):
        records += load_activity(db, segment).records()
    return records


@contextmanager
def _lenient_text(db: sqlite3.Connection) -> Iterator[None]:
    db.text_factory = lambda text: text.decode(errors="replace")
    try:
        yield
    finally:
        db.text_factory = str
