"""A look at the ledger whose cost does not grow with its history, and which never waits for a writer."""

import os
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from tokenbook.ledger.errors import FAILURES
from tokenbook.ledger.places import disk_bytes
from tokenbook.ledger.query.readings import latest_handed, store_waiting
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.store import folders
from tokenbook.ledger.store.database import connect, connect_read_only, id_list, lacks_bands, transaction
from tokenbook.ledger.store.files import BYTES_PER_FILE, CUSTOM, USUAL, Job, stored_files
from tokenbook.ledger.view import View
from tokenbook.sources.accounts import Accounts
from tokenbook.sources.discovery import Search
from tokenbook.sources.locations.roots import own_variables
from tokenbook.sources.source import Source
from tokenbook.usage.folders import is_within
from tokenbook.usage.query import QUARTER_MS, Query
from tokenbook.usage.readings import Reading

MOST_NEW_BYTES = 32 * 2**20
_SEARCH_SECONDS = 0.3
_LOCK_SECONDS = 0.02  # Long enough for another status line's commit.
_UNFOLDED_BYTES = 2 * 2**20


class QuickLook:
    def __init__(self, db: sqlite3.Connection, scope: Scope) -> None:
        self._db, self._scope = db, scope
        self._accounts = folders.accounts_of(db, scope)

    def session_logs(self, source: Source, transcript: str) -> tuple[list[Job], str]:
        """A transcript and its subagents' logs, as a search for all logs would find them, and its account."""
        coverage, transcript = self._accounts.coverage(source), os.path.abspath(transcript)
        roots = ((root, spelling) for root in coverage.known for spelling in (root, os.path.realpath(root)))
        home = next((root for root, spelling in roots if is_within(transcript, spelling)), None)
        folder = coverage.known[home or coverage.named[0]]
        if not (transcript.endswith(".jsonl") and os.path.isfile(transcript)):
            return [], folder.account
        if home and folder not in folders.remembered(self._db):
            with suppress(*FAILURES), transaction(self._db):
                folders.file_under(self._db, folder, ())
        root = home and os.path.realpath(home)
        logs = Search(source, [transcript, transcript.removesuffix(".jsonl")], self._accounts).logs
        return [
            Job(
                source.name, path, root if root and is_within(path, root) else holder,
                USUAL if home else CUSTOM, size, fingerprint, None, None, folder.place if home else "",
                folder.account,
            )
            for path, (holder, fingerprint, size) in logs.items()
        ], folder.account  # fmt: skip

    def all_logs(self) -> tuple[list[Job], bool]:
        """What can be found in a moment, and whether that is everything."""
        deadline, is_whole = time.monotonic() + _SEARCH_SECONDS, True
        logs: list[Job] = []
        for source in self._scope.sources:
            if time.monotonic() > deadline:
                return logs, False
            search = Search(source, (), self._accounts)
            is_whole &= not search.problems
            with suppress(*FAILURES):
                folders.remember(self._db, {source.name: search})
            for path, (root, fingerprint, size) in search.logs.items():
                _, place, _, account, _ = search.folder_of(path)
                logs.append(
                    Job(source.name, path, root, USUAL, size, fingerprint, None, None, place, account)
                )
        return logs, is_whole

    def read_if_quick(self, logs: Iterable[Job]) -> bool:
        """Whether the ledger now holds all that is in these logs. If it is locked, this raises."""
        db, scope, jobs, backlog = self._db, self._scope, [], 0
        select = "SELECT id, fingerprint FROM files WHERE path = ? AND source = ? AND machine = ''"
        for log in logs:
            file, stored = db.execute(select, (os.fsencode(log.path), log.source)).fetchone() or (None, None)
            if stored != log.fingerprint:
                (cursor,) = db.execute("SELECT cursor FROM cursors WHERE file = ?", (file,)).fetchone() or [
                    None
                ]
                jobs.append(log._replace(stored_fingerprint=stored, cursor=cursor))
                if (backlog := backlog + _new_bytes(jobs[-1]) + BYTES_PER_FILE) > MOST_NEW_BYTES:
                    return False
        if lacks_bands(db, scope.bands) and db.execute("SELECT 1 FROM rollup").fetchone():
            return False  # New prices need every sum made again.
        if not jobs:
            return True

        from tokenbook.ledger.ingest.commit import ingest

        unread: dict[str, str] = {}
        return not (ingest(db, scope, jobs, unread) or unread)

    def view(self, since: int, logs: Collection[Job]) -> View:
        """For usage from `since` on, and for the one session that `logs` belong to."""
        return View(_Recent(self._db, self._scope, self._accounts, since, logs))

    def latest_handed(self) -> list[Reading]:
        return latest_handed(self._db, self._scope.ledger)

    def store_handed(self, ledger: str) -> None:
        """Ends the view. Raises, and loses nothing, if the ledger cannot be written."""
        self._db.commit()
        store_waiting(self._db, ledger)


