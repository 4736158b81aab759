"""A team's usage in PostgreSQL."""

from collections.abc import Sequence

from msgspec import json

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores.postgres_connection import connect, describe, safe_errors
from tokenbook.team.databases import postgres_schema, sql
from tokenbook.team.databases.database import (
    LOGIN_SECONDS,
    WAIT_SECONDS,
    Batch,
    NotSetUpError,
    Pusher,
    Row,
    TeamDatabase,
)
from tokenbook.usage.errors import UsageError

_SETUP_LOCK = int.from_bytes(b"tkbkteam")
_SETTINGS = "SET jit = off; SET work_mem = '64MB'; SET default_transaction_isolation = 'read committed'"
_GREET = "SELECT tokenbook_push(%s::integer, %s, %s, %s"
_SEND = f"{_GREET}, %s, %s::jsonb{', %s::bigint[]' * (len(sql.NUMBERS) + 1)})"


class Postgres(TeamDatabase):
    quarters_per_total = postgres_schema.QUARTERS_PER_TOTAL
    has_days = False
    is_among = "{} = ANY (%s)"
    month_start = "{0} + 1 - date_part('day', date '1970-01-01' + {0})::integer"
    whole = "{}"
    wide_cost = "cost"

    def __init__(self, url: str) -> None:
        self.name = describe(url)
        self._url = url
        self._connection = connect(url, LOGIN_SECONDS, WAIT_SECONDS)
        with safe_errors(url):
            self._connection.execute(_SETTINGS)

    def set_up(self, bands: Sequence[int], cluster: str | None = None) -> None:
        if cluster:
            raise UsageError("--cluster is for ClickHouse.")
        connection = self._connection
        with safe_errors(self._url), connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", (_SETUP_LOCK,))
            if not (schema := self.rows("SELECT quote_ident(current_schema())")[0][0]):
                raise DatabaseError(f"{self.name}: no schema on this user's search_path exists")
            tables = () if self.is_set_up() else postgres_schema.tables(schema)
            for statement in (*tables, *postgres_schema.summing(schema, bands)):
                connection.execute(statement)

    def greet(self, pusher: Pusher) -> int:
        if not self.has_table("tokenbook_team"):
            raise NotSetUpError(self.name)
        return int(self.rows(f"{_GREET})", (sql.VERSION, *pusher))[0][0])

    def send(self, pusher: Pusher, sequence: int, batch: Batch) -> None:
        # One statement is one transaction, and holds no lock while it waits for this machine.
        arrays = (f"{{{json.encode(column)[1:-1].decode()}}}" for column in zip(*batch.rows, strict=True))
        self.rows(_SEND, (sql.VERSION, *pusher, sequence, json.encode(batch.labels).decode(), *arrays))

    def start_reading(self) -> None:
        with safe_errors(self._url):
            self._connection.execute(
                "SET idle_in_transaction_session_timeout = 0; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )

    def rows(self, sql: str, values: Sequence[object] = ()) -> Sequence[Row]:
        with safe_errors(self._url):
            return self._connection.execute(sql, values or None).fetchall()

    def close(self) -> None:
        self._connection.close()

    def has_table(self, name: str) -> bool:
        # Not to_regclass, whose cache can predate the set-up that this one waited for.
        select = "SELECT 1 FROM pg_tables WHERE tablename = %s AND schemaname = ANY (current_schemas(false))"
        return bool(self.rows(select, (name,)))
