"""Tells cheaply when a report may have changed."""

import os
import time
from heapq import nlargest

from tokenbook.ledger.places import COMPANIONS, status_folder
from tokenbook.reports.engine.books import Books
from tokenbook.sources.discovery import last_written

_LOGS_WATCHED = 100
_CLOCK_STEP_NS = 20_000_000  # File times lag behind the clock by up to a kernel tick.


class Changes:
    """Watches the logs that were written last, the folders above them, and the databases.

    An older log that wakes up, and whatever the clock changes, wait for the caller's next full pass.
    """

    def __init__(self) -> None:
        self._began = time.time_ns() - _CLOCK_STEP_NS
        self._stamps: dict[str, object] = {}

    def follow(self, books: Books) -> None:
        """Call it with the books of the pass that began when this was made."""
        paths = {books.settings.file}
        for database in (books.settings.ledger_path, books.settings.capture_url):
            paths.update(database + ending for ending in COMPANIONS[:2] if database)
        if books.settings.ledger_path:
            paths.add(status_folder(books.settings.ledger_path))
        self._stamps = {path: _stamp(path) for path in paths}

        logs: set[str] = set()
        for search in books.ledger.searched.values() if books.ledger else ():
            logs.update(search.roots)
            for path, (root, _, _) in nlargest(_LOGS_WATCHED, search.logs.items(), key=_written):
                logs.update(search.source.sidecars(path) if search.source.sidecars else ())
                while len(path) > len(root) and path not in logs:
                    logs.add(path)
                    path = os.path.dirname(path)
        for path in logs:
            stamp = _stamp(path)
            # What changed during the pass may have come too late for it.
            self._stamps[path] = "late" if stamp and self._began <= stamp[1] <= time.time_ns() else stamp

    def came(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())


def _written(log: tuple[str, tuple[str, str, int]]) -> int:
    return last_written(log[1][1])


def _stamp(path: str) -> tuple[int, int] | None:
    """An empty write-ahead log comes and goes with every reader."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if status.st_size or not path.endswith("-wal") else None
