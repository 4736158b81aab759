"""A damaged row costs a re-read of its log. Without a log, its sums are kept."""

import json
import shutil

import pytest

import tokenbook.ledger.ingest.read_log
from tests.support.logs import codex_response, codex_session, codex_turn, reply
from tests.support.store import sql
from tokenbook.ledger import Scope, consult
from tokenbook.sources.registry import all_sources

ROWS = [
    reply(f"m{n}", input=n, output=10**n, tools=[(f"c{n}", "Bash")], at=f"2026-03-10T12:0{n}:00Z")
    for n in (1, 2, 3)
]
FLIPPED = "CAST(substr({0}, 1, 20) || 'x' || substr({0}, 22) AS BLOB)"
DAMAGE = {
    "events": f"UPDATE contents SET sightings = {FLIPPED.format('sightings')} WHERE segment = 1",
    "activity": f"UPDATE contents SET activity = {FLIPPED.format('activity')} WHERE segment = 1",
    "missing blobs": "DELETE FROM contents WHERE segment = 1",
    "time": "UPDATE segments SET last = 'x' WHERE id = 1",
    "shares": "UPDATE segments SET shares = '{\"held' WHERE id = 1",
    "rejected": "UPDATE files SET rejected = '[1' WHERE id = 1",
    "sum": "UPDATE rollup SET output = 5 WHERE segment = 1",
    "sum's type": "UPDATE rollup SET output = 'x' WHERE segment = 1",
    "sum's model": "UPDATE rollup SET model = CAST(x'ff' AS TEXT) WHERE segment = 1",
    "sum's session": "UPDATE rollup SET session = 'session-2' WHERE segment = 1",
    "sum's time": "UPDATE rollup SET quarter = quarter + 1 WHERE segment = 1",
    "missing sum": "DELETE FROM rollup WHERE segment = 1",
    "stray sum": "UPDATE rollup SET segment = 99 WHERE segment = 1",
}


@pytest.fixture
def log(home, cli):
    """Its one segment has the id 1."""
    path = home.claude_log("a.jsonl", *ROWS)
    cli.run("collect")
    return path


def outputs(cli):
    return [json.loads(line)["output"] for line in cli.run("events").out.splitlines()]


def assert_sound(cli, output=1110):
    report = cli.json("monthly")
    assert (report["totals"]["output"], report["incomplete"]) == (output, [])
    assert sum(outputs(cli)) == output
    assert cli.json("doctor")["faults"] == []


@pytest.mark.parametrize("statement", DAMAGE.values(), ids=DAMAGE)
def test_doctor_finds_it_and_repair_mends_it(home, cli, log, statement):
    sql(home.store, statement)
    (fault,) = cli.json("doctor", status=1)["faults"]
    assert "doctor --repair" in fault["remedy"]
    cli.run("doctor", "--repair")
    assert_sound(cli)
    assert [row["calls"] for row in cli.rows("tools")] == [3]


@pytest.mark.parametrize("name", ["events", "missing blobs", "rejected", "sum's type"])
def test_a_report_that_meets_it_reads_only_that_log_again(home, cli, log, name, monkeypatch):
    home.claude_log("b.jsonl", reply("other", input=1, output=1))
    cli.run("collect")
    sql(home.store, DAMAGE[name])
    opened, real = [], tokenbook.ledger.ingest.read_log.Log
    monkeypatch.setattr(
        tokenbook.ledger.ingest.read_log, "Log", lambda p, *a, **k: opened.append(p) or real(p, *a, **k)
    )
    assert cli.totals("monthly")["output"] == 1111
    assert outputs(cli) == [1, 10, 100, 1000]
    assert opened == ([] if name == "sum's type" else [str(log)])
    assert_sound(cli, 1111)


@pytest.mark.parametrize(
    "statement", [*DAMAGE.values(), "UPDATE cursors SET cursor = x'c1'"], ids=[*DAMAGE, "cursor"]
)
def test_an_append_to_a_damaged_log_counts(home, cli, log, statement):
    sql(home.store, statement)
    home.append(log, reply("m4", input=4, output=1, at="2026-03-10T12:04:00Z"))
    cli.run("collect")
    cli.run("doctor", "--repair")
    assert_sound(cli, 1111)


def test_damaged_shares_of_a_departed_log_are_worked_out_again(home, cli, log):
    log.unlink()
    sql(home.store, DAMAGE["shares"])
    assert "3 events from 1 departed files" in cli.run("monthly", "--history").err
    assert_sound(cli)


