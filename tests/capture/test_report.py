"""`recorder.report`, `tokenbook calls` and the source `app`."""

import json
import random
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from tests.capture.helpers import on_both, on_postgres, record
from tests.support.logs import reply
from tests.support.postgres import PASSWORD
from tokenbook import UsageError
from tokenbook.capture import reading
from tokenbook.capture.sums import BANDS
from tokenbook.pricing import Prices

ROOT = Path(__file__).parents[2]
MILLION = {"input": 1_000_000, "requests": 10}


def ns(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()) * 10**9


@pytest.fixture
def at(monkeypatch, recorder):
    """Records one call at a time in UTC, or in Unix nanoseconds."""

    def at(when, *details, **labels):
        with monkeypatch.context() as patch:
            patch.setattr(
                "tokenbook.capture.rows.time_ns", lambda: ns(when) if isinstance(when, str) else when
            )
            record(recorder, *details, **labels)

    return at


def leave_pending(recorder, model="gpt-5"):
    recorder.capture(lambda: None, metrics=lambda _: 1 / 0, provider="openai", model=model, operation="chat")


@on_both
def test_the_start_is_inclusive_and_the_end_exclusive_to_the_nanosecond(recorder, at):
    moment = ns("2026-03-01T12:00:07") + 5000
    at(moment, {"output": 1})

    def counted(start, end):
        return recorder.report(start, end)["totals"]["events"]

    assert counted(moment, moment + 1) == counted(moment - 1, None) == 1
    assert counted(moment + 1, None) == counted(None, moment) == counted(moment - 1, moment) == 0
    assert counted("2026-03-01T12:00:07.000005Z", "2026-03-01T13:00:07.000005001+01:00") == 1
    assert counted("2026-03-01T12:00:07.000005001Z", None) == 0
    assert counted(date(2026, 3, 1), datetime.max.replace(tzinfo=UTC)) == 1


@pytest.mark.parametrize(
    "bounds",
    [(datetime(2026, 1, 1), None), (1_790_000_000, None), ("soon", None), ("2026-02-01", "2026-01-01")],  # noqa: DTZ001
)
def test_an_ambiguous_range_is_refused(recorder, bounds):
    with pytest.raises(UsageError, match="start"):
        recorder.report(*bounds)


@on_both
def test_any_range_adds_up_just_the_calls_in_it(recorder, at, monkeypatch):
    monkeypatch.setattr(reading, "_PAGE", 2)
    chance, base, step = random.Random(4), ns("2026-03-01"), 300 * 10**9
    times = [base + chance.randrange(0, 900, chance.choice((1, 3, 288))) * step for _ in range(60)]
    for number, moment in enumerate(times):
        at(moment, {"output": 2 ** (number % 30)})
    for _ in range(30):
        start, end = sorted(chance.choice(times) + chance.choice((0, 0, 1, -step, 290 * step)) for _ in "ab")
        expected = sum(2 ** (number % 30) for number, moment in enumerate(times) if start <= moment < end)
        assert recorder.report(start, end)["totals"]["output"] == expected


@on_both
def test_one_snapshot_serves_the_whole_report(recorder, monkeypatch):
    record(recorder, {"output": 1})
    pending = reading.Snapshot.pending
    monkeypatch.setattr(
        reading.Snapshot, "pending", lambda *range: leave_pending(recorder) or pending(*range)
    )
    assert recorder.report()["totals"]["events"] == 1


