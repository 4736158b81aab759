"""Which segments' tool calls have been summed together. Their sums stand or fall together."""

import sqlite3
from collections.abc import Iterable

from tokenbook.ledger.store.database import id_list


def summed_with(db: sqlite3.Connection, segments: Iterable[int]) -> set[int]:
    """The whole families of those of the segments that have been summed."""
    families = f"SELECT family FROM tool_families WHERE segment IN {id_list(segments)}"
    return {id for (id,) in db.execute(f"SELECT segment FROM tool_families WHERE family IN ({families})")}


def forget_tool_sums(db: sqlite3.Connection, segments: Iterable[int]) -> None:
    if members := summed_with(db, segments):
        for table in ("tool_sums", "tool_families"):
            db.execute(f"DELETE FROM {table} WHERE segment IN {id_list(members)}")
