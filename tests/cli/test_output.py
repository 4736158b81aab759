import csv
import io
from decimal import Decimal

import pytest
from wcwidth import wcswidth

from tests.support.logs import ago, prompt, reply
from tokenbook.render.text import dollars, short_count

REPORTS = [
    "daily",
    "monthly --by project,branch",
    "weekly --by model",
    "session",
    "session s-1",
    "session s-1 --timeline",
    "projects",
    "models",
    "tools",
    "blocks",
    "blocks --active",
    "limits",
    "compare --by project",
    "trends --by model",
    "trends --last 400 --metric tokens",
]
HOSTILE = "=1+1\x1b[31m\x9b\x07\r\n\u202e<b>[x](y)|"


def write_log(home, name):
    where = {"at": ago(seconds=1), "session": f"s-1{name}", "cwd": f"/code/{name}", "branch": name}
    home.claude_log(
        "a.jsonl",
        prompt("u1", **where),
        reply("m1", model=name, output=5, agent=name, tools=[("t1", name)], **where),
        reply("m2", input=10**9, output=10**8, cache_read=10**11, cache_write=10**10, **where),
    )


@pytest.mark.parametrize("report", REPORTS)
@pytest.mark.parametrize(
    "name", ["shop", "日本語のとても長い名前" * 6, "cafe\u0301-" * 40], ids=["short", "wide", "long"]
)
def test_tables_fit_the_terminal(home, cli, report, name):
    write_log(home, name)
    for width in (80, 100, 160):
        lines = cli.run(*report.split(), env={"COLUMNS": width}).out.splitlines()
        assert len(lines) > 5
        assert max(map(wcswidth, lines)) <= width


@pytest.mark.parametrize("report", [*REPORTS, "events", "monthly --model nothing"])
def test_names_stay_text_in_every_format(home, cli, report):
    write_log(home, HOSTILE)
    outputs = {
        flag: cli.run(*report.split(), flag) for flag in ("--no-color", "--json", "--csv", "--markdown")
    }

    for result in outputs.values():
        assert (result.out + result.err).replace("\r\n", "").replace("\n", "").isprintable()
    cells = [cell for row in csv.reader(io.StringIO(outputs["--csv"].out)) for cell in row]
    assert not [cell for cell in cells if cell.startswith("=")]
    assert "<b>" not in outputs["--markdown"].out
    assert "[x]" not in outputs["--markdown"].out


@pytest.mark.parametrize("name", ["=SUM(A1)", "+1", "-1", "@x", "\t=x"])
def test_a_csv_cell_that_looks_like_a_formula_gets_an_apostrophe(home, cli, name):
    home.claude_log("a.jsonl", reply("m1", branch=name, output=1))
    (row,) = csv.DictReader(io.StringIO(cli.run("monthly", "--by", "branch", "--csv").out))
    assert row["branch"] == "'" + name.replace("\t", " ")


@pytest.fixture
def three_months(home):
    home.claude_log(
        "a.jsonl",
        reply("m1", at="2026-01-05T12:00:00Z", input=1234, output=200_000),
        reply("m2", at="2026-02-05T12:00:00Z", output=100_000),
        reply("m3", at="2026-02-05T12:00:00Z", output=1, model="mystery"),
        reply("m4", at="2026-03-05T12:00:00Z", output=1, model="mystery"),
    )


def test_a_table_at_80_columns(three_months, cli):
    assert cli.run("monthly", env={"COLUMNS": 80}).out == TABLE


TABLE = """\
Monthly usage  all time · UTC

                                  Cache  Cache
Month    Requests  Input  Output  write   read  Tokens  Est. cost
────────────────────────────────────────────────────────────────────────────────
2026-01         1  1.23K    200K      0      0    201K      $3.00  ━━━━━━━━━━━━━
2026-02         2      0    100K      0      0    100K     ~$1.50  ━━━━━━╸
2026-03         1      0       1      0      0       1          -
────────────────────────────────────────────────────────────────────────────────
Total           4  1.23K    300K      0      0    301K     ~$4.50

Costs are estimates at API prices, not a bill.
No price for mystery (2 requests): ~ marks a partial cost, - a missing one.
"""


def test_markdown_and_wide_tables_have_exact_figures(three_months, cli):
    row = "| 2026-01 | 1 | 1,234 | 200,000 | 0 | 0 | 201,234 | $3.00 | sonnet-4-5 |"
    assert row in cli.run("monthly", "--markdown").out
    assert "201,234" in cli.run("monthly", env={"COLUMNS": 160}).out


def test_color_follows_the_flag_then_no_color_then_force_color(three_months, cli):
    def colored(*words, **env):
        return "\x1b[" in cli.run("monthly", *words, env=env).out

    assert not colored()
    assert colored(FORCE_COLOR=1)
    assert not colored(FORCE_COLOR=1, NO_COLOR=1)
    assert colored("--color", NO_COLOR=1)


def test_output_is_utf_8_in_any_locale(three_months, cli):
    assert cli.process("monthly", env={"COLUMNS": 80, "PYTHONIOENCODING": "ascii"}).out == TABLE


def test_rounding():
    numbers = (999, 1000, 9995, 999_499, 999_500, 10**16)
    assert [short_count(number) for number in numbers] == [
        "999",
        "1.00K",
        "10.0K",
        "999K",
        "1.00M",
        "10,000T",
    ]
    amounts = ("0", "0.004", "0.125", "1234.5")
    assert [dollars(Decimal(amount)) for amount in amounts] == ["$0.00", "<$0.01", "$0.13", "$1,234.50"]
