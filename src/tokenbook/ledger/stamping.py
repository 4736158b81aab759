"""Takes the look at the ledger's file that stands for what a run read in it."""

import os
import sqlite3
import time

from tokenbook.ledger.store.files import data_version
from tokenbook.usage.looks import TICK_NS, Looks, aside, is_coarse, stamp_of


class Stamping:
    """Make it before the run's first query, and call `finish` after its last."""

    def __init__(self, db: sqlite3.Connection, ledger: str, looks: Looks) -> None:
        self._db, self._ledger, self._looks = db, ledger, looks
        self._before = self._identity()

    def finish(self) -> None:
        db, ledger, looks = self._db, self._ledger, self._looks
        try:
            db.rollback()
            with aside:
                if (wal := stamp_of(f"{os.path.realpath(ledger)}-wal")) and wal[2]:
                    self._fold()
            looks.at_database(ledger)
            looks.ask("access", os.path.dirname(ledger), os.W_OK)
            looks.is_spoiled |= self._before is None or self._identity() != self._before
        except (OSError, sqlite3.Error):
            looks.is_spoiled = True

    def _fold(self) -> None:
        """Does now what closing would, and dates the file a moment back, so that the next write shows."""
        self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
        if not is_coarse(stamp_of(self._ledger)):
            os.utime(self._ledger, ns=(time.time_ns(), time.time_ns() - TICK_NS))
            self._looks.exempt.add(self._ledger)

    def _identity(self) -> tuple[int, int] | None:
        """Changes if the file is replaced, or another connection commits."""
        stamp = stamp_of(self._ledger)
        return stamp and (stamp[3], data_version(self._db))
