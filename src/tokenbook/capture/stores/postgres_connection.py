"""A PostgreSQL connection whose every wait is bounded, and whose errors hold no password.

A pooler in transaction mode lends the server's session to others between any two transactions. So nothing is
left in it: each transaction makes its own settings, and no statement is prepared.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from tokenbook.capture.errors import DatabaseError
from tokenbook.usage.passwords import without_passwords

try:
    import psycopg
except ImportError as missing:
    raise DatabaseError(
        'PostgreSQL needs psycopg. In a clone of tokenbook, run: pip install ".[postgres]"'
    ) from missing

_USER_AND_PASSWORD = re.compile(r"://[^:]*:(.*)@", re.DOTALL)
_PASSWORD_OPTION = re.compile(r"password=([^&]+)")
_WELL_FORMED = re.compile(r"\w+://(?:[^@/?]*@)?([^@?]*)(?:\?[^@]*)?")


class Connection(psycopg.Connection[tuple[Any, ...]]):
    patience: float | None = None
    settings = ""  # SET LOCAL statements.

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """A frozen server enforces no statement_timeout, and its kernel still answers keepalives."""
        began, timeout = time.monotonic(), timeout or self.patience
        try:
            return super().wait(gen, interval, timeout)
        except psycopg.OperationalError:
            if timeout is None or time.monotonic() < began + timeout:
                raise
            self.pgconn.finish()
            raise psycopg.errors.ConnectionTimeout(f"no answer within {timeout:g} s") from None

    @cached_property
    def _quoting(self) -> psycopg.Cursor:
        return psycopg.ClientCursor(self)

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Outside a transaction it is one of its own, which never holds a lock while it waits for us."""
        if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            # Statements in one message share a transaction, but such a message cannot have parameters.
            whole = f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {self.settings}; {sql}"
            cursor = self._quoting.execute(whole, values or None).set_result(-1)
        else:
            cursor = self.execute(sql, values or None, binary=bool(values))
        return cursor.fetchall() if cursor.rownumber is not None else []

    def begin(self, mode: str, *, idle_seconds: int = 60) -> None:
        idle = f"SET LOCAL idle_in_transaction_session_timeout = '{idle_seconds}s'"
        self.execute(f"BEGIN ISOLATION LEVEL {mode}; {self.settings}; {idle}; SET LOCAL jit = off")

    def begin_reading(self, *, idle_seconds: int = 60) -> None:
        self.begin("REPEATABLE READ READ ONLY", idle_seconds=idle_seconds)
        self.execute("SET LOCAL work_mem = '64MB'")

    @contextmanager
    def in_turn(self, lock: int) -> Iterator[None]:
        """A transaction that waits for any other with the same `lock`."""
        try:
            self.begin("READ COMMITTED")
            self.execute("SELECT pg_advisory_xact_lock(%s)", (lock,))
            yield
            self.commit()
        finally:
            self.end()

    def end(self) -> None:
        with suppress(psycopg.Error):  # A connection that has broken fails again at its next use.
            self.rollback()


def describe(url: str) -> str:
    """The server and database that `url` names, fit to print."""
    parts = _WELL_FORMED.fullmatch(url)
    return f"PostgreSQL at {parts[1]}" if parts and not re.search(r":[^\d:\]]", parts[1]) else "PostgreSQL"


@contextmanager
def safe_errors(url: str) -> Iterator[None]:
    """Turns psycopg's errors, which can quote the URL, into DatabaseError."""
    try:
        yield
    except (psycopg.Error, UnicodeError) as error:
        raise safe_error(url, error) from None


def safe_error(url: str, error: Exception) -> DatabaseError:
    in_authority = _USER_AND_PASSWORD.findall(url)
    reason = " ".join(str(error).partition("\n")[0].split())
    if any(re.search(r"[@/?\s]|%(?![0-9a-fA-F]{2})", password) for password in in_authority):
        # libpq splits such a password, and quotes its pieces as the host, the port or the database.
        reason = "could not connect; percent-encode any @ / ? % or space in the URL's user and password"
    known = in_authority + _PASSWORD_OPTION.findall(url)
    return DatabaseError(f"{describe(url)}: {without_passwords(reason, *known, *map(unquote, known))}")


def connect(url: str, timeout: float = 5, statement_timeout: float | None = None) -> Connection:
    """An autocommit connection with synchronous commits. Use it inside `safe_errors(url)`.

    `timeout` bounds the login, in seconds (libpq's least is 2), and also each statement and lock wait
    unless `statement_timeout` is given.
    """
    limit = statement_timeout or timeout
    with safe_errors(url):
        connection = Connection.connect(
            url,
            autocommit=True,
            prepare_threshold=None,
            connect_timeout=math.ceil(timeout),
        )
        try:
            connection.patience = timeout
            ((usual,),) = connection.execute("SHOW synchronous_commit")
        except BaseException:
            connection.close()
            raise
    milliseconds = math.ceil(limit * 1000)
    connection.settings = (
        f"SET LOCAL statement_timeout = {milliseconds}; SET LOCAL lock_timeout = {milliseconds};"
        f"SET LOCAL synchronous_commit = '{'on' if usual == 'off' else usual}'"
    )
    connection.patience = limit + 0.25  # A live server's own error names the cause, so let it come first.
    return connection
