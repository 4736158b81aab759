"""Whether anything runs `collect` by itself. Empty files beside the ledger say so, for the cost of a stat."""

import os
import sys
from contextlib import suppress

from tokenbook.ledger.places import status_folder

UNSCHEDULED = (
    "Nothing collects on a schedule yet, and agents delete their logs after 30 days: see `tokenbook setup`."
)

_COLLECTED, _REMINDED = "collected-unattended", "reminded"


def note_collect(ledger: str) -> None:
    """A run with no terminal was started by a scheduler or a hook, be it from `setup` or the user's own."""
    if not any(stream and stream.isatty() for stream in (sys.__stdin__, sys.__stdout__, sys.__stderr__)):
        _mark(ledger, _COLLECTED)


def is_scheduled(ledger: str) -> bool:
    return _is_marked(ledger, _COLLECTED)


def forget_schedule(ledger: str) -> None:
    with suppress(OSError):
        os.remove(os.path.join(status_folder(ledger), _COLLECTED))


def first_reminder(ledger: str) -> list[str]:
    """For the first report. A script's stderr may go unread, so the first at a terminal gets it as well."""
    marks = [_REMINDED, f"{_REMINDED}-at-terminal"] if sys.stderr.isatty() else [_REMINDED]
    if _is_marked(ledger, marks[-1]) or is_scheduled(ledger):
        return []
    return [UNSCHEDULED] if all(_mark(ledger, mark) for mark in marks) else []


def _is_marked(ledger: str, name: str) -> bool:
    return os.path.exists(os.path.join(status_folder(ledger), name))


def _mark(ledger: str, name: str) -> bool:
    with suppress(OSError):
        os.makedirs(status_folder(ledger), mode=0o700, exist_ok=True)
        open(os.path.join(status_folder(ledger), name), "wb").close()
    return _is_marked(ledger, name)
