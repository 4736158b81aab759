"""Every change to the ledger's records, with the indexes and sums that follow from it."""

import os
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Self

from tokenbook.ledger.identity import Owner
from tokenbook.ledger.store import day_sums, flaws
from tokenbook.ledger.store.damaged_sums import hand_over
from tokenbook.ledger.store.database import id_list, stored_bands
from tokenbook.ledger.store.files import CUSTOM, Job
from tokenbook.ledger.store.keys import add_keys, remove_keys
from tokenbook.ledger.store.projects import note_directories
from tokenbook.ledger.store.rebuild_sums import insert_sums, settle
from tokenbook.ledger.store.resolver import Resolver
from tokenbook.ledger.store.segments import (
    END_OF_FILE,
    Findings,
    Packed,
    describe,
    indexed_keys,
    load_records,
    load_sightings,
    pack,
)
from tokenbook.ledger.store.tool_families import forget_tool_sums
from tokenbook.sources.log import WHOLE
from tokenbook.usage.records import Origin, Record

_SMALL_TAIL = 256  # A segment with fewer requests takes in what is appended, so that appends leave no crumbs.
_REMOVED_ONE_BY_ONE = 64  # For more segments than this, one pass over all keys is quicker.
_INSERT_FILE = """
    INSERT OR IGNORE INTO files (source, machine, path, root, found, fingerprint, rejected, account, place)
    VALUES (?, '', ?, ?, ?, ?, ?, ?, ?)
"""
_INSERT_SEGMENT = """
    INSERT INTO segments (file, part, parser, retired, first, last, events, tool_calls, messages, quotas)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""


class Writer:
    """A context manager, for use inside a write transaction. On leaving, it settles what was touched."""

    def __init__(
        self,
        db: sqlite3.Connection,
        packed_with_bands: Sequence[int] | None = None,
        *,
        more_to_come: bool = False,
    ) -> None:
        self.db = db
        self._more_to_come = more_to_come
        self.bands = stored_bands(db)
        self._sums_are_stale = packed_with_bands is not None and list(packed_with_bands) != self.bands
        self._unsettled: set[int] = set()
        self._origins: dict[str, set[Origin]] = {}  # By machine.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            for machine, origins in self._origins.items():
                note_directories(self.db, machine, origins)
            self.remove(hand_over(self.db, self._unsettled))
            settle(self.db, self._unsettled, self.bands)
            if not self._more_to_come:
                day_sums.refresh(self.db)

    def unsettle(self, segments: Collection[int]) -> None:
        """Has the sums of these segments, and of all that they meet, worked out anew."""
        self._unsettled.update(segments, self._neighbours(segments))

    def store(self, job: Job, parser: int, findings: Findings, segments: Iterable[Packed]) -> bool:
        """Stores one read of a log, unless another run has stored that log since this one looked."""
        db, path, root = self.db, os.fsencode(job.path), os.fsencode(job.root)
        if job.stored_fingerprint is None:
            values = job.source, path, root, job.found, job.fingerprint, flaws.encoded(findings.flaws)
            added = db.execute(_INSERT_FILE, (*values, job.account, os.fsencode(job.place)))
            if not (file := added.rowcount and added.lastrowid):
                return False
            self._add(file, (job.source, "", job.account), parser, segments, retired=False)
        else:
            unchanged = "path = ? AND source = ? AND machine = '' AND fingerprint = ?"
            select = f"SELECT id, root, rejected FROM files WHERE {unchanged}"
            if not (row := db.execute(select, (path, job.source, job.stored_fingerprint)).fetchone()):
                return False
            file, stored_root, rejected_before = row
            found = flaws.continued(
                flaws.decoded(rejected_before) if WHOLE in findings.kept else {}, findings.flaws
            )
            self.revise(file, parser, segments, kept=findings.kept, replaced=findings.replaced)
            db.execute(
                "UPDATE files SET fingerprint = ?, rejected = ?, root = ? WHERE id = ?",
                (job.fingerprint, flaws.encoded(found), stored_root if job.found == CUSTOM else root, file),
            )
        db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (file, findings.cursor))
        return True

    def add_file(self, source: str, path: str, found: str, *, root: str = "", machine: str = "") -> int:
        insert = "INSERT INTO files (source, machine, path, root, found) VALUES (?, ?, ?, ?, ?)"
        added = self.db.execute(insert, (source, machine, os.fsencode(path), os.fsencode(root), found))
        return added.lastrowid or 0

    def add(self, file: int, parser: int, segments: Iterable[Packed], *, retired: bool = False) -> None:
        ended = self._end_of(file)
        self._add(file, self._owner_of(file), parser, segments, retired=retired)
        self._follow_end(file, ended)

    def _add(
        self, file: int, owner: Owner, parser: int, segments: Iterable[Packed], *, retired: bool
    ) -> None:
        db = self.db
        for packed in segments:
            values = file, packed.part, parser, retired, packed.first, packed.last, *packed.counts
            segment = db.execute(_INSERT_SEGMENT, values).lastrowid or 0
            db.execute("INSERT INTO contents VALUES (?, ?, ?)", (segment, packed.sightings, packed.activity))
            if others := add_keys(db, segment, packed.keys.decode()):
                db.executemany(
                    "INSERT INTO overlaps VALUES (?1, ?2), (?2, ?1)", [(segment, id) for id in others]
                )
            if others or self._sums_are_stale:
                self._unsettled.update(others, [segment])
            else:
                insert_sums(db, "rollup", segment, owner, packed.rollup)
            self._origins.setdefault(owner[1], set()).update(packed.origins)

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
        db = self.db
        live = db.execute(
            "SELECT id, part FROM segments WHERE file = ? AND NOT retired ORDER BY id", (file,)
        ).fetchall()
        ended = self._end_of(file)
        self.remove([id for id, part in live if part in replaced])
        retiring = [id for id, part in live if part not in kept and part not in replaced]
        if retiring:
            db.execute(f"UPDATE segments SET retired = 1 WHERE id IN {id_list(retiring)}")
            if neighbours := self._neighbours(retiring):
                self._unsettled.update(retiring, neighbours)
        if WHOLE in kept and live:
            segments = self._joined_to_tail(live[-1][0], segments)
        self._add(file, self._owner_of(file), parser, segments, retired=False)
        self._follow_end(file, ended)
        if retiring:
            self._trim_retired(file, retiring)

    def remove(self, segments: Collection[int]) -> None:
        if not segments:
            return
        db, ids = self.db, id_list(segments)
        neighbours = self._neighbours(segments)
        self._unsettled = (self._unsettled | neighbours).difference(segments)
        remove_keys(db, segments, self._keys_of(segments))
        db.execute(f"DELETE FROM overlaps WHERE segment IN {id_list(neighbours)} AND other IN {ids}")
        for table in ("overlaps", "contents", "rollup"):
            db.execute(f"DELETE FROM {table} WHERE segment IN {ids}")
        forget_tool_sums(db, segments)
        db.execute(f"DELETE FROM segments WHERE id IN {ids}")

    def remove_files(self, files: Collection[int]) -> None:
        db, ids = self.db, id_list(files)
        self.remove([id for (id,) in db.execute(f"SELECT id FROM segments WHERE file IN {ids}")])
        db.execute(f"DELETE FROM cursors WHERE file IN {ids}")
        db.execute(f"DELETE FROM files WHERE id IN {ids}")

    def move_to_account(self, files: Collection[int], account: str) -> None:
        db, ids = self.db, id_list(files)
        segments = [id for (id,) in db.execute(f"SELECT id FROM segments WHERE file IN {ids}")]
        db.execute(f"UPDATE files SET account = ? WHERE id IN {ids}", (account,))
        db.execute(f"UPDATE rollup SET account = ? WHERE segment IN {id_list(segments)}", (account,))
        forget_tool_sums(db, segments)

    def _keys_of(self, segments: Collection[int]) -> set[int] | None:
        db = self.db
        select = f"SELECT id FROM segments WHERE id IN {id_list(segments)} AND damaged"
        if len(segments) > _REMOVED_ONE_BY_ONE or db.execute(select).fetchone():
            return None
        return set().union(*(indexed_keys(db, id) for id in segments))

    def _neighbours(self, segments: Collection[int]) -> set[int]:
        rows = self.db.execute(f"SELECT other FROM overlaps WHERE segment IN {id_list(segments)}")
        return {id for (id,) in rows}

    def _joined_to_tail(self, tail: int, segments: Iterable[Packed]) -> Iterable[Packed]:
        db, segments = self.db, iter(segments)
        if (appended := next(segments, None)) is None:
            return ()
        select = "SELECT max(events, tool_calls, messages, quotas), damaged FROM segments WHERE id = ?"
        size, damaged = db.execute(select, (tail,)).fetchone()
        if damaged or max(size, *appended.counts) >= _SMALL_TAIL:
            return chain([appended], segments)
        records = [*load_records(db, tail), *appended.records()]
        self.remove([tail])
        return chain(pack(WHOLE, records, self.bands).segments, segments)

    def _trim_retired(self, file: int, retiring: list[int]) -> None:
        """Keeps of the newly retired segments, and of those they meet, only what the file's others lack."""
        db, near = self.db, id_list(self._neighbours(retiring).union(retiring))
        retired = describe(db, f"file = {file} AND retired AND NOT damaged AND segments.id IN {near}")
        for segment in retired.values():
            foreign = {other.id for other in Resolver(db).neighbours(segment.id) if other.file != file}
            resolver = Resolver(db, hidden=foreign)
            outcome = resolver.outcome(segment)
            spare = {v.request.key for v in outcome.verdicts if (segment.id,) not in v.needs}
            covers = list(resolver.activity_covers(segment.id))
            if spare or any(ids for _, ids in covers):
                needed: list[Record] = [s for s in load_sightings(db, segment.id) if s.key not in spare]
                needed += [record for record, ids in covers if not ids]
                self.remove([segment.id])
                self.add(file, segment.parser, pack(segment.part, needed, self.bands).segments, retired=True)

    def _owner_of(self, file: int) -> Owner:
        select = "SELECT source, machine, account FROM files WHERE id = ?"
        owner: Owner = self.db.execute(select, (file,)).fetchone()
        return owner

    def _end_of(self, file: int) -> int | None:
        ended: int | None = self.db.execute(f"SELECT {END_OF_FILE.format(file)}").fetchone()[0]
        return ended

    def _follow_end(self, file: int, before: int | None) -> None:
        """Between copies with equal times the log that ends first wins, so a new end can change owners."""
        if (now := self._end_of(file)) == before:
            return
        their_end = f"coalesce({END_OF_FILE.format('theirs.file')}, theirs.last)"
        passed = self.db.execute(
            "SELECT mine.id FROM segments mine JOIN overlaps ON segment = mine.id"
            " JOIN segments theirs ON theirs.id = other WHERE mine.file = ?1 AND theirs.file != ?1"
            f" AND coalesce({their_end} BETWEEN min(?2, ?3) AND max(?2, ?3), TRUE)",
            (file, before, now),
        )
        mine = {id for (id,) in passed}
        self._unsettled |= mine | self._neighbours(mine)
