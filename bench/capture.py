"""What recording costs: `python -m bench.capture`. Starts a PostgreSQL server of its own on loopback."""

import argparse
import json
import os
import random
import sqlite3
import statistics
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, closing, nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import httpx2
import psycopg

from tests.support.postgres import Postgres
from tokenbook import Recorder
from tokenbook.capture.lineage import new_id
from tokenbook.capture.packs import pack
from tokenbook.capture.rows import Call, Ending
from tokenbook.capture.stores import database_at, is_postgres
from tokenbook.capture.storing import store

CALLERS = 64
ROUNDS = 3
CUSTOMERS = 10_000
FEATURES = ("search", "chat", "summary", "triage", "translate")
METRICS = {"input": 1200, "cache_read": 800, "output": 300}
MODELS = [
    ("openai", "gpt-5"), ("openai", "gpt-5-mini"), ("openai", "gpt-5.5"), ("openai", "gpt-4.1"),
    ("anthropic", "claude-sonnet-4-5"), ("anthropic", "claude-haiku-4-5"), ("anthropic", "claude-opus-4-6"),
    ("google", "gemini-2.5-flash"), ("google", "gemini-2.5-pro"), ("xai", "grok-4"),
    ("deepseek", "deepseek-flash"), ("acme", "in-house"),
]  # fmt: skip
MONTH = (datetime(2026, 10, 1, tzinfo=UTC), datetime(2026, 11, 1, tzinfo=UTC))


class Naive:
    """The same promise the plain way: each write is a synced transaction of its own."""

    def __init__(self, location):
        if is_postgres(location):
            self.connection, self.mark = psycopg.connect(location, autocommit=True), "%s"
        else:
            self.connection = sqlite3.connect(
                location, timeout=60, isolation_level=None, check_same_thread=False
            )
            self.mark = "?"
            for setting in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
                self.connection.execute(f"PRAGMA {setting}")

    def execute(self, sql, *values):
        self.connection.execute(sql.replace("?", self.mark), values)

    def create(self):
        self.execute("CREATE TABLE bare (number integer)")
        self.execute(
            "CREATE TABLE calls (id text PRIMARY KEY, provider text, model text, started bigint,"
            " finished bigint, state text, metrics text)"
        )
        self.execute("CREATE INDEX calls_by_time ON calls (started)")

    def call(self, turn):
        id = str(uuid.uuid4())
        with turn:
            self.execute(
                "INSERT INTO calls VALUES (?, 'openai', 'gpt-5', ?, NULL, 'pending', NULL)",
                id,
                time.time_ns(),
            )
        with turn:
            self.execute(
                "UPDATE calls SET finished = ?, state = 'succeeded', metrics = ?"
                " WHERE id = ? AND state = 'pending'",
                *(time.time_ns(), json.dumps([METRICS]), id),
            )

    def two_bare_commits(self):
        self.execute("INSERT INTO bare VALUES (1)")
        self.execute("INSERT INTO bare VALUES (2)")

    def close(self):
        self.connection.close()


def recorded(recorder):
    return lambda: recorder.capture(
        lambda: METRICS, metrics=lambda usage: usage, provider="openai", model="gpt-5", operation="chat"
    )


def labelled(recorder):
    call = recorded(recorder)

    def in_a_context():
        with recorder.context(feature="search", customer=f"c{random.randrange(CUSTOMERS)}"):
            call()

    return in_a_context


