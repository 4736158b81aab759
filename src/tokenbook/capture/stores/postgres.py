"""Calls in PostgreSQL, which any number of machines can share."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from msgspec.json import encode

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores.database import (
    CALL_COLUMNS,
    ENDING_COLUMNS,
    SUM_COLUMNS,
    Database,
    Execute,
    Row,
    add_to_sums,
)
from tokenbook.capture.stores.postgres_connection import connect, describe, safe_errors
from tokenbook.capture.stores.schema import NOT_NEWER, VERSION, migrate, stored_version

# isort: split
import psycopg  # Last, because postgres_connection says what to do when it is missing.

T = TypeVar("T")


def _rows(parameter: int, columns: Mapping[str, str]) -> str:
    fields = (f"(value->>{index})::{kind} AS {name}" for index, (name, kind) in enumerate(columns.items()))
    return f"SELECT {', '.join(fields)} FROM jsonb_array_elements(${parameter}::jsonb)"


_RESERVE = f"""
    INSERT INTO tokenbook_calls ({", ".join(CALL_COLUMNS)}) {_rows(1, CALL_COLUMNS)}
    WHERE {NOT_NEWER} ON CONFLICT DO NOTHING
"""
# One statement is one round trip, and leaves no lock waiting on this process. Dividing by zero is how
# it undoes itself when some ending's row is not pending.
_RESERVE_AND_FINALIZE = f"""
    WITH reserved AS ({_RESERVE}), endings AS MATERIALIZED (
        {_rows(2, {"id": "uuid", **ENDING_COLUMNS})}
    ), finalized AS (
        UPDATE tokenbook_calls AS calls SET {", ".join(f"{name} = endings.{name}" for name in ENDING_COLUMNS)}
        FROM endings WHERE calls.id = ANY (ARRAY(SELECT id FROM endings))
            AND calls.id = endings.id AND calls.state = 'pending' AND {NOT_NEWER} RETURNING 1
    ), verdict AS MATERIALIZED (
        SELECT 1 / (count(*) = jsonb_array_length($2::jsonb))::integer AS all_pending FROM finalized
    ), added AS (
        INSERT INTO tokenbook_call_sums {_rows(3, SUM_COLUMNS)} WHERE (SELECT all_pending = 1 FROM verdict)
        {add_to_sums("least", "greatest")}
    )
    SELECT FROM verdict
"""
# Planning costs more than running these statements, so each is planned once, perhaps while the table is
# empty. These settings and the ANY above leave one plan: look the ids up in the index, then a hash join.
_WRITER_SETTINGS = """
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_nestloop = off;
    SET enable_mergejoin = off; SET jit = off; SET default_transaction_isolation = 'read committed'
"""
_READER_SETTINGS = "SET jit = off; SET work_mem = '64MB'"
# What an upgrade adds goes beside the tables, even if another schema comes first in this role's path.
_BESIDE_THE_TABLES = """
    SELECT set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class
    WHERE oid = to_regclass('tokenbook_coverage')
"""
_SCHEMA_LOCK = int.from_bytes(b"tokenboo")
_REPORT_TIMEOUT = 60


class Postgres(Database):
    def __init__(self, url: str, timeout: float, writable: bool) -> None:
        self.name = describe(url)
        self._url = url
        self._timeout = timeout
        self._writable = writable
        self._cursor: psycopg.RawCursor | None = None
        self._pid = 0

    def write(self, calls: Sequence[Row], endings: Sequence[Row], sums: Sequence[Row]) -> bool:
        statement = _RESERVE_AND_FINALIZE if endings else _RESERVE
        values = [encode(rows).decode() for rows in ((calls, endings, sums) if endings else (calls,))]

        def attempt(cursor: psycopg.RawCursor) -> bool:
            try:
                cursor.execute(statement, values, prepare=True)
            except psycopg.errors.DivisionByZero:
                self._version(cursor.connection)
                return False
            if not endings and cursor.rowcount < len(calls):
                self._version(cursor.connection)
            return True

        return self._start(attempt)

    @contextmanager
    def snapshot(self) -> Iterator[Execute | None]:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        connection = self._start(lambda cursor: cursor.execute(begin)).connection

        def execute(sql: str, values: Sequence[object]) -> list[Row]:
            with safe_errors(self._url):
                return _execute(connection, sql, values)

        try:
            yield execute if stored_version(execute, "postgres", self.name) else None
        finally:
            with suppress(psycopg.Error):  # The next use replaces a connection that has broken.
                connection.rollback()

    def close(self) -> None:
        if self._cursor and self._pid == os.getpid():  # After a fork the socket is the parent's.
            self._cursor.connection.close()
        self._cursor = None

    def _start(self, statement: Callable[[psycopg.RawCursor], T]) -> T:
        """Runs the first statement of a transaction."""
        with safe_errors(self._url):
            if self._cursor and self._pid == os.getpid():
                try:
                    return statement(self._cursor)
                except psycopg.Error as error:
                    # The server may have restarted while the connection lay idle, which is no reason
                    # to refuse a call now.
                    self.close()
                    if isinstance(error, psycopg.errors.ConnectionTimeout | psycopg.errors.QueryCanceled):
                        raise
            try:
                return statement(self._connect())
            except BaseException:
                self.close()
                raise

    def _connect(self) -> psycopg.RawCursor:
        connection = connect(self._url, self._timeout, None if self._writable else _REPORT_TIMEOUT)
        self._cursor, self._pid = psycopg.RawCursor(connection), os.getpid()
        connection.execute(_WRITER_SETTINGS if self._writable else _READER_SETTINGS)
        # Looking first lets a role that may not create tables use the ones that exist.
        if self._writable and (version := self._version(connection)) < VERSION:
            self._upgrade(connection, version)
        return self._cursor

    def _version(self, connection: psycopg.Connection) -> int:
        """Raises if it is newer than this release's."""
        return stored_version(partial(_execute, connection), "postgres", self.name)

    def _upgrade(self, connection: psycopg.Connection, version: int) -> None:
        try:
            with connection.transaction():
                connection.execute("SELECT pg_advisory_xact_lock(%s)", (_SCHEMA_LOCK,))
                connection.execute(_BESIDE_THE_TABLES)
                migrate(partial(_execute, connection), "postgres", self.name)
        except psycopg.errors.InsufficientPrivilege:
            if not version:
                raise
            raise DatabaseError(
                f"{self.name} has schema {version}, and this role may not upgrade it to {VERSION}. "
                "It has not been changed. Open it once with tokenbook.Recorder(URL) as the tables' owner."
            ) from None


def _execute(connection: psycopg.Connection, sql: str, values: Sequence[object]) -> list[Row]:
    cursor = connection.execute(sql.replace("?", "%s"), values) if values else connection.execute(sql)
    return cursor.fetchall() if cursor.description else []
