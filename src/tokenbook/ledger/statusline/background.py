"""The status line has no time to search for logs, so now and then it starts a process that does.

Two empty files beside the ledger say, by their times, when such a search last started and last ended.
A third is the lock that it holds.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from tokenbook.ledger.places import status_folder

_STARTED, _ENDED, _LOCK = "search-started", "search-ended", "search-lock"
_APART_SECONDS = 20  # A log that can never be read must not start one at every redraw.
_GIVEN_UP_SECONDS = 600  # A search is ended then. What it stored stays, and the next goes on from there.


def seconds_since_search(ledger: str) -> float:
    return _age(ledger, _ENDED)


def note_search(ledger: str) -> None:
    with suppress(OSError):
        _stamp(ledger, _ENDED)


def start_search(ledger: str, arguments: Sequence[str]) -> None:
    """Runs tokenbook with these arguments, apart from this process, unless a search is under way."""
    if _age(ledger, _STARTED) < max(min(_age(ledger, _ENDED), _GIVEN_UP_SECONDS), _APART_SECONDS):
        return
    _stamp(ledger, _STARTED)
    # The working directory is someone's project, and -P keeps its modules from being imported.
    command = [sys.executable, "-P", "-m", "tokenbook", *arguments]
    # Whoever reads our output waits until no process holds the pipe, and may kill our process group.
    if sys.platform == "win32":
        from subprocess import CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, DEVNULL, Popen

        flags = CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW
        Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, creationflags=flags)
    else:  # Importing subprocess would take a tenth of the status line's time.
        silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
        os.posix_spawn(sys.executable, command, os.environ, file_actions=silence, setpgroup=0)


def search_alone(ledger: str, search: Callable[[], None]) -> None:
    """The background process's side: nothing if another is at work, and it ends the process if it hangs."""
    from threading import Timer

    os.makedirs(status_folder(ledger), mode=0o700, exist_ok=True)
    # SQLite's lock works on every platform, and goes with the process however that ends.
    with closing(sqlite3.connect(os.path.join(status_folder(ledger), _LOCK), timeout=0)) as lock:
        try:
            lock.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return
        limit = Timer(_GIVEN_UP_SECONDS, os._exit, [1])
        limit.start()
        try:
            search()
        finally:
            limit.cancel()
        note_search(ledger)


def _age(ledger: str, name: str) -> float:
    try:
        return abs(time.time() - os.stat(os.path.join(status_folder(ledger), name)).st_mtime)
    except OSError:
        return float("inf")


def _stamp(ledger: str, name: str) -> None:
    os.makedirs(status_folder(ledger), mode=0o700, exist_ok=True)
    with open(path := os.path.join(status_folder(ledger), name), "wb"):
        os.utime(path, (now := time.time(), now))  # A network disk has a clock of its own.
