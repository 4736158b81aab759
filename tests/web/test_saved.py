"""What a saved page holds, and what it must not."""

import json
import re
from decimal import Decimal

import pytest

import tokenbook
from tests.support.logs import codex_response, codex_session, codex_token_count, codex_turn, reply
from tests.support.permissions import is_private
from tests.team.fleet import Machine
from tests.web.dashboard import day, noon, write_history
from tokenbook.web import export


@pytest.fixture
def way():
    return "saved"


def data_of(text):
    return re.search(r'<script id="data" type="application/json">(.*?)</script>', text)[1]


@pytest.fixture
def secrets(home, cli, tmp_path):
    """`canary` in every kind of name that a page can hold."""
    where = {
        "at": noon(1),
        "session": "canary-session",
        "cwd": "/canary-user/canary-app",
        "branch": "canary/fix",
    }
    tools = [("1", "mcp__canary__query"), ("2", "canary.deploy"), ("3", "Bash")]
    home.claude_log(
        "canary.jsonl",
        reply("a", output=9000, tools=tools, **where),
        reply("b", output=1, agent="canary-helper", model="/canary/local.gguf", **where),
        reply("c", output=1, model="ft:gpt-4o:canary::1", **where),
    )
    home.codex_log(
        "rollout-canary.jsonl",
        codex_session("canary-thread", cwd="/canary-two", remote="git@canary.example:canary/two.git"),
        codex_turn(),
        codex_response("d", at=noon(1), output=100),
        codex_token_count(at=noon(1), windows=[(300, 10, int(noon(1).timestamp()) + 60)]),
    )
    home.write(".local/share/opencode/opencode-canary.db", "Not a database, so it is named as unreadable.")
    with tokenbook.Recorder() as recorder:
        labels = {"provider": "canary-gateway", "model": "canary-model", "operation": "canary_job"}
        recorder.capture(dict, metrics=lambda _: {"input": 1}, **labels)
    other = Machine(tmp_path / "other", "canary-laptop", "canary")
    other.claude_log("a.jsonl", reply("e", output=1, at=noon(1), session="canary-far", cwd="/canary-far"))
    other.run("machine", "export", tmp_path / "bundle", "--name", other.name)
    cli.run("machine", "import", tmp_path / "bundle")


@pytest.mark.parametrize("words", [(), ("--project", "canary-app"), ("--project", "canary-typo")])
def test_redaction_leaves_no_name_in_any_byte(secrets, home, cli, words):
    text = cli.run("dashboard", "--redact", "--output", "-", *words).out
    assert "canary" not in text.lower()
    assert home.path.name + "/" not in data_of(text)
    assert home.path.parent.name not in text


def test_redaction_keeps_only_the_tools_that_agents_come_with(home, cli):
    tools = [("1", "deploy_canary"), ("2", "lookup_patient"), ("3", "Bash"), ("4", "apply_patch")]
    home.claude_log("a.jsonl", reply("a", output=1, at=noon(1), tools=tools))
    home.claude_log("b.jsonl", reply("b", output=1, at=noon(1), cwd="/code/canary", session="other"))
    data = data_of(cli.run("dashboard", "--redact", "--project", "shop", "--output", "-").out)
    names = json.loads(data)["parts"]["tools"]["columns"]["tool"]["values"]
    assert sorted(names) == ["Bash", "apply_patch", "tool-1", "tool-2"]
    assert not re.search("canary|patient", data)


def test_a_redacted_page_keeps_its_figures_and_still_works(secrets, cli, dashboard):
    plain = data_of(cli.run("dashboard", "--output", "-").out)
    for kind in ("-session", "-app", "/fix", "-helper", "-laptop", "-gateway", "_job", "__query", ".db"):
        assert f"canary{kind}" in plain

    page = dashboard("--redact")
    assert page.facts()["cost"] == Decimal(cli.totals("monthly")["cost_usd"])
    assert list(page.costs("#projects"))[:2] == ["project-1", "project-2"]
    assert "the details are redacted" in page.text("#notices")
    assert {row[0] for row in page.rows("#tools")} == {"Bash", "tool-1", "tool-2"}
    assert page.select("Machine", "machine-1").facts()["tokens"] == 1
    page.click("#filters", "Clear").click("#sessions tbody", "project-1")
    assert page.text("#session-id") == "claude session-1"
    assert "claude-sonnet-4-5" in page.text("#session-steps")


def test_what_the_options_leave_out_is_not_in_the_file(home, cli, dashboard):
    write_history(home)
    words = ("--project", "shop", "--since", day(40))
    data = data_of(cli.run("dashboard", "--output", "-", *words).out)
    kept = {row["session"] for row in cli.rows("session", *words)}
    assert set(re.findall(r"(?:session|thread)-\d+", data)) == kept
    assert '"api"' not in data

    page = dashboard(*words)
    assert page.facts()["cost"] == Decimal(cli.totals("monthly", *words)["cost_usd"])
    assert "Only project shop" in page.text("#scope")


def test_timelines_are_bounded_and_a_missing_one_is_explained(home, cli, dashboard, monkeypatch):
    monkeypatch.setattr(export, "MAX_STEPS", 40)
    write_history(home)
    timelines = json.loads(data_of(cli.run("dashboard", "--output", "-").out))["parts"]["timelines"]
    assert 0 < sum(steps["length"] for _, _, steps in timelines) <= 40

    cheapest = cli.rows("session", "--top", "0")[-1]
    page = dashboard(fragment=f"session={cheapest['source']}/{cheapest['session']}")
    assert "costliest sessions only" in page.text("#session")
    assert page.facts("#session-facts")["cost"] == Decimal(cheapest["cost_usd"])


def test_a_saved_page_is_private_and_carries_the_licence(home, cli, tmp_path):
    assert "Saved" in cli.run("dashboard", "--output", tmp_path / "usage.html").err
    text = (tmp_path / "usage.html").read_text("utf-8")
    assert re.search(r"Copyright .* Chart\.js Contributors\s+Permission is hereby granted", text)
    assert is_private(tmp_path / "usage.html")


def test_a_failure_leaves_an_earlier_file_as_it_was(home, cli):
    earlier = home.write("usage.html", "earlier")
    assert "Unknown source" in cli.run("dashboard", "-o", earlier, "--source", "cluade", status=2).err
    assert earlier.read_text() == "earlier"
    assert "Cannot write" in cli.run("dashboard", "-o", home.path / "no" / "such.html", status=1).err
