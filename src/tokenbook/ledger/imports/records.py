"""Keeps the ledger's records equal to what the imported files add, also where they have been sent.

A bundle or a team's database keeps all that it was ever told, so a record changes by a higher revision, and
goes by one with no tokens. A revision is a generation and, below it, a rank.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec.structs import replace

from tokenbook.ledger.changing import RECOVERED_FROM
from tokenbook.ledger.identity import Seen, counters_rank, merged
from tokenbook.ledger.imports import covering
from tokenbook.ledger.imports.carrying import carried, carriers, decoded, report_id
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

_GENERATION = 2**44  # Above any record's tokens.
_UNDONE = 0  # The rank of a record whose file is no longer imported.


class Records:
    """For use inside a write transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def renew(
        self, kind: str, is_undone: Callable[[int], bool] = lambda key: False, forgotten: Collection[int] = ()
    ) -> None:
        """A record that no file accounts for stays, unless it `is_undone`: its file's note may be lost.

        One that is `forgotten` leaves no trace, so it counts again if a bundle brings it back.
        """
        wanted, end = self._wanted(kind)
        reports = {report_id(record) for _, record in wanted.values()} - {None}
        name = f"import:{kind}"
        # A merged backup's copy has that name in a folder.
        mine = list(self._seen(f"machine = '' AND CAST(path AS TEXT) GLOB '*{name}'"))
        for record, segment in sorted(mine, key=counters_rank, reverse=True):
            if record.key in forgotten:
                continue
            if is_undone(record.key) or report_id(record) in reports:  # Another --source has other carriers.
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

    def recovered(self) -> dict[str, list[Series]]:
        """By id, the last word on each report that this machine's bundles have brought back."""
        brought = self._seen(f"machine = '' AND CAST(path AS TEXT) GLOB '{RECOVERED_FROM}*' AND NOT damaged")
        ids = {record.key: id for record, _ in brought if (id := report_id(record))}
        said, reports = self._said_of(ids), defaultdict[str, list[Sighting]](list)
        for key, id in ids.items():
            reports[id].append(max((seen for seen in said[key] if not seen[1].machine), key=counters_rank)[0])
        return {id: carried(records) for id, records in reports.items()}

    def _wanted(self, kind: str) -> tuple[dict[int, tuple[str, Sighting]], int]:
        """By key, each record with its source, and with its rank as its revision. Then when they end."""
        files = self._contents(kind)
        contents = [one for content in files.values() for one in content]
        if kind != CCUSAGE:
            turns = merged(contents)
            return {turn.key: (kind, replace(turn, revision=1)) for turn in turns}, LATEST_MS
        # Of two machines that imported a report, the one that found more of it in logs is right.
        records = [
            (source, replace(rest, revision=_GENERATION - 1 - rest.total))
            for source, rest in covering.uncovered(self._db, contents)
        ]
        records += [carrier for id, report in files.items() for carrier in carriers(id, report)]
        return {record.key: (source, record) for source, record in records}, covering.end_of(contents)

    def _contents(self, kind: str) -> dict[str, list[Any]]:
        """By the file's id."""
        notes = self._db.execute("SELECT name, value FROM self WHERE name GLOB ?", (f"{CONTENT}{kind} *",))
        return {name.split()[-1]: decoded(kind, text) or [] for name, text in notes}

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
