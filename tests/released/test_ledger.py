"""A ledger and a bundle that the first release wrote: see scripts/make_released_fixtures.py.

Both hold the samples, which are from September, and three requests from March: one with 1 token, a
retired one with 20 and one with 300 whose log is gone. The ledger has also imported one with 4,000.
"""

import csv
import gzip
import json
from pathlib import Path

import pytest

from tests.support.logs import reply
from tests.support.samples import copy_logs
from tests.support.store import sql
from tokenbook.ledger.store.database import connect
from tokenbook.ledger.store.schema import MIGRATIONS

HERE = Path(__file__).parent
BUNDLE = HERE / "laptop.tokenbook"
REQUESTS = [
    request
    for request in csv.DictReader((HERE / "keys.csv").read_text().splitlines())
    if request["home"].startswith("samples/")
]
SEPTEMBER = ("--since", "2026-09-01", "--until", "2026-09-15")
MARCH = ("--since", "2026-03-01", "--until", "2026-03-31")

# The sums of the samples' expected.json. They stand here because a stored figure outlives a changed sample.
TOTALS = {
    "events": 69,
    "input": 111_961,
    "cache_read": 268_520,
    "cache_write": 86_640,
    "output": 21_245,
    "reasoning": 4_688,
    "total": 488_366,
}
SECONDS_BY_TOOL = {"Agent": 40, "Read": 3, "apply_patch": 1, "bash": 3, "exec_command": 8, "read_file": 2}
WINDOWS = [
    ("claude", 300, "2026-09-15T14:00:00.000Z", 100),
    ("codex", 300, "2026-09-14T15:00:00.000Z", 3),
    ("codex", 300, "2026-09-15T15:00:00.000Z", 6),
    ("codex", 10080, "2026-09-19T10:00:00.000Z", 23),
]


@pytest.fixture
def ledger(home):
    return home.write(home.store, gzip.decompress((HERE / "events.db.gz").read_bytes()))


@pytest.fixture
def bundle(cli):
    cli.run("machine", "import", BUNDLE)


@pytest.fixture(params=["ledger", "bundle"])
def released(request):
    request.getfixturevalue(request.param)


def pick(rows, *names):
    return sorted(tuple(row[name] for name in names) for row in rows)


def windows(cli, *dates):
    return pick(cli.rows("limits", *dates), "source", "window_minutes", "resets_at", "used_percent")


def september(cli, **options):
    reports = ("daily --by source,model,project,branch,subagent", "session --top 0", "tools", "limits")
    return {report: cli.rows(*report.split(), *SEPTEMBER, **options) for report in reports}


def copy_samples(home):
    for folder in {request["home"] for request in REQUESTS}:
        copy_logs(HERE.parent / folder, home)


def assert_as_a_fresh_read(cli):
    fresh = september(cli, env={"TOKENBOOK_STORE": 0})
    assert all(fresh.values())
    assert september(cli) == fresh
    assert cli.json("doctor")["faults"] == []


def test_it_opens_with_the_samples_totals_tools_and_limits(released, cli):
    report = cli.json("monthly", *SEPTEMBER)

    assert report["incomplete"] == []
    assert {name: report["totals"][name] for name in TOTALS} == TOTALS
    assert report["totals"]["reported_usd"] == "0.04412"
    assert pick(cli.rows("tools", *SEPTEMBER), "tool", "calls", "duration_seconds") == [
        (tool, 1, seconds) for tool, seconds in SECONDS_BY_TOOL.items()
    ]
    assert windows(cli, *SEPTEMBER) == WINDOWS
    assert cli.json("doctor")["faults"] == []


def test_it_holds_each_request(released, cli):
    names = ("time", "session", "model", "input", "cache_read", "cache_write", "output", "reasoning")
    lines = cli.run("events", *SEPTEMBER).out.splitlines()

    assert pick((json.loads(line, parse_int=str) for line in lines), *names) == pick(REQUESTS, *names)


def test_it_holds_history_and_the_status_lines_reading(released, cli):
    sessions = pick(cli.rows("session", *MARCH), "session", "events", "output")

    assert {("cut", 2, 21), ("gone", 1, 300)} <= set(sessions)
    assert ("Edit", 1, 1) in pick(cli.rows("tools", *MARCH), "tool", "calls", "errors")
    assert ("claude", 300, "2026-09-16T13:00:00.000Z", 42.5) in windows(cli, "--all")


def test_the_ledger_knows_its_name_and_the_other_machine(ledger, cli):
    cli.run("machine", "import", BUNDLE)  # Its own, which adds nothing.

    assert pick(cli.rows("machine", "list"), "machine", "this", "events", "output") == [
        ("desktop", False, 1, 4000),
        ("laptop", True, 69 + 3, 21_245 + 321),
    ]
    assert pick(cli.rows("tools", "--all", "--machine", "desktop"), "tool", "calls") == [("Grep", 1)]


def test_the_same_logs_at_another_path_add_nothing(released, home, cli):
    march = cli.totals("monthly", *MARCH)

    copy_samples(home)

    assert_as_a_fresh_read(cli)
    assert cli.totals("monthly", *MARCH) == march


def test_the_ledger_goes_on_with_logs_that_stayed_where_they_were(ledger, home, cli):
    """Here the stored cursors are resumed, and a newer reader replaces what the released one stored."""
    for column in ("path", "root"):
        here = f"CAST(replace({column}, '/home/dev/', ?) AS BLOB)"
        sql(ledger, f"UPDATE files SET {column} = {here}", f"{home.path}/")

    copy_samples(home)

    assert_as_a_fresh_read(cli)
    assert cli.totals("monthly", *MARCH)["output"] == 4321


def test_a_stored_tool_call_counts_once_when_a_log_shares_nothing_else(released, home, cli):
    home.claude_log("new.jsonl", reply("new", output=5, tools=[("call-gone", "Edit")]))

    assert ("Edit", 1) in pick(cli.rows("tools", *MARCH), "tool", "calls")


def test_the_bundle_adds_nothing_to_the_same_logs(home, cli):
    copy_samples(home)
    cli.run("collect")

    cli.run("machine", "import", BUNDLE)

    assert_as_a_fresh_read(cli)
    assert cli.totals("monthly", *MARCH)["output"] == 321


def test_the_first_migration_makes_the_released_schema(ledger, tmp_path):
    new = tmp_path / "new.db"
    connect(str(new), migrations=MIGRATIONS[:1]).close()

    for question in (
        "SELECT type, name, sql FROM sqlite_master ORDER BY name",
        "SELECT * FROM pragma_user_version, pragma_application_id",
    ):
        assert sql(new, question) == sql(ledger, question)
