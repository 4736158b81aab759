"""Another program's SQLite file, and checks for sources that read one."""

import json
import sqlite3
from contextlib import closing

AT = 1_773_144_000_000  # 2026-03-10 12:00 UTC, in milliseconds.
DAY = 86_400_000


class AgentDatabase:
    """Tables and columns come into being with their first row. Dicts and lists are stored as JSON."""

    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path

    def run(self, statement, *values):
        values = [json.dumps(v, separators=(",", ":")) if isinstance(v, dict | list) else v for v in values]
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute(statement, values).fetchall()

    def add(self, table, **row):
        self.run(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(row)})")
        for column in row.keys() - {column[1] for column in self.run(f"PRAGMA table_info({table})")}:
            self.run(f"ALTER TABLE {table} ADD COLUMN {column}")
        self.run(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values()
        )


def totals(cli, *names):
    """Of a ledger with no history to add: a run with it, one without, and one with no store must agree."""
    report = cli.json("monthly")
    assert report["incomplete"] == []
    assert cli.totals("monthly", "--no-history") == report["totals"]
    assert cli.totals("monthly", env={"TOKENBOOK_STORE": "0"}) == report["totals"]
    return tuple(report["totals"][name] for name in names)


def days(cli):
    return {row["period"]: row["total"] for row in cli.rows("daily", "--all")}
