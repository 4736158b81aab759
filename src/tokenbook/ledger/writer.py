"""Every change to the ledger's records, with the indexes and sums that follow from it."""

import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Self

from msgspec import json

from tokenbook.ledger.database import id_list, transaction
from tokenbook.ledger.files import CUSTOM
from tokenbook.ledger.projects import note_directories
from tokenbook.ledger.reading import Reading
from tokenbook.ledger.resolver import Resolver
from tokenbook.ledger.rollup import RollupRow, summarize
from tokenbook.ledger.schema import ROLLUP_VALUES
from tokenbook.ledger.segments import Packed, describe, keys_of, load_activity, load_sightings, pack
from tokenbook.ledger.sync import Job, stored_bands
from tokenbook.sources.discovery import Search
from tokenbook.sources.log import WHOLE
from tokenbook.usage.records import Origin, Record

_SMALL_TAIL = 256  # A segment with fewer events takes in what is appended, so that appends leave no crumbs.
_REMOVED_ONE_BY_ONE = 64  # For more segments than this, one pass over all keys is quicker.


class Writer:
    """A context manager, for use inside a write transaction. On leaving, it settles what was touched."""

    def __init__(self, db: sqlite3.Connection, packed_with_bands: Sequence[int] | None = None) -> None:
        self._db = db
        self.bands = stored_bands(db)
        self._sums_are_stale = packed_with_bands is not None and list(packed_with_bands) != self.bands
        self._unsettled: set[int] = set()
        self._origins: set[tuple[str, Origin]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            note_directories(self._db, self._origins)
            settle(self._db, self._unsettled, self.bands)

    def store(self, job: Job, parser: int, reading: Reading, segments: Iterable[Packed]) -> bool:
        """Stores one read of a log, unless another run has stored that log since this one looked."""
        db, path = self._db, os.fsencode(job.path)
        select = "SELECT id, fingerprint, rejected FROM files WHERE path = ? AND source = ? AND machine = ''"
        file, fingerprint, rejected_before = db.execute(select, (path, job.source)).fetchone() or (
            0,
            None,
            None,
        )
        if fingerprint != job.stored_fingerprint:
            return False
        rejected = reading.rejected
        if file:
            self.revise(file, parser, segments, kept=reading.kept, replaced=reading.replaced)
            if rejected_before and WHOLE in reading.kept:
                rejected = Counter(rejected) + Counter(json.decode(rejected_before))
        else:
            file = self.add_file(job.source, job.path, job.found, root=job.root)
            self.add(file, parser, segments)
        db.execute(
            "UPDATE files SET fingerprint = ?, rejected = ?, root = iif(?, root, ?) WHERE id = ?",
            (
                job.fingerprint,
                json.encode(rejected).decode() if rejected else None,
                job.found == CUSTOM,
                os.fsencode(job.root),
                file,
            ),
        )
        db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (file, reading.cursor))
        return True

    def add_file(self, source: str, path: str, found: str, *, root: str = "", machine: str = "") -> int:
        insert = "INSERT INTO files (source, machine, path, root, found) VALUES (?, ?, ?, ?, ?)"
        return (
            self._db.execute(insert, (source, machine, os.fsencode(path), os.fsencode(root), found)).lastrowid
            or 0
        )

    def add(self, file: int, parser: int, segments: Iterable[Packed], *, retired: bool = False) -> None:
        db = self._db
        source, machine, ended = db.execute(
            "SELECT source, machine, ended FROM files WHERE id = ?", (file,)
        ).fetchone()
        for packed in segments:
            segment = (
                db.execute(
                    "INSERT INTO segments"
                    " (file, part, parser, retired, first, last, events, tool_calls, messages, quotas)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (file, packed.part, parser, retired, packed.first, packed.last, *packed.counts),
                ).lastrowid
                or 0
            )
            db.execute("INSERT INTO contents VALUES (?, ?, ?)", (segment, packed.sightings, packed.activity))
            keys = packed.keys.decode()
            found = db.execute(
                "SELECT DISTINCT segment FROM json_each(?) JOIN keys ON keys.key = value", (keys,)
            )
            if others := [other for (other,) in found]:
                pairs = [(segment, other) for other in others]
                db.executemany("INSERT INTO overlaps VALUES (?1, ?2), (?2, ?1)", pairs)
                self._unsettled.update(others)
            db.execute("INSERT OR IGNORE INTO keys SELECT value, ? FROM json_each(?)", (segment, keys))
            if others or self._sums_are_stale:
                self._unsettled.add(segment)
            else:
                insert_sums(db, "rollup", segment, source, machine, packed.rollup)
            self._origins.update((machine, origin) for origin in packed.origins)
        self._note_end(file, ended)

    def revise(
        self,
        file: int,
        parser: int,
        segments: Iterable[Packed],
        *,
        kept: Collection[str] = (),
        replaced: Collection[str] = (),
    ) -> None:
        """Adds to the `kept` parts, and drops the `replaced`. Other parts' old records are retired."""
        db = self._db
        live = db.execute(
            "SELECT id, part FROM segments WHERE file = ? AND NOT retired ORDER BY id", (file,)
        ).fetchall()
        self.remove([id for id, part in live if part in replaced])
        retiring = [id for id, part in live if part not in kept and part not in replaced]
        if retiring:
            db.execute(f"UPDATE segments SET retired = 1 WHERE id IN {id_list(retiring)}")
            self._unsettled.update(self._neighbours(retiring))
        if WHOLE in kept and live:
            segments = self._joined_to_tail(live[-1][0], segments)
        self.add(file, parser, segments)
        if retiring:
            self._trim_retired(file, retiring)

    def remove(self, segments: Collection[int]) -> None:
        if not segments:
            return
        db, ids = self._db, id_list(segments)
        neighbours = self._neighbours(segments)
        self._unsettled = (self._unsettled | neighbours).difference(segments)
        self._remove_keys(segments)
        db.execute(f"DELETE FROM overlaps WHERE segment IN {id_list(neighbours)} AND other IN {ids}")
        for table in ("overlaps", "contents", "rollup"):
            db.execute(f"DELETE FROM {table} WHERE segment IN {ids}")
        db.execute(f"DELETE FROM segments WHERE id IN {ids}")

    def remove_files(self, files: Collection[int]) -> None:
        db, ids = self._db, id_list(files)
        self.remove([id for (id,) in db.execute(f"SELECT id FROM segments WHERE file IN {ids}")])
        db.execute(f"DELETE FROM cursors WHERE file IN {ids}")
        db.execute(f"DELETE FROM files WHERE id IN {ids}")

    def _remove_keys(self, segments: Collection[int]) -> None:
        db = self._db
        select = f"SELECT id FROM segments WHERE id IN {id_list(segments)} AND damaged"
        if len(segments) <= _REMOVED_ONE_BY_ONE and not db.execute(select).fetchone():
            delete = "DELETE FROM keys WHERE segment = ? AND key IN (SELECT value FROM json_each(?))"
            for id in segments:
                db.execute(delete, (id, keys_of(load_sightings(db, id), load_activity(db, id)).decode()))
        else:
            db.execute(f"DELETE FROM keys WHERE segment IN {id_list(segments)}")

    def _neighbours(self, segments: Collection[int]) -> set[int]:
        return {
            id
            for (id,) in self._db.execute(f"SELECT other FROM overlaps WHERE segment IN {id_list(segments)}")
        }

    def _joined_to_tail(self, tail: int, segments: Iterable[Packed]) -> Iterable[Packed]:
        db, segments = self._db, iter(segments)
        if (appended := next(segments, None)) is None:
            return ()
        select = "SELECT max(events, tool_calls, messages, quotas), damaged FROM segments WHERE id = ?"
        size, damaged = db.execute(select, (tail,)).fetchone()
        if damaged or max(size, *appended.counts) >= _SMALL_TAIL:
            return chain([appended], segments)
        records = [*load_sightings(db, tail), *load_activity(db, tail).records(), *appended.records()]
        self.remove([tail])
        return chain(pack(WHOLE, records, self.bands).segments, segments)

    def _trim_retired(self, file: int, retiring: list[int]) -> None:
        """Keeps of the newly retired segments, and of those they meet, only what the file's others lack."""
        db, near = self._db, id_list(self._neighbours(retiring).union(retiring))
        for segment in describe(
            db, f"file = {file} AND retired AND NOT damaged AND segments.id IN {near}"
        ).values():
            foreign = {other.id for other in Resolver(db).neighbours(segment.id) if other.file != file}
            resolver = Resolver(db, hidden=foreign)
            outcome = resolver.outcome(segment)
            spare = {v.event.key for v in outcome.verdicts if (segment.id,) not in v.needs}
            covers = list(resolver.activity_covers(segment.id))
            if spare or any(ids for _, ids in covers):
                needed: list[Record] = [s for s in load_sightings(db, segment.id) if s.key not in spare]
                needed += [record for record, ids in covers if not ids]
                self.remove([segment.id])
                self.add(file, segment.parser, pack(segment.part, needed, self.bands).segments, retired=True)

    def _note_end(self, file: int, before: int | None) -> None:
        """Between copies with equal times the log that ends first wins, so a new end can change owners."""
        db = self._db
        (now,) = db.execute(
            "SELECT max(last) FROM segments WHERE file = ? AND NOT retired", (file,)
        ).fetchone()
        if now == before:
            return
        db.execute("UPDATE files SET ended = ? WHERE id = ?", (now, file))
        if before is not None:
            passed = db.execute(
                "SELECT mine.id, other FROM segments mine JOIN overlaps ON segment = mine.id"
                " JOIN segments theirs ON theirs.id = other JOIN files ON files.id = theirs.file"
                " WHERE mine.file = ?1 AND theirs.file != ?1"
                " AND (?3 IS NULL OR coalesce(ended, theirs.last) BETWEEN min(?2, ?3) AND max(?2, ?3))",
                (file, before, now),
            )
            mine = {id for id, _ in passed}
            self._unsettled |= mine | self._neighbours(mine)