@contextmanager
def quick_look(scope: Scope) -> Iterator[QuickLook]:
    """The last connection to close folds the write-ahead log into the file, which waits for the disk thrice.

    A read-only one cannot. So one is held open to close last, until the log has grown worth folding.
    """
    ledger = scope.ledger
    with ExitStack() as cleanup:
        with suppress(OSError, sqlite3.Error):
            if ledger and disk_bytes(ledger) - os.path.getsize(ledger) < _UNFOLDED_BYTES:
                holder = cleanup.enter_context(closing(connect_read_only(ledger, wait=_LOCK_SECONDS)))
                holder.execute("PRAGMA user_version").fetchall()
        yield QuickLook(cleanup.enter_context(closing(connect(ledger, wait=_LOCK_SECONDS))), scope)


def _new_bytes(job: Job) -> int:
    """Only an appended JSON Lines log is read from where the last read ended."""
    version, stamp, *_ = job.stored_fingerprint.split() if job.stored_fingerprint else ("", "0")
    size = int(stamp.partition(":")[0])
    resumes = job.path.endswith(".jsonl") and job.fingerprint.startswith(f"{version} ") and size <= job.size
    return job.size - size * resumes


class _Recent(Snapshot):
    def __init__(
        self, db: sqlite3.Connection, scope: Scope, accounts: Accounts, since: int, logs: Collection[Job]
    ) -> None:
        db.execute("BEGIN")
        select = "SELECT id FROM files WHERE path = ? AND source = ? AND machine = ''"
        own = {id for log in logs for (id,) in db.execute(select, (os.fsencode(log.path), log.source))}
        held = f"SELECT id FROM segments WHERE file IN {id_list(own)}"
        # A moved or copied log can own the session's requests.
        self._session_segments = f"{held} UNION SELECT other FROM overlaps WHERE segment IN ({held})"
        recent = stored_files(
            db,
            "id IN (SELECT file FROM segments WHERE id IN"
            f" (SELECT segment FROM rollup WHERE quarter >= {since // QUARTER_MS}))",
        )
        self._coverage = {
            source.name: accounts.coverage(source)
            for source in scope.sources
            if any(os.environ.get(variable) for variable, _ in own_variables(source))
        }
        sources = {source.name for source in scope.sources}
        unreported = [
            file
            for file in recent
            if file.source not in sources
            or file.found == CUSTOM
            or not (file.machine or self.reports_account(file.source, file.account))
        ]
        # A snapshot leaves out the files that it is given without a search for their source.
        super().__init__(db, scope, {}, [file for file in unreported if file.id not in own], {})

    def reports_account(self, source: str, account: str) -> bool:
        coverage = self._coverage.get(source)
        return not coverage or any(coverage.known[root].account == account for root in coverage.covered)

    def selection(self, query: Query) -> tuple[str, str, list[str]]:
        table, condition, values = super().selection(query)
        if "session" in query.where:
            condition += f" AND segment IN ({self._session_segments})"
        return table, condition, values
