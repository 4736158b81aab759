"""Once, kept, and the same answer, whatever happens to the logs between runs."""

import json
import random
import re
import shutil
import time
import zlib
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import tokenbook.ledger.store.segments
import tokenbook.ledger.store.writer
from tests.support import logs
from tests.support.kept import Runs
from tokenbook import Recorder
from tokenbook.ledger import Scope, consult
from tokenbook.pricing.table import SHIPPED, updated_path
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


def dearer_prices():
    """As `prices update` would store them."""
    heading, facts, body = Path(SHIPPED).read_bytes().split(b"\n", 2)
    body = body.replace(b"output_mtok=", b"output_mtok=1")
    return b"\n".join([heading, re.sub(rb"crc=\d+", b"crc=%d" % zlib.crc32(body), facts), body])


@pytest.mark.parametrize(("agent", "seed"), [("claude", 1), ("codex", 2)])
def test_a_kept_answer_is_the_one_that_would_be_worked_out(home, cli, monkeypatch, agent, seed):
    chance, disk, runs = random.Random(seed), Disk(home, agent), Runs()
    words = ("daily", "--last", "4000", "--json")

    def change_logs():
        action = chance.choice(["append", "append", "cut", "copy", "move", "delete"])
        disk.apply(action, chance.choice("ab"), chance.choice("abc"), chance.randrange(100))

    def change_config():
        config = home.path / ".config/tokenbook/config.toml"
        own = '[reports]\ntimezone = "Asia/Tokyo"\n[prices."claude-sonnet-4-5"]\ninput = 1\noutput = 9'
        config.unlink() if config.exists() else home.config(own)

    def change_prices():
        updated = Path(updated_path())
        updated.unlink() if updated.exists() else updated.write_bytes(dearer_prices())

    def change_clock():
        runs.now += 86_400 * 10**9

    def change_zone():
        home.env(TZ=chance.choice(["Asia/Kathmandu", "Pacific/Honolulu"]))

    def change_ledger():
        """A log that another run stored, and that is gone again."""
        home.pi_log("p.jsonl", logs.pi_session(), logs.pi_reply(f"e{chance.random()}", output=7))
        cli.run("collect")
        shutil.rmtree(home.path / ".pi")

    def capture_a_call():
        with Recorder() as recorder:
            recorder.capture(lambda: None, provider="openai", model="gpt-5")

    disk.append("a", 3)
    changes = [change_logs] * 4 + [change_config, change_prices, change_clock, change_zone, change_ledger]
    changes += [change_config, change_prices, change_zone, capture_a_call, capture_a_call]
    changed = set()
    for change in chance.sample(changes, len(changes)):
        before = runs.settle(*words)
        change()
        given = runs.run(*words)
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: runs.now / 1e9)
            assert given[:3] == cli.run(*words), change.__name__
        changed.update([change] if given.out != before.out else [])
    assert changed == set(changes)
