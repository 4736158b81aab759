"""The ledger, opened to take in other machines' usage and to note what it has sent."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from tokenbook.ledger.changing import RECOVERED_FROM, count_requests
from tokenbook.ledger.errors import LedgerError
from tokenbook.ledger.query.senders import UNFINISHED, Edition
from tokenbook.ledger.sharing.sent import Sent
from tokenbook.ledger.store.database import connect, stored_bands, transaction
from tokenbook.ledger.store.notes import PRUNED, Notes
from tokenbook.ledger.whereabouts import BEGAN_ANEW
from tokenbook.usage import times
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.spelling import did_you_mean

if TYPE_CHECKING:
    from tokenbook.ledger.store.delivery import Delivery

_TURN_SECONDS = 0.11  # A run that waits for the lock tries it every 0.1 s.


class Held(NamedTuple):
    """The requests that count for a machine, and the tool calls and messages that its logs hold."""

    requests: int
    tool_calls: int
    messages: int


class Exchange:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.notes = Notes(db)

    def sent_to(self, target: str) -> Sent:
        return Sent(self._db, target)

    def has(self, edition: Edition) -> bool:
        known = "SELECT 1 FROM bundles WHERE machine = ? AND ledger = ? AND exported = ?"
        return bool(self._db.execute(known, edition[:3]).fetchone())

    def counts(self, edition: Edition) -> bool:
        """Whether it counts here as the latest of another machine."""
        return self.has(edition) and edition.machine in self.notes.last_seen()

    def receive(self, edition: Edition, logs: Iterable[Delivery]) -> int:
        """Another machine's. Returns by how many the ledger's requests grew."""

        def note(is_last: bool) -> None:
            # Until it is whole, it has a time that no sync takes for this edition's.
            exported = edition.exported if is_last else max(edition.exported - 1, 0)
            ((newest,),) = self._db.execute(
                "INSERT INTO bundles VALUES (?1, ?2, ?3, ?4, 0) ON CONFLICT DO UPDATE"
                " SET exported = iif(removed, ?3, max(exported, ?3)), imported = ?4, removed = 0"
                " RETURNING exported",
                (edition.machine, edition.ledger, exported, times.now()),
            ).fetchall()
            if newest == exported:
                said = edition if is_last else edition._replace(lacks=UNFINISHED)
                self.notes.remember(edition.note, json.dumps(said))

        return self._store(logs, note)

    def recover(self, edition: Edition, logs: Iterable[Delivery]) -> int:
        """This machine's own. If it has counted as another machine's, that ends."""
        from tokenbook.ledger.imports.register import Register

        def finish(is_last: bool) -> None:
            if not is_last:
                return
            select = "SELECT ledger, exported FROM bundles WHERE machine = ? AND NOT removed"
            heard = self._db.execute(select, (edition.machine,)).fetchall()
            if heard == [edition[1:3]]:  # Otherwise that name stands for more than this bundle.
                self._remove(edition.machine)
            Register(self._db).take_back()

        grown = self._store(logs, finish)
        self._db.execute("DELETE FROM self WHERE name = ?", (BEGAN_ANEW,))
        return grown

    def has_recovered(self) -> bool:
        select = "SELECT 1 FROM files WHERE machine = '' AND CAST(path AS TEXT) GLOB ?"
        return bool(self._db.execute(select, (f"{RECOVERED_FROM}*",)).fetchone())

    def forget_recovered(self, bundle: str) -> None:
        """Takes out what `recover` added of the bundle with this digest."""
        from tokenbook.ledger.imports.register import Register
        from tokenbook.ledger.store.writer import Writer

        with transaction(self._db):
            select = "SELECT id FROM files WHERE machine = '' AND CAST(path AS TEXT) GLOB ?"
            with Writer(self._db) as writer:
                writer.remove_files(
                    [id for (id,) in self._db.execute(select, (f"{RECOVERED_FROM}{bundle}:*",))]
                )
            for entry in (imports := Register(self._db)).entries():
                if entry.backup == bundle:
                    imports.forget(entry)
            self.notes.remember(PRUNED, str(times.now()))

    def _store(self, logs: Iterable[Delivery], finish_batch: Callable[[bool], None]) -> int:
        """Nothing is stored until all of `logs` has been read and found sound."""
        from tokenbook.ledger.sharing.staging import staged
        from tokenbook.ledger.store.delivery import deliver
        from tokenbook.ledger.store.writer import Writer

        db, grown = self._db, 0
        with staged(db, logs, bands := stored_bands(db)) as batches:
            for batch, is_last in batches:
                with transaction(db):
                    before = count_requests(db)
                    with Writer(db, bands, more_to_come=not is_last) as writer:
                        for log in batch:
                            deliver(writer, log)
                    finish_batch(is_last)
                    grown += count_requests(db) - before
                if not is_last:
                    time.sleep(_TURN_SECONDS)
        return grown

    def unknown_sources(self, known: Collection[str]) -> list[tuple[str, str]]:
        """The machines and sources whose usage is stored but cannot be reported here."""
        rows = self._db.execute(
            "SELECT DISTINCT machine, source FROM files WHERE machine != '' ORDER BY 1, 2"
        )
        return [(machine, source) for machine, source in rows if source not in known]

    def remove_machine(self, machine: str, *, apply: bool) -> Held:
        db = self._db
        with transaction(db):
            if machine not in (others := self.notes.last_seen()):
                if machine == self.notes.machine_name():
                    raise TokenbookError(
                        f"{machine} is this machine. To delete its history, see tokenbook prune."
                    )
                hint = did_you_mean(machine, others) or " See tokenbook machine list."
                raise TokenbookError(f"No machine named {machine!r} has been imported.{hint}")
            counts: Sequence[float] = db.execute(
                "SELECT (SELECT total(events) FROM rollup WHERE machine = ?1), total(tool_calls),"
                " total(messages) FROM segments WHERE file IN (SELECT id FROM files WHERE machine = ?1)",
                (machine,),
            ).fetchone()
            if apply:
                self._remove(machine)
                self.notes.remember(PRUNED, str(times.now()))
        return Held(*map(int, counts))

    def _remove(self, machine: str) -> None:
        from tokenbook.ledger.store.writer import Writer

        db = self._db
        with Writer(db) as writer:
            writer.remove_files(
                [id for (id,) in db.execute("SELECT id FROM files WHERE machine = ?", (machine,))]
            )
        for table in ("directories", "session_remotes"):
            db.execute(f"DELETE FROM {table} WHERE machine = ?", (machine,))
        db.execute("UPDATE bundles SET removed = 1 WHERE machine = ?", (machine,))


@contextmanager
def opened(ledger: str | None) -> Iterator[Exchange]:
    try:
        with closing(connect(ledger)) as db:
            yield Exchange(db)
    except sqlite3.Error as error:
        raise LedgerError(f"The ledger failed: {error} ({ledger})") from error
