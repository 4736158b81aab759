"""Behind the real PgBouncer in transaction mode, whose sessions the application's own queries share."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.capture.helpers import record
from tests.support.logs import reply
from tokenbook import Recorder

SESSION = """
    SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'  -- Listed once it is loaded.
    UNION ALL SELECT name, statement FROM pg_prepared_statements
    UNION ALL SELECT locktype, mode FROM pg_locks WHERE locktype = 'advisory' ORDER BY 1
"""


@pytest.fixture(params=[1, 3], ids=["one session", "three sessions"])
def pooled(request, postgres, postgres_url):
    """Checks afterwards that every session is as it was."""

    def sessions():
        connections = [psycopg.connect(url) for _ in range(request.param)]
        found = [connection.execute(SESSION).fetchall() for connection in connections]
        for connection in connections:
            connection.rollback()
            connection.close()
        return found

    with postgres.pooled(postgres_url, request.param) as url:
        before = sessions()
        yield url
        assert sessions() == before


def test_recorders_share_it_and_leave_nothing_behind(home, pooled):
    def calls(_):
        with Recorder(pooled, timeout=30) as recorder:
            for _ in range(20):
                record(recorder, {"output": 3})
                recorder.report()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(calls, range(4)))
    totals = Recorder(pooled).report()["totals"]
    assert (totals["succeeded"], totals["output"]) == (80, 240)


def test_so_do_pushes_and_a_teams_reports(home, cli, pooled):
    cli.run("push", pooled, "--setup")
    for number in range(1, 4):
        home.claude_log(f"{number}.jsonl", reply(f"m{number}", output=7))
        cli.run("push", pooled, "--as", "ana")
        assert cli.totals("monthly", "--from", pooled)["output"] == 7 * number
