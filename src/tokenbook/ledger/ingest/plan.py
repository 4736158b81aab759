"""Decides which logs must be read. A run that finds none imports no parser and takes no lock."""

import sqlite3
from collections.abc import Mapping

from tokenbook.ledger.deferral import Deferral
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.store import folders
from tokenbook.ledger.store.database import id_list, lacks_bands, transaction
from tokenbook.ledger.store.files import (
    CUSTOM,
    USUAL,
    Job,
    StoredFile,
    compare,
    data_version,
    notable_files,
    stored_files,
)
from tokenbook.sources.accounts import Folder
from tokenbook.sources.discovery import Search

_ROUNDS = 3
_TO_SCRUB = "passwords in remotes"


def sync(
    db: sqlite3.Connection, scope: Scope, searches: Mapping[str, Search], deferral: Deferral | None = None
) -> tuple[list[StoredFile], dict[str, str]]:
    """Brings the ledger up to date, and leaves a read transaction open.

    Returns the notable files in that snapshot, and a sentence for each path that could not be read.
    """
    if db.execute("SELECT 1 FROM self WHERE name = ?", (_TO_SCRUB,)).fetchone():
        from tokenbook.ledger.store.scrub import scrub

        scrub(db, _TO_SCRUB)
    folders.remember(db, searches)
    db.execute("BEGIN")
    files, logs = compare(db, searches)
    version = data_version(db)
    jobs, promoted = _plan(db, files, logs)
    jobs = deferral.urgent(jobs) if deferral else jobs
    if not (jobs or promoted or lacks_bands(db, scope.bands)):
        return files, {}
    db.commit()

    from tokenbook.ledger.ingest.commit import ingest

    if promoted:
        with transaction(db):
            for folder, ids in promoted.items():
                db.execute(f"UPDATE files SET found = ? WHERE id IN {id_list(ids)}", (USUAL,))
                folders.file_under(db, folder, ids)
    unread: dict[str, str] = {}
    for _round in range(_ROUNDS):
        if not (overtaken := ingest(db, scope, jobs, unread)):
            break
        # Another run stored these logs first, perhaps as they were before ours began.
        logs = [(searches[job.source], job.path) for job in overtaken]
        for search, path in logs:
            search.look_again(path)
        with db:
            db.execute("BEGIN")
            jobs, _ = _plan(db, stored_files(db), logs)
    db.execute("BEGIN")
    if data_version(db) != version:
        return compare(db, searches)[0], unread
    return notable_files(db, [file.id for file in files]), unread


def _plan(
    db: sqlite3.Connection, files: list[StoredFile], logs: list[tuple[Search, str]]
) -> tuple[list[Job], dict[Folder, list[int]]]:
    """The logs to read, and by folder the ids of files that had none and have now turned up in one."""
    known = {(file.source, file.path): file for file in files if not file.machine} if logs else {}
    jobs, promoted = [], dict[Folder, list[int]]()
    for search, path in logs:
        name, found = search.source.name, CUSTOM if search.custom else USUAL
        root, fingerprint, size = search.logs[path]
        if (file := known.get((name, path))) is None:
            folder = search.folder_of(path)
            jobs.append(
                Job(name, path, root, found, size, fingerprint, None, None, folder.place, folder.account)
            )
            continue
        if not file.place and found == USUAL:
            promoted.setdefault(search.folder_of(path), []).append(file.id)
        if file.fingerprint != fingerprint:
            row = db.execute("SELECT cursor FROM cursors WHERE file = ?", (file.id,)).fetchone()
            jobs.append(Job(name, path, root, found, size, fingerprint, file.fingerprint, row and row[0]))
    return jobs, promoted
