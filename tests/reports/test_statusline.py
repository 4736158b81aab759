"""Sonnet 4.5's output costs $15 a million, so a request with 100,000 output tokens costs $1.50."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import tokenbook
from tests.support.clock import on_the_day
from tests.support.logs import ago, codex_response, codex_session, codex_token_count, codex_turn, reply
from tests.support.store import sql
from tokenbook.ledger.statusline import background, quick_look


@pytest.fixture
def searches(monkeypatch, set_clock):
    """It is noon. The background searches that were asked for are listed here, and not started."""
    started = []
    set_clock("12:00")
    monkeypatch.setattr("tokenbook.cli.statusline.start_search", lambda *given: started.append(given))
    return started


@pytest.fixture
def line(cli, searches):
    def run(given=None, *words, **options):
        text = given if isinstance(given, str) else json.dumps(given)
        result = cli.run("statusline", "--no-color", *words, stdin=text, **options)
        assert result.err == ""
        return result.out.removesuffix("\n")

    return run


def request(clock, day=10, **more):
    return reply(f"msg {day} {clock}", output=100_000, at=on_the_day(clock, day), **more)


def handed(transcript=None, percent=None, **more):
    limit = {"used_percentage": percent, "resets_at": on_the_day("12:30").timestamp()}
    return {"transcript_path": str(transcript), "rate_limits": {"five_hour": limit}, **more}


def stored(home, select):
    return sql(home.store, select)[0]


def test_the_whole_line(home, cli, line):
    home.config("budget.monthly_usd = 15")
    home.claude_log("other.jsonl", request("09:00", session="other"))
    transcript = home.claude_log("session-1.jsonl", request("23:00", 9), request("11:00"))
    cli.run("statusline", "--catch-up")
    home.claude_log("session-1/subagents/agent-a.jsonl", request("11:30", agent="a"))
    given = handed(
        transcript,
        87,
        model={"id": "claude-sonnet-4-5", "display_name": "Sonnet 4.5"},
        context_window={"used_percentage": 42, "total_input_tokens": 84_000, "context_window_size": 200_000},
    )
    # $6 in 10 of 31 days comes to $18.60.
    assert line(given) == (
        "Sonnet 4.5 · session $4.50 · today $4.50 · context 84.0K 42% · 5h 87% ↻30m"
        " · month $6.00 of $15 → $18.60"
    )
    assert "\x1b[31m87%" in cli.run("statusline", stdin=json.dumps(given)).out
    report = tokenbook.report("statusline", input=given)
    assert (report["session"]["cost_usd"], report["totals"]["cost_usd"]) == (4.5, 4.5)
    assert line(given, "--csv").splitlines()[1].startswith("Sonnet 4.5,4.5,4.5,84000,42,,6,18.6,15,")


def test_it_follows_its_transcript_and_leaves_other_logs_to_the_background(home, cli, line, searches):
    transcript = home.claude_log("session-1.jsonl", request("11:00"))
    home.claude_log("other.jsonl", request("11:10", session="other"))
    assert line(handed(transcript, 5)).startswith("session $1.50 · today $1.50+ ·")
    assert (stored(home, "SELECT count(*) FROM files WHERE found = 'usual'"), len(searches)) == ((1,), 1)

    cli.run("statusline", "--catch-up")
    home.append(transcript, request("11:20"))
    assert line(handed(transcript, 5)).startswith("session $3.00 · today $4.50 ·")
    assert len(searches) == 1
    assert cli.totals("monthly") == cli.totals("monthly", env={"TOKENBOOK_STORE": 0})


def test_the_background_search_completes_the_line(home, cli):
    home.claude_log("other.jsonl", reply("m", output=100_000, at=ago(seconds=0)))

    def status():
        return json.loads(cli.process("statusline", "--json", stdin='{"session_id": "s"}').out)

    assert status()["behind"]
    deadline = time.monotonic() + 60
    while status()["behind"]:
        assert time.monotonic() < deadline
    assert stored(home, "SELECT sum(output) FROM rollup") == (100_000,)


def test_a_background_search_gives_way_to_one_at_work(home, cli):
    home.claude_log("a.jsonl", reply("m", output=100_000))
    background.search_alone(str(home.store), lambda: cli.process("statusline", "--catch-up"))
    assert not home.store.exists()
    cli.process("statusline", "--catch-up")
    assert stored(home, "SELECT sum(output) FROM rollup") == (100_000,)


def test_a_background_search_that_hangs_is_ended(home):
    script = (
        "import sys, time; from tokenbook.ledger.statusline import background as c;"
        "c._GIVEN_UP_SECONDS = 0.1; c.search_alone(sys.argv[1], lambda: time.sleep(100))"
    )
    assert subprocess.run([sys.executable, "-c", script, home.store], timeout=60).returncode == 1


def test_costs_are_marked_when_the_ledger_has_failed(home, line):
    home.claude_log("a.jsonl", reply("m", output=100_000, at=on_the_day("11:00")))
    home.write(home.store, b"not a database" * 100)
    assert "today $1.50+" in line("")


def test_without_a_reading_it_shows_the_estimated_block(home, cli, line):
    transcript = home.claude_log("session-1.jsonl", request("10:20"), request("10:50"))
    cli.run("statusline", "--catch-up")
    assert line(handed(transcript)) == "session $3.00 · today $3.00 · block $3.00 (≈3h 00m left, $6.00/h)"


def test_readings_are_stored_when_they_change_and_reach_the_limits_report(home, cli, line, set_clock):
    transcript = home.claude_log("session-1.jsonl", request("11:00"))
    for percent in (10, 10, 10):
        line(handed(transcript, percent))
    home.claude_log("session-1/subagents/agent-a.jsonl", request("12:05", agent="a"))
    set_clock("12:06")
    for percent in (40, 40):
        line(handed(transcript, percent))
    assert stored(home, "SELECT count(*), sum(quotas) FROM segments WHERE quotas") == (1, 2)
    (row,) = cli.rows("limits")
    assert (row["used_percent"], row["subagents"][0]["estimated_percent"]) == (40, 30)


def test_an_idle_session_does_not_lower_a_newer_reading(home, cli, line, set_clock):
    idle = home.claude_log("idle.jsonl", request("09:00", session="idle"))
    line(handed(home.claude_log("session-1.jsonl", request("11:59")), 60))
    set_clock("12:01")
    line(handed(idle, 20))
    assert [row["used_percent"] for row in cli.rows("limits")] == [60]


def test_a_reading_from_before_the_reset_is_not_current(home, cli, line, set_clock):
    set_clock("12:31")
    assert line(handed(None, 87)).endswith("5h reset (was 87%)")
    assert cli.rows("limits") == []


def test_a_locked_ledger_loses_no_reading(home, cli, line):
    transcript = home.claude_log("session-1.jsonl", request("11:00"))
    cli.run("statusline", "--catch-up")
    with closing(sqlite3.connect(home.store)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert line(handed(transcript, 87)) == "session $1.50 · today $1.50 · 5h 87% ↻30m"
        assert cli.rows("limits")[0]["used_percent"] == 87
        home.append(transcript, request("11:30"))
        assert line(handed(transcript, 87)) == "session $1.50+ · today $1.50+ · 5h 87% ↻30m"
        assert line(handed(transcript, 87, cost={"total_cost_usd": 2.9})).startswith("session $2.90 ·")
    assert line(handed(transcript)).startswith("session $3.00 · today $3.00 ·")
    assert stored(home, "SELECT sum(quotas) FROM segments") == (1,)


def test_a_long_backlog_is_left_to_the_background(home, line, searches, monkeypatch):
    monkeypatch.setattr(quick_look, "MOST_NEW_BYTES", 100)
    transcript = home.claude_log("session-1.jsonl", request("11:00"))
    assert line(handed(transcript, cost={"total_cost_usd": 1.4})) == "session $1.40 · today ?"
    assert line() == "today ?"
    assert len(searches) == 2


def test_today_leaves_out_what_reports_leave_out(home, cli, line):
    folder = home.log("backup/a.jsonl", request("10:00", session="theirs")).parent
    cli.run("daily", "--claude-dir", folder)
    home.log("work/projects/p/a.jsonl", request("10:30", session="work"))
    cli.run("daily", env={"CLAUDE_CONFIG_DIR": home.path / "work"})
    gone = home.claude_log("gone.jsonl", request("10:45", session="gone"))
    cli.run("daily")
    gone.unlink()
    assert line().startswith("today $3.00 ·")
    assert cli.totals("daily")["cost_usd"] == "3"
    home.env(CLAUDE_CONFIG_DIR=home.path / "work")
    assert line().startswith("today $1.50 ·")
    assert cli.totals("daily")["cost_usd"] == "1.5"


def test_without_input_it_covers_every_agent(home, line, searches):
    home.claude_log("a.jsonl", request("09:00", 6), request("09:00", 8), request("09:00", 9))
    at, resets = on_the_day("11:00"), on_the_day("13:00").timestamp()
    rows = codex_response("r", output=50_000, at=at), codex_token_count(at=at, windows=[(300, 12, resets)])
    home.codex_log("a.jsonl", codex_session(at=at), codex_turn(at=at), *rows)  # $10 a million.
    assert line() == "today $0.50 · codex 5h 12% ↻1h 00m · month $5.00 → $15.50 · streak 3d"
    assert line(None, "--source", "claude") == "today $0.00 · month $4.50 → $13.95 · streak 2d"
    assert searches == []


@pytest.mark.parametrize(("sent", "start"), [("", "today"), ('{"model": {"id": "m1"}}', "m1")])
def test_a_stdin_that_stays_open_does_not_hold_it_up(home, cli, sent, start):
    cli.run("statusline", "--catch-up")
    with cli.start("statusline", "--no-color", stderr=subprocess.STDOUT) as process:
        process.stdin.write(sent)
        process.stdin.flush()
        assert process.wait(60) == 0
        (shown,) = process.stdout.read().splitlines()
    assert shown.startswith(start)


@pytest.mark.parametrize(
    "given",
    [
        "",
        "{",
        "[1]",
        pytest.param("[" * 100_000, id="deep"),
        '{"model": 5, "cost": [], "rate_limits": {"five_hour": null}, "transcript_path": 7}',
        '{"rate_limits": {"five_hour": {"used_percentage": NaN}, "seven_day": {"used_percentage": "9"}}}',
        '{"context_window": {"total_input_tokens": 5, "context_window_size": 0}}',
        '{"cost": {"total_cost_usd": -1}}',
        '{"transcript_path": "/no\\u0000where.jsonl", "session_id": "\\ud800"}',
    ],
)
def test_any_field_may_be_absent_or_wrong(home, cli, line, given):
    cli.run("statusline", "--catch-up")
    assert line(given) == "today $0.00"


def test_a_name_stays_on_its_line(line):
    assert line({"model": {"display_name": "a\nb\x1b[2J"}}) == "a b[2J · today ?"


def test_with_no_usable_store_it_shows_what_the_transcript_holds(home, line):
    given = handed(home.claude_log("session-1.jsonl", request("11:00")), 87)
    expected = "session $1.50 · today $1.50+ · 5h 87% ↻30m"
    assert line(given, env={"TOKENBOOK_STORE": 0}) == expected
    assert not home.store.parent.exists()
    home.write(home.store, b"not a database" * 100)
    assert line(given) == expected


def test_a_mistake_in_the_config_is_named_on_the_line(home, line):
    home.config("budget.monthly_usd = 'lots'")
    assert line({}).startswith("tokenbook: budget.monthly_usd in ")
