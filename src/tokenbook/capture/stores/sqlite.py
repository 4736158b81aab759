"""Calls in a SQLite file, in WAL mode, which any number of processes on one machine can share."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from threading import RLock
from weakref import WeakSet

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores.database import CALL_COLUMNS, ENDING_COLUMNS, Database, Execute, Row, marks
from tokenbook.capture.stores.schema import NOT_NEWER, VERSION, migrate, stored_version
from tokenbook.capture.sums import ADDED, KEYS
from tokenbook.usage.folders import read_only_uri

if sys.platform != "win32":
    import fcntl


_RESERVE = f"""
    INSERT OR IGNORE INTO tokenbook_calls ({", ".join(CALL_COLUMNS)})
    SELECT * FROM (VALUES {{}}) WHERE {NOT_NEWER}
"""
_FINALIZE = f"""
    UPDATE tokenbook_calls
    SET {", ".join(f"{name} = column{place}" for place, name in enumerate(ENDING_COLUMNS, 2))}
    FROM (VALUES {{}}) WHERE id = column1 AND state = 'pending' AND {NOT_NEWER}
"""
_ADD = f"""
    INSERT INTO tokenbook_call_sums VALUES {{}} ON CONFLICT (quarters, {", ".join(KEYS)}) DO UPDATE SET
        first_us = min(first_us, excluded.first_us), last_us = max(last_us, excluded.last_us),
        prompt = max(prompt, excluded.prompt),
        {", ".join(f"{name} = {name} + excluded.{name}" for name in ADDED)}
"""
_CHARGE = """
    INSERT INTO tokenbook_meter_totals SELECT ?1, ?2, ?3
    WHERE ?4 IS NULL OR ?3 <= ?4 AND (SELECT prices IS NOT NULL FROM tokenbook_meters WHERE id = ?1)
        AND NOT EXISTS (SELECT 1 FROM tokenbook_unmetered WHERE meter = ?1)
    ON CONFLICT (meter, value) DO UPDATE SET used = used + ?3 WHERE ?4 IS NULL OR used + ?3 <= ?4
"""
_ABSENT = """
    SELECT group_concat(column1, ' ') FROM (VALUES {})
    WHERE NOT EXISTS (SELECT 1 FROM tokenbook_calls WHERE id = column1)
