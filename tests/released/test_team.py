"""Team databases that commit 20f2924 made from tests/samples (see dump_team.py), and their upgrades."""

import os
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from tests.released.dump_team import HERE, copy_samples
from tests.support.clickhouse import CLUSTER, clickhouse, clickhouse_url  # noqa: F401
from tests.support.logs import reply
from tests.support.postgres import PASSWORD, postgres, postgres_url  # noqa: F401
from tests.team.fleet import Database, Machine
from tokenbook import TokenbookError
from tokenbook.team.databases import sql
from tokenbook.team.databases.connecting import connect
from tokenbook.team.databases.database import Batch, Pusher

# The sums of the samples' expected.json at that commit.
TOTALS = {
    "events": 69, "input": 111_961, "cache_read": 268_520, "cache_write": 86_640, "output": 21_245,
    "reasoning": 4_688, "total": 488_366,
}  # fmt: skip


class OnPostgres:
    """Its owner is no superuser. The grants are those of the release's manual."""

    def __init__(self, request):
        self.admin = request.getfixturevalue("postgres_url")
        self.name = self.admin.rpartition("/")[2]
        self.url = self.user("owner")
        self.run(f"ALTER DATABASE {self.name} OWNER TO owner_{self.name}", self.admin)
        self.run(f"GRANT CREATE ON SCHEMA public TO owner_{self.name}", self.admin)
        self.run((HERE / "team-postgres.sql").read_text(encoding="utf-8"))
        self.run(f"UPDATE tokenbook_people SET login = 'owner_{self.name}'")

    def run(self, statement, url=None):
        with psycopg.connect(url or self.url, autocommit=True) as connection:
            connection.execute(statement)

    def user(self, name, grant=None):
        self.run(f"CREATE USER {name}_{self.name} PASSWORD '{PASSWORD}'", self.admin)
        if grant:
            self.run(f"GRANT {grant} TO {name}_{self.name}")
        return self.admin.replace("tokenbook:", f"{name}_{self.name}:")

    def pusher(self):
        return self.user("pusher", "EXECUTE ON FUNCTION tokenbook_push")

    def reader(self):
        tables = ", ".join(f"tokenbook_{name}" for name in ("team", "machines", "events", "sums", "totals"))
        return self.user("reader", f"SELECT ON {tables}")

    def new(self, request):
        return request.getfixturevalue("postgres").new_database()

    shape = """
        SELECT table_name, concat_ws(' ', column_name, data_type, collation_name, is_nullable, column_default)
            FROM information_schema.columns WHERE table_schema = 'public'
        UNION SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = 'public'
        UNION SELECT conname, translate(pg_get_constraintdef(oid), '()', '') FROM pg_constraint
            WHERE connamespace = 'public'::regnamespace
    """


class OnClickHouse:
    def __init__(self, request):
        self.server = request.getfixturevalue("clickhouse")
        self.url = self.admin = self.server.new_database()
        self.name = self.url.rpartition("/")[2]
        for statement in (HERE / "team-clickhouse.sql").read_text(encoding="utf-8").splitlines():
            self.run(statement)

    def run(self, statement):
        self.server.sql(statement, self.url)

    def user(self, name, grant):
        self.run(f"CREATE USER {name}_{self.name}")
        self.run(f"GRANT {grant} TO {name}_{self.name}")
        return self.url.replace("default:", f"{name}_{self.name}:")

    def pusher(self):
        inserts = (f"INSERT ON tokenbook_{name}" for name in ("inbox", "settle", "add_up", "machines"))
        return self.user(
            "pusher", f"{', '.join(inserts)}, SELECT ON tokenbook_machines, SELECT ON tokenbook_team"
        )

    def reader(self):
        return self.user("reader", f"SELECT ON {self.name}.*")

    def new(self, _):
        return self.server.new_database()

    shape = """
        SELECT table, concat(name, ' ', type) FROM system.columns WHERE database = currentDatabase()
        UNION ALL SELECT name, engine_full FROM system.tables WHERE database = currentDatabase()
    """


@pytest.fixture(params=[OnPostgres, OnClickHouse])
def released(request):
    return request.param(request)


@pytest.fixture
def machine(home, tmp_path):
    return lambda name, person=None: Machine(tmp_path / name, name, person or name)


@pytest.fixture
def bo(machine):
    bo = machine("bo")
    bo.claude_log("a.jsonl", reply("new", output=7))
    return bo


def rows(url, select):
    with closing(connect(url)) as database:
        return sorted(database.rows(select))


def totals(machine, url, *words):
    found = Database(machine, url).totals(*words)
    return {name: found[name] for name in TOTALS}


def next_release(machine, *words, status=0):
    environment = os.environ | {name: str(value) for name, value in machine.variables.items()}
    command = [sys.executable, "-P", HERE / "next_release.py", *words]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr


def assert_holds_the_samples_and_bo(url):
    for table, events in ("sums", "sum(events)"), ("events", "count(*)"):
        select = f"SELECT desk, {events}, sum(output), sum(retries) FROM tokenbook_{table} GROUP BY desk"
        assert rows(url, select) == [("", 69, TOTALS["output"], 0), ("window", 1, 7, 3)]
    assert rows(url, "SELECT sum(events), sum(retries) FROM tokenbook_totals") == [(70, 3)]


