import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import psycopg
import pytest

import tokenbook
from tests.support import clickhouse as clickhouse_support
from tests.support import postgres as postgres_support
from tests.support.logs import reply
from tests.team.fleet import Database, over_databases
from tokenbook.team.databases import sql
from tokenbook.team.databases.connecting import connect
from tokenbook.team.databases.database import Batch, Pusher
from tokenbook.team.databases.sql import LABELS

START = datetime(2026, 3, 10, tzinfo=UTC)
# Dies by SIGKILL as it begins its Nth statement that carries events.
KILLED = """
import os, signal, sys
from tokenbook.cli import main
from tokenbook.team.databases import batches
from tokenbook.team.databases import clickhouse
from tokenbook.team.databases import postgres

batches.ROWS, left = 1, [int(sys.argv[1])]

def dying(real):
    def call(*arguments):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments)
    return call

postgres.Postgres.send = dying(postgres.Postgres.send)
clickhouse.ClickHouse._insert = dying(clickhouse.ClickHouse._insert)
main(sys.argv[2:])
"""


def batch(keys, output=1):
    at = int(START.timestamp() * 1000)
    names = {"source": "claude", "session": "s", "account": "default", "model": "gpt-5", "provider": "openai"}
    label = tuple(names.get(name, "") for name in LABELS)
    return lambda digest: Batch(
        [label],
        [
            (key, digest, at + key * 3_600_000, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, output, 0, 0, 0, 1, 0)
            for key in keys
        ],
    )


@over_databases
def test_only_what_changed_is_sent_under_the_remembered_name(route, machine):
    ana = machine("laptop", "Ana María")
    ana.claude_log("a.jsonl", reply("m1", output=1), reply("m2", output=10))
    assert "--as NAME" in ana.run("push", route.url, status=2).err
    assert "Sent 2 requests" in route.send(ana)
    assert ana.run("push", route.url).out.startswith("Nothing new to send")

    ana.claude_log("b.jsonl", reply("m3", output=100))
    assert "Sent 1 request " in ana.run("push", route.url).out
    assert route.by("person") == {"Ana María": 111}
    assert route.totals("--person", "ana maría")["output"] == 111


@over_databases
def test_a_push_that_is_killed_never_counts_twice_and_the_next_completes_it(route, machine):
    ana, bo = machine("ana"), machine("bo")
    for number in range(3):
        at = START + timedelta(days=number)
        ana.claude_log(f"{number}.jsonl", reply(f"m{number}", output=10, at=at))
        bo.claude_log(f"{number}.jsonl", reply(f"m{number}", output=1, at=at + timedelta(days=9)))
    route.send(bo)
    environment = {**os.environ, **{name: str(value) for name, value in ana.variables.items()}}
    for statement in (2, 3) if route.url.startswith("clickhouse") else (2, 2):
        command = [sys.executable, "-c", KILLED, str(statement), *ana.push_words(route.url)]
        assert subprocess.run(command, env=environment, check=False).returncode == -9
        assert route.totals()["events"] == route.totals("--by", "person")["events"] == 3
    route.send(ana)

    assert route.counts() == (3, 30)
    assert route.by("person") == {"ana": 30}


@over_databases
def test_thirty_machines_at_once_with_overlap(route):
    together = threading.Barrier(30)

    def push(number):
        database, pusher = connect(route.url), Pusher(f"p{number % 10}", f"m{number}", "ledger")
        together.wait()
        database.send(pusher, 1, batch(range(10 * number, 10 * number + 30), output=number + 1)(number))
        database.close()

    route.reader.run("push", route.url, "--setup")
    with ThreadPoolExecutor(30) as pool:
        list(pool.map(push, range(30)))

    # Each ten keys take the output of the last machine that holds them.
    expected = (320, 10 * (sum(range(1, 31)) + 30 + 30))
    assert route.counts() == expected
    assert sum(route.by("person").values()) == expected[1]


