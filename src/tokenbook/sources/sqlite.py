"""Reads another program's SQLite file: one snapshot, while its owner writes, and without changing it."""

import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from msgspec import NODEFAULT, Struct, ValidationError, convert, msgpack
from xxhash import xxh3_64

from tokenbook.sources.document import embedded
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, UNDECODABLE, decoder_for, reason_for
from tokenbook.sources.log import Log
from tokenbook.usage.folders import read_only_uri
from tokenbook.usage.records import identity

_BUSY_SECONDS = 5
_BATCH = 64
_RECENT_ROWS = 512
_SESSION = "CAST(ifnull(session_id, '') AS TEXT)"
_EMPTY = {int: "0", float: "0", str: "''", bytes: "x''"}
_TEXT_COME_WHAT_MAY = partial(str, encoding="utf-8", errors="replace")


class Row(Struct, array_like=True, gc=False):
    """A table's row. Fields are named as columns; one with a default may be NULL, or lack its column.

    A field of bytes takes text too, undecoded, which is the quickest way to JSON.
    """


class Memory(Struct):
    """What a reader that goes by parts keeps between reads."""

    rejected: dict[str, dict[str, int]] = {}


Shape = TypeVar("Shape", bound=Row)
Value = TypeVar("Value")


def parse(data: bytes, shape: type[Value], reject: Callable[[str], None]) -> Value | None:
    """The JSON in a column."""
    try:
        value: Value | None = decoder_for(shape).decode(data)
    except UNDECODABLE:
        value = embedded(data.decode(errors="replace"), shape, reject)
    return value


def changed_parts(log: Log, stamps: Mapping[str, str], memory: Memory | None = None) -> Iterator[str]:
    """The parts to read again. What was rejected in the others still counts."""
    memory = memory or log.memory(Memory)
    before, memory.rejected = memory.rejected, {}
    share, shares = log.share
    if share:
        log.rejected.clear()  # The first share counts what is in no part.
    for part, stamp in stamps.items():
        if shares > 1 and identity(part) % shares != share:
            continue
        outside, log.rejected = log.rejected, Counter()
        if log.changed(part, stamp):
            yield part
        elif part in before:
            log.rejected.update(before[part])
        if log.rejected:
            memory.rejected[part] = dict(log.rejected)
            outside.update(log.rejected)
        log.rejected = outside


