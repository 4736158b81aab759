"""The files that make up a ledger on disk."""

import os
from contextlib import suppress

COMPANIONS = ("", "-wal", "-shm")  # The endings of the files that make up a database.


def status_folder(ledger: str) -> str:
    return f"{ledger}-status"


def disk_bytes(path: str) -> int:
    total = 0
    for ending in COMPANIONS:
        with suppress(OSError):
            total += os.path.getsize(os.path.realpath(path) + ending)
    return total
