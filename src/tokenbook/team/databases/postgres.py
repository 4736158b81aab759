"""A team's usage in PostgreSQL."""

from collections.abc import Sequence

from msgspec import json

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores.postgres_connection import connect, describe, safe_errors
from tokenbook.team.databases import postgres_schema, sql
from tokenbook.team.databases.database import LOGIN_SECONDS, WAIT_SECONDS, Batch, Pusher, TeamDatabase, Values
from tokenbook.team.databases.migrations import MIGRATIONS
from tokenbook.team.databases.tariffs import Tariffs
from tokenbook.usage.errors import UsageError

_SETUP_LOCK = int.from_bytes(b"tkbkteam")
_SETTINGS = "; SET LOCAL jit = off; SET LOCAL work_mem = '64MB'"
_GREET = "SELECT tokenbook_push(%s::integer, %s, %s, %s"
_SEND = f"{_GREET}, %s, %s::jsonb{', %s::bigint[]' * (len(sql.NUMBERS) + 1)}, given_tariffs => %s::text[])"
_HOME = """
    SELECT quote_ident(schemaname), quote_ident(tableowner),
        has_table_privilege(quote_ident(schemaname) || '.tokenbook_team', 'SELECT')
    FROM pg_tables WHERE tablename = 'tokenbook_team' AND schemaname = ANY (current_schemas(false))
    ORDER BY array_position(current_schemas(false), schemaname)
"""
_DEMANDED = """
    SELECT coalesce(max(substring(prosrc, 'given_version IS DISTINCT FROM ([0-9]+)')::integer), 0)
    FROM pg_proc WHERE proname = 'tokenbook_push' AND pronamespace = to_regnamespace(%s)
"""
_SHOWN = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attnum > 0 ORDER BY attnum"
_GRANTEES = """
    SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
"""
_PUSHERS = f"{_GRANTEES} FROM pg_proc, aclexplode(proacl) WHERE pg_proc.oid = to_regproc(%s)"
_READERS = f"""
    {_GRANTEES} FROM pg_class, aclexplode(relacl)
    WHERE pg_class.oid = to_regclass(%s) AND privilege_type = 'SELECT'
"""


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
        self._connection.settings += _SETTINGS

    def _set_up(self, tariffs: Tariffs, cluster: str | None) -> None:
        if cluster:
            raise UsageError("--cluster is for ClickHouse.")
        run = self._connection.execute
        with safe_errors(self._url), self._connection.in_turn(_SETUP_LOCK):
            if found := self.version():
                s, owner, _ = self.rows(_HOME)[0]
                run(f"UPDATE {s}.tokenbook_team SET version = version")  # Pushes wait from here on.
                if found < sql.VERSION:
                    # Pushers act as the function's owner, who must not change to a superuser.
                    run(f"SET LOCAL ROLE {owner}")
            elif not (s := self.rows("SELECT quote_ident(current_schema())")[0][0]):
                raise DatabaseError(f"{self.name}: no schema on this user's search_path exists")
            if found < sql.VERSION:
                self._migrate(s, found)
            for statement in postgres_schema.summing(s, tariffs.prices.bands):
                run(statement)
            self._price(s, tariffs)

    def _price(self, s: str, tariffs: Tariffs) -> None:
        run = self._connection.execute
        used = self.rows(f"SELECT DISTINCT model, provider, tier FROM {s}.tokenbook_totals")
        run(postgres_schema.insert_rates(s, "%s::text[]"), [[tariffs.of(*rate).rows for rate in used]])
        run(f"DELETE FROM {s}.tokenbook_tariffs")
        run(
            f"INSERT INTO {s}.tokenbook_tariffs SELECT one->>0, one->>1, one->>2, one->>3"
            " FROM jsonb_array_elements(%s::jsonb) AS one",
            [json.encode([(*rate, tariffs.of(*rate).name) for rate in used]).decode()],
        )
        run(f"UPDATE {s}.tokenbook_team SET prices = %s", [tariffs.own])

    def _migrate(self, s: str, found: int) -> None:
        shown = [name for (name,) in self.rows(_SHOWN, (f"{s}.tokenbook_events",))]
        pushers = [role for (role,) in self.rows(_PUSHERS, (f"{s}.tokenbook_push",))]
        readers = [role for (role,) in self.rows(_READERS, (f"{s}.tokenbook_sums",))]
        steps = (step.format(s=s) for migration in MIGRATIONS[found:] for step in migration.postgres)
        for statement in (*steps, *postgres_schema.generated(s, shown, pushers, readers)):
            self._connection.execute(statement)

    def _stored_version(self) -> int:
        s, _, may_read = self.rows(_HOME)[0]
        if may_read:
            return super()._stored_version()
        # A pusher may read no table, but anyone may see which version the function demands.
        return int(self.rows(_DEMANDED, (s,))[0][0])

    def greet(self, pusher: Pusher) -> int:
        return int(self.rows(f"{_GREET})", (sql.VERSION, *pusher))[0][0])

    def own_prices(self) -> str:
        return str(self.rows("SELECT tokenbook_own_prices()")[0][0] or "null")

    def send(self, pusher: Pusher, sequence: int, batch: Batch) -> None:
        # One statement is one transaction, and holds no lock while it waits for this machine.
        arrays = (f"{{{json.encode(column)[1:-1].decode()}}}" for column in zip(*batch.rows, strict=True))
        labels = json.encode(batch.labels).decode()
        self.rows(_SEND, (sql.VERSION, *pusher, sequence, labels, *arrays, list(batch.tariffs)))

    def note_lacks(self, pusher: Pusher, lacks: str) -> None:
        self.rows(f"{_GREET}, given_lacks => %s)", (sql.VERSION, *pusher, lacks))

    def start_reading(self) -> None:
        with safe_errors(self._url):
            self._connection.begin_reading(idle_seconds=0)

    def rows(self, sql: str, values: Sequence[object] = ()) -> Sequence[Values]:
        with safe_errors(self._url):
            return self._connection.rows(sql, values)

    def close(self) -> None:
        self._connection.close()

    def has_table(self, name: str) -> bool:
        # Not to_regclass, whose cache can predate the set-up that this one waited for.
        select = "SELECT 1 FROM pg_tables WHERE tablename = %s AND schemaname = ANY (current_schemas(false))"
        return bool(self.rows(select, (name,)))
