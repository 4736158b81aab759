"""A store that is off, broken, busy or killed costs no report and no stored usage."""

import json
import os
import resource
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import tokenbook.ledger.store.database
from tests.support.logs import reply
from tests.support.permissions import mode
from tests.support.store import contents, sql
from tokenbook.ledger.store.database import connect
from tokenbook.ledger.store.schema import MIGRATIONS
from tokenbook.ledger.upkeep.schedule import first_reminder

FAILED = "Event store disabled after failure: "


@pytest.fixture
def stored(home, cli):
    """900 tokens are history, and 20 are in a log that the ledger has not seen."""
    gone = home.claude_log("gone.jsonl", reply("m1", input=1, output=900))
    cli.run("collect")
    gone.unlink()
    home.claude_log("live.jsonl", reply("m2", input=1, output=20))


def assert_falls_back(cli, reason, output=20):
    result = cli.run("monthly", "--json")
    report = json.loads(result.out)
    assert report["totals"]["output"] == output
    assert report["incomplete"] == result.err.splitlines()[:1]
    assert result.err.startswith(FAILED) and reason in result.err
    assert reason in cli.run("monthly", "--history", status=int(output == 20)).err
    assert reason in cli.run("collect", status=1).err
    assert reason in cli.run("prune", "--departed-before", "2027-01-01", "--apply", status=1).err
    (fault,) = cli.json("doctor", status=1)["faults"]
    assert fault["remedy"]


@pytest.mark.parametrize("words", [["monthly", "--history"], ["prune", "--suppressed"], ["collect"]])
def test_what_needs_a_disabled_store_names_the_setting(home, cli, words):
    error = cli.run(*words, env={"TOKENBOOK_STORE": "0"}, status=1).err
    assert "disabled by TOKENBOOK_STORE=0. Unset" in error
    config = home.config("[store]\nenabled = false")
    assert f"disabled by store.enabled = false in {config}. Remove" in cli.run(*words, status=1).err


def test_a_disabled_store_is_neither_read_nor_written(home, cli, stored):
    before = contents(home.store.parent)
    report = cli.json("monthly", env={"TOKENBOOK_STORE": "0"})
    assert (report["totals"]["output"], report["incomplete"]) == (20, [])
    assert contents(home.store.parent) == before


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: b"garbage " * 1000, "not a database"),
        (lambda data: data[:8192], "malformed"),
        (lambda data: data[:8192] + b"\xff" * (len(data) - 8192), "malformed"),
    ],
    ids=["garbage", "cut short", "overwritten pages"],
)
def test_a_corrupt_file_is_left_as_it_is_until_it_is_repaired(home, cli, stored, spoil, reason):
    home.store.write_bytes(spoil(home.store.read_bytes()))
    before = contents(home.store.parent)
    assert_falls_back(cli, reason)
    assert "doctor --repair" in cli.run("doctor", status=1).out
    assert contents(home.store.parent) == before

    assert "Lost: perhaps all that only the ledger held" in cli.run("doctor", "--repair").out
    (aside,) = home.store.parent.glob("events.db.damaged-*")
    assert (aside.read_bytes(), cli.totals("monthly")["output"]) == (before["events.db"], 20)


@pytest.mark.parametrize(
    ("pragma", "reason"),
    [("user_version = 99", "newer tokenbook"), ("application_id = 1", "another program")],
)
def test_a_newer_or_foreign_database_is_left_byte_for_byte(home, cli, stored, pragma, reason):
    sql(home.store, f"PRAGMA {pragma}")
    before = contents(home.store.parent)
    assert_falls_back(cli, reason)
    cli.run("doctor", "--repair", status=1)
    assert contents(home.store.parent) == before