def timed(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def under_load(callers, seconds):
    """Calls a second, and the 99th percentile of one call's time. Each caller is a thread."""
    times = []
    start = threading.Barrier(len(callers) + 1)

    def work(call):
        start.wait()
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            times.append(timed(call))

    threads = [threading.Thread(target=work, args=(call,)) for call in callers]
    for thread in threads:
        thread.start()
    start.wait()
    elapsed = timed(lambda: [thread.join() for thread in threads])
    return len(times) / elapsed, statistics.quantiles(times, n=100)[98]


def concurrent(ours, theirs, seconds):
    with ExitStack() as stack:
        recorder = stack.enter_context(Recorder(ours))
        naives = [stack.enter_context(closing(Naive(theirs))) for _ in range(CALLERS)]
        lock = threading.Lock()
        ways = {
            "tokenbook": [recorded(recorder)] * CALLERS,
            "with two labels": [labelled(recorder)] * CALLERS,
            "a transaction per write, one connection": [lambda: naives[0].call(lock)] * CALLERS,
            "a transaction per write, a connection each": [
                lambda naive=naive: naive.call(nullcontext()) for naive in naives
            ],
        }
        rounds = [[under_load(callers, seconds) for callers in ways.values()] for _ in range(ROUNDS)]
    medians = [tuple(map(statistics.median, zip(*way, strict=True))) for way in zip(*rounds, strict=True)]
    print(f"  {CALLERS} callers")
    for name, (rate, p99) in zip(ways, medians, strict=True):
        versus = (
            f"  tokenbook has {medians[0][0] / rate:.1f}x the rate and {medians[0][1] / p99:.2f}x the p99"
        )
        print(f"    {name:43} {rate:7,.0f} calls/s  p99 {p99 * 1000:7.1f} ms{versus * (name != 'tokenbook')}")


def lone(ours, theirs, repeats):
    usage = {"prompt_tokens": 2000, "completion_tokens": 300, "prompt_tokens_details": {"cached_tokens": 800}}
    body = json.dumps(
        {"model": "gpt-5", "choices": [{"message": {"content": "word " * 300}}], "usage": usage}
    )

    def client():
        answer = {"content-type": "application/json"}
        return httpx2.Client(
            transport=httpx2.MockTransport(
                lambda _: httpx2.Response(200, headers=answer, stream=httpx2.ByteStream(body.encode()))
            )
        )

    def post(client):
        return lambda: client.post("http://127.0.0.1/v1/chat/completions", json={"model": "gpt-5"}).json()

    with Recorder(ours) as recorder, closing(Naive(theirs)) as naive:
        ways = [
            naive.two_bare_commits,
            recorded(recorder),
            labelled(recorder),
            post(recorder.instrument(client())),
            post(client()),
        ]
        rounds = [[timed(way) for way in ways] for _ in range(repeats)]
    bare, capture, with_labels, instrumented, plain = (
        statistics.median(way) * 1e6 for way in zip(*rounds, strict=True)
    )
    print(f"  a lone call (two bare synced commits take {bare:.0f} µs)")
    print(f"    capture() adds {capture:.0f} µs: {capture / bare:.2f}x")
    print(f"    with two labels, {with_labels:.0f} µs: {with_labels / bare:.2f}x")
    added = instrumented - plain
    print(f"    an instrumented client adds {added:.0f} µs, parsing included: {added / bare:.2f}x")


def fill(location, size, span=MONTH):
    """A month of calls, spread evenly over time, models and labels. Returns their output tokens."""
    chance = random.Random(1)
    start, end = (int(moment.timestamp()) * 10**6 for moment in span)
    output = 0
    with closing(database_at(location, 600, writable=True)) as database:
        for first in range(0, size, 5000):
            calls, endings = [], []
            for number in range(first, min(first + 5000, size)):
                at = start + (end - start) * number // size
                id, operation = new_id(at), chance.choice(("chat", "responses"))
                labels = {"feature": chance.choice(FEATURES), "customer": f"c{chance.randrange(CUSTOMERS)}"}
                calls.append(
                    call := Call(id, id, None, "call", *chance.choice(MODELS), operation, at, labels)
                )
                if (fate := chance.random()) < 0.02:
                    endings.append(Ending(call, "failed", at + 10**5, 429))
                elif fate < 0.999:
                    prompt = min(int(chance.lognormvariate(8.5, 1.4)), 900_000)
                    usage = {"input": prompt // 3, "cache_read": prompt - prompt // 3, "output": number % 900}
                    endings.append(Ending(call, "succeeded", at + 10**6, 200, [usage]))
                    output += usage["output"]
            store(database, calls, [])
            store(database, [], endings)
            pack(database)
            pack(database)
    return output


def month(location, size):
    output = fill(location, size)
    questions = {
        "": {},
        "--label customer=c42": {"labels": {"customer": "c42"}},
        "--by feature": {"by": "feature"},
        "--by customer": {"by": "customer"},
        "--by customer --label feature=search": {"by": "customer", "labels": {"feature": "search"}},
    }
    with Recorder(location) as recorder:
        rows = recorder.report(*MONTH, by="feature")["rows"]
        assert (sum(row["events"] for row in rows), sum(row["output"] for row in rows)) == (size, output), (
            rows
        )
        ways = [partial(recorder.report, *MONTH, **question) for question in questions.values()]
        rounds = [[timed(way) for way in ways] for _ in range(ROUNDS)]
    print(f"  a month's report over {size:,} calls and {CUSTOMERS:,} customers, the best of {ROUNDS}")
    for flags, times in zip(questions, zip(*rounds, strict=True), strict=True):
        print(f"    calls {flags:37} {min(times):.2f} s")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="in the month's report; 0 leaves it out")
    parser.add_argument("--seconds", type=float, default=2, help="of each round with concurrent callers")
    parser.add_argument("--only", choices=("SQLite", "PostgreSQL"))
    arguments = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_DATA_HOME"] = folder
        places = {
            "SQLite": lambda: str(Path(folder, f"{uuid.uuid4()}.db")),
            "PostgreSQL": server.new_database,
        }
        for name, new in places.items():
            if arguments.only in (None, name):
                print(name)
                with closing(Naive(theirs := new())) as naive:
                    naive.create()
                concurrent(new(), theirs, arguments.seconds)
                lone(new(), theirs, round(arguments.seconds * 500))
                if arguments.calls:
                    month(new(), arguments.calls)


if __name__ == "__main__":
    main()