class Database:
    """A table that does not exist has no rows."""

    def __init__(self, connection: sqlite3.Connection, log: Log) -> None:
        self._connection = connection
        self._log = log
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = {name for (name,) in tables}
        self._selects: dict[tuple[type, str], str] = {}
        self._strange: dict[tuple[type, str], str] = {}  # SQL for a row with counters that we do not know.
        self._rowids: dict[str, str] = {}

    def rows(
        self, shape: type[Shape], table: str, where: str = "1", *parameters: str, **computed: str
    ) -> Iterator[Shape]:
        """`computed` has SQL for a field with no column."""
        if table not in self._tables:
            return iter(())
        select = self._select(shape, table, computed)
        if strange := self._strange.get((shape, table)):
            for _ in self._connection.execute(
                f"SELECT 1 FROM {table} WHERE ({strange}) AND {where}", parameters
            ):
                self._log.reject(NO_KNOWN_COUNTER)
        return self._typed(shape, f"{select} WHERE {where}", *parameters)

    def rows_of_session(
        self, shape: type[Shape], table: str, where: str = "1", **computed: str
    ) -> Iterator[Shape]:
        """In the session that `changed_sessions` gave last."""
        if table not in self._rowids:
            return iter(())
        # By row number, which is quick whatever indexes the owner keeps.
        condition = f"rowid IN (SELECT value FROM json_each(?)) AND {where} ORDER BY rowid"
        return self.rows(shape, table, condition, f"[{self._rowids[table]}]", **computed)

    def changed_sessions(
        self, tables: Mapping[str, str], about: Mapping[str, Any], memory: Memory | None = None
    ) -> Iterator[str]:
        """The sessions to read again, each as a part of the log.

        A session has changed if `about` says something else of it, or if any of `tables` has gained or lost
        one of its rows, which an index tells without a look at the rows. Agents revise what they wrote last,
        so the newest rows are compared whole. For older ones, each table has an SQL expression that changes
        with a row, or "" if that would cost a read of all the content.
        """
        rowids: defaultdict[str, dict[str, str]] = defaultdict(dict)
        marks: defaultdict[str, xxh3_64] = defaultdict(xxh3_64)
        for session, facts in about.items():
            marks[session].update(b"%d" % identity(facts))
        self._connection.text_factory = _TEXT_COME_WHAT_MAY
        for table in sorted(self._tables.intersection(tables)):
            for session, numbers, revised in self._connection.execute(
                f"SELECT {_SESSION}, group_concat(rowid), total({tables[table] or 0})"
                f" FROM {table} GROUP BY session_id"
            ):
                rowids[session][table] = numbers
                marks[session].update(f"{table} {numbers} {revised}".encode())
            self._connection.text_factory = bytes
            # The window moves in steps, so that a new row seldom pushes another session's row out of it.
            for row in self._connection.execute(
                f"SELECT {_SESSION}, * FROM {table}"
                f" WHERE rowid >= ((SELECT max(rowid) FROM {table}) / ?1 - 1) * ?1",
                (_RECENT_ROWS,),
            ):
                marks[row[0].decode(errors="replace")].update(msgpack.encode(row))
            self._connection.text_factory = _TEXT_COME_WHAT_MAY
        self._connection.text_factory = str
        stamps = {f"/{session}": mark.hexdigest() for session, mark in marks.items()}  # "" is no part's name.
        for part in changed_parts(self._log, stamps, memory):
            self._rowids = rowids[part[1:]]
            yield part[1:]

    def _select(self, shape: type[Row], table: str, computed: Mapping[str, str]) -> str:
        if (shape, table) not in self._selects:
            present = {column[1] for column in self._connection.execute(f"PRAGMA table_info({table})")}
            names, defaults = shape.__struct_fields__, shape.__struct_defaults__
            if (counters := {name for name in names if name.endswith("_tokens")}) and not counters & present:
                others = (name for name in present if "token" in name.lower() and name.isidentifier())
                self._strange[shape, table] = " OR ".join(f"{name} + 0 > 0" for name in others)
            columns = []
            required = (NODEFAULT,) * (len(names) - len(defaults))
            for name, default in zip(names, required + defaults, strict=True):
                column = computed.get(name) or (name if name in present or default is NODEFAULT else "NULL")
                if isinstance(default, bytes):
                    column = f"CAST({column} AS BLOB)"
                empty = _EMPTY.get(type(default))
                columns.append(f"ifnull({column}, {empty})" if empty else column)
            self._selects[shape, table] = f"SELECT {', '.join(columns)} FROM {table}"
        return self._selects[shape, table]

    def _typed(self, shape: type[Shape], query: str, *parameters: str) -> Iterator[Shape]:
        batch_of_rows = list[shape]  # type: ignore[valid-type]

        def typed(batch: list[Any]) -> list[Shape]:
            try:
                return convert(batch, batch_of_rows, strict=False)
            except ValidationError as error:
                if len(batch) > 1:
                    return [row for one in batch for row in typed([one])]
                self._log.reject(reason_for(error))
                return []

        return chain.from_iterable(map(typed, self._batches(query, parameters)))

    def _batches(self, query: str, parameters: tuple[str, ...], done: int = 0) -> Iterator[list[Any]]:
        try:
            rows = islice(self._connection.execute(query, parameters), done, None)
            while batch := list(islice(rows, _BATCH)):
                yield batch
                done += len(batch)
        except sqlite3.OperationalError:
            if self._connection.text_factory is not str:
                raise
            # Text that is not UTF-8. Replacing bad bytes is too slow to do for every database.
            self._connection.text_factory = _TEXT_COME_WHAT_MAY
            yield from self._batches(query, parameters, done)


@contextmanager
def snapshot(log: Log, path: str | None = None) -> Iterator[Database]:
    """Of the log, or of its sidecar at `path`."""
    path = path or log.path
    before = file_version(path)
    connection, is_locked = open_database(path)
    with closing(connection):
        yield Database(connection, log)
    if not is_locked and file_version(path) != before:
        raise OSError("it changed while it was being read; the next run will read it again")


def file_version(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def open_database(path: str) -> tuple[sqlite3.Connection, bool]:
    """A read transaction, and whether SQLite's locks keep its snapshot whole."""
    if not (os.path.exists(f"{path}-wal") or os.path.exists(f"{path}-journal")):
        try:
            _begin(path, "nolock=1").close()  # Refused only in write-ahead mode, and leaves no trace.
        except sqlite3.OperationalError:
            # Nobody has it open. An ordinary reader would make `-wal` and `-shm` files, and leave them.
            return _begin(path, "immutable=1"), False
    try:
        return _begin(path, ""), True
    except sqlite3.OperationalError:
        # In a read-only folder there may be no `-shm` file, and none can be made. An exclusive reader
        # indexes the write-ahead log in memory instead, and this VFS grants it that without any lock.
        if os.path.exists(f"{path}-wal") and not os.path.exists(f"{path}-shm"):
            with suppress(sqlite3.OperationalError):
                vfs = "win32-none" if os.name == "nt" else "unix-none"
                return _begin(path, f"vfs={vfs}", "PRAGMA locking_mode = EXCLUSIVE"), False
        raise


def _begin(path: str, option: str, *setup: str) -> sqlite3.Connection:
    uri = f"{read_only_uri(path)}&{option}"
    connection = sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
    try:
        for statement in (*setup, "BEGIN", "PRAGMA schema_version"):
            connection.execute(statement).fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    return connection
