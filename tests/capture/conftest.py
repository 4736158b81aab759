import json
import sqlite3
import time
from contextlib import closing, contextmanager

import psycopg
import pytest

from tests.capture.provider import Provider
from tests.support.postgres import postgres, postgres_url  # noqa: F401
from tokenbook import Recorder


class Stored:
    """The capture database, seen from a connection of its own."""

    def __init__(self, location):
        self.location = location
        self.is_postgres = location.startswith("postgresql://")

    def connect(self):
        if self.is_postgres:
            return psycopg.connect(self.location, autocommit=True)
        return sqlite3.connect(self.location, timeout=30, isolation_level=None, check_same_thread=False)

    def rows(self):
        with closing(self.connect()) as connection:
            cursor = connection.execute("SELECT * FROM tokenbook_calls ORDER BY started_us, id")
            rows = [dict(zip([c[0] for c in cursor.description], row, strict=True)) for row in cursor]
        for row in rows:
            row.update({name: row[name] and str(row[name]) for name in ("id", "context_id", "parent_id")})
            for name in ("metrics", "labels"):
                if isinstance(row.get(name), str):
                    row[name] = json.loads(row[name])
        return rows

    def column(self, name):
        return [row[name] for row in self.rows()]

    def only(self):
        (row,) = self.rows()
        return row

    def settled(self):
        """The rows, once none is pending: for writes that nobody waits for."""
        deadline = time.monotonic() + 20
        while "pending" in self.column("state") and time.monotonic() < deadline:
            time.sleep(0.01)
        return self.rows()

    @contextmanager
    def locked(self):
        with closing(self.connect()) as connection:
            connection.execute(
                "BEGIN; LOCK tokenbook_calls IN SHARE MODE" if self.is_postgres else "BEGIN IMMEDIATE"
            )
            yield


@pytest.fixture
def location(request, home, tmp_path):
    """SQLite, unless the test is marked with `on_both`."""
    on_postgres = getattr(request, "param", "sqlite") == "postgres"
    location = request.getfixturevalue("postgres_url") if on_postgres else str(tmp_path / "db" / "calls.db")
    home.env(TOKENBOOK_CAPTURE_URL=location)
    return location


@pytest.fixture
def stored(location):
    return Stored(location)


@pytest.fixture
def recorder(location):
    with Recorder(location, timeout=30) as recorder:
        yield recorder


@pytest.fixture
def provider(home):
    with Provider() as provider:
        yield provider
