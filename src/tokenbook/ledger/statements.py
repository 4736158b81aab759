"""Closed statements. They are read and written without a look at any log, price or setting."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from tokenbook.ledger.errors import FAILURES, reason
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import connect, transaction
from tokenbook.ledger.store.resolver import Resolver
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.records import Sighting


class Stored(NamedTuple):
    client: str
    month: str
    closed: int  # Unix milliseconds.
    body: str


def stored_statements(ledger: str) -> list[Stored]:
    if not os.path.exists(ledger):
        return []
    with _opened(ledger) as db:
        return _all(db)


def store_statement(ledger: str, statement: Stored, beside: list[Stored]) -> None:
    """`beside` are the statements that it was worked out against."""
    with _opened(ledger) as db, transaction(db):
        if _all(db) != beside:
            raise TokenbookError("Another statement was closed or reopened meanwhile. Run this again.")
        db.execute("INSERT INTO statements VALUES (?, ?, ?, ?)", statement)


def remove_statement(ledger: str, client: str, month: str) -> None:
    with _opened(ledger) as db:
        db.execute("DELETE FROM statements WHERE client = ? AND month = ?", (client, month))


def requests_by_key(snapshot: Snapshot, keys: Collection[int]) -> Iterator[Sighting]:
    """Those that the ledger still holds, also the withdrawn ones, which no report shows."""
    listed = "key IN (SELECT value FROM json_each(?1))"
    holders = snapshot.db.execute(
        f"SELECT segment FROM keys WHERE {listed} UNION SELECT segment FROM repeated_keys WHERE {listed}"
        " EXCEPT SELECT id FROM segments WHERE damaged",
        (json.dumps(list(keys)),),
    )
    segments = {id for (id,) in holders} - snapshot.hidden
    for outcome in Resolver(snapshot.db, snapshot.hidden).outcomes(segments):
        yield from (request for request in outcome.events if request.key in keys)


def _all(db: sqlite3.Connection) -> list[Stored]:
    return list(map(Stored._make, db.execute("SELECT * FROM statements ORDER BY client, month")))


@contextmanager
def _opened(ledger: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(connect(ledger)) as db:
            db.execute("PRAGMA synchronous = FULL")  # Unlike usage, a statement cannot be read again.
            yield db
    except FAILURES as error:
        raise TokenbookError(f"Statements need the ledger, which failed: {reason(error, ledger)}") from error