def test_a_newer_schema_that_is_still_in_the_wal_is_left_there(home, cli, stored):
    upgrade = (
        f"db = sqlite3.connect({str(home.store)!r}); db.execute('PRAGMA user_version = 99'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", f"import os, sqlite3; {upgrade}"], check=True)
    before = contents(home.store.parent)
    assert_falls_back(cli, "newer tokenbook")
    after = contents(home.store.parent)
    assert all(after[name] == before[name] for name in ("events.db", "events.db-wal"))


@pytest.mark.parametrize("what", ["file", "folder"])
def test_a_read_only_store(home, cli, stored, what):
    with mode(home.store, 0o400) if what == "file" else mode(home.store.parent, 0o500):
        assert_falls_back(cli, "readonly", 920)
    assert cli.totals("monthly")["output"] == 920


def test_collect_fails_on_a_read_only_ledger_even_with_nothing_new(home, cli, stored):
    cli.run("collect")
    with mode(home.store, 0o400):
        assert "read-only" in cli.run("collect", status=1).err


def test_a_ledger_cut_to_nothing_is_not_taken_for_a_new_one(home, cli, stored, tmp_path):
    cli.run("backup", backup := tmp_path / "backup.db")
    good = backup.read_bytes()
    home.store.write_bytes(b"")
    assert_falls_back(cli, "cut to 0 bytes")
    assert "cut to 0 bytes" in cli.run("backup", backup, "--force", status=1).err
    assert "Lost: perhaps all" in cli.run("doctor", "--repair").out
    assert "holds 1 request that" in cli.run("backup", backup, "--force", status=1).err
    assert backup.read_bytes() == good


def test_a_vanished_ledger_is_spoken_of_until_the_loss_is_accepted(home, cli, stored):
    home.store.unlink()
    assert "earlier ledger was gone" in cli.run("collect").err
    assert "earlier ledger was gone" in cli.run("monthly").err
    cli.run("doctor", "--repair")
    assert cli.run("monthly").err == ""


def test_no_ledger_is_begun_in_the_place_of_an_unmounted_disk(home, cli, tmp_path, monkeypatch):
    disk, away, is_mount = tmp_path / "disk", tmp_path / "away", os.path.ismount
    monkeypatch.setattr(
        os.path, "ismount", lambda path: is_mount(path) or (path == str(disk) and not away.exists())
    )
    home.env(TOKENBOOK_STORE_PATH=disk / "events.db")
    gone = home.claude_log("gone.jsonl", reply("m1", output=900))
    cli.run("collect")
    gone.unlink()
    home.claude_log("live.jsonl", reply("m2", output=20))
    disk.rename(away)
    disk.mkdir()
    assert_falls_back(cli, "not mounted")
    assert list(disk.iterdir()) == []
    disk.rmdir()
    away.rename(disk)
    assert cli.totals("monthly")["output"] == 920


def test_a_store_that_cannot_be_created(home, cli, stored):
    home.env(TOKENBOOK_STORE_PATH=home.write("file", "") / "events.db")
    assert_falls_back(cli, "cannot create")


def test_a_lock_is_waited_for_but_not_forever(home, cli, stored, monkeypatch):
    with closing(sqlite3.connect(home.store, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        patient = cli.start("monthly", "--json")
        monkeypatch.setattr(tokenbook.ledger.store.database, "LOCK_WAIT_SECONDS", 0.1)
        assert_falls_back(cli, "locked", 920)
    assert json.loads(patient.communicate()[0])["totals"]["output"] == 920


def test_a_disk_that_fills_up_in_mid_run(home, cli, stored):
    home.claude_log("big.jsonl", *(reply(f"b{n}", input=n + 1, output=1) for n in range(5000)))

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (64_000, 64_000))

    out, err = cli.start("monthly", "--json", preexec_fn=small_disk).communicate()
    assert err.startswith(FAILED)
    assert json.loads(out)["totals"]["output"] == 5920
    assert cli.totals("monthly")["output"] == 5920


def add_table(db):
    db.execute("CREATE TABLE added (n)")
    time.sleep(0.05)
    db.execute("INSERT INTO added VALUES (1)")


def test_each_migration_runs_once_when_runs_start_together(home, stored):
    steps = [*MIGRATIONS, add_table, lambda db: db.execute("UPDATE added SET n = n + 1")]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: connect(str(home.store), migrations=steps).close(), range(6)))
    assert sql(home.store, "SELECT n, user_version FROM added, pragma_user_version") == [(2, len(steps))]
    assert sql(home.store, "SELECT sum(output) FROM rollup") == [(900,)]


