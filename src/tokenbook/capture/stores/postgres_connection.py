"""A PostgreSQL connection whose every wait is bounded, and whose errors hold no password."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from tokenbook.capture.errors import DatabaseError
from tokenbook.usage.passwords import without_passwords

try:
    import psycopg
    from psycopg.errors import _WaitTimeout
except ImportError as missing:
    raise DatabaseError(
        'PostgreSQL needs psycopg. In a clone of tokenbook, run: pip install ".[postgres]"'
    ) from missing

_USER_AND_PASSWORD = re.compile(r"://[^:]*:(.*)@", re.DOTALL)
_PASSWORD_OPTION = re.compile(r"password=([^&]+)")
_WELL_FORMED = re.compile(r"\w+://(?:[^@/?]*@)?([^@?]*)(?:\?[^@]*)?")
_SETTINGS = """
    SELECT set_config('statement_timeout', %(limit)s, false), set_config('lock_timeout', %(limit)s, false),
        set_config('idle_in_transaction_session_timeout', '60s', false),
        CASE current_setting('synchronous_commit') WHEN 'off'
            THEN set_config('synchronous_commit', 'on', false) END
"""


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """A frozen server enforces no statement_timeout, and its kernel still answers keepalives."""

    patience: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except _WaitTimeout:
            self.pgconn.finish()
            raise psycopg.errors.ConnectionTimeout(f"no answer within {self.patience:g} s") from None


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
            url, autocommit=True, connect_timeout=math.ceil(timeout), fallback_application_name="tokenbook"
        )
        try:
            connection.patience = timeout
            connection.execute(_SETTINGS, {"limit": f"{math.ceil(limit * 1000)}ms"})
        except BaseException:
            connection.close()
            raise
    connection.patience = limit + 0.25  # A live server's own error names the cause, so let it come first.
    return connection
