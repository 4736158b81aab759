"""Choosing a range: by typing, by a preset, and by a tap."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.support.logs import reply
from tests.web.dashboard import both_ways, day, noon, write_history

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def december(home):
    """7 tokens in December 2025, and 8 in the months beside it."""
    days = {(2025, 11, 30): 4, (2025, 12, 1): 1, (2025, 12, 29): 2, (2025, 12, 31): 4, (2026, 1, 1): 4}
    home.claude_log(
        "a.jsonl", *(reply(str(at), output=n, at=datetime(*at, 12, tzinfo=UTC)) for at, n in days.items())
    )


def steps_back(page):
    return page.page.evaluate("history.length")


def test_typing_a_date_moves_no_other_and_is_one_step_for_back(home, dashboard):
    december(home)
    page = dashboard(fragment="since=2025-12-29&until=2025-12-29")
    before = steps_back(page)
    page.type_day("First day", "12012025")
    expect(page.requests()).to_have_text("2")
    page.type_day("Last day", "1")  # A slow typist: for a while it is January.
    expect(page.page.locator("#empty")).to_contain_text("The first day is after the last")
    page.page.keyboard.type("2312025")
    expect(page.requests()).to_have_text("3")
    assert (page.days(), page.facts()["tokens"]) == (("2025-12-01", "2025-12-31"), 7)
    assert steps_back(page) == before + 1
    assert page.back().days() == ("2025-12-29", "2025-12-29")


@pytest.mark.parametrize("keys", [["1", "1", "3", "1"], ["Backspace"]])
def test_a_date_that_is_none_is_marked_and_has_no_total(home, dashboard, keys):
    december(home)
    page = dashboard(fragment="range=all").type_day("Last day", "")
    for key in keys:
        page.page.keyboard.press(key)
    expect(page.page.get_by_label("Last day")).to_have_attribute("aria-invalid", "true")
    expect(page.page.get_by_label("First day")).to_have_attribute("aria-invalid", "false")
    expect(page.page.locator("#summary")).to_be_hidden()
    page.click("#presets", "All")
    expect(page.page.get_by_label("Last day")).to_have_value(day(0))
    assert page.facts()["tokens"] == 15


def test_this_month_and_last_month_are_the_calendars(home, dashboard):
    first = noon(0).replace(day=1)
    before = (first - timedelta(1)).replace(day=1)
    moments = (first, first - timedelta(1), before, before - timedelta(1))
    home.claude_log("a.jsonl", *(reply(f"m{n}", output=2**n, at=at) for n, at in enumerate(moments)))
    page = dashboard()
    assert page.click("#presets", "This month").facts()["tokens"] == 1
    assert page.click("#presets", "Last month").facts()["tokens"] == 6


def test_a_page_that_opened_on_all_stays_so_when_an_agent_starts(home, dashboard):
    log = home.claude_log("a.jsonl", reply("old", output=1, at=noon(45)))
    page = dashboard()
    page.page.locator("#models td button").focus()
    scrolled = page.page.evaluate("scrollY")
    home.append(log, reply("new", output=2, at=noon(0)))
    expect(page.requests()).to_have_text("2")
    assert page.text("#presets [aria-pressed=true]") == "All"
    assert page.page.locator("#models td button:focus").count() == 1
    assert page.page.evaluate("scrollY") == scrolled > 0


def test_days_that_the_command_leaves_out_are_not_offered(home, dashboard):
    home.claude_log("a.jsonl", reply("in", output=1, at=noon(1)), reply("out", output=2, at=noon(20)))
    page = dashboard("--last", "7", fragment="range=30d")
    assert set(page.page.locator("#presets button").all_inner_texts()) - {"This month"} == {
        "Today",
        "7 days",
        "All",
    }
    assert page.days() == page.go(f"since={day(25)}").days() == (day(6), day(0))
    assert page.page.locator(".day[title$='no usage']").count() == 6
    page.type_day("First day", "01012020").press("Enter")
    assert "leaves the days before" in page.text("#empty")


@both_ways
def test_one_day_is_drawn_by_the_hour_also_when_the_clocks_go_back(home, dashboard):
    # In New York, 01:30 came twice on that day.
    moments = [datetime(2025, 11, 2, hour, 30, tzinfo=UTC) for hour in (3, 5, 6, 20)]
    rows = [reply(f"m{n}", output=2**n, at=at, branch="fix" * (n == 3)) for n, at in enumerate(moments)]
    home.claude_log("a.jsonl", *rows)
    page = dashboard(
        "--timezone", "America/New_York", fragment="since=2025-11-02&until=2025-11-02&metric=tokens"
    )
    assert page.text("#spend-title") == "Tokens by hour"
    page.open_table()
    hours = [(hour[11:], total) for hour, _, total in page.rows("#spend-table")]
    assert hours == [("01:00-04:00", "2"), ("01:00-05:00", "4"), ("15:00-05:00", "8")]
    assert page.page.evaluate("Chart.getChart('spend-chart').data.labels.length") == 25
    assert [row[-1] for row in page.select("Branch", "fix").rows("#spend-table")] == ["8"]


def test_a_second_tap_zooms_in_on_a_bar(home, cli, dashboard):
    write_history(home, sessions=12)
    page = dashboard(fragment="range=7d", **PHONE)
    chart = page.page.locator("#spend-chart")
    bar = chart.evaluate(
        "one => { const {x} = Chart.getChart(one).getDatasetMeta(0).data[2]; return {x, y: 100} }"
    )
    chart.tap(position=bar)
    page.until(
        "text => Chart.getChart('spend-chart').tooltip.footer?.at(-1) === text", "Tap again to zoom in"
    )
    assert page.days() == (day(6), day(0))
    page.moving(lambda: chart.tap(position=bar))
    assert page.days() == (day(4), day(4))
    assert page.facts()["cost"] == Decimal(
        cli.totals("daily", "--since", day(4), "--until", day(4))["cost_usd"]
    )


def test_the_calendar_holds_the_day_that_it_names_with_its_year(home, dashboard):
    home.claude_log("a.jsonl", reply("old", output=9, at=noon(500)), reply("new", output=1, at=noon(1)))
    page, busiest = dashboard(fragment="range=all"), date.fromisoformat(day(500))
    assert f"{busiest:%b} {busiest.day}, {busiest.year}" in page.text("#calendar .aside")
    assert page.page.locator(f".day.heat-4[data-key='{busiest}']").count() == 1
