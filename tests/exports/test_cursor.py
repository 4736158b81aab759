from pathlib import Path

import pytest

EXPORTS = sorted((Path(__file__).with_name("samples") / "cursor").iterdir())
COUNTERS = "Input (w/ Cache Write),Input (w/o Cache Write),Cache Read,Output Tokens,Total Tokens"
HEADER = f"Date,Kind,Model,{COUNTERS},Cost\n"
AT = "2026-09-14T11:00:00.250Z"


def figures(cli):
    totals = cli.totals("monthly", "--source", "cursor")
    return [totals[name] for name in ("events", "input", "cache_read", "cache_write", "output")]


@pytest.mark.parametrize("step", [1, -1])
def test_overlapping_exports_count_once(cli, step):
    for export in [*EXPORTS[::step], EXPORTS[0]]:
        cli.run("import", export)

    assert figures(cli) == [10, 18_520, 81_000, 3800, 3450]
    assert [row["total"] for row in cli.rows("daily", "--all")] == [21_100, 85_670]
    assert cli.totals("monthly")["reported_usd"] == "0.04"


def test_a_turn_that_grew_and_undoing_the_later_export(cli, home):
    early = home.write("a.csv", f"{HEADER}{AT},Included,claude-4.5-sonnet-thinking,0,0,0,1000,1000,Included")
    late = home.write("b.csv", early.read_text().replace("1000", "3000"))
    assert "Added 0 tokens; skipped 1,000" in " ".join(cli.run("import", late, early).out.split())
    assert cli.totals("monthly")["cost_usd"] == "0.045"  # At $15 a million.

    cli.run("import", "--undo", late)
    assert figures(cli) == [1, 0, 0, 0, 1000]


def test_an_export_that_a_spreadsheet_saved_is_the_same_one(cli, home):
    cli.run("import", home.write("a.csv", f"{HEADER}{AT},On-Demand,auto,0,1500,0,0,1500,0.02"))
    again = f"Usage\n{HEADER.replace(',', ';')}14.09.2026 11:00:00,250;On-Demand;auto;0;1.500;0;0;1.500;0,02"

    assert cli.rows("import", home.write("b.csv", again))[0]["tokens"] == 0
    assert len(cli.rows("import", "--list")) == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            "9/14/2026 11:00,Free,auto,0,1,0,0,1,-",
            "line 2: Date is '9/14/2026 11:00', without the milliseconds",
        ),
        (f"{AT},Free,auto,0,1,0,0,2,-", "line 2: the four counters add up to 1, but Total Tokens is '2'"),
    ],
)
def test_an_export_that_has_lost_something_is_refused(cli, home, row, message):
    assert message in cli.run("import", home.write("a.csv", HEADER + row), status=1).err


def test_cursor_is_not_called_missing(cli):
    assert [row["status"] for row in cli.rows("doctor", "--source", "cursor")] == ["by import"]
    assert "tokenbook import" in cli.run("--source", "cursor").err
