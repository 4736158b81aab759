"""Sonnet 4.5 costs $3 a million in, $0.30 read, $3.75 written and $15 out; GPT-5 $1.25, $0.125 and $10."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.capture.helpers import record
from tests.support.logs import codex_response, codex_session, codex_turn, pi_reply, pi_session, reply
from tokenbook import Recorder
from tokenbook.sources.exports import table

SAMPLES = Path(__file__).with_name("samples")
USAGE, COST = SAMPLES / "anthropic-usage.csv", SAMPLES / "anthropic-cost.csv"
OPENAI = "start_time,end_time,model,input_tokens,input_cached_tokens,output_tokens\n"
CENTS = "usage_date_utc,model,cost_usd\n"


@pytest.fixture(autouse=True)
def logs(home):
    counts = {"input": 100_000, "cache_read": 100_000 - 20_000, "output": 10_000, "cache_write": 20_000}
    home.claude_log(
        "a.jsonl",
        *(reply(f"m{n}", **counts, at="2026-03-10T23:30:00Z") for n in range(10)),
        reply("read", cache_read=200_000),
        reply("later", output=5, at="2026-03-15T00:00:00Z"),
    )
    gpt = codex_response("r", input=20_000, cache_read=30_000, output=2000)
    home.codex_log("rollout-a.jsonl", codex_session(), codex_turn(), gpt)
    home.env(TZ="Asia/Tokyo")


def causes(report):
    return [(row["day"], row["model"], row["cause"]) for row in report["rows"]]


def test_tokens_are_compared_by_utc_day_and_the_largest_difference_is_first(cli):
    report = cli.json("reconcile", USAGE)

    assert (report["totals"]["billed_total"], report["totals"]["total"]) == (2_381_250, 2_300_000)
    assert [row["difference"] for row in report["rows"]] == [77_000, 4250, 0]
    assert causes(report) == [
        ("2026-03-14", "claude-opus-4-5-20251101", "elsewhere"),
        ("2026-03-10", "claude-haiku-4-5-20251001", "unlogged"),
        ("2026-03-10", "claude-sonnet-4-5", None),
    ]
    assert report["totals"]["billed_usd"] is None
    assert "3.4% of the billed tokens: beyond the tolerance of 1%" in cli.run("reconcile", USAGE).out
    assert cli.totals("monthly", "--source", "claude")["total"] == 2_300_005


def test_strict_fails_beyond_the_tolerance(cli):
    assert "beyond the tolerance" in cli.run("reconcile", USAGE, "--strict", status=1).err
    cli.run("reconcile", USAGE, "--strict", "--tolerance", "3.5")


def test_filters_narrow_both_sides(cli):
    assert "agree." in cli.run("reconcile", USAGE, "--model", "sonnet", "--strict").out
    assert cli.totals("reconcile", USAGE, "--since", "2026-03-11")["billed_total"] == 77_000
    assert cli.totals("reconcile", USAGE, "--project", "none")["total"] == 0
    assert "outside the range" in cli.run("reconcile", USAGE, "--until", "2026-01", status=2).err
    assert "UTC day" in cli.run("reconcile", USAGE, "-z", "Asia/Tokyo", status=2).err


@pytest.mark.parametrize("files", [[COST], [COST, USAGE]])
def test_a_discount_and_fees(cli, files):
    rows = {row["model"]: row for row in cli.rows("reconcile", *files)}
    sonnet = rows["claude-sonnet-4-5"]

    assert (sonnet["billed_usd"], sonnet["list_usd"], sonnet["cost_usd"]) == ("5", "5.55", "5.55")
    assert (sonnet["cause"], rows[""]["cause"]) == ("price", "fees")


def test_rounding_to_the_cent_is_no_difference(cli, home):
    home.claude_log("b.jsonl", reply("small", output=300, at="2026-04-01T12:00:00Z"))  # $0.0045
    cli.run("reconcile", home.write("c.csv", CENTS + "2026-04-01,Claude Sonnet 4.5,0.00"), "--strict")


def test_one_ratio_on_every_day_is_a_price(cli, home):
    days = ("2026-04-01", "2026-04-02")
    home.claude_log("b.jsonl", *(reply(day, output=100_000, at=f"{day}T12:00:00Z") for day in days))
    bill = home.write("c.csv", CENTS + "".join(f"{day},Claude Sonnet 4.5,3.00\n" for day in days))

    assert [row["cause"] for row in cli.rows("reconcile", bill)] == ["price", "price"]


def test_openais_input_includes_its_cache(cli):
    report = cli.json("reconcile", SAMPLES / "openai-usage.csv", SAMPLES / "openai-cost.csv", "--strict")

    assert causes(report) == [("2026-03-10", "gpt-5", None)]
    assert (report["totals"]["billed_total"], report["totals"]["billed_usd"]) == (52_000, "0.04875")


@pytest.mark.parametrize(
    ("row", "cause"),
    [(",50000,30000,2000", None), ("gpt-5,50000,0,2000", "kinds"), ("gpt-5,10,0,2", "not_billed")],
)
def test_other_causes_and_an_export_without_models(cli, home, row, cause):
    (found,) = cli.rows("reconcile", home.write("u.csv", f"{OPENAI}1773100800,,{row}"))
    assert found["cause"] == cause


def test_openrouter_is_compared_with_what_went_through_it(cli, home):
    through = {"provider": "openrouter", "model": "anthropic/claude-sonnet-4.5"}
    call = pi_reply("p", input=9000, cache_write=1000, cache_read=2000, output=200, **through)
    home.pi_log("a.jsonl", pi_session(), call)
    report = cli.json("reconcile", SAMPLES / "openrouter.csv")

    assert [(row["billed_total"], row["total"]) for row in report["rows"]] == [(402_000, 0), (12_200, 12_200)]
    assert report["totals"]["billed_usd"] == "1.2676"


def test_a_captured_call_without_usage_is_the_likely_cause(cli, home):
    with Recorder(timeout=30) as recorder:
        record(recorder, {"input": 10, "output": 1})
        record(recorder, None)
    (row,) = cli.rows("reconcile", home.write("u.csv", f"{OPENAI}{datetime.now(UTC).date()},,gpt-5,30,0,2"))

    assert (row["total"], row["cause"]) == (11, "uncertain")


def test_two_exports_of_one_kind_are_refused(cli):
    assert "Give one export" in cli.run("reconcile", USAGE, USAGE, status=2).err


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffCosts\r\n\r\nUsage Date UTC;Model;Cost USD\r\n14.03.2026;x;1.250,05\r\n;;\r\nTotal;;1.250,05",
        'model,cost_usd,usage_date_utc\nx,"$1,250.05",3/14/26 11:00 PM\n',
        "usage_date_utc\tmodel\tcost_usd\n14-Mar-26\tx\t1 250,05\n",
        CENTS + '"Mar 14, 2026",x,1251.05\n' + CENTS + "46095,x,(1.00)\n",
        CENTS + "2026-03-15 01:00+02:00,x,1250.05\n03/04/2026,,0\n13/04/2026,,0\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_a_spreadsheet_saved(cli, home, text, encoding):
    rows = cli.rows("reconcile", home.write("c.csv", text.encode(encoding)), "--model", "x")
    assert [(row["day"], row["billed_usd"]) for row in rows] == [("2026-03-14", "1250.05")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CENTS + "03/04/2026,x,1", "line 2: usage_date_utc is '03/04/2026', which can be read with the day"),
        ("usage_date_utc;model;cost_usd\n2026-03-04;x;1.250", "'1.250', which can be read with a decimal"),
        (CENTS + '2026-03-04,x,1.5\n2026-03-04,x,"1,5"', "has a decimal comma, while line 2 has"),
        (CENTS + "2026-03-04,x,1,50", "line 2: it has 4 cells, and the header 3"),
        (CENTS + "2026-03-04,x", "line 2: it has 2 cells"),
        (CENTS + '2026-03-04,x,"1', "line 2: unexpected end of data"),
        (CENTS + "2026-03-04,x,#N/A", "is not an amount of dollars"),
        (CENTS + "04:04.9,x,1", "is not a date"),
        (CENTS + "2026-03-04,x,1e9999", "is not an amount of dollars"),
        (CENTS, "with no rows"),
        (OPENAI + "1773100800,,x,1.23457E+11,0,0", "is not a whole number"),
        (OPENAI + "1773100800,,x,1,2,0", "more cached tokens than input"),
        (
            OPENAI.replace("output", "other"),
            "looks like OpenAI's usage export, but line 1 lacks output_tokens.",
        ),
        ("a,b\n1,2", "is not a usage or cost export"),
        ("\n" * 101 + CENTS, "is not a usage or cost export"),
        ("PK\3\4", "Save the table as CSV"),
    ],
)
def test_a_file_that_is_unclear_is_refused(cli, home, text, message):
    assert message in cli.run("reconcile", home.write("c.csv", text), status=1).err


@pytest.mark.parametrize("over", [0, 1])
def test_the_size_of_a_file(cli, home, monkeypatch, over):
    assert table.MAX_BYTES == 256 * 2**20
    monkeypatch.setattr(table, "MAX_BYTES", 2**10)
    bill = home.write("c.csv", ("\n" * 100 + CENTS + "2026-03-04,x,1\n").ljust(2**10 + over))

    assert ("over the limit" in cli.run("reconcile", bill, status=over).err) == over


def test_a_file_that_is_not_there(cli):
    assert "Cannot read nowhere.csv: No such file" in cli.run("reconcile", "nowhere.csv", status=1).err


def test_two_exports_are_compared_on_the_days_that_both_cover(cli, home):
    cost = home.write("cost.csv", f"{CENTS}2026-03-10,Claude Sonnet 4.5,5.55\n2026-03-08,--,0.10\n")
    report = cli.json("reconcile", USAGE, cost, "--model", "sonnet")
    assert (report["since"], report["until"], report["differing"]) == ("2026-03-08", "2026-03-10", 0)
    assert "2026-03-10 to 2026-03-14 and 2026-03-08 to 2026-03-10" in cli.run("reconcile", USAGE, cost).err

    april = home.write("april.csv", f"{CENTS}2026-04-10,Claude Sonnet 4.5,5.55\n")
    assert "no day in common" in cli.run("reconcile", USAGE, april, status=2).err


@pytest.mark.parametrize("file", ["cursor/usage-events-kind.csv", "ccusage-15-daily-utc.json"])
def test_a_file_to_import_is_sent_there(cli, file):
    said = cli.run("reconcile", SAMPLES / file, status=1).err
    assert "tokenbook import" in said
    assert "OpenAI" not in said


def test_the_table_shows_whole_names_and_explains_a_cause_that_a_discount_hides(cli, home):
    dated = reply("b", output=1, model="claude-sonnet-4-5-20250929", at="2026-03-12T12:00:00Z")
    home.claude_log("b.jsonl", dated)
    out = cli.run("reconcile", COST, env={"COLUMNS": 80}).out
    assert (out.count(" sonnet-4-5 "), "…" in out) == (2, False)
    assert "list prices, before discounts: $1,255.60" in out