@over_databases
def test_first_pushes_at_once_set_the_database_up(route, machine):
    machines = [machine(f"m{number}") for number in range(3)]
    for one in machines:
        one.claude_log("a.jsonl", reply("shared", output=1), reply(one.name, output=10))
    for process in [one.start(*one.push_words(route.url)) for one in machines]:
        assert process.communicate()[1] == ""

    assert route.counts() == (4, 31)


def test_clickhouse_is_exact_before_and_after_merges(machine, clickhouse, clickhouse_url):
    route, ana, bo = Database(machine("reader"), clickhouse_url), machine("ana"), machine("bo")
    route.reader.run("push", route.url, "--setup")
    tables = [f"tokenbook_{name}" for name in ("sightings", "keys", "cells", "days")]
    for table in tables:
        clickhouse.sql(f"SYSTEM STOP MERGES {table}", route.url)
    log = ana.claude_log("a.jsonl", reply("m1", output=1), reply("m2", output=5))
    bo.claude_log("a.jsonl", reply("m1", output=1))
    route.send(ana, bo)
    ana.append(log, reply("m2", output=10))
    route.send(ana)

    assert clickhouse.sql("SELECT count() FROM tokenbook_sightings", route.url) == "5"
    assert (route.counts(), route.by("person")) == ((2, 11), {"ana": 11})
    for table in tables:
        clickhouse.sql(f"SYSTEM START MERGES {table}", route.url)
        clickhouse.sql(f"OPTIMIZE TABLE {table} FINAL", route.url)
    assert (route.counts(), route.by("person")) == ((2, 11), {"ana": 11})


@over_databases
def test_the_owner_takes_a_person_out_and_an_emptied_database_is_filled_again(route, machine, request):
    ana, bo = machine("ana"), machine("bo")
    ana.claude_log("a.jsonl", reply("m1", output=1), reply("m2", output=10, at=START + timedelta(days=99)))
    bo.claude_log("a.jsonl", reply("m1", output=1))
    route.send(ana, bo)
    for table in ("sightings", "machines"):
        delete = f"DELETE FROM tokenbook_{table} WHERE person = 'ana'"
        if route.url.startswith("clickhouse"):
            request.getfixturevalue("clickhouse").sql(delete, route.url)
        else:
            with psycopg.connect(route.url) as owner:
                owner.execute(delete)
    route.reader.run("push", route.url, "--setup")
    assert (route.counts(), route.by("person")) == ((1, 1), {"bo": 1})

    route.send(ana)
    assert route.counts() == (2, 11)


@over_databases
def test_an_impossible_counter_is_refused(route):
    route.reader.run("push", route.url, "--setup")
    database = connect(route.url)
    with pytest.raises(tokenbook.TokenbookError, match="sound"):
        database.send(Pusher("p", "m", "l"), 1, batch([1], output=-5)(0))
    database.close()


@over_databases
def test_no_password_is_ever_printed(route, machine):
    ana, parts = machine("ana"), urlsplit(route.url)
    said = [ana.run("monthly", "--from", route.url, status=1)]
    assert "push URL --setup" in said[0].err
    said += [ana.run(*ana.push_words(route.url)), ana.run("machine", "list", "--from", route.url, "--json")]
    said += [
        ana.run(*words, status=2) for words in (["monthly", route.url], [route.url], ["machine", route.url])
    ]
    wrong = [
        route.url.replace(parts.password, "canary-wrong"),
        route.url.replace(parts.password, "canary%2Fwrong"),
        route.url + "_absent",
        route.url + "?password=canary&nonsense=1",
        route.url.replace(parts.scheme, "mysql", 1),
    ]
    for url in wrong:
        said += [ana.run("push", url, status=None), ana.run("monthly", "--from", url, status=None)]
        assert said[-1].status and said[-2].status

    assert "canary" in postgres_support.PASSWORD and "canary" in clickhouse_support.PASSWORD
    assert [result for result in said if "canary" in result.out + result.err] == []
    assert b"canary" not in b"".join(
        path.read_bytes() for path in ana.store.parent.rglob("*") if path.is_file()
    )


