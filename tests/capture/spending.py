"""64 callers in four processes spend under one cap until it refuses them all, while processes are killed."""

import json
import random
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal
from typing import NamedTuple

from tests.capture.provider import Provider, body
from tokenbook import Recorder
from tokenbook.capture.stores import database_at

CALLERS = """
import random, sys, threading, time, httpx2, tokenbook
recorder = tokenbook.Recorder(sys.argv[1], timeout=60, budgets=[{"usd": float(sys.argv[3])}])
client = recorder.instrument(httpx2.Client(base_url=sys.argv[2], timeout=60))
def work():
    refusals = 0
    while refusals < 5:
        asked = {"model": "gpt-5", "max_tokens": random.randint(1, 200), "user": "x" * random.randrange(300)}
        try:
            client.post("/v1/chat/completions", json=asked)
            refusals = 0
        except tokenbook.BudgetExceeded:
            refusals += 1
            time.sleep(0.02)
for _ in range(16):
    threading.Thread(target=work).start()
"""


class Outcome(NamedTuple):
    requests: int
    kills: int
    billed: Decimal  # By the provider's own count.
    spent: Decimal
    held: Decimal


def spend_with_kills(location, cap, kills):
    bill = []

    def answer(request):
        limit = json.loads(request.body)["max_tokens"] if request.body.endswith(b"}") else 0
        prompt, output = len(request.body) // random.choice((1, 4)), random.choice((limit, limit // 2))
        bill.append((prompt * Decimal("1.25") + output * 10) / 10**6)
        return body({"usage": {"prompt_tokens": prompt, "completion_tokens": output}})

    def start():
        return subprocess.Popen([sys.executable, "-c", CALLERS, location, provider.url, str(cap)])

    with Provider() as provider:
        provider.usual = answer
        processes, killed = [start() for _ in range(4)], 0
        try:
            while any(process.poll() is None for process in processes):
                if killed < kills and sum(bill) > cap * (killed + 1) / (kills + 2):
                    (victim := processes.pop(0)).kill()
                    victim.wait()
                    processes.append(start())
                    killed += 1
                time.sleep(0.02)
        finally:
            for process in processes:
                process.kill()
                process.wait()
    with closing(database_at(location)) as database, database.snapshot() as execute:
        ((held,),) = execute("SELECT coalesce(sum(hold), 0) FROM tokenbook_calls WHERE state = 'pending'", ())
    spent = Recorder(location).report()["totals"]["cost_usd"]
    return Outcome(len(bill), killed, sum(bill), spent, Decimal(held) / 10**9)
