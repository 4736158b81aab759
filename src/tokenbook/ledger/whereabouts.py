"""Remembers, away from the ledger's own disk, that there was a ledger at a path and which disk held it."""

import os
import sys
from contextlib import suppress
from zlib import crc32

from tokenbook.ledger.errors import CorruptLedgerError, LedgerError
from tokenbook.usage.folders import is_within

BEGAN_ANEW = "began anew"  # The note of a ledger that took the place of a vanished one.


def has_vanished(ledger: str) -> bool:
    """Whether a new ledger takes the place of an earlier one. Raises where none may."""
    if _size(ledger) or (disk := _recall(ledger)) is None:
        return False
    if (size := _size(ledger)) == 0:  # Asked again: another run may just have made it.
        raise CorruptLedgerError(f"{ledger} has been cut to 0 bytes")
    if size is None and disk and not os.path.ismount(disk):
        raise LedgerError(
            f"{ledger} is on the disk {disk}, which is not mounted. Mount it, or to begin a new ledger "
            f"there, delete {_marker(ledger)}"
        )
    if size is None:
        with suppress(OSError):
            os.remove(_marker(ledger))  # The new one begins with 0 bytes.
    return size is None


def remember(ledger: str) -> None:
    if _recall(ledger) is None and not _is_throwaway(ledger):
        disk = os.path.realpath(ledger)
        while not os.path.ismount(disk):
            disk = os.path.dirname(disk)
        with suppress(OSError):
            os.makedirs(os.path.dirname(_marker(ledger)), mode=0o700, exist_ok=True)
            with open(_marker(ledger), "wb") as file:
                file.write(os.fsencode(disk))


def _is_throwaway(ledger: str) -> bool:
    """As the demo's is. Its marker would outlast it."""
    from tempfile import gettempdir

    with suppress(OSError):
        return is_within(ledger, gettempdir()) and not is_within(_marker(ledger), gettempdir())
    return False


def _recall(ledger: str) -> str | None:
    try:
        with open(_marker(ledger), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return None


def _marker(ledger: str) -> str:
    local = os.environ.get("LOCALAPPDATA") if sys.platform == "win32" else None
    state = os.environ.get("XDG_STATE_HOME") or local or os.path.expanduser("~/.local/state")
    return os.path.join(state, "tokenbook", f"ledger-{crc32(os.fsencode(os.path.abspath(ledger))):08x}")


def _size(path: str) -> int | None:
    try:
        return os.path.getsize(path)
    except OSError:
        return None