def test_neighbours_that_are_all_damaged_are_read_again(home, cli, log):
    for name in ("b", "c"):
        shutil.copy(log, log.with_name(f"{name}.jsonl"))
    cli.run("collect")
    log.unlink()
    sql(home.store, "UPDATE contents SET sightings = x'00', activity = x'00'")
    assert outputs(cli) == [10, 100, 1000]
    assert_sound(cli)


def test_without_its_log_the_sums_are_kept_until_the_log_returns(home, cli, log):
    log.unlink()
    sql(home.store, DAMAGE["events"])
    assert outputs(cli) == []
    report = cli.json("monthly")
    assert report["totals"]["output"] == 1110
    assert "damaged" in report["incomplete"][0]
    assert [row["calls"] for row in cli.rows("tools")] == [3]
    (fault,) = cli.json("doctor", status=1)["faults"]
    assert str(log) in fault["problem"]
    assert "prune --departed-before 2026-03-11" in fault["remedy"]

    home.claude_log("a.jsonl", *ROWS)
    assert_sound(cli)


def test_damaged_history_can_be_pruned(home, cli, log):
    log.unlink()
    sql(home.store, DAMAGE["missing blobs"])
    assert cli.totals("prune", "--departed-before", "2026-03-11", "--apply")["events"] == 3
    assert_sound(cli, 0)


def test_damaged_tool_calls_cost_no_event(home, cli, log):
    log.unlink()
    sql(home.store, DAMAGE["activity"])
    assert cli.rows("tools") == []
    assert outputs(cli) == [10, 100, 1000]
    assert cli.totals("monthly")["output"] == 1110


@pytest.mark.parametrize("copied_before", [False, True])
def test_a_partial_copy_of_damaged_history_does_not_double(home, cli, log, copied_before):
    later = reply("m4", input=4, output=1, at="2026-03-10T12:04:00Z")
    copy = [{**row, "sessionId": "resumed"} for row in (*ROWS[:2], later)]
    log.unlink()
    if copied_before:
        home.claude_log("b.jsonl", *copy)
        cli.run("collect")
    sql(home.store, DAMAGE["missing blobs"])
    path = home.claude_log("b.jsonl", *copy)
    for _ in range(2):
        assert outputs(cli) == [10, 100, 1]
        totals = cli.totals("monthly")
        assert (totals["events"], totals["output"]) == (4, 1111)
        assert cli.totals("monthly", "--no-history")["output"] == 111
        path = shutil.copy(path, path.with_name(f"again-{path.name}"))


def test_a_redated_copy_of_damaged_history_does_not_double(home, cli):
    def rollout(name, at, *requests):
        rows = (codex_response(f"r{n}", at=at, input=n, output=10**n) for n in requests)
        return home.codex_log(name, codex_session(name, at=at), codex_turn(at=at), *rows)

    parent = rollout("parent.jsonl", "2026-03-10T12:00:00Z", 1, 2)
    cli.run("collect")
    parent.unlink()
    sql(home.store, DAMAGE["events"])
    rollout("fork.jsonl", "2026-03-12T12:00:00Z", 1, 3)
    assert cli.totals("monthly")["output"] == 1110


def test_a_damaged_log_that_was_also_truncated_loses_no_usage(home, cli, log):
    sql(home.store, DAMAGE["events"])
    home.claude_log("a.jsonl", ROWS[0])
    assert cli.totals("monthly")["output"] == 1110


@pytest.mark.parametrize("history", [None, True])
def test_a_bug_in_a_report_is_not_taken_for_damage(home, cli, log, history):
    cli.run("tools")
    sums, runs = sql(home.store, "SELECT * FROM tool_sums"), []

    def buggy(view):
        runs.append(view)
        raise KeyError("typo")

    with pytest.raises(KeyError, match="typo"):
        consult(Scope(str(home.store), [all_sources()["claude"]], history=history), buggy)

    assert len(runs) == 1
    assert sql(home.store, "SELECT * FROM tool_sums") == sums != []


def test_a_damaged_sum_of_tool_calls_is_made_again(home, cli, log):
    cli.run("tools")
    sql(home.store, "UPDATE tool_sums SET longest = 'x', timed = 1")
    assert [row["calls"] for row in cli.rows("tools")] == [3]
