"""Has imports meet the logs that have come or gone since."""

import sqlite3

from tokenbook.ledger.imports.state import stale
from tokenbook.ledger.store.database import transaction


def match_imports(db: sqlite3.Connection) -> bool:
    """Takes an open snapshot, and leaves one in which imports have met every stored log.

    Returns whether that is another snapshot.
    """
    moved = False
    while stale(db):
        from tokenbook.ledger.imports.records import Records

        db.commit()
        with transaction(db):
            for kind in stale(db):
                Records(db).renew(kind)
        db.execute("BEGIN")
        moved = True
    return moved
