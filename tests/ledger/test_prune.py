import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.logs import codex_response, codex_session, codex_turn, prompt, reply, tool_result
from tests.support.store import contents, sql

MARCH_9, MARCH_10 = "2026-03-09T23:59:59.999Z", "2026-03-10T00:00:00.000Z"


def depart(cli, *logs):
    cli.run("collect")
    for log in logs:
        log.unlink()


def listed(cli, *words):
    return [(os.path.basename(row["path"]), row["reason"]) for row in cli.rows("prune", *words)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--suppressed, --departed-before"),
        (["--apply"], "--suppressed, --departed-before"),
        (["--departed-before", "2026-02-30"], "--departed-before takes a date"),
        (["--suppressed", "--departed-before", ""], "--departed-before takes a date"),
        (["--suppressed", "--source", "claud"], "Did you mean claude?"),
    ],
)
def test_a_wrong_call_exits_2(cli, words, message):
    assert message in cli.run("prune", *words, status=2).err


def test_a_dry_run_lists_its_candidates_and_changes_nothing(home, cli):
    rows = (
        prompt("p1"),
        reply("m1", input=1, output=1, tools=[("c1", "Bash")]),
        reply("m2", input=1, output=2),
    )
    depart(cli, home.claude_log("a.jsonl", *rows))
    before = contents(home.store.parent)
    out = cli.run("prune", "--departed-before", "2026-03-11").out
    assert "a.jsonl" in out
    assert out.endswith(
        "1 tool call and 3 messages.\nWould delete 1 file / 2 requests. Re-run with --apply.\n"
    )
    assert contents(home.store.parent) == before


def test_pruning_two_departed_copies_keeps_one(home, cli):
    depart(cli, *(home.claude_log(name, reply("m1", input=1, output=900)) for name in ("a.jsonl", "b.jsonl")))
    assert cli.totals("prune", "--suppressed", "--apply")["files"] == 1
    assert cli.totals("prune", "--suppressed", "--apply")["files"] == 0
    assert cli.totals("monthly")["output"] == 900


@pytest.mark.parametrize(
    "extra",
    [reply("m2", input=1, output=5), reply("m1", input=1, output=901), prompt("p1"), tool_result("c1")],
    ids=["event", "larger count", "message", "tool result"],
)
def test_a_file_that_holds_anything_of_its_own_is_not_suppressed(home, cli, extra):
    shared = reply("m1", input=1, output=900, tools=[("c1", "Bash")])
    home.claude_log("live.jsonl", shared)
    depart(cli, home.claude_log("gone.jsonl", shared, extra))
    assert listed(cli, "--suppressed") == []


def test_a_live_file_covers_only_while_its_fingerprint_is_current(home, cli):
    live = home.claude_log("live.jsonl", reply("m1", input=1, output=900))
    depart(cli, shutil.copy(live, live.with_name("gone.jsonl")))
    assert listed(cli, "--suppressed") == [("gone.jsonl", "suppressed")]
    home.append(live, reply("m2", input=1, output=1))
    assert listed(cli, "--suppressed") == []
    cli.run("collect")
    assert listed(cli, "--suppressed") == [("gone.jsonl", "suppressed")]


def test_a_copy_that_reports_leave_out_covers_for_nothing(home, cli):
    theirs = home.log("elsewhere/a.jsonl", reply("m1", input=1, output=900))
    cli.run("collect", "--claude-dir", theirs.parent)
    depart(cli, home.claude_log("a.jsonl", reply("m1", input=1, output=900)))
    assert listed(cli, "--suppressed") == []


def test_a_damaged_copy_covers_for_nothing(home, cli):
    live = home.claude_log("live.jsonl", reply("m1", input=1, output=900))
    cli.run("collect")
    depart(cli, shutil.copy(live, live.with_name("gone.jsonl")))
    sql(home.store, "UPDATE contents SET sightings = x'00' WHERE segment = 1")
    assert listed(cli, "--suppressed") == []


