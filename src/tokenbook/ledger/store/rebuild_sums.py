"""Keeps the stored sums true to the identity rule."""

import sqlite3
from collections.abc import Collection, Sequence

from msgspec import json

from tokenbook.ledger.identity import Owner
from tokenbook.ledger.store import day_sums
from tokenbook.ledger.store.columns import ROLLUP, insertion
from tokenbook.ledger.store.database import id_list, stored_bands, transaction
from tokenbook.ledger.store.resolver import Resolver
from tokenbook.ledger.store.rollup import RollupRow, summarize


def insert_sums(
    db: sqlite3.Connection, table: str, segment: int, owner: Owner, rows: list[RollupRow]
) -> None:
    db.executemany(insertion(table, ROLLUP), [(segment, *owner, *row) for row in rows])


def settle(db: sqlite3.Connection, segments: Collection[int], bands: Sequence[int]) -> None:
    """Works out anew which requests these segments own, and what they share with others."""
    if not segments:
        return
    # The sums of a damaged segment are all that is left of it.
    segments = [
        id for (id,) in db.execute(f"SELECT id FROM segments WHERE id IN {id_list(segments)} AND NOT damaged")
    ]
    resolver = Resolver(db)
    db.execute(f"DELETE FROM rollup WHERE segment IN {id_list(segments)}")
    for outcome in resolver.outcomes(segments):
        id = outcome.segment.id
        insert_sums(db, "rollup", id, outcome.segment.owner, summarize(outcome.events, bands).rows)
        shares = json.encode(resolver.shares(outcome)).decode() if resolver.neighbour_ids(id) else None
        db.execute("UPDATE segments SET shares = ? WHERE id = ?", (shares, id))


def add_bands(db: sqlite3.Connection, bands: Sequence[int]) -> list[int]:
    """New prices can split the requests of one sum, so every sum is made again. Returns all bands."""
    with transaction(db):
        if db.executemany("INSERT OR IGNORE INTO bands VALUES (?)", [(band,) for band in bands]).rowcount:
            settle(db, [id for (id,) in db.execute("SELECT id FROM segments")], stored_bands(db))
            day_sums.refresh(db)
        return stored_bands(db)
