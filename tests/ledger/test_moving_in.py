"""Taking over an llm-usage-metrics ledger."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.llm_usage import IN_CACHE, call, event, message, write_ledger
from tests.support.logs import prompt, reply, tool_result
from tests.support.permissions import mode
from tests.support.records import stored
from tests.support.store import contents, sql

SAMPLE = Path(__file__).with_name("llm-usage-sample")
ONE = {"a.jsonl": [event(input=1, output=900)]}


def test_a_ledger_that_llm_usage_wrote(home, cli):
    shutil.copytree(SAMPLE / "home", home.path, dirs_exist_ok=True)
    expected = json.loads((SAMPLE / "expected.json").read_text())
    del expected["note"]
    assert cli.totals("monthly").items() >= expected.items()
    assert cli.totals("monthly", "--no-history") == cli.totals("monthly", env={"TOKENBOOK_STORE": "0"})


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_every_version_is_read_and_left_untouched(home, cli, version):
    row = event(
        input=1_000_000, cache_write=1_000_000, cache_write_1h_tokens=1_000_000, model="claude-haiku-4-5"
    )
    theirs = write_ledger(home, {"a.jsonl": [row], "moved.jsonl": [row]}, version=version)
    before = contents(theirs.parent)
    result = cli.run("monthly", "--json")
    totals = json.loads(result.out)["totals"]
    # $1 for the input, and $1.25 or $2 for the five-minute or one-hour writes.
    assert (totals["events"], totals["cost_usd"]) == (1, "2.25" if version < 4 else "3")
    assert f"from {theirs}" in result.err
    assert contents(theirs.parent) == before
    assert cli.totals("monthly", "--no-history")["events"] == 0


def test_an_early_version_5_lacks_a_column(home, cli):
    sql(write_ledger(home, ONE), "ALTER TABLE events DROP COLUMN single_request")
    assert cli.totals("monthly")["output"] == 900


def test_rows_that_are_still_in_the_wal_come_too(home, cli):
    theirs = write_ledger(home, ONE)
    change = f"db = sqlite3.connect({str(theirs)!r}); db.executescript('UPDATE events SET output_tokens = 7')"
    subprocess.run([sys.executable, "-c", f"import os, sqlite3; {change}; os._exit(0)"], check=True)
    before = contents(theirs.parent)
    assert cli.totals("monthly")["output"] == 7
    assert contents(theirs.parent) == before


def test_a_write_in_progress_does_not_come(home, cli):
    with closing(sqlite3.connect(write_ledger(home, ONE))) as llm_usage:
        llm_usage.execute("DELETE FROM events")
        assert json.loads(cli.process("monthly", "--json").out)["totals"]["output"] == 900


def test_the_data_folder_wins_over_the_cache(home, cli):
    write_ledger(home, {"old.jsonl": [event(output=1)]}, version=3, place=IN_CACHE)
    write_ledger(home, ONE)
    assert cli.totals("monthly")["output"] == 900


def test_files_from_custom_directories_are_no_history(home, cli):
    write_ledger(home, {**ONE, "theirs.jsonl": [event(output=1)]}, override_only=["theirs.jsonl"])
    assert cli.totals("monthly")["output"] == 900


@pytest.mark.parametrize(
    ("source", "row", "expected"),
    [
        ("codex", event(input=10, output=50, reasoning=20), (10, 0, 50, 20)),
        ("opencode", event(input=10, output=50, reasoning=20, total_tokens=80), (10, 0, 70, 20)),
        ("gemini", event(input=100, cache_read=60, output=5, reasoning=2, total_tokens=107), (40, 60, 7, 2)),
        ("roocode", event(input=100, cache_read=60, cache_write=30, output=5), (10, 60, 5, 0)),
        ("copilot", event(input=40, cache_read=60, cache_write=30, output=5), (10, 60, 5, 0)),
    ],
)
def test_counters_take_our_meaning(home, cli, source, row, expected):
    write_ledger(home, {"a.json": [row]}, version=3, source=source)
    totals = cli.totals("monthly")
    assert tuple(totals[name] for name in ("input", "cache_read", "output", "reasoning")) == expected


def test_a_logged_cost_is_kept_and_llm_usages_own_estimate_is_not(home, cli):
    logged = event(output=1, model="acme-1", cost_usd=0.1, cost_mode="explicit")
    write_ledger(home, {"a.jsonl": [logged, event(output=2, model="acme-1", cost_usd=5.0)]}, source="pi")
    totals = cli.totals("monthly")
    assert (totals["cost_usd"], totals["unpriced_events"]) == ("0.1", 1)


def test_an_unusable_row_costs_only_itself(home, cli):
    bad = [event(output=1, at="yesterday"), event(output=-1), event(output_tokens="x"), event(output=10**15)]
    write_ledger(home, {"a.jsonl": [*bad, event(output=900)]})
    assert "less 4 unusable rows" in cli.run("monthly").err
    assert cli.totals("monthly")["output"] == 900


def test_tool_calls_and_messages_come_once(home, cli):
    rows = [
        message("p1", "user", 7),
        event(output=1),
        call("c1", "Bash", "error"),
        call("c2", "Read", "unknown"),
    ]
    write_ledger(home, {"a.jsonl": rows, "moved.jsonl": rows})
    kept = stored(home)
    assert (kept.calls, kept.messages) == ([("Bash", True), ("Read", None)], [("user", 7)])


@pytest.mark.parametrize("name", ["a.jsonl", "renamed.jsonl"])
@pytest.mark.parametrize("log_first", [False, True])
def test_tool_calls_and_messages_that_a_log_also_holds_count_once(home, cli, name, log_first):
    later = "2026-03-10T13:00:00.000Z"
    rows = [
        message("p1", "user", 7),
        event(input=1, output=1),
        message("x", "assistant", 5),
        call("c1", "Bash"),
    ]
    write_ledger(home, {"a.jsonl": [*rows, call("c2", "Read", at=later)]})
    if not log_first:
        cli.run("collect")
    home.claude_log(
        name, prompt("p1"), reply("m1", input=1, output=1, tools=[("c1", "Bash")]), tool_result("c1")
    )
    kept = stored(home)
    assert kept.calls == [("Bash", False), ("Read", False)]
    assert kept.messages == [("assistant", 5), ("user", 7)]


def test_first_runs_at_once_import_once(home, cli):
    write_ledger(home, {"a.jsonl": [event(input=n + 1, output=1) for n in range(3000)]})
    results = [process.communicate() for process in [cli.start("monthly", "--json") for _ in range(4)]]
    assert [json.loads(out)["totals"]["output"] for out, _ in results] == [3000] * 4
    assert sum("Imported 3,000 requests" in err for _, err in results) == 1


def test_pruned_history_does_not_return_with_a_new_ledger(home, cli):
    write_ledger(home, ONE)
    cli.run("collect")
    assert cli.totals("prune", "--departed-before", "2027-01-01", "--apply")["events"] == 1
    assert cli.totals("monthly")["output"] == 0
    home.store.unlink()
    assert cli.totals("monthly")["output"] == 0


def test_a_run_killed_before_it_wrote_the_marker_does_not_import_again(home, cli):
    write_ledger(home, ONE)
    cli.run("collect")
    marker = home.store.with_name("llm-usage-imported")
    marker.unlink()
    assert "Imported" not in cli.run("monthly").err
    assert marker.exists()


def test_only_the_default_path_imports_and_doctor_points_at_it_until_then(home, cli):
    theirs = write_ledger(home, ONE)
    for env in ({"TOKENBOOK_STORE_PATH": home.path / "custom.db"}, {"TOKENBOOK_STORE": "0"}):
        assert cli.totals("monthly", env=env)["output"] == 0
        assert cli.json("doctor", env=env)["llm_usage"] == str(theirs)
    cli.run("monthly", "--demo")
    assert f"{theirs} has not been imported" in " ".join(cli.run("doctor").out.split())
    assert cli.totals("monthly")["output"] == 900
    assert cli.json("doctor")["llm_usage"] is None


@pytest.mark.parametrize("reason", ["version is 6", "not a database", "Permission denied"])
def test_a_ledger_that_cannot_be_read_is_skipped_with_a_note_until_it_can(home, cli, reason):
    home.claude_log("live.jsonl", reply("m1", input=5, output=20))
    theirs = write_ledger(home, ONE, version=6)
    if reason == "not a database":
        theirs.write_bytes(b"garbage " * 100)
    with mode(theirs, 0 if reason == "Permission denied" else 0o600):
        for _ in range(2):
            result = cli.run("monthly", "--json")
            assert json.loads(result.out)["totals"]["output"] == 20
            assert result.err.startswith(f"Skipped the llm-usage ledger at {theirs}") and reason in result.err
    assert str(theirs) in cli.run("doctor").out
    write_ledger(home, ONE)
    assert cli.totals("monthly")["output"] == 920
