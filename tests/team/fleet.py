"""Several machines, and the routes by which their usage reaches one reader."""

import json
import shutil

import pytest

from tests.support.cli import Cli
from tests.support.logs import Home


def over(*names):
    return pytest.mark.parametrize("route", names, indirect=True)


over_databases = over("postgres", "clickhouse")
over_routes = over("bundles", "postgres", "clickhouse")


class Machine(Home):
    def __init__(self, path, name, person):
        super().__init__(path, None)
        path.mkdir(parents=True)
        self.name, self.person = name, person
        self.ledgers_lost = 0
        self.variables = {"HOME": path, "USERPROFILE": path, "XDG_DATA_HOME": path / ".local" / "share"}

    def run(self, *words, status=0, env=()):
        return Cli().run(*words, status=status, env=self.variables | dict(env))

    def start(self, *words):
        return Cli().start(*words, env=self.variables)

    def json(self, *words):
        return json.loads(self.run(*words, "--json").out)

    def totals(self, *words):
        return self.json("monthly", *words)["totals"]

    def push_words(self, url):
        return "push", url, "--as", self.person, "--name", self.name

    def lose_ledger(self):
        shutil.rmtree(self.store.parent)
        self.ledgers_lost += 1


class Route:
    def totals(self, *words):
        return self.json("monthly", *words)["totals"]

    def counts(self):
        totals = self.totals()
        return totals["events"], totals["output"]

    def by(self, dimension):
        return {row[dimension]: row["output"] for row in self.json("monthly", "--by", dimension)["rows"]}


class Bundles(Route):
    def __init__(self, reader, folder):
        self.reader, self.folder = reader, folder
        folder.mkdir()

    def send(self, *machines):
        for machine in machines:
            # A new ledger may hold less than the last bundle, which it must then leave alone.
            bundle = self.folder / f"{machine.name}-{machine.ledgers_lost}.tokenbook"
            machine.run("machine", "export", bundle, "--name", machine.name)
            self.reader.run("machine", "import", bundle)

    def json(self, *words):
        return self.reader.json(*words)


class Database(Route):
    def __init__(self, reader, url):
        self.reader, self.url = reader, url

    def send(self, *machines):
        return "".join(machine.run(*machine.push_words(self.url)).out for machine in machines)

    def json(self, *words):
        return self.reader.json(*words, "--from", self.url)


def two_shards(server, owner):
    """Two databases that each hold half of the keys, behind views that do what Distributed tables would."""
    front, *shards = (server.new_database() for _ in range(3))
    names = [url.rpartition("/")[2] for url in shards]
    for url in shards:
        owner.run("push", url, "--setup")
    for table in ("inbox", "settle", "add_up", "machines"):
        server.sql(f"CREATE TABLE tokenbook_{table} AS {names[0]}.tokenbook_{table}", front)
        for number, name in enumerate(names if table != "machines" else ()):
            server.sql(
                f"CREATE MATERIALIZED VIEW {table}_{number} TO {name}.tokenbook_{table}"
                f" AS SELECT * FROM tokenbook_{table} WHERE positiveModulo(key, 2) = {number}",
                front,
            )
    for view in ("sums", "totals", "events", "team"):
        halves = " UNION ALL ".join(f"SELECT * FROM {name}.tokenbook_{view}" for name in names)
        server.sql(f"CREATE VIEW tokenbook_{view} AS {halves}", front)
    return front
