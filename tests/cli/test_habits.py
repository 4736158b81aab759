"""What people type, and what they are told. Sonnet 4.5's output costs $15 a million."""

import os
import shutil
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import tokenbook
from tests.support.logs import ago, prompt, reply

NARROW = {"COLUMNS": 80}


@pytest.fixture
def usage(home):
    home.claude_log(
        "a.jsonl",
        reply("m1", output=1, at="2026-05-31T18:14:59Z", cwd="/code/tools", branch="main"),
        reply("m2", output=20, at="2026-05-31T18:15:00Z", cwd="/code/shop", branch="fix"),
        reply("m3", output=300, at="2026-06-30T23:00:00Z", cwd="/code/a,b", branch="x,y"),
    )


def outputs(cli, *words):
    return {row["period"]: row["output"] for row in cli.rows(*words)}


def test_options_can_come_before_the_command(cli, usage):
    assert outputs(cli, "-z", "Asia/Tokyo", "--all", "monthly") == {"2026-06": 21, "2026-07": 300}
    assert outputs(cli, "-z", "Asia/Tokyo", "monthly", "-z", "UTC") == {"2026-05": 21, "2026-06": 300}
    assert cli.json("--all", "session", "session-1", "--timeline")["report"] == "timeline"


def test_an_options_value_is_not_a_command(cli, usage):
    assert outputs(cli, "--all", "--project", "tools") == {"2026-05-31": 1}
    assert outputs(cli, "--project", "tools", "monthly") == {"2026-05": 1}


@pytest.mark.parametrize("zone", ["+05:45", "+0545", "utc+5:45", "GMT+05:45"])
def test_a_zone_can_be_an_offset(cli, usage, zone):
    assert outputs(cli, "monthly", "-z", zone) == {"2026-05": 1, "2026-06": 20, "2026-07": 300}
    assert cli.json("monthly", "-z", zone)["timezone"] == "UTC+05:45"


def test_an_offset_behind_utc(cli, usage):
    assert cli.rows("session", "-z", "UTC-3:30")[0]["first"].startswith("2026-05-31T14:44:59")


@pytest.mark.parametrize(
    ("since", "until", "dates"),
    [
        ("2026-1-5", "2026/01/06", ("2026-01-05", "2026-01-06")),
        ("2024-02", "2024-02", ("2024-02-01", "2024-02-29")),
    ],
)
def test_dates_as_people_write_them(cli, since, until, dates):
    report = cli.json("daily", "-s", since, "-u", until)
    assert (report["since"], report["until"]) == dates


def test_yesterday(cli, home):
    home.claude_log("a.jsonl", *(reply(f"m{n}", output=10**n, at=ago(days=n)) for n in range(3)))
    assert cli.totals("daily", "-s", "yesterday", "-u", "yesterday")["output"] == 10
    assert cli.totals("daily", "-s", "Today")["output"] == 1


def test_commas_separate_projects_and_branches_unless_a_name_holds_them(cli, usage):
    assert cli.totals("monthly", "--project", "tools,shop")["output"] == 21
    assert cli.totals("monthly", "--branch", "main, fix")["output"] == 21
    assert cli.totals("monthly", "--project", "a,b")["output"] == 300
    assert cli.totals("monthly", "--branch", "x,y")["output"] == 300
    assert "No branch matches 'mian'" in cli.run("monthly", "--branch", "fix,mian").err


def test_the_library_takes_paths_and_zone_objects(usage):
    assert tokenbook.report("monthly", project=Path("/code/shop"))["totals"]["output"] == 20
    report = tokenbook.report("monthly", timezone=ZoneInfo("Asia/Tokyo"))
    assert [row["output"] for row in report["rows"]] == [21, 300]


def test_an_empty_report_says_why(cli, home):
    assert "--source-dir qwen=DIR" in cli.run("--source", "qwen").err
    assert "--source-dir qwen=DIR" in cli.run("doctor", "--source", "qwen").out
    log = home.claude_log("a.jsonl", prompt("p"))
    assert "Found 1 log, with no usage in it." in cli.run().err
    home.append(log, reply("m", output=1))
    cli.run("collect")
    log.unlink()
    assert "Without --no-history" in cli.run("monthly", "--no-history").err


