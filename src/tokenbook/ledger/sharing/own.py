"""What this machine's own reports count: its logs and their history, and nothing from other machines."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from xxhash import xxh3_64_hexdigest

from tokenbook.ledger.access import with_snapshot
from tokenbook.ledger.errors import LedgerError
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.sharing.exchange import Exchange, opened
from tokenbook.ledger.sharing.lacks import lacks_of
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.files import RECOVERED

if TYPE_CHECKING:
    from tokenbook.ledger.identity import Segment
    from tokenbook.ledger.store.segments import Activity
    from tokenbook.usage.records import Record, Sighting

Answer = TypeVar("Answer")


class Own:
    def __init__(self, snapshot: Snapshot, exchange: Exchange) -> None:
        self.exchange = exchange  # The ledger again, for writing while this holds its snapshot.
        self.incomplete = snapshot.incomplete_here
        by_folder, by_session = snapshot.projects
        self.projects = snapshot.projects._replace(
            by_folder={where: project for where, project in by_folder.items() if not where[0]},
            by_session={where: remote for where, remote in by_session.items() if not where[0]},
        )
        self.remarks = snapshot.left_out_remarks
        self.departed = snapshot.departed  # Ids of files.
        # By source, the accounts of the folders that this environment names.
        self.named_accounts = {
            name: sorted({search.coverage.known[root].account for root in search.coverage.named})
            for name, search in snapshot.searched.items()
        }
        self.known_accounts = {
            folder.account
            for search in snapshot.searched.values()
            for folder in search.coverage.known.values()
        } | {file.account for file in snapshot.notable if file.found == RECOVERED}
        self._snapshot, self._db = snapshot, snapshot.db
        remote = id_list(file.id for file in snapshot.notable if file.machine)
        self._elsewhere = {
            id for (id,) in self._db.execute(f"SELECT id FROM segments WHERE file IN {remote}")
        }
        self._hidden = snapshot.hidden | self._elsewhere

    def accounts(self) -> set[tuple[str, str]]:
        """Each source with each account that has records."""
        return {(source, account) for id, _, source, account in self._owners() if id not in self._hidden}

    def keep_accounts(self, kept: Collection[tuple[str, str]]) -> None:
        """From now on, all else is as if it were not stored."""
        self._hidden |= {id for id, _, source, account in self._owners() if (source, account) not in kept}

    def _owners(self) -> Iterator[tuple[int, int, str, str]]:
        return self._db.execute(
            "SELECT segments.id, file, source, account FROM segments JOIN files ON files.id = file"
        )

    def lacks(self, is_sent: Callable[[str, str], bool] = lambda *_: True) -> str:
        """`incomplete`, as it travels. `is_sent` takes a source and an account."""
        return lacks_of(self._snapshot, is_sent)

    def missing(self, records: Sequence[Record], parser: int) -> list[Record]:
        from tokenbook.ledger.sharing.holdings import missing

        return missing(self._db, self._hidden, records, parser)

    def stamp(self) -> str:
        """The same for as long as there is nothing new. A segment's records never change."""
        rows = self._db.execute(
            "SELECT segments.id, retired, last, account FROM segments JOIN files ON files.id = file"
            " WHERE NOT damaged ORDER BY segments.id"
        )
        own = [row for row in rows if row[0] not in self._hidden]
        return digest(own, [sorted(part.items()) for part in self.projects], sorted(self.departed))

    def segments(self) -> Iterator[tuple[Segment, list[Sighting], Activity]]:
        """Log by log."""
        from tokenbook.ledger.store.segments import describe, load_activity, load_sightings

        own = [segment for id, segment in describe(self._db, "NOT damaged").items() if id not in self._hidden]
        for segment in sorted(own, key=lambda segment: (segment.file, segment.id)):
            yield segment, load_sightings(self._db, segment.id), load_activity(self._db, segment.id)

    def requests(self, segments: Collection[int]) -> Iterator[tuple[Segment, list[Sighting], dict[int, int]]]:
        """Oldest first: each segment, the requests that it owns, and for a shared key its newest parser."""
        from tokenbook.ledger.store.resolver import Resolver

        parsers = dict(self._db.execute("SELECT id, parser FROM segments"))
        for segment, owned, verdicts, _ in Resolver(self._db, self._hidden).outcomes(segments):
            yield segment, owned, {v.request.key: max(map(parsers.__getitem__, v.holders)) for v in verdicts}

    def lacking(self, keys: bytes) -> list[int]:
        """Those of a JSON array that no log of this machine holds."""
        unheld = " AND ".join(
            f"NOT EXISTS (SELECT 1 FROM {table} held"
            f" WHERE held.key = value AND segment NOT IN {id_list(self._elsewhere)})"
            for table in ("keys", "repeated_keys")
        )
        rows = self._db.execute(f"SELECT value FROM json_each(?) WHERE {unheld}", (keys.decode(),))
        return [key for (key,) in rows]

    def segment_stamps(self, place: Callable[[str, str], tuple[str, ...]]) -> dict[int, str]:
        """For each segment, all that decides what is sent of it. `place` names a directory and session."""
        db = self._db
        ends = dict(db.execute("SELECT file, max(last) FROM segments WHERE NOT retired GROUP BY file"))
        rows = db.execute("SELECT id, file, retired, last FROM segments WHERE NOT damaged")
        segments = {
            id: (retired, ends.get(file, last)) for id, file, retired, last in rows if id not in self._hidden
        }
        rivals: defaultdict[int, list[int]] = defaultdict(list)
        for id, other in db.execute("SELECT segment, other FROM overlaps"):
            if other in segments:
                rivals[id].append(other)
        # The rollup lists only the folders of the requests that a segment owns, so its rivals' count too.
        places: defaultdict[int, set[tuple[str, ...]]] = defaultdict(set)
        for id, *where in db.execute(
            "SELECT DISTINCT segment, directory, session FROM rollup WHERE machine = ''"
        ):
            places[id].add(place(*where))

        stamps, accounts = {}, {id: account for id, _, _, account in self._owners()}
        for id in segments:
            group = [id, *rivals[id]]
            # Which log ends first decides between copies. When it ends does not, and often changes.
            order = sorted({segments[one][1] for one in group})
            stamps[id] = digest(
                accounts[id],
                [
                    (one, segments[one][0], order.index(segments[one][1]), sorted(places[one]))
                    for one in group
                ],
            )
        return stamps

    def parsers(self, ledger: str) -> dict[str, int]:
        """By `log_name`, the version of the parser that last read that log."""
        rows = self._db.execute(
            "SELECT source, path, fingerprint FROM files WHERE machine = '' AND fingerprint GLOB '[0-9]*'"
        )
        return {
            log_name(ledger, source, os.fsdecode(path)): int(version)
            for source, path, fingerprint in rows
            if (version := fingerprint.split()[0]).isdecimal()
        }


def with_own(scope: Scope, ask: Callable[[Own], Answer]) -> Answer:
    """Unlike a report, this never falls back on a live parse, which would send less than was meant."""

    def ask_snapshot(snapshot: Snapshot) -> Answer:
        if snapshot.failure:
            raise LedgerError(f"The ledger failed: {snapshot.failure}")
        return ask(Own(snapshot, exchange))

    with opened(scope.ledger) as exchange:
        return with_snapshot(scope, ask_snapshot)


def digest(*facts: object) -> str:
    return xxh3_64_hexdigest(ascii(facts).encode())


def log_name(ledger: str, source: str, path: str) -> str:
    """Stands for a log's path."""
    return digest(ledger, source, os.fsencode(path))
