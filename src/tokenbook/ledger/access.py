"""One run: find the logs, store what is new, and answer from one snapshot."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import TypeVar

from tokenbook.ledger.errors import FAILURES, DamagedRowError, LedgerError, reason
from tokenbook.ledger.ingest.plan import sync
from tokenbook.ledger.llm_usage.first_run import match_new_logs, move_in
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.store import folders
from tokenbook.ledger.store.database import connect
from tokenbook.ledger.store.files import compare
from tokenbook.ledger.view import View
from tokenbook.sources.accounts import Accounts, Folder
from tokenbook.sources.discovery import Search
from tokenbook.usage.errors import TokenbookError

Answer = TypeVar("Answer")

_FROM_BAD_VALUES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def consult(scope: Scope, ask: Callable[[View], Answer], *, moving_in: bool = True) -> Answer:
    """If the ledger fails, even inside `ask`, the answer comes from a live parse and says so."""
    return with_snapshot(scope, lambda snapshot: ask(View(snapshot)), moving_in=moving_in)


def with_snapshot(scope: Scope, ask: Callable[[Snapshot], Answer], *, moving_in: bool = True) -> Answer:
    """`consult`, for the ledger's own modules."""
    failure, known = None, list[Folder]()
    if scope.ledger is not None:
        try:
            return _answer(scope, known, ask, None, moving_in)
        except FAILURES as error:
            failure = reason(error, scope.ledger)
            if scope.history:
                raise LedgerError(f"--history needs the ledger, which failed: {failure}") from error
    return _answer(scope._replace(ledger=None), known, ask, failure, moving_in=False)


def collect(scope: Scope) -> list[str]:
    """Stores what is new, or raises. Returns a sentence for each place that could not be read."""
    try:
        return _answer(
            scope._replace(everywhere=True), [], lambda snapshot: snapshot.unreadable, None, moving_in=True
        )
    except FAILURES as error:
        raise TokenbookError(f"The ledger failed: {reason(error, scope.ledger or '')}") from error


def search_all(scope: Scope, remembered: Iterable[Folder]) -> dict[str, Search]:
    accounts = Accounts(scope.accounts, remembered, scope.everywhere)
    return {s.name: Search(s, scope.directories.get(s.name, ()), accounts) for s in scope.sources}


def _answer(
    scope: Scope,
    known: list[Folder],
    ask: Callable[[Snapshot], Answer],
    failure: str | None,
    moving_in: bool,
) -> Answer:
    """Leaves the ledger's folders in `known`, so that a live parse after a failure still covers them."""
    ledger = scope.ledger and os.path.abspath(scope.ledger)
    with closing(connect(ledger)) as db:
        remarks = move_in(db, ledger, scope.bands) if ledger and moving_in else []

        def answer() -> Answer:
            folders.adopt(db, scope)
            known[:] = folders.remembered(db) or known
            searches = search_all(scope, known)
            files, unread = sync(db, scope, searches)
            if match_new_logs(db):
                files, _ = compare(db, searches)
            return ask(Snapshot(db, scope, searches, files, unread, failure, remarks))

        return mending(db, answer) if ledger else answer()


def mending(db: sqlite3.Connection, work: Callable[[], Answer]) -> Answer:
    """If `work` trips over a damaged value, the ledger is mended and it runs once more."""
    try:
        return work()
    except Exception as error:
        if not _is_damage(db, error):
            raise
    from tokenbook.ledger.store.repair import mend

    try:
        mend(db)
        return work()
    except Exception as error:
        if not _is_damage(db, error):
            raise
        raise LedgerError(f"it holds a value that cannot be used: {error!r}") from error


def _is_damage(db: sqlite3.Connection, error: Exception) -> bool:
    """SQLite does not notice a changed value, so damage can show as whatever that value then breaks.

    A bug shows in the same ways. So the ledger is searched for such a value, and without one is not blamed.
    """
    if isinstance(error, TokenbookError):
        db.rollback()
        return isinstance(error, DamagedRowError)
    # An OperationalError without a code is Python's own, for text that is not UTF-8.
    is_bad_text = isinstance(error, sqlite3.OperationalError) and not hasattr(error, "sqlite_errorcode")
    if not (is_bad_text or isinstance(error, _FROM_BAD_VALUES)):
        return False
    from tokenbook.ledger.store.repair import is_damaged

    db.rollback()
    return is_bad_text or is_damaged(db)
