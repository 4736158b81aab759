import csv
import io
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

import tokenbook
from tests.support.logs import codex_response, codex_row, codex_session, codex_turn, reply, tool_result
from tests.support.store import sql
from tokenbook.ledger import Scope, consult
from tokenbook.ledger.store.database import connect, transaction
from tokenbook.ledger.store.writer import Writer
from tokenbook.sources.registry import all_sources
from tokenbook.usage.query import DAY_MS, Query

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)


def call(id, name, *, minute=0, seconds=1, failed=False, model="claude-sonnet-4-5", **where):
    """A call and its result, or with `seconds=None` only the call."""
    at = NOON + timedelta(minutes=minute)
    made = reply(f"msg_{id}", input=10, tools=[(id, name)], at=at, model=model, **where)
    if seconds is None:
        return [made]
    return [made, tool_result(id, failed=failed, at=at + timedelta(seconds=seconds), **where)]


def calls(cli, *words):
    return {row["tool"]: row["calls"] for row in cli.rows("tools", *words)}


def stored(home, select):
    return sql(home.store, select)[0][0]


@pytest.fixture
def work(home):
    home.claude_log(
        "a.jsonl",
        *call("1", "Bash", seconds=2),
        *call("2", "Bash", seconds=7, failed=True),
        *call("3", "Read", seconds=0.5, branch="fix"),
        *call("4", "Bash", seconds=None),
    )
    blog = {"session": "session-2", "cwd": "/code/blog", "model": "claude-opus-4-5"}
    home.claude_log("b.jsonl", *call("5", "bash", seconds=3, **blog))


def test_each_tool_has_its_calls_errors_time_and_sessions(work, cli):
    report = cli.json("tools")
    assert report["rows"][0] == {
        "tool": "Bash", "calls": 4, "errors": 1, "unknown": 1, "error_rate": 0.333333, "sessions": 2,
        "duration_seconds": 12, "mean_seconds": 4, "longest_seconds": 7, "share": 0.8, "top_project": "shop",
        "sources": ["claude"],
    }  # fmt: skip
    assert report["totals"] == {
        "calls": 5, "errors": 1, "unknown": 1, "error_rate": 0.25, "sessions": 2, "duration_seconds": 12.5,
        "mean_seconds": 3.125, "longest_seconds": 7,
    }  # fmt: skip
    assert cli.json("tools") == report == cli.json("tools", env={"TOKENBOOK_STORE": 0})
    assert tokenbook.report("tools", top=1)["rows"] == report["rows"][:1]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--project blog", {"bash": 1}),
        ("--model sonnet", {"Bash": 3, "Read": 1}),
        ("--branch fix", {"Read": 1}),
        ("--provider anthropic", {"Bash": 4, "Read": 1}),
        ("--provider openai", {}),
        ("--since 2026-03-11", {}),
    ],
)
def test_filters(work, cli, words, expected):
    assert calls(cli, *words.split()) == expected == calls(cli, *words.split())


def test_a_result_without_an_outcome_has_a_time_but_no_error_rate(home, cli):
    home.codex_log(
        "a.jsonl",
        codex_session(),
        codex_turn(),
        codex_response("r1", input=10),
        codex_row("response_item", NOON, type="function_call", name="shell", call_id="c1"),
        codex_row("response_item", NOON + timedelta(seconds=4), type="function_call_output", call_id="c1"),
    )
    (row,) = cli.rows("tools")
    assert (row["unknown"], row["error_rate"], row["mean_seconds"]) == (1, None, 4)


def test_a_range_cuts_a_session_at_local_midnight(home, cli):
    # Midnight in Kathmandu is 18:15 UTC.
    home.claude_log("a.jsonl", *call("1", "Bash", minute=374), *call("2", "Bash", minute=375))
    for _ in ("summed", "stored"):
        assert calls(cli, "-z", "Asia/Kathmandu", "--until", "2026-03-10") == {"Bash": 1}
        assert calls(cli, "-z", "Asia/Kathmandu", "--since", "2026-03-11") == {"Bash": 1}
        assert calls(cli, "--until", "2026-03-10") == {"Bash": 2}


