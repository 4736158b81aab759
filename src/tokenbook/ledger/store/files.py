"""The files that the ledger knows, and the state in which one run finds each."""

import os
import sqlite3
import sys
from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from typing import NamedTuple

from tokenbook.ledger.store.database import id_list
from tokenbook.sources.discovery import ABSENT, Search
from tokenbook.usage.fields import DEFAULT_ACCOUNT

# How a file came into the ledger.
USUAL = "usual"  # Found in its agent's own place.
CUSTOM = "custom"  # Only ever found in a folder named on the command line.
IMPORTED = "imported"  # Taken over from another program's ledger. Always history.
RECOVERED = "recovered"  # Taken back from this machine's own bundle. Always history.
GIVEN = "given"  # Not a log on this disk: another machine's, or readings handed to us.

BYTES_PER_FILE = 2**16  # Opening and storing a file costs as much as reading this.
_PLAIN = f"(found = '{USUAL}' AND machine = '' AND rejected IS NULL AND place != x'')"


class StoredFile(NamedTuple):
    id: int
    source: str
    machine: str
    path: str
    root: bytes
    found: str
    fingerprint: str
    rejected: str | None
    account: str
    departed: bool  # Another machine's log that is gone there.
    place: str  # See `Folder`.


class Job(NamedTuple):
    """One log to read."""

    source: str
    path: str
    root: str
    found: str
    size: int
    fingerprint: str  # Taken before the read.
    stored_fingerprint: str | None  # What the ledger must still hold when the result is written.
    cursor: bytes | None
    place: str = ""
    account: str = DEFAULT_ACCOUNT
    recalled: tuple[bytes, ...] = ()  # The cursors of the logs that its source recalls.
    share: tuple[int, int] = (0, 1)  # Which of how many processes reads it.

    @property
    def effort(self) -> int:
        return self.size + BYTES_PER_FILE


class State(Enum):
    DISCOVERED = "discovered"
    PRESENT = "present"  # Outside this run's folders: not reported, not prunable.
    GONE = "gone"
    ROOT_MISSING = "root missing"  # Perhaps an unplugged disk: history, prunable only on request.
    UNKNOWN = "unknown"  # Cannot be checked or read: history, never prunable.


def stored_files(db: sqlite3.Connection, condition: str = "1") -> list[StoredFile]:
    columns = "id, source, machine, path, root, found, fingerprint, rejected, account, departed, place"
    rows = db.execute(f"SELECT {columns} FROM files WHERE {condition}")
    return [
        StoredFile._make((id, source, machine, os.fsdecode(path), *rest, os.fsdecode(place or b"")))
        for id, source, machine, path, *rest, place in rows
    ]


def compare(
    db: sqlite3.Connection, searches: Mapping[str, Search]
) -> tuple[list[StoredFile], list[tuple[Search, str]]]:
    """The notable files, and the found logs that may have changed.

    Most files are not notable: found in their usual place, unchanged, with nothing rejected. For each of
    those a run handles one string.
    """
    unmatched = dict(
        db.execute(f"SELECT CAST(source || fingerprint || path AS BLOB), id FROM files WHERE {_PLAIN}")
    )
    encoding, errors = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
    logs = [
        (search, path)
        for name, search in searches.items()
        for path, (_, fingerprint, _) in search.logs.items()
        if unmatched.pop(f"{name}{fingerprint}{path}".encode(encoding, errors), None) is None
    ]
    return notable_files(db, unmatched.values()), logs


def notable_files(db: sqlite3.Connection, unmatched: Iterable[int]) -> list[StoredFile]:
    return stored_files(db, f"id IN {id_list(unmatched)} OR {_PLAIN} IS NOT TRUE")


def data_version(db: sqlite3.Connection) -> int:
    """Changes when another connection commits."""
    return int(db.execute("PRAGMA data_version").fetchone()[0])


def states_of(
    files: Collection[StoredFile], searches: Mapping[str, Search], unread: Collection[str] = ()
) -> dict[int, State]:
    """By file id, for the files of the searched sources. `unread` are paths that failed in this run."""
    states = {}
    for file in files:
        if (search := searches.get(file.source)) is None:
            continue
        if file.found == GIVEN:
            states[file.id] = State.DISCOVERED
        elif file.found == RECOVERED:
            states[file.id] = State.GONE if _covers_account(search, file.account) else State.PRESENT
        elif file.path not in search.logs and not search.covers(file.place, file.path):
            states[file.id] = State.PRESENT
        elif file.found == IMPORTED:
            states[file.id] = State.GONE
        elif file.path in search.logs:
            states[file.id] = State.UNKNOWN if file.path in unread else State.DISCOVERED
        else:
            states[file.id] = _state_on_disk(file, search)
    return states


def _covers_account(search: Search, account: str) -> bool:
    """A bundle names no folders, so what came back from one goes with the folders of its account."""
    coverage = search.coverage
    covered = (coverage.known[root].account for root in coverage.covered)
    return not search.custom and (not coverage.variables or account in covered)


def _state_on_disk(file: StoredFile, search: Search) -> State:
    if search.missed(file.path):
        return State.UNKNOWN
    if search.saw_missing(file.path) and search.listed(os.fsdecode(file.root)):
        return State.GONE
    try:
        os.stat(file.path)
    except ABSENT:
        return State.GONE if os.path.isdir(file.root) else State.ROOT_MISSING
    except OSError:
        return State.UNKNOWN
    # If it was moved and a link was left in its place, it is known by its new path from now on.
    return State.PRESENT if os.path.realpath(file.path) == file.path else State.GONE
