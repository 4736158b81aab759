"""Backups, which hold the ledger and the captured calls in one file."""

from contextlib import closing, suppress

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores import database_at, is_postgres
from tokenbook.ledger.errors import FAILURES
from tokenbook.ledger.statements import Taken
from tokenbook.ledger.upkeep import backup, merge
from tokenbook.settings import Settings


def back_up(settings: Settings, target: str, *, overwrite: bool) -> backup.Saved:
    # The off switch stops collecting. What was collected before is still worth saving.
    ledger, calls = settings.values["store.path"], settings.capture_url
    unpack_calls(settings, ledger)
    is_apart = is_postgres(calls) or backup.has_calls(ledger)
    return backup.back_up(ledger, None if is_apart else calls, target, overwrite=overwrite)


def restore(settings: Settings, ledger: str, file: str, id: str, *, keep_calls: bool) -> tuple[Taken, int]:
    """Merges a backup, and counts its new calls. With `keep_calls`, their database stays as it is."""
    from tokenbook.capture import merging

    with closing(database_at(file)) as source, closing(database_at(settings.capture_url)) as current:
        ids = {ending.call.id for batch in merging.batches(source) for ending in batch}
        new = ids - merging.states(current).keys() if ids else ids
    statements = merge.merge(ledger, file, id, ids, new)
    if ids and not keep_calls:
        _add_calls(file, settings.capture_url)
    return statements, len(new)


def undo_restore(settings: Settings, ledger: str, id: str, *, keep_calls: bool) -> tuple[int, int]:
    """Returns how many statements and calls go."""
    from tokenbook.capture import merging

    # First, because the ledger's note is all that names them.
    if (calls := merge.calls_only_from(ledger, id)) and not keep_calls:
        with closing(database_at(settings.capture_url, writable=True)) as database:
            merging.remove_calls(database, calls)
    return merge.unmerge(ledger, id), len(calls)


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
