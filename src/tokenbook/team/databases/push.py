"""Sends a team's database what it lacks. The ledger notes which segments each database has been sent."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from tokenbook.capture.errors import DatabaseError
from tokenbook.ledger import Scope
from tokenbook.ledger.sharing.own import Own, digest, log_name, with_own
from tokenbook.ledger.sharing.sent import Receipt
from tokenbook.team.databases.connecting import connect
from tokenbook.team.databases.database import Batch, NotSetUpError, Pusher, TeamDatabase
from tokenbook.usage.errors import UsageError
from tokenbook.usage.names import checked_name

Item = TypeVar("Item")


class Pushed(NamedTuple):
    database: str
    person: str
    machine: str
    events: int
    incomplete: Sequence[str]


def push(url: str, scope: Scope, person: str | None = None, machine: str | None = None) -> Pushed:
    def run(own: Own) -> Pushed:
        notes = own.exchange.notes
        name = notes.recall("person") if person is None else checked_name(person, "--as")
        if name is None:
            raise UsageError("Choose the name that your team will see: tokenbook push URL --as NAME")
        pusher = Pusher(name, notes.choose_machine_name(machine), notes.ledger_id())
        with closing(connect(url)) as database:
            reached = _greet(database, pusher, scope.bands)
            notes.remember("person", name)
            events, target, stamp = 0, digest(database.name, *pusher), own.stamp()
            if notes.recall(last := f"pushed to {target}") != f"{stamp} {reached}":
                events, reached = _send_changes(own, database, pusher, target, reached)
                notes.remember(last, f"{stamp} {reached}")
            return Pushed(database.name, name, pusher.machine, events, own.incomplete)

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
    """Returns the number of requests sent, and the sequence number that the database has reached."""
    from tokenbook.team.databases.batches import Batcher

    batcher, receipts, events = Batcher(own, pusher), own.exchange.sent_to(target), 0
    sent, stamps = receipts.stamps(reached), own.segment_stamps(batcher.portable.place)
    changed = [id for id, stamp in stamps.items() if sent.get(id) != stamp]
    vanished = [id for id in sent if id not in stamps]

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
            receipts.add(
                Receipt(
                    s.id, stamps[s.id], sequence, log_name(pusher.ledger, s.source, s.path), s.parser, keys
                )
                for s, keys in carried
            )

    newest = own.parsers(pusher.ledger)
    misread = [
        (newest[r.log], r.keys) for r in receipts.receipts(vanished) if newest.get(r.log, 0) > r.parser
    ]
    for batch in batcher.withdrawals(misread):
        send(batch)
    receipts.forget(vanished)
    return events, reached


def _one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Makes the next item while the caller waits for the database."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
