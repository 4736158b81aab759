"""A segment is a run of one file's records, stored as two compressed blobs.

A row for each record would make the one writer the slowest part of a first run, and the file five times
as large. Reports read the rollup, so blobs are opened only for detail and where copies meet.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple, TypeVar

import zstandard
from msgspec import DecodeError, Struct, ValidationError, json, msgpack

from tokenbook.ledger.database import DamagedSegmentError
from tokenbook.ledger.identity import Segment, merged
from tokenbook.ledger.rollup import RollupRow, milliseconds, summarize
from tokenbook.usage.records import (
    Message,
    Origin,
    Quota,
    Record,
    Sighting,
    ToolCall,
    ToolResult,
    identity,
)

RECORDS = 8192
EARLIEST, LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)

Stored = TypeVar("Stored")


class Activity(Struct, array_like=True):
    calls: list[ToolCall] = []
    results: list[ToolResult] = []
    messages: list[Message] = []
    quotas: list[Quota] = []

    def records(self) -> list[Record]:
        return [*self.calls, *self.results, *self.messages, *self.quotas]


class Packed(Struct, array_like=True):
    """A segment with everything worked out that needs no database."""

    part: str
    first: int
    last: int
    counts: tuple[int, int, int, int]  # Events, tool calls, messages, quota readings.
    sightings: bytes
    activity: bytes
    keys: bytes  # A JSON array, which SQLite can insert in one statement.
    rollup: list[RollupRow]  # As if no other segment held any of its events.
    origins: set[Origin]

    def records(self) -> list[Record]:
        activity = _ACTIVITY.decode(zstandard.decompress(self.activity))
        return [*_SIGHTINGS.decode(zstandard.decompress(self.sightings)), *activity.records()]


class Packing(NamedTuple):
    segments: Iterator[Packed]
    refused: list[Record]  # Filled as `segments` is read: records with an impossible time or counter.


_SIGHTINGS = msgpack.Decoder(list[Sighting])
_ACTIVITY = msgpack.Decoder(Activity)
_at = attrgetter("at")


def pack(part: str, records: Iterable[Record], bands: Sequence[int]) -> Packing:
    def segments(records: Iterator[Record]) -> Iterator[Packed]:
        while batch := list(islice(records, RECORDS)):
            try:
                yield _pack(part, batch, bands)
            except (ValidationError, OverflowError, TypeError, UnicodeError):
                valid: list[Record] = []
                for record in batch:
                    (valid if _is_valid(record) else refused).append(record)
                if valid:
                    yield _pack(part, valid, bands)

    refused: list[Record] = []
    return Packing(segments(iter(records)), refused)


def _pack(part: str, records: list[Record], bands: Sequence[int]) -> Packed:
    times = list(map(_at, records))
    first, last = min(times), max(times)
    if first < EARLIEST or last >= LATEST:
        raise OverflowError
    sightings = [record for record in records if type(record) is Sighting]
    activity = Activity(
        [record for record in records if type(record) is ToolCall],
        [record for record in records if type(record) is ToolResult],
        [record for record in records if type(record) is Message],
        [record for record in records if type(record) is Quota],
    )
    if len({sighting.key for sighting in sightings}) < len(sightings):
        sightings = merged(sightings)
    encoded = msgpack.encode(sightings)
    _SIGHTINGS.decode(encoded)  # What is stored must load again.
    rollup, events = summarize(sightings, bands)
    compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
    return Packed(
        part,
        milliseconds(first),
        milliseconds(last),
        (
            events,
            len(activity.calls),
            len({message.id for message in activity.messages}),
            len(activity.quotas),
        ),
        compress(encoded),
        compress(msgpack.encode(activity)),
        keys_of(sightings, activity),
        rollup,
        {record.origin for record in chain[Sighting | ToolCall](sightings, activity.calls[:1])},
    )


def _is_valid(record: Record) -> bool:
    try:
        return EARLIEST <= msgpack.decode(msgpack.encode(record), type=type(record)).at < LATEST
    except (ValidationError, OverflowError, TypeError, UnicodeError):
        return False


def keys_of(sightings: list[Sighting], activity: Activity) -> bytes:
    """Copies find each other by their events, or, having none in common, by how they begin."""
    keys = [sighting.key for sighting in sightings]
    keys += [identity(f"call {call.id}") for call in activity.calls[:1]]
    keys += [identity(f"message {message.id}") for message in activity.messages[:1]]
    return json.encode(keys)


def describe(db: sqlite3.Connection, condition: str) -> dict[int, Segment]:
    rows = db.execute(
        "SELECT segments.id, file, part, source, machine, parser, retired, first, last, coalesce(ended, last),"
        f" path FROM segments JOIN files ON files.id = file WHERE {condition} ORDER BY first, segments.id"
    )
    return {row[0]: Segment._make((*row[:-1], os.fsdecode(row[-1]))) for row in rows}


def load_sightings(db: sqlite3.Connection, segment: int) -> list[Sighting]:
    return _load(db, segment, "sightings", _SIGHTINGS) or []


def load_activity(db: sqlite3.Connection, segment: int) -> Activity:
    return _load(db, segment, "activity", _ACTIVITY) or Activity()


def _load(
    db: sqlite3.Connection, segment: int, column: str, decoder: msgpack.Decoder[Stored]
) -> Stored | None:
    select = f"SELECT damaged, {column} FROM segments LEFT JOIN contents ON segment = id WHERE id = ?"
    set_aside, blob = db.execute(select, (segment,)).fetchone()
    try:
        return None if set_aside else decoder.decode(zstandard.decompress(blob))
    except (zstandard.ZstdError, DecodeError, TypeError, MemoryError) as error:
        raise DamagedSegmentError(segment) from error
