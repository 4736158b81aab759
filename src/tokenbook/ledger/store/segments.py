"""A segment is a run of one file's records, stored as two compressed blobs.

A row for each record would make the one writer the slowest part of a first run, and the file five times
as large. Reports read the rollup, so blobs are opened only for detail and where copies meet.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from msgspec import DecodeError, Raw, Struct, ValidationError, json, msgpack, structs

from tokenbook.ledger.errors import DamagedRowError
from tokenbook.ledger.identity import Segment, merged
from tokenbook.ledger.store.flaws import Flaw
from tokenbook.ledger.store.rollup import RollupRow, summarize
from tokenbook.usage.records import (
    MAX_NAME,
    Message,
    Origin,
    Quota,
    Record,
    Sighting,
    ToolCall,
    ToolResult,
    identity,
)
from tokenbook.usage.times import EARLIEST, LATEST, milliseconds
from tokenbook.usage.zstd import zstd

RECORDS = 8192

END_OF_FILE = "(SELECT max(live.last) FROM segments live WHERE live.file = {} AND live.retired = 0)"

Stored = TypeVar("Stored")
Named = TypeVar("Named", bound=Struct)


class Activity(Struct, array_like=True):
    calls: list[ToolCall] = []
    results: list[ToolResult] = []
    messages: list[Message] = []
    quotas: list[Quota] = []

    def records(self) -> list[Record]:
        return [*self.calls, *self.results, *self.messages, *self.quotas]


class _Readings(Struct, array_like=True):
    """An Activity, with all but its quotas left undecoded."""

    calls: Raw
    results: Raw
    messages: Raw
    quotas: list[Quota]


class Packed(Struct, array_like=True):
    """A segment with everything worked out that needs no database."""

    part: str
    first: int
    last: int
    counts: tuple[int, int, int, int]  # Requests, tool calls, messages, quota readings.
    sightings: bytes
    activity: bytes
    keys: bytes  # A JSON array, which SQLite can insert in one statement.
    rollup: list[RollupRow]  # As if no other segment held any of its requests.
    origins: set[Origin]

    def records(self) -> list[Record]:
        activity = _ACTIVITY.decode(zstd.decompress(self.activity))
        return [*_SIGHTINGS.decode(zstd.decompress(self.sightings)), *activity.records()]


class Findings(Struct, array_like=True):
    """What a read found, beside its segments. A stored part that is in neither set has changed or gone."""

    kept: set[str] = set()  # Parts whose stored records stand.
    replaced: set[str] = set()  # Parts that were read again although the log still holds all they held.
    flaws: dict[str, Flaw] = {}
    cursor: bytes = b""
    failure: str | None = None


class Packing(NamedTuple):
    segments: Iterator[Packed]
    refused: list[Record]  # Filled as `segments` is read: records with an impossible time or counter.


_SIGHTINGS = msgpack.Decoder(list[Sighting])
_ACTIVITY = msgpack.Decoder(Activity)
_READINGS = msgpack.Decoder(_Readings)
_encode = msgpack.Encoder().encode
_COMPRESSOR = zstd.ZstdCompressor(
    options={zstd.CompressionParameter.compression_level: -1, zstd.CompressionParameter.checksum_flag: 1}
)


def pack(part: str, records: Iterable[Record], bands: Sequence[int]) -> Packing:
    def segments(records: Iterator[Record]) -> Iterator[Packed]:
        while batch := list(islice(records, RECORDS)):
            try:
                yield _pack(part, batch, bands)
            except (ValidationError, OverflowError, TypeError, UnicodeError):
                valid: list[Record] = []
                for record in batch:
                    (valid if _is_valid(record) else refused).append(_with_short_names(record))
                if valid:
                    yield _pack(part, valid, bands)

    refused: list[Record] = []
    return Packing(segments(iter(records)), refused)


def _pack(part: str, records: list[Record], bands: Sequence[int]) -> Packed:
    sightings: list[Sighting] = []
    activity = Activity()
    lists: dict[type, list[Any]] = {
        Sighting: sightings, ToolCall: activity.calls, ToolResult: activity.results,
        Message: activity.messages, Quota: activity.quotas,
    }  # fmt: skip
    for record in records:
        lists[type(record)].append(record)
    times = sorted([record.at for record in records])  # Quicker than min and max, being nearly in order.
    if times[0] < EARLIEST or times[-1] >= LATEST:
        raise OverflowError
    keys = {sighting.key for sighting in sightings}
    if len(keys) < len(sightings):
        sightings = merged(sightings)
    sums = summarize(sightings, bands)
    if sums.longest_name > MAX_NAME:  # Reports take names apart, some in quadratic time.
        raise OverflowError
    messages = len({message.id for message in activity.messages})
    return Packed(
        part,
        milliseconds(times[0]),
        milliseconds(times[-1]),
        (sums.events, len(activity.calls), messages, len(activity.quotas)),
        _compress(sightings),
        _compress(activity),
        json.encode(keys | _anchors(activity)),
        sums.rows,
        sums.origins,
    )


def _compress(records: object) -> bytes:
    return _COMPRESSOR.compress(_encode(records), zstd.ZstdCompressor.FLUSH_FRAME)


def _is_valid(record: Record) -> bool:
    try:
        return EARLIEST <= msgpack.decode(msgpack.encode(record), type=type(record)).at < LATEST
    except (ValidationError, OverflowError, TypeError, UnicodeError):
        return False


def _with_short_names(value: Named) -> Named:
    short = {
        field: _with_short_names(held) if isinstance(held, Origin) else held[:MAX_NAME]
        for field, held in structs.asdict(value).items()
        if isinstance(held, Origin | str) and field != "id"
    }
    return structs.replace(value, **short)


def _anchors(activity: Activity) -> set[int]:
    """Keys for how a segment begins, by which copies that have no request in common find each other."""
    ids = [call.id for call in activity.calls[:1]] + [message.id for message in activity.messages[:1]]
    return {identity("activity", id) for id in ids}


def indexed_keys(db: sqlite3.Connection, segment: int) -> set[int]:
    """What the key index holds for a segment."""
    return _anchors(load_activity(db, segment)).union(s.key for s in load_sightings(db, segment))


def describe(db: sqlite3.Connection, condition: str) -> dict[int, Segment]:
    """By id, oldest first. The condition is SQL over `segments` and `files`."""
    rows = db.execute(
        "SELECT segments.id, file, part, source, machine, parser, retired, first, last,"
        f" coalesce({END_OF_FILE.format('files.id')}, last), account, path"
        f" FROM segments JOIN files ON files.id = file WHERE {condition} ORDER BY first, segments.id"
    )
    return {row[0]: Segment._make((*row[:-1], os.fsdecode(row[-1]))) for row in rows}


def load_sightings(db: sqlite3.Connection, segment: int) -> list[Sighting]:
    return _load(db, segment, "sightings", _SIGHTINGS) or []


def load_activity(db: sqlite3.Connection, segment: int) -> Activity:
    return _load(db, segment, "activity", _ACTIVITY) or Activity()


def load_records(db: sqlite3.Connection, segment: int) -> list[Record]:
    return [*load_sightings(db, segment), *load_activity(db, segment).records()]


def load_quotas(db: sqlite3.Connection, segment: int) -> list[Quota]:
    return readings.quotas if (readings := _load(db, segment, "activity", _READINGS)) else []


def _load(
    db: sqlite3.Connection, segment: int, column: str, decoder: msgpack.Decoder[Stored]
) -> Stored | None:
    select = f"SELECT damaged, {column} FROM segments LEFT JOIN contents ON segment = id WHERE id = ?"
    set_aside, blob = db.execute(select, (segment,)).fetchone()
    try:
        return None if set_aside else decoder.decode(zstd.decompress(blob))
    except (zstd.ZstdError, DecodeError, TypeError, MemoryError) as error:
        raise DamagedRowError(f"segment {segment} of the ledger is damaged") from error
