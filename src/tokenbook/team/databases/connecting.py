"""Opens the kind of database that a URL names, and imports only that kind's driver."""

from tokenbook.capture.stores import is_postgres
from tokenbook.team.databases.database import TeamDatabase
from tokenbook.usage.errors import UsageError


def connect(url: str) -> TeamDatabase:
    url = url.strip()
    if is_postgres(url):
        from tokenbook.team.databases.postgres import Postgres

        return Postgres(url)
    if url.startswith(("clickhouse://", "clickhouses://")):
        from tokenbook.team.databases.clickhouse import ClickHouse

        return ClickHouse(url)
    raise UsageError("The URL must start with postgresql://, clickhouse:// or, for TLS, clickhouses://.")
