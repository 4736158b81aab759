"""A work and a personal account on one machine: nothing of one is lost, or leaks into the other."""

import json
import os
import shutil
import time
from datetime import UTC, datetime

import pytest

from tests.support.logs import reply
from tests.support.store import sql
from tests.team.fleet import over_databases, over_routes


def log(machine, folder, *rows, name="a"):
    return machine.write(f"{folder}/projects/p/{name}.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))


def configure(machine, text):
    machine.write(".config/tokenbook/config.toml", text)


def by_account(machine, *words, env=()):
    rows = json.loads(machine.run("monthly", "--by", "account", "--json", *words, env=env).out)["rows"]
    return {row["account"]: row["output"] for row in rows}


@pytest.fixture
def ana(machine):
    """1,000 tokens of her own, and 4,000 at work."""
    ana = machine("ana")
    ana.personal = log(ana, ".claude", reply("own", output=1000, cwd="/code/diary", branch="secret"))
    ana.work = log(ana, ".claude-work", reply("job", output=4000, cwd="/code/shop", tools=[("t", "Bash")]))
    ana.at_work = {"CLAUDE_CONFIG_DIR": ana.path / ".claude-work"}
    return ana


def test_a_folder_that_a_variable_named_is_covered_without_it(ana):
    ana.run("monthly", env=ana.at_work)
    later = log(ana, ".claude-work", reply("later", output=20), name="b")
    ana.run("collect")
    later.unlink()
    assert by_account(ana) == {"default": 1000, "claude-work": 4020}


def test_a_variable_covers_its_folder_and_its_history_and_says_what_is_left_out(ana):
    ana.run("collect", env=ana.at_work)
    ana.personal.unlink()
    ana.work.unlink()
    assert by_account(ana, env=ana.at_work) == {"claude-work": 4000}
    assert os.path.normpath("~/.claude/projects (default)") in ana.run("monthly", env=ana.at_work).err
    assert by_account(ana, "--account", "default", env=ana.at_work) == {"default": 1000}
    assert by_account(ana, env={"CLAUDE_CONFIG_DIR": ana.path / ".claude"}) == {"default": 1000}


def test_config_names_a_folder_has_it_read_and_renames_its_history(ana):
    configure(ana, '[accounts.work]\nclaude = "~/.claude-work"')
    assert by_account(ana) == by_account(ana, env={"TOKENBOOK_STORE": 0}) == {"default": 1000, "work": 4000}
    assert [row["calls"] for row in ana.json("tools", "--account", "work")["rows"]] == [1]
    shutil.rmtree(ana.path / ".claude-work")
    ana.personal.unlink()

    configure(ana, '[accounts.acme]\nclaude = ["~/.claude-work"]\n[accounts.me]\nclaude = "~/.claude"')

    assert by_account(ana) == {"me": 1000, "acme": 4000}
    assert [row["calls"] for row in ana.json("tools", "--account", "acme")["rows"]] == [1]
    assert ana.json("doctor")["faults"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[accounts.work]\nclaud = "~/x"', "Did you mean claude"),
        ("[accounts.work]\nclaude = 3", "a folder in quotes"),
        ('[accounts.a]\nclaude = "~/x"\n[accounts.b]\nclaude = "~/x/"', "both a and b"),
    ],
)
def test_a_mistake_in_the_accounts_is_named(ana, text, cause):
    configure(ana, text)
    assert cause in ana.run("monthly", status=1).err


def test_folders_of_one_name_are_not_one_account(ana):
    configure(ana, '[accounts.work]\nclaude = "~/.claude-work"')
    for number, folder in enumerate(("a/.claude", "b/.claude", "c/work"), 1):
        log(ana, folder, reply(folder, output=number))
        ana.run("collect", env={"CLAUDE_CONFIG_DIR": ana.path / folder})
    assert by_account(ana) == {"default": 1000, "work": 4000, "a/.claude": 1, "b/.claude": 2, "c/work": 3}


def test_logs_stored_without_a_folder_are_given_theirs(ana):
    ana.run("collect", env=ana.at_work)
    for statement in ("DELETE FROM folders", "UPDATE files SET place = NULL, account = 'default'"):
        sql(ana.store, statement)
    sql(ana.store, "UPDATE rollup SET account = 'default'")
    ana.work.unlink()
    assert by_account(ana) == {"default": 1000, "claude-work": 4000}


@over_routes
def test_accounts_travel(ana, route):
    configure(ana, '[accounts.work]\nclaude = "~/.claude-work"')
    if hasattr(route, "url"):
        ana.run(*ana.push_words(route.url), "--account", "work,default")
    route.send(ana)
    assert route.by("account") == {"default": 1000, "work": 4000}
    assert route.totals("--account", "work")["output"] == 4000


