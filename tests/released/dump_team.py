"""Writes team-postgres.sql and team-clickhouse.sql: what a release makes of tests/samples.

Run as `python -m tests.released.dump_team COMMAND`, where COMMAND is an install of commit 20f2924.
"""

import csv
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.clickhouse import ClickHouse
from tests.support.postgres import Postgres, programs

HERE = Path(__file__).parent
PUSHER = ("--as", "ana", "--name", "laptop")


def copy_samples(home):
    """Those of the sources that the release had."""
    pinned = {request["home"] for request in csv.DictReader((HERE / "keys.csv").read_text().splitlines())}
    for sample in sorted(folder for folder in pinned if folder.startswith("samples/")):
        shutil.copytree(HERE.parent / sample / "home", home, dirs_exist_ok=True)


def postgres_text(url):
    command = [programs() / "pg_dump", "--no-owner", "--rows-per-insert=1000", url]
    dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return re.sub(r"(?m)^(--.*|\\.*|SET .*|)\n", "", dump)


def clickhouse_text(server, url):
    """One statement on each line. The rows go in before the views that an insert would set off."""
    database = url.rpartition("/")[2]
    listing = "SELECT name, engine, create_table_query FROM system.tables WHERE database = currentDatabase()"
    statements = []
    for line in server.sql(f"{listing} ORDER BY engine LIKE '%View', name FORMAT TSVRaw", url).splitlines():
        name, engine, create = line.split("\t")
        statements.append(create.replace(f"{database}.", ""))
        if "MergeTree" in engine and (rows := server.sql(f"SELECT * FROM {name} FINAL FORMAT Values", url)):
            statements.append(f"INSERT INTO {name} VALUES {rows}")
    return "".join(f"{statement};\n" for statement in statements)


def main(command):
    with tempfile.TemporaryDirectory() as home, Postgres() as postgres, ClickHouse() as clickhouse:
        copy_samples(home)
        first, second = postgres.new_database(), clickhouse.new_database()
        for url in (first, second):
            subprocess.run([command, "push", url, *PUSHER], check=True, env={"HOME": home, "TZ": "UTC"})
        (HERE / "team-postgres.sql").write_text(postgres_text(first), encoding="utf-8")
        (HERE / "team-clickhouse.sql").write_text(clickhouse_text(clickhouse, second), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
