"""What a cap costs, and that it holds: `python -m bench.caps`. Starts a PostgreSQL server on loopback."""

import argparse
import json
import os
import random
import shutil
import statistics
import tempfile
import time
import uuid
from contextlib import ExitStack
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from bench.capture import CUSTOMERS, fill, timed
from tests.capture.spending import spend_with_kills
from tests.support.postgres import Postgres
from tokenbook import Recorder
from tokenbook.capture.exchange import Options, Request, exchange_for
from tokenbook.capture.providers.routes import route_of
from tokenbook.capture.stores import is_postgres

ROUTE = route_of("POST", "api.openai.com", "/v1/chat/completions")
ASKED = {"model": "gpt-5", "max_tokens": 500, "messages": [{"role": "user", "content": "word " * 800}]}
REPLY = json.dumps({"usage": {"prompt_tokens": 800, "completion_tokens": 300}}).encode()
CAPS = {"all calls": {}, "a label": {"labels": {"feature": "search"}}, "each customer": {"each": "customer"}}


def one_call(recorder, body=json.dumps(ASKED).encode()):  # noqa: B008
    """The time from the request to the moment when it may be sent, and that of the whole call."""
    with recorder.context(feature="search", customer=f"c{random.randrange(CUSTOMERS)}"):
        began = time.perf_counter()
        exchange = exchange_for(Options(recorder._core, None, True), ROUTE, Request({}, body, {}))
        reserved = exchange.send(time.perf_counter)
        exchange.begin(200, "application/json")
        exchange.relay(REPLY)
        exchange.relay(None)
        exchange.core.writer.wait(exchange.finish())
        return reserved - began, time.perf_counter() - began


def overhead(new, size, repeats):
    """On two databases with the same calls, so that the one without a cap has never had one."""
    now = datetime.now(UTC)
    places = new(), new()
    if size:
        fill(places[0], size, month := (now.replace(day=1, hour=0, minute=0, second=0), now))
        fill(places[1], size, month) if is_postgres(places[1]) else shutil.copy(*places)
    print(f"  with {size:,} calls this month")
    for name, keys in CAPS.items():
        with ExitStack() as stack:
            plain = stack.enter_context(Recorder(places[0]))
            capped = stack.enter_context(Recorder(places[1], timeout=60, budgets=[{"usd": 10**8, **keys}]))
            first = timed(lambda: one_call(capped))  # noqa: B023
            rounds = [(*one_call(plain), *one_call(capped)) for _ in range(repeats)]
        bare, bare_whole, held, whole = (statistics.median(way) * 1e6 for way in zip(*rounds, strict=True))
        print(
            f"    {name:14} a reservation {bare:4.0f} -> {held:4.0f} µs ({held / bare - 1:+.0%}),"
            f" a whole call {whole / bare_whole - 1:+.0%}; the first counts the month in {first:.2f} s"
        )


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="stored; 0 leaves that out")
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--cap", type=Decimal, default=Decimal(20), help="for 64 callers; 0 leaves them out")
    parser.add_argument("--only", choices=("SQLite", "PostgreSQL"))
    arguments = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        os.environ.update(XDG_CONFIG_HOME=folder, XDG_DATA_HOME=folder, TZ="UTC")
        time.tzset()
        places = {
            "SQLite": lambda: str(Path(folder, f"{uuid.uuid4()}.db")),
            "PostgreSQL": server.new_database,
        }
        for name, new in places.items():
            if arguments.only in (None, name):
                print(name)
                for size in sorted({0, arguments.calls}):
                    overhead(new, size, arguments.repeats)
                if cap := arguments.cap:
                    requests, kills, billed, spent, held = spend_with_kills(new(), cap, kills=20)
                    print(
                        f"  64 callers, {kills} kills, {requests:,} requests: billed ${billed:.4f} of ${cap};"
                        f" recorded ${spent:.4f} and held ${held:.4f}"
                    )
                    assert billed <= spent + held <= cap


if __name__ == "__main__":
    main()
