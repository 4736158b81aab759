"""Opens the ledger's file, and brings its schema up to date."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from tokenbook.ledger.errors import LedgerError, primary_code
from tokenbook.ledger.places import COMPANIONS
from tokenbook.ledger.store.notes import Notes
from tokenbook.ledger.store.schema import APPLICATION_ID, MIGRATIONS, Migration
from tokenbook.ledger.whereabouts import BEGAN_ANEW, has_vanished, remember
from tokenbook.usage.folders import read_only_uri

LOCK_WAIT_SECONDS = 10.0
_WAL_KEPT_BYTES = 16 * 2**20
PAGE_BYTES = 8192
_CACHE_KIB = 24 * 2**10


def connect(
    path: str | None, *, wait: float | None = None, migrations: Sequence[Migration] = MIGRATIONS
) -> sqlite3.Connection:
    """The ledger at `path`, created if need be, or one in memory."""
    wait = LOCK_WAIT_SECONDS if wait is None else wait
    is_replacement = path is not None and has_vanished(path)
    if path is not None:
        _create_private(path)
        if os.path.exists(f"{path}-wal"):
            _restore_modes(path)
            # Closing a writable connection would fold this log into a file that may not be ours to change.
            with closing(connect_read_only(path, wait=wait)) as probe:
                schema_version(probe, path, len(migrations))
    db = sqlite3.connect(path or ":memory:", timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        is_current = schema_version(db, path, len(migrations)) == len(migrations)
        db.executescript(
            f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;"
            f"PRAGMA wal_autocheckpoint = {_WAL_KEPT_BYTES // PAGE_BYTES};"
            f"PRAGMA journal_size_limit = {_WAL_KEPT_BYTES}; PRAGMA cache_size = -{_CACHE_KIB}"
        )
        _enter_wal_mode(db, wait)
        if not is_current:
            upgrade(db, path, migrations)
        if is_replacement:
            Notes(db).remember(BEGAN_ANEW, time.strftime("%Y-%m-%d"))
        if path is not None:
            remember(path)
    except BaseException:
        db.close()
        raise
    return db


def upgrade(db: sqlite3.Connection, path: str | None, migrations: Sequence[Migration] = MIGRATIONS) -> None:
    while True:
        with transaction(db):
            # Asked under the lock: another run may have taken this step meanwhile.
            if (version := schema_version(db, path, len(migrations))) == len(migrations):
                return
            migrations[version](db)
            db.execute(f"PRAGMA user_version = {version + 1}")


def connect_read_only(
    path: str, *, wait: float = LOCK_WAIT_SECONDS, copying: bool = False
) -> sqlite3.Connection:
    uri = uri_for_copying(path) if copying else read_only_uri(path)
    return sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None)


def uri_for_copying(path: str) -> str:
    """Locks need -wal and -shm files, which cannot be made in a read-only folder or on a full disk."""
    try:
        with closing(connect_read_only(path, wait=0)) as probe:
            probe.execute("PRAGMA user_version")
    except sqlite3.OperationalError as error:
        wal = f"{os.path.realpath(path)}-wal"
        if primary_code(error) != sqlite3.SQLITE_BUSY and not (os.path.exists(wal) and os.path.getsize(wal)):
            return f"{read_only_uri(path)}&immutable=1"
    return read_only_uri(path)


def scratch(*, in_memory: bool = False) -> sqlite3.Connection:
    """An empty database that is gone once closed. What its cache cannot hold goes to a temporary file."""
    db = sqlite3.connect(":memory:" if in_memory else "", isolation_level=None, check_same_thread=False)
    db.executescript(f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA cache_size = -{_CACHE_KIB}")
    return db


def private_copy(path: str, *, in_memory: bool = False) -> sqlite3.Connection:
    """A ledger as it is now, with the newest schema. Nothing that is done to the copy reaches the file."""
    db = scratch(in_memory=in_memory)
    try:
        with closing(connect_read_only(path, wait=1, copying=True)) as original:
            original.execute("BEGIN")  # Without the lock that this takes, `backup` would wait for ever.
            schema_version(original, path)
            original.backup(db)
        upgrade(db, path)
    except BaseException:
        db.close()
        raise
    return db


def schema_version(db: sqlite3.Connection, path: str | None, newest: int = len(MIGRATIONS)) -> int:
    """Raises for a database that this release must leave alone."""
    version, application, tables = db.execute(
        "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise LedgerError(
            f"{path} is another program's database. It has not been changed. "
            "Set TOKENBOOK_STORE_PATH to another file."
        )
    if version > newest:
        raise LedgerError(
            f"{path} was written by a newer tokenbook (schema {version}; this one reads up to {newest}). "
            "It has not been changed. Upgrade tokenbook, or set TOKENBOOK_STORE_PATH to another file."
        )
    return int(version)


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Holds the write lock from the start, so that what is read inside cannot change before the commit."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def table_names(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def carries_calls(db: sqlite3.Connection) -> bool:
    """A backup that was copied into the ledger's place does, until they are moved to their own database."""
    return "tokenbook_calls" in table_names(db)


def id_list(ids: Iterable[int]) -> str:
    """For `IN`, which takes far more literals than parameters."""
    return f"({','.join(map(str, ids))})"


def stored_bands(db: sqlite3.Connection) -> list[int]:
    return [above for (above,) in db.execute("SELECT above FROM bands ORDER BY above")]


def lacks_bands(db: sqlite3.Connection, bands: Iterable[int]) -> bool:
    return not set(bands) <= set(stored_bands(db))


def _restore_modes(path: str) -> None:
    """A run on a read-only ledger leaves read-only companions, which would keep it read-only for good."""
    for companion in (path + ending for ending in COMPANIONS[1:]):
        with suppress(OSError):
            if not os.access(companion, os.W_OK):
                os.chmod(companion, os.stat(path).st_mode & 0o777)


def _create_private(path: str) -> None:
    """SQLite gives the -wal and -shm files the mode of the database."""
    if os.path.exists(path):
        return
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), mode=0o700, exist_ok=True)
        with suppress(FileExistsError):
            os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise LedgerError(f"cannot create {path}: {error.strerror}") from error


def _enter_wal_mode(db: sqlite3.Connection, wait: float) -> None:
    """SQLite does not wait for the lock that this change needs."""
    deadline = time.monotonic() + wait
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
