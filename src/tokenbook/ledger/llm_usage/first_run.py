"""Takes over the ledger of llm-usage-metrics, once. After that it costs a run one look at a marker."""

import os
import sqlite3
import sys
from collections.abc import Sequence

from tokenbook.ledger.errors import LedgerError
from tokenbook.ledger.llm_usage.state import is_imported, refusal_of
from tokenbook.usage.folders import data_folder

MARKER = "llm-usage-imported"


def default_ledger() -> str:
    return os.path.abspath(os.path.join(data_folder(), "events.db"))


def marker_path() -> str:
    return os.path.join(data_folder(), MARKER)


def waiting_ledger() -> str | None:
    """The llm-usage ledger that has yet to be brought in. Where there are two, the cache has the older."""
    if os.path.exists(marker_path()):
        return None
    local = os.environ.get("LOCALAPPDATA") if sys.platform == "win32" else None
    for root in (
        os.environ.get("XDG_DATA_HOME") or local or "~/.local/share",
        os.environ.get("XDG_CACHE_HOME") or local,
        "~/.cache",
    ):
        if root and os.path.isfile(path := os.path.expanduser(f"{root}/llm-usage-metrics/events.db")):
            return os.path.abspath(path)
    return None


def awaited(db: sqlite3.Connection, ledger: str | None) -> tuple[str, str] | None:
    """The path of a ledger that has yet to be brought in, and a sentence on when it will be, or why not."""
    if is_imported(db) or not (origin := waiting_ledger()):
        return None
    when = "The next report" if ledger == default_ledger() else "A report on the default ledger path"
    waiting = f"The llm-usage ledger at {origin} has not been imported. {when} imports it."
    return origin, refusal_of(db, origin) or waiting


def move_in(db: sqlite3.Connection, ledger: str, bands: Sequence[int]) -> list[str]:
    """Returns notes for stderr."""
    if ledger != default_ledger() or not (origin := waiting_ledger()):
        return []
    if (notes := _imported_or_refused(db, origin)) is None:
        from tokenbook.ledger.llm_usage.importing import bring_in

        notes = bring_in(db, origin, bands)
    # The marker follows the commit, so that a run killed between the two loses nothing.
    if is_imported(db):
        try:
            with open(marker_path(), "wb") as marker:
                marker.write(os.fsencode(origin) + b"\n")
        except OSError as error:
            raise LedgerError(f"cannot write {marker_path()}: {error.strerror}") from error
    return notes


def _imported_or_refused(db: sqlite3.Connection, origin: str) -> list[str] | None:
    if is_imported(db):
        return []
    return [refusal] if (refusal := refusal_of(db, origin)) else None


def match_new_logs(db: sqlite3.Connection) -> bool:
    """Takes an open snapshot, and leaves one in which imported requests have met every stored log.

    Returns whether that is another snapshot.
    """
    moved, unmatched = False, "SELECT 1 FROM import WHERE matched_through < (SELECT max(id) FROM segments)"
    while db.execute(unmatched).fetchone():
        from tokenbook.ledger.llm_usage.matching import match

        db.commit()
        match(db)
        db.execute("BEGIN")
        moved = True
    return moved