@on_both
def test_reported_estimated_and_unpriced_stay_apart(recorder, cli):
    record(recorder, {"input": 1000, "output": 100})  # At $1.25 and $10 a million.
    record(recorder, {"input": 5, "reported_usd": "0.100000000001"}, "grok-4", "xai")
    record(recorder, {"input": 7}, "in-house")
    record(recorder, None)
    leave_pending(recorder)
    with pytest.raises(ZeroDivisionError):
        recorder.capture(lambda: 1 / 0, provider="openai", model="gpt-5", operation="chat")

    report = cli.json("calls")
    expected = {
        "events": 6, "input": 1012, "reported_usd": "0.100000000001", "estimated_usd": "0.00225",
        "cost_usd": "0.102250000001", "unpriced_events": 2, "without_usage": 1, "succeeded": 4, "failed": 1,
        "pending": 1, "uncertain": 1, "sessions": 0,
    }  # fmt: skip
    assert {name: report["totals"][name] for name in expected} == expected
    assert report["unpriced_models"] == ["in-house"]
    assert len(report["incomplete"]) == 2
    table = " ".join(cli.run("calls", "--strict", status=1).out.split())
    assert "Coverage began" in table
    assert "not an invoice" in table
    assert cli.totals("calls", "--model", "grok")["events"] == 1
    assert len(cli.run("calls", "--csv").out.splitlines()) == 4


@on_both
def test_huge_sums_stay_exact(recorder):
    for _ in range(11):
        record(recorder, {"input": 10**12 - 1, "reported_usd": "999999.999999999999"})
    totals = recorder.report()["totals"]
    assert (totals["input"], totals["cost_usd"]) == (11 * 10**12 - 11, Decimal("10999999.999999999989"))


@on_both
def test_a_call_in_several_groups_counts_once(recorder, cli):
    for models in (["gpt-5", "own-1", "own-2"], ["gpt-5", "own-1", "own-2"], ["own-1", "gpt-5"], ["gpt-5"]):
        record(recorder, [{"model": model, "output": 1} for model in models])
    report = recorder.report()
    assert {row["model"]: row["events"] for row in report["rows"]} == {"gpt-5": 4, "own-1": 3, "own-2": 2}
    assert [report["totals"][name] for name in ("events", "unpriced_events", "output")] == [4, 3, 9]


