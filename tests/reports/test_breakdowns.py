"""Sessions, timelines, projects, models and events."""

import csv
import io
import json
import shutil
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tokenbook
from tests.support.logs import (
    codex_response,
    codex_session,
    codex_turn,
    pi_reply,
    pi_session,
    prompt,
    reply,
    tool_result,
)
from tokenbook.reports.engine.project_names import identify
from tokenbook.reports.engine.values import COUNTED


def at(time):
    return f"2026-03-10T{time}Z"


@pytest.fixture
def work(home):
    """Sonnet costs $3 in, $15 out, $3.75 written and $0.30 read; gpt-5 costs $10 out."""
    main = {"session": "aaaa1111-main"}
    home.claude_log(
        "main.jsonl",
        prompt("u1", "Fix it", at=at("12:00:00"), **main),
        reply("m1", at=at("12:00:05"), cache_write=20_000, output=1000, tools=[("t1", "Bash")], **main),
        tool_result("t1", failed=True, at=at("12:00:08"), **main),
        reply("m2", at=at("12:30:05"), cache_write=40_000, text="", **main),
    )
    home.claude_log(
        "aaaa1111-main/subagents/agent-x.jsonl",
        reply("m3", at=at("12:01:00"), input=10_000, cache_read=90_000, agent="x", text="", **main),
    )
    home.claude_log(
        "other.jsonl", reply("m4", session="aaaa1111-main-2", cwd="/code/blog", model="mystery", output=5)
    )
    home.codex_log("c.jsonl", codex_session("bbbb2222"), codex_turn(), codex_response("r1", output=100_000))


@pytest.mark.parametrize(
    "filters", [(), ("--source", "claude"), ("--project", "shop"), ("--model", "sonnet")]
)
def test_every_report_has_the_totals_of_monthly(work, cli, filters):
    expected = cli.totals("monthly", *filters)
    assert expected["events"]
    for report in ("daily", "weekly", "session", "projects", "models", "compare", "trends", "events"):
        assert cli.totals(report, "--all", *filters) == expected, report
        options = {filters[0][2:]: filters[1]} if filters else {}
        assert tokenbook.report(report, all=True, **options)["totals"]["cost_usd"] == Decimal(
            expected["cost_usd"]
        )


def test_sessions_are_costliest_first_and_hold_their_subagents(work, cli):
    codex, main, unpriced = cli.rows("session")

    assert (codex["session"], codex["cost_usd"]) == ("bbbb2222", "1")
    assert (main["events"], main["cost_usd"], main["duration_seconds"]) == (3, "0.297", 1800)
    assert [(row["subagent"], row["cost_usd"]) for row in main["subagents"]] == [("x", "0.057")]
    assert (unpriced["project"], unpriced["unpriced_events"]) == ("blog", 1)


def test_top_trims_rows_but_not_the_total(work, cli):
    report = cli.json("session", "--top", 1)
    assert (len(report["rows"]), report["omitted"], report["totals"]["events"]) == (1, 2, 5)
    assert "Showing 1 of 3 sessions" in cli.run("session", "--top", 1).out
    assert "Rows left out: 2" in cli.run("session", "--top", 1, "--csv").err


def test_a_session_is_found_by_part_of_its_id_and_a_whole_id_wins(work, cli):
    assert [row["session"] for row in cli.rows("session", "2222")] == ["bbbb2222"]
    assert len(cli.rows("session", "aaaa")) == 2
    for row in cli.rows("session"):
        assert [found["session"] for found in cli.rows("session", row["short_id"])] == [row["session"]]
    assert "matches 2 sessions" in cli.run("session", "aaaa", "--timeline", status=2).err
    assert "Did you mean bbbb2222?" in cli.run("session", "bbbb2223", status=1).err
    assert "no usage in this range" in cli.run("session", "bbbb", "--timeline", "-s", "2026-04-01").err


def test_a_timeline_has_requests_messages_and_tools_in_order(work, cli):
    rows = cli.rows("session", "aaaa1111-main", "--timeline")

    assert [row.get("role") or row["kind"] for row in rows] == [
        "user", "request", "assistant", "tool", "request", "request",
    ]  # fmt: skip
    assert [
        (row["prompt"], row["running_cost_usd"], row["subagent"], row["cache_rebuilt"])
        for row in rows
        if row["kind"] == "request"
    ] == [(20_000, "0.09", "", False), (100_000, "0.147", "x", False), (40_000, "0.297", "", True)]
    assert (rows[3]["tool"], rows[3]["failed"], rows[3]["duration_seconds"]) == ("Bash", True, 3)
    table = cli.run("session", "aaaa1111-main", "--timeline", "-z", "Asia/Tokyo").out
    assert "21:00:05" in table
    assert "✗ Bash, 3s" in table


