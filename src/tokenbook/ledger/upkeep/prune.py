"""Chooses history to delete, and deletes it. Prune reads no log."""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection
from contextlib import closing
from typing import NamedTuple

from tokenbook.ledger.access import mending, search_all
from tokenbook.ledger.errors import DamagedRowError
from tokenbook.ledger.llm_usage.first_run import match_new_logs, move_in
from tokenbook.ledger.places import disk_bytes
from tokenbook.ledger.query import history
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.store import folders
from tokenbook.ledger.store.database import connect, transaction
from tokenbook.ledger.store.files import GIVEN, State, StoredFile, stored_files
from tokenbook.ledger.store.notes import PRUNED, Notes
from tokenbook.ledger.store.repair import unreadable_segments
from tokenbook.ledger.store.segments import load_sightings
from tokenbook.ledger.store.writer import Writer
from tokenbook.sources.accounts import Folder
from tokenbook.usage.errors import UsageError
from tokenbook.usage.spelling import did_you_mean
from tokenbook.usage.times import milliseconds, now

SUPPRESSED, DEPARTED, RETIRED, ACCOUNT = "suppressed", "departed", "retired", "account"


class Selectors(NamedTuple):
    suppressed: bool = False
    before: int | None = None  # Unix milliseconds.
    named: Collection[str] = ()  # The sources whose files under a missing root count as gone.
    account: str | None = None


class Stored(NamedTuple):
    """A segment."""

    id: int
    retired: bool
    first: int
    last: int
    events: int
    tool_calls: int
    messages: int


class Candidate(NamedTuple):
    file: StoredFile
    reason: str  # With RETIRED the file stays, and only `segments` go.
    segments: list[Stored]


class Chosen(NamedTuple):
    candidates: list[Candidate]
    spared: set[str]  # The sources with files that are old enough, but under a missing root.


class Pruned(NamedTuple):
    candidates: list[Candidate]
    notes: list[str]
    bytes_before: int
    bytes_after: int


def prune(scope: Scope, ledger: str, selectors: Selectors, *, apply: bool) -> Pruned:
    with closing(connect(ledger)) as db:
        notes = move_in(db, ledger, scope.bands)
        folders.adopt(db, scope)
        before, forgotten = disk_bytes(ledger), _folders_of(db, selectors)
        candidates, spared = mending(db, lambda: _prune(db, scope, selectors, apply))
        notes += [
            f"Files under {source}'s missing log folder are kept. To prune them, add --source {source}."
            for source in sorted(spared)
        ]
        if forgotten:
            places = ", ".join(folder.place for folder in forgotten)
            notes.append(
                f"{'Forgot' if apply else 'Would forget'} {places}. Logs that are still there are read again "
                "if config.toml or an agent's variable names the folder, or if it is a default place."
            )
        if apply:
            notes += _reclaim(db)
    return Pruned(candidates, notes, before, disk_bytes(ledger) if apply else before)


def _prune(db: sqlite3.Connection, scope: Scope, selectors: Selectors, apply: bool) -> Chosen:
    db.execute("BEGIN")
    match_new_logs(db)
    if not apply:
        return _choose(db, scope, selectors)
    db.commit()
    with transaction(db):
        chosen = _choose(db, scope, selectors)
        _delete(db, chosen.candidates)
        for source, place, *_ in _folders_of(db, selectors):
            db.execute("DELETE FROM folders WHERE source = ? AND place = ?", (source, os.fsencode(place)))
    return chosen


