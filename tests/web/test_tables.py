"""Filtering, sorting, searching and saving what the page lists."""

import csv
import io
from datetime import timedelta
from decimal import Decimal

from playwright.sync_api import expect

from tests.support.logs import reply, tool_result
from tests.web.dashboard import both_ways, noon, write_history


def test_a_branch_belongs_to_its_project(home, dashboard):
    places = [("shop", "main"), ("shop", "cart"), ("api", "auth")]
    home.claude_log(
        "a.jsonl", *(reply(b, output=1, at=noon(1), cwd=f"/code/{p}", branch=b, session=b) for p, b in places)
    )
    page = dashboard().select("Project", "shop")
    assert page.filter("Branch").locator("option").all_inner_texts() == ["All branches", "cart", "main"]
    assert page.click("#branches", "cart").facts()["requests"] == 1
    assert page.click("#branches", "cart").facts()["requests"] == 2


@both_ways
def test_accounts_and_clients_filter_as_in_the_command(home, cli, dashboard):
    write_history(home, sessions=12)
    work = reply("w", output=7000, at=noon(1), session="work", tools=[("w", "Grep")])
    home.log("work/projects/-code-shop/w.jsonl", work)
    home.config(f'[clients.acme]\nprojects = ["shop"]\n[accounts.work]\nclaude = "{home.path}/work"')
    page = dashboard().select("Client", "acme")
    assert page.facts()["cost"] == Decimal(cli.totals("monthly", "--client", "acme")["cost_usd"])
    assert sum(int(row[1]) for row in page.rows("#tools")) == cli.totals("tools", "--client", "acme")["calls"]
    assert page.select("Account", "work").facts()["tokens"] == 7000
    assert [row[0] for row in page.rows("#tools")] == ["Grep"]


def test_sorting_brings_out_the_tool_that_fails_most(home, dashboard):
    calls = [(f"{n}-{k}", f"tool{n}") for n in range(20) for k in range(21 - n)]
    results = [tool_result(id, failed=name == "tool19", at=noon(1)) for id, name in calls]
    home.claude_log("a.jsonl", reply("a", output=1, at=noon(1), tools=calls), *results)
    page = dashboard()
    assert "tool19" not in page.text("#tools")
    first = page.page.locator("#tools tbody tr").first
    page.click("#tools", "Failure rate")
    assert first.inner_text().split() == ["tool19", "2", "2", "100.0%"]
    page.click("#tools thead", "Tool").click("#tools thead", "Tool")
    assert [row[0] for row in page.rows("#tools")] == [f"tool{n}" for n in reversed(range(20))]


@both_ways
def test_a_table_is_saved_whole_and_no_cell_is_a_formula(home, cli, dashboard):
    names = ["=1+1", "+1", "-1", "@sum(a1)", " =2", "\t=3", 'a,"b"', "é\r\n=4"]
    home.claude_log("a.jsonl", *(reply(n, output=9 - at, at=noon(1), branch=n) for at, n in enumerate(names)))
    text = dashboard().csv("#branches")
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    theirs = list(csv.DictReader(io.StringIO(cli.run("daily", "--by", "branch", "--csv").out, newline="")))
    assert [(r["Branch"], r["Cost"]) for r in rows] == [(r["branch"], r["cost_usd"]) for r in theirs]
    assert [row["Branch"] for row in rows][:2] == ["'=1+1", "'+1"]
    assert text.count("\r\n") == len(names) + 1


def test_like_names_can_be_told_apart_on_any_screen(home, dashboard):
    names = [f"feature/PROJ-1234-move-the-checkout-to-the-new-payments-service-part-{n}" for n in (1, 2)]
    home.claude_log("a.jsonl", *(reply(name, output=1, at=noon(1), branch=name) for name in names))
    page = dashboard()
    for width in (1280, 360):
        page.page.set_viewport_size({"width": width, "height": 800})
        cells = page.page.locator("#branches tbody td:first-child")
        assert sorted(cells.all_inner_texts()) == [f"{name} · shop" for name in names]
        assert cells.evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")


def test_a_free_request_beside_an_unpriced_one_reads_as_in_the_table(home, cli, dashboard):
    home.config("prices.free = { input = 0, output = 0 }")
    home.claude_log("a.jsonl", *(reply(name, output=1, model=name, at=noon(1)) for name in ("free", "other")))
    assert "~$0.00" in cli.run("monthly").out
    assert dashboard().text("#summary data >> nth=0") == "~$0.00"


def test_titles_are_shown_and_searched_but_never_saved(home, cli, dashboard):
    for number in range(70):
        title = {"type": "ai-title", "aiTitle": f"<b>Canary</b> task{number}x", "sessionId": f"s{number}"}
        home.claude_log(
            f"{number}.jsonl",
            reply(f"m{number}", output=99 - number, at=noon(1), session=f"s{number}"),
            title,
        )
    page = dashboard(fragment="tab=sessions")
    listed = page.page.locator("#sessions tbody tr")
    expect(listed.first).to_contain_text("<b>Canary</b> task0x")
    before = page.page.evaluate("history.length")
    page.page.get_by_role("searchbox").press_sequentially("SHOP task69x")
    expect(page.page.locator("#sessions .aside")).to_have_text("1 of 70 sessions")
    assert page.page.evaluate("history.length") == before
    assert "task69x" in page.click("#sessions tbody", "task69x").text("#session-title")
    assert "Canary" not in cli.run("dashboard", "--output", "-").out


def test_a_jump_in_a_sessions_chart_leads_to_its_step(home, dashboard):
    rows = [
        reply(f"m{n}", output=10**6 if n == 399 else 1, at=noon(1) + timedelta(seconds=n)) for n in range(400)
    ]
    home.claude_log("a.jsonl", *rows)
    page = dashboard(fragment="session=claude/session-1")
    chart = page.page.locator("#session-chart")
    jump = chart.evaluate("one => ({x: Chart.getChart(one).chartArea.right - 0.5, y: 100})")
    chart.click(position=jump)
    expect(page.page.locator(".marked")).to_be_in_viewport()
    expect(page.page.locator(".marked")).to_contain_text("$15.00")

    assert page.go("session=claude/gone").text("#session-title") == "No such session"
    assert "session=" not in page.close_session().page.evaluate("location.hash")