def test_a_copy_that_goes_for_its_age_covers_for_nothing(home, cli):
    counts = codex_turn(), codex_response("r1", output=9, at=MARCH_9)
    old = home.codex_log("old.jsonl", codex_session(at=MARCH_9), *counts)
    new = home.codex_log("new.jsonl", codex_session(), codex_turn(), codex_response("r1", output=9))
    depart(cli, old, new)
    assert listed(cli, "--suppressed") == [("new.jsonl", "suppressed")]
    assert listed(cli, "--suppressed", "--departed-before", "2026-03-10") == [("old.jsonl", "departed")]


def test_the_date_is_strict_in_utc_and_about_the_newest_event(home, cli):
    home.env(TZ="Pacific/Auckland")
    home.claude_log("live.jsonl", reply("m0", input=1, output=1, at=MARCH_9))
    depart(
        cli,
        home.claude_log(
            "before.jsonl", reply("m1", input=1, output=20, at=MARCH_9), prompt("p", at=MARCH_10)
        ),
        home.claude_log(
            "across.jsonl",
            reply("m2", input=1, output=300, at=MARCH_9),
            reply("m3", input=1, output=4000, at=MARCH_10),
        ),
    )
    assert listed(cli, "--departed-before", "2026-03-09") == []
    assert listed(cli, "--departed-before", "2026-03-10", "--apply") == [("before.jsonl", "departed")]
    assert cli.totals("monthly")["output"] == 4301


def test_retired_sightings_go_by_date_and_their_file_stays(home, cli):
    new = reply("m2", input=1, output=20, at=MARCH_9)
    home.claude_log("a.jsonl", reply("m1", input=1, output=1, at=MARCH_9), new)
    cli.run("collect")
    home.claude_log("a.jsonl", new)
    assert cli.totals("monthly")["output"] == 21
    assert listed(cli, "--suppressed", "--departed-before", "2026-03-09") == []
    totals = cli.totals("prune", "--departed-before", "2026-03-10", "--apply")
    assert totals == {"files": 0, "events": 1, "tool_calls": 0, "messages": 1}
    assert cli.totals("monthly")["output"] == 20


def test_files_under_a_missing_root_go_only_when_their_source_is_named(home, cli):
    for name in ("a.jsonl", "b.jsonl"):
        home.claude_log(name, reply("m1", input=1, output=1))
    cli.run("collect")
    shutil.rmtree(home.path / ".claude")
    old = "--departed-before", "2027-01-01"
    assert listed(cli, *old) == listed(cli, *old, "--source", "codex") == []
    assert listed(cli, "--suppressed", "--source", "claude") == []
    assert listed(cli, *old, "--source", "claude") == [("a.jsonl", "departed"), ("b.jsonl", "departed")]


