"""One run: find the logs, store what is new, and answer from one snapshot."""

import os
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TypeVar

from tokenbook.ledger.ingest.plan import sync
from tokenbook.ledger.llm_usage.first_run import match_new_logs, move_in
from tokenbook.ledger.query.snapshot import View
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.store.database import FAILURES, DamagedRowError, LedgerError, connect, reason
from tokenbook.ledger.store.files import compare
from tokenbook.sources.discovery import Search
from tokenbook.usage.errors import TokenbookError

Answer = TypeVar("Answer")


def consult(scope: Scope, ask: Callable[[View], Answer], *, moving_in: bool = True) -> Answer:
    """If the store fails, even inside `ask`, the answer comes from a live parse and says so."""
    searches = search_all(scope)
    failure = None
    if scope.store is not None:
        try:
            return _answer(scope, searches, ask, None, moving_in)
        except FAILURES as error:
            failure = reason(error, scope.store)
            if scope.history:
                raise LedgerError(f"--history needs the event store, which failed: {failure}") from error
    return _answer(scope._replace(store=None), searches, ask, failure, moving_in=False)


def collect(scope: Scope) -> list[str]:
    """Stores what is new, or raises. Returns a sentence for each place that could not be read."""
    try:
        return _answer(scope, search_all(scope), lambda view: view.unreadable, None, moving_in=True)
    except FAILURES as error:
        raise TokenbookError(f"The event store failed: {reason(error, scope.store or '')}") from error


def search_all(scope: Scope) -> dict[str, Search]:
    return {source.name: Search(source, scope.directories.get(source.name, ())) for source in scope.sources}


def _answer(
    scope: Scope,
    searches: Mapping[str, Search],
    ask: Callable[[View], Answer],
    failure: str | None,
    moving_in: bool,
) -> Answer:
    store = scope.store and os.path.abspath(scope.store)
    with closing(connect(store)) as db:
        remarks = move_in(db, store, scope.bands) if store and moving_in else []

        def answer() -> Answer:
            files, unread = sync(db, scope, searches)
            if match_new_logs(db):
                files, _ = compare(db, searches)
            return ask(View(db, scope, searches, files, unread, failure, remarks))

        return mending(db, answer) if store else answer()


def mending(db: sqlite3.Connection, work: Callable[[], Answer]) -> Answer:
    """If `work` trips over a damaged value, the ledger is mended and it runs once more."""
    try:
        return work()
    except Exception as error:
        if not _may_be_damage(error):
            raise
    from tokenbook.ledger.store.repair import mend

    try:
        db.rollback()
        mend(db)
        return work()
    except Exception as error:
        if not _may_be_damage(error):
            raise
        raise LedgerError(f"it holds a value that cannot be used: {error!r}") from error


def _may_be_damage(error: Exception) -> bool:
    """SQLite does not notice a changed value, so damage shows as whatever that value then breaks."""
    if isinstance(error, TokenbookError):
        return isinstance(error, DamagedRowError)
    if isinstance(error, sqlite3.OperationalError):
        return not hasattr(error, "sqlite_errorcode")  # Python's own, for text that is not UTF-8.
    return isinstance(error, ArithmeticError | AttributeError | LookupError | TypeError | ValueError)
