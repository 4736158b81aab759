"""The page's figures are the command's, whatever the reader has chosen."""

from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest

import tokenbook
from tests.support.logs import (
    ago,
    codex_response,
    codex_session,
    codex_token_count,
    codex_turn,
    pi_reply,
    pi_session,
    reply,
)
from tests.support.postgres import postgres, postgres_url  # noqa: F401
from tests.web.dashboard import both_ways, day, noon, typed, write_history
from tokenbook.reports.dashboard import facts

ZONE = ("--timezone", "Asia/Kolkata")


def costs(rows, name):
    return {row[name]: row["cost_usd"] for row in rows}


def assert_agrees(page, cli, *words):
    words = (*words, *ZONE)
    models, sessions = cli.json("models", *words), cli.rows("session", "--top", "0", *words)
    totals = models["totals"]
    assert totals["events"]
    advice = cli.rows("advise", *(() if {"--last", "--since"} & {*words} else ("--all",)), *words)
    shown = page.facts()
    if page.server:
        assert shown.get("top saving") == (Decimal(advice[0]["saving_usd"]) if advice else None)
    assert {name: shown[name] for name in shown.keys() - {"top saving"}} == {
        "cost": Decimal(totals["cost_usd"]),
        "tokens": totals["total"],
        "requests": totals["events"],
        "sessions": len(sessions),
    }
    saved = page.at("#cache .aside data").get_attribute("value")
    assert Decimal(saved) == Decimal(models["summary"]["cache_savings_usd"])
    buckets = ("cache_read", "cache_write", "input", "output")
    assert [int(row[1]) for row in page.rows("#cache")] == [totals[bucket] for bucket in buckets]
    assert page.costs("#models") == costs(models["rows"], "model")
    assert page.costs("#projects") == costs(cli.rows("projects", *words), "project")
    branches = Counter()
    for row in cli.rows(
        "daily", *(() if "--last" in words else ("--all",)), "--by", "branch,project", *words
    ):
        branches[f"{row['branch'] or '(none)'} · {row['project']}"] += Decimal(row["cost_usd"])
    assert {name: Decimal(cost) for name, cost in page.costs("#branches").items()} == branches
    assert [(row[1], *row[4:]) for row in page.rows("#sessions")] == [
        (row["source"], str(row["events"]), str(row["total"]), row["cost_usd"]) for row in sessions
    ]
    assert {name: (int(calls), int(errors)) for name, calls, errors, _ in page.rows("#tools")} == {
        row["tool"]: (row["calls"], row["errors"]) for row in cli.rows("tools", *words)
    }


@both_ways
def test_each_range_and_filter_gives_the_commands_figures(home, cli, dashboard):
    write_history(home)
    page = dashboard(*ZONE)
    assert_agrees(page, cli, "--last", "30")
    assert_agrees(page.click("#presets", "All"), cli, "--all")
    assert_agrees(page.select("Project", "shop"), cli, "--project", "shop")
    page.click("#models", "claude-opus-4-5")
    assert_agrees(page, cli, "--project", "shop", "--model", "claude-opus-4-5")
    page.click("#filters", "Clear").click("#stack", "Source").click("#legend", "codex")
    assert_agrees(page, cli, "--source", "codex")
    page.click("#legend", "codex").click("#branches", "fix · api")
    assert_agrees(page, cli, "--branch", "fix", "--project", "api")

    page.click("#filters", "Clear").type_day("First day", typed(day(9)))
    page.type_day("Last day", typed(day(4))).press("Enter")
    assert_agrees(page, cli, "--since", day(9), "--until", day(4))