def test_apply_chooses_under_the_write_lock(home, cli):
    log = home.claude_log("a.jsonl", reply("m1", input=1, output=900))
    text = log.read_bytes()
    depart(cli, log)
    with closing(sqlite3.connect(home.store, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        process = cli.start("prune", "--departed-before", "2027-01-01", "--apply")
        time.sleep(1)
        log.write_bytes(text)
    assert "Deleted 0 files / 0 requests" in process.communicate()[0]


def test_apply_deletes_all_or_nothing(home, cli):
    depart(cli, *(home.claude_log(f"{n}.jsonl", reply(f"m{n}", input=1, output=n)) for n in (1, 2)))
    sql(home.store, "CREATE TRIGGER t BEFORE DELETE ON files BEGIN SELECT raise(ABORT, 'disk trouble'); END")
    error = cli.run("prune", "--departed-before", "2027-01-01", "--apply", status=1).err
    assert "Nothing was deleted" in error and "disk trouble" in error
    assert cli.totals("monthly")["output"] == 3


def test_apply_reclaims_the_space_and_leaves_no_trace(home, cli):
    where = {"session": "secret-session", "cwd": "/code/secret-project", "branch": "secret-branch"}
    rows = (reply(f"m{n}", input=n, output=1, tools=[(f"c{n}", "secret-tool")], **where) for n in range(9000))
    home.claude_log("kept.jsonl", reply("kept", input=1, output=7))
    depart(cli, home.claude_log("secret-log.jsonl", *rows))
    cli.run("tools")
    before = sum(map(len, contents(home.store.parent).values()))
    # An idle connection keeps the -wal file, which closing the last one would remove.
    with closing(sqlite3.connect(home.store)) as idle:
        idle.execute("SELECT * FROM bands").fetchall()
        report = cli.json("prune", "--departed-before", "2027-01-01", "--apply")
        sizes = {path.name: path.stat().st_size for path in home.store.parent.iterdir() if path.is_file()}
    assert sizes["events.db-wal"] == 0
    assert report["bytes_after"] == sum(sizes.values())
    assert report["bytes_reclaimed"] == before - sizes["events.db"] > 200_000
    assert report["totals"] == {"files": 1, "events": 9000, "tool_calls": 9000, "messages": 9000}
    assert b"secret" not in home.store.read_bytes()
    assert sql(home.store, "SELECT count(*) FROM keys") == [(2,)]  # The kept event, and its message.
    assert cli.totals("monthly")["output"] == 7


def test_a_copy_that_owns_no_event_keeps_its_project(home, cli):
    home.claude_log("copy.jsonl", reply("m1", input=1, output=1, cwd="/code/zoo", session="z"))
    original = home.claude_log("original.jsonl", reply("m1", input=1, output=1, session="a"))
    depart(cli, original, home.claude_log("old.jsonl", reply("m0", input=1, output=1, at=MARCH_9)))
    cli.run("prune", "--departed-before", "2026-03-10", "--apply")
    assert [row["project"] for row in cli.rows("projects", "--no-history")] == ["zoo"]


def test_another_machine_is_not_pruned_and_covers_for_nothing(home, cli):
    log, bundle = home.claude_log("a.jsonl", reply("m1", input=1, output=900)), home.path / "laptop.bundle"
    cli.run(
        "machine", "export", bundle, "--name", "laptop", env={"TOKENBOOK_STORE_PATH": home.path / "theirs.db"}
    )
    cli.run("machine", "import", bundle)
    depart(cli, log)
    assert listed(cli, "--suppressed") == []
    assert listed(cli, "--departed-before", "2027-01-01", "--apply") == [("a.jsonl", "departed")]
    assert cli.totals("monthly")["output"] == 900


def test_an_open_reader_holds_up_neither_prune_nor_writers(home, cli):
    depart(cli, home.claude_log("a.jsonl", reply("m1", output=1)))
    with closing(sqlite3.connect(home.store, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM files").fetchall()
        with cli.start("prune", "--departed-before", "2027-01-01", "--apply") as prune:
            while prune.poll() is None:
                # This fails if the lock is held for half as long as a run would wait for a reader.
                sql(home.store, "DELETE FROM bands WHERE FALSE")
                time.sleep(0.02)
            assert "Another run is reading" in prune.stderr.read()


def test_an_account_is_deleted_with_its_folders(home, cli):
    home.claude_log("own.jsonl", reply("m1", output=1))
    work = home.log(".claude-work/projects/p/a.jsonl", reply("m2", output=20, cwd="/code/secret"))
    home.log(".claude-work/projects/p/b.jsonl", reply("m3", output=300, cwd="/code/secret"))
    cli.run("collect", env={"CLAUDE_CONFIG_DIR": home.path / ".claude-work"})
    work.unlink()
    assert "Did you mean claude-work?" in cli.run("prune", "--forget-account", "claude-wrk", status=2).err
    assert listed(cli, "--forget-account", "claude-work") == [("a.jsonl", "account"), ("b.jsonl", "account")]
    assert cli.totals("monthly")["output"] == 321

    said = cli.run("prune", "--forget-account", "claude-work", "--apply").err
    assert f"Forgot {os.path.join('~', '.claude-work', 'projects')}" in said

    cli.run("collect")
    assert cli.totals("monthly")["output"] == 1
    assert b"secret" not in home.store.read_bytes() and b"claude-work" not in home.store.read_bytes()
