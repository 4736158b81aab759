"""Once, kept, and the same answer, whatever happens to the logs between runs."""

import json
import shutil
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import tokenbook.ledger.store.segments
import tokenbook.ledger.store.writer
from tests.support import logs
from tokenbook.ledger import Scope, consult
from tokenbook.sources.registry import all_sources
from tokenbook.usage.query import Query

FOLDERS = {"claude": ".claude/projects/p", "codex": ".codex/sessions", "pi": ".pi/agent/sessions/p"}
START = datetime(2026, 3, 10, 23, tzinfo=UTC)


class Disk:
    """Logs as lists of (bytes, request, output tokens), so that the right totals need no parser."""

    def __init__(self, home, agent):
        self.folder, self.agent = home.path / FOLDERS[agent], agent
        self.folder.mkdir(parents=True, exist_ok=True)
        self.lines, self.sizes, self.requests, self.ever = {}, {}, 0, defaultdict(int)

    def header(self, name):
        rows = {
            "claude": [],
            "codex": [logs.codex_session(f"s{self.requests}"), logs.codex_turn()],
            "pi": [logs.pi_session(f"s{self.requests}")],
        }
        return [(row, None, 0) for row in rows[self.agent]]

    def request(self, name):
        n = self.requests = self.requests + 1
        at = START + timedelta(minutes=7 * n)
        if self.agent == "codex":
            totals = logs.codex_counts(input=n * n, output=n * n)
            row = logs.codex_token_count(at=at, last=logs.codex_counts(input=n, output=10 * n), total=totals)
            call = logs.codex_row("response_item", at, type="function_call", name="shell", call_id=f"c{n}")
            return [(call, None, 0), (row, n, 10 * n), (row, n, 10 * n)]
        if self.agent == "pi":
            return [(logs.pi_reply(f"e{n}", at=at, input=n, output=10 * n), n, 10 * n)]
        later = {"session": name, "at": at + timedelta(seconds=1)}
        return [
            (logs.reply(f"m{n}", input=n, output=1, at=at, session=name), n, 1),
            (logs.reply(f"m{n}", input=n, output=10 * n, tools=[(f"c{n}", "Bash")], **later), n, 10 * n),
            (logs.tool_result(f"c{n}", failed=n % 2 == 0, **later), None, 0),
        ]

    def write(self, name, lines, size=None):
        data = b"".join(line for line, _, _ in lines)[:size]
        self.lines[name], self.sizes[name] = lines, len(data)
        (self.folder / f"{name}.jsonl").write_bytes(data)

    def append(self, name, count):
        rows = [] if name in self.lines else self.header(name)
        rows += [row for _ in range(count) for row in self.request(name)]
        added = [(json.dumps(row).encode() + b"\n", request, output) for row, request, output in rows]
        self.write(name, self.lines.get(name, []) + added)

    def apply(self, action, name, other, amount):
        if action == "append":
            self.append(name, amount % 4 + 1)
        elif name not in self.lines:
            return
        elif action == "cut":  # Anywhere, also in mid-line. The next append writes the rest again.
            self.write(name, self.lines[name], self.sizes[name] * amount // 100)
        elif action == "drop a line":
            kept = [line for at, line in enumerate(self.lines[name]) if at < 2 or at != amount % 12]
            self.write(name, kept)
        elif action in ("copy", "move") and other != name:
            self.write(other, self.lines[name], self.sizes[name])
        if action == "delete" or (action == "move" and other != name):
            (self.folder / f"{name}.jsonl").unlink()
            del self.lines[name]

    def now(self):
        outputs = defaultdict(int)
        for name, lines in self.lines.items():
            end = 0
            for line, request, output in lines:
                end += len(line)
                if request and end - 1 <= self.sizes[name]:  # The line feed may be missing.
                    outputs[request] = max(outputs[request], output)
                    self.ever[request] = max(self.ever[request], output)
        return outputs


def everything(store, history, agent):
    def ask(view):
        whole = Query()
        return {
            "sums": sorted(view.usage(Query(by=("quarter", "session")))),
            "sums by day": sorted(view.usage(whole)),
            "events": [(event.sighting.at, event.sighting.output) for event in view.requests(whole)],
            "calls": sorted((c.call.id, c.result and c.result.failed) for c in view.tool_calls(whole)),
            "messages": sorted(said.message.id for said in view.messages(whole)),
            "incomplete": view.incomplete,
        }

    return consult(Scope(store and str(store), [all_sources()[agent]], history=history), ask)


def counted(answer):
    (totals,) = {
        (sum(s.events for s in sums), sum(s.output for s in sums))
        for sums in (answer["sums"], answer["sums by day"])
    }
    return totals


NAMES = st.sampled_from("abc")
ACTIONS = st.sampled_from(["append", "append", "append", "cut", "drop a line", "copy", "move", "delete"])
RUNS = st.lists(
    st.lists(st.tuples(ACTIONS, NAMES, NAMES, st.integers(0, 100)), min_size=1, max_size=4),
    min_size=3,
    max_size=9,
)


@pytest.mark.parametrize("agent", FOLDERS)
@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(runs=RUNS, records_in_a_segment=st.sampled_from([8, 8192]))
def test_usage_counts_once_is_kept_and_never_depends_on_earlier_runs(home, agent, runs, records_in_a_segment):
    shutil.rmtree(home.path)
    disk = Disk(home, agent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenbook.ledger.store.segments, "RECORDS", records_in_a_segment)
        patch.setattr(tokenbook.ledger.store.writer, "_SMALL_TAIL", records_in_a_segment // 4)
        for changes in runs:
            for change in changes:
                disk.apply(*change)
            now = disk.now()

            with_history = everything(home.store, None, agent)
            assert counted(with_history) == (len(disk.ever), sum(disk.ever.values()))
            assert sorted(output for _, output in with_history["events"]) == sorted(disk.ever.values())
            assert len(dict(with_history["calls"])) == len(with_history["calls"])
            without = everything(home.store, False, agent)
            assert counted(without) == (len(now), sum(now.values()))
            assert without == everything(None, None, agent)
            assert without["incomplete"] == []
