"""Bundles, pushes and reports for a team, on servers of its own: `python -m bench.team`.

Pushes and bundles come from a real ledger. The large tables are made inside the databases, for people who
each make 400 requests a working day for a year. Every timed report is checked against the known totals.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psycopg

from bench import large_ledger, timing
from tests.support.clickhouse import ClickHouse
from tests.support.postgres import Postgres
from tokenbook.team.databases import clickhouse_schema
from tokenbook.team.databases.connecting import connect
from tokenbook.team.databases.tariffs import Tariffs
from tokenbook.usage.query import DAY_MS, QUARTER_MS

_SESSION, _SESSIONS_A_DAY, _WORKING_DAYS = 200, 2, 250
_A_PERSON = _SESSION * _SESSIONS_A_DAY * _WORKING_DAYS
_FIRST_DAY = 20_454  # 2026-01-01
REPORTS = (
    ("monthly",),
    ("monthly", "-z", "America/New_York"),
    ("monthly", "-z", "Asia/Kolkata"),
    ("monthly", "--by", "person"),
    ("models",),
    ("projects",),
    ("session",),
    ("machine", "list"),
)


class Dialect(NamedTuple):
    numbers: str
    divide: str
    hash: str


_POSTGRES = Dialect("generate_series(0::bigint, {} - 1) AS n", "({}) / {}", "hashint8extended({}, 0)")
_CLICKHOUSE = Dialect(
    "(SELECT toInt64(number) AS n FROM numbers({}))", "intDiv({}, {})", "toInt64(intHash64({}))"
)


def _sightings(dialect: Dialect, events: int, machine: str) -> str:
    """All requests for the machine "laptop", and one session in a hundred again for any other."""
    people, divide = max(events // _A_PERSON, 1), dialect.divide.format
    day = divide(divide("s", people * _SESSIONS_A_DAY) + " * 365", _WORKING_DAYS)
    is_claude = "luck % 10 < 7"
    values = {
        "key": dialect.hash.format("n"), "digest": int(machine != "laptop"), "single": 1, "parser": 1,
        "requests": 1,
        "at": f"({_FIRST_DAY} + {day}) * {DAY_MS} + luck % 72000 * 1000 + turn * 36000",
        "input": "1 + n % 3000", "cache_read": "turn * (300 + luck % 900)", "cache_write": "n % 4000",
        "output": "20 + n % 1000", "sequence": 1,
        "source": f"CASE WHEN {is_claude} THEN 'claude' ELSE 'codex' END",
        "provider": f"CASE WHEN {is_claude} THEN 'anthropic' ELSE 'openai' END",
        "model": f"CASE WHEN {is_claude} AND turn % 50 < 6 THEN 'claude-haiku-4-5' WHEN luck % 10 < 3"
        f" THEN 'claude-opus-4-5' WHEN {is_claude} THEN 'claude-sonnet-4-5' WHEN luck % 10 < 9"
        " THEN 'gpt-5-codex' ELSE 'gpt-5' END",
        "session": "concat(1000000000 + luck % 1000000000, '-0000-4000-8000-', 1000000000 + s)",
        "project": f"concat('example.com/acme/app', (s % {people} + luck % 3) % 200, '/')",
        "repository": f"concat('example.com/acme/app', (s % {people} + luck % 3) % 200)",
        "branch": "concat('feature-', luck % 30)", "subagent": "''", "tier": "''",
        "person": f"concat('person-', s % {people})", "machine": f"'{machine}'",
    }  # fmt: skip
    session = divide("n", _SESSION)
    return f"""
        SELECT {", ".join(f"{values.get(name, 0)} AS {name}" for name in clickhouse_schema.INBOX)} FROM (
            SELECT n, {session} AS s, n % {_SESSION} AS turn,
                abs({dialect.hash.format(session)} % 1000000007) AS luck
            FROM {dialect.numbers.format(events)}
            WHERE {"true" if machine == "laptop" else f"{session} % 100 = 0"}
        ) AS requests
    """


def fill_postgres(url: str, events: int) -> int:
    """Returns the bytes on disk."""
    _set_up(url)
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("SET maintenance_work_mem = '1GB'")
        db.execute("ALTER TABLE tokenbook_sightings DROP CONSTRAINT tokenbook_sightings_pkey")
        for machine in ("laptop", "desk"):
            db.execute(
                f"INSERT INTO tokenbook_sightings ({', '.join(clickhouse_schema.INBOX)}, quarter, contested)"
                f" SELECT *, at / {QUARTER_MS}, right(session, 2) = '00'"
                f" FROM ({_sightings(_POSTGRES, events, machine)}) AS made"
            )
        db.execute("ALTER TABLE tokenbook_sightings ADD PRIMARY KEY (key, digest); ANALYZE")
        _set_up(url)
        db.execute(
            "INSERT INTO tokenbook_machines SELECT DISTINCT person, machine, '', 1, 0 FROM tokenbook_sums"
        )
        db.execute("VACUUM ANALYZE tokenbook_sums, tokenbook_totals")
        return db.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def fill_clickhouse(server: ClickHouse, url: str, events: int) -> int:
    _set_up(url)
    for machine in ("laptop", "desk"):
        server.sql(f"INSERT INTO tokenbook_inbox {_sightings(_CLICKHOUSE, events, machine)}", url)
    _set_up(url)
    server.sql(
        "INSERT INTO tokenbook_machines SELECT DISTINCT person, machine, '', 1, 0, '' FROM tokenbook_sums",
        url,
    )
    return int(
        server.sql(
            "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()", url
        )
    )


def _set_up(url: str) -> None:
    with closing(connect(url)) as database:
        database.set_up(Tariffs())


def runner(folder: Path, events: int = 0, seed: int = 0, days: int = 365) -> Callable[..., timing.Run]:
    """Runs the command on a machine whose ledger holds this many requests."""
    large_ledger.build(folder / "home", folder / "state", events, days=days, seed=seed)
    environment = timing.environment(folder / "home", folder / "state")
    return lambda *words: timing.run([timing.TOKENBOOK, *map(str, words)], environment)


def show(what: str, *runs: timing.Run) -> None:
    seconds = statistics.median(run.seconds for run in runs)
    print(f"{what:70} {seconds:7.2f} s {max(run.megabytes for run in runs):5} MB", flush=True)


def time_bundles(sender: Callable[..., timing.Run], events: int, folder: Path) -> None:
    receiver, shared = runner(folder / "receiver"), folder / "shared"
    shared.mkdir()
    show(f"bundle: export of {events:,}", sender("machine", "sync", shared, "--name", "a"))
    size = sum(path.stat().st_size for path in shared.iterdir())
    show(f"bundle: import of its {size / 1e6:.0f} MB", receiver("machine", "sync", shared, "--name", "b"))
    sender("machine", "sync", shared)
    show("bundle: unchanged sync", *(sender("machine", "sync", shared) for _ in range(3)))
    assert json.loads(receiver("monthly", "--json").output)["totals"]["events"] == events


def time_pushes(name: str, sender: Callable[..., timing.Run], events: int, url: str) -> None:
    show(f"{name}: push of {events:,}", sender("push", url, "--as", "ana"))
    show(f"{name}: unchanged push", *(sender("push", url) for _ in range(3)))
    assert json.loads(sender("monthly", "--from", url, "--json").output)["totals"]["events"] == events


def time_reports(
    name: str, reader: Callable[..., timing.Run], events: int, url: str, reports=REPORTS
) -> None:
    whole, rest = divmod(events, 1000)
    output = 20 * events + whole * sum(range(1000)) + sum(range(rest))
    for words in reports:
        runs = [reader(*words, "--from", url, "--json") for _ in range(3)]
        totals = json.loads(runs[-1].output)["totals"]
        assert (totals["events"], totals["output"]) == (events, output), totals
        show(f"{name}: {' '.join(words)} over {events:,}", *runs)


def time_usual_push(name: str, folder: Path, url: str) -> None:
    senders = [runner(folder / f"{name}-{seed}", 400, seed, days=1) for seed in (1, 2, 3)]
    runs = [sender("push", url, "--as", f"new-{number}") for number, sender in enumerate(senders)]
    show(f"{name}: push of a day's 400 into that", *runs)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--events",
        type=int,
        default=1_000_000,
        help="pushed; PostgreSQL holds 10 times as many, ClickHouse 100",
    )
    events = parser.parse_args(argv).events
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sender, reader = runner(folder / "sender", events), runner(folder / "reader")
        time_bundles(sender, events, folder)
        for kind, held in ((Postgres, 10 * events), (ClickHouse, 100 * events)):
            with kind() as server:
                name, url = kind.__name__, server.new_database()
                time_pushes(name, sender, events, server.new_database())
                size = fill_postgres(url, held) if kind is Postgres else fill_clickhouse(server, url, held)
                print(f"{name}: {size / held:.0f} bytes on disk for each request")
                time_reports(name, reader, held, url)
                time_usual_push(name, folder, url)


if __name__ == "__main__":
    main()
