"""The folders that logs were read from. History belongs to its folder, and so to that folder's account."""

import os
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress

from tokenbook.ledger.scope import Scope
from tokenbook.ledger.store.database import id_list, transaction
from tokenbook.ledger.store.files import IMPORTED, stored_files
from tokenbook.sources.accounts import Accounts, Folder
from tokenbook.sources.discovery import Search

IMPORTED_FROM = "llm-usage:"  # Before a log's path, it keeps that log apart from the same one as read by us.


def remembered(db: sqlite3.Connection) -> list[Folder]:
    rows = db.execute("SELECT source, place, name, account, deep FROM folders")
    return [
        Folder(source, os.fsdecode(at), name, account, bool(deep)) for source, at, name, account, deep in rows
    ]


def accounts_of(db: sqlite3.Connection, scope: Scope) -> Accounts:
    return Accounts(scope.accounts, remembered(db), scope.everywhere)


def remember(db: sqlite3.Connection, searches: Mapping[str, Search]) -> None:
    """Notes the folders that hold logs, and moves those that have another account now."""
    stored = {folder[:2]: folder for folder in remembered(db)}
    changed = [
        folder
        for search in searches.values()
        for folder in search.coverage.known.values()
        if (before := stored.get(folder[:2])) != folder and (before or folder in search.filled)
    ]
    if changed:
        with transaction(db):
            for folder in changed:
                select = "SELECT id FROM files WHERE source = ? AND place = ? AND account != ?"
                rows = db.execute(select, (folder.source, os.fsencode(folder.place), folder.account))
                file_under(db, folder, [id for (id,) in rows])


def adopt(db: sqlite3.Connection, scope: Scope) -> None:
    """Finds the folders of the logs that were stored without one: by version 1, or from llm-usage."""
    waiting = {name for (name,) in db.execute("SELECT DISTINCT source FROM files WHERE place IS NULL")}
    for source in scope.sources:
        if source.name not in waiting:
            continue
        with transaction(db):
            accounts, by_root = accounts_of(db, scope), dict[str, list[int]]()
            for file in stored_files(db, "place IS NULL"):
                if file.source == source.name:
                    is_imported = file.found == IMPORTED
                    root = file.path.removeprefix(IMPORTED_FROM) if is_imported else os.fsdecode(file.root)
                    by_root.setdefault(os.path.dirname(root) + os.sep if is_imported else root, []).append(
                        file.id
                    )
            for root, files in by_root.items():
                folder = None
                with suppress(Exception):  # A third party's functions run here.
                    folder = accounts.coverage(source).holding(root)
                    folder = folder or (None if root.endswith(os.sep) else accounts.adopt(source, root))
                file_under(db, folder or Folder(source.name, ""), files)


def file_under(db: sqlite3.Connection, folder: Folder, files: Iterable[int]) -> None:
    """Inside a write transaction."""
    place, ids = os.fsencode(folder.place), id_list(files)
    if place:
        db.execute(
            "INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?, ?)", (folder.source, place, *folder[2:])
        )
    db.execute(f"UPDATE files SET place = ? WHERE id IN {ids}", (place,))
    moved = db.execute(f"SELECT id FROM files WHERE id IN {ids} AND account != ?", (folder.account,))
    if moving := [id for (id,) in moved]:
        from tokenbook.ledger.store.writer import Writer

        with Writer(db) as writer:
            writer.move_to_account(moving, folder.account)