def test_it_opens_whole_and_gains_nothing_from_the_same_logs_elsewhere(released, machine):
    laptop = machine("laptop", "ana")
    if sql.VERSION > 1:
        laptop.run("push", released.url, "--setup")
    assert totals(laptop, released.url) == totals(laptop, released.url, "--by", "person,branch") == TOTALS

    for pusher in (laptop, machine("desk", "bo")):
        copy_samples(pusher.path)
        assert "Sent " in pusher.run(*pusher.push_words(released.url)).out
        assert totals(laptop, released.url) == totals(laptop, released.url, "--by", "person") == TOTALS


def test_a_new_database_has_the_same_tables(released, bo, request):
    new = released.new(request)
    for url in (released.url, new):
        bo.run("push", url, "--setup")
    assert rows(new, released.shape) == rows(released.url, released.shape)


def test_an_upgrade_keeps_requests_grants_and_the_teams_own_views(released, bo):
    pusher, reader = released.pusher(), released.reader()
    released.run("CREATE VIEW ours AS SELECT sum(output) AS output FROM tokenbook_events")
    for words in (bo.push_words(pusher), ("push", pusher, "--setup"), ("monthly", "--from", reader)):
        err = next_release(bo, *words, status=1)
        assert "older tokenbook" in err and "tokenbook push URL --setup" in err
    assert rows(reader, "SELECT version FROM tokenbook_team") == [(1,)]

    next_release(bo, "push", released.admin, "--setup")
    next_release(bo, *bo.push_words(pusher))

    assert_holds_the_samples_and_bo(reader)
    assert rows(reader, "SELECT sum(requests), sum(output_tokens) FROM tokenbook_costs") == [
        (70, TOTALS["output"] + 7)
    ]
    assert rows(released.url, "SELECT output FROM ours") == [(TOTALS["output"] + 7,)]
    next_release(bo, *bo.push_words(reader), status=1)
    next_release(bo, "push", released.url, "--setup")  # The owner is still the owner.
    assert_holds_the_samples_and_bo(reader)


def test_the_owners_push_upgrades_and_an_older_tokenbook_is_then_refused(released, bo, machine):
    pusher, cy = released.pusher(), machine("cy")
    cy.claude_log("a.jsonl", reply("refused", output=100))
    next_release(bo, *bo.push_words(released.url))

    for words in (
        cy.push_words(pusher),
        ("push", released.url, "--setup"),
        ("monthly", "--from", released.url),
    ):
        assert "It has not been changed. Upgrade tokenbook." in cy.run(*words, status=1).err
    assert_holds_the_samples_and_bo(released.url)
    assert rows(released.url, "SELECT DISTINCT person FROM tokenbook_machines") == [("ana",), ("bo",)]


def test_a_push_that_began_before_the_upgrade_is_refused_or_right(released, bo):
    bo.run("push", released.url, "--setup")
    numbers = dict.fromkeys(sql.NUMBERS, 0) | {"at": 1_800_000_000_000, "output": 100}
    batch = Batch([("x",) * len(sql.LABELS)], [(*numbers.values(), 0)])
    with closing(connect(released.url)) as database:
        database.greet(pusher := Pusher("cy", "desk", "ledger"))
        next_release(bo, "push", released.url, "--setup")
        if isinstance(released, OnPostgres):
            with pytest.raises(TokenbookError, match="Upgrade tokenbook"):
                database.send(pusher, 1, batch)
            added = 0
        else:
            database.send(pusher, 1, batch)
            added = 100
    for table in ("events", "sums", "totals"):
        select = f"SELECT sum(output), sum(retries) FROM tokenbook_{table}"
        assert rows(released.url, select) == [(TOTALS["output"] + added, 0)]


def test_an_upgrade_that_stops_in_clickhouse_leaves_it_right_and_can_be_repeated(request, bo):
    released = OnClickHouse(request)
    halfway = released.user("halfway", f"ALL ON {released.name}.*")
    released.run(f"GRANT SET DEFINER ON * TO halfway_{released.name}")
    released.run(f"REVOKE INSERT ON {released.name}.tokenbook_contested FROM halfway_{released.name}")
    assert "tokenbook_contested" in next_release(bo, "push", halfway, "--setup", status=1)

    select = "SELECT sum(output), sum(retries), max(desk) FROM tokenbook_sums"
    assert rows(released.url, select) == [(TOTALS["output"], 0, "")]
    assert rows(released.url, "SELECT version FROM tokenbook_team") == [(1,)]
    next_release(bo, *bo.push_words(released.url))
    assert_holds_the_samples_and_bo(released.url)


def test_a_cluster_is_upgraded_by_its_owner(request, machine, bo):
    url, laptop = request.getfixturevalue("clickhouse_url"), machine("laptop", "ana")
    laptop.claude_log("a.jsonl", reply("old", output=100))
    laptop.run("push", url, "--setup", "--cluster", CLUSTER)
    laptop.run(*laptop.push_words(url))
    err = next_release(bo, *bo.push_words(url), status=1)
    assert "push URL --setup" in err and "with --cluster" in err

    next_release(bo, "push", url, "--setup", "--cluster", CLUSTER)
    next_release(bo, *bo.push_words(url))
    select = "SELECT desk, sum(output), sum(retries) FROM tokenbook_sums GROUP BY desk"
    assert rows(url, select) == [("", 100, 0), ("window", 7, 3)]
