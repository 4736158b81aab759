"""Whether the ledger is sound, and what it holds."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import NamedTuple

from tokenbook.ledger.errors import FAILURES, DamagedRowError, LedgerError, reason
from tokenbook.ledger.query.survey import Fault
from tokenbook.ledger.store.database import connect, transaction
from tokenbook.ledger.store.repair import examine, mend, unreadable_segments
from tokenbook.usage.zstd import zstd

_RESTORE = (
    "Stop other runs, and move the file and any -wal and -shm beside it to another folder. Then put a backup "
    "in its place, or what `sqlite3 FILE .recover` saves of it. With neither, the next run starts a new "
    "ledger from the logs that remain."
)
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Wait for the program that holds the ledger's write lock, or end it.",
    sqlite3.SQLITE_FULL: "Make room on that disk.",
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
}
_ACCESS = (
    "Make the file and its folder writable, on a disk with room, or set TOKENBOOK_STORE_PATH to another file."
)


class Checkup(NamedTuple):
    faults: list[Fault]
    is_usable: bool
    mended: int = 0  # Rows.


def check(ledger: str, *, repair: bool = False) -> Checkup:
    try:
        with (
            closing(connect(ledger)) as db,
            closing(connect(ledger)) as second,
            ThreadPoolExecutor(1) as pool,
        ):
            # Neither SQLite nor zstd holds the interpreter's lock, so these run on another core meanwhile.
            pages = pool.submit(lambda: second.execute("PRAGMA integrity_check(1)").fetchone()[0])
            unreadable = pool.submit(unreadable_segments, second)
            db.execute("BEGIN")
            found = None
            with suppress(DamagedRowError, TypeError, zstd.ZstdError):
                found = examine(db, trust_blobs=True)
            if found is None or unreadable.result():
                found = examine(db)
            db.rollback()
            if (verdict := pages.result()) != "ok":
                return Checkup([Fault(f"{ledger} is corrupt: {' '.join(verdict.split())}", _RESTORE)], False)
            with transaction(db):  # A ledger that cannot be written to is as good as none.
                db.execute("DELETE FROM bands WHERE FALSE")
            rows = sum(map(len, found))
            if rows and repair:
                mend(db)
                return Checkup([], True, rows)
    except FAILURES as error:
        return Checkup([Fault(f"The ledger cannot be used: {reason(error, ledger)}", _remedy(error))], False)
    problem = f"{rows:,} of the ledger's rows {'is' if rows == 1 else 'are'} damaged."
    remedy = "Run `tokenbook doctor --repair`. It works the sums out anew and reads those logs again."
    return Checkup([Fault(problem, remedy)] if rows else [], True)


def _remedy(error: Exception) -> str:
    if isinstance(error, LedgerError) and not error.__cause__:
        return "Reports read the logs directly until then, without history."
    return _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _ACCESS)
