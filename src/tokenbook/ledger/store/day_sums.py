"""The rollup summed again by UTC day, so that a report over months costs the same at any volume.

Triggers note each day whose rollup changes. While any is noted, reports use the rollup alone.
"""

import sqlite3

from tokenbook.ledger.store.columns import FOLDED, MEASURES, OF_LOG, PRICE_CLASS
from tokenbook.usage.query import DAY_QUARTERS, QUARTER_MS, Query

_KEPT_APART = (*OF_LOG, *PRICE_CLASS)
_CLASS = ", ".join(_KEPT_APART)
_COLUMNS = f"quarter, {_CLASS}, {', '.join(MEASURES)}"
_ALL_DAYS = f"SELECT quarter / {DAY_QUARTERS} * {DAY_QUARTERS} AS quarter FROM rollup"
_FAR = 2**40


def _summed(days: str) -> str:
    return (
        f"SELECT days.quarter, {_CLASS}, {FOLDED} FROM {days} AS days CROSS JOIN rollup"
        f" ON rollup.quarter >= days.quarter AND rollup.quarter < days.quarter + {DAY_QUARTERS}"
        f" GROUP BY days.quarter, {_CLASS}"
    )


def refresh(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM day_sums WHERE quarter IN stale_days")
    db.execute(f"INSERT INTO day_sums ({_COLUMNS}) {_summed('stale_days')}")
    db.execute("DELETE FROM stale_days")


def agree_with_rollup(db: sqlite3.Connection) -> bool:
    made = db.execute(_summed(f"({_ALL_DAYS} EXCEPT SELECT quarter FROM stale_days)"))
    return set(made) == set(db.execute(f"SELECT {_COLUMNS} FROM day_sums WHERE quarter NOT IN stale_days"))


def mark_all_stale(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM day_sums")
    db.execute(f"INSERT OR IGNORE INTO stale_days {_ALL_DAYS}")


def in_place_of_rollup(db: sqlite3.Connection, query: Query) -> str | None:
    """A smaller table with the same answer, if there is one: whole days, and the rollup at both ends."""
    start = -_FAR if query.start is None else query.start // QUARTER_MS
    end = _FAR if query.end is None else query.end // QUARTER_MS
    first_day, end_day = start + -start % DAY_QUARTERS, end - end % DAY_QUARTERS
    is_coarse = all(name in _KEPT_APART for name in (*query.by, *query.where))
    if not is_coarse or first_day >= end_day or db.execute("SELECT 1 FROM stale_days").fetchone():
        return None
    pieces = ("rollup", start, first_day), ("day_sums", first_day, end_day), ("rollup", end_day, end)
    selects = (
        f"SELECT {_COLUMNS} FROM {table} WHERE quarter >= {low} AND quarter < {high}"
        for table, low, high in pieces
        if low < high
    )
    return f"({' UNION ALL '.join(selects)})"
