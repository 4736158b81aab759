"""Sonnet 4.5's output costs $15 a million, so a request with 100,000 output tokens costs $1.50."""

from datetime import timedelta

import pytest

import tokenbook
from tests.support.clock import on_the_day
from tests.support.logs import codex_response, codex_session, codex_turn, reply


def request(clock, day=10, **more):
    return reply(f"msg {day} {clock}", output=100_000, at=on_the_day(clock, day), **more)


def placed(cli, *words):
    return [(row["start"][8:16], row["events"]) for row in cli.rows("blocks", *words)]


def test_a_block_starts_on_the_hour_and_a_request_at_its_end_starts_the_next(home, cli):
    home.claude_log("a.jsonl", *map(request, ["09:40", "13:59:59", "14:00", "20:30"]))
    assert placed(cli) == [("10T09:00", 2), ("10T14:00", 1), ("10T20:00", 1)]
    assert placed(cli, "-z", "Asia/Kolkata")[0] == ("10T14:30", 2)
    assert cli.totals("blocks") == cli.totals("monthly")


def test_each_agent_has_blocks_of_its_own(home, cli):
    home.claude_log("a.jsonl", request("09:40"))
    home.codex_log(
        "a.jsonl", codex_session(), codex_turn(), codex_response("r", input=5, at=on_the_day("11:10"))
    )
    assert [(row["source"], row["end"][11:16]) for row in cli.rows("blocks")] == [
        ("claude", "14:00"),
        ("codex", "16:00"),
    ]


def test_filters_change_what_is_counted_and_not_where_blocks_lie(home, cli):
    home.claude_log("a.jsonl", request("22:10", 9), request("01:00", cwd="/code/blog"), request("03:20"))
    assert placed(cli, "--project", "blog") == [("09T22:00", 1)]
    assert placed(cli, "--since", "2026-03-10") == [("09T22:00", 1), ("10T03:00", 1)]
    assert cli.totals("blocks", "-s", "20260310") == cli.totals("monthly", "-s", "20260310")


def test_blocks_are_followed_back_through_days_without_a_pause(home, cli):
    start = on_the_day("00:30", 1)
    home.claude_log("a.jsonl", *(reply(f"m{n}", output=1, at=start + timedelta(hours=n)) for n in range(220)))
    # March 10 begins 216 hours in, and 215 is a multiple of five.
    assert placed(cli, "--since", "2026-03-10") == [("09T23:00", 4)]


def test_the_active_block_has_a_burn_rate_and_a_projection(home, cli, set_clock):
    home.claude_log("a.jsonl", request("02:00"), request("09:20"), request("09:50"))
    set_clock("10:00")
    report = cli.json("blocks", "--active")
    (row,) = report["rows"]
    # $3 and 200,000 tokens in 30 minutes, and 240 minutes to go.
    assert (row["tokens_per_minute"], row["usd_per_hour"], row["remaining_seconds"]) == (6667, "6", 14_400)
    assert (row["projected_total"], row["projected_usd"]) == (1_800_000, "27")
    assert report["totals"]["cost_usd"] == "3"
    assert tokenbook.report("blocks", active=True)["rows"][0]["projected_usd"] == 27
    assert "$27.00" in cli.run("blocks", "-a", env={"COLUMNS": 80}).out

    set_clock("14:00")
    assert cli.rows("blocks", "--active") == []
    assert "No block is active" in cli.run("blocks", "--active").err


@pytest.mark.parametrize(("clocks", "per_hour"), [(["09:20"], None), (["09:20:00", "09:20:01"], "180")])
def test_a_moment_is_no_pace(home, cli, clocks, per_hour):
    home.claude_log("a.jsonl", *map(request, clocks))
    assert cli.rows("blocks")[0]["usd_per_hour"] == per_hour


def test_unpriced_usage_has_no_projected_cost(home, cli, set_clock):
    home.claude_log("a.jsonl", request("09:20", model="mystery"), request("09:50", model="mystery"))
    set_clock("10:00")
    (row,) = cli.rows("blocks")
    assert (row["usd_per_hour"], row["projected_usd"], row["projected_total"]) == (None, None, 1_800_000)
    assert "$0.00" not in cli.run("blocks").out


def test_many_blocks_and_a_change_of_price_within_one(home, cli):
    home.config(
        "[[prices.acme]]\ninput = 1\noutput = 1\n[[prices.acme]]\nfrom = 2026-03-10\ninput = 2\noutput = 2\n"
    )
    times = [on_the_day("23:30", 9) - timedelta(hours=6 * n) for n in range(600)] + [on_the_day("00:30")]
    home.claude_log("a.jsonl", *(reply(str(at), output=10**6, at=at, model="acme") for at in times))
    assert [row["cost_usd"] for row in cli.rows("blocks")] == ["1"] * 599 + ["3"]
