import logging
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import pytest

import tokenbook
from tests.support.logs import ago, codex_response, codex_session, codex_turn, pi_reply, pi_session, reply

MILLION = 1_000_000


def outputs(rows):
    return {row["period"]: row["output"] for row in rows}


def test_totals_keep_reported_estimated_and_unpriced_apart(home, cli):
    home.config("[prices.ours]\ninput = 2\noutput = 10\ncache_read = 0.5\ncache_write = 4\n")
    home.claude_log(
        "a.jsonl",
        reply("m1", model="ours", input=1000, output=100, cache_read=2000, cache_write=500),
        reply("m2", model="mystery", input=7, output=3),
    )
    home.pi_log("b.jsonl", pi_session(), pi_reply("p1", input=5, output=5, cost=0.25, reported=True))

    report = cli.json("monthly")

    assert report["totals"] == {
        "events": 3,
        "input": 1012,
        "cache_read": 2000,
        "cache_write": 500,
        "output": 108,
        "reasoning": 0,
        "total": 3620,
        "cost_usd": "0.256",
        "reported_usd": "0.25",
        "estimated_usd": "0.006",
        "unpriced_events": 1,
    }
    assert (report["schema"], report["report"], report["timezone"]) == (1, "monthly", "UTC")
    assert report["unpriced_models"] == ["mystery"]
    assert [model["model"] for model in report["rows"][0]["models"]] == [
        "claude-sonnet-4-5",
        "ours",
        "mystery",
    ]


def test_tiny_amounts_are_written_without_an_exponent(home, cli):
    home.config("[prices.ours]\ninput = 0.01\noutput = 1\n")
    home.claude_log("a.jsonl", reply("m1", model="ours", input=1))
    assert cli.totals("monthly")["cost_usd"] == "0.00000001"
    assert ",0.00000001," in cli.run("monthly", "--csv").out


def test_a_day_of_23_hours_ends_at_local_midnight(home, cli):
    times = ("2026-03-08T04:59:59Z", "2026-03-08T05:00:00Z", "2026-03-09T03:59:59Z", "2026-03-09T04:00:00Z")
    home.claude_log("a.jsonl", *(reply(at, at=at, output=10**place) for place, at in enumerate(times)))
    zone = ("-z", "America/New_York")

    assert outputs(cli.rows("daily", "--all", *zone)) == {
        "2026-03-07": 1,
        "2026-03-08": 110,
        "2026-03-09": 1000,
    }
    assert cli.totals("daily", "-s", "20260308", "-u", "2026-03-08", *zone)["output"] == 110


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Santiago"])
@pytest.mark.parametrize("system", [False, True])
def test_periods_and_dated_prices_agree_with_a_sum_event_by_event(home, cli, zone, system):
    changes = {date(2019, 1, 1): 1, date(2025, 6, 1): 2, (ago(days=40)).date(): 5}
    home.config(
        "".join(f"[[prices.m]]\nfrom = {day}\ninput = 0\noutput = {n}\n" for day, n in changes.items())
    )
    random = Random(zone)
    times = [ago(days=random.uniform(*days)) for days in [(-70, 100), (0, 2400)] for _ in range(200)]
    for day in list(changes)[1:]:
        times += [datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(seconds=s) for s in (-1, 0)]
    home.claude_log(
        "a.jsonl", *(reply(f"m{n}", at=at, model="m", output=MILLION) for n, at in enumerate(times))
    )
    if system:
        home.env(TZ=zone)
    labels = {
        "daily": str,
        "weekly": lambda day: str(day - timedelta(day.weekday())),
        "monthly": lambda day: str(day)[:7],
    }

    for command, label in labels.items():
        expected = Counter()
        for at in times:
            expected[label(at.astimezone(ZoneInfo(zone)).date())] += max(
                dollars for day, dollars in changes.items() if day <= at.date()
            )
        rows = cli.rows(command, "--all", *([] if system else ["-z", zone]))
        assert [(row["period"], int(row["cost_usd"])) for row in rows] == sorted(expected.items())
    for command in ("session", "projects", "models"):
        assert cli.totals(command)["cost_usd"] == str(expected.total())


def test_a_price_that_depends_on_the_hour_is_summed_as_single_events_are(home, cli):
    hours = [f"2026-09-01T{hour:02}:10:00Z" for hour in range(24)]
    replies = (
        pi_reply(at, at=at, model="deepseek-v4-pro", provider="deepseek", output=MILLION) for at in hours
    )
    home.pi_log("a.jsonl", pi_session(), *replies)
    costs = [Decimal(row["cost_usd"]) for row in cli.rows("events")]

    assert len(set(costs)) == 2
    for command in ("daily", "monthly", "models"):
        assert Decimal(cli.totals(command, "--all")["cost_usd"]) == sum(costs)


