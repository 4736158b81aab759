"""The ledger's file, as another program sees it."""

import sqlite3
from contextlib import closing


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
