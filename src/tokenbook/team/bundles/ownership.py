"""Which bundles are this machine's, and which of those its ledger has held.

A ledger's id cannot tell: it is lost with the ledger, and copied with a home. So a ledger notes each bundle
that it writes or takes back. One without that note comes from a later state of the ledger, or from a copy.
"""

import os

from tokenbook.ledger.sharing.own import digest
from tokenbook.ledger.store.notes import Notes
from tokenbook.team.bundles.header import Header


def is_held(notes: Notes, header: Header, path: str) -> bool:
    """Whether the ledger has held all of it, so that what it lacks now was most likely pruned."""
    if notes.recall(_note_for(header)):
        return True
    is_known_by_size = header.version == 1 and header.ledger == notes.recall("ledger")
    return is_known_by_size and was_written(notes, path, os.path.getsize(path))


def is_own(notes: Notes, header: Header, path: str) -> bool:
    """In doubt it is not, since a push sends what is this machine's."""
    if is_held(notes, header, path):
        return True
    if header.seat:
        return header.seat == notes.seat()
    is_new_ledger = notes.recall("exported") is None
    return header.machine == notes.machine_name() and (
        header.ledger == notes.recall("ledger") or is_new_ledger
    )


def note_held(notes: Notes, header: Header) -> None:
    notes.remember(_note_for(header), "held")


def was_written(notes: Notes, path: str, size: int) -> bool:
    return notes.recall(f"size of {digest(path)}") == str(size)


def note_written(notes: Notes, path: str, size: int) -> None:
    notes.remember(f"size of {digest(path)}", str(size))


def _note_for(header: Header) -> str:
    return f"bundle {digest(*header)}"
