"""The ledger, opened to take in other machines' usage and to note what it has sent."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from tokenbook.ledger.errors import ImpossibleRecordError, LedgerError
from tokenbook.ledger.sharing.sent import Sent
from tokenbook.ledger.store.database import connect, transaction
from tokenbook.ledger.store.notes import Notes
from tokenbook.usage import times
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.spelling import did_you_mean

if TYPE_CHECKING:
    from tokenbook.ledger.store.delivery import Delivery


class Edition(NamedTuple):
    """One export of another machine's ledger."""

    machine: str
    ledger: str
    exported: int  # Unix milliseconds.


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
        return bool(self._db.execute(known, edition).fetchone())

    def receive(self, edition: Edition, logs: Iterable[Delivery]) -> int:
        """All or nothing. Returns by how many the ledger's requests grew."""
        from tokenbook.ledger.store.delivery import deliver
        from tokenbook.ledger.store.writer import Writer

        with transaction(self._db):
            before = self._requests()
            with Writer(self._db) as writer:
                for log in logs:
                    if deliver(writer, log):
                        raise ImpossibleRecordError(
                            "it holds an impossible record (a time before 2000 or after 2200)"
                        )
            self._db.execute(
                "INSERT INTO bundles VALUES (?1, ?2, ?3, ?4, 0) ON CONFLICT DO UPDATE"
                " SET exported = iif(removed, ?3, max(exported, ?3)), imported = ?4, removed = 0",
                (*edition, times.now()),
            )
            return self._requests() - before

    def unknown_sources(self, known: Collection[str]) -> list[tuple[str, str]]:
        """The machines and sources whose usage is stored but cannot be reported here."""
        rows = self._db.execute(
            "SELECT DISTINCT machine, source FROM files WHERE machine != '' ORDER BY 1, 2"
        )
        return [(machine, source) for machine, source in rows if source not in known]

    def remove_machine(self, machine: str, *, apply: bool) -> Held:
        from tokenbook.ledger.store.writer import Writer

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
                with Writer(db) as writer:
                    writer.remove_files(
                        [id for (id,) in db.execute("SELECT id FROM files WHERE machine = ?", (machine,))]
                    )
                for table in ("directories", "session_remotes"):
                    db.execute(f"DELETE FROM {table} WHERE machine = ?", (machine,))
                db.execute("UPDATE bundles SET removed = 1 WHERE machine = ?", (machine,))
        return Held(*map(int, counts))

    def _requests(self) -> int:
        return int(self._db.execute("SELECT total(events) FROM rollup").fetchone()[0])


@contextmanager
def opened(ledger: str | None) -> Iterator[Exchange]:
    try:
        with closing(connect(ledger)) as db:
            yield Exchange(db)
    except sqlite3.Error as error:
        raise LedgerError(f"The ledger failed: {error} ({ledger})") from error
