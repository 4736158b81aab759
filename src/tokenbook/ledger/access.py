"""One run: find the logs, store what is new, and answer from one snapshot."""

import os
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TypeVar

from tokenbook.ledger.database import DamagedSegmentError, LedgerError, connect
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.sync import sync
from tokenbook.ledger.view import View
from tokenbook.sources.discovery import Search

Answer = TypeVar("Answer")


def consult(scope: Scope, ask: Callable[[View], Answer]) -> Answer:
    """If the store fails, even inside `ask`, the answer comes from a live parse and says so."""
    searches = search_all(scope)
    failure = None
    if scope.store is not None:
        try:
            return _answer(scope, searches, ask, None)
        except (sqlite3.Error, LedgerError) as error:
            failure = str(error) if scope.store in str(error) else f"{error} ({scope.store})"
            if scope.history:
                raise LedgerError(f"--history needs the event store, which failed: {failure}") from error
    return _answer(scope._replace(store=None), searches, ask, failure)


def search_all(scope: Scope) -> dict[str, Search]:
    return {source.name: Search(source, scope.directories.get(source.name, ())) for source in scope.sources}


def _answer(
    scope: Scope, searches: Mapping[str, Search], ask: Callable[[View], Answer], failure: str | None
) -> Answer:
    with closing(connect(scope.store and os.path.abspath(scope.store))) as db:
        while True:
            try:
                files, unread = sync(db, scope, searches)
                return ask(View(db, scope, searches, files, unread, failure))
            except DamagedSegmentError as damage:
                from tokenbook.ledger.writer import set_aside

                db.rollback()
                set_aside(db, damage.segment, searches)
