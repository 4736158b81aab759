"""Sonnet 4.5's output costs $15 a million, so a request with 100,000 output tokens costs $1.50."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import tokenbook
from tests.capture.conftest import location, postgres, postgres_url  # noqa: F401
from tests.capture.helpers import on_both
from tests.support.clock import on_the_day
from tests.support.logs import reply
from tokenbook import BudgetExceeded, Recorder, settings
from tokenbook.capture import core
from tokenbook.reports.budgets import notify

APPEND = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"


@pytest.fixture(autouse=True)
def noon(set_clock, monkeypatch):
    """Of Tuesday 10 March 2026."""
    set_clock("12:00")
    monkeypatch.setattr(core, "now_us", lambda: int(time.time()) * 10**6)


def work(home, *days, **where):
    for day in days:
        id = f"{day} {where} {len(list(home.path.rglob('*.jsonl')))}".replace("/", "")
        home.claude_log(f"{id}.jsonl", reply(id, output=100_000, at=on_the_day("09:00", day), **where))


def spend(usd, most=None, **labels):
    """With no `usd`, the cost stays unknown."""
    with Recorder() as recorder, recorder.context(**labels):
        recorder.capture(int, metrics=lambda _: usd and {"reported_usd": usd}, most_usd=most or usd)


def figures(cli, *keys, status=0):
    rows = cli.rows("budget", status=status)
    return {row["value"] or row["budget"]: tuple(row[key] for key in keys) for row in rows}


@pytest.fixture
def told(home):
    """Its `command` is a line for config.toml. Called, it gives what that command has read."""
    file = home.path / "told; $(false).txt"

    def read():
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    read.command = f"notify = {json.dumps([sys.executable, '-c', APPEND, str(file)])}\n"
    return read


def test_each_budget_has_its_own_period_and_filters(home, cli):
    work(home, 2, 9, 10, cwd="/work/shop")
    work(home, 10, cwd="/work/blog")
    spend(0.25)
    home.config("""
        budget.monthly_usd = 100
        clients.acme.projects = ["blog"]
        [budgets]
        shop = { usd = 4, per = "week", project = "shop" }
        today = { usd = 9, per = "day", source = ["claude", "codex"] }
        acme = { usd = 9, client = "acme" }
    """)
    assert figures(cli, "spent_usd", "left_usd", "since", "until") == {
        "monthly": ("6.25", "93.75", "2026-03-01", "2026-03-31"),
        "shop": ("3", "1", "2026-03-09", "2026-03-15"),
        "today": ("3", "6", "2026-03-10", "2026-03-10"),
        "acme": ("1.5", "7.5", "2026-03-01", "2026-03-31"),
    }
    # $3 in 36 hours leaves 12 hours for the last dollar.
    assert [row["runs_out_at"] for row in cli.rows("budget")] == [
        None,
        "2026-03-11T00:00:00.000Z",
        None,
        None,
    ]


@pytest.mark.parametrize(("usd", "status"), [(1.5, 0), (1.49, 3)])
@pytest.mark.parametrize("format", [[], ["--json"], ["--csv"], ["--markdown"]])
def test_it_exits_3_if_one_is_over(home, cli, usd, status, format):
    work(home, 10)
    home.config(f"[budgets.all]\nusd = {usd}\n")
    assert "all" in cli.run("budget", *format, status=status).out


@on_both
@pytest.mark.usefixtures("location")
def test_a_cap_shows_what_is_spent_and_held_for_each_value_at_80_columns(home, cli):
    work(home, 10)
    home.config("[budgets.customers]\nusd = 500\nenforce = true\neach = 'customer'\n")
    spend(300, customer="northwind")
    spend(None, 40, customer="northwind")
    spend(450, customer="c7")
    with suppress(BudgetExceeded):
        spend(60, customer="c7")
    spend(1, customer="c8")
    spend(99)

    assert figures(cli, "spent_usd", "held_usd", "used") == {
        "c7": ("450", "0", 0.9),
        "northwind": ("300", "40", 0.68),
        "c8": ("1", "0", 0.002),
    }
    page = cli.run("budget", "--top", 2, env={"COLUMNS": 80}).out
    assert max(map(len, page.splitlines())) <= 80
    assert all(part in page for part in ("$40.00", "refused Mar 10", "runs out Mar 15", "Not shown: 1"))


def test_it_says_what_it_cannot_show(home, cli):
    assert "no budgets yet" in cli.run("budget").err
    work(home, 10)
    home.config("[budgets]\na = { usd = 0, project = 'shpo' }\nb = { usd = 1, team = 'core' }\n")
    result = cli.run("budget")
    assert "The budget a: No project matches 'shpo'" in result.err
    assert "The budget b goes by team, and so needs --from" in result.err


def test_a_teams_database_serves_budgets_by_person(home, cli, postgres_url):  # noqa: F811
    work(home, 9, 10)
    cli.run("push", postgres_url, "--setup")
    cli.run("push", postgres_url, "--as", "ana")
    home.config("[budgets]\nana = { usd = 2, person = 'ana' }\nbo = { usd = 2, person = 'bo' }\n")
    assert [row["spent_usd"] for row in cli.rows("budget", "--from", postgres_url, status=3)] == ["3", "0"]


def test_the_demo_has_one(cli):
    assert cli.rows("budget", "--demo")[0]["budget"] == "monthly"


def test_collect_notifies_once_for_each_threshold_and_period(home, cli, told, set_clock):
    home.config(f"[budgets.day]\nusd = 3.5\nper = 'day'\n{told.command}")
    counts = []
    for _ in range(4):
        work(home, 10)
        assert cli.run("collect") == cli.run("collect") == (0, "", "")
        counts.append(len(told()))
    set_clock("12:00", 11)
    work(home, 11, 11)
    cli.run("collect")

    assert counts == [0, 1, 2, 2]
    assert [(fact["threshold"], fact["spent_usd"], fact["since"]) for fact in told()] == [
        (80, "3", "2026-03-10"),
        (100, "4.5", "2026-03-10"),
        (80, "3", "2026-03-11"),
    ]


@pytest.mark.usefixtures("location")
def test_a_call_that_was_cut_short_does_not_fail_collect(home, cli, told):
    def time_out():
        raise TimeoutError

    home.config(f"[budgets.all]\nusd = 5\n{told.command}")
    spend(4)
    with Recorder() as recorder, suppress(TimeoutError):
        recorder.capture(time_out)

    assert cli.run("collect") == (0, "", "")
    assert [fact["threshold"] for fact in told()] == [80]


@on_both
@pytest.mark.usefixtures("location")
def test_concurrent_runs_notify_once_and_a_cap_that_refuses_is_full(home, told):
    home.config(
        f"[budgets.cap]\nusd = 10\nenforce = true\neach = 'who'\nthresholds = [50, 100]\n{told.command}"
    )
    spend(6, who="a")
    spend(6, who="b")
    for who, most in (("a", 5), ("b", 11)):
        with pytest.raises(BudgetExceeded):
            spend(most, who=who)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(notify.notify, [settings.load()] * 6)) == [[]] * 6
    assert sorted((fact["value"], fact["threshold"]) for fact in told()) == [("a", 50), ("a", 100), ("b", 50)]


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["no-such-program"], "could not be started"),
        ([sys.executable, "-c", "exit(4)"], "exited with 4"),
        ([sys.executable, "-c", "import time; time.sleep(60)"], "was stopped"),
    ],
)
def test_a_command_that_fails_is_named_and_tried_again(home, cli, told, monkeypatch, command, complaint):
    work(home, 10)
    home.config(f"[budgets.all]\nusd = 1\nnotify = {json.dumps(command)}\n")
    with monkeypatch.context() as patch:
        patch.setattr(notify, "COMMAND_SECONDS", 0.1 if "stopped" in complaint else 30)
        assert f"budget all {complaint}" in cli.run("collect", status=1).err
    home.config(f"[budgets.all]\nusd = 1\n{told.command}")
    cli.run("collect")
    assert [fact["threshold"] for fact in told()] == [80, 100]


def test_the_status_line_shows_the_tightest_once_the_background_has_found_it(
    home, cli, monkeypatch, set_clock
):
    def line():
        return cli.run("statusline", "--no-stdin").out.strip()

    searches = []
    monkeypatch.setattr("tokenbook.cli.statusline.start_search", lambda *given: searches.append(given))
    work(home, 10)
    home.config("[budgets]\nall = { usd = 100 }\napp = { usd = 10, per = 'day', enforce = true }\n")
    spend(9)
    assert ("app" in line(), len(searches)) == (False, 1)
    cli.run("statusline", "--catch-up")
    assert (line().endswith(" · app $9.00 of $10 90%"), len(searches)) == (True, 1)
    assert "calls.db" not in next(home.path.rglob("tightest-budget")).read_text()  # It could be a URL.
    assert tokenbook.report("statusline")["budget"]["used"] == 0.9
    set_clock("00:00", 11)
    assert "app" not in line()
    home.config("[budgets.all]\nusd = 'ten'\n")
    assert "usd must be a number" in line()


@pytest.mark.parametrize(
    ("more", "shown"),
    [
        ({}, "spend 104% ↻2d 0h"),
        ({"used_usd": 52.1, "limit_usd": 50, "period": "weekly"}, "spend $52.10 of $50 104% ↻2d 0h"),
        ({"resets_at": 10**12}, "spend 104%"),
        ({"resets_at": 5}, "today $0.00"),
        ({"used_percentage": "all"}, "today $0.00"),
    ],
)
def test_the_status_line_shows_claude_codes_spend_limit(cli, monkeypatch, more, shown):
    monkeypatch.setattr("tokenbook.cli.statusline.start_search", lambda *_: None)
    limit = {"used_percentage": 104.2, "resets_at": on_the_day("12:00", 12).timestamp(), **more}
    line = cli.run("statusline", "--no-color", stdin=json.dumps({"rate_limits": {"spend_limit": limit}})).out
    assert line.strip().replace("?", "$0.00").endswith(shown)


def test_the_library_gives_the_same_report(home):
    work(home, 9, 10)
    home.config("budgets.all.usd = 2")
    report = tokenbook.report("budget")
    assert [(row["budget"], row["spent_usd"], row["over"]) for row in report["rows"]] == [("all", 3, True)]
    with pytest.raises(tokenbook.UsageError, match="no option 'since'"):
        tokenbook.report("budget", since="2026-03-01")
