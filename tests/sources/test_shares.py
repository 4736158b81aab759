"""The first read of a large database is shared among processes, and must leave what one would."""

import os
import sqlite3
from contextlib import closing
from importlib import import_module

import pytest
from msgspec import msgpack

from bench import formats
from tests.support.databases import AT, AgentDatabase
from tests.support.records import stored
from tokenbook.ledger.ingest import pool
from tokenbook.sources.registry import BUILT_IN


@pytest.fixture
def use_cores(monkeypatch):
    monkeypatch.setattr(pool, "BYTES_PER_WORKER", 1)
    return lambda count: monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(count), raising=False)


def cursors(home):
    with closing(sqlite3.connect(home.store)) as db:
        rows = db.execute("SELECT path, cursor FROM cursors JOIN files ON id = file").fetchall()
    decoded = {path: msgpack.decode(cursor) for path, cursor in rows}
    return {path: {**c, "memory": c["memory"] and msgpack.decode(c["memory"])} for path, c in decoded.items()}


@pytest.mark.parametrize("source", [source.name for source in BUILT_IN if source.divisible])
def test_three_processes_store_what_one_does(home, use_cores, source):
    sessions = [session for seed in range(12) for session in formats.sessions(3, seed)]
    import_module(f"bench.formats.{source}").write(home.path, sessions)
    use_cores(1)
    alone = stored(home), cursors(home)
    home.store.unlink()
    use_cores(3)

    assert (stored(home), cursors(home)) == alone
    assert sum(e.total for e in alone[0].events) == sum(r.total for s in sessions for r in s.requests)


def test_each_bad_row_counts_once_and_later_reads_carry_on(home, cli, use_cores):
    db = AgentDatabase(home.path / ".zcode/cli/db/db.sqlite")

    def request(id, session, output):
        db.add(
            "model_usage", id=id, session_id=session, status="completed", started_at=AT, output_tokens=output
        )

    db.add("session", id=None)
    db.run("CREATE TABLE model_usage (id, input_tokens)")
    for number in range(9):
        request(1, f"s{number}", 10)
        request(2, f"s{number}", -1)
    use_cores(3)
    rejected = ["zcode: 9 records rejected: number out of range", "zcode: 1 record rejected: wrong type"]
    report = cli.json("monthly")
    assert (report["totals"]["output"], report["incomplete"]) == (90, rejected)

    request(3, "s0", 5)
    db.run("DELETE FROM model_usage WHERE id = 1 AND session_id = 's1'")
    report = cli.json("monthly")
    assert (report["totals"]["output"], report["incomplete"]) == (95, rejected)
    assert cli.totals("monthly", "--no-history")["output"] == 85


def test_a_damaged_database_is_named_once(home, cli, use_cores):
    path = home.write(".zcode/cli/db/db.sqlite", "Not a database. " * 100)
    use_cores(3)
    assert cli.json("monthly")["incomplete"] == [f"zcode: cannot read {path}: file is not a database"]
