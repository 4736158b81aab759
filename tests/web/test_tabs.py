"""Limits, advice, budgets, captured calls and a team's people."""

from datetime import timedelta
from decimal import Decimal

import psycopg
import pytest
from playwright.sync_api import expect

import tokenbook
from tests.support.logs import (
    ago,
    codex_response,
    codex_session,
    codex_token_count,
    codex_turn,
    reply,
    tool_result,
)
from tests.support.postgres import postgres, postgres_url  # noqa: F401
from tests.team.fleet import Machine
from tests.web.dashboard import NEWS, both_ways, just_started, noon


def open_windows(home, levels):
    start = ago(minutes=90)
    rows = [codex_session(at=start), codex_turn(at=start), codex_response("r", at=start, output=1)]
    for hours, used in enumerate(levels, 3):
        window = hours * 60, used, int(start.timestamp()) + hours * 3600
        rows.append(codex_token_count(at=ago(minutes=20, seconds=hours), windows=[window]))
    home.codex_log("rollout-a.jsonl", *rows)


def test_every_open_window_shows_the_fullest_first_with_its_readings_age(home, dashboard):
    now = ago()
    open_windows(home, [12, 87, 3, 55, 30, 9])
    page = dashboard().at_time(now, "tab=limits")
    levels = page.page.locator(".window:not(:has-text('estimated')) .figure").all_inner_texts()
    assert levels == ["87%", "55%", "30%", "12%", "9%", "3%"]
    assert page.page.locator(".window .read").all_inner_texts() == ["Read 20m ago"] * 6


@pytest.mark.parametrize("way", ["saved"])
def test_a_file_that_is_opened_ten_days_later_has_only_past_windows(home, dashboard):
    open_windows(home, [87])
    page = dashboard(fragment="tab=limits")
    assert "Open now" in page.text("#limits")
    assert "runs out" in page.text("#limits")
    later = page.at_time(ago(days=-10), "tab=limits").text("#limits")
    assert "87%" in later
    assert not any(words in later for words in ("now", "runs out", "Resets"))
    assert "Today" not in page.text("#presets")


def rewrite_caches(home):
    """Each rewrite of 100,000 tokens costs $0.375 in place of $0.03: one in shop, and two in canary."""
    for name, pauses in (("shop", 1), ("canary", 2)):
        where = {"cwd": f"/code/{name}", "session": f"{name}-session", "cache_write": 100_000}
        rows = [reply(f"{name}{n}", at=noon(2) + timedelta(hours=2 * n), **where) for n in range(pauses + 1)]
        home.claude_log(f"{name}.jsonl", *rows)


def test_the_advice_is_for_the_range_and_filters_shown(home, dashboard):
    rewrite_caches(home)
    page = dashboard()
    assert page.facts()["top saving"] == Decimal("1.035")
    assert page.select("Project", "shop").facts()["top saving"] == Decimal("0.345")
    assert "1 request sent the context again" in page.click("#summary", "Caches rewritten").text("#advice")
    assert page.click("#advice", "shop").text("#session-id") == "claude shop-session"


@pytest.mark.parametrize("way", ["saved"])
def test_a_saved_page_gives_its_advice_for_no_other_selection(home, cli, dashboard):
    rewrite_caches(home)
    failing = [(f"c{n}", "canary_tool") for n in range(4)]
    rows = [
        row
        for n, call in enumerate(failing)
        for at in [noon(3) + timedelta(seconds=n)]
        for row in (
            reply(f"f{n}", input=1000, output=50_000, tools=[call], at=at),
            tool_result(call[0], failed=True, at=at),
        )
    ]
    home.claude_log("failing.jsonl", *rows)
    assert "most of canary_tool" in cli.run("dashboard", "--output", "-").out
    assert "canary" not in cli.run("dashboard", "--redact", "--output", "-").out

    page = dashboard("--redact")
    assert page.facts()["top saving"] == Decimal("1.506")
    assert "top saving" not in page.select("Project", "project-1").facts()
    assert "Runs of failing tool calls" in page.click("#advice", "Show").text("#advice")


@both_ways
def test_budgets_and_plans_show_what_is_spent_of_them(home, cli, dashboard):
    home.claude_log("a.jsonl", reply("a", output=2_000_000, at=ago()))
    home.config(
        """
        budgets.canary = { usd = 20, project = "shop" }
        budgets.all = { usd = 120 }
        plans.canary-max = { source = "claude", monthly_usd = 20 }
        """
    )
    page = dashboard()
    assert {row[0].split("$")[0]: row[2:] for row in page.rows("#budgets")} == {
        "canary": ["30", "20", "150.0%"],
        "all": ["30", "120", "25.0%"],
    }
    assert page.rows("#plans")[0][3:] == ["20", "30", "1.5×"]
    if page.server:
        expect(page.page.locator("#notices")).to_contain_text("Over budget:canary")
    for words in (["--redact"], ["--model", "sonnet"]):
        assert "canary" not in cli.run("dashboard", "--output", "-", *words).out


