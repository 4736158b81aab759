"""Which files have been imported."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import DecodeError, Struct, json

from tokenbook.ledger.changing import changing, count_requests
from tokenbook.ledger.imports.carrying import Content, decoded, encoded
from tokenbook.ledger.imports.records import Records
from tokenbook.ledger.imports.state import CCUSAGE, CONTENT, CURSOR, ENTRY
from tokenbook.ledger.store.notes import Notes
from tokenbook.usage import times


class Entry(Struct):
    kind: str
    id: str  # From what the file says, however it is spelled.
    file: str
    title: str
    imported: int  # Unix milliseconds.
    backup: str = ""  # The id of the backup or bundle that it came with.
    machine: str = ""  # Of another machine's bundle.
    edition: int = 0  # When that bundle was written, if it was the machine's first here.

    @property
    def name(self) -> str:
        return f"{self.kind} {self.id}"

    @property
    def has_content(self) -> bool:
        return self.kind in (CCUSAGE, CURSOR)


class Register:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._notes, self._records = db, Notes(db), Records(db)

    def entries(self) -> list[Entry]:
        entries = []
        for (text,) in self._db.execute("SELECT value FROM self WHERE name GLOB ?", (f"{ENTRY}*",)):
            with suppress(DecodeError):  # Its usage counts all the same, and importing it again lists it.
                entries.append(json.decode(text, type=Entry))
        return sorted(entries, key=lambda entry: entry.imported)

    def is_damaged(self, entry: Entry) -> bool:
        return entry.has_content and decoded(entry.kind, self._notes.recall(CONTENT + entry.name)) is None

    def add(self, entry: Entry, content: Content | None = None) -> int:
        """Returns by how many tokens the imported records grew."""
        self._notes.remember(ENTRY + entry.name, json.encode(entry).decode())
        if content is not None:
            self._notes.remember(CONTENT + entry.name, encoded(content))
        if not entry.has_content:
            return 0
        before = self._records.tokens(entry.kind)
        self._records.renew(entry.kind)
        return self._records.tokens(entry.kind) - before

    def remove(self, entry: Entry) -> int:
        """Returns by how many tokens they shrank."""
        self._db.execute("DELETE FROM self WHERE name = ?", (ENTRY + entry.name,))
        if not entry.has_content:
            return 0
        before, keys = self._records.tokens(entry.kind), self._records.keys(entry.kind)
        is_damaged = self.is_damaged(entry)  # Then its records are those that no other file accounts for.
        self._db.execute("DELETE FROM self WHERE name = ?", (CONTENT + entry.name,))
        self._records.renew(entry.kind, lambda key: is_damaged or key in keys)
        return before - self._records.tokens(entry.kind)

    def take_back(self) -> None:
        """Follows what this machine's bundles say of reports, except of one that was imported here."""
        entries = {entry.id: entry for entry in self.entries()}
        for id, report in self._records.recovered().items():
            if (entry := entries.get(id)) and not entry.backup:
                continue
            if report:
                days = [day for series in report for day in series.periods]
                title = f"ccusage's report, {min(days)} to {max(days)}"
                self.add(entry or Entry(CCUSAGE, id, "", title, times.now(), backup="a bundle"), report)
            elif entry:
                self.remove(entry)

    def forget(self, entry: Entry) -> None:
        """Unlike `remove`, this does not withdraw what the bundle that brought it says."""
        keys = self._records.keys(entry.kind)
        self._db.execute("DELETE FROM self WHERE name IN (?, ?)", (ENTRY + entry.name, CONTENT + entry.name))
        self._records.renew(entry.kind, forgotten=keys)

    def requests(self) -> int:
        """Of the whole ledger."""
        return count_requests(self._db)


@contextmanager
def opened(ledger: str) -> Iterator[Register]:
    with changing(ledger) as db:
        yield Register(db)
