import pytest

from tests.support.clickhouse import CLUSTER, clickhouse, clickhouse_url  # noqa: F401
from tests.support.postgres import postgres, postgres_url  # noqa: F401
from tests.team.fleet import Bundles, Database, Machine, two_shards


@pytest.fixture
def machine(home, tmp_path):
    """Makes a machine with a home folder of its own."""
    return lambda name, person=None: Machine(tmp_path / "users" / f"user-of-{name}", name, person or name)


@pytest.fixture
def route(request, machine, tmp_path):
    """One way for usage to travel. Parametrize it indirectly."""
    reader = machine("reader")
    if request.param == "bundles":
        return Bundles(reader, tmp_path / "shared")
    if request.param == "postgres":
        return Database(reader, request.getfixturevalue("postgres_url"))
    server = request.getfixturevalue("clickhouse")
    if request.param == "two shards":
        return Database(reader, two_shards(server, reader))
    url = server.new_database()
    if request.param == "distributed":
        reader.run("push", url, "--setup", "--cluster", CLUSTER)
    return Database(reader, url)