def test_names_that_do_not_fit_side_by_side_are_whole_under_their_row(cli, home):
    where = {"cwd": "/code/billing-service", "branch": "feature/long-branch-name", "agent": "explorer-1"}
    home.claude_log("a.jsonl", reply("m", output=1, **where))
    by = "source,provider,model,project,branch,subagent,machine"
    table = cli.run("monthly", "--by", by, env=NARROW).out
    assert max(map(len, table.splitlines())) <= 80
    assert "claude · anthropic · claude-sonnet-4-5 · billing-service · feature/long-branch-name" in " ".join(
        table.split()
    )


def test_long_paths_cost_doctor_no_columns(cli, usage):
    lines = cli.run("doctor", env=NARROW).out.splitlines()
    assert any("Gone  Requests" in line for line in lines)
    assert max(len(line) for line in lines if "─" in line) == 80
    assert any(line.endswith(f"rooveterinaryinc.roo-cline{os.sep}tasks") for line in lines)


def test_a_link_and_a_deleted_worktree_fold_into_their_repository(cli, home):
    shop = home.write("code/shop/.git/HEAD", "").parent.parent
    gone = home.path / "code" / "hotfix"
    home.write("code/shop/.git/worktrees/hotfix/gitdir", f"{gone / '.git'}\n")
    (link := home.path / "current").symlink_to(shop)
    folders = (shop, link, gone / "src")
    home.claude_log("a.jsonl", *(reply(f"m{n}", output=1, cwd=str(cwd)) for n, cwd in enumerate(folders)))
    assert [(row["project"], row["events"]) for row in cli.rows("projects")] == [("shop", 3)]


def test_prune_says_why_it_keeps_files_under_a_missing_root(cli, home, usage):
    cli.run("collect")
    shutil.rmtree(home.path / ".claude")
    assert "add --source claude" in cli.run("prune", "--departed-before", "2026-07-01").err
    assert cli.run("prune", "--departed-before", "2026-06-01").err == ""


def test_a_known_model_at_an_unpriced_tier_is_explained(cli, home):
    home.claude_log("a.jsonl", reply("m", output=1, model="claude-opus-4-6", usage={"speed": "fast"}))
    assert "No price for the fast tier of claude-opus-4-6 (1 request)" in cli.run("monthly").out
    assert cli.json("monthly")["no_price_for"] == ["the fast tier of claude-opus-4-6"]


def test_a_closed_stderr_costs_no_report(cli, usage):
    with cli.start("monthly", "--branch", "fix,none", preexec_fn=lambda: os.close(2)) as process:
        assert "2026-05" in process.stdout.read()
    assert process.returncode == 0


def test_a_deleted_current_folder_is_named(cli, usage, tmp_path, monkeypatch):
    (folder := tmp_path / "worktree").mkdir()
    monkeypatch.chdir(folder)
    folder.rmdir()
    assert "current folder, which is gone" in cli.run("--project", ".", status=2).err


@pytest.mark.parametrize("words", ["--offline", "-O monthly", "monthly --offline --all", "session -O"])
def test_offline_is_accepted(cli, usage, words):
    assert cli.totals(*words.split(), "--all")["output"] == 321


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("daily --locale de-DE", "--locale. Dates are always"),
        ("daily -b", "Use --by model."),
        ("daily --mode=calculate", "--mode. A provider's own cost"),
        ("weekly -w sunday", "reports.week_start"),
        ("session --id abc", "tokenbook session ID"),
        ("blocks --live", "--watch"),
        ("daily --sinse 2026-01", "Did you mean --since?"),
        ("daily --tz UTC", "--tz.\n"),
        ("daily --force", "--force.\n"),
        ("daily --verbose", "--verbose.\n"),
        ("daily --sort", "--sort.\n"),
    ],
)
def test_a_flag_of_another_tool_gets_our_way_or_no_guess(cli, words, hint):
    assert hint in cli.run(*words.split(), status=2).err
