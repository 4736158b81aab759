"""What the ledger remembers of the import."""

import os
import sqlite3


def is_imported(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM import WHERE refusal IS NULL").fetchone())


def refusal_of(db: sqlite3.Connection, origin: str) -> str | None:
    """Why that ledger was skipped, unless it has changed since."""
    row = db.execute("SELECT refusal FROM import WHERE stamp = ?", (stamp_of(origin),)).fetchone()
    return row[0] if row else None


def stamp_of(database: str) -> str:
    stamps = []
    for path in (database, f"{database}-wal"):
        try:
            status = os.stat(path)
        except OSError:
            continue
        stamps.append(f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}")
    return " ".join(stamps)
