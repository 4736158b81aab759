"""A copy of the ledger as it was at one moment, while other runs go on writing."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress

from tokenbook.ledger.places import COMPANIONS
from tokenbook.ledger.store.database import connect_read_only, schema_version
from tokenbook.usage.errors import TokenbookError, UsageError


def back_up(ledger: str, target: str, *, overwrite: bool = False) -> int:
    """Returns the number of stored requests. `target` is complete, or as it was before."""
    target = os.path.realpath(target)
    if not os.path.exists(ledger):
        raise TokenbookError(f"There is no ledger at {ledger} yet. `tokenbook collect` makes one.")
    if target in [os.path.realpath(ledger) + ending for ending in COMPANIONS]:
        raise UsageError(f"{target} is the ledger itself. Name another file.")
    if os.path.exists(target) and not os.path.isfile(target):
        raise UsageError(f"{target} is not a file. Name one, such as {os.path.join(target, 'events.db')}.")
    if os.path.exists(target) and not overwrite:
        raise TokenbookError(f"{target} exists. Name another file, or replace it with --force.")
    if os.path.exists(f"{target}-wal"):
        raise TokenbookError(f"{target}-wal exists, so a database of that name is in use. Name another file.")
    try:
        handle, draft = tempfile.mkstemp(prefix=".tokenbook-", dir=os.path.dirname(target))
    except OSError as error:
        raise TokenbookError(f"Cannot write {target}: {error.strerror}.") from error
    try:
        with open(handle, "wb") as file:
            events = _copy(ledger, draft)
            os.fsync(file)
        os.replace(draft, target)
    except sqlite3.Error as error:
        raise TokenbookError(f"Cannot copy {ledger} to {target}: {error}.") from error
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
    return events


def _copy(ledger: str, draft: str) -> int:
    with closing(connect_read_only(ledger)) as db:
        has_tables = schema_version(db, ledger)
        db.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(draft),))
    with closing(connect_read_only(draft)) as copy:
        return has_tables and int(copy.execute("SELECT total(events) FROM segments").fetchone()[0])