class RefusedError(Exception):
    status_code = 400


def fail(recorder, error, **names):
    def call():
        raise error

    with pytest.raises(error):
        recorder.capture(call, provider="openai", operation="chat", **names)


def test_calls_without_usage_are_in_all_and_have_no_price(home, dashboard):
    home.claude_log("a.jsonl", reply("a", output=1, at=noon(-3)))
    with tokenbook.Recorder() as recorder:
        fail(recorder, RefusedError, model="gpt-5")
        fail(recorder, RefusedError, model="gpt-5")
        fail(recorder, TimeoutError, model="gpt-5-mini")
    page = dashboard(fragment="range=all&tab=calls", viewport={"width": 360, "height": 700})
    assert page.facts("#calls dl")["calls"] == 3
    rows = [text.split() for text in page.page.locator("#calls tbody tr").all_inner_texts()]
    assert sorted(rows) == [["gpt-5", "2", "2", "0", "$0.00"], ["gpt-5-mini", "1", "0", "1", "-"]]
    assert page.page.locator("html").evaluate("one => one.scrollWidth") == 360


def test_calls_are_split_by_a_label_that_no_file_holds(home, cli, dashboard):
    with tokenbook.Recorder() as recorder:
        for customer, tokens in (("canary-a", 1000), ("canary-b", 2000), ("canary-b", 4000), (None, 8000)):
            with recorder.context(customer=customer):
                names = {"provider": "openai", "model": "gpt-5", "operation": "chat"}
                recorder.capture(dict, metrics=lambda _, tokens=tokens: {"input": tokens}, **names)
    page = dashboard(fragment="tab=calls")
    page.changing(lambda: page.page.get_by_label("Group by").select_option(label="By customer"))
    assert [(row[0], row[1], row[-1]) for row in page.rows("#calls")] == [
        ("(none)", "1", "0.01"),
        ("canary-b", "2", "0.0075"),
        ("canary-a", "1", "0.00125"),
    ]
    assert "canary" not in cli.run("dashboard", "--output", "-").out


@pytest.fixture
def team(home, postgres_url, tmp_path):  # noqa: F811
    """Bob last pushed nine days ago, and a line of his log cannot be read."""
    for person, tokens in (("canary-bob", 3000), ("canary-ann", 1000)):
        machine = Machine(tmp_path / person, f"{person}-laptop", person)
        machine.claude_log("a.jsonl", reply(person, output=tokens, at=noon(1), session=person))
        if person == "canary-bob":
            machine.claude_log("b.jsonl", '{"type":"assistant","message":{"usage":{')
        machine.run(*machine.push_words(postgres_url))
    with psycopg.connect(postgres_url) as database:
        database.execute(
            "UPDATE tokenbook_machines SET seen = seen - 9 * 86400000::bigint WHERE person = 'canary-bob'"
        )
    return postgres_url


def test_a_teams_page_has_its_people_and_who_is_silent(home, cli, dashboard, team):
    home.config('teams.canary-web = ["canary-ann"]')

    pushed = ago()
    page = dashboard("--from", team).at_time(pushed)
    assert page.costs("#people") == {"canary-bob": "0.045", "canary-ann": "0.015"}
    assert [row[1] for row in page.rows("#sessions")] == ["canary-bob", "canary-ann"]
    assert page.select("Team", "canary-web").facts()["tokens"] == 1000
    assert page.click("#filters", "Clear").select("Person", "canary-bob").facts()["tokens"] == 3000
    assert page.at("#pushes tbody td").all_inner_texts() == [
        *("canary-bobsilent", "canary-bob-laptop", "9d 0h ago"),
        *("canary-ann", "canary-ann-laptop", "just now"),
    ]
    assert page.text("#notices code") == "tokenbook doctor"
    assert "`" not in page.text("#notices")
    page.page.set_viewport_size({"width": 340, "height": 700})
    assert page.text("#pushes tbody tr:last-child").split() == [
        "canary-ann",
        "canary-ann-laptop",
        "just",
        "now",
    ]
    assert page.page.locator("#pushes bdi").evaluate_all(
        "all => all.every(one => one.getClientRects().length < 2)"
    )
    saved = ("dashboard", "--from", team, "--output", "-")
    assert "canary" not in cli.run(*saved, "--redact").out
    for words in (("--person", "canary-ann"), ("--team", "canary-web"), ("--machine", "canary-ann-laptop")):
        assert "canary-bob" not in cli.run(*saved, *words).out
    assert "canary-bob-laptop cannot use 1 record" in cli.run(*saved, "--person", "canary-bob").out


def test_a_team_is_not_said_to_be_empty_while_its_pushes_are_read(serve, browser, team):
    with browser.new_page() as tab:
        just_started(tab, serve("--port", "0", "--from", team).url, from_url=team)
        tab.locator("#tabs [data-key=team]").click()
        expect(tab.locator("#pushes .body")).to_have_text("Reading the pushes…")
        tab.unroute(NEWS)
        expect(tab.locator("#pushes tbody tr")).to_have_count(2)
