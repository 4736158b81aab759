"""The folders that a ledger remembers, for a command that must neither make nor change one."""

import sqlite3
from contextlib import closing

from tokenbook.ledger.store.folders import remembered
from tokenbook.sources.accounts import Folder
from tokenbook.usage.folders import read_only_uri


def known_folders(ledger: str) -> list[Folder]:
    try:
        with closing(sqlite3.connect(read_only_uri(ledger), uri=True)) as db:
            return remembered(db)
    except sqlite3.Error:  # There is none yet, or it is of version 1.
        return []
