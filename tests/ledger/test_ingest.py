"""How logs get into the ledger: fingerprints, cursors, parser versions and workers."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.logs import cost_state, prompt, reply, tool_result
from tests.support.permissions import is_private
from tokenbook.ledger import Scope, consult
from tokenbook.ledger.ingest import pool
from tokenbook.sources import log
from tokenbook.sources.agents import claude
from tokenbook.sources.registry import all_sources
from tokenbook.usage.query import Query
from tokenbook.usage.records import Sighting
from tokenbook.usage.zstd import zstd

CLAUDE = all_sources()["claude"]


def output(home, source=CLAUDE, **scope):
    return consult(
        Scope(str(home.store), [source], **scope), lambda view: sum(s.output for s in view.usage(Query()))
    )


def watched(seen):
    """Claude Code's source, noting the output of each sighting that it reads."""

    def read(log):
        for record in claude.read(log):
            if isinstance(record, Sighting):
                seen.append(record.output)
            yield record

    return CLAUDE._replace(read=read)


def test_the_ledger_is_private_versioned_and_in_wal_mode(home, cli):
    home.claude_log("a.jsonl", reply("m1", output=5))
    cli.run("monthly")

    assert is_private(home.store) and is_private(home.store.parent)
    with closing(sqlite3.connect(home.store)) as db:
        assert db.execute("SELECT * FROM pragma_journal_mode, pragma_user_version").fetchone() == ("wal", 2)


def test_an_unchanged_log_is_not_opened(home, monkeypatch):
    home.claude_log("a.jsonl", reply("m1", output=5))
    assert output(home) == 5

    monkeypatch.setattr(log, "open_log", lambda path: pytest.fail(f"opened {path}"))
    assert output(home) == 5


def test_a_warm_run_imports_no_parser_and_no_price_library(home, cli):
    home.claude_log("a.jsonl", reply("m1", input=3, output=5))
    cli.run("monthly")

    imports = cli.process("monthly", "--json", env={"PYTHONPROFILEIMPORTTIME": 1}).err
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "tokenbook.ledger.query.snapshot" in imported
    assert imported.isdisjoint(
        {"msgspec", "genai_prices", "tokenbook.sources.agents.claude", "dataclasses", "pathlib"}
    )


def test_only_appended_lines_are_read_and_they_can_revise_earlier_ones(home):
    path, seen = (
        home.claude_log("a.jsonl", reply("m1", input=1, output=5), reply("m2", input=1, output=2)),
        [],
    )
    assert output(home, watched(seen)) == 7

    home.append(path, reply("m2", input=1, output=40))
    assert output(home, watched(seen)) == 45
    assert seen == [5, 2, 40]


def test_a_subagent_at_work_does_not_have_its_parent_read_again(home):
    def turn(minute, **more):
        at = f"2026-03-10T12:{minute:02}:00.000Z"
        return prompt(f"u{minute}", at=at), reply(f"m{minute}", input=1, output=minute, at=at, **more)

    ended = cost_state({"claude-sonnet-4-5": (1, 31)})  # 30 tokens of side calls.
    started = tool_result("t1", at="2026-03-10T12:05:01.000Z", toolUseResult={"agentId": "x"})
    home.claude_log("a.jsonl", *turn(1), ended, *turn(5, tools=[("t1", "Agent")]), started)
    assert output(home) == 36

    seen = []
    own = home.claude_log("a/subagents/agent-x.jsonl", *turn(6, agent="x"))
    assert output(home, watched(seen)) == 42
    home.append(own, *turn(7, agent="x"))
    assert output(home, watched(seen)) == 49
    assert seen == [6, 7]

    # One of the run that ended does: its requests are no side calls.
    late = home.claude_log("a/subagents/agent-y.jsonl", *turn(2, agent="y"))
    assert output(home, history=False) == 49
    late.unlink()
    assert output(home, history=False) == 49


def test_a_rewrite_of_equal_size_and_time_is_noticed(home):
    path = home.claude_log("a.jsonl", reply("m1", output=11))
    assert output(home) == 11
    before = path.stat()

    home.claude_log("a.jsonl", reply("m2", output=22))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (output(home, history=False), output(home)) == (22, 33)


def test_a_change_before_the_cursor_is_noticed_although_the_log_also_grew(home):
    home.claude_log("a.jsonl", reply("m1", output=11), reply("m2", output=5))
    output(home)

    home.claude_log("a.jsonl", reply("m1", output=99), reply("m2", output=5), reply("m3", output=1))
    assert output(home) == 105


def test_a_state_that_cannot_be_carried_means_a_whole_read(home):
    path, seen = home.claude_log("a.jsonl", reply("m1", output=5)), []
    output(home)
    with closing(sqlite3.connect(home.store)) as db, db:
        db.execute("UPDATE cursors SET cursor = x'c1'")

    home.append(path, reply("m2", output=2))
    assert output(home, watched(seen)) == 7
    assert seen == [5, 2]


def overcounting(log):
    for record in claude.read(log):
        if isinstance(record, Sighting):
            record.key, record.output = record.key ^ 1, record.output * 100
        yield record


def test_a_new_parser_replaces_what_the_old_one_got_wrong_and_keeps_departed_logs(home):
    grown = home.claude_log("grown.jsonl", reply("m1", output=1))
    home.claude_log("same.jsonl", reply("m2", output=2))
    departed = home.claude_log("departed.jsonl", reply("m3", output=4))
    assert output(home, CLAUDE._replace(read=overcounting)) == 700

    home.append(grown, reply("m4", output=8))
    departed.unlink()
    assert output(home, CLAUDE._replace(version=CLAUDE.version + 1)) == 1 + 2 + 400 + 8