def test_a_server_that_is_down_loses_nothing(machine, postgres_url):
    route, ana = Database(machine("reader"), postgres_url), machine("ana")
    ana.claude_log("a.jsonl", reply("m1", output=1))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for scheme in ("postgresql", "clickhouse"):
            url = f"{scheme}://ana:canary@127.0.0.1:{deaf.getsockname()[1]}/usage"
            err = ana.run(*ana.push_words(url), status=1).err
            assert "refused" in err and "canary" not in err and len(err.splitlines()) == 1
    route.send(ana)
    assert route.counts() == (1, 1)


def test_the_list_shows_who_has_stopped_reporting(machine, postgres_url):
    route = Database(machine("reader"), postgres_url)
    route.send(machine("desk", "ana"), bo := machine("laptop", "bo"))
    with psycopg.connect(postgres_url) as owner:
        owner.execute("UPDATE tokenbook_machines SET seen = seen - 9 * 86400000::bigint")
    route.send(bo)

    assert [(row["person"], row["quiet"]) for row in route.json("machine", "list")["rows"]] == [
        ("ana", True),
        ("bo", False),
    ]
    assert "1 machine not seen for 7 days: ana desk" in bo.run("machine", "list", "--from", postgres_url).out


def test_calls_captured_in_the_database_are_included(machine, postgres_url):
    route, ana = Database(machine("reader"), postgres_url), machine("ana")
    recorder = tokenbook.Recorder(postgres_url)
    recorder.capture(
        lambda: None, metrics=lambda _: {"output": 500}, provider="openai", model="gpt-5", operation="chat"
    )
    recorder.close()
    assert route.by("source") == {"app": 500}

    ana.claude_log("a.jsonl", reply("m1", output=1))
    route.send(ana)
    assert route.by("source") == {"app": 500, "claude": 1}
    assert route.by("person") == {"": 500, "ana": 1}
    assert route.totals("--source", "app")["output"] == 500
    assert tokenbook.report("monthly", from_url=postgres_url)["totals"]["output"] == 501


@pytest.mark.parametrize("words", [["events"], ["monthly", "--no-history"], ["monthly", "--demo"]])
def test_what_needs_this_machine_says_so(machine, postgres_url, words):
    ana = machine("ana")
    ana.claude_log("a.jsonl", reply("m1", output=1))
    ana.run(*ana.push_words(postgres_url))
    assert ana.run(*words, "--from", postgres_url, status=2).out == ""


def test_tables_of_another_release_are_left_alone(machine, postgres_url):
    ana = machine("ana")
    ana.run("push", postgres_url, "--setup")
    with psycopg.connect(postgres_url) as owner:
        owner.execute("UPDATE tokenbook_team SET version = %s", (sql.VERSION + 1,))
    for words in (["push", postgres_url, "--setup"], ["monthly", "--from", postgres_url]):
        assert "another tokenbook" in ana.run(*words, status=1).err


def test_a_database_restored_from_a_backup_gets_what_it_lacks(machine, postgres):
    ana, url = machine("ana"), postgres.new_database()
    route, name = Database(machine("reader"), url), url.rpartition("/")[2]
    ana.claude_log("a.jsonl", reply("m1", output=1))
    route.send(ana)
    with psycopg.connect(postgres.url(), autocommit=True) as owner:
        owner.execute(f"CREATE DATABASE {name}_backup TEMPLATE {name}")
        ana.claude_log("b.jsonl", reply("m2", output=10))
        route.send(ana)
        owner.execute(f"DROP DATABASE {name}")
        owner.execute(f"ALTER DATABASE {name}_backup RENAME TO {name}")

    assert "Sent 1 request " in route.send(ana)
    assert route.counts() == (2, 11)


def test_the_dashboard_is_made_from_the_database(machine, postgres_url, tmp_path):
    ana = machine("ana")
    ana.claude_log("a.jsonl", reply("m1", output=1, branch="pushed-branch"))
    ana.run(*ana.push_words(postgres_url))
    machine("reader").run("dashboard", "--from", postgres_url, "--output", tmp_path / "page.html")

    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "pushed-branch" in page and "canary" not in page
