"""A new SQLite file, whole or not at all."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import BinaryIO

from tokenbook.ledger.store.database import PAGE_BYTES


@contextmanager
def drafted(into: BinaryIO, folder: str) -> Iterator[sqlite3.Connection]:
    """An empty database, whose bytes go `into` a file at the end. Until then they take room in `folder`.

    SQLite can open only a file with a name. It loses that at once, so that a kill leaves nothing behind.
    """
    handle, name = tempfile.mkstemp(prefix=".tokenbook-", dir=folder)
    try:
        with open(handle, "rb") as draft:
            with closing(sqlite3.connect(name, isolation_level=None, uri=True)) as db:
                with suppress(OSError):  # Windows refuses while it is open.
                    os.remove(name)
                db.executescript(
                    f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = MEMORY;"
                    "PRAGMA synchronous = OFF; PRAGMA cache_size = -24000"
                )
                yield db
            shutil.copyfileobj(draft, into)
    finally:
        with suppress(FileNotFoundError):
            os.remove(name)
