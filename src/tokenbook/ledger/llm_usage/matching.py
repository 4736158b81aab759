"""Gives an imported request the key of the logged one that it is, so that the identity rule counts it once.

Each stored log is looked at once, whether it came before the import or after.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache

from tokenbook.ledger.identity import Segment, request_of
from tokenbook.ledger.llm_usage.likeness import (
    LONGEST_REPLY,
    Log,
    Match,
    match_events,
    name_of,
    unlogged_activity,
)
from tokenbook.ledger.llm_usage.rows import SESSION_TOTALS
from tokenbook.ledger.store.database import id_list, transaction
from tokenbook.ledger.store.files import IMPORTED, USUAL
from tokenbook.ledger.store.segments import Activity, describe, load_activity, load_sightings, pack
from tokenbook.ledger.store.writer import Writer
from tokenbook.usage.query import DAY_MS
from tokenbook.usage.records import Record, Sighting

PARSER = 0  # Below every reader's version, so a log's counters win.
UNMATCHED, MATCHED = "unmatched", "matched"  # The parts of an imported file.
_SLACK_MS = LONGEST_REPLY.seconds * 1000
_LOGS_HELD = 128


def match(db: sqlite3.Connection) -> None:
    with transaction(db):
        (through,) = db.execute("SELECT matched_through FROM import").fetchone()
        if logs := describe(db, f"segments.id > {through:d} AND found != '{IMPORTED}' AND NOT damaged"):
            with Writer(db) as writer:
                _match(db, writer, logs.values())
        db.execute("UPDATE import SET matched_through = coalesce((SELECT max(id) FROM segments), 0)")


def _match(db: sqlite3.Connection, writer: Writer, segments: Collection[Segment]) -> None:
    # A session's total is dated anew as it grows.
    since = min(0 if s.source in SESSION_TOTALS else s.first for s in segments) - _SLACK_MS
    is_imported = f"found = '{IMPORTED}' AND NOT damaged"
    if not (recent := describe(db, f"last >= {since} AND {is_imported}")):
        return
    new = _NewLogs(db, segments)
    for family in _families(db, recent.values()):
        files = [_Imported(db, parts, new.near(parts)) for parts in family if new.is_near(parts)]
        found = {key: match for file in files for key, match in file.found.items()}
        if found:  # The copies that no log is near must take the new keys too.
            files += [_Imported(db, parts, []) for parts in family if not new.is_near(parts)]
        for file in files:
            file.store(writer, found)


def _families(db: sqlite3.Connection, segments: Collection[Segment]) -> Iterator[list[list[Segment]]]:
    """The imported files of these segments, each as its segments, grouped with their copies."""
    seen: set[int] = set()
    for start in segments:
        family, frontier = set(), {start.file} - seen
        while frontier:
            seen |= frontier
            family |= frontier
            rows = db.execute(
                "SELECT theirs.file FROM segments mine JOIN overlaps ON segment = mine.id"
                " JOIN segments theirs ON theirs.id = other JOIN files ON files.id = theirs.file"
                f" WHERE mine.file IN {id_list(frontier)} AND found = '{IMPORTED}'"
            )
            frontier = {file for (file,) in rows} - seen
        parts = (list(describe(db, f"file = {file} AND NOT damaged").values()) for file in sorted(family))
        yield list(filter(None, parts))


class _NewLogs:
    def __init__(self, db: sqlite3.Connection, segments: Collection[Segment]) -> None:
        self._db = db
        self._usual = {id for (id,) in db.execute("SELECT id FROM files WHERE found = ?", (USUAL,))}
        imported = db.execute("SELECT path FROM files WHERE found = ?", (IMPORTED,))
        self._read = {name_of(path.decode(errors="replace")) for (path,) in imported}
        self._by_day: defaultdict[tuple[str, int], list[Segment]] = defaultdict(list)
        for segment in segments:
            for day in self._days(segment):
                self._by_day[day].append(segment)
        self._open = lru_cache(_LOGS_HELD)(self._load)

    def is_near(self, parts: list[Segment]) -> bool:
        return bool(self._near(parts))

    def near(self, parts: list[Segment]) -> list[Log]:
        return [self._open(segment) for segment in sorted(self._near(parts))]

    def _near(self, parts: list[Segment]) -> set[Segment]:
        return {
            log
            for part in parts
            for day in self._days(part)
            for log in self._by_day.get(day, ())
            if log.source in SESSION_TOTALS
            or (log.first - _SLACK_MS <= part.last and part.first <= log.last + _SLACK_MS)
        }

    def _load(self, segment: Segment) -> Log:
        was_read = name_of(segment.path) in self._read
        return Log(self._db, segment, is_usual=segment.file in self._usual, was_read=was_read)

    @staticmethod
    def _days(segment: Segment) -> list[tuple[str, int]]:
        if segment.source in SESSION_TOTALS:
            return [(segment.source, 0)]
        days = range(segment.first // DAY_MS, (segment.last + _SLACK_MS) // DAY_MS + 1)
        return [(segment.source, day) for day in days]


class _Imported:
    """One imported file, and what these logs hold of it."""

    def __init__(self, db: sqlite3.Connection, parts: list[Segment], logs: list[Log]) -> None:
        self._parts = parts
        self._events: dict[str, list[Sighting]] = {UNMATCHED: [], MATCHED: []}
        stored = Activity()
        for part in parts:
            self._events[part.part] += load_sightings(db, part.id)
            activity = load_activity(db, part.id)
            stored.calls += activity.calls
            stored.results += activity.results
            stored.messages += activity.messages
        taken = {request.key for request in self._events[MATCHED]}
        self.found = match_events(parts[0], self._events[UNMATCHED], logs, taken)
        # Other logs are left out of some reports, which must still show what was imported.
        self._activity = unlogged_activity(parts[0], stored, [log for log in logs if log.is_usual]).records()
        self._lost_activity = len(self._activity) < len(stored.records())

    def store(self, writer: Writer, found: dict[int, Match]) -> None:
        """`found` also has the matches of this file's copies."""
        events, file = self._events[UNMATCHED], self._parts[0].file
        if not (self._lost_activity or any(request.key in found for request in events)):
            return
        in_own_log = {key for key, match in self.found.items() if match.is_own and match.log.is_usual}
        if len(in_own_log) == len(events) and not (self._activity or self._events[MATCHED]):
            writer.remove_files([file])
            return
        matched: list[Record] = [*self._events[MATCHED]]
        unmatched: list[Record] = []
        for request in events:
            if (match := self.found.get(request.key)) and match.is_own:
                matched.append(match.logged)
            elif match := match or found.get(request.key):
                # The log holds a copy, so this file may have the better claim to the request.
                matched.append(request_of(match.logged, request))
            else:
                unmatched.append(request)
        (matched or unmatched).extend(self._activity)
        writer.remove([part.id for part in self._parts])
        for part, records in ((MATCHED, matched), (UNMATCHED, unmatched)):
            writer.add(file, PARSER, pack(part, records, writer.bands).segments)
