"""Backups, which hold the ledger and the captured calls in one file."""

import os
from contextlib import closing, suppress
from typing import NamedTuple

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores import database_at, is_postgres
from tokenbook.ledger.errors import FAILURES
from tokenbook.ledger.upkeep import backup, merge
from tokenbook.settings import Settings
from tokenbook.usage.errors import TokenbookError


class Restored(NamedTuple):
    """What was added, or taken out."""

    requests: int
    calls: int


def back_up(settings: Settings, target: str, *, overwrite: bool) -> backup.Saved:
    # The off switch stops collecting. What was collected before is still worth saving.
    ledger, calls = settings.values["store.path"], settings.capture_url
    unpack_calls(settings, ledger)
    is_apart = is_postgres(calls) or backup.has_calls(ledger)
    return backup.back_up(ledger, None if is_apart else calls, target, overwrite=overwrite)


def restore(settings: Settings, ledger: str, file: str, *, dry_run: bool = False) -> Restored:
    """Merges a backup. Read the logs first: what they still hold is then not stored twice."""
    from tokenbook.capture import merging

    _require_backup(file, ledger)
    with closing(database_at(file)) as source, closing(database_at(settings.capture_url)) as current:
        ids = {ending.call.id for batch in merging.batches(source) for ending in batch}
        new = ids - merging.states(current).keys() if ids else ids
    requests = merge.merge(ledger, file, ids, new, dry_run=dry_run)
    if ids and not dry_run:
        _add_calls(file, settings.capture_url)
    return Restored(requests, len(new))


def undo_restore(settings: Settings, ledger: str, file: str, *, dry_run: bool = False) -> Restored:
    from tokenbook.capture import merging

    _require_backup(file, ledger)
    requests, calls = merge.unmerge(ledger, file, dry_run=True)
    if not dry_run:
        if calls:  # First, because the ledger's note is all that names them.
            with closing(database_at(settings.capture_url, writable=True)) as database:
                merging.remove_calls(database, calls)
        requests, _ = merge.unmerge(ledger, file, dry_run=False)
    return Restored(requests, len(calls))


def unpack_calls(settings: Settings, ledger: str | None) -> None:
    """After a backup was copied into the ledger's place, moves its calls to the file that they belong in."""
    is_local = not is_postgres(settings.capture_url) and settings.capture_url != ledger
    if ledger and is_local and backup.has_calls(ledger):
        with suppress(DatabaseError, *FAILURES):  # They stay where they are, and the next run tries again.
            _add_calls(ledger, settings.capture_url)
            backup.drop_calls(ledger)


def _add_calls(file: str, location: str) -> None:
    from tokenbook.capture import merging

    with closing(database_at(file)) as source, closing(database_at(location, writable=True)) as database:
        merging.add_calls(source, database)


def _require_backup(file: str, ledger: str) -> None:
    if os.path.realpath(file) == os.path.realpath(ledger):
        raise TokenbookError(f"{file} is the ledger itself.")
    try:
        with open(file, "rb") as opened:
            is_backup = merge.is_backup(opened.read(100))
    except OSError as error:
        raise TokenbookError(f"Cannot read {file}: {error.strerror}.") from None
    if not is_backup:
        raise TokenbookError(f"{file} is not a tokenbook backup.")