def test_a_result_that_comes_after_a_report_is_counted(home, cli):
    made, result = call("1", "Bash", failed=True)
    log = home.claude_log("a.jsonl", made)
    assert cli.totals("tools")["unknown"] == 1
    home.append(log, result)
    assert [cli.totals("tools")[key] for key in ("calls", "errors", "unknown")] == [1, 1, 0]


def test_copies_count_once_with_and_without_history(home, cli):
    original = home.claude_log("a.jsonl", *call("1", "Bash"), *call("2", "Read"))
    assert calls(cli) == {"Bash": 1, "Read": 1}
    home.claude_log(
        "b.jsonl", *call("1", "Bash", session="later"), *call("3", "Edit", minute=9, session="later")
    )
    assert calls(cli) == {"Bash": 1, "Read": 1, "Edit": 1}
    original.unlink()
    assert calls(cli, "--no-history") == {"Bash": 1, "Edit": 1}
    assert calls(cli) == {"Bash": 1, "Read": 1, "Edit": 1}


def test_sums_are_made_on_demand_and_go_with_their_segments(work, home, cli):
    cli.run("monthly")
    assert stored(home, "SELECT count(*) FROM tool_sums") == 0
    cli.run("tools")
    assert stored(home, "SELECT sum(calls) FROM tool_sums") == 5
    with closing(connect(str(home.store))) as db, transaction(db), Writer(db) as writer:
        writer.remove_files([id for (id,) in db.execute("SELECT id FROM files")])
    assert stored(home, "SELECT count(*) FROM tool_sums") == 0
    assert stored(home, "SELECT count(*) FROM tool_families") == 0


def test_a_locked_ledger_still_answers(work, home, cli):
    cli.run("monthly")
    with closing(sqlite3.connect(home.store)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert calls(cli) == {"Bash": 4, "Read": 1}
        assert cli.json("tools")["incomplete"] == []


def test_names_stay_text(home, cli):
    home.claude_log("a.jsonl", *call("1", "=cmd\x1b[2J|x"))
    assert "\x1b" not in cli.run("tools").out
    assert "\\|x" in cli.run("tools", "--markdown").out
    assert next(csv.DictReader(io.StringIO(cli.run("tools", "--csv").out)))["tool"] == "'=cmd[2J|x"


@pytest.mark.parametrize("seed", range(6))
def test_sums_equal_single_calls_whatever_happens_to_the_logs(home, seed):
    random = Random(seed)
    pool = [
        call(str(n), random.choice("abc"), minute=n * 170, failed=n % 3 == 0, session=f"s{n // 8}")
        for n in range(24)
    ]
    midnight = int(NOON.timestamp() * 1000) + DAY_MS // 2

    def compare(view):
        for query in (Query(by=["day"]), Query(midnight, midnight + DAY_MS, by=["day"])):
            single, summed = Counter(), Counter()
            for made, result, *_ in view.tool_calls(query):
                day = int(made.at.timestamp() * 1000) // DAY_MS
                single.update({(day, made.name): 1, (day, "errors"): bool(result and result.failed)})
            for use in view.tool_uses(query):
                summed.update({(*use.group, use.tool): use.calls, (*use.group, "errors"): use.errors})
            assert summed == single

    for _ in range(14):
        path = home.path / ".claude/projects/-code-shop" / f"{random.randrange(3)}.jsonl"
        start = random.randrange(24)
        rows = [row for pair in pool[start : start + random.randint(1, 6)] for row in pair]
        action = random.choice(["append", "append", "rewrite", "delete"]) if path.exists() else "rewrite"
        if action == "delete":
            path.unlink()
        elif action == "append":
            home.append(path, *rows)
        else:
            home.claude_log(path.name, *rows[: random.choice([None, -1])])
        for history in random.sample([True, False], 2):
            consult(Scope(str(home.store), [all_sources()["claude"]], history=history), compare)
