"""Sends a team's database what it lacks. The ledger notes which segments each database has been sent."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from tokenbook.capture.errors import DatabaseError
from tokenbook.ledger import Scope
from tokenbook.ledger.store import notes
from tokenbook.ledger.store.database import id_list, transaction
from tokenbook.team.databases.connecting import connect
from tokenbook.team.databases.database import Batch, NotSetUpError, Pusher, TeamDatabase
from tokenbook.team.own import Own, digest, log_name, with_own
from tokenbook.usage.errors import UsageError

Item = TypeVar("Item")


class Pushed(NamedTuple):
    database: str
    person: str
    machine: str
    events: int
    incomplete: Sequence[str]


def push(url: str, scope: Scope, person: str | None = None, machine: str | None = None) -> Pushed:
    def run(own: Own) -> Pushed:
        db = own.state
        name = notes.recall(db, "person") if person is None else notes.checked_name(person, "--as")
        if name is None:
            raise UsageError("Choose the name that your team will see: tokenbook push URL --as NAME")
        pusher = Pusher(name, notes.choose_machine_name(db, machine), notes.ledger_id(db))
        with closing(connect(url)) as database:
            reached = _greet(database, pusher, scope.bands)
            notes.remember(db, "person", name)
            events, target, stamp = 0, digest(database.name, *pusher), own.stamp()
            if notes.recall(db, last := f"pushed to {target}") != f"{stamp} {reached}":
                events, reached = _send_changes(own, database, pusher, target, reached)
                notes.remember(db, last, f"{stamp} {reached}")
            return Pushed(database.name, name, pusher.machine, events, own.view.incomplete)

    return with_own(scope, run)


def set_up(url: str, bands: Sequence[int], cluster: str | None = None) -> str:
    """Returns the database's name."""
    with closing(connect(url)) as database:
        database.set_up(bands, cluster)
        return database.name


def _greet(database: TeamDatabase, pusher: Pusher, bands: Sequence[int]) -> int:
    with suppress(NotSetUpError):
        return database.greet(pusher)
    try:
        database.set_up(bands)
    except DatabaseError as refusal:
        raise DatabaseError(f"{NotSetUpError(database.name)}\n{refusal}") from None
    return database.greet(pusher)


def _send_changes(
    own: Own, database: TeamDatabase, pusher: Pusher, target: str, reached: int
) -> tuple[int, int]:
    """Returns the number of events sent, and the sequence number that the database has reached."""
    from tokenbook.team.databases.batches import Batcher

    db = own.state
    # The database was emptied or restored from a backup, if it has not reached what it was sent.
    db.execute("DELETE FROM sent WHERE target = ? AND sequence > ?", (target, reached))
    sent = dict(db.execute("SELECT segment, stamp FROM sent WHERE target = ?", (target,)))
    stamps = _stamps(own)
    changed = [id for id, stamp in stamps.items() if sent.get(id) != stamp]
    vanished = [id for id in sent if id not in stamps]
    batcher, events = Batcher(own, pusher), 0

    def send(batch: Batch) -> int:
        """Returns its sequence number. Time goes into it, so that a restored database repeats none."""
        nonlocal reached, events
        if not batch.rows:
            return 0
        reached, events = max(reached + 1, time.time_ns() // 1000), events + len(batch.rows)
        database.send(pusher, reached, batch)
        return reached

    with closing(_one_ahead(batcher.batches(changed))) as batches:
        for batch, carried in batches:
            sequence = send(batch)
            with transaction(db):
                for segment, keys in carried:
                    log = log_name(pusher.ledger, segment.source, segment.path)
                    note = target, segment.id, stamps[segment.id], sequence, log, segment.parser, keys
                    db.execute("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?, ?)", note)

    condition, newest = f"target = ? AND segment IN {id_list(vanished)}", _parsers(own, pusher.ledger)
    notes = db.execute(f"SELECT log, parser, keys FROM sent WHERE {condition}", (target,))
    misread = [(newest[log], keys) for log, parser, keys in notes if newest.get(log, 0) > parser]
    for batch in batcher.withdrawals(misread):
        send(batch)
    db.execute(f"DELETE FROM sent WHERE {condition}", (target,))
    return events, reached


def _one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Makes the next item while the caller waits for the database."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _stamps(own: Own) -> dict[int, str]:
    """For each segment, all that decides what is sent of it. Its records never change."""
    db = own.view.db
    ends = dict(db.execute("SELECT file, max(last) FROM segments WHERE NOT retired GROUP BY file"))
    rows = db.execute("SELECT id, file, retired, last FROM segments WHERE NOT damaged")
    segments = {
        id: (retired, ends.get(file, last)) for id, file, retired, last in rows if id not in own.hidden
    }
    rivals: defaultdict[int, list[int]] = defaultdict(list)
    for id, other in db.execute("SELECT segment, other FROM overlaps"):
        if other in segments:
            rivals[id].append(other)
    # The rollup lists only the folders of the events that a segment owns, so its rivals' count too.
    places: defaultdict[int, set[tuple[str, str]]] = defaultdict(set)
    for id, directory in db.execute("SELECT DISTINCT segment, directory FROM rollup WHERE machine = ''"):
        places[id].add(own.portable.place(directory))

    stamps = {}
    for id in segments:
        group = [id, *rivals[id]]
        # Which log ends first decides between copies; when it ends does not, and changes with each append.
        order = sorted({segments[one][1] for one in group})
        stamps[id] = digest(
            [(one, segments[one][0], order.index(segments[one][1]), sorted(places[one])) for one in group]
        )
    return stamps


def _parsers(own: Own, ledger: str) -> dict[str, int]:
    """By log, the version of the parser that last read it."""
    rows = own.view.db.execute(
        "SELECT source, path, fingerprint FROM files WHERE machine = '' AND fingerprint GLOB '[0-9]*'"
    )
    return {
        log_name(ledger, source, os.fsdecode(path)): int(version)
        for source, path, fingerprint in rows
        if (version := fingerprint.split()[0]).isdecimal()
    }
