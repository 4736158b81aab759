"""What this machine's own reports count: its logs and their history, and nothing from other machines."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TypeVar

from xxhash import xxh3_64_hexdigest

from tokenbook.ledger import Scope, View, consult
from tokenbook.ledger.store.database import LedgerError, connect
from tokenbook.team.portable import Portable

Answer = TypeVar("Answer")


class Own:
    def __init__(self, view: View, state: sqlite3.Connection) -> None:
        self.view = view
        self.state = state  # The ledger again, for writing while the view holds its snapshot.
        self.hidden = view.hidden | view.segments_elsewhere()
        self.projects = {
            folder: project for (machine, folder), project in view.projects.items() if not machine
        }

    @cached_property
    def portable(self) -> Portable:
        return Portable(self.projects)

    def stamp(self) -> str:
        """The same for as long as there is nothing new. A segment's records never change."""
        rows = self.view.db.execute("SELECT id, retired, last FROM segments WHERE NOT damaged ORDER BY id")
        return digest([row for row in rows if row[0] not in self.hidden], sorted(self.projects.items()))


def with_own(scope: Scope, ask: Callable[[Own], Answer]) -> Answer:
    """Unlike a report, this never falls back on a live parse, which would send less than was meant."""

    def ask_view(view: View) -> Answer:
        if view.scope.store != scope.store:
            raise LedgerError(view.incomplete[0].replace("disabled after failure", "failed"))
        return ask(Own(view, state))

    with opened(scope.store) as state:
        return consult(scope, ask_view)


@contextmanager
def opened(store: str | None) -> Iterator[sqlite3.Connection]:
    try:
        with closing(connect(store)) as db:
            yield db
    except sqlite3.Error as error:
        raise LedgerError(f"Event store failed: {error} ({store})") from error


def digest(*facts: object) -> str:
    return xxh3_64_hexdigest(ascii(facts).encode())


def log_name(ledger: str, source: str, path: str) -> str:
    """Stands for a log's path."""
    return digest(ledger, source, os.fsencode(path))
