"""Using the page: its URL, the keyboard, a phone, hostile names, and agents that are still running."""

import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.logs import ago, reply, tool_result
from tests.web.dashboard import NEWS, both_ways, day, just_started, noon, write_history

HOSTILE = [
    '"><img src=x onerror=window.pwned=1>',
    "<script>window.pwned=1<\\u002fscript><!--",
    "</script><svg onload=window.pwned=1>",
    "__proto__",
    "{{script}} ${pwned} &amp; a&b=c#d%+",
]


@both_ways
def test_hostile_names_stay_text(home, dashboard):
    for number, name in enumerate(HOSTILE):
        where = {"session": name, "cwd": f"/{name.replace('/', '')}", "branch": name, "at": noon(1)}
        row = reply(
            f"m{number}", output=9 - number, model=name, tools=[(f"c{number}", name)], agent=name, **where
        )
        home.claude_log(f"{number}.jsonl", row, tool_result(f"c{number}", **where))
    home.claude_log("turned.jsonl", reply("t", output=1, model="a\u202eb\x1b[31m", at=noon(1)))
    page = dashboard()

    assert [row[0] for row in page.rows("#models")] == [*HOSTILE, "ab[31m"]
    assert {row[0] for row in page.rows("#tools")} == set(HOSTILE)
    for number, name in enumerate(HOSTILE):
        page.select("Model", name).select("Branch", name)
        assert page.facts()["tokens"] == 9 - number
        page.click("#sessions tbody", "·")
        assert page.text("#session-id") == f"claude {name}"
        assert name in page.text("#session-steps")
        page.close_session().click("#filters", "Clear")
    assert page.page.evaluate("window.pwned") is None
    assert page.page.locator("img, svg[onload]").count() == 0
    assert page.page.locator("script").count() == 3


@both_ways
def test_the_policy_stops_scripts_that_are_not_the_pages_own(home, dashboard, browser):
    with browser.new_page() as page:
        page.goto(dashboard().url)
        insert = """() => {
            const script = document.createElement("script");
            script.append("window.pwned = 1");
            try { document.body.append(script); } catch {}
            return window.pwned;
        }"""
        assert page.evaluate(insert) is None


def test_choices_live_in_the_url(home, dashboard):
    write_history(home)
    page = dashboard()
    whole = page.facts()
    page.select("Branch", "(none)").click("#presets", "90 days").click("#metric", "Tokens")
    narrowed, fragment = page.facts(), page.page.evaluate("location.hash.slice(1)")
    assert fragment == "branch=&range=90d&metric=tokens"
    assert narrowed != whole
    for _ in range(3):
        page.back()
    assert page.facts() == whole
    assert page.go(fragment).facts() == narrowed
    assert page.text("#spend-title") == "Tokens by day"

    assert (
        page.go("range=__proto__&by=x&metric=constructor&since=2026-02-31&tab=constructor").facts() == whole
    )
    assert page.go("since=1970-01-01&until=2999-12-31").facts() == page.go("range=all").facts()


def test_the_keyboard_reaches_the_chart_the_calendar_and_a_session(home, dashboard):
    home.claude_log("a.jsonl", *(reply(f"m{back}", output=back, at=noon(back)) for back in (1, 2, 8)))
    page = dashboard(fragment=f"since={day(8)}&until={day(1)}")
    keys = page.page.keyboard

    def tab_to(selector):
        for _ in range(120):
            keys.press("Tab")
            if page.page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#spend-chart")
    keys.press("End")
    keys.press("ArrowLeft")
    assert page.press("Enter").facts()["tokens"] == 2
    tab_to(".day")
    keys.press("ArrowLeft")
    keys.press("ArrowDown")
    assert page.press("Enter").facts()["tokens"] == 8
    assert page.page.locator(".day:focus").get_attribute("data-key") == day(8)
    tab_to("#tabs [data-key=sessions]")
    page.press("Enter")
    tab_to("#sessions td button")
    assert page.press("Enter").facts("#session-facts")["tokens"] == 11
    page.close_session()
    assert page.page.locator("#sessions td button:focus").count() == 1


def test_it_fits_a_phone(home, dashboard):
    write_history(home, days=400)
    long = "long" * 60
    home.claude_log(
        "long.jsonl", reply("l", output=10**11, at=ago(), cwd=f"/{long}", branch=long, model=long)
    )
    page = dashboard(fragment="range=all", viewport={"width": 340, "height": 700}, has_touch=True)
    overflow = "element => element.scrollWidth - element.clientWidth"
    for tab in page.page.locator("#tabs button").all():
        tab.tap()
        page.page.locator(f"#tab-{tab.get_attribute('data-key')}").wait_for()
        assert page.settled().page.locator("html").evaluate(overflow) == 0
    page.click("#order", "Latest").click("#sessions tbody", "·")
    assert page.page.locator("#session").evaluate(overflow) == 0