def test_default_ranges_and_last(home, cli):
    days = {0: 1, 29: 10, 30: 100, 400: 1000}
    home.claude_log("a.jsonl", *(reply(f"m{n}", at=ago(days=back), output=n) for back, n in days.items()))

    assert cli.totals()["output"] == 11
    assert cli.totals("weekly")["output"] == 111
    assert cli.totals("monthly")["output"] == cli.totals("daily", "--all")["output"] == 1111
    assert cli.totals("daily", "--last", 1)["output"] == cli.totals("weekly", "--last", 1)["output"] == 1
    assert cli.totals("daily", "--until", ago(days=30).date())["output"] == 1100
    assert cli.totals("daily", "--until", ago(days=29).date(), "--last", 2)["output"] == 110
    assert cli.totals("monthly", "--last", 10**9)["output"] == 1111
    assert cli.totals("monthly", "-s", "0001-01-01", "-u", "9999-12-31")["output"] == 1111
    assert cli.totals("monthly", "-u", "1960-01-01")["output"] == 0
    assert "last 30 days" in cli.run().out
    assert "last 12 weeks" in cli.run("weekly").out


def test_the_week_can_start_on_sunday(home, cli):
    home.claude_log("a.jsonl", reply("m1", at="2026-03-08T12:00:00Z", output=1))
    assert outputs(cli.rows("weekly", "--all")) == {"2026-03-02": 1}
    home.config('[reports]\nweek_start = "Sunday"\n')
    assert outputs(cli.rows("weekly", "--all")) == {"2026-03-08": 1}


def test_by_project_and_branch_is_a_statement(home, cli):
    home.claude_log(
        "a.jsonl",
        reply("m1", output=100_000, cwd="/code/shop", branch="main"),
        reply("m2", output=200_000, cwd="/code/shop", branch="cart"),
        reply("m3", output=300_000, cwd="/code/blog", branch="main", at="2026-04-01T00:00:00Z"),
    )
    lines = cli.run("monthly", "--by", "project,branch", "--csv").out.split("\r\n")

    assert lines == [
        "period,project,branch,events,input,cache_read,cache_write,output,reasoning,total,"
        "cost_usd,reported_usd,estimated_usd,unpriced_events,models",
        "2026-03,shop,cart,1,0,0,0,200000,0,200000,3,0,3,0,claude-sonnet-4-5",
        "2026-03,shop,main,1,0,0,0,100000,0,100000,1.5,0,1.5,0,claude-sonnet-4-5",
        "2026-04,blog,main,1,0,0,0,300000,0,300000,4.5,0,4.5,0,claude-sonnet-4-5",
        "",
    ]


@pytest.fixture
def mixed(home):
    home.claude_log(
        "a.jsonl",
        reply("m1", output=1, model="claude-opus-4-5", cwd="/code/api"),
        reply("m2", output=10, model="claude-sonnet-4-5", cwd="/code/api-docs", branch="main-2"),
    )
    mini = codex_turn("t2", model="gpt-5-mini"), codex_response("r2", output=1000)
    home.codex_log("b.jsonl", codex_session(), codex_turn(), codex_response("r1", output=100), *mini)


@pytest.mark.parametrize(
    ("words", "output"),
    [
        ("--source codex", 1100),
        ("--source Claude,codex", 1111),
        ("--provider anthropic", 11),
        ("--model gpt-5", 100),
        ("--model GPT", 1100),
        ("--model opus --model mini", 1001),
        ("--project api", 1),
        ("--project doc", 10),
        ("--project /code/shop", 1100),
        ("--branch main", 1101),
        ("--branch main --source claude", 1),
    ],
)
def test_filters(mixed, cli, words, output):
    assert cli.totals("monthly", *words.split())["output"] == output


def test_a_filter_that_matches_nothing_says_so_and_suggests_near_names(mixed, cli):
    assert (
        "No model matches 'sonet'. Did you mean claude-sonnet-4-5?"
        in cli.run("monthly", "--model", "sonet").err
    )
    assert "Did you mean shop?" in cli.run("monthly", "--project", "shpo").err
    assert "No model matches 'zzz'" in cli.run("monthly", "--model", "opus,zzz").err
    assert (
        "all of these filters"
        in cli.run("monthly", "--model", "opus", "--source", "claude", "--branch", "main-2").err
    )
    assert cli.totals("monthly", "--model", "sonet")["events"] == 0


def test_an_empty_range_says_where_the_usage_is(mixed, cli):
    assert "There is some on 2026-03-10" in cli.run("daily", "--since", "2026-04-01").err


def test_the_library_gives_the_values_of_the_command(mixed, cli, caplog):
    report = tokenbook.report("monthly", since=date(2026, 1, 1), by="source", model=["opus", "gpt-5"])

    assert [(row["source"], row["output"]) for row in report["rows"]] == [("codex", 100), ("claude", 1)]
    assert report["totals"]["cost_usd"] == Decimal("0.001025")
    assert report.keys() == cli.json("monthly").keys()
    with caplog.at_level(logging.INFO, "tokenbook"):
        tokenbook.report("monthly", model="sonet")
    assert "No model matches" in caplog.text
    with pytest.raises(tokenbook.UsageError, match="Did you mean since"):
        tokenbook.report("monthly", sinse="2026-01-01")
    with pytest.raises(tokenbook.UsageError, match="Did you mean monthly"):
        tokenbook.report("montly")
