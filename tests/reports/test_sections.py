"""`--by` on the reports that are not by period. Each kind of usage has its own power of ten."""

import csv

import pytest

import tokenbook
from tests.support.logs import ago, codex_response, codex_session, codex_token_count, codex_turn, reply

SETTINGS = """
[accounts.work]
codex = "~/.codex"
[clients.acme]
projects = ["shop"]
[plans.max]
source = "claude"
monthly_usd = 100
"""
REPORTS = ("session", "projects", "models", "tools", "blocks", "limits", "advise", "plan")


@pytest.fixture(autouse=True)
def usage(home):
    home.config(SETTINGS)
    at = ago(hours=30)
    for name, output, project in (("a", 1, "shop"), ("b", 10, "api")):
        where = {"session": name, "cwd": f"/code/{project}", "at": at}
        home.claude_log(f"{name}.jsonl", reply(name, output=output, tools=[(name, "Bash")], **where))
    home.codex_log(
        "c.jsonl",
        codex_session("c", at=at, cwd="/code/shop"),
        codex_turn(at=at),
        codex_response("c", at=at, output=100),
        codex_token_count(at=at, windows=[(300, 40, int(at.timestamp()) + 3600)]),
    )


def test_each_project_stands_under_each_account(cli):
    report = cli.json("projects", "--by", "account")
    assert [(row["account"], row["project"], row["output"]) for row in report["rows"]] == [
        ("work", "shop", 100),
        ("default", "api", 10),
        ("default", "shop", 1),
    ]
    assert [(one["account"], one["totals"]["output"]) for one in report["sections"]] == [
        ("work", 100),
        ("default", 11),
    ]
    assert report["totals"]["output"] == 111


@pytest.mark.parametrize("report", REPORTS)
@pytest.mark.parametrize(("dimension", "names"), [("account", {"work", "default"}), ("client", {"acme", ""})])
def test_a_section_is_what_its_filter_gives(cli, report, dimension, names):
    whole = cli.json(report, "--by", dimension)
    assert {section[dimension] for section in whole["sections"]} == names
    assert whole["totals"] == cli.totals(report)
    for section in whole["sections"]:
        name = section[dimension]
        alone = cli.json(report, f"--{dimension}", name or "(none)")
        assert section["totals"] == alone["totals"]
        own = [row for row in whole["rows"] if row[dimension] == name]
        assert own == [{**row, dimension: name} for row in alone["rows"]]
    assert f" by {dimension} " in cli.run(report, "--by", dimension).out


def test_a_filter_still_holds(cli):
    rows = cli.rows("session", "--by", "client", "--project", "api,shop", "--account", "default")
    assert [(row["client"], row["output"]) for row in rows] == [("", 10), ("acme", 1)]
    assert [row["output"] for row in cli.rows("models", "--by", "client", "--project", "api")] == [10]


def test_top_counts_in_each_section(cli):
    table = cli.run("session", "--by", "account", "--top", "1").out
    assert table.index("Account work") < table.index("Account default") < table.index("Showing 1 of 2")
    assert table.count("Showing") == table.count("Costs are estimates") == 1

    done = cli.run("session", "--by", "account", "--top", "1", "--csv")
    rows = csv.DictReader(done.out.splitlines())
    assert [(row["account"], row["output"]) for row in rows] == [("work", "100"), ("default", "10")]
    assert "Rows left out: 1." in done.err


def test_the_library_takes_it_too():
    rows = tokenbook.report("tools", by="client")["rows"]
    assert {row["client"]: row["calls"] for row in rows} == {"acme": 1, "": 1}


@pytest.mark.parametrize("by", ["project", "account,client"])
def test_what_has_many_names_is_refused(cli, by):
    assert "--by takes one of source, machine, account" in cli.run("models", "--by", by, status=2).err