@pytest.mark.parametrize("interruption", ["1 / 0", "os.kill(os.getpid(), 9)"])
def test_an_interrupted_migration_leaves_the_step_before_it(home, stored, interruption):
    program = f"""
import os
from tokenbook.ledger.store.database import MIGRATIONS, connect
def second(db):
    db.execute("DELETE FROM rollup")
    db.execute("CREATE TABLE added (n)")
    {interruption}
def first(db):
    db.execute("CREATE TABLE first (n)")
connect({str(home.store)!r}, migrations=[*MIGRATIONS, first, second])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode
    assert sql(home.store, "PRAGMA user_version") == [(len(MIGRATIONS) + 1,)]
    connect(str(home.store), migrations=[*MIGRATIONS, None, add_table]).close()
    assert sql(home.store, "SELECT sum(output), (SELECT n FROM added) FROM rollup") == [(900, 1)]


def write_logs(home, first, last):
    """Each log has 100 requests of its own, and 100 of the one before. Each request has one output token."""
    for log in range(first, last):
        requests = range(max(log - 1, 0) * 100, (log + 1) * 100)
        home.claude_log(f"{log}.jsonl", *(reply(f"m{n}", input=1 + n, output=1) for n in requests))


def kill_while_at_work(home, process, delay):
    wal = home.store.with_name("events.db-wal")
    while process.poll() is None and not wal.exists():
        time.sleep(0.001)
    time.sleep(delay)
    process.kill()
    process.communicate()


def test_a_kill_at_any_moment_ends_in_the_right_totals(home, cli):
    for step, delay in enumerate([0, 0.005, 0.02, 0.04, 0.06, 0.08, 0.1, 0.13]):
        write_logs(home, 15 * step, 15 * (step + 1))
        kill_while_at_work(home, cli.start("collect"), delay)
        assert cli.totals("monthly")["output"] == 1500 * (step + 1)
        for path in list(home.path.glob(".claude/projects/*/*.jsonl")):
            if step % 2:
                path.unlink()
            else:
                path.rename(path.with_name(f"moved-{path.name}"))
        cli.run("collect")
        kill_while_at_work(home, cli.start("prune", "--suppressed", "--apply"), delay / 2)
        assert cli.totals("monthly")["output"] == 1500 * (step + 1)
    assert cli.json("doctor")["faults"] == []


def test_six_runs_at_once_end_in_the_right_totals(home, cli):
    first_reminder(str(home.store))  # Out of the way.
    for logs in (40, 80):
        write_logs(home, logs // 4 - 10, logs)
        for process in [cli.start("monthly", "--json") for _ in range(6)]:
            out, err = process.communicate()
            assert (json.loads(out)["totals"]["output"], err) == (logs * 100, "")
    assert cli.json("doctor")["faults"] == []


def test_the_wal_stays_bounded_while_another_connection_is_idle(home, cli, monkeypatch):
    monkeypatch.setattr(tokenbook.ledger.store.database, "_WAL_KEPT_BYTES", 500_000)
    log = home.claude_log("a.jsonl")
    cli.run("collect")
    with closing(sqlite3.connect(home.store)) as idle:
        idle.execute("SELECT * FROM bands").fetchall()
        for run in range(25):  # Together they write several times the bound.
            home.append(log, *(reply(f"m{run}-{n}", input=1, output=1, text="") for n in range(400)))
            cli.run("collect", "--source", "claude")
            assert home.store.with_name("events.db-wal").stat().st_size < 1_500_000
