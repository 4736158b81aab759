"""`prune --suppressed --apply` changes no report, whatever copies the logs have left behind."""

import random
from datetime import UTC, datetime, timedelta

import pytest

import tokenbook.ledger.store.segments
from tests.support.logs import prompt, reply, tool_result
from tokenbook.ledger import Scope, consult
from tokenbook.sources.registry import all_sources
from tokenbook.usage.query import Query

START = datetime(2026, 3, 10, 23, tzinfo=UTC)


class Logs:
    def __init__(self, home, rng):
        self.home, self.rng, self.rows, self.requests = home, rng, {}, 0

    def turn(self, session):
        n = self.requests = self.requests + 1
        at = START + timedelta(minutes=7 * n)
        where = {"session": session, "cwd": f"/code/{session}"}
        return [
            prompt(f"p{n}", at=at, **where),
            reply(f"m{n}", input=n, output=1, at=at + timedelta(seconds=1), **where),
            reply(
                f"m{n}",
                input=n,
                output=9 * n,
                tools=[(f"c{n}", "Bash")],
                at=at + timedelta(seconds=2),
                **where,
            ),
            tool_result(f"c{n}", failed=n % 2 == 0, at=at + timedelta(seconds=3), **where),
        ]

    def change(self):
        name, other = self.rng.sample("abcde", 2)
        rows = self.rows.get(name, [])
        action = self.rng.choice(["append", "append", "copy", "move", "resume", "cut", "behead", "delete"])
        if action == "append" or not rows:
            self.write(name, rows + self.turn(rows[-1]["sessionId"] if rows else name))
        elif action == "resume":
            self.write(other, [{**row, "sessionId": other} for row in rows] + self.turn(other))
        elif action in ("cut", "behead"):
            at = self.rng.randrange(len(rows))
            self.write(self.rng.choice([name, other]), rows[:at] if action == "cut" else rows[at:])
        else:
            if action != "delete":
                self.write(other, rows)
            if action != "copy":
                self.write(name, []).unlink()

    def write(self, name, rows):
        self.rows[name] = rows
        return self.home.claude_log(f"{name}.jsonl", *rows)


def reports(home, history):
    def ask(view):
        whole = Query()
        return (
            sorted(view.usage(Query(by=("quarter", "session", "project")))),
            [event.sighting for event in view.requests(whole)],
            sorted(map(repr, view.tool_calls(whole))),
            sorted(map(repr, view.messages(whole))),
            view.incomplete,
        )

    return consult(Scope(str(home.store), [all_sources()["claude"]], history=history), ask)


@pytest.mark.parametrize("seed", [*range(12), 44, 82, 89, 100, 107, 113, 140, 250, 254, 256])
def test_pruning_the_suppressed_changes_no_report(home, cli, seed, monkeypatch):
    monkeypatch.setattr(tokenbook.ledger.store.segments, "RECORDS", (7, 8192)[seed % 2])
    logs = Logs(home, random.Random(seed))
    for _ in range(4):
        for _ in range(6):
            logs.change()
            cli.run("collect", "--source", "claude")
        before = reports(home, True), reports(home, False)
        announced = cli.run("monthly", "--history").err

        pruned = cli.rows("prune", "--suppressed", "--apply")

        assert (reports(home, True), reports(home, False)) == before
        assert f"({sum(bool(row['last']) for row in pruned)} suppressed" in announced
        assert cli.rows("prune", "--suppressed") == []
    assert cli.json("doctor", "--source", "claude")["faults"] == []
