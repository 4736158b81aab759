"""Merges a backup into the ledger, and takes it out again.

Each of its logs becomes a departed one of its own, so the identity rule counts every request once, and
no record that the ledger holds is changed.
"""

import hashlib
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tokenbook.ledger.changing import changing
from tokenbook.ledger.errors import FAILURES
from tokenbook.ledger.identity import Segment
from tokenbook.ledger.intact import require_intact
from tokenbook.ledger.statements import Taken, give_up, take_statements
from tokenbook.ledger.store.database import private_copy
from tokenbook.ledger.store.files import IMPORTED, stored_files
from tokenbook.ledger.store.notes import PRUNED, Notes
from tokenbook.ledger.store.schema import APPLICATION_ID
from tokenbook.ledger.store.segments import describe
from tokenbook.ledger.store.writer import Writer
from tokenbook.ledger.upkeep.pages import MAGIC
from tokenbook.ledger.upkeep.prune import forget_directories
from tokenbook.ledger.upkeep.transfer import copy_rows, plain_tables, transfer
from tokenbook.ledger.whereabouts import BEGAN_ANEW
from tokenbook.usage import times
from tokenbook.usage.errors import TokenbookError

_MERGED = "merged "  # Before a kind and a backup's id, the note of the ids that it brought.
_CALLS, _STATEMENTS = "calls", "statements"
_OWN_NOTES = f"name IN ('ledger', '{PRUNED}', '{BEGAN_ANEW}') OR name GLOB '{_MERGED}*'"
_MARKED = re.compile(r"backup-[0-9a-f]{16}")
_NOT_COPIED = ("files", "cursors", "sent", "import", "bands", "self", "statements")


def is_backup(start: bytes) -> bool:
    """From a file's first 100 bytes."""
    return start.startswith(MAGIC) and start[68:72] == APPLICATION_ID.to_bytes(4)


