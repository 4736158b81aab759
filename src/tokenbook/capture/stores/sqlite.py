"""Calls in a SQLite file, in WAL mode, which any number of processes on one machine can share."""

import os
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from threading import RLock
from weakref import WeakSet

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores.database import (
    CALL_COLUMNS,
    ENDING_COLUMNS,
    Database,
    Execute,
    Row,
    add_to_sums,
)
from tokenbook.capture.stores.schema import NOT_NEWER, VERSION, migrate, stored_version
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
_ADD = f"INSERT INTO tokenbook_call_sums VALUES {{}} {add_to_sums('min', 'max')}"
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

    def write(self, calls: Sequence[Row], endings: Sequence[Row], sums: Sequence[Row]) -> bool:
        try:
            self._take_turn()
            with self._in_use:
                connection = self._connect()
                if endings or len(calls) > _MAX_ROWS:
                    connection.execute("BEGIN IMMEDIATE")
                reserved = _change(connection, _RESERVE, calls)
                if _change(connection, _FINALIZE, endings) < len(endings):
                    connection.rollback()
                    self._version()
                    return False
                if reserved < len(calls):
                    self._version()
                _change(connection, _ADD, sums)
                connection.commit()
                return True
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
            return stored_version(self._execute, "sqlite", self.name)
        except DatabaseError:
            self._disconnect()
            raise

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
            cached_statements=4 * _MAX_ROWS,
        )
        if self._writable:
            self._prepare(connection)
        else:
            connection.execute("PRAGMA query_only = ON")
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        version = self._version()  # First, because the journal mode is a change to the file.
        # On macOS only fullfsync reaches the disk.
        for setting in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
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


def _is_idle_and_read_only(path: str) -> bool:
    """Locks need -wal and -shm files. Such a reader cannot make them, or would leave them read-only."""
    path = os.path.realpath(path)
    effective = os.access in os.supports_effective_ids
    return not os.path.exists(f"{path}-wal") and not all(
        os.access(each, os.W_OK, effective_ids=effective) for each in (path, os.path.dirname(path))
    )


@cache
def _statement(template: str, rows: int, columns: int) -> str:
    return template.format(", ".join([f"({', '.join('?' * columns)})"] * rows))


def _change(connection: sqlite3.Connection, template: str, rows: Sequence[Row]) -> int:
    """Many rows a statement: executemany would wait for the interpreter's lock once for each."""
    before = connection.total_changes
    for start in range(0, len(rows), _MAX_ROWS):
        some = rows[start : start + _MAX_ROWS]
        connection.execute(_statement(template, len(some), len(some[0])), list(chain.from_iterable(some)))
    return connection.total_changes - before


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
