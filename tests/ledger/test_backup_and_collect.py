import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.logs import reply
from tests.support.permissions import is_private, mode
from tests.support.store import contents, sql


@pytest.fixture
def history(home, cli):
    log = home.claude_log("a.jsonl", reply("m1", input=1, output=900), "{broken")
    assert cli.run("collect") == (0, "", "")
    log.unlink()


def test_collect_keeps_usage_whose_log_is_then_deleted(cli, history):
    assert cli.process("collect", stdin='{"hook_event_name": "SessionEnd"}') == (0, "", "")
    assert cli.totals("monthly")["output"] == 900


def test_collect_names_what_it_cannot_read_and_stores_the_rest(home, cli):
    readable, locked = (home.claude_log(f"{n}.jsonl", reply(f"m{n}", output=n)) for n in (1, 20))
    with mode(locked, 0):
        assert (
            cli.run("collect", status=1).err
            == f"tokenbook: claude: cannot read {locked}: Permission denied\n"
        )
    readable.unlink()
    assert cli.totals("monthly")["output"] == 21


def test_a_ledger_whose_path_starts_with_two_slashes_is_the_same_ledger(home, cli, history, tmp_path):
    """`$HOME/ledger.db` gives such a path where HOME is `/`, as in many containers."""
    home.env(TOKENBOOK_STORE_PATH=f"/{home.store}")
    with closing(sqlite3.connect(home.store)) as reader:
        reader.execute("SELECT * FROM files")  # So that there is a -wal file.
        report = cli.json("monthly")
    assert (report["totals"]["output"], report["incomplete"]) == (
        900,
        ["claude: 1 record rejected: broken JSON"],
    )
    assert "Saved 1 request" in cli.run("backup", tmp_path / "copy.db").out


def test_a_backup_is_one_private_file_that_restores_by_copying(home, cli, history, tmp_path):
    backup = tmp_path / ("it's 100% a ?backup#.db" if os.name == "posix" else "it's 100% a backup#.db")
    assert "Saved 1 request to" in cli.run("backup", backup).out
    assert list(contents(tmp_path)) == [backup.name]
    assert is_private(backup)
    shutil.rmtree(home.store.parent)
    home.store.parent.mkdir()
    shutil.copy(backup, home.store)
    assert cli.totals("monthly")["output"] == 900
    assert cli.json("doctor")["ok"]


def test_a_backup_has_what_is_committed_in_the_wal_and_nothing_uncommitted(home, cli, history, tmp_path):
    with closing(sqlite3.connect(home.store, isolation_level=None)) as other:
        other.execute("SELECT * FROM bands").fetchall()
        log = home.claude_log("b.jsonl", reply("m2", input=1, output=20))
        cli.run("collect")
        other.execute("BEGIN IMMEDIATE")
        other.execute("DELETE FROM rollup")
        cli.run("backup", tmp_path / "backup.db")
    log.unlink()
    assert cli.totals("monthly", env={"TOKENBOOK_STORE_PATH": tmp_path / "backup.db"})["output"] == 920


def test_backups_taken_while_others_write_are_consistent(home, cli, history, tmp_path):
    backups = []
    for run in range(3):
        home.claude_log(f"{run}.jsonl", *(reply(f"m{run}-{n}", input=1, output=1000) for n in range(3000)))
        with cli.start("collect") as writer:
            while writer.poll() is None:
                backups.append(tmp_path / f"{len(backups)}.db")
                cli.run("backup", backups[-1])
    sums = "SELECT (SELECT sum(output) FROM rollup), sum(events), count(DISTINCT file) FROM segments"
    states = {sql(backup, sums)[0] for backup in backups}
    assert states <= {(900 + 3_000_000 * logs, 1 + 3000 * logs, 1 + logs) for logs in range(4)}
    assert len(states) >= 3


