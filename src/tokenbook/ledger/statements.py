"""Closed statements. They are read and written without a look at any log, price or setting."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from tokenbook.ledger.errors import FAILURES, reason
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import connect, id_list, table_names, transaction
from tokenbook.ledger.store.keys import holders_of
from tokenbook.ledger.store.notes import Notes
from tokenbook.ledger.store.resolver import Resolver
from tokenbook.ledger.whereabouts import BEGAN_ANEW
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.records import Sighting

_REOPENED = "reopened "  # Before a statement's id, the note that it was given up on purpose.


class Stored(NamedTuple):
    client: str
    month: str
    closed: int  # Unix milliseconds.
    body: str

    @property
    def id(self) -> str:
        return f"{self.client}:{self.month}:{self.closed}"


class Taken(NamedTuple):
    """What became of a backup's statements."""

    held: set[str]  # The ids of those that the ledger now holds.
    added: set[str]
    passed_over: list[Stored]  # The ledger has another one for their month.


def stored_statements(ledger: str) -> list[Stored]:
    if not os.path.exists(ledger):
        return []
    with _opened(ledger) as db:
        return _all(db)


def began_anew(ledger: str) -> bool:
    """Whether it took the place of one that vanished, and that loss is neither made good nor accepted."""
    with _opened(ledger) as db:
        return Notes(db).recall(BEGAN_ANEW) is not None


def store_statement(ledger: str, statement: Stored, beside: list[Stored]) -> None:
    """`beside` are the statements that it was worked out against."""
    with _opened(ledger) as db, transaction(db):
        if _all(db) != beside:
            raise TokenbookError("Another statement was closed or reopened meanwhile. Run this again.")
        db.execute("INSERT INTO statements VALUES (?, ?, ?, ?)", statement)


def remove_statement(ledger: str, statement: Stored) -> None:
    with _opened(ledger) as db, transaction(db):
        give_up(db, {statement.id})


def give_up(db: sqlite3.Connection, ids: Collection[str]) -> int:
    """Returns how many of them the ledger held."""
    leaving = [statement for statement in _all(db) if statement.id in ids]
    for statement in leaving:
        db.execute("DELETE FROM statements WHERE client = ? AND month = ?", statement[:2])
        Notes(db).remember(_REOPENED + statement.id, "")
    return len(leaving)


def take_statements(backup: sqlite3.Connection, db: sqlite3.Connection) -> Taken:
    """The ledger's own statement for a month stays, unless it is damaged."""
    sound = {statement[:2]: statement for statement in _all(db, "json_valid(body)")}
    taken = Taken(set(), set(), [])
    for statement in _all(backup, "json_valid(body)"):
        if statement[:2] not in sound:
            db.execute("INSERT OR REPLACE INTO statements VALUES (?, ?, ?, ?)", statement)
            db.execute("DELETE FROM self WHERE name = ?", (_REOPENED + statement.id,))
            taken.added.add(statement.id)
        if sound.get(statement[:2], statement) == statement:
            taken.held.add(statement.id)
        else:
            taken.passed_over.append(statement)
    return taken


def lost_statements(backup: sqlite3.Connection, db: sqlite3.Connection) -> int:
    """How many of the backup's the ledger lacks, other than those that were reopened."""
    missing = set(_all(backup, "json_valid(body)")).difference(_all(db))
    return sum(Notes(db).recall(_REOPENED + statement.id) is None for statement in missing)


def damaged_statements(db: sqlite3.Connection) -> list[Stored]:
    return _all(db, "NOT json_valid(body)")


def requests_by_key(snapshot: Snapshot, keys: Collection[int]) -> Iterator[Sighting]:
    """Those that the ledger still holds, also the withdrawn ones, which no report shows."""
    holders = id_list(holders_of(snapshot.db, set(keys)) - snapshot.hidden)
    sound = snapshot.db.execute(f"SELECT id FROM segments WHERE id IN {holders} AND NOT damaged")
    segments = {id for (id,) in sound}
    for outcome in Resolver(snapshot.db, snapshot.hidden).outcomes(segments):
        yield from (request for request in outcome.events if request.key in keys)


def _all(db: sqlite3.Connection, condition: str = "1") -> list[Stored]:
    if "statements" not in table_names(db):  # A backup of version 1.
        return []
    select = f"SELECT * FROM statements WHERE {condition} ORDER BY client, month"
    return list(map(Stored._make, db.execute(select)))


@contextmanager
def _opened(ledger: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(connect(ledger)) as db:
            db.execute("PRAGMA synchronous = FULL")  # Unlike usage, a statement cannot be read again.
            yield db
    except FAILURES as error:
        raise TokenbookError(f"Statements need the ledger, which failed: {reason(error, ledger)}") from error
