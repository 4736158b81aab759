"""Comparisons, trends and the budget."""

import time
from datetime import UTC, datetime

import pytest

from tests.support.logs import reply


@pytest.fixture
def spend(home, monkeypatch):
    """It is 30 March 2026, and `spend({day: dollars})` writes a log."""
    monkeypatch.setattr(time, "time", datetime(2026, 3, 30, 18, tzinfo=UTC).timestamp)
    home.config("[prices.m]\ninput = 0\noutput = 1\n[budget]\nmonthly_usd = 100\n")

    def write(days, name="shop"):
        rows = (
            reply(
                name + day,
                at=f"2026-{day}T12:00:00Z",
                model="m",
                output=round(usd * 10**6),
                cwd=f"/code/{name}",
            )
            for day, usd in days.items()
        )
        home.claude_log(f"{name}.jsonl", *rows)

    return write


def change(row):
    return row["current"], row["baseline"], row["difference"], row["percent"]


def test_this_month_is_compared_with_the_same_days_of_the_last(spend, cli):
    spend({"01-31": 500, "02-01": 10, "02-28": 10, "03-01": 25})
    spend({"03-30": 5}, "blog")
    report = cli.json("compare", "--by", "project")
    rows = {row["metric"]: change(row) for row in report["rows"]}

    assert (report["since"], report["until"]) == ("2026-03-01", "2026-03-30")
    assert (report["baseline"]["since"], report["baseline"]["until"]) == ("2026-02-01", "2026-02-28")
    assert rows["cost_usd"] == ("30", "20", "10", 50)
    assert rows["active_days"] == (2, 2, 0, 0)
    assert rows["input"] == (0, 0, 0, 0)
    assert [(row["project"], *change(row)) for row in report["costs"]] == [
        ("shop", "25", "20", "5", 25),
        ("blog", "5", "0", "5", None),
    ]
    assert "cost_usd,blog,5,0,5,\r\n" in cli.run("compare", "--by", "project", "--csv").out


@pytest.mark.parametrize(
    ("words", "baseline"),
    [
        ("--last 7", ("2026-03-17", "2026-03-23")),
        ("-s 2026-03-01 -u 2026-03-03", ("2026-02-26", "2026-02-28")),
        ("-u 2026-02-10", ("2026-01-01", "2026-01-10")),
        ("--last 7 --baseline-since 2026-01-01", ("2026-01-01", "2026-01-07")),
        ("--baseline-since 2025-03-01 --baseline-until 2025-03-31", ("2025-03-01", "2025-03-31")),
    ],
)
def test_baselines(spend, cli, words, baseline):
    found = cli.json("compare", *words.split())["baseline"]
    assert (found["since"], found["until"]) == baseline


def test_trends_fill_empty_days_and_find_spikes(spend, cli):
    spend({"03-02": 2, "03-03": 4, "03-04": 4, "03-10": 11.99, "03-24": 12, "03-25": 2.01, "03-30": 3})
    report = cli.json("trends")

    assert [row["value"] for row in report["rows"]][:5] == ["0", "2", "4", "4", "0"]
    assert len(report["rows"]) == 30
    summary = report["summary"]
    assert (summary["mean"], summary["peak"], summary["spikes"]) == ("1.3", "2026-03-24", ["2026-03-24"])
    assert (report["today"]["cost_usd"], report["last_7_days"]["cost_usd"]) == ("3", "17.01")


def test_a_cheap_day_is_never_a_spike(spend, cli):
    spend({"03-02": 0.01, "03-03": 0.01, "03-04": 0.99})
    assert cli.json("trends")["summary"]["spikes"] == []


def test_the_budget_is_projected_from_the_whole_month_whatever_the_range(spend, cli):
    spend({"02-28": 50, "03-01": 90, "03-30": 30})
    month = cli.json("trends", "--last", 2)["month"]

    assert (month["cost_usd"], month["projected_usd"], month["budget_usd"]) == ("120", "124", "100")
    table = cli.run("trends").out
    assert "Of the $100.00 budget" in table
    assert "124%" in table


def test_a_line_for_each_project(spend, cli):
    spend({"03-29": 2})
    spend({"03-30": 5}, "blog")
    series = cli.json("trends", "--last", 2, "--by", "project")["series"]
    assert [(line["project"], line["values"]) for line in series] == [
        ("blog", ["0", "5"]),
        ("shop", ["2", "0"]),
    ]


def test_active_hours_cap_gaps_count_parallel_time_once_and_split_at_midnight(home, cli):
    sessions = {
        "a": ("10T12:00", "10T12:03", "10T13:00"),  # 12:00 to 12:08.
        "b": ("10T12:06", "10T12:10"),  # Two minutes more.
        "c": ("10T23:58", "11T00:03"),
    }
    for session, times in sessions.items():
        rows = (reply(session + at, at=f"2026-03-{at}:00Z", session=session, output=1) for at in times)
        home.claude_log(f"{session}.jsonl", *rows)

    report = cli.json("trends", "--metric", "hours", "-s", "20260310", "-u", "20260311", "--by", "branch")
    assert [row["value"] for row in report["rows"]] == report["series"][0]["values"] == [12 / 60, 3 / 60]
