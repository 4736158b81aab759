"""What the commands that add to the ledger, or take from it, have in common."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tokenbook.ledger.errors import FAILURES, LedgerError, reason
from tokenbook.ledger.store.database import connect, transaction

RECOVERED_FROM = "bundle:"  # Begins the path of a log that was taken back from this machine's own bundle.


@contextmanager
def changing(ledger: str) -> Iterator[sqlite3.Connection]:
    """All that is done with it is stored, or nothing."""
    try:
        with closing(connect(ledger)) as db, transaction(db):
            yield db
    except FAILURES as error:
        raise LedgerError(f"The ledger failed: {reason(error, ledger)}") from error


def count_requests(db: sqlite3.Connection) -> int:
    """Each once, however many copies are stored."""
    return int(db.execute("SELECT total(events) FROM rollup").fetchone()[0])
