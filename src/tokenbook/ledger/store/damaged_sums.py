"""What is left of a damaged segment: its sums, and its keys in the index. Copies can take both over."""

import sqlite3
from collections.abc import Collection

from msgspec import json

from tokenbook.ledger.identity import Segment
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.files import CUSTOM
from tokenbook.ledger.store.keys import remove_keys
from tokenbook.ledger.store.resolver import Resolver
from tokenbook.ledger.store.segments import describe, indexed_keys
from tokenbook.usage.fields import COUNTS
from tokenbook.usage.money import DOLLAR
from tokenbook.usage.records import Sighting
from tokenbook.usage.times import milliseconds

_ALL_KEYS = "(SELECT * FROM keys UNION ALL SELECT * FROM repeated_keys)"


def hand_over(db: sqlite3.Connection, segments: Collection[int]) -> set[int]:
    """Takes what sound copies hold out of the damaged ones among these. Returns those left with nothing."""
    damaged = describe(db, f"segments.id IN {id_list(segments)} AND damaged") if segments else {}
    if not damaged:
        return set()
    for segment in damaged.values():
        # A copy in a custom folder is no substitute, as most reports leave it out.
        near = f"segments.id IN (SELECT other FROM overlaps WHERE segment = {segment.id})"
        for copy in describe(db, f"{near} AND NOT damaged AND found != '{CUSTOM}'").values():
            _hand_to(db, segment, copy)
    db.execute(
        "UPDATE segments SET events = (SELECT coalesce(sum(events), 0) FROM rollup WHERE segment = id)"
        f" WHERE id IN {id_list(damaged)}"
    )
    holding = db.execute(f"SELECT DISTINCT segment FROM {_ALL_KEYS} WHERE segment IN {id_list(damaged)}")
    return damaged.keys() - {id for (id,) in holding}


def _hand_to(db: sqlite3.Connection, damaged: Segment, copy: Segment) -> None:
    rows = db.execute(
        f"SELECT key FROM {_ALL_KEYS} WHERE key IN (SELECT value FROM json_each(?)) AND segment = ?",
        (json.encode(indexed_keys(db, copy.id)).decode(), damaged.id),
    )
    shared = {key for (key,) in rows}
    outcome = Resolver(db).outcome(copy)
    for request in (*outcome.alone, *(verdict.request for verdict in outcome.verdicts)):
        if request.key in shared and request.counted:
            _subtract(db, damaged.id, request)
    remove_keys(db, [damaged.id], shared)


def _subtract(db: sqlite3.Connection, segment: int, request: Sighting) -> None:
    """The request is in the sum that spans its time or, if the copy re-dated it, in an earlier one.

    One from before all of the segment's sums was never the segment's own.
    """
    values = {name: getattr(request, name) for name in (*COUNTS, "model", "requests")}
    values["dollars"], values["picodollars"] = divmod(request.cost, DOLLAR)
    row = db.execute(
        "SELECT rowid FROM rollup WHERE segment = :segment AND model = :model AND first <= :at"
        f" AND {' AND '.join(f'{name} >= :{name}' for name in COUNTS[:3])}"
        " ORDER BY last < :at, first DESC",
        {**values, "segment": segment, "at": milliseconds(request.at)},
    ).fetchone()
    if row:
        lessened = ", ".join(f"{name} = max(0, {name} - :{name})" for name in COUNTS)
        db.execute(
            f"UPDATE rollup SET events = events - :requests, {lessened}, dollars = dollars - :dollars,"
            " picodollars = picodollars - :picodollars WHERE rowid = :row",
            {**values, "row": row[0]},
        )
        db.execute("DELETE FROM rollup WHERE rowid = ? AND events <= 0", row)
