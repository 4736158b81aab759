"""Keeps the ledger's records equal to what the imported files add, also where they have been sent.

A bundle or a team's database keeps all that it was ever told, so a record changes by a higher revision, and
goes by one with no tokens. A revision is a generation and, below it, a rank.
"""

import base64
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from tokenbook.ledger.identity import Seen, counters_rank, merged
from tokenbook.ledger.imports import covering
from tokenbook.ledger.imports.state import CCUSAGE, CONTENT, MATCHED, stamp
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.delivery import Delivery, Part, deliver
from tokenbook.ledger.store.keys import holders_of
from tokenbook.ledger.store.notes import Notes
from tokenbook.ledger.store.segments import describe, load_sightings
from tokenbook.ledger.store.writer import Writer
from tokenbook.sources.exports.ccusage import Series
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.records import Sighting
from tokenbook.usage.times import LATEST_MS
from tokenbook.usage.zstd import zstd

Content = Sequence[Series] | Sequence[Sighting]

_GENERATION = 2**44  # Above any record's tokens.
_UNDONE = 0  # The rank of a record whose file is no longer imported.


def encoded(content: Content) -> str:
    return base64.b64encode(zstd.compress(msgpack.encode(content))).decode()


def decoded(kind: str, text: str | None) -> list[Any] | None:
    """None if it is lost or damaged."""
    type: Any = list[Series] if kind == CCUSAGE else list[Sighting]
    try:
        return list(msgpack.decode(zstd.decompress(base64.b64decode(text or "")), type=type))
    except (ValueError, DecodeError, zstd.ZstdError):
        return None


class Records:
    """For use inside a write transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def renew(self, kind: str, is_undone: Callable[[int], bool] = lambda key: False) -> None:
        """A record that no file accounts for stays, unless it `is_undone`: its file's note may be lost."""
        wanted, end = self._wanted(kind)
        name = f"import:{kind}"
        # A merged backup's copy has that name in a folder.
        mine = list(self._seen(f"machine = '' AND CAST(path AS TEXT) GLOB '*{name}'"))
        for record, segment in sorted(mine, key=counters_rank, reverse=True):
            if is_undone(record.key):
                left = Sighting(record.key, record.at, record.origin, record.model, revision=_UNDONE)
            else:
                left = replace(record, revision=record.revision % _GENERATION)
            wanted.setdefault(record.key, (segment.source, left))
        said = self._said_of(wanted)
        records = {key: (source, _revised(source, one, said[key])) for key, (source, one) in wanted.items()}
        stored = [(record, segment) for record, segment in mine if segment.path == name]
        if records != {record.key: (segment.source, record) for record, segment in stored}:
            self._replace(name, {segment.file for _, segment in stored}, records.values())
        Notes(self._db).remember(MATCHED + kind, stamp(self._db, kind, end))

    def keys(self, kind: str) -> set[int]:
        return set(self._wanted(kind)[0])

    def tokens(self, kind: str) -> int:
        """Of all the files of this kind together."""
        seen = self._seen(f"machine = '' AND path = CAST('import:{kind}' AS BLOB)")
        return sum(record.total for record, _ in seen)

    def _wanted(self, kind: str) -> tuple[dict[int, tuple[str, Sighting]], int]:
        """By key, each record with its source, and with its rank as its revision. Then when they end."""
        if kind != CCUSAGE:
            turns = merged(self._contents(kind))
            return {turn.key: (kind, replace(turn, revision=1)) for turn in turns}, LATEST_MS
        reports = self._contents(kind)
        # Of two machines that imported a report, the one that found more of it in logs is right.
        return {
            rest.key: (source, replace(rest, revision=_GENERATION - 1 - rest.total))
            for source, rest in covering.uncovered(self._db, reports)
        }, covering.end_of(reports)

    def _contents(self, kind: str) -> list[Any]:
        notes = self._db.execute("SELECT value FROM self WHERE name GLOB ?", (f"{CONTENT}{kind} *",))
        return [one for (text,) in notes for one in decoded(kind, text) or ()]

    def _seen(self, condition: str) -> Iterator[Seen]:
        for segment in describe(self._db, condition).values():
            yield from ((record, segment) for record in load_sightings(self._db, segment.id))

    def _said_of(self, keys: Collection[int]) -> defaultdict[int, list[Seen]]:
        said = defaultdict[int, list[Seen]](list)
        for seen in self._seen(f"segments.id IN {id_list(holders_of(self._db, set(keys)))}"):
            said[seen[0].key].append(seen)
        return said

    def _replace(self, name: str, files: Collection[int], records: Collection[tuple[str, Sighting]]) -> None:
        with Writer(self._db) as writer:
            writer.remove_files(files)
            for source in sorted({source for source, _ in records}):
                own = sorted((one for of, one in records if of == source), key=lambda one: (one.at, one.key))
                if deliver(writer, Delivery(source, name, [Part(name, own, retired=True)])):
                    raise TokenbookError(
                        "The files add up to over 10^12 tokens for a day or month and model."
                    )


def _revised(source: str, wanted: Sighting, said: list[Seen]) -> Sighting:
    """With the lowest revision that outranks this machine's earlier word, and another machine's undoing."""
    rank = wanted.revision
    rivals = [
        (record, segment)
        for record, segment in said
        if not segment.machine or (record.revision % _GENERATION == _UNDONE and rank != _UNDONE)
    ]
    if not rivals:
        return wanted
    last, segment = max(rivals, key=counters_rank)
    revised = replace(wanted, revision=last.revision // _GENERATION * _GENERATION + rank)
    if revised.revision > last.revision or (revised == last and source == segment.source):
        return revised
    return replace(revised, revision=revised.revision + _GENERATION)