@over_databases
def test_a_push_never_widens_by_itself(ana, route):
    ana.run("collect")
    ana.run(*ana.push_words(route.url), env=ana.at_work)
    ana.personal.unlink()
    log(ana, ".claude-work", reply("later", output=20, cwd="/code/shop"), name="b")

    ana.run("push", route.url, env=ana.at_work)
    assert "Accounts held back: default" in ana.run("push", route.url).err

    assert route.by("project") == {"shop": 4020}


@pytest.mark.parametrize("route", ["postgres"], indirect=True)
def test_a_dry_run_shows_what_would_go_and_an_excluded_project_stays_back(ana, route):
    log(ana, ".claude", reply("blog", output=7, cwd="/code/blog"), name="b")
    shown = ana.run("push", route.url, "--dry-run").out
    assert all(word in shown for word in ("diary", "secret", "blog", "Would send 2 requests"))
    assert "Name the database" in ana.run("push", status=2).err

    ana.run(*ana.push_words(route.url), "--exclude-project", "diary")
    ana.run("push", route.url)
    assert route.by("project") == {"blog": 7}
    assert "Would send 0 requests" in ana.run("push", "--dry-run").out

    ana.run("push", route.url, "--include-project", "diary")
    assert route.by("project") == {"blog": 7, "diary": 1000}


@pytest.mark.parametrize("route", ["postgres"], indirect=True)
def test_the_url_is_remembered_without_its_password(ana, route):
    url = f"{route.url}{'&' if '?' in route.url else '?'}sslpassword=hunter2"
    ana.run(*ana.push_words(url))
    assert "hunter2" not in str(sql(ana.store, "SELECT * FROM self"))
    assert route.url.rpartition("/")[2].partition("?")[0] in ana.run("push", "--dry-run").out


def test_sync_covers_all_folders_and_export_those_of_the_variable(ana, machine, tmp_path):
    synced, exported, shared = machine("synced"), machine("exported"), tmp_path / "shared"
    shared.mkdir()
    ana.run("machine", "sync", shared, env=ana.at_work)
    ana.run("machine", "sync", shared)
    synced.run("machine", "sync", shared, "--name", "synced")
    assert by_account(synced) == {"default": 1000, "claude-work": 4000}

    assert "Left out" in ana.run("machine", "export", tmp_path / "work.tokenbook", env=ana.at_work).err
    exported.run("machine", "import", tmp_path / "work.tokenbook")
    assert by_account(exported) == {"claude-work": 4000}


def test_a_named_folder_is_reported_alone_and_with_history_after_it_is_gone(ana, machine, tmp_path):
    desk = machine("desk")
    desk.claude_log("a.jsonl", reply("there", output=6000))
    gone = desk.claude_log("b.jsonl", reply("gone there", output=30))
    desk.run("collect")
    gone.unlink()
    desk.run("machine", "export", tmp_path / "desk.tokenbook", "--name", "desk")
    ana.run("machine", "import", tmp_path / "desk.tokenbook")
    assert ana.totals()["output"] == 7030
    assert ana.totals("--no-history")["output"] == 7000

    log(ana, "x", reply("x", output=2000))
    assert ana.totals("--claude-dir", ana.path / "x")["output"] == 2000
    ana.personal.unlink()
    shutil.rmtree(ana.path / "x")
    report = ana.json("monthly", "--claude-dir", ana.path / "x", "--history")
    assert (report["totals"]["output"], report["incomplete"]) == (2000, [])
    assert "does not exist" in ana.run("monthly", "--claude-dir", ana.path / "y", "--history", status=2).err


def test_each_account_has_its_own_limits(ana, cli):
    def hand(transcript, percent, env):
        limits = {"five_hour": {"used_percentage": percent, "resets_at": int(time.time()) + 3600}}
        given = json.dumps({"transcript_path": str(transcript), "rate_limits": limits})
        cli.run("statusline", stdin=given, env=ana.variables | env)

    def used(env=()):
        rows = json.loads(ana.run("limits", "--json", env=env).out)["rows"]
        return {row["account"]: row["used_percent"] for row in rows}

    ana.run("statusline", "--catch-up")  # So that none is started in the background.
    hand(ana.work, 87, ana.at_work)
    hand(ana.personal, 4, {})

    assert used() == {"claude-work": 87, "default": 4}
    assert used(ana.at_work) == {"claude-work": 87}
    assert "claude 5h (claude-work)" in ana.run("limits").out
    configure(ana, '[accounts.work]\nclaude = "~/.claude-work"')
    assert used() == {"work": 87, "default": 4}


def test_each_account_has_its_own_blocks(ana):
    log(ana, ".claude-work", reply("early", output=1, at=datetime(2026, 3, 10, 9, 30, tzinfo=UTC)), name="b")
    ana.run("collect", env=ana.at_work)
    rows = ana.json("blocks")["rows"]
    assert [(row["account"], row["start"][11:16], row["output"]) for row in rows] == [
        ("claude-work", "09:00", 4001),
        ("default", "12:00", 1000),
    ]