def test_subfolders_fold_into_their_repository_also_when_it_is_gone(home, cli, monkeypatch):
    shop = home.write("code/shop/.git/HEAD", "").parent.parent
    (shop / "src").mkdir()
    home.claude_log(
        "a.jsonl",
        reply("m1", output=100, cwd=str(shop)),
        reply("m2", output=200, cwd=str(shop / "src"), at="2026-03-11T12:00:00Z"),
        reply("m3", output=80, cwd="/clients/acme/shop"),
        reply("m4", output=20, cwd=""),
    )
    expected = [("code/shop", 0.75, 2), ("acme/shop", 0.2, 1), ("(unattributed)", 0.05, 1)]

    assert [(row["project"], row["share"], row["active_days"]) for row in cli.rows("projects")] == expected
    with monkeypatch.context() as patch:
        patch.chdir(shop / "src")
        assert cli.totals("monthly", "--project", ".")["output"] == 300
    assert cli.totals("monthly", "--project", "shop")["output"] == 380
    shutil.rmtree(shop)
    assert [(row["project"], row["share"], row["active_days"]) for row in cli.rows("projects")] == expected


def test_clones_of_one_remote_are_one_project(home, cli):
    places = [
        ("/tmp/x1", "git@host:a/shop.git"),
        ("/w/b/shop", "https://host/a/shop"),
        ("/v/shop", "git@host:b/shop"),
    ]
    for n, (cwd, remote) in enumerate(places):
        rows = (
            codex_session(f"s{n}", cwd=cwd, remote=remote),
            codex_turn(),
            codex_response(f"r{n}", output=10**n),
        )
        home.codex_log(f"{n}.jsonl", *rows)

    assert {row["project"]: row["output"] for row in cli.rows("projects")} == {"b/shop": 11, "v/shop": 100}
    assert cli.totals("monthly", "--project", "host/a/shop")["output"] == 11


@settings(derandomize=True, database=None)
@given(st.sets(st.tuples(st.text("ab/\\", max_size=6), st.sampled_from(["", "", "h/o/a", "h/o/b"]))))
def test_every_place_gets_exactly_one_label(places):
    assert sorted(place for project in identify(places).values() for place in project.places) == sorted(
        places
    )


def test_models_show_cache_hits_savings_and_the_price_used(work, cli):
    _, sonnet, mystery = cli.rows("models")

    assert (sonnet["cache_hit_rate"], sonnet["cache_savings_usd"]) == (90 / 160, "0.243")
    assert sonnet["usd_per_million"] == "1.84472"
    assert (sonnet["price_entries"], sonnet["cost_modes"]) == (["anthropic/claude-sonnet-4-5"], ["table"])
    assert [mystery[key] for key in ("cache_hit_rate", "cache_savings_usd", "usd_per_million", "share")] == [
        None
    ] * 4


def test_events_add_up_to_the_totals_and_name_their_log(work, cli, home):
    home.pi_log(
        "p.jsonl",
        pi_session(),
        pi_reply("1", output=1, cost=2),
        pi_reply("2", output=1, cost=4, reported=True),
    )
    rows = [json.loads(line) for line in cli.run("events", "-z", "Asia/Tokyo").out.splitlines()]
    totals = cli.totals("monthly")

    assert {key: sum(row[key] for row in rows) for key in COUNTED} == {key: totals[key] for key in COUNTED}
    assert sum(Decimal(row.get("cost_usd", 0)) for row in rows) == Decimal("7.297")
    assert [row["cost_mode"] for row in rows[:4]] == ["unpriced", "table", "agent", "provider"]
    assert "cost_usd" not in rows[0]
    assert len({row["id"] for row in rows}) == 7
    last = rows[-1]
    assert (last["time"], last["response_id"]) == ("2026-03-10T12:30:05.000Z", "m2")
    assert (last["price_entry"], last["log"][-10:]) == ("anthropic/claude-sonnet-4-5", "main.jsonl")
    assert cli.rows("events") == rows
    table = list(csv.DictReader(io.StringIO(cli.run("events", "--csv").out)))
    assert [{key: value for key, value in row.items() if value} for row in table] == [
        {key: str(value) for key, value in row.items()} for row in rows
    ]


def test_a_windows_folder_is_one_project_however_it_is_spelled(home, cli):
    shop = [r"C:\Code\shop", r"c:\code\SHOP", "C:/Code/shop/", r"\\?\C:\Code\shop", "/c:/Code/shop/src"]
    blog = [r"\\nas\code\blog", r"\\?\UNC\nas\code\blog"]
    home.claude_log("a.jsonl", *(reply(f"m{n}", output=1, cwd=cwd) for n, cwd in enumerate(shop + blog)))
    assert {row["path"]: row["events"] for row in cli.rows("projects")} == {shop[0]: 5, blog[0]: 2}
