"""Stores an llm-usage ledger's files as history."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from itertools import pairwise

from tokenbook.ledger.llm_usage.matching import PARSER, UNMATCHED
from tokenbook.ledger.llm_usage.rows import Ledger, UnknownVersionError, counters
from tokenbook.ledger.llm_usage.state import is_imported, stamp_of
from tokenbook.ledger.store.database import connect_read_only, transaction
from tokenbook.ledger.store.delivery import Delivery, Part, deliver
from tokenbook.ledger.store.files import IMPORTED
from tokenbook.ledger.store.folders import IMPORTED_FROM
from tokenbook.ledger.store.rebuild_sums import add_bands
from tokenbook.ledger.store.segments import Packed, pack
from tokenbook.ledger.store.writer import Writer
from tokenbook.usage.records import Sighting, identity
from tokenbook.usage.spelling import plural

_COPY_BURST_GAP = timedelta(seconds=1)

_PackedFile = tuple[str, str, list[Packed]]  # Its source, path and segments.


def bring_in(db: sqlite3.Connection, origin: str, bands: Sequence[int]) -> list[str]:
    """Returns notes for stderr. The write lock is held only once everything has been read."""
    stamp, bands = stamp_of(origin), add_bands(db, bands)
    skipped = f"Skipped the llm-usage ledger at {os.fsencode(origin).decode(errors='replace')}"
    files: list[_PackedFile] = []
    unusable, refusal = 0, None
    try:
        with _snapshot(origin) as theirs:
            files, unusable = _packed(Ledger(theirs), bands)
    except OSError as error:
        return [f"{skipped}: {error.strerror}"]
    except (UnknownVersionError, sqlite3.Error) as error:
        refusal = f"{skipped}: {error}"
    with transaction(db), Writer(db, bands) as writer:
        if is_imported(db):
            return []
        db.execute("DELETE FROM import")
        db.execute("INSERT INTO import VALUES (?, ?, ?)", (stamp, refusal, None if refusal else 0))
        for source, path, segments in files:
            parts = [Part(UNMATCHED, parser=PARSER, packed=segments)]
            deliver(writer, Delivery(source, IMPORTED_FROM + path, parts, found=IMPORTED))
    events = sum(segment.counts[0] for *_, segments in files for segment in segments)
    left_out = f", less {plural(unusable, 'unusable row')}" if unusable else ""
    taken = f"{plural(events, 'request')} of {plural(len(files), 'file')}"
    return [refusal or f"Imported {taken} from {origin}{left_out}"]


@contextmanager
def _snapshot(origin: str) -> Iterator[sqlite3.Connection]:
    """Reads a copy, because SQLite leaves files beside a database even when it only reads it."""
    with tempfile.TemporaryDirectory(prefix="tokenbook-") as folder:
        before, copy = stamp_of(origin), os.path.join(folder, "events.db")
        shutil.copyfile(origin, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{origin}-wal", f"{copy}-wal")
        # If llm-usage wrote meanwhile, the copy may be torn, and only SQLite can give a snapshot.
        with closing(connect_read_only(copy if stamp_of(origin) == before else origin)) as db:
            db.text_factory = lambda text: text.decode(errors="replace")
            db.execute("BEGIN")
            yield db


def _packed(ledger: Ledger, bands: Sequence[int]) -> tuple[list[_PackedFile], int]:
    """The files, and the number of unusable rows."""
    files, refused = [], 0
    codex_keys: dict[int, int] = {}
    for file in ledger.files():
        if file.source == "codex":
            _rekey_fork_copies(file.events, codex_keys)
        packing = pack(UNMATCHED, [*file.events, *file.activity], bands)
        files.append((file.source, file.path, list(packing.segments)))
        refused += len(packing.refused)
    return files, refused + ledger.unusable


def _rekey_fork_copies(events: list[Sighting], keys: dict[int, int]) -> None:
    """A Codex fork opens with its parent's requests, all dated within moments, and llm-usage counts them.

    `keys` holds the earlier files' keys by their counters.
    """
    gaps = (later.at - earlier.at for earlier, later in pairwise(events))
    burst = next((n for n, gap in enumerate(gaps, 1) if gap >= _COPY_BURST_GAP), len(events))
    names = [identity(*counters(request)) for request in events]
    # One request that equals an earlier one proves nothing, nor do requests that equal each other.
    if len(set(names[:burst])) == burst > 1:
        for request, name in zip(events[:burst], names, strict=False):
            request.key = keys.get(name, request.key)
    for request, name in zip(events, names, strict=True):
        keys.setdefault(name, request.key)
