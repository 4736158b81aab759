"""A PostgreSQL connection whose every wait is bounded, and whose errors hold no password.

A pooler in transaction mode lends the server's session to others between any two transactions. So nothing is
left in it: each transaction makes its own settings, and no statement is prepared.
"""

import math
import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from tokenbook.capture.errors import DatabaseError
from tokenbook.usage.passwords import without_passwords

try:
    import psycopg
    from psycopg import pq
    from psycopg.waiting import Wait
except ImportError as missing:
    from tokenbook.usage.extras import missing_extra

    raise DatabaseError(missing_extra("PostgreSQL", "postgres")) from missing

_USER_AND_PASSWORD = re.compile(r"://[^:]*:(.*)@", re.DOTALL)
_PASSWORD_OPTION = re.compile(r"password=([^&]+)")
_WELL_FORMED = re.compile(r"\w+://(?:[^@/?]*@)?([^@?]*)(?:\?[^@]*)?")
_DEFAULTS = "SELECT current_setting('synchronous_commit'), current_setting('default_transaction_isolation')"


class Connection(psycopg.Connection[tuple[Any, ...]]):
    patience: float | None = None
    settings = ""  # Statements that start each transaction.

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

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Outside a transaction it is one of its own, which never holds a lock while it waits for us."""
        if self.pgconn.transaction_status == pq.TransactionStatus.IDLE:
            # Statements in one message share a transaction, but such a message cannot have parameters.
            cursor: psycopg.Cursor = (
                psycopg.ClientCursor(self).execute(f"{self.settings}; {sql}", values or None).set_result(-1)
            )
        else:
            cursor = self.execute(sql, values or None, binary=bool(values))
        return cursor.fetchall() if cursor.rownumber is not None else []

    def call(self, function: str, texts: Sequence[str | None]) -> str:
        """`rows` for one function's text, without a cursor, which would add an eighth to a recorded call."""
        encoding, quote = self.info.encoding, pq.Escaping(self.pgconn).escape_literal
        arguments = b", ".join([b"NULL" if text is None else quote(text.encode(encoding)) for text in texts])
        self.pgconn.send_query(f"{self.settings}; SELECT {function}(".encode() + arguments + b")")
        result = self.wait(self._answer())[-1]
        if result.status == pq.ExecStatus.TUPLES_OK:
            return (result.get_value(0, 0) or b"").decode(encoding)
        kind: type[psycopg.Error] = psycopg.OperationalError
        with suppress(KeyError):
            kind = psycopg.errors.lookup((result.error_field(pq.DiagnosticField.SQLSTATE) or b"").decode())
        raise kind(result.get_error_message(encoding))

    def _answer(self) -> Generator[Wait, object, list[pq.abc.PGresult]]:
        results: list[pq.abc.PGresult] = []
        while True:
            while (unsent := self.pgconn.flush()) or self.pgconn.is_busy():
                yield Wait.RW if unsent else Wait.R
                self.pgconn.consume_input()
            if (result := self.pgconn.get_result()) is None:
                return results
            results.append(result)

    def begin(self, mode: str, *, idle_seconds: int = 60) -> None:
        idle = f"SET LOCAL idle_in_transaction_session_timeout = '{idle_seconds}s'"
        self.execute(
            f"BEGIN; {self.settings}; SET TRANSACTION ISOLATION LEVEL {mode}; {idle}; SET LOCAL jit = off"
        )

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
            ((commits, isolation),) = connection.execute(_DEFAULTS)
        except BaseException:
            connection.close()
            raise
    # Each adds to the time of every call, so only those that change something are sent.
    connection.settings = f"SET LOCAL statement_timeout = {math.ceil(limit * 1000)}"
    if commits == "off":
        connection.settings += "; SET LOCAL synchronous_commit = on"
    if isolation != "read committed":
        connection.settings += "; SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
    connection.patience = limit + 0.25  # A live server's own error names the cause, so let it come first.
    return connection