def test_200_groups_are_shown_and_the_totals_cover_all(recorder, cli):
    for number in range(205):
        record(recorder, {"output": number}, f"model-{number}")
    report = recorder.report()
    assert (len(report["rows"]), report["omitted_groups"], report["rows"][0]["model"]) == (
        200,
        5,
        "model-204",
    )
    assert (report["totals"]["events"], report["totals"]["output"]) == (205, 204 * 205 // 2)
    assert "5 smaller groups" in cli.run("calls").out


def test_the_stored_bands_are_those_of_the_price_table(home):
    assert set(Prices().bands) <= set(BANDS)


@on_both
def test_each_call_is_priced_by_its_own_prompt_size_and_time(recorder, at, cli):
    for size in (272_000, 272_001):
        at("2026-09-01", {"input": size}, "gpt-5.5")
    for day in ("2026-02-20", "2026-04-01"):
        at(day, {"input": 300_000}, "claude-opus-4-6", "anthropic")
    costs = {row["model"]: row["cost_usd"] for row in recorder.report()["rows"]}
    assert costs == {"gpt-5.5": Decimal("1.36") + Decimal("2.72001"), "claude-opus-4-6": Decimal("4.5")}
    assert cli.totals("models")["cost_usd"] == "8.58001"


def test_a_local_day_on_which_a_price_changes_has_both_prices(at, cli):
    # $10 for a million tokens of a long prompt until 13 March in UTC, which began at 20:00 in New York.
    for time in ("12T03:59", "12T04:00", "12T23:59", "13T00:00", "13T03:59", "13T04:00", "20T12:00"):
        at(f"2026-03-{time}", {"input": 300_000}, "claude-opus-4-6", "anthropic")

    rows = cli.rows("daily", "--all", "-z", "America/New_York")

    assert {row["period"][-2:]: row["cost_usd"] for row in rows} == {
        "11": "3",
        "12": "9",
        "13": "1.5",
        "20": "1.5",
    }


@on_both
def test_a_price_that_follows_the_clock_is_applied_hour_by_hour(recorder, at):
    for day in ("2026-09-01", "2026-09-02"):
        for time in ("00:59", "01:00", "03:59", "04:00", "12:00"):
            at(f"{day}T{time}", MILLION, "deepseek-flash", "deepseek")
    # $0.30 from 01:00 to 04:00, and $0.15 at the other times here.
    assert recorder.report()["totals"]["cost_usd"] == 2 * (2 * Decimal("0.3") + 3 * Decimal("0.15"))


@on_both
def test_a_threshold_of_your_own_is_honoured(recorder, at, home, cli):
    home.config("[prices.own]\ninput = 1\noutput = 1\nlong_context = { above = 1500, input = 2, output = 2 }")
    for size in (1000, 2000):
        at("2026-09-01", {"input": size}, "own")
    assert cli.totals("calls")["cost_usd"] == cli.totals("monthly")["cost_usd"] == "0.005"


@on_both
def test_the_public_report_holds_only_aggregates_and_published_names(recorder, cli):
    record(recorder, {"input": 1000}, "gpt-5-2025-08-07", operation="private-feature")
    record(recorder, {"input": 10}, "ft:gpt-4o-2024-08-06:private::abc")
    record(recorder, {"input": 1}, "private-model", "private-gateway")

    report = recorder.report(public=True)
    assert (report["rows"][0]["model"], report["rows"][-1]["model"]) == ("gpt-5", "other")
    assert report["totals"]["cost_usd"] == recorder.report()["totals"]["cost_usd"]
    for part in (report, report["totals"], report["rows"], report["rows"][0]):
        with pytest.raises(TypeError):
            part[0] = 1
    printed = [
        cli.run("calls", "--public", *flag).out for flag in ([], ["--json"], ["--csv"], ["--model=private"])
    ]
    assert not re.search(
        r"private|[0-9a-f]{8}-[0-9a-f]{4}|calls\.db|127\.0", "".join([repr(report), *printed])
    )
    assert json.loads(printed[1])["totals"]["input"] == 1011


def test_reading_creates_nothing(cli, location):
    result = cli.run("calls", "--json")
    assert json.loads(result.out)["coverage_began"] is None
    assert "Nothing has been recorded" in result.err
    assert not Path(location).parent.exists()


@on_both
def test_calls_are_the_source_app(recorder, at, home, cli):
    home.claude_log("a.jsonl", reply("msg_1", output=900))
    at("2026-03-28T22:50", MILLION)
    at("2026-03-29T22:10", {"images": 2}, "grok-imagine-image", "xai")  # After the clocks went forward.
    at("2026-03-29T22:10", {"output": 5}, "in-house")

    def days(*flags):
        rows = cli.rows("daily", "--all", "--source", "app", *flags)
        return [(row["period"], row["events"], row["cost_usd"], row["unpriced_events"]) for row in rows]

    assert days() == [("2026-03-28", 1, "1.25", 0), ("2026-03-29", 2, "0.04", 1)]
    assert days("-z", "Europe/Berlin") == [("2026-03-28", 1, "1.25", 0), ("2026-03-30", 2, "0.04", 1)]
    assert days("--provider", "xai") == days("--model", "imagine") == [("2026-03-29", 1, "0.04", 0)]
    assert cli.totals("monthly")["output"] == 905
    assert cli.totals("monthly", env={"TOKENBOOK_STORE": 0})["output"] == 905
    assert cli.totals("monthly", "--source", "claude")["output"] == 900
    assert cli.totals("calls", "-s", "2026-03-30", "-z", "Europe/Berlin")["events"] == 2


@on_both
def test_weeks_and_months_begin_at_local_midnight(at, cli):
    at("2026-03-31T21:59", {"output": 1})
    at("2026-03-31T22:00", {"output": 10})  # Midnight in Berlin, on summer time since the 29th.
    at("2026-04-01T03:59", {"output": 100})
    at("2026-04-15T12:00", {"output": 1000})
    at("2026-04-30T18:15", {"output": 10_000})  # Midnight in Kathmandu.

    def outputs(*words):
        return {row["period"]: row["output"] for row in cli.rows(*words, "--all")}

    assert outputs("monthly", "-z", "Europe/Berlin") == {"2026-03": 1, "2026-04": 11_110}
    assert outputs("monthly", "-z", "America/New_York") == {"2026-03": 111, "2026-04": 11_000}
    assert outputs("monthly", "-z", "Asia/Kathmandu") == {"2026-04": 1111, "2026-05": 10_000}
    assert outputs("weekly", "-z", "Europe/Berlin") == {
        "2026-03-30": 111,
        "2026-04-13": 1000,
        "2026-04-27": 10_000,
    }
    assert (
        cli.totals("monthly", "-z", "Europe/Berlin", "-s", "2026-04-01", "-u", "2026-04-15")["output"] == 1110
    )


@on_both
def test_events_lists_captured_calls_among_the_logged_ones(recorder, at, home, cli):
    home.claude_log("a.jsonl", reply("msg_1", output=1000, at="2026-03-10T12:00:00Z"))
    at("2026-03-10T13:00", {"images": 2}, "grok-imagine-image", "xai")
    at("2026-03-10T11:00", MILLION)
    at("2026-03-10T14:00", {"output": 5}, "in-house")

    report = cli.json("events")
    assert [(row["source"], row["time"][11:16], row.get("cost_usd")) for row in report["rows"]] == [
        ("app", "11:00", "1.25"),
        ("claude", "12:00", "0.015"),
        ("app", "13:00", "0.04"),
        ("app", "14:00", None),
    ]
    assert not any("tier" in row for row in report["rows"])
    assert (report["totals"], report["incomplete"]) == (cli.totals("monthly"), [])
    assert [row["model"] for row in cli.rows("events", "--provider", "xai")] == ["grok-imagine-image"]
    assert [row["source"] for row in cli.rows("events", "--project", "shop")] == ["claude"]


def test_captured_calls_are_in_no_block_but_in_the_total(recorder, at, home, cli):
    home.claude_log("a.jsonl", reply("msg_1", output=1000))
    at("2026-03-10T12:00", MILLION)
    report = cli.json("blocks")
    assert [row["source"] for row in report["rows"]] == ["claude"]
    assert (report["totals"]["cost_usd"], report["captured"]["cost_usd"]) == ("1.265", "1.25")
    assert "includes 1 captured call ($1.25)" in cli.run("blocks").out
    assert cli.totals("blocks", "--source", "claude")["cost_usd"] == "0.015"
    assert "have no blocks" in cli.run("blocks", "--source", "app").err


def test_a_period_report_says_when_calls_in_its_range_lack_usage(recorder, cli):
    leave_pending(recorder)
    assert "1 captured call" in cli.json("monthly")["incomplete"][0]
    assert cli.json("monthly", "--until", "2026-01-01")["incomplete"] == []


@on_postgres
def test_an_unreachable_database_makes_the_totals_incomplete(location, postgres, home, cli):
    home.claude_log("a.jsonl", reply("msg_1", output=900))
    with postgres.stopped():
        report, error = cli.json("monthly"), cli.run("calls", status=1).err
    assert report["totals"]["output"] == 900
    assert "Captured calls could not be read" in report["incomplete"][0]
    assert PASSWORD not in error + report["incomplete"][0]


def test_without_a_capture_database_nothing_of_capture_is_imported(home):
    script = "import sys; from tokenbook.cli import main; main(['monthly']); print(sorted(sys.modules))"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "tokenbook.reports.engine.opening" in modules
    assert "tokenbook.capture" not in modules


@on_both
def test_the_example_app_runs(location, cli):
    example = [sys.executable, ROOT / "examples" / "capture_app.py"]
    printed = subprocess.run(example, capture_output=True, text=True, check=True).stdout
    assert "3 calls" in printed
    assert cli.totals("calls")["succeeded"] == 3
