"""Whether imported records still fit the logs. Without imports, that costs a run one look at the notes."""

import sqlite3
from collections.abc import Sequence

CCUSAGE, CURSOR = "ccusage", "cursor"
# Notes. The first two are followed by a file's kind and id, the last by a kind.
ENTRY, CONTENT, MATCHED = "import entry ", "import content ", "import matched "


def stamp(db: sqlite3.Connection, kind: str, end: int) -> str:
    """Changes with the files of this kind, and with the segments that begin before their `end`."""
    files = db.execute("SELECT name FROM self WHERE name GLOB ?", (f"{CONTENT}{kind} *",)).fetchall()
    select = "SELECT count(*), max(id) FROM segments WHERE first < ?"
    if kind == CURSOR:
        select += f" AND file IN (SELECT id FROM files WHERE source = '{CURSOR}')"
    return f"{end} {[*db.execute(select, (end,)), *files]}"


def match_again(db: sqlite3.Connection) -> None:
    db.execute(f"UPDATE self SET value = '0' WHERE name GLOB '{MATCHED}*'")


def stale(db: sqlite3.Connection) -> Sequence[str]:
    notes = db.execute(f"SELECT name, value FROM self WHERE name GLOB '{MATCHED}*'").fetchall()
    stamps = {name.removeprefix(MATCHED): value for name, value in notes}
    return [kind for kind, value in stamps.items() if value != stamp(db, kind, int(value.split()[0]))]
