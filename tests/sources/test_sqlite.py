import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.databases import AT, AgentDatabase, totals
from tokenbook.sources.discovery import Search
from tokenbook.sources.log import Log
from tokenbook.sources.registry import all_sources
from tokenbook.sources.sqlite import Row, snapshot

INSERT = f"INSERT INTO model_usage VALUES (?, ?, 'completed', {AT}, 'glm-5', ?, 0)"


class Request(Row):
    id: str


@pytest.fixture
def db(home):
    db = AgentDatabase(home.path / ".zcode/cli/db/db.sqlite")
    db.run("PRAGMA journal_mode = WAL")
    db.run(
        "CREATE TABLE model_usage (id, session_id, status, started_at, model_id, output_tokens, input_tokens)"
    )
    db.run(INSERT, "a", "one", 1)
    return db


@pytest.fixture
def owner(db):
    """The agent, still running, with a row that is only in its write-ahead log."""
    with closing(sqlite3.connect(db.path, isolation_level=None)) as owner:
        owner.execute(INSERT, ("b", "two", 20))
        yield owner


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.endswith("-shm")}


def test_a_closed_database_is_left_exactly_as_it_was(db, cli):
    before = contents(db.path.parent)
    assert totals(cli, "output") == (1,)
    assert os.listdir(db.path.parent) == ["db.sqlite"]
    assert contents(db.path.parent) == before


def test_committed_rows_count_while_the_owner_writes(db, owner, cli):
    assert totals(cli, "output") == (21,)
    owner.execute("BEGIN IMMEDIATE")
    owner.execute(INSERT, ("c", "two", 300))
    assert totals(cli, "output") == (21,)
    owner.execute("COMMIT")
    assert totals(cli, "output") == (321,)


def test_the_run_after_a_read_is_warm(db, owner, cli):
    def fingerprints():
        return Search(all_sources()["zcode"]).logs

    before = fingerprints()
    cli.process("monthly")
    assert fingerprints() == before


def test_the_log_of_an_owner_that_crashed_is_read_and_not_applied(db, owner, home, cli):
    crashed = home.path / ("what? 100% #1" if os.name == "posix" else "100% #1")
    shutil.copytree(db.path.parent, crashed)
    before = contents(crashed)
    assert cli.totals("monthly", "--source-dir", f"zcode={crashed}")["output"] == 21
    assert contents(crashed) == before


@pytest.mark.parametrize(("files", "ids"), [([""], "a"), (["", "-wal"], "ab"), (["", "-wal", "-shm"], "ab")])
def test_a_read_only_folder(db, owner, files, ids):
    script = """
import os, sys
from tokenbook.sources.agents import zcode
from tokenbook.sources.log import Log
if hasattr(os, "geteuid") and os.geteuid() == 0:  # Permissions do not bind root.
    os.setuid(65534)
print(len(list(zcode.read(Log(sys.argv[1])))))
"""
    with tempfile.TemporaryDirectory() as folder:
        for ending in files:
            Path(shutil.copy(f"{db.path}{ending}", folder)).chmod(0o444)
        os.chmod(folder, 0o555)
        printed = subprocess.check_output([sys.executable, "-c", script, os.path.join(folder, "db.sqlite")])
        assert (int(printed), len(os.listdir(folder))) == (len(ids), len(files))


def test_one_read_sees_one_moment(db, owner):
    with snapshot(Log(str(db.path))) as seen:
        owner.execute(INSERT, ("c", "two", 300))
        assert [row.id for row in seen.rows(Request, "model_usage")] == ["a", "b"]


def test_a_closed_database_that_changes_under_the_reader_is_not_trusted(db):
    with pytest.raises(OSError, match="changed while"), snapshot(Log(str(db.path))):
        db.run(INSERT, "c", "two", "9" * 10_000)


def test_a_bad_row_costs_only_itself_and_stays_reported(db, cli):
    db.run(INSERT, "b", "one", "many")
    db.run(INSERT, "c", "one", -5)
    db.run(f"INSERT INTO model_usage VALUES ('d', 'one', 'completed', {AT}, CAST(x'ff' AS TEXT), 20, 0)")
    first = cli.json("monthly")
    assert first["totals"]["output"] == 21
    assert first["incomplete"]

    db.run(INSERT, "e", "two", 300)
    second = cli.json("monthly")
    assert (second["totals"]["output"], second["incomplete"]) == (321, first["incomplete"])


def test_a_damaged_database_is_named_and_its_usage_kept(db, cli):
    cli.run("monthly")
    db.path.write_bytes(b"not a database" * 100)
    report = cli.json("monthly")
    assert report["totals"]["output"] == 1
    assert "db.sqlite: file is not a database" in report["incomplete"][0]


def test_only_the_session_that_changed_is_read_again(db):
    with closing(sqlite3.connect(db.path)) as owner, owner:
        owner.executemany(INSERT, [(f"r{n}", f"s{n // 100}", 1) for n in range(3000)])

    def changed(cursor):
        log = Log(str(db.path), cursor)
        with snapshot(log) as seen:
            return list(seen.changed_sessions({"model_usage": "output_tokens"}, {})), log.cursor()

    sessions, cursor = changed(None)
    assert len(sessions) == 31
    db.run(INSERT, "new", "s3", 1)
    db.run("DELETE FROM model_usage WHERE id = 'r550'")
    db.run("UPDATE model_usage SET output_tokens = 2 WHERE id = 'r750'")
    db.run("UPDATE model_usage SET model_id = 'other' WHERE id = 'r2950'")
    assert sorted(changed(cursor)[0]) == ["s29", "s3", "s5", "s7"]