"""
_MAX_ROWS = 64  # In one statement. Each number of rows makes a statement of its own, which is cached.


class Sqlite(Database):
    def __init__(self, path: str, timeout: float, writable: bool) -> None:
        self.name = self._path = os.path.abspath(os.path.expanduser(path))
        self._timeout = timeout
        self._writable = writable
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._unlocked_at: int | None = None  # The file's time of change, if it is read without locks.
        self._turns: int | None = None
        self._in_use = RLock()
        with _registry:
            _databases.add(self)

    def write(
        self, calls: Sequence[Row], endings: Sequence[Row], sums: Sequence[Row], charges: Sequence[Row]
    ) -> list[str] | None:
        with self._writing() as connection:
            if endings or charges or len(calls) > _MAX_ROWS:
                connection.execute("BEGIN IMMEDIATE")
            reserved = _run(connection, _RESERVE, calls)
            if sum(cursor.rowcount for cursor in _run(connection, _FINALIZE, endings)) < len(endings) or (
                charges
                and (endings or any(cursor.rowcount for cursor in reserved))
                and connection.executemany(_CHARGE, charges).rowcount < len(charges)
            ):
                connection.rollback()
                self._version()
                return None
            _run(connection, _ADD, sums)
            found = _run(connection, _ABSENT, [call[:1] for call in calls])
            absent = [id for cursor in found for (ids,) in cursor if ids for id in ids.split()]
            if absent:
                self._version()
            connection.commit()
            return absent

    @contextmanager
    def transaction(self, *, alone: bool = False) -> Iterator[Execute]:
        with self._writing() as connection:
            connection.execute("BEGIN IMMEDIATE")
            try:
                self._version()
                yield self._execute
            except BaseException:
                self._disconnect()
                raise
            connection.commit()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            self._take_turn()
            with self._in_use:
                yield self._connect()
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from None
        finally:
            if sys.platform != "win32" and self._turns is not None:
                fcntl.flock(self._turns, fcntl.LOCK_UN)

    @contextmanager
    def snapshot(self) -> Iterator[Execute | None]:
        with self._in_use:
            try:
                self._connect().execute("BEGIN")
            except FileNotFoundError:
                pass
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from None
            try:
                yield self._execute if self._connection and self._version() else None
                if self._unlocked_at is not None and self._unlocked_at != os.stat(self._path).st_mtime_ns:
                    raise DatabaseError(f"{self.name}: changed while it was being read. Try again.")
            finally:
                if self._unlocked_at is not None:
                    self._disconnect()
                elif self._connection:
                    self._connection.rollback()

    def _execute(self, sql: str, values: Sequence[object]) -> list[Row]:
        if self._connection is None:
            raise DatabaseError(f"{self.name}: closed while it was being read")
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def _version(self) -> int:
        """Raises if it is newer than this release's."""
        try:
            self.version = stored_version(self._execute, "sqlite", self.name)
        except DatabaseError:
            self._disconnect()
            raise
        return self.version

    def close(self) -> None:
        self._disconnect()
        self._close_turns()

    def _failure(self, error: Exception) -> DatabaseError:
        self.close()
        return DatabaseError(f"{self.name}: {getattr(error, 'strerror', None) or error}")

    def _take_turn(self) -> None:
        """Queues behind other processes. SQLite's own waiting polls, and can starve a writer for seconds."""
        if self._turns is None:
            os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
            self._turns = os.open(f"{self._path}-lock", os.O_RDONLY | os.O_CREAT, 0o644)
        if sys.platform != "win32":
            fcntl.flock(self._turns, fcntl.LOCK_EX)

    def _connect(self) -> sqlite3.Connection:
        if self._connection:
            with suppress(FileNotFoundError):
                if os.stat(self._path).st_ino == self._inode:
                    return self._connection
            self._disconnect()  # Commits to a file that was deleted or replaced would be lost.
        if self._writable:
            os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
            # Only a new file is opened here: closing any descriptor drops the locks that SQLite holds.
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        status = os.stat(self._path)
        self._inode = status.st_ino
        is_unlocked = not self._writable and _is_idle_and_read_only(self._path)
        self._unlocked_at = status.st_mtime_ns if is_unlocked else None
        connection = self._connection = sqlite3.connect(
            f"{read_only_uri(self._path)}&immutable=1" if is_unlocked else self._path,
            uri=is_unlocked,
            timeout=self._timeout,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=5 * _MAX_ROWS,
        )
        if self._writable:
            self._prepare(connection)
        else:
            connection.execute("PRAGMA query_only = ON")
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        version = self._version()  # First, because the journal mode is a change to the file.
        _switch_to_wal(connection, time.monotonic() + self._timeout)
        # On macOS only fullfsync reaches the disk.
        for setting in ("synchronous = FULL", "fullfsync = ON"):
            connection.execute(f"PRAGMA {setting}")
        if version < VERSION:
            connection.execute("BEGIN IMMEDIATE")
            try:
                migrate(self._execute, "sqlite", self.name)
            except DatabaseError:
                self._disconnect()
                raise
            connection.execute("COMMIT")

    def _disconnect(self) -> None:
        with self._in_use:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _close_turns(self) -> None:
        if self._turns is not None:
            os.close(self._turns)
            self._turns = None


def _switch_to_wal(connection: sqlite3.Connection, deadline: float) -> None:
    """When two connections switch at once, SQLite fails one without waiting. Only flock keeps them apart."""
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _is_idle_and_read_only(path: str) -> bool:
    """Locks need -wal and -shm files. Such a reader cannot make them, or would leave them read-only."""
    path = os.path.realpath(path)
    effective = os.access in os.supports_effective_ids
    return not os.path.exists(f"{path}-wal") and not all(
        os.access(each, os.W_OK, effective_ids=effective) for each in (path, os.path.dirname(path))
    )


@cache
def _statement(template: str, rows: int, columns: int) -> str:
    return template.format(", ".join([f"({marks(range(columns))})"] * rows))


def _run(connection: sqlite3.Connection, template: str, rows: Sequence[Row]) -> list[sqlite3.Cursor]:
    """Many rows a statement: executemany would wait for the interpreter's lock once for each."""
    batches = (rows[start : start + _MAX_ROWS] for start in range(0, len(rows), _MAX_ROWS))
    return [
        connection.execute(_statement(template, len(some), len(some[0])), list(chain.from_iterable(some)))
        for some in batches
    ]


# SQLite keeps a table of the file locks that its process holds. A child would inherit the table but not
# the locks, and lose its commits once the parent closed the file. So no connection is open during a fork.
_databases: WeakSet[Sqlite] = WeakSet()
_registry = RLock()
_paused: list[Sqlite] = []


def _before_fork() -> None:
    _registry.acquire()
    for database in list(_databases):
        database._in_use.acquire()
        _paused.append(database)
        database._disconnect()


def _after_fork_in_parent() -> None:
    while _paused:
        _paused.pop()._in_use.release()
    _registry.release()


def _after_fork_in_child() -> None:
    for database in _paused:
        database._close_turns()  # An inherited descriptor shares its lock with the parent's.
    _after_fork_in_parent()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
    )
