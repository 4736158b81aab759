"""What the same requests would cost on another model, and what a plan was worth."""

from datetime import UTC, datetime

import pytest

import tokenbook
from tests.support.clock import on_the_day
from tests.support.logs import codex_response, codex_session, codex_token_count, codex_turn, reply

PRICES = """
[prices.small]
input = 1
cache_read = 0.1
output = 2
[prices.large]
input = 10
cache_read = 1
output = 20
"""


def test_priced_as_gives_the_what_if_figure_beside_the_real_one(home, cli):
    home.config(PRICES)
    counts = {"input": 100_000, "cache_read": 1_000_000, "cache_write": 100_000, "output": 50_000}
    home.claude_log(
        "a.jsonl", reply("a", model="large", **counts), reply("b", model="mystery", output=500_000)
    )

    report = cli.json("monthly", "--priced-as", "small", "--by", "model")

    assert (report["priced_as"], report["unpriced_models"]) == ("small", [])
    assert {row["model"]: (row["cost_usd"], row["real_cost_usd"]) for row in report["rows"]} == {
        "large": ("0.4", "4"),
        "mystery": ("1", "0"),
    }
    total = next(
        line for line in cli.run("models", "--priced-as", "small").out.splitlines() if "Total" in line
    )
    assert total.split()[-2:] == ["~$4.00", "$1.40"]
    assert sum(row["cost_usd"] for row in tokenbook.report("events", priced_as="small")["rows"]) * 10 == 14
    assert cli.json("monthly")["priced_as"] is None


def test_priced_as_applies_the_other_models_long_context_rate_request_by_request(home, cli):
    """Gemini 2.5 Pro takes $1.25 a million up to 200K tokens, and $2.50 beyond. GPT-5 has no such step."""
    requests = (codex_response(f"r{size}", input=size) for size in (100_000, 300_000))
    home.codex_log("r.jsonl", codex_session(), codex_turn(), *requests)
    totals = cli.totals("monthly", "--priced-as", "gemini-2.5-pro")
    assert (totals["cost_usd"], totals["real_cost_usd"]) == ("0.875", "0.5")


def test_priced_as_an_unknown_model_is_a_wrong_call(cli):
    assert "claude-sonnet-4-5" in cli.run("daily", "--priced-as", "claude-sonet-4-5", status=2).err


def test_a_plan_has_a_row_for_each_cycle_and_a_31st_falls_on_a_short_months_end(home, cli, set_clock):
    set_clock("12:00", 30)
    home.config(PRICES + '[plans.max]\nsource = "claude"\nmonthly_usd = 20\nrenews_on = 31')
    days = {"2025-12-31": 1, "2026-02-27": 2, "2026-02-28": 3, "2026-03-30": 4}
    home.claude_log(
        "a.jsonl",
        *(reply(day, model="large", output=n * 10**6, at=f"{day}T08:00:00Z") for day, n in days.items()),
    )
    home.codex_log("r.jsonl", codex_session(), codex_turn(), codex_response("other", output=5))

    rows = cli.rows("plan")

    assert [(row["period"], row["until"], row["cost_usd"], row["value_ratio"]) for row in rows] == [
        ("2025-12-31", "2026-01-30", "20", 1),
        ("2026-01-31", "2026-02-27", "40", 2),
        ("2026-02-28", "2026-03-30", "140", 7),
    ]
    assert cli.rows("plan", "--last", "2") == cli.rows("plan", "--since", "2026-02-20") == rows[1:]


def limited(home):
    def reading(day, clock, percent, weekly):
        resets, week = (int(on_the_day("15:00", d).timestamp()) for d in (day, 12))
        return codex_token_count(
            at=on_the_day(clock, day), windows=[(300, percent, resets), (10_080, weekly, week)]
        )

    readings = [reading(9, "11:00", 100, 30), reading(9, "11:05", 100, 30), reading(10, "11:00", 60, 45)]
    for row in readings:
        row["payload"]["rate_limits"]["plan_type"] = "plus"
    request = codex_response("r", output=1000, at=on_the_day("11:00", 9))
    home.codex_log("r.jsonl", codex_session(), codex_turn(), request, *readings)


def test_a_cycle_has_the_peaks_of_its_limits_and_how_often_one_was_hit(home, cli, set_clock):
    set_clock("12:00")
    limited(home)
    home.config('[plans.plus]\nsource = "codex"\nmonthly_usd = 20\nrenews_on = 10')
    assert [
        (row["period"], row["peak_5h_percent"], row["peak_weekly_percent"], row["limits_hit"])
        for row in cli.rows("plan")
    ] == [("2026-02-10", 100, 30, 1), ("2026-03-10", 60, 45, 0)]


def test_with_no_plan_it_gives_lines_that_work(home, cli):
    limited(home)
    out = cli.run("plan").out
    assert "name the plan plus" in out
    home.config(out[out.index("[plans.") :])
    assert cli.rows("plan")[0]["plan"] == "codex-plus"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('source = "claude"', "monthly_usd"),
        ('source = "clod"\nmonthly_usd = 1', "plans.a.source"),
        ('source = "claude"\nmonthly_usd = 1\nrenews_on = 32', "from 1 to 31"),
        ('source = "claude"\nmonthly_usd = 1\nrenews = 3', "Did you mean renews_on"),
        ('source = "claude"\nmonthly_usd = 1\n[plans.b]\nsource = "claude"\nmonthly_usd = 2', "a and b"),
    ],
)
def test_a_mistake_in_a_plan_is_named(home, cli, text, cause):
    home.config(f"[plans.a]\n{text}")
    assert cause in cli.run("plan", status=1).err


def test_a_request_from_the_future_is_not_in_the_last_30_days(home, cli):
    home.claude_log(
        "a.jsonl",
        reply("a", output=1, at=datetime.now(UTC)),
        reply("b", output=20, at="2131-05-01T00:00:00Z"),
    )
    assert (cli.totals("daily")["output"], cli.totals("daily", "--all")["output"]) == (1, 21)
