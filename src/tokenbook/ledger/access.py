"""One run: find the logs, store what is new, and answer from one snapshot."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from tokenbook.ledger.deferral import Deferral
from tokenbook.ledger.errors import (
    FAILURES,
    DamagedRowError,
    LedgerError,
    is_corrupt,
    reason,
)
from tokenbook.ledger.imports.matching import match_imports
from tokenbook.ledger.ingest.plan import sync
from tokenbook.ledger.intact import require_intact
from tokenbook.ledger.llm_usage.first_run import match_new_logs, move_in
from tokenbook.ledger.places import disk_bytes
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.stamping import Stamping
from tokenbook.ledger.store import folders
from tokenbook.ledger.store.database import carries_calls, connect, private_copy
from tokenbook.ledger.store.files import compare
from tokenbook.ledger.store.notes import Notes
from tokenbook.ledger.view import View
from tokenbook.ledger.whereabouts import BEGAN_ANEW
from tokenbook.sources.accounts import Accounts, Folder
from tokenbook.sources.discovery import Search
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.looks import aside

Answer = TypeVar("Answer")

_FROM_BAD_VALUES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_MOST_COPIED_IN_MEMORY = 256 * 2**20


class Collected(NamedTuple):
    unreadable: list[str]  # A sentence for each place.
    warnings: list[str]
    carries_calls: bool


def consult(
    scope: Scope, ask: Callable[[View], Answer], *, moving_in: bool = True, deferral: Deferral | None = None
) -> Answer:
    """If the ledger fails, even inside `ask`, the answer comes from a copy or a live parse, and says so."""
    return with_snapshot(scope, lambda snapshot: ask(View(snapshot)), moving_in=moving_in, deferral=deferral)


def with_snapshot(
    scope: Scope,
    ask: Callable[[Snapshot], Answer],
    *,
    moving_in: bool = True,
    deferral: Deferral | None = None,
) -> Answer:
    """`consult`, for the ledger's own modules."""
    failure, known = None, list[Folder]()
    if (ledger := scope.ledger) is not None:
        try:
            with aside:
                db = connect(os.path.abspath(ledger))
            return _answer(db, scope, known, ask, None, moving_in, deferral)
        except FAILURES as error:
            aside.spoil()
            failure, scope = reason(error, ledger), scope._replace(ledger=None)
            if isinstance(error, sqlite3.OperationalError) and not is_corrupt(error):
                # It can perhaps be read. The disk that is full may be the one for temporary files.
                for in_memory in (False, True)[: 1 + (disk_bytes(ledger) <= _MOST_COPIED_IN_MEMORY)]:
                    with suppress(*FAILURES):
                        unstored = f"{failure}. Its history is included, but nothing new was stored."
                        return _answer(private_copy(ledger, in_memory=in_memory), scope, known, ask, unstored)
            if scope.history:
                raise LedgerError(f"--history needs the ledger, which failed: {failure}") from error
    return _answer(connect(None), scope, known, ask, failure)


def collect(scope: Scope) -> Collected:
    """Stores what is new, or raises."""

    def check(snapshot: Snapshot) -> Collected:
        """With nothing new to store, a run touches too little of the ledger to notice that it is unusable."""
        require_intact(snapshot.db, quickly=True)
        if not os.access(ledger, os.W_OK, effective_ids=os.access in os.supports_effective_ids):
            raise LedgerError("it is read-only")
        return Collected(snapshot.unreadable, _warnings(snapshot.db), carries_calls(snapshot.db))

    ledger = os.path.abspath(scope.ledger or "")
    try:
        return _answer(connect(ledger), scope._replace(everywhere=True), [], check, None, moving_in=True)
    except FAILURES as error:
        raise TokenbookError(f"The ledger failed: {reason(error, ledger)}") from error


def search_all(scope: Scope, remembered: Iterable[Folder]) -> dict[str, Search]:
    accounts = Accounts(scope.accounts, remembered, scope.everywhere)
    return {s.name: Search(s, scope.directories.get(s.name, ()), accounts) for s in scope.sources}


def _answer(
    db: sqlite3.Connection,
    scope: Scope,
    known: list[Folder],
    ask: Callable[[Snapshot], Answer],
    failure: str | None,
    moving_in: bool = False,
    deferral: Deferral | None = None,
) -> Answer:
    """Closes `db`. Leaves its folders in `known`, so that a live parse after a failure still covers them."""
    ledger = scope.ledger and os.path.abspath(scope.ledger)
    with closing(db):
        stamping = Stamping(db, ledger, aside.looks) if ledger and aside.looks else None
        if remarks := move_in(db, ledger, scope.bands) if ledger and moving_in else []:
            deferral = None  # They are made once, so this pass must be the last.
            aside.spoil()
        remarks += _warnings(db)

        def answer() -> Answer:
            folders.adopt(db, scope)
            known[:] = folders.remembered(db) or known
            searches = search_all(scope, known)
            with aside:
                files, unread = sync(db, scope, searches, deferral)
            if unread or any(search.problems for search in searches.values()):
                aside.spoil()
            if match_new_logs(db) | match_imports(db):
                files, _ = compare(db, searches)
            return ask(Snapshot(db, scope, searches, files, unread, failure, remarks))

        result = mending(db, answer) if ledger else answer()
        if stamping and not (deferral and deferral.happened):
            stamping.finish()
        return result


def _warnings(db: sqlite3.Connection) -> list[str]:
    if not (day := Notes(db).recall(BEGAN_ANEW)):
        return []
    return [
        f"The earlier ledger was gone, so a new one began on {day}. Restore a backup to get its history "
        "back, or accept the loss with `tokenbook doctor --repair`."
    ]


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
