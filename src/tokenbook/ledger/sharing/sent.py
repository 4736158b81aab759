"""Which segments a team's database has been sent."""

import sqlite3
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tokenbook.ledger.store.database import id_list, transaction


class Receipt(NamedTuple):
    segment: int
    stamp: str
    sequence: int  # Of the batch that completed it.
    log: str
    parser: int
    keys: bytes  # A JSON array.


_COLUMNS = ", ".join(Receipt._fields)


class Sent:
    def __init__(self, db: sqlite3.Connection, target: str) -> None:
        self._db, self._target = db, target

    def rewind(self, reached: int) -> None:
        """A database that has not reached what it was sent was emptied, or restored."""
        self._db.execute("DELETE FROM sent WHERE target = ? AND sequence > ?", (self._target, reached))

    def stamps(self) -> dict[int, str]:
        """By segment."""
        return dict(self._db.execute("SELECT segment, stamp FROM sent WHERE target = ?", (self._target,)))

    def add(self, receipts: Iterable[Receipt]) -> None:
        insert = f"INSERT OR REPLACE INTO sent (target, {_COLUMNS}) VALUES (?{', ?' * len(Receipt._fields)})"
        with transaction(self._db):
            self._db.executemany(insert, ((self._target, *receipt) for receipt in receipts))

    def receipts(self, segments: Collection[int]) -> Iterable[Receipt]:
        select = f"SELECT {_COLUMNS} FROM sent WHERE target = ? AND segment IN {id_list(segments)}"
        return map(Receipt._make, self._db.execute(select, (self._target,)))

    def forget(self, segments: Collection[int]) -> None:
        self._db.execute(
            f"DELETE FROM sent WHERE target = ? AND segment IN {id_list(segments)}", (self._target,)
        )
