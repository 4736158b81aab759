import csv
import io

import pytest

import tokenbook
from tests.support.clock import on_the_day
from tests.support.logs import codex_response, codex_session, codex_token_count, codex_turn, reply


@pytest.fixture(autouse=True)
def noon(set_clock):
    set_clock("12:00")


def reading(clock, percent, resets="15:00", weekly=None, day=10):
    windows = [(300, percent, int(on_the_day(resets, day).timestamp()))]
    windows += [(10_080, weekly, int(on_the_day("12:00", 16).timestamp()))] if weekly else []
    return codex_token_count(at=on_the_day(clock, day), windows=windows)


def request(clock, size=1, day=10):
    return codex_response(f"r {day} {clock}", output=1000 * size, at=on_the_day(clock, day))


def session(home, id, *rows, model="gpt-5", **meta):
    began = on_the_day("00:00", 1)
    home.codex_log(
        f"{id}.jsonl", codex_session(id, at=began, **meta), codex_turn(at=began, model=model), *rows
    )


def shares(row, dimension="session"):
    return {share[dimension]: share["estimated_percent"] for share in row[f"{dimension}s"]}


@pytest.fixture
def two_sessions(home):
    """The window opens at 10:00. `a` takes 10 points alone, then a quarter of 40 beside `b`."""
    session(home, "a", request("10:05"), reading("10:05", 10, weekly=2), request("11:00"))
    session(home, "b", request("11:10", 3), reading("11:10", 50, "15:00:07", weekly=10), cwd="/code/blog")


def test_a_window_shows_its_use_its_reset_and_its_pace(two_sessions, cli):
    weekly, five_hours = cli.rows("limits")
    expected = {
        "source": "codex", "plan": "plus", "window_minutes": 300, "used_percent": 50, "active": True,
        "starts_at": "2026-03-10T10:00:00.000Z", "resets_at": "2026-03-10T15:00:07.000Z", "events": 3,
        "runs_out_at": "2026-03-10T14:00:00.000Z", "projected_percent": 125,  # Half in two hours.
    }  # fmt: skip
    assert {key: five_hours[key] for key in expected} == expected
    assert (weekly["projected_percent"], weekly["runs_out_at"]) == (70, None)  # A tenth in one day.
    assert cli.totals("limits") == cli.totals("monthly", "-s", "2026-03-04")


def test_each_rise_is_shared_by_cost(two_sessions, cli):
    weekly, five_hours = tokenbook.report("limits")["rows"]
    assert shares(five_hours) == {"a": 20, "b": 30}
    assert shares(five_hours, "project") == {"shop": 20, "blog": 30}
    assert shares(five_hours, "model") == {"gpt-5": 50}
    assert shares(weekly) == {"a": 4, "b": 6}


def test_a_filter_keeps_the_shares_as_they_are(two_sessions, cli):
    row = cli.rows("limits", "--project", "shop")[1]
    assert (row["used_percent"], shares(row), row["events"]) == (50, {"a": 20}, 2)


def test_every_format(two_sessions, cli):
    table = cli.run("limits", env={"COLUMNS": 80}).out
    assert max(map(len, table.splitlines())) <= 80
    assert all(text in table for text in ("codex 5h", "runs out 14:00", "b in blog", "≈30.0%", "estimated"))
    assert "≈30.0%" in cli.run("limits", "--markdown").out
    row = list(csv.DictReader(io.StringIO(cli.run("limits", "--csv").out)))[1]
    assert (row["used_percent"], row["top_session"], row["top_project"]) == ("50.0", "b", "blog")


def test_a_rise_with_no_request_was_used_elsewhere(home, cli):
    session(home, "a", request("09:59"), request("10:05"), reading("10:05", 10), reading("11:00", 35))
    (row,) = cli.rows("limits")
    assert (shares(row), row["elsewhere_percent"], row["events"]) == ({"a": 10}, 25, 1)


def test_a_jump_after_a_pause_is_not_blamed_on_the_one_request_that_saw_it(home, cli):
    steady = [row for n in range(6) for row in (request(f"10:0{n}"), reading(f"10:0{n}", n + 1))]
    session(home, "a", *steady)
    session(home, "b", request("11:30"), reading("11:30", 66))
    (row,) = cli.rows("limits")
    # Five requests took five points, or six before rounding: 1.2 each.
    assert (shares(row), row["elsewhere_percent"]) == ({"a": 6, "b": 1.2}, 58.8)


def test_a_single_step_is_shared_with_requests_that_moved_nothing(home, cli):
    session(home, "a", request("10:05", 3), reading("10:05", 0))
    session(home, "b", request("10:06"), reading("10:06", 1))
    assert shares(cli.rows("limits")[0]) == {"a": 0.75, "b": 0.25}


def test_a_late_reading_is_no_fall_but_a_larger_allowance_is(home, cli):
    session(home, "a", request("10:05"), reading("10:05", 80), reading("10:06", 79))
    assert cli.rows("limits")[0]["used_percent"] == 80
    session(home, "b", reading("10:30", 20), request("10:40"), reading("10:40", 25))
    assert shares(cli.rows("limits")[0]) == {"a": 20, "b": 5}


def test_an_early_reset_ends_the_window_before(home, cli):
    session(
        home, "a", request("10:05"), reading("10:05", 100), request("11:05"), reading("11:05", 4, "16:00")
    )
    old, new = cli.rows("limits")
    assert (old["active"], old["resets_at"][11:16], old["runs_out_at"][11:16]) == (False, "11:00", "10:05")
    assert (old["events"], new["events"], new["active"]) == (1, 1, True)


def test_unpriced_requests_take_their_share_by_tokens(home, cli):
    session(home, "a", request("10:05"))
    session(home, "b", request("10:06", 4), reading("10:06", 10), model="mystery")
    assert shares(cli.rows("limits")[0]) == {"a": 2, "b": 8}


def test_requests_to_another_provider_use_none_of_it(home, cli):
    session(home, "a", request("10:05"), reading("10:10", 10))
    session(home, "b", request("10:06"), model_provider="ollama")
    assert shares(cli.rows("limits")[0]) == {"a": 10}


def test_old_windows_need_a_range_and_the_note_says_so(home, cli):
    session(home, "a", request("10:05", day=2), reading("10:05", 10, day=2))
    assert "The latest is from 2026-03-02" in cli.run("limits").err
    (row,) = cli.rows("limits", "--all")
    assert (row["active"], row["projected_percent"], shares(row)) == (False, None, {"a": 10})


def test_an_agent_without_readings_gets_an_estimated_block(home, cli):
    home.claude_log("a.jsonl", reply("m", output=5, at=on_the_day("11:30")))
    assert [block["end"][11:16] for block in cli.json("limits")["blocks"]] == ["16:00"]
    assert "statusline" in cli.run("limits").err
