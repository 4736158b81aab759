"""Other machines in this ledger: importing, syncing, listing and removing them."""

import os
import sqlite3
from collections.abc import Collection, Sequence
from typing import BinaryIO, NamedTuple

from tokenbook.ledger import Scope
from tokenbook.ledger.store import notes
from tokenbook.ledger.store.database import transaction
from tokenbook.team.bundles.exporting import Exported, export_if_changed
from tokenbook.team.bundles.header import SUFFIX, BundleError, Header, read_header
from tokenbook.team.own import Own, with_own
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.spelling import did_you_mean


class Imported(NamedTuple):
    path: str
    machine: str = ""
    events: int | None = None  # By how many the ledger's events grew. None if the file was passed over.
    failure: str = ""
    is_own: bool = False


class Held(NamedTuple):
    """The events that count for a machine, and the tool calls and messages that its logs hold."""

    events: int
    tool_calls: int
    messages: int


def import_bundle(db: sqlite3.Connection, path: str, *, unless_known: bool = False) -> Imported:
    """All of it or nothing."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # Opening a pipe would wait for ever.
            raise BundleError("it is not a file")
        with open(path, "rb") as file:
            header = read_header(file)
            is_own = (header.machine, header.ledger) == (notes.machine_name(db), notes.recall(db, "ledger"))
            known = "SELECT 1 FROM bundles WHERE machine = ? AND ledger = ? AND exported = ?"
            if unless_known and (is_own or db.execute(known, header[:3]).fetchone()):
                return Imported(path, header.machine, is_own=is_own)
            return Imported(path, header.machine, _apply(db, file, header, is_own), is_own=is_own)
    except (OSError, BundleError) as error:
        cause = getattr(error, "strerror", error)
        return Imported(path, failure=f"Cannot import {path}: {cause}. Nothing in it was applied.")


def sync(scope: Scope, folder: str, machine: str | None = None) -> tuple[Exported, list[Imported]]:
    if not os.path.isdir(folder):  # Not made: it may be a mount that is down.
        raise TokenbookError(f"{folder} is not a folder. Make it, or mount it, first.")

    def run(own: Own) -> tuple[Exported, list[Imported]]:
        exported = export_if_changed(own, folder, machine)
        own.view.db.rollback()
        names = sorted(name for name in os.listdir(folder) if name.endswith(SUFFIX) and name[0] != ".")
        return exported, [
            import_bundle(own.state, os.path.join(folder, name), unless_known=True) for name in names
        ]

    return with_own(scope, run)


def last_seen(db: sqlite3.Connection) -> dict[str, int]:
    """By other machine, when its newest bundle was written, in Unix milliseconds."""
    return dict(db.execute("SELECT machine, max(exported) FROM bundles WHERE NOT removed GROUP BY machine"))


def unknown_sources(db: sqlite3.Connection, known: Collection[str]) -> list[tuple[str, str]]:
    """The machines and sources whose usage is stored but cannot be reported here."""
    rows = db.execute("SELECT DISTINCT machine, source FROM files WHERE machine != '' ORDER BY 1, 2")
    return [(machine, source) for machine, source in rows if source not in known]


def remove(db: sqlite3.Connection, machine: str, *, apply: bool) -> Held:
    from tokenbook.ledger.store.writer import Writer

    with transaction(db):
        if machine not in (others := last_seen(db)):
            if machine == notes.machine_name(db):
                raise TokenbookError(
                    f"{machine} is this machine. To delete its history, see tokenbook prune."
                )
            hint = did_you_mean(machine, others) or " See tokenbook machine list."
            raise TokenbookError(f"No machine named {machine!r} has been imported.{hint}")
        counts: Sequence[float] = db.execute(
            "SELECT (SELECT total(events) FROM rollup WHERE machine = ?1), total(tool_calls), total(messages)"
            " FROM segments WHERE file IN (SELECT id FROM files WHERE machine = ?1)",
            (machine,),
        ).fetchone()
        if apply:
            with Writer(db) as writer:
                writer.remove_files(
                    [id for (id,) in db.execute("SELECT id FROM files WHERE machine = ?", (machine,))]
                )
            db.execute("DELETE FROM directories WHERE machine = ?", (machine,))
            db.execute("UPDATE bundles SET removed = 1 WHERE machine = ?", (machine,))
    return Held(*map(int, counts))


def _apply(db: sqlite3.Connection, file: BinaryIO, header: Header, is_own: bool) -> int | None:
    from tokenbook.team.bundles.body import read_pieces
    from tokenbook.team.bundles.importing import store_pieces

    # Checked before the ledger is locked, since a folder that is still syncing holds a cut file.
    start = file.tell()
    for _ in read_pieces(file, header):
        pass
    if is_own:
        return None
    file.seek(start)
    with transaction(db):
        before = _events(db)
        store_pieces(db, header, read_pieces(file, header))
        db.execute(
            "INSERT INTO bundles VALUES (?1, ?2, ?3, ?4, 0) ON CONFLICT DO UPDATE"
            " SET exported = iif(removed, ?3, max(exported, ?3)), imported = ?4, removed = 0",
            (*header[:3], notes.now()),
        )
        return _events(db) - before


def _events(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT total(events) FROM rollup").fetchone()[0])