def test_a_new_parser_loses_nothing_of_a_log_truncated_meanwhile(home):
    home.claude_log("a.jsonl", reply("m1", output=1), reply("m2", output=2))
    output(home)

    home.claude_log("a.jsonl", reply("m1", output=1))
    assert output(home, CLAUDE._replace(version=CLAUDE.version + 1)) == 3


def test_a_slow_run_does_not_overwrite_a_newer_one(home):
    path = home.claude_log("a.jsonl", reply("m1", output=1))
    output(home)
    home.append(path, reply("m2", output=2))

    def overtaken(log):
        records = list(claude.read(log))
        if b"m3" not in path.read_bytes():
            home.append(path, reply("m3", output=4))
            assert output(home) == 7
        return records

    assert output(home, CLAUDE._replace(read=overtaken), history=False) == 7


def test_a_log_that_fails_halfway_stores_nothing_and_is_named(home):
    home.claude_log("a.jsonl", reply("m1", output=1), reply("m2", output=2))

    def failing(log):
        yield from claude.read(log)
        raise OSError(5, "Input/output error")

    answer = consult(
        Scope(str(home.store), [CLAUDE._replace(read=failing)]), lambda v: (v.usage(Query()), v.incomplete)
    )
    assert answer == (
        [],
        [f"claude: cannot read {home.path / '.claude/projects/-code-shop/a.jsonl'}: Input/output error"],
    )
    assert output(home) == 3


def test_new_price_bands_split_the_stored_sums(home):
    path = home.claude_log("a.jsonl", reply("m1", input=100), reply("m2", input=101), reply("m3", input=500))
    output(home)
    path.unlink()

    slices = consult(Scope(str(home.store), [CLAUDE], bands=[100]), lambda view: view.usage(Query()))
    assert sorted((s.events, s.input) for s in slices) == [(1, 100), (2, 601)]


def test_a_range_takes_whole_days_and_the_quarters_at_its_ends(home, cli):
    times = ["09T18:14", "09T18:15", "10T00:00", "11T12:00", "12T18:14", "12T18:15"]
    replies = (reply(f"m{n}", output=10**n, at=f"2026-03-{at}:00Z") for n, at in enumerate(times))
    home.claude_log("a.jsonl", *replies)

    days_in_nepal = "--since", "2026-03-10", "--until", "2026-03-12", "--timezone", "Asia/Kathmandu"
    assert cli.totals("models", *days_in_nepal)["output"] == 11110


def test_no_content_reaches_the_ledger(home, cli):
    home.claude_log("a.jsonl", reply("m1", output=1, text="CANARY " * 3))
    cli.run("monthly")

    with closing(sqlite3.connect(home.store)) as db:
        blobs = [
            zstd.decompress(blob)
            for row in db.execute("SELECT sightings, activity FROM contents")
            for blob in row
        ]
    assert b"m1" in blobs[0]
    assert b"CANARY" not in b"".join([*blobs, home.store.read_bytes()])


@pytest.fixture
def many_logs(home, monkeypatch):
    """Enough for three workers, with copies among them. Returns the output tokens in all."""
    monkeypatch.setattr(pool, "BYTES_PER_WORKER", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    for number in range(300):
        home.claude_log(f"{number}.jsonl", *(reply(f"m{n}", input=1, output=n) for n in (number, number + 1)))
    return sum(range(301))


def read_by_a_worker(log):
    """Holds this process back until a worker has read a log, so that they surely take part."""
    import time

    marker = os.path.join(os.environ["HOME"], "worker")
    if os.environ["TEST_PARENT"] != str(os.getpid()):
        os.makedirs(marker, exist_ok=True)
        print("noise on stdout")
        if os.environ.get("TEST_CRASH"):
            os._exit(1)
    deadline = time.monotonic() + 60
    while not os.path.exists(marker) and time.monotonic() < deadline:
        time.sleep(0.01)
    return claude.read(log)


@pytest.mark.parametrize("crash", ["", "yes"])
def test_workers_give_the_same_answer_even_if_they_die(home, many_logs, crash):
    home.env(TEST_PARENT=os.getpid(), TEST_CRASH=crash)

    assert output(home, CLAUDE._replace(read=f"{__name__}:read_by_a_worker")) == many_logs
    assert (home.path / "worker").exists()


def test_a_huge_log_is_spooled_and_counts_the_same(home, many_logs, monkeypatch):
    monkeypatch.setattr(pool, "SPOOLED_FROM_BYTES", 2000)
    home.claude_log("huge.jsonl", *(reply(f"h{n}", input=1, output=1) for n in range(9000)))

    assert output(home) == many_logs + 9000


def test_the_library_neither_forks_nor_runs_its_host_again(home, many_logs):
    script = home.write(
        "app.py",
        "import os, tokenbook, tokenbook.ledger.ingest.pool as backlog\n"
        "backlog.BYTES_PER_WORKER = 1\n"
        "if hasattr(os, 'fork'): os.fork = None\n"
        "print('started', tokenbook.report('monthly')['totals']['output'])\n",
    )
    assert subprocess.check_output([sys.executable, script], text=True) == f"started {many_logs}\n"
