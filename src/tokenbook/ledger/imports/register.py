"""Which files have been imported."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec import Struct, json

from tokenbook.ledger.errors import FAILURES, LedgerError, reason
from tokenbook.ledger.imports.records import Content, Records, encoded
from tokenbook.ledger.imports.state import CCUSAGE, CONTENT, CURSOR, ENTRY
from tokenbook.ledger.store.database import connect, transaction
from tokenbook.ledger.store.notes import Notes


class Entry(Struct):
    kind: str
    id: str  # From what the file says, however it is spelled.
    file: str
    title: str
    imported: int  # Unix milliseconds.
    backup: str = ""  # The id of the backup that it came with.
    machine: str = ""  # Of another machine's bundle.
    edition: int = 0  # When that bundle was written, if it was the machine's first here.


class Register:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._records = db, Records(db)

    def entries(self) -> list[Entry]:
        notes = self._db.execute("SELECT value FROM self WHERE name GLOB ?", (f"{ENTRY}*",))
        return sorted((json.decode(text, type=Entry) for (text,) in notes), key=lambda entry: entry.imported)

    def add(self, entry: Entry, content: Content | None = None) -> int:
        """Returns by how many tokens the imported records grew."""
        name, notes = f"{entry.kind} {entry.id}", Notes(self._db)
        notes.remember(ENTRY + name, json.encode(entry).decode())
        if content is not None:
            notes.remember(CONTENT + name, encoded(content))
        return self._renew(entry.kind)

    def remove(self, entry: Entry) -> int:
        """Returns by how many tokens they shrank."""
        names = [f"{note}{entry.kind} {entry.id}" for note in (ENTRY, CONTENT)]
        self._db.execute("DELETE FROM self WHERE name IN (?, ?)", names)
        return -self._renew(entry.kind)

    def requests(self) -> int:
        """Of the whole ledger."""
        return int(self._db.execute("SELECT total(events) FROM rollup").fetchone()[0])

    def _renew(self, kind: str) -> int:
        if kind not in (CCUSAGE, CURSOR):
            return 0
        before = self._records.tokens(kind)
        self._records.renew(kind)
        return self._records.tokens(kind) - before


@contextmanager
def opened(ledger: str) -> Iterator[Register]:
    """All that is done with it is stored, or nothing."""
    try:
        with closing(connect(ledger)) as db, transaction(db):
            yield Register(db)
    except FAILURES as error:
        raise LedgerError(f"The ledger failed: {reason(error, ledger)}") from error
