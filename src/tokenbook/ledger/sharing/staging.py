"""Records that are checked and packed before the ledger is locked, and then stored in short transactions."""

import pickle
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from tokenbook.ledger.errors import ImpossibleRecordError
from tokenbook.ledger.store.delivery import Delivery, Part, stored_parts
from tokenbook.ledger.store.segments import pack

BATCH_RECORDS = 40_000  # About a second under the lock, if another machine holds them all too.
_LOG_RECORDS = 50  # What a log costs beside its records.

Batch = list[Delivery]


@contextmanager
def staged(
    db: sqlite3.Connection, logs: Iterable[Delivery], bands: list[int]
) -> Iterator[Iterator[tuple[Batch, bool]]]:
    """Each batch, and whether it is the last. `logs` has been read to its end before the first is given."""
    with tempfile.TemporaryFile() as spool:
        count = 0
        for batch in _batches(db, logs, bands):
            pickle.dump(batch, spool)
            count += 1
        yield _replayed(spool, count)


def _replayed(spool: IO[bytes], count: int) -> Iterator[tuple[Batch, bool]]:
    spool.seek(0)
    for number in range(1, count + 1):
        yield pickle.load(spool), number == count


def _batches(db: sqlite3.Connection, logs: Iterable[Delivery], bands: list[int]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for log in logs:
        held = stored_parts(db, log)
        parts: list[Part] = []
        for part in log.parts:
            if size >= BATCH_RECORDS:
                yield [*batch, log._replace(parts=parts, is_unfinished=True)] if parts else batch
                batch, size, parts = [], 0, [stored._replace(packed=()) for stored in parts]
            is_held = (part.name, False) in held or (part.name, part.retired) in held
            packing = pack(part.name, () if is_held else part.records, bands)
            parts.append(part._replace(records=(), packed=list(packing.segments)))
            if packing.refused:
                raise ImpossibleRecordError(
                    "it holds an impossible record (a time before 2000 or after 2200)"
                )
            size += sum(sum(packed.counts) for packed in parts[-1].packed)
        if parts:
            batch.append(log._replace(parts=parts))
            size += _LOG_RECORDS
    yield batch