def insert_sums(
    db: sqlite3.Connection, table: str, segment: int, source: str, machine: str, rows: list[RollupRow]
) -> None:
    db.executemany(
        f"INSERT INTO {table} VALUES ({ROLLUP_VALUES})", [(segment, source, machine, *row) for row in rows]
    )


def settle(db: sqlite3.Connection, segments: Collection[int], bands: Sequence[int]) -> None:
    """Works out anew which events these segments own, and what they share with others."""
    if not segments:
        return
    # The sums of a damaged segment are all that is left of it.
    segments = [
        id for (id,) in db.execute(f"SELECT id FROM segments WHERE id IN {id_list(segments)} AND NOT damaged")
    ]
    resolver = Resolver(db)
    db.execute(f"DELETE FROM rollup WHERE segment IN {id_list(segments)}")
    for outcome in resolver.outcomes(segments):
        id, source, machine = outcome.segment.id, outcome.segment.source, outcome.segment.machine
        insert_sums(db, "rollup", id, source, machine, summarize(outcome.events, bands)[0])
        shares = json.encode(resolver.shares(outcome)).decode() if resolver.neighbours(id) else None
        db.execute("UPDATE segments SET shares = ? WHERE id = ?", (shares, id))


def add_bands(db: sqlite3.Connection, bands: Sequence[int]) -> list[int]:
    """New prices can split the events of one sum, so every sum is made again. Returns all bands."""
    with transaction(db):
        if db.executemany("INSERT OR IGNORE INTO bands VALUES (?)", [(band,) for band in bands]).rowcount:
            settle(db, [id for (id,) in db.execute("SELECT id FROM segments")], stored_bands(db))
        return stored_bands(db)


def set_aside(db: sqlite3.Connection, segment: int, searches: Mapping[str, Search]) -> None:
    """A damaged segment is dropped, and its log read again. With no log, its sums stay as they are."""
    with transaction(db), Writer(db) as writer:
        if (damaged := describe(db, f"segments.id = {segment}").get(segment)) is None:
            return
        db.execute("UPDATE segments SET damaged = 1 WHERE id = ?", (segment,))
        search = searches.get(damaged.source)
        if not (damaged.retired or damaged.machine) and search and damaged.path in search.logs:
            writer.remove([segment])
            db.execute("UPDATE files SET fingerprint = '' WHERE id = ?", (damaged.file,))
            db.execute("DELETE FROM cursors WHERE file = ?", (damaged.file,))
