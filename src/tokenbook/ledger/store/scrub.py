"""Takes passwords out of the remotes that version 1 stored. Its migration leaves a note if there are any."""

import sqlite3
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from tokenbook.ledger.errors import DamagedRowError
from tokenbook.ledger.store.database import transaction
from tokenbook.ledger.store.segments import describe, load_records, pack
from tokenbook.ledger.store.writer import Writer
from tokenbook.sources.names import repository_of
from tokenbook.usage.records import Message, Sighting, ToolCall

_REMOTES = (("directories", "remote"), ("directories", "logged_remote"), ("session_remotes", "remote"))


def scrub(db: sqlite3.Connection, note: str) -> None:
    with transaction(db):
        for table, column in _REMOTES:
            for (remote,) in db.execute(
                f"SELECT DISTINCT {column} FROM {table} WHERE {column} != ''"
            ).fetchall():
                if _clean(remote) != remote:
                    db.execute(
                        f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (_clean(remote), remote)
                    )
                    db.execute("DELETE FROM cursors WHERE instr(cursor, ?)", (remote.encode(),))
        db.execute("DELETE FROM session_remotes WHERE remote = ''")
        with Writer(db) as writer:
            for segment in describe(db, "NOT damaged").values():
                with suppress(DamagedRowError):
                    records = load_records(db, segment.id)
                    placed = [r for r in records if isinstance(r, Sighting | ToolCall | Message)]
                    if unclean := [r for r in placed if _clean(r.origin.repository) != r.origin.repository]:
                        for record in unclean:
                            record.origin = replace(
                                record.origin, repository=_clean(record.origin.repository)
                            )
                        writer.remove([segment.id])
                        packed = pack(segment.part, records, writer.bands).segments
                        writer.add(segment.file, segment.parser, packed, retired=segment.retired)
    # Free pages and the write-ahead log still hold the old text.
    db.execute("VACUUM")
    db.execute("DELETE FROM self WHERE name = ?", (note,))
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


@cache
def _clean(stored: str) -> str:
    """The first colon of a remote was stored as a slash."""
    return repository_of(stored.replace("/", ":", 1)) if any(mark in stored for mark in "@:=") else stored
