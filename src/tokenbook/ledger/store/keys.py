"""The index from a request's key to the segments that hold it, by which copies find each other.

`keys` names one holder and `repeated_keys` the others. Most keys have one, and a table whose row id is
the key takes them twice as fast as one ordered by key and segment.
"""

import sqlite3
from collections.abc import Collection

from msgspec import json

from tokenbook.ledger.store.database import id_list

_LISTED = "(SELECT value FROM json_each(:keys))"


def add_keys(db: sqlite3.Connection, segment: int, keys: str) -> list[int]:
    """`keys` is a JSON array. Returns the other segments that hold any of them."""
    values = {"segment": segment, "keys": keys}
    added = db.execute("INSERT OR IGNORE INTO keys SELECT value, :segment FROM json_each(:keys)", values)
    if added.rowcount > keys.count(","):
        return []
    others = db.execute(
        f"SELECT segment FROM keys WHERE key IN {_LISTED} AND segment != :segment"
        f" UNION SELECT segment FROM repeated_keys WHERE key IN {_LISTED}",
        values,
    ).fetchall()
    db.execute(
        f"INSERT INTO repeated_keys SELECT key, :segment FROM keys"
        f" WHERE key IN {_LISTED} AND segment != :segment",
        values,
    )
    return [other for (other,) in others]


def holders_of(db: sqlite3.Connection, keys: set[int]) -> set[int]:
    select = " UNION ".join(
        f"SELECT segment FROM {t} WHERE key IN {_LISTED}" for t in ("keys", "repeated_keys")
    )
    return {segment for (segment,) in db.execute(select, {"keys": json.encode(keys).decode()})}


def remove_keys(db: sqlite3.Connection, segments: Collection[int], keys: set[int] | None) -> None:
    """Without the segments' `keys`, the whole index is searched."""
    values = {"keys": json.encode(keys).decode()}
    among = "1" if keys is None else f"key IN {_LISTED}"
    for table in ("keys", "repeated_keys"):
        db.execute(f"DELETE FROM {table} WHERE {among} AND segment IN {id_list(segments)}", values)
    db.execute(f"INSERT OR IGNORE INTO keys SELECT key, segment FROM repeated_keys WHERE {among}", values)
