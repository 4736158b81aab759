"""The grants in docs/teams.md, run as they are written there."""

import re
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

import psycopg
import pytest

import tokenbook
from tests.support.logs import reply
from tests.support.postgres import PASSWORD
from tests.team.fleet import Database

GUIDE = Path(__file__).parents[2] / "docs" / "teams.md"


@pytest.fixture
def login(machine, postgres_url):
    """Makes a database user in one of the guide's roles, and gives its URL."""
    suffix = postgres_url.rpartition("/")[2]  # Roles belong to the whole server.
    machine("owner").run("push", postgres_url, "--setup")
    grants = re.search(
        r"```sql\n(CREATE ROLE tokenbook_pusher;.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL
    )[1]
    with psycopg.connect(postgres_url, autocommit=True) as owner:
        owner.execute(re.sub(r"tokenbook_(pusher|reader)\b", rf"\1_{suffix}", grants))

        def login(name, role=None):
            member = f"IN ROLE {role}_{suffix}" if role else ""
            owner.execute(f"CREATE USER {name}_{suffix} PASSWORD '{PASSWORD}' {member}")
            return postgres_url.replace("tokenbook:", f"{name}_{suffix}:")

        yield login


def is_refused(url, statement):
    with psycopg.connect(url) as connection:
        try:
            connection.execute(statement)
        except psycopg.errors.InsufficientPrivilege:
            return True
    return False


def test_a_pusher_pushes_a_reader_reads_and_neither_does_more(machine, login):
    ana, pusher, reader = machine("ana"), login("ana", "pusher"), login("boss", "reader")
    ana.claude_log("a.jsonl", reply("m1", output=7))
    ana.run(*ana.push_words(pusher))

    route = Database(ana, reader)
    assert route.by("person") == {"ana": 7}
    for words in (["models"], ["projects"], ["session"], ["machine", "list"]):
        assert route.json(*words)["totals"]["output"] == 7
    assert not is_refused(reader, "SELECT * FROM tokenbook_costs")
    with psycopg.connect(login("stranger")) as stranger:
        assert stranger.execute("SELECT tokenbook_own_prices()").fetchall() == [(None,)]
    assert "permission denied" in ana.run("monthly", "--from", pusher, status=1).err
    for url in (reader, login("nobody")):
        assert "permission denied" in ana.run("push", url, status=1).err
    for table in ("sightings", "sums", "totals", "machines", "people", "team", "rates", "tariffs"):
        assert is_refused(pusher, f"SELECT * FROM tokenbook_{table}")
        assert is_refused(pusher, f"DELETE FROM tokenbook_{table}")
        assert is_refused(reader, f"DELETE FROM tokenbook_{table}")
    assert is_refused(pusher, "SELECT tokenbook_settle('{}', '{}')")


def test_a_reader_sees_captured_calls_once_granted_and_is_told_until_then(machine, login, postgres_url):
    recorder = tokenbook.Recorder(postgres_url)
    recorder.capture(
        lambda: None, metrics=lambda _: {"output": 5}, provider="openai", model="gpt-5", operation="chat"
    )
    recorder.close()
    route = Database(machine("boss"), login("boss", "reader"))
    assert "permission denied" in route.json("monthly")["incomplete"][0]

    with psycopg.connect(postgres_url) as owner:
        tables = "tokenbook_calls, tokenbook_call_sums, tokenbook_coverage"
        owner.execute(f"GRANT SELECT ON {tables} TO {urlsplit(route.url).username}")
    assert route.by("source") == {"app": 5}


def test_a_name_belongs_to_the_user_who_first_pushed_under_it(machine, login):
    ana, bo = machine("ana"), machine("bo", person="ana")
    ana.run(*ana.push_words(login("ana", "pusher")))
    assert "belongs to another database user" in bo.run(*bo.push_words(login("bo", "pusher")), status=1).err


def test_a_user_who_cannot_make_the_tables_is_told_who_can(machine, postgres, login):
    other = postgres.new_database().rpartition("/")[2]
    with psycopg.connect(postgres.url(other)) as owner:
        owner.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    url = f"{login('ana', 'pusher').rpartition('/')[0]}/{other}"
    assert "push URL --setup" in machine("ana").run("push", url, "--as", "ana", status=1).err


def test_on_clickhouse_a_pusher_only_adds_and_a_reader_only_reads(machine, clickhouse, clickhouse_url):
    ana, database = machine("ana"), clickhouse_url.rpartition("/")[2]
    ana.claude_log("a.jsonl", reply("m1", output=7))
    ana.run("push", clickhouse_url, "--setup")
    guide = GUIDE.read_text(encoding="utf-8")
    grants = re.search(r"```sql\n(CREATE ROLE tokenbook_pusher,.*?);\n```", guide, re.DOTALL)[1]
    for statement in grants.replace("usage.", f"{database}.").split(";"):
        clickhouse.sql(statement)
    for role in ("pusher", "reader"):
        clickhouse.sql(f"CREATE USER {role} DEFAULT ROLE tokenbook_{role}")
    pusher, reader = (clickhouse_url.replace("default:", f"{role}:") for role in ("pusher", "reader"))

    ana.run(*ana.push_words(pusher))
    assert Database(ana, reader).by("person") == {"ana": 7}
    assert "Not enough privileges" in ana.run("monthly", "--from", pusher, status=1).err
    assert "Not enough privileges" in ana.run("push", reader, status=1).err
    assert float(clickhouse.sql("SELECT cost_usd FROM tokenbook_costs", reader)) == 0.000105
    columns = dict.fromkeys(("sightings", "keys", "cells", "days"), "day")
    for table, column in (columns | {"rates": "place", "tariffs": "begun"}).items():
        for statement in ("SELECT * FROM {}", "TRUNCATE {}", f"INSERT INTO {{}} ({column}) VALUES (1)"):
            with pytest.raises(HTTPError) as refusal:
                clickhouse.sql(statement.format(f"tokenbook_{table}"), pusher)
            assert b"ACCESS_DENIED" in refusal.value.read()
