"""Capture databases made by commit 20f2924, and the statements that it sends. See capture/make.py."""

import io
import json
import os
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from decimal import Decimal
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.capture.conftest import location, postgres, postgres_url, stored  # noqa: F401
from tests.capture.helpers import on_both, on_postgres, record
from tests.support.permissions import mode
from tests.support.postgres import PASSWORD
from tokenbook import BudgetExceeded, Recorder, ReservationError
from tokenbook.capture import core
from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores import database_at
from tokenbook.capture.stores.schema import VERSION

FILES = Path(__file__).with_name("capture")
# Dollars a million: gpt-5 1.25 in, 0.125 cached, 10 out; claude-haiku-4-5 1 in, 5 out.
# gpt-5 0.0015 + 0.00025 + 0.0034, acme 0.25 + 0.5, haiku 0.004 + 0.000005, the session 0.0024.
COST = Decimal("0.761555")
DAY_OF_THE_CALLS = 1_773_150_000
TOTALS = {
    "events": 9, "sessions": 1, "succeeded": 5, "failed": 1, "unknown": 1, "partial": 1, "pending": 1,
    "input": 1000 + 10 + 200 + 4000 + 500, "cache_read": 2000, "output": 300 + 20 + 40 + 1 + 60,
    "reasoning": 100, "cost_usd": COST,
}  # fmt: skip


@pytest.fixture
def released(stored):  # noqa: F811
    if stored.is_postgres:
        with stored.connect() as connection:
            connection.execute((FILES / "postgres.sql").read_text())
    else:
        Path(stored.location).parent.mkdir()
        shutil.copyfile(FILES / "calls.db", stored.location)
    return stored


def totals(cli):
    found = cli.totals("calls", "--all")
    return {name: found[name] for name in TOTALS} | {"cost_usd": Decimal(str(found["cost_usd"]))}


def plus(**more):
    return {name: value + more.get(name, 0) for name, value in TOTALS.items()}


def layout(database):
    """Each table's columns and each index, by its name."""
    sql = "SELECT name, sql FROM sqlite_master"
    if database.is_postgres:
        sql = """
            SELECT table_name, string_agg(concat_ws(' ', column_name, data_type, is_nullable, column_default),
                ',' ORDER BY ordinal_position)
            FROM information_schema.columns WHERE table_schema = 'public' GROUP BY 1
            UNION SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'
        """
    with closing(database.connect()) as connection:
        return {name: re.findall(r"\w+|\S", text or "") for name, text in connection.execute(sql)}


def role(database, rights):
    """The URL for a role that has these rights on the tables as they are now."""
    name = f"role_{database.location.rpartition('/')[2]}"
    with database.connect() as connection:
        connection.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        connection.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        connection.execute(f"GRANT {rights} ON ALL TABLES IN SCHEMA public TO {name}")
    return database.location.replace("//tokenbook:", f"//{name}:")


@on_both
def test_reports_read_it_whole_and_do_not_upgrade_it(released, cli):
    before = layout(released)
    assert totals(cli) == TOTALS
    assert cli.totals("monthly", "--all")["input"] == TOTALS["input"] - 500  # Without the session.
    assert [(row["feature"], row["events"]) for row in cli.rows("calls", "--all", "--by", "feature")] == [
        ("", 9)
    ]
    assert cli.rows("calls", "--all", "--label", "feature=search") == []
    assert layout(released) == before


@on_both
def test_budgets_read_it_too(released, cli, home, monkeypatch):
    monkeypatch.setattr("time.time", lambda: DAY_OF_THE_CALLS)
    home.config("[budgets]\nall = { usd = 1, enforce = true }\nsome = { usd = 1, each = 'feature' }\n")
    assert [Decimal(row["spent_usd"]) for row in cli.rows("budget")] == [COST - Decimal("0.0024"), 0]


@on_both
def test_an_upgrade_keeps_every_call_and_takes_new_ones(released, cli):
    rows, began = released.rows(), cli.json("calls", "--all")["coverage_began"]
    with Recorder() as recorder:
        assert totals(cli) == TOTALS
        record(recorder, {"input": 800, "output": 100})

    assert [{name: row[name] for name in rows[0]} for row in released.rows()[:9]] == rows
    assert totals(cli) == plus(events=1, succeeded=1, input=800, output=100, cost_usd=Decimal("0.002"))
    assert cli.json("calls", "--all")["coverage_began"] == began
    with closing(released.connect()) as connection:
        assert connection.execute("SELECT * FROM tokenbook_capture_version").fetchall() == [(VERSION,)]


@on_both
def test_its_job_can_be_finished_and_its_session_resumed(released, cli):
    done = {"id": "resp_1", "status": "completed", "usage": {"input_tokens": 800, "output_tokens": 100}}
    usage = {"claude-sonnet-4-5": {"inputTokens": 600, "outputTokens": 70, "costUSD": 0.00285}}
    result = json.dumps({"type": "result", "session_id": "session-1", "modelUsage": usage})
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=done)))
    with Recorder() as recorder:
        recorder.instrument(client).get("https://api.openai.com/v1/responses/resp_1")
        recorder.run(
            [sys.executable, "-c", f"print({result!r})", "--continue"], agent="claude", stdout=io.BytesIO()
        )

    assert totals(cli) == plus(
        events=1, sessions=1, succeeded=2, pending=-1, input=900, output=110, cost_usd=Decimal("0.00245")
    )


