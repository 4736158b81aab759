"""Sends a team's database what it lacks. The ledger notes which segments each database has been sent."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple, TypeVar

from tokenbook.capture.errors import DatabaseError
from tokenbook.ledger import Scope
from tokenbook.ledger.sharing.own import Own, digest, log_name, with_own
from tokenbook.ledger.sharing.sent import Receipt
from tokenbook.team.databases.choice import Choice, Wish, choose, remember
from tokenbook.team.databases.connecting import connect
from tokenbook.team.databases.database import Batch, NotSetUpError, Pusher, TeamDatabase
from tokenbook.team.databases.sql import LABELS, VERSION
from tokenbook.team.databases.tariffs import Tariffs
from tokenbook.usage.errors import UsageError
from tokenbook.usage.names import checked_name

Item = TypeVar("Item")


class Pushed(NamedTuple):
    choice: Choice
    pusher: Pusher
    sent: Counter[tuple[str, ...]]  # Requests, by SHOWN.
    accounts_left_out: list[str]
    incomplete: Sequence[str]


SHOWN = ("account", "source", "project", "branch")


def push(scope: Scope, wish: Wish, tariffs: Tariffs, *, dry_run: bool = False) -> Pushed:
    """A dry run contacts no database and remembers nothing. `tariffs` set up a new database."""

    def run(own: Own) -> Pushed:
        notes, choice = own.exchange.notes, choose(own, wish)
        name = notes.recall("person") if wish.person is None else checked_name(wish.person, "--as")
        if name is None and not dry_run:
            raise UsageError("Choose the name that your team will see: tokenbook push URL --as NAME")
        machine = (
            (wish.machine or notes.machine_name()) if dry_run else notes.choose_machine_name(wish.machine)
        )
        pusher, sent = Pusher(name or "", machine, notes.ledger_id()), Counter[tuple[str, ...]]()
        stored = own.accounts()
        own.keep_accounts(kept := {pair for pair in stored if choice.has(*pair)})
        if dry_run:
            _count_changes(own, choice, pusher, sent)
        else:
            with closing(_connect(choice, wish)) as database:
                reached = _greet(database, pusher, tariffs)
                notes.remember("person", pusher.person)
                remember(own, choice := choice._replace(database=database.name))
                last, stamp = f"pushed to {_target(choice, pusher)}", digest(own.stamp(), choice.excluded)
                if notes.recall(last) != f"{stamp} {reached}":
                    reached = _send_changes(own, database, choice, pusher, reached, sent)
                    notes.remember(last, f"{stamp} {reached}")
                database.note_lacks(pusher, own.lacks(choice.has))
        return Pushed(choice, pusher, sent, sorted({account for _, account in stored - kept}), own.incomplete)

    return with_own(scope._replace(everywhere=True), run)


def _connect(choice: Choice, wish: Wish) -> TeamDatabase:
    try:
        return connect(choice.url)
    except DatabaseError as error:
        if wish.url or "password" not in str(error).lower():
            raise
        hint = "A password is not remembered. Give the URL, or set PGPASSWORD or CLICKHOUSE_PASSWORD."
        raise DatabaseError(f"{error}\n{hint}") from None


def _target(choice: Choice, pusher: Pusher) -> str:
    return digest(choice.database, *pusher)


def _count(batch: Batch, sent: Counter[tuple[str, ...]]) -> None:
    for label, rows in Counter(row[-1] for row in batch.rows).items():
        sent[tuple(batch.labels[label][LABELS.index(name)] for name in SHOWN)] += rows


def _count_changes(own: Own, choice: Choice, pusher: Pusher, counts: Counter[tuple[str, ...]]) -> None:
    from tokenbook.team.databases.batches import Batcher

    batcher = Batcher(own, pusher, choice, Tariffs())
    sent = own.exchange.sent_to(_target(choice, pusher)).stamps()
    changed = [id for id, stamp in own.segment_stamps(batcher.place).items() if sent.get(id) != stamp]
    for batch, _ in batcher.batches(changed):
        _count(batch, counts)


def set_up(url: str, tariffs: Tariffs, cluster: str | None = None) -> str:
    """Returns the database's name."""
    with closing(connect(url)) as database:
        database.set_up(tariffs, cluster)
        return database.name


def _greet(database: TeamDatabase, pusher: Pusher, tariffs: Tariffs) -> int:
    if database.version() < VERSION:
        try:
            database.set_up(tariffs)
        except DatabaseError as refusal:
            raise DatabaseError(f"{NotSetUpError(database.name)}\n{refusal}") from None
    return database.greet(pusher)


def _send_changes(
    own: Own,
    database: TeamDatabase,
    choice: Choice,
    pusher: Pusher,
    reached: int,
    counts: Counter[tuple[str, ...]],
) -> int:
    """Returns the sequence number that the database has reached."""
    from tokenbook.team.databases.batches import Batcher

    batcher = Batcher(own, pusher, choice, Tariffs(database.own_prices()))
    receipts = own.exchange.sent_to(_target(choice, pusher))
    receipts.rewind(reached)
    sent, stamps = receipts.stamps(), own.segment_stamps(batcher.place)
    changed = [id for id, stamp in stamps.items() if sent.get(id) != stamp]
    vanished = [id for id in sent if id not in stamps]

    def send(batch: Batch) -> int:
        """Returns its sequence number. Time goes into it, so that a restored database repeats none."""
        nonlocal reached
        if not batch.rows:
            return 0
        reached = max(reached + 1, time.time_ns() // 1000)
        _count(batch, counts)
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
    return reached


def _one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Makes the next item while the caller waits for the database."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