def _choose(db: sqlite3.Connection, scope: Scope, selectors: Selectors) -> Chosen:
    scope = scope._replace(history=True, everywhere=True)
    snapshot = Snapshot(db, scope, search_all(scope, folders.remembered(db)), stored_files(db), {})
    segments: defaultdict[int, list[Stored]] = defaultdict(list)
    for file, *fields in db.execute(f"SELECT file, {', '.join(Stored._fields)} FROM segments"):
        segments[file].append(Stored(*fields))
    chosen: dict[int, Candidate] = {}
    spared: set[str] = set()
    if (before := selectors.before) is not None:
        for file in snapshot.files:
            state, own = snapshot.states.get(file.id), segments[file.id]
            is_gone = state is State.GONE or (state is State.ROOT_MISSING and file.source in selectors.named)
            if is_gone and (_is_all_before(db, own, before) if own else _written_before(file, before)):
                chosen[file.id] = Candidate(file, DEPARTED, own)
            elif is_gone or (state is State.DISCOVERED and file.found != GIVEN):
                if old := [segment for segment in own if segment.retired and _is_before(db, segment, before)]:
                    chosen[file.id] = Candidate(file, RETIRED, old)
            elif state is State.ROOT_MISSING and _is_all_before(db, own, before):
                spared.add(file.source)
    if (account := selectors.account) is not None:
        own_files = [file for file in snapshot.files if not file.machine]
        if account not in (
            known := {f.account for f in own_files} | {f.account for f in folders.remembered(db)}
        ):
            hint = did_you_mean(account, known) or " `tokenbook doctor` shows the accounts."
            raise UsageError(f"This machine has no account named {account!r}.{hint}")
        for file in own_files:
            is_import = file.found == GIVEN  # The next run would make it again.
            if (
                file.account == account
                and file.source in (selectors.named or [file.source])
                and not is_import
            ):
                chosen[file.id] = Candidate(file, ACCOUNT, segments[file.id])
    if selectors.suppressed:
        past = history.past_segments(snapshot)
        leaving = {segment.id for candidate in chosen.values() for segment in candidate.segments}
        covers = {id for segment in past for need in segment.needs for id in need}
        staying = [segment for segment in past if segment.id not in leaving]
        spare = history.suppressed(snapshot, staying, leaving | unreadable_segments(db, covers))
        flawed = {file.id for file, _, _ in snapshot.flaws}  # Reports say what these lack.
        for file in snapshot.files:
            if file.id in flawed or (file.account == selectors.account and not file.machine):
                continue
            if file.id in spare or (snapshot.states.get(file.id) is State.GONE and not segments[file.id]):
                chosen[file.id] = Candidate(file, SUPPRESSED, segments[file.id])
    in_order = sorted(chosen.values(), key=lambda candidate: (candidate.file.source, candidate.file.path))
    return Chosen(in_order, spared)


def _folders_of(db: sqlite3.Connection, selectors: Selectors) -> list[Folder]:
    return [
        folder
        for folder in folders.remembered(db)
        if folder.account == selectors.account and folder.source in (selectors.named or [folder.source])
    ]


def _is_all_before(db: sqlite3.Connection, segments: list[Stored], limit: int) -> bool:
    """A file is dated by its requests, if it has any."""
    dating = [segment for segment in segments if segment.events] or segments
    return bool(dating) and all(_is_before(db, segment, limit) for segment in dating)


def _written_before(file: StoredFile, limit: int) -> bool:
    """For a log that gave nothing but rejected records."""
    written = re.match(r"\d+ \d+:(\d+)", file.fingerprint)
    return bool(file.rejected and written and int(written[1]) // 10**6 < limit)


def _is_before(db: sqlite3.Connection, segment: Stored, limit: int) -> bool:
    """`last` may be the time of a message that came after the newest request."""
    if not (segment.events and segment.first < limit <= segment.last):
        return segment.last < limit
    try:
        times = [request.at for request in load_sightings(db, segment.id)]
    except DamagedRowError:
        return False
    return bool(times) and milliseconds(max(times)) < limit


def _delete(db: sqlite3.Connection, candidates: list[Candidate]) -> None:
    if not candidates:
        return
    with Writer(db) as writer:
        writer.remove([segment.id for candidate in candidates for segment in candidate.segments])
        writer.remove_files([candidate.file.id for candidate in candidates if candidate.reason != RETIRED])
    Notes(db).remember(PRUNED, str(now()))
    forget_directories(db)


def forget_directories(db: sqlite3.Connection) -> None:
    """Those that no stored request ran in."""
    unused = set(
        db.execute("SELECT machine, directory FROM directories EXCEPT SELECT machine, directory FROM rollup")
    )
    # A copy that owns no request has no sums, but a report without history can still show it.
    copies = "SELECT segments.id, machine FROM segments JOIN files ON files.id = file WHERE shares NOT NULL"
    for segment, machine in db.execute(copies).fetchall() if unused else ():
        unused -= {(machine, request.origin.directory) for request in load_sightings(db, segment)}
    for table in ("directories", "session_remotes"):
        db.executemany(f"DELETE FROM {table} WHERE machine = ? AND directory = ?", unused)


def _reclaim(db: sqlite3.Connection) -> list[str]:
    """The deletion has been committed, so a failure here is only worth a note."""
    try:
        db.execute("PRAGMA temp_store = FILE")  # VACUUM builds its copy there.
        db.execute("VACUUM")
        db.execute("PRAGMA busy_timeout = 0")  # While it waits for a reader, it keeps every writer out.
        is_blocked, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.Error as error:
        return [f"The space could not be reclaimed: {error}. Run the same command again later."]
    return ["Another run is reading the ledger; the space comes back when it ends."] if is_blocked else []