@pytest.mark.parametrize(("report", "days"), [("daily", 100), ("weekly", 300), ("monthly", 900)])
def test_the_chart_stacks_the_commands_periods(home, cli, dashboard, report, days):
    home.config('reports.week_start = "wednesday"')
    write_history(home, days=days)
    page = dashboard(*ZONE, fragment="range=all&by=project").open_table()
    names = page.page.locator("#spend-table th").all_text_contents()[1:-1]
    shown = {
        (period, name): cost
        for period, *cells, _ in page.rows("#spend-table")
        for name, cost in zip(names, cells, strict=True)
        if cost
    }
    rows = cli.rows(report, "--all", "--by", "project", *ZONE)
    assert shown == {(row["period"], row["project"]): row["cost_usd"] for row in rows}
    drawn = page.page.evaluate(
        "Chart.getChart('spend-chart').data.datasets.map(set => [set.label, set.data])"
    )
    assert {label: sorted(filter(None, bars)) for label, bars in drawn} == {
        name: pytest.approx(sorted(float(row["cost_usd"]) for row in rows if row["project"] == name))
        for name in names
    }


@both_ways
def test_a_sessions_timeline_is_a_click_away(home, cli, dashboard):
    write_history(home)
    session = cli.rows("session", "--source", "claude", "--last", "30")[0]
    timeline = cli.rows("session", session["session"], "--timeline")
    page = dashboard().select("Source", "claude")
    page.changing(page.at("#sessions tbody td").nth(1).click)

    assert session["session"] in page.text("#session-id")
    assert page.facts("#session-facts")["cost"] == Decimal(session["cost_usd"])
    steps = page.rows("#session-steps")
    assert len(steps) == len(timeline)
    for shown, step in zip(steps, timeline, strict=True):
        if step["kind"] == "request":
            figures = (step["prompt"], step["output"], step["cost_usd"], step["running_cost_usd"])
            assert shown == [shown[0], step["model"], *map(str, figures)]
            assert shown[0].endswith(step["time"][11:19])
        elif step["kind"] == "tool":
            assert step["tool"] in shown[1]
            assert ("failed" in shown[1]) == step["failed"]

    page.page.reload()
    assert page.settled().rows("#session-steps") == steps
    page.close_session()
    assert page.page.locator("#session").is_hidden()


def test_dollars_stay_exact_beyond_a_float(home, dashboard):
    amounts = (900_000.25, 0.000000000001, 0.1, 0.2)
    for number, amount in enumerate(amounts):
        row = pi_reply(f"r{number}", at=noon(number + 1), output=1, cost=amount, reported=True)
        home.pi_log(f"{number}.jsonl", pi_session(f"pi-{number}"), row)
    page = dashboard()
    assert page.facts()["cost"] == Decimal("900000.550000000001")
    assert "$900,000.55 was reported by providers" in page.text("#footnote")


def test_what_the_totals_lack_is_said(home, dashboard):
    known = reply("a", output=1_000_000, at=noon(1))
    unknown = reply("b", output=5, model="homemade-1", at=noon(1))
    home.claude_log("a.jsonl", known, '{"type":"assistant","message":{"usage":{', unknown)
    page = dashboard()
    assert "~$15.00" in page.text("#summary")
    assert "claude: 1 record rejected" in page.text("#notices")
    assert "~/.claude/projects/-code-shop/a.jsonl, line 2. Run tokenbook doctor" in page.text("#notices")
    assert '[prices."homemade-1"] to ~/.config/tokenbook/config.toml' in page.text("#notices")
    assert "No price for 1 request.Costs leave out homemade-1" in page.text("#notices")
    assert page.page.locator("#models tbody tr").last.inner_text().split() == ["homemade-1", "-", "-"]
    assert "homemade" not in page.select("Model", "claude-sonnet-4-5").text("#notices")


def spend_a_window(home, start):
    """By cost, shop makes 30 points of the rise and api 10. Then 5 more are used with no request here."""
    resets = int(start.timestamp()) + 5 * 3600
    for name, output in (("shop", 3000), ("api", 1000)):
        at = start + timedelta(minutes=1)
        head = codex_session(f"{name}-{resets}", at=start, cwd=f"/code/{name}"), codex_turn(at=start)
        log = home.codex_log(
            f"rollout-{name}-{resets}.jsonl", *head, codex_response(f"{name}{resets}", at=at, output=output)
        )
    for minutes, used in ((2, 40), (9, 45)):
        home.append(
            log, codex_token_count(at=start + timedelta(minutes=minutes), windows=[(300, used, resets)])
        )


