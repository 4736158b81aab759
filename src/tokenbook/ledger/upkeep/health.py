"""Whether the ledger is sound, and what it holds."""

import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import NamedTuple

from tokenbook.ledger.errors import (
    FAILURES,
    CorruptLedgerError,
    DamagedRowError,
    LedgerError,
    is_corrupt,
    primary_code,
)
from tokenbook.ledger.imports.register import Register
from tokenbook.ledger.intact import require_intact
from tokenbook.ledger.query.survey import Fault
from tokenbook.ledger.statements import damaged_statements
from tokenbook.ledger.store.database import connect, table_names, transaction
from tokenbook.ledger.store.repair import examine, mend, unreadable_segments
from tokenbook.ledger.upkeep.rebuild import rebuild
from tokenbook.ledger.whereabouts import BEGAN_ANEW
from tokenbook.usage.zstd import zstd

_REPAIR = "Run `tokenbook doctor --repair`. It saves all that can be read, and reads the logs again."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Wait for the program that holds the ledger's write lock, or end it.",
    sqlite3.SQLITE_FULL: "Make room on that disk.",
}
_ACCESS = (
    "Make the file and its folder writable, on a disk with room, or set TOKENBOOK_STORE_PATH to another file."
)


class Checkup(NamedTuple):
    faults: list[Fault]
    is_usable: bool
    done: Sequence[str] = ()  # Sentences on what a repair did.


def check(ledger: str, *, repair: bool = False) -> Checkup:
    try:
        try:
            return _check(ledger, repair)
        except FAILURES as error:
            if not (repair and is_corrupt(error)):
                raise
        done = rebuild(ledger)
        return _check(ledger, repair)._replace(done=done)
    except FAILURES as error:
        return Checkup([Fault(f"The ledger cannot be used: {error}", _remedy(error))], False)


def _check(ledger: str, repair: bool) -> Checkup:
    with closing(connect(ledger)) as db, closing(connect(ledger)) as second, ThreadPoolExecutor(1) as pool:
        # Neither SQLite nor zstd holds the interpreter's lock, so these run on another core meanwhile.
        intact = pool.submit(require_intact, second)
        unreadable = pool.submit(unreadable_segments, second)
        db.execute("BEGIN")
        found = None
        try:
            with suppress(DamagedRowError, TypeError, zstd.ZstdError):
                found = examine(db, trust_blobs=True)
            if found is None or unreadable.result():
                found = examine(db)
        finally:  # Whatever went wrong above, this is the cause.
            intact.result()
        db.rollback()
        with closing(connect(None)) as new:
            if missing := table_names(new) - table_names(db):
                raise CorruptLedgerError(f"its table {min(missing)} is gone")
        with transaction(db):  # A ledger that cannot be written to is as good as none.
            db.execute("DELETE FROM self WHERE name = ? AND ?", (BEGAN_ANEW, repair))
        rows, faults = sum(map(len, found)), _beyond_repair(db)
        if rows and repair:
            mend(db)
            return Checkup(faults, True, [f"Repaired {rows:,} of the ledger's rows."])
    problem = f"{rows:,} of the ledger's rows {'is' if rows == 1 else 'are'} damaged."
    return Checkup([Fault(problem, _REPAIR)] * bool(rows) + faults, True)


def _beyond_repair(db: sqlite3.Connection) -> list[Fault]:
    """What no log holds."""
    register = Register(db)
    return [
        Fault(
            f"{client}'s statement for {month} is damaged.",
            f"Import a backup, or give it up: tokenbook statement {client} {month} --reopen",
        )
        for client, month, *_ in damaged_statements(db)
    ] + [
        Fault(
            f"The ledger's copy of {entry.file} is damaged. What it added still counts, even beside logs.",
            f"Import that file again, or take it out: tokenbook import --undo {entry.id}",
        )
        for entry in register.entries()
        if register.is_damaged(entry)
    ]


def _remedy(error: Exception) -> str:
    if is_corrupt(error):
        return _REPAIR
    if isinstance(error, LedgerError) and not error.__cause__:
        return "Until then, reports lack its history."
    return _REMEDIES.get(primary_code(error), _ACCESS)
