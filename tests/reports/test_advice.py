"""Each saving is worked out by hand, at round prices."""

from datetime import timedelta

import pytest

import tokenbook
from tests.support.clock import on_the_day
from tests.support.logs import reply, tool_result

PRICES = """
[[prices.claude-large]]
tier = "fast"
input = 20
output = 100
[[prices.claude-large]]
input = 10
cache_read = 1
cache_write = 12.5
cache_write_1h = 20
output = 50
[prices.claude-small]
input = 2
cache_read = 0.2
output = 10
"""


@pytest.fixture(autouse=True)
def round_prices(home, set_clock):
    home.config(PRICES)
    set_clock("23:00")


def at(minutes):
    return on_the_day("08:00") + timedelta(minutes=minutes)


def request(minutes, *, session="s", model="claude-large", **more):
    return reply(f"{session} {minutes}", at=at(minutes), session=session, model=model, **more)


def advice(cli, *words):
    return {row["kind"]: row for row in cli.rows("advise", *words)}


def savings(cli, *words):
    return {kind: row["saving_usd"] for kind, row in advice(cli, *words).items()}


def test_it_says_nothing_about_sound_use(home, cli):
    home.claude_log(
        "a.jsonl",
        request(0, cache_write=15_000),
        *(request(n, cache_read=15_000, output=9000) for n in (1, 2)),
    )
    assert cli.rows("advise") == []
    assert "Nothing here is worth changing" in cli.run("advise").out


def test_a_cache_that_ran_out_in_a_short_pause_and_the_one_hour_cache(home, cli):
    home.claude_log("a.jsonl", request(0, cache_write=100_000), request(20, cache_write=100_000))
    # 100K at $12.50 in place of $1. The hour's cache would have made the first write $7.50 a million dearer.
    assert savings(cli) == {"cache_rewrites": "1.15", "one_hour_cache": "0.4"}
    row = advice(cli)["cache_rewrites"]
    assert (row["requests"], [session["session"] for session in row["sessions"]]) == (1, ["s"])


def test_the_one_hour_cache_would_not_have_outlasted_a_long_pause(home, cli):
    home.claude_log("a.jsonl", request(0, cache_write=100_000), request(90, cache_write=100_000))
    assert savings(cli) == {"cache_rewrites": "1.15"}
    assert "would have cost $1.50 more" in advice(cli)["cache_rewrites"]["evidence"]


def test_a_large_context_saves_only_if_the_session_ran_on(home, cli):
    opening = request(0, cache_write=20_000), request(1, cache_read=20_000, cache_write=180_000)
    path = home.claude_log("a.jsonl", *opening, request(2, cache_read=200_000))
    assert savings(cli) == {}
    home.append(path, *(request(n, cache_read=200_000) for n in range(3, 22)))
    # 20 requests read 170K less, $3.40. Compacting reads 200K, answers 10K and writes 30K: $1.075.
    assert savings(cli) == {"large_context": "2.325"}
    assert advice(cli)["large_context"]["requests"] == 21


def test_the_fixed_prompt_is_the_smallest_opening_of_a_project(home, cli):
    for name, size in (("a", 60_000), ("b", 64_000)):
        home.claude_log(
            f"{name}.jsonl",
            request(0, session=name, cache_write=size),
            request(1, session=name, cache_read=size),
        )
    # In each session, 40K are written and then read.
    assert savings(cli) == {"fixed_prompt": "1.08"}


def test_a_session_that_began_before_the_range_shows_no_opening(home, cli):
    for name in "ab":
        early = request(-24 * 60, session=name, cache_write=1000)
        home.claude_log(
            f"{name}.jsonl",
            early,
            request(0, session=name, cache_read=90_000),
            request(1, session=name, cache_read=90_000, cache_write=9000),
        )
    assert savings(cli, "--last", "1") == {}


def test_fast_mode_against_the_standard_rate(home, cli):
    fast = request(0, input=10, output=100_000)
    fast["message"]["usage"]["speed"] = "fast"
    home.claude_log("a.jsonl", fast)
    assert savings(cli) == {"fast_tier": "5.0001"}


def test_subagents_on_the_costliest_model_are_priced_as_the_next_one_down(home, cli):
    home.claude_log(
        "a.jsonl",
        request(0, input=10, output=50_000),
        request(1, agent="a1", input=10_000, output=100_000),
        request(2, agent="a2", model="claude-small", input=10, output=100_000),
    )
    assert savings(cli) == {"subagent_model": "4.08"}
    assert "cannot tell whether" in advice(cli)["subagent_model"]["evidence"]


def test_a_run_of_failures_costs_the_requests_after_the_second(home, cli):
    rows = []
    for n, failed in enumerate([True, True, False, True, True, True, True, False]):
        rows += [
            request(n, input=1, output=10_000, tools=[(f"c{n}", "Bash")]),
            tool_result(f"c{n}", failed=failed, at=at(n + 0.5), session="s"),
        ]
    home.claude_log("a.jsonl", *rows)
    assert savings(cli) == {"failing_tools": "1.00002"}
    assert advice(cli)["failing_tools"]["requests"] == 2


def test_the_demo_is_ranked_and_fits_80_columns(cli):
    amounts = [row["saving_usd"] for row in tokenbook.report("advise", demo=True, all=True)["rows"]]
    assert amounts == sorted(amounts, reverse=True) != []
    assert max(map(len, cli.run("advise", "--demo", "--all", env={"COLUMNS": 80}).out.splitlines())) <= 80