@on_both
def test_a_new_database_is_the_same_as_an_upgraded_one(released):
    Recorder().close()
    upgraded = layout(released)
    with closing(released.connect()) as connection:
        for table in ("calls", "call_sums", "coverage"):
            connection.execute(f"DROP TABLE tokenbook_{table}")
    Recorder().close()
    assert layout(released) == upgraded


@on_both
def test_many_recorders_can_upgrade_it_at_once(released, cli):
    together = threading.Barrier(8)

    def start(_):
        together.wait()
        with Recorder(released.location, timeout=60) as recorder:
            record(recorder, {"output": 100})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(start, range(8)))
    assert totals(cli) == plus(events=8, succeeded=8, output=800, cost_usd=Decimal("0.008"))


@on_both
@pytest.mark.parametrize("upgraded", ["before it starts", "during its call"])
def test_a_released_application_stays_right_after_the_upgrade(released, cli, upgraded):
    name = "postgres" if released.is_postgres else "sqlite"
    statements = json.loads((FILES / f"{name}-statements.json").read_text())
    ending = next(at for at, (sql, _) in enumerate(statements) if sql.startswith(("WITH", "BEGIN IMMEDIATE")))
    with closing(released.connect()) as connection:
        for at, (sql, values) in enumerate(statements):
            if at == (0 if upgraded == "before it starts" else ending):
                Recorder().close()
            cursor = psycopg.RawCursor(connection) if "$1" in sql else connection
            cursor.execute(sql, values)

    assert released.column("state")[9:] == ["succeeded"]
    assert totals(cli) == plus(events=1, succeeded=1, input=8000, output=1000, cost_usd=Decimal("0.02"))


@on_both
def test_what_a_released_application_spends_counts_against_a_cap(released, monkeypatch):
    name = "postgres" if released.is_postgres else "sqlite"
    monkeypatch.setattr(core, "now_us", lambda: DAY_OF_THE_CALLS * 10**6)
    recorder = Recorder(budgets=[{"usd": 1}])
    recorder.capture(int, most_usd=0)
    with closing(released.connect()) as connection:
        for sql, values in json.loads((FILES / f"{name}-statements.json").read_text()):
            (psycopg.RawCursor(connection) if "$1" in sql else connection).execute(sql, values)

    left = 1 - (COST - Decimal("0.0024")) - Decimal("0.02")  # A session is no call.
    with pytest.raises(BudgetExceeded, match=rf"has \${left} of"):
        recorder.capture(int, most_usd=left + Decimal("0.001"))


@on_both
def test_a_labelled_call_that_a_released_application_ends_is_reported_by_its_label(released, cli):
    name = "postgres" if released.is_postgres else "sqlite"
    statements = json.loads((FILES / f"{name}-statements.json").read_text())
    Recorder().close()
    with closing(released.connect()) as connection:
        for sql, values in statements:
            if sql.startswith(("WITH", "BEGIN IMMEDIATE")):  # As if it were a job that this release began.
                connection.execute(
                    """UPDATE tokenbook_calls SET labels = '{"a": "b"}' WHERE state = 'pending'"""
                )
            (psycopg.RawCursor(connection) if "$1" in sql else connection).execute(sql, values)

    found = cli.totals("calls", "--all", "--label", "a=b")
    assert (found["succeeded"], found["pending"], found["output"]) == (1, 1, 1000)


@pytest.mark.parametrize("folder_mode", [0o700, 0o500])
def test_a_file_that_may_not_be_written_is_read(released, cli, folder_mode):
    path = Path(released.location)
    with mode(path, 0o400), mode(path.parent, folder_mode):
        assert totals(cli) == TOTALS
    assert path.read_bytes() == (FILES / "calls.db").read_bytes()
    assert list(path.parent.iterdir()) == [path]


def test_such_a_reader_notices_a_recorder_that_comes_meanwhile(released):
    path = Path(released.location)
    os.utime(path, (1, 1))  # So that the clock's steps do not matter.
    with pytest.raises(DatabaseError, match="changed while it was being read"), ExitStack() as reading:
        with mode(path, 0o400):
            reading.enter_context(database_at(released.location).snapshot())
        Recorder().close()


@on_postgres
def test_a_role_that_may_only_read_does_so_before_and_after_the_upgrade(released, cli, home):
    home.env(TOKENBOOK_CAPTURE_URL=role(released, "SELECT"))
    assert totals(cli) == TOTALS
    Recorder(released.location).close()
    assert totals(cli) == TOTALS
    assert cli.totals("calls", "--all", "--by", "feature")["events"] == 9


@on_postgres
def test_a_role_that_may_not_upgrade_is_told_who_can_and_then_needs_no_new_grant(released):
    url, before = role(released, "SELECT, INSERT, UPDATE"), layout(released)
    with pytest.raises(ReservationError, match=r"may not upgrade it.*as the tables' owner"):
        Recorder(url)
    assert layout(released) == before

    Recorder(released.location).close()
    with Recorder(url, budgets=[{"usd": 100}]) as recorder:
        record(recorder)
    assert released.column("state")[9:] == ["succeeded"]


@on_postgres
def test_an_upgrade_stays_in_the_schema_of_the_tables(released):
    with released.connect() as connection:
        connection.execute("CREATE SCHEMA tokenbook")  # The role's own, so it comes before public.
    Recorder().close()
    assert "tokenbook_capture_version" in layout(released)