def test_the_theme_is_the_systems_until_it_is_switched(home, dashboard):
    write_history(home, sessions=3)
    page = dashboard(color_scheme="dark")

    def colours():
        return page.page.evaluate(
            """[getComputedStyle(document.documentElement).backgroundColor,
                Chart.getChart("spend-chart").options.scales.y.grid.color]
               .map(colour => colour.match(/\\d+/)[0] > 128 ? "light" : "dark")"""
        )

    assert colours() == ["dark", "dark"]
    page.click("header.masthead", "light and dark")
    assert colours() == ["light", "light"]
    page.click("#presets", "7 days").click("header.masthead", "light and dark")
    page.back()
    assert colours() == ["dark", "dark"]
    page.click("header.masthead", "light and dark").go()
    assert colours() == ["light", "light"]


def test_an_empty_page_helps_and_fills_when_an_agent_starts(home, dashboard):
    page = dashboard()
    assert "~/.claude/projects" in page.text("#empty")
    assert "tokenbook dashboard --demo" in page.text("#empty")

    home.claude_log("a.jsonl", reply("old", output=5, at=noon(60), cwd="/code/old"))
    expect(page.requests()).to_have_text("1")
    assert "No usage in this range" in page.click("#presets", "7 days").text("#empty")
    assert page.click("#empty", "Show all time").facts()["tokens"] == 5
    assert "Nothing matches" in page.go("project=gone").text("#empty")
    assert page.click("#empty", "Clear the filters").facts()["tokens"] == 5


def test_it_follows_a_running_agent_and_holds_no_snapshot_between_looks(home, dashboard):
    log = home.claude_log("a.jsonl", reply("past", output=1, at=noon(5)), reply("now", output=2, at=ago()))
    page = dashboard().click("#sessions tbody", "shop")

    home.append(log, reply("new", output=4, at=ago(), tools=[("call", "Bash")]))
    expect(page.page.locator("#session-steps")).to_contain_text("Bash")
    expect(page.close_session().requests()).to_have_text("3")
    expect(page.at("#tools")).to_contain_text("Bash")
    home.claude_log("found-late.jsonl", reply("older", output=8, at=noon(5) - timedelta(1), session="other"))
    expect(page.requests()).to_have_text("4")
    assert page.facts()["tokens"] == 15

    with closing(sqlite3.connect(home.store, timeout=30)) as db:
        deadline = time.monotonic() + 30
        while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            assert time.monotonic() < deadline


def test_a_failure_and_a_stopped_server_are_said_and_the_figures_stay(home, dashboard):
    home.claude_log("a.jsonl", reply("a", output=3, at=noon(1)))
    page = dashboard()
    config = home.config("not toml")
    expect(page.page.locator("#notices")).to_contain_text("config.toml")
    config.unlink()
    expect(page.page.locator("#notices")).to_be_empty()

    expect(page.page.get_by_role("status")).to_have_text("Live")
    page.server.terminate()
    expect(page.page.get_by_role("status")).to_contain_text("Stopped")
    assert page.click("#presets", "7 days").facts()["tokens"] == 3


def test_the_demo_has_every_panel(home, dashboard):
    page = dashboard("--demo")
    assert page.text("#scope") == "Made-up data"
    assert all(page.rows(f"#{panel}") for panel in ("projects", "branches", "models", "sessions", "tools"))
    assert page.at("#limits .window").count()
    assert page.at("#advice .finding").count()
    assert page.rows("#budgets") and page.rows("#plans")
    assert not home.store.exists()


def test_sums_are_withheld_until_their_older_days_have_arrived(home, serve, browser):
    home.claude_log("a.jsonl", reply("new", output=1, at=noon(1)), reply("old", output=2, at=noon(90)))
    with browser.new_page() as tab:
        page, parts = just_started(tab, serve("--port", "0").url)
        assert {"limits", "tools.past"} <= parts.keys()
        expect(page.requests()).to_have_text("1")
        tab.get_by_role("button", name="All").click()
        expect(tab.locator("#empty")).to_have_text("Reading older usage…")
        expect(tab.locator("#summary")).to_be_hidden()
        tab.unroute(NEWS)
        expect(page.requests()).to_have_text("2")
