"""What the ledger remembers beside usage: this machine's names, and when it heard from others."""

import os
import sqlite3
from contextlib import suppress

from xxhash import xxh3_64_hexdigest

from tokenbook.usage.names import checked_name, is_name

PRUNED = "pruned"  # The note of when the user last deleted usage, in Unix milliseconds.


class Notes:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def recall(self, name: str) -> str | None:
        rows = self._db.execute("SELECT value FROM self WHERE name = ?", (name,))
        return next((value for (value,) in rows), None)

    def remember(self, name: str, value: str) -> str:
        if self.recall(name) != value:
            self._db.execute("INSERT OR REPLACE INTO self VALUES (?, ?)", (name, value))
        return value

    def ledger_id(self) -> str:
        """Random, so that a ledger which replaces a lost one is never taken for it."""
        if not self._path():
            return "unstored"
        if self.recall("ledger") is None:
            self._db.execute("INSERT OR IGNORE INTO self VALUES ('ledger', ?)", (os.urandom(16).hex(),))
        return self.recall("ledger") or ""

    def renew_ledger_id(self) -> None:
        """For a ledger that finds that a copy of it goes by the same id."""
        self.remember("ledger", os.urandom(16).hex())

    def seat(self) -> str:
        """Where the ledger lies. It is the same for a new or restored one, but not in a copy of the home."""
        facts: list[object] = [_host(), self._path()]
        with suppress(OSError):
            facts.append(os.stat(os.path.expanduser("~")).st_ino)
        with suppress(OSError), open("/etc/machine-id", "rb") as file:
            facts.append(file.read())
        return xxh3_64_hexdigest(ascii(facts).encode())

    def _path(self) -> bytes:
        select = "SELECT CAST(file AS BLOB) FROM pragma_database_list WHERE name = 'main'"
        return bytes(self._db.execute(select).fetchone()[0] or b"")

    def machine_name(self) -> str:
        """The name that it last went by, else its host name."""
        if name := self.recall("machine"):
            return name
        name = _host()
        return name if is_name(name) else "this-machine"

    def choose_machine_name(self, given: str | None) -> str:
        name = self.machine_name() if given is None else checked_name(given, "--name")
        return self.remember("machine", name)

    def last_seen(self) -> dict[str, int]:
        """By other machine, when its newest bundle was written, in Unix milliseconds."""
        select = "SELECT machine, max(exported) FROM bundles WHERE NOT removed GROUP BY machine"
        return dict(self._db.execute(select))


def _host() -> str:
    host = os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")
    return host.partition(".")[0].lower()
