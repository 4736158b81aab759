"""A team's usage in ClickHouse, over HTTP."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import json

from tokenbook.capture.errors import DatabaseError
from tokenbook.team.databases import clickhouse_schema, sql
from tokenbook.team.databases.database import LOGIN_SECONDS, WAIT_SECONDS, Batch, Pusher, TeamDatabase, Values
from tokenbook.team.databases.migrations import MIGRATIONS
from tokenbook.team.databases.tariffs import Tariffs
from tokenbook.usage.errors import UsageError
from tokenbook.usage.passwords import without_passwords

try:
    import clickhouse_connect
    from clickhouse_connect.driver.exceptions import ClickHouseError
    from urllib3.exceptions import HTTPError
except ImportError as missing:
    from tokenbook.usage.extras import missing_extra

    raise DatabaseError(missing_extra("ClickHouse", "clickhouse")) from missing

# Each step must be stored on its shard before the next begins, and a repeated step must run again.
_INSERT_SETTINGS = {"distributed_foreground_insert": 1, "async_insert": 0, "insert_deduplicate": 0}
_TLS_FILES = ("ca_cert", "client_cert", "client_cert_key")
_DAYS_REBUILT_AT_ONCE = 32
_MALFORMED = (
    "A ClickHouse URL is clickhouse://USER:PASSWORD@HOST:PORT/DATABASE, with only "
    f"{', '.join(_TLS_FILES)} as options. Percent-encode any @ / ? # or % in the password."
)

# The client logs each failure before raising it, which Python would print if no handler took it.
logging.getLogger("clickhouse_connect").addHandler(logging.NullHandler())


class ClickHouse(TeamDatabase):
    quarters_per_total = 1
    has_days = True
    is_among = "{} IN %s"
    month_start = "toInt32({0} + 1 - toDayOfMonth(toDate32('1970-01-01') + {0}))"
    whole = "toInt32({})"
    wide_cost = clickhouse_schema.WIDE_COST

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            raise UsageError(_MALFORMED) from None
        options = dict(parse_qsl(parts.query))
        if (
            not host
            or "@" in parts.path + parts.query + parts.fragment
            or set(options).difference(_TLS_FILES)
        ):
            raise UsageError(_MALFORMED)
        self.name = f"ClickHouse at {parts.netloc.rpartition('@')[2]}{parts.path}"
        self._password = unquote(parts.password or "") or os.environ.get("CLICKHOUSE_PASSWORD", "")
        with self._safe_errors():
            self._client = clickhouse_connect.get_client(
                host=host,
                port=port,
                secure=parts.scheme == "clickhouses",
                username=unquote(parts.username or "default"),
                password=self._password,
                database=unquote(parts.path.strip("/")) or None,
                connect_timeout=LOGIN_SECONDS,
                send_receive_timeout=WAIT_SECONDS,
                autogenerate_session_id=False,
                client_name="tokenbook",
                generic_args=options,
            )

    def _set_up(self, tariffs: Tariffs, cluster: str | None) -> None:
        if cluster and not re.fullmatch(r"[\w.-]+", cluster):
            raise UsageError(f"{cluster!r} is not the name of a cluster.")
        if (found := self.version()) and self.has_table("tokenbook_cells_shard") != bool(cluster):
            raise UsageError(f"{self.name} was set up {'without' if cluster else 'with'} --cluster.")
        s, days, behind = clickhouse_schema.suffix(cluster), _DAYS_REBUILT_AT_ONCE, found < sql.VERSION
        bands = tariffs.prices.bands
        steps = (step.format(s=s) for migration in MIGRATIONS[found:] for step in migration.clickhouse)
        with self._safe_errors():
            for statement in (*steps, *clickhouse_schema.generated(bands, cluster, behind)):
                self._client.command(statement)
            begun = self._now()  # So that a push made meanwhile replaces these sums.
            self._client.command(clickhouse_schema.find_contested(s))
            for (first,) in self.rows(f"SELECT DISTINCT intDiv(day, {days}) * {days} FROM tokenbook_keys{s}"):
                for table, select in clickhouse_schema.rebuild(s, bands, first, first + days - 1).items():
                    self._client.command(f"INSERT INTO {table} SELECT {begun}, * FROM ({select})")
            self._price(s, tariffs, begun)
            # Last, so that an upgrade that is interrupted is begun again.
            self._client.command(
                f"CREATE OR REPLACE VIEW tokenbook_team AS SELECT {sql.VERSION} AS version, %s AS prices",
                (tariffs.own,),
            )

    def _price(self, s: str, tariffs: Tariffs, begun: int) -> None:
        used = self.rows(
            f"SELECT model, provider, tier FROM tokenbook_totals{s}"
            f" UNION DISTINCT SELECT model, provider, tier FROM tokenbook_tariffs{s}"
        )
        if used:
            rates = {tariffs.of(*rate).rows for rate in used}
            self._insert(f"tokenbook_settle{s}", ("rates",), ((rows,) for rows in rates))
            chosen = ((*rate, tariffs.of(*rate).name, begun) for rate in used)
            self._insert(f"tokenbook_tariffs{s}", (*sql.RATE, "chosen", "begun"), chosen)

    def greet(self, pusher: Pusher) -> int:
        self._note(pusher, 0)
        select = "SELECT max(sequence) FROM tokenbook_machines WHERE (person, machine, ledger) = (%s, %s, %s)"
        return int(self.rows(select, pusher)[0][0])

    def own_prices(self) -> str:
        return str(self.rows("SELECT prices FROM tokenbook_team")[0][0])

    def send(self, pusher: Pusher, sequence: int, batch: Batch) -> None:
        labels = [(*label, pusher.person, pusher.machine, sequence) for label in batch.labels]
        inbox, settle, add_up = clickhouse_schema.STEPS
        self._insert(inbox, clickhouse_schema.INBOX, (row[:-1] + labels[row[-1]] for row in batch.rows))
        keys, begun = [row[0] for row in batch.rows], self._now()
        with_rates = zip_longest(keys, batch.tariffs, fillvalue="")  # No batch has more tariffs than keys.
        self._insert(settle, ("key", "rates", "begun"), ((*pair, begun) for pair in with_rates))
        begun = self._now()
        self._insert(add_up, ("key", "begun"), ((key, begun) for key in keys))
        self._note(pusher, sequence)

    def note_lacks(self, pusher: Pusher, lacks: str) -> None:
        self._note(pusher, 0, f"{self._now()}{lacks}")

    def start_reading(self) -> None:
        """ClickHouse has no snapshot that outlasts a query."""

    def has_table(self, name: str) -> bool:
        return bool(
            self.rows("SELECT 1 FROM system.tables WHERE database = currentDatabase() AND name = %s", (name,))
        )

    def rows(self, sql: str, values: Sequence[object] = ()) -> Sequence[Values]:
        with self._safe_errors():
            return [tuple(row) for row in self._client.query(sql, tuple(values) or None).result_rows]

    def close(self) -> None:
        self._client.close()

    def _now(self) -> int:
        return int(self.rows(f"SELECT {clickhouse_schema.NOW}")[0][0])

    def _note(self, pusher: Pusher, sequence: int, lacks: str = "") -> None:
        insert = "INSERT INTO tokenbook_machines SELECT %s, %s, %s, %s, toUnixTimestamp64Milli(now64()), %s"
        with self._safe_errors():
            self._client.command(insert, (*pusher, sequence, lacks), settings=_INSERT_SETTINGS)

    def _insert(self, table: str, columns: Sequence[str], rows: Iterable[Values]) -> None:
        lines = json.Encoder().encode_lines(rows)
        with self._safe_errors():
            self._client.raw_insert(table, columns, lines, _INSERT_SETTINGS, "JSONCompactEachRow")

    @contextmanager
    def _safe_errors(self) -> Iterator[None]:
        try:
            yield
        except (ClickHouseError, HTTPError, OSError, UnicodeError) as error:
            reason = " ".join(str(error).split())
            if said := re.search(r"DB::Exception: (.*?)( \((version|for url) .*)?$", reason):
                reason = said[1]
            elif cause := re.search(r"\[(?:Errno|WinError) -?\d+\] ([^'\"]+)", reason):
                reason = cause[1]
            raise DatabaseError(f"{self.name}: {without_passwords(reason, self._password)[:400]}") from None
