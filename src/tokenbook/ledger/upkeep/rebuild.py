"""Replaces a damaged ledger with a new file that holds all that can be read of it."""

import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from itertools import count

from tokenbook.ledger.changing import count_requests
from tokenbook.ledger.errors import DamagedRowError, LedgerError
from tokenbook.ledger.imports.state import match_again
from tokenbook.ledger.llm_usage.state import stamp_of
from tokenbook.ledger.places import COMPANIONS
from tokenbook.ledger.store import flaws
from tokenbook.ledger.store.database import id_list, scratch, transaction, upgrade
from tokenbook.ledger.store.files import CUSTOM, USUAL, stored_files
from tokenbook.ledger.store.repair import unreadable_segments
from tokenbook.ledger.store.segments import describe
from tokenbook.ledger.store.writer import Writer
from tokenbook.ledger.upkeep.drafts import drafted
from tokenbook.ledger.upkeep.orphans import reunite
from tokenbook.ledger.upkeep.salvage import salvage
from tokenbook.ledger.upkeep.transfer import copy_rows, plain_tables, skip_ids, transfer
from tokenbook.usage.spelling import plural
from tokenbook.usage.whole_file import whole_file

# What losing rows of a table means. None is nothing; a table that is not here is named as it is.
_MEANINGS = {
    "bands": None,
    "cursors": None,
    "files": None,
    "import": None,
    "self": "this machine's name, what `push` remembers (check `push --dry-run`), and the list of imported "
    "files (their usage counts, but import them again)",
    "sent": "the receipts of pushes, so the next one sends more, which counts once",
    "bundles": "when other machines were last synced",
    "folders": "known folders that held no stored log",
    "directories": "the repositories of folders that are gone",
    "session_remotes": "the repositories that sessions had",
    "statements": "closed statements",
}


def rebuild(ledger: str) -> list[str]:
    """Returns sentences on what was saved and lost. The next run reads the logs again."""
    ledger = os.path.realpath(ledger)
    try:
        with closing(scratch()) as old, whole_file(ledger) as file:
            stamp = stamp_of(ledger)
            broken, traces = salvage(ledger, old)
            if stamp_of(ledger) != stamp:
                raise LedgerError(
                    f"another run wrote to {ledger} during the repair. Stop it, and repair again"
                )
            with transaction(old):
                reunite(old, traces)
            with drafted(file, os.path.dirname(ledger)) as new:
                upgrade(new, None)
                with transaction(new):
                    lost = _fill(old, new, broken)
                saved = count_requests(new)
            file.flush()
            aside = _put_aside(ledger)
    except OSError as error:
        raise LedgerError(f"cannot write a new {ledger}: {error.strerror}") from error
    return [
        f"Saved {plural(saved, 'request')} into a new ledger, and read the logs again. "
        f"The damaged file is kept as {aside}.",
        *([f"Lost: {what}." for what in lost] or ["Nothing was lost."]),
        *(["A backup may hold what was lost."] if lost else []),
    ]


def _fill(old: sqlite3.Connection, new: sqlite3.Connection, broken: set[str]) -> list[str]:
    """Returns what was lost."""
    present = {name for (name,) in new.execute("SELECT name FROM sqlite_master")}
    for name, definition in old.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall():
        if name not in present:
            new.execute(definition)
    on_disk = _unread(old)
    if broken & {"keys", "repeated_keys"}:  # Without its keys, a segment's sums would count beside its log.
        doomed = f"(damaged OR id IN {id_list(unreadable_segments(old))}) AND file IN {id_list(on_disk)}"
        old.execute(f"DELETE FROM segments WHERE {doomed}")

    for table in ("files", "bands"):
        copy_rows(old, new, table, "REPLACE")
    segments = describe(old, "1").values()
    with Writer(new) as writer:
        # A push's receipts name segments by id.
        hurt = transfer(old, writer, segments, {s.file: s.file for s in segments}, same_ids=True)
    used = "SELECT seq FROM sqlite_sequence WHERE name = 'segments' UNION SELECT segment FROM sent"
    skip_ids(new, max((id for (id,) in old.execute(used) if isinstance(id, int)), default=0))
    for table in plain_tables(old):  # After the writer, which looks at the folders as they are now.
        copy_rows(old, new, table, "REPLACE")
    match_again(new)  # Which makes imports' records anew.
    # A log that comes back is read from its start, even if it has not changed.
    unsound = f"id IN {id_list(segment.file for segment in hurt)} OR id NOT IN (SELECT file FROM segments)"
    new.execute(f"UPDATE files SET fingerprint = '' WHERE ({unsound}) AND found IN ('{USUAL}', '{CUSTOM}')")
    new.execute("DELETE FROM cursors WHERE file NOT IN (SELECT id FROM files WHERE fingerprint != '')")
    for machine in {segment.machine for segment in hurt}:  # So that its last bundle is taken again.
        new.execute("UPDATE bundles SET exported = exported - 1 WHERE machine = ?", (machine,))

    if broken >= set(plain_tables(old)):
        if not segments:
            return ["perhaps all that only the ledger held, such as history and closed statements"]
        return ["the file's list of its tables, so whether anything else is missing cannot be told"]
    lost = []
    if {"segments", "contents"} <= broken:
        lost.append("an unknown part of the usage whose logs are gone")
    if gone := sorted({s.path for s in hurt if s.file not in on_disk or s.retired}):
        more = f" and {plural(len(gone) - 1, 'other log')}" if gone[1:] else ""
        lost.append(f"single requests, tool calls or messages of {gone[0]}{more}")
    (nameless,) = old.execute(
        "SELECT count(*) FROM segments WHERE file NOT IN (SELECT id FROM files)"
    ).fetchone()
    if nameless:
        lost.append(
            f"{plural(nameless, 'run')} of records whose log cannot be told, unless it is still there"
        )
    meanings = (
        _MEANINGS.get(name, f"rows of the table {name}") for name in plain_tables(old) if name in broken
    )
    return lost + [f"perhaps {meaning}" for meaning in meanings if meaning]


def _unread(db: sqlite3.Connection) -> set[int]:
    """Forgets that the logs on disk were read, and returns their ids."""
    on_disk = set()
    for file in stored_files(db):
        if file.found in (USUAL, CUSTOM) and os.path.exists(file.path):
            on_disk.add(file.id)
        try:
            flaws.decoded(file.rejected)
        except DamagedRowError:
            db.execute("UPDATE files SET rejected = NULL WHERE id = ?", (file.id,))
    db.execute(f"UPDATE files SET fingerprint = '' WHERE id IN {id_list(on_disk)}")
    db.execute(f"DELETE FROM cursors WHERE file IN {id_list(on_disk)}")
    return on_disk


def _put_aside(ledger: str) -> str:
    """A copy, so that there is a ledger at every moment. Its companions would spoil the new one."""
    stem = f"{ledger}.damaged-{time.strftime('%Y-%m-%d')}"
    names = (stem if number == 1 else f"{stem}.{number}" for number in count(1))
    aside = next(name for name in names if not os.path.exists(name))
    for ending in COMPANIONS[:2]:
        with (
            suppress(FileNotFoundError),
            open(ledger + ending, "rb") as file,
            whole_file(aside + ending) as copy,
        ):
            shutil.copyfileobj(file, copy)
    for ending in COMPANIONS[1:]:
        with suppress(FileNotFoundError):
            os.remove(ledger + ending)
    return aside