def users(page):
    return [
        " ".join(text.split()) for text in page.page.locator(".window").first.locator("li").all_inner_texts()
    ]


@both_ways
def test_a_limit_window_shows_what_used_it(home, dashboard):
    spend_a_window(home, ago(minutes=30))
    spend_a_window(home, noon(25))
    page = dashboard(fragment="tab=limits")
    assert page.page.locator("#limits h3").all_text_contents() == [
        "Open now",
        "codex · 5-hour",
        "Past windows",
    ]
    assert "45%" in page.text(".window")
    assert users(page) == ["shop 30%", "api 10%", "Used elsewhere 5%"]
    assert users(page.select("Project", "api")) == ["api 10%", "Outside the filters 30%", "Used elsewhere 5%"]

    page.go(f"tab=limits&until={day(20)}")
    assert page.page.locator(".window h3").all_text_contents() == ["codex · 5-hour"]
    assert users(page) == ["shop 30%", "api 10%", "Used elsewhere 5%"]


def test_without_readings_blocks_are_shown_as_estimates(home, cli, dashboard):
    write_history(home)
    page = dashboard(fragment="tab=limits&source=claude")
    shown = page.page.locator(".window:has-text('estimated') .figure data")
    blocks = cli.rows("blocks", "--source", "claude")[::-1]
    assert (
        shown.evaluate_all("all => all.map(one => one.value)")
        == [row["cost_usd"] for row in blocks][: shown.count()]
    )
    assert shown.count() >= 4


@both_ways
def test_captured_calls_show_with_those_pending_and_failed(home, cli, dashboard):
    class RefusedError(Exception):
        status_code = 400

    def refuse():
        raise RefusedError

    def look():
        totals, page = cli.totals("calls"), dashboard()
        shown = page.facts("#calls dl")
        assert [shown[name] for name in ("calls", "succeeded", "pending", "failed")] == [4, 2, 1, 1]
        assert shown["cost"] == Decimal(totals["cost_usd"]) > 0
        assert page.facts()["cost"] == Decimal(cli.totals("monthly")["cost_usd"]) == shown["cost"]
        assert "missing or partial" in page.text("#notices")
        assert page.select("Model", "gpt-5-mini").facts("#calls dl")["calls"] == 1
        assert page.go(f"until={day(3)}").page.locator("#calls").is_hidden()

    with tokenbook.Recorder() as recorder:
        labels = {"provider": "openai", "model": "gpt-5", "operation": "chat"}
        recorder.capture(dict, metrics=lambda _: {"input": 900, "output": 70}, **labels)
        both = [{"input": 10}, {"model": "gpt-5-mini", "input": 500}]
        recorder.capture(dict, metrics=lambda _: both, **labels)
        with pytest.raises(RefusedError):
            recorder.capture(refuse, **labels)
        recorder.capture(look, **labels)


@pytest.mark.parametrize("way", ["saved"])
def test_past_the_most_sessions_the_sums_stay_whole(home, cli, dashboard, monkeypatch):
    monkeypatch.setattr(facts, "MAX_SESSIONS", 6)
    write_history(home)
    page, sessions = dashboard(fragment="range=all"), cli.rows("session")
    assert page.facts()["cost"] == Decimal(cli.totals("monthly")["cost_usd"])
    assert "6+" in page.text("#summary")
    assert [row[-1] for row in page.rows("#sessions")][:3] == [row["cost_usd"] for row in sessions[:3]]


def test_a_teams_database_shows_what_it_holds(home, cli, dashboard, postgres_url):  # noqa: F811
    write_history(home, sessions=6)
    cli.run("push", postgres_url, "--as", "ann", "--name", "laptop")
    page = dashboard("--from", postgres_url, fragment="machine=laptop")
    assert page.facts()["cost"] == Decimal(cli.totals("monthly")["cost_usd"])
    assert "own ledger" in page.text("#limits")
    assert "own ledger" in page.click("#sessions tbody", "·").text("#session")
