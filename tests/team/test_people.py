"""People and teams in the reports of a team's database."""

from datetime import UTC, datetime

import pytest

from tests.support.logs import reply
from tests.team.fleet import over, over_databases

TEAMS = '[teams]\nWeb = ["ana", "BO", "di"]\ndata = "cy"\nnew = []\n'


@pytest.fixture
def team(route, machine):
    for name, output in {"ana": 1, "bo": 20, "cy": 300, "ed": 4000}.items():
        person = machine(name)
        person.claude_log("a.jsonl", reply(name, output=output, session=f"of-{name}"))
        route.send(person)
    route.reader.config(TEAMS)
    return route


@over_databases
def test_teams_add_up_to_the_total(team):
    assert team.by("team") == {"Web": 21, "data": 300, "": 4000}
    chosen = {"web": 21, "web,data": 321, "(none)": 4000, "new": 0}
    assert {name: team.totals("--team", name)["output"] for name in chosen} == chosen
    assert team.totals("--team", "web", "--person", "bo,cy")["output"] == 20


@over("postgres")
def test_a_name_that_stands_for_nothing_is_pointed_out(team):
    def said(name):
        return team.reader.run("monthly", "--from", team.url, "--team", name).err

    assert "In the team Web, no usage was pushed as di." in said("web")
    assert "Did you mean data?" in said("dta")
    team.reader.config("")
    assert "There are no teams yet. Add [teams] to " in said("web")


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('teams = ["ana"]', "must be a table"),
        ('[teams.web]\npeople = ["ana"]', 'write: "web" = ["ana", "bo"]'),
        ('[teams]\nweb = "ana, bo"', "teams.web in "),
        ("[teams]\nweb = [1]", "teams.web in "),
        ('[teams]\n"a,b" = []', "Name the team 'a,b'"),
        ("[teams]\nweb = []\nWeb = []", "differ only in case"),
        ('[teams]\nweb = ["ana"]\ndata = ["Ana"]', "puts Ana in both web and data"),
    ],
)
def test_a_wrong_table_is_named(home, cli, config, said):
    home.config(config)
    assert said in cli.run("config", status=1).err


@over_databases
def test_a_persons_blocks_are_placed_by_their_own_requests(route, machine):
    ana, bo = machine("ana"), machine("bo")
    # Bo's block, from 05:00 to 10:00, would take in Ana's first request.
    bo.claude_log("a.jsonl", reply("b", output=1, at="2026-03-10T05:10:00Z", session="of-bo"))
    ana.claude_log(
        "a.jsonl",
        reply("a1", model="claude-opus-4-5", output=140_000, at="2026-03-10T09:30:00Z"),
        reply("a2", model="claude-opus-4-5", output=10_000, at="2026-03-10T10:30:00Z"),
    )
    route.send(ana, bo)
    for source in (route.json("blocks", "--all", "--person", "ana"), ana.json("blocks", "--all")):
        assert [(row["start"][11:16], row["cost_usd"]) for row in source["rows"]] == [("09:00", "3.75")]


@over("postgres")
def test_a_team_has_a_budget(route, machine):
    for name in ("ana", "bo", "cy"):
        person = machine(name)
        person.claude_log(
            "a.jsonl", reply(name, model="claude-sonnet-4-5", output=100_000, at=datetime.now(UTC))
        )
        route.send(person)
    route.reader.config(f'{TEAMS}[budgets]\nweb = {{ usd = 4, team = "web" }}')
    assert [row["spent_usd"] for row in route.json("budget")["rows"]] == ["3"]


@over_databases
def test_a_session_names_its_people(route, machine):
    ana, bo = machine("ana"), machine("bo")
    ana.claude_log("a.jsonl", reply("a", output=900, session="own"), reply("b", output=1, session="handed"))
    bo.claude_log("b.jsonl", reply("c", output=20, session="handed"))
    route.send(ana, bo)

    rows = route.json("session")["rows"]
    assert [(row["session"], row["person"]) for row in rows] == [("own", "ana"), ("handed", "bo")]
    assert [(own["person"], own["output"]) for own in rows[1]["people"]] == [("bo", 20), ("ana", 1)]
    table, one, csv = (
        route.reader.run("session", *words, "--from", route.url).out for words in ([], ["handed"], ["--csv"])
    )
    assert "bo, ana" in table
    assert "By person" in one
    assert [line.rpartition(",")[2] for line in csv.splitlines()[:3]] == ["person", "ana", "bo"]
    assert "person" not in ana.run("session", "--csv").out + ana.run("session", "own").out