def test_a_backup_replaces_a_file_only_when_forced_and_only_by_a_whole_one(home, cli, history, tmp_path):
    backup = tmp_path / "backup.db"
    backup.write_text("precious")
    assert "--force" in cli.run("backup", backup, status=1).err
    assert backup.read_text() == "precious"
    cli.run("backup", backup, "--force")
    before = contents(tmp_path)
    home.store.write_bytes(home.store.read_bytes()[:8192])
    assert "malformed" in cli.run("backup", backup, "--force", status=1).err
    assert contents(tmp_path) == before


def test_a_backup_refuses_what_cannot_be_meant(home, cli, tmp_path):
    assert "no ledger" in cli.run("backup", tmp_path / "backup.db", status=1).err
    cli.run("collect")
    (tmp_path / "link").symlink_to(home.store)
    for target in (home.store, f"{home.store}-wal", tmp_path / "link"):
        assert "the ledger itself" in cli.run("backup", target, "--force", status=2).err
    assert "not a file" in cli.run("backup", tmp_path, "--force", status=2).err
    assert "No such file or directory" in cli.run("backup", tmp_path / "no" / "backup.db", status=1).err


def test_a_backup_is_not_replaced_by_a_larger_one_that_lacks_its_history(home, cli, history, tmp_path):
    cli.run("backup", backup := tmp_path / "backup.db")
    before = contents(tmp_path)
    home.store.unlink()
    old = home.claude_log("old.jsonl", reply("old", output=1, at="2020-01-01T00:00:00Z"))
    home.claude_log("b.jsonl", *(reply(f"b{n}", output=1) for n in range(5)))
    cli.run("collect")
    old.unlink()
    cli.run("prune", "--departed-before", "2021-01-01", "--apply")
    assert "holds 1 request that" in cli.run("backup", backup, "--force", status=1).err
    assert contents(tmp_path) == before


def test_a_backup_follows_appends_rewrites_and_pruning(home, cli, history, tmp_path):
    log = home.claude_log("b.jsonl", reply("m2", output=20))
    for change in (
        lambda: None,
        lambda: home.append(log, reply("m3", output=3)),
        lambda: home.claude_log("b.jsonl", reply("m4", output=4)),
        lambda: cli.run("prune", "--departed-before", "2027-01-01", "--apply"),
    ):
        change()
        cli.run("collect")
        saved = cli.run("backup", tmp_path / "backup.db", "--force").out
    assert "Saved 1 request " in saved


@pytest.mark.parametrize("words", [["backup", "--force"], ["dashboard", "-o"]])
def test_a_write_that_fails_leaves_the_earlier_file_and_no_draft(cli, history, tmp_path, words):
    cli.run(*words, tmp_path / "file")
    before = contents(tmp_path)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (64_000, 64_000))

    with cli.start(*words, tmp_path / "file", preexec_fn=small_disk) as process:
        assert "tokenbook: Cannot" in process.communicate()[1]
    assert contents(tmp_path) == before


def test_a_backup_that_is_killed_leaves_the_earlier_file_and_no_draft(cli, history, tmp_path):
    cli.run("backup", tmp_path / "file")
    before = contents(tmp_path)
    program = (
        "import os, shutil, sys, tokenbook.cli\n"
        "shutil.copyfileobj = lambda *_: os.kill(os.getpid(), 9)\n"
        "tokenbook.cli.main(sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", program, "backup", "-f", tmp_path / "file"]).returncode == -9
    assert contents(tmp_path) == before


def test_a_backup_may_lose_what_a_newer_reader_no_longer_finds(home, cli, tmp_path):
    home.claude_log("a.jsonl", reply("misread", output=1))
    cli.run("collect")
    cli.run("backup", backup := tmp_path / "backup.db")
    home.store.unlink()
    home.claude_log("a.jsonl", reply("right", output=1))
    cli.run("collect")
    cli.run("backup", backup, "--force", status=1)
    sql(backup, "UPDATE segments SET parser = parser - 1")
    cli.run("backup", backup, "--force")
