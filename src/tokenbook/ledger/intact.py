"""Whether a ledger still has all its pages and rows. If not, only a new file mends it."""

import sqlite3

from tokenbook.ledger.errors import CorruptLedgerError


def is_torn(db: sqlite3.Connection, *, quickly: bool = False) -> bool:
    """Whether rows are gone that others refer to. The key index is large, and is not looked at `quickly`."""
    strays = ["SELECT segment FROM contents EXCEPT SELECT id FROM segments"]
    strays += ["SELECT file FROM segments EXCEPT SELECT id FROM files"]
    if not quickly:
        strays += [
            "SELECT 1 FROM keys WHERE segment NOT IN (SELECT id FROM segments)",
            "SELECT id FROM segments WHERE events AND NOT damaged"
            " EXCEPT SELECT segment FROM keys EXCEPT SELECT segment FROM repeated_keys",
        ]
    return any(db.execute(select).fetchone() for select in strays)


def require_intact(db: sqlite3.Connection, *, quickly: bool = False) -> None:
    """Reads every page."""
    for (verdict,) in db.execute(f"PRAGMA {'quick' if quickly else 'integrity'}_check({2**30})"):
        # SQLite 3.40 sees NULLs that are not there, if a table without row ids has its key in another order.
        if verdict != "ok" and not verdict.startswith("NULL value in"):
            raise CorruptLedgerError(f"it is corrupt: {verdict.splitlines()[-1]}")
    if is_torn(db, quickly=quickly):
        raise CorruptLedgerError("some of its rows are gone")
