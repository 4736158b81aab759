"""Calls in PostgreSQL, which any number of machines can share."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from msgspec.json import encode

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores.database import Database, Execute, Row
from tokenbook.capture.stores.postgres_connection import Connection, connect, describe, safe_errors
from tokenbook.capture.stores.schema import VERSION, migrate, stored_version

# isort: split
import psycopg  # Last, because postgres_connection says what to do when it is missing.

T = TypeVar("T")

# What an upgrade adds goes beside the tables, even if another schema comes first in this role's path.
_BESIDE_THE_TABLES = """
    SELECT set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class
    WHERE oid = to_regclass('tokenbook_coverage')
"""
_SCHEMA_LOCK = int.from_bytes(b"tokenboo")
_TURN_LOCK = int.from_bytes(b"tkbkturn")
_REPORT_TIMEOUT = 60


class Postgres(Database):
    def __init__(self, url: str, timeout: float, writable: bool) -> None:
        self.name = describe(url)
        self._url = url
        self._timeout = timeout
        self._writable = writable
        self._connection: Connection | None = None
        self._pid = 0

    def write(
        self, calls: Sequence[Row], endings: Sequence[Row], sums: Sequence[Row], charges: Sequence[Row]
    ) -> list[str] | None:
        values = [encode(rows).decode() if rows else None for rows in (calls, endings, sums, charges)]

        def attempt(connection: Connection) -> list[str] | None:
            try:
                absent = connection.call("tokenbook_write", [str(VERSION), *values])
            except psycopg.errors.NoDataFound:
                self._version(connection)
                return None
            if absent:
                self._version(connection)
            return absent.split()

        return self._start(attempt)

    @contextmanager
    def snapshot(self) -> Iterator[Execute | None]:
        def begin(connection: Connection) -> Connection:
            connection.begin_reading()
            return connection

        connection = self._start(begin)
        try:
            yield partial(self._execute, connection) if self._version(connection) else None
        finally:
            connection.end()

    @contextmanager
    def transaction(self, *, alone: bool = False) -> Iterator[Execute]:
        connection = self._start(lambda connection: connection)
        with safe_errors(self._url), connection.in_turn(_TURN_LOCK):
            self._version(connection)
            if alone:
                connection.execute("LOCK tokenbook_calls IN SHARE MODE")
            yield partial(self._execute, connection)

    def close(self) -> None:
        if self._connection and self._pid == os.getpid():  # After a fork the socket is the parent's.
            self._connection.close()
        self._connection = None

    def _start(self, statement: Callable[[Connection], T]) -> T:
        """Runs the first statement of a transaction."""
        with safe_errors(self._url):
            if self._connection and self._pid == os.getpid():
                try:
                    return statement(self._connection)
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

    def _connect(self) -> Connection:
        connection = connect(self._url, self._timeout, None if self._writable else _REPORT_TIMEOUT)
        self._connection, self._pid = connection, os.getpid()
        # Looking first lets a role that may not create tables use the ones that exist.
        if self._writable and self._version(connection) < VERSION:
            self._upgrade(connection)
        return connection

    def _execute(self, connection: Connection, sql: str, values: Sequence[object]) -> list[Row]:
        with safe_errors(self._url):
            return _execute(connection, sql, values)

    def _version(self, connection: Connection) -> int:
        """Raises if it is newer than this release's."""
        self.version = stored_version(partial(self._execute, connection), "postgres", self.name)
        return self.version

    def _upgrade(self, connection: Connection) -> None:
        try:
            with connection.in_turn(_SCHEMA_LOCK):
                connection.execute(_BESIDE_THE_TABLES)
                migrate(partial(_execute, connection), "postgres", self.name)
        except psycopg.errors.InsufficientPrivilege:
            if not self.version:
                raise
            raise DatabaseError(
                f"{self.name} has schema {self.version}, and this role may not upgrade it to {VERSION}. "
                "It has not been changed. Open it once with tokenbook.Recorder(URL) as the tables' owner."
            ) from None


def _execute(connection: Connection, sql: str, values: Sequence[object]) -> list[Row]:
    return connection.rows(sql.replace("?", "%s") if values else sql, values)