def backup_id(backup: str) -> str:
    with open(backup, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def merge(ledger: str, backup: str, id: str, calls: set[str], new_calls: set[str]) -> Taken:
    """`calls` are the backup's captured calls, of which `new_calls` will be added."""
    with _opened(backup) as old, changing(ledger) as db:
        for table in set(plain_tables(old)).intersection(plain_tables(db)).difference(_NOT_COPIED):
            if not table.startswith("tokenbook_"):
                copy_rows(old, db, table, "IGNORE")
        _take_repositories(old, db)
        copy_rows(old, db, "self", "IGNORE", f"NOT ({_OWN_NOTES})")
        with Writer(db) as writer:
            files, segments = _add_files(old, db, _mark(id))
            if transfer(old, writer, segments, files):
                raise _bad(backup, "some of its records are damaged")
        for machine in {segment.machine for segment in segments}:
            db.execute("UPDATE bundles SET removed = 0 WHERE machine = ?", (machine,))
        if any(file.id in files for file in stored_files(old, f"found = '{IMPORTED}'")):
            copy_rows(
                old, db, "import", "IGNORE", "0" if db.execute("SELECT 1 FROM import").fetchone() else "1"
            )
            db.execute("UPDATE import SET matched_through = 0")
        taken = take_statements(old, db)
        for kind, held, added in ((_CALLS, calls, new_calls), (_STATEMENTS, taken.held, taken.added)):
            brought = added | (held & _brought(db, kind, "*"))
            Notes(db).remember(f"{_MERGED}{kind} {id}", " ".join(sorted(brought)))
        db.execute("DELETE FROM self WHERE name = ?", (BEGAN_ANEW,))
        return taken


def calls_only_from(ledger: str, id: str) -> set[str]:
    """The ids of the captured calls that go when this backup is taken out."""
    with changing(ledger) as db:
        return _only_from(db, _CALLS, id)


def unmerge(ledger: str, id: str) -> int:
    """Returns how many closed statements go with it."""
    with changing(ledger) as db:
        statements = give_up(db, _only_from(db, _STATEMENTS, id))
        db.execute("DELETE FROM self WHERE name GLOB ?", (f"{_MERGED}* {id}",))
        files = [file for file in stored_files(db) if os.path.dirname(file.path).endswith(_mark(id))]
        with Writer(db) as writer:
            writer.remove_files([file.id for file in files])
        forget_directories(db)
        for source, place in {(file.source, os.fsencode(file.place)) for file in files}:
            unheld = "(source, place) NOT IN (SELECT source, place FROM files WHERE place NOT NULL)"
            db.execute(f"DELETE FROM folders WHERE source = ? AND place = ? AND {unheld}", (source, place))
        for machine in {file.machine for file in files}:
            unheld = "machine = ? AND machine NOT IN (SELECT machine FROM files)"
            db.execute(f"DELETE FROM bundles WHERE {unheld}", (machine,))
        Notes(db).remember(PRUNED, str(times.now()))
        return statements


def _take_repositories(old: sqlite3.Connection, db: sqlite3.Connection) -> None:
    """A new ledger has read the logs again, when their folders may be gone or hold another repository."""
    copy_rows(old, db, "session_remotes", "REPLACE")
    db.executemany(
        "UPDATE directories SET root = ?, remote = ? WHERE machine = ? AND directory = ? AND root IS NULL",
        old.execute("SELECT root, remote, machine, directory FROM directories"),
    )


def _add_files(
    old: sqlite3.Connection, db: sqlite3.Connection, mark: str
) -> tuple[dict[int, int], list[Segment]]:
    """The new ids of the files that are needed, by their old ones, and their segments."""
    ours = {(file.source, file.machine, file.path): file for file in stored_files(db)}
    # A log that gave no record at all still says what the totals lack.
    flawed = (file for file in stored_files(old) if file.rejected)
    needed = {f.id: list[Segment]() for f in flawed if (f.source, f.machine, f.path) not in ours}
    for segment in describe(old, "1").values():
        same = ours.get((segment.source, segment.machine, segment.path))
        # What another backup brought may be taken out again.
        if not (same and not _MARKED.search(same.path) and _is_covered(old, db, segment, same.id)):
            needed.setdefault(segment.file, []).append(segment)
    files = {}
    for file in stored_files(old):
        path = os.path.join(os.path.dirname(file.path), mark, os.path.basename(file.path))
        if file.id not in needed or (file.source, file.machine, path) in ours:
            continue
        rows = old.execute("SELECT * FROM files WHERE id = ?", (file.id,))
        row = {column[0]: value for column, value in zip(rows.description, rows.fetchone(), strict=True)}
        row |= {"id": None, "path": os.fsencode(path)}
        select = "SELECT account FROM folders WHERE source = :source AND place = :place"
        (row["account"],) = db.execute(select, row).fetchone() or (file.account,)
        insert = f"INSERT INTO files ({', '.join(row)}) VALUES (:{', :'.join(row)})"
        files[file.id] = db.execute(insert, row).lastrowid or 0
    return files, [segment for id in files for segment in needed[id]]


def _is_covered(old: sqlite3.Connection, db: sqlite3.Connection, segment: Segment, file: int) -> bool:
    """Whether the ledger holds these very records of that log, or has read them better since."""
    blobs = old.execute(
        "SELECT sightings, activity FROM contents WHERE segment = ?", (segment.id,)
    ).fetchone()
    select = (
        "SELECT 1 FROM segments WHERE file = ?1 AND NOT damaged AND first <= ?2 AND last >= ?3"
        " AND (NOT ?4 AND NOT retired AND part = ?5 AND parser > ?6 AND ?6 > 0"
        " OR (SELECT sightings, activity FROM contents WHERE segment = id) = (?7, ?8))"
    )
    facts = file, segment.first, segment.last, segment.retired, segment.part, segment.parser
    return bool(blobs and db.execute(select, (*facts, *blobs)).fetchone())


@contextmanager
def _opened(backup: str) -> Iterator[sqlite3.Connection]:
    """A sound copy with the newest schema."""
    try:
        old = private_copy(backup)
    except FAILURES as error:
        raise _bad(backup, str(error)) from error
    with closing(old):
        try:
            require_intact(old)
        except FAILURES as error:
            raise _bad(backup, str(error)) from error
        yield old


def _bad(backup: str, why: str) -> TokenbookError:
    return TokenbookError(
        f"Cannot import {backup}: {why.rstrip('.')}. Nothing was changed. If it is damaged, run "
        "`tokenbook doctor --repair` with TOKENBOOK_STORE_PATH set to a copy, and import that."
    )


def _mark(id: str) -> str:
    """It stands in a backup's logs' paths, as their last folder."""
    return f"backup-{id}"


def _brought(db: sqlite3.Connection, kind: str, pattern: str, but: str = "") -> set[str]:
    """By the backups whose ids fit `pattern`."""
    note = f"{_MERGED}{kind} "
    rows = db.execute("SELECT value FROM self WHERE name GLOB ? AND name != ?", (note + pattern, note + but))
    return {id for (ids,) in rows for id in ids.split()}


def _only_from(db: sqlite3.Connection, kind: str, id: str) -> set[str]:
    return _brought(db, kind, id) - _brought(db, kind, "*", but=id)
