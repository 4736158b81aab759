"""This machine's events as rows for a team's database."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from msgspec import json, msgpack
from xxhash import xxh32_intdigest

from tokenbook.ledger.identity import Segment
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.resolver import Outcome, Resolver
from tokenbook.team.databases import sql
from tokenbook.team.databases.database import Batch, Pusher
from tokenbook.team.own import Own
from tokenbook.usage.records import Origin
from tokenbook.usage.times import LATEST_MS, milliseconds

ROWS = 20_000  # A batch is closed once it has this many.
_MAX_REVISION = 2**63 - 1

_encode = msgpack.Encoder().encode


class Batcher:
    def __init__(self, own: Own, pusher: Pusher) -> None:
        self._own = own
        self._pusher = pusher.person, pusher.machine

    def batches(self, segments: Collection[int]) -> Iterator[tuple[Batch, list[tuple[Segment, bytes]]]]:
        """Oldest first. Each comes with the segments that it completes, and their keys as JSON."""
        view = self._own.view
        parsers = dict(view.db.execute("SELECT id, parser FROM segments"))
        labels: dict[tuple[str, ...], int] = {}
        rows: list[tuple[int, ...]] = []
        carried = []
        for outcome in Resolver(view.db, self._own.hidden).outcomes(segments):
            rows += self._rows(outcome, parsers, labels)
            # History is not read again by a newer parser, so none of it is ever withdrawn.
            keys = [] if outcome.segment.retired else [event.key for event in outcome.events]
            carried.append((outcome.segment, json.encode(keys)))
            if len(rows) >= ROWS:
                yield Batch(list(labels), rows), carried
                labels, rows, carried = {}, [], []
        if carried:
            yield Batch(list(labels), rows), carried

    def withdrawals(self, misread: Iterable[tuple[int, bytes]]) -> Iterator[Batch]:
        """Empty sightings for what newer parsers no longer find, given their versions and the old keys."""
        elsewhere = id_list(self._own.view.segments_elsewhere())
        select = "SELECT value FROM json_each(?) WHERE " + " AND ".join(
            f"NOT EXISTS (SELECT 1 FROM {table} held WHERE held.key = value AND segment NOT IN {elsewhere})"
            for table in ("keys", "repeated_keys")
        )
        gone = {
            key: parser
            for parser, keys in misread
            for (key,) in self._own.view.db.execute(select, (keys.decode(),))
        }
        nothing = (0,) * (len(sql.NUMBERS) - sql.NUMBERS.index("parser"))
        # Dated after every real sighting, so that none loses its time to this one.
        rows = (
            (key, _digest((self._pusher, parser)), LATEST_MS, 1, 0, 0, parser, *nothing)
            for key, parser in gone.items()
        )
        while batch := list(islice(rows, ROWS)):
            yield Batch([("",) * len(sql.LABELS)], batch)

    def _rows(
        self, outcome: Outcome, parsers: dict[int, int], labels: dict[tuple[str, ...], int]
    ) -> Iterator[tuple[int, ...]]:
        segment, portable = outcome.segment, self._own.portable
        newest = {
            verdict.event.key: max(map(parsers.__getitem__, verdict.holders)) for verdict in outcome.verdicts
        }
        known: dict[tuple[Origin, str, str, str], tuple[int, int]] = {}
        for e in outcome.events:
            if (found := known.get(names := (e.origin, e.model, e.provider, e.tier))) is None:
                origin = e.origin
                label = (
                    segment.source, portable.text(origin.session),
                    *portable.place(origin.directory, origin.repository),
                    *map(portable.text, (origin.branch, origin.subagent, e.model, e.provider, e.tier)),
                )  # fmt: skip
                found = known[names] = labels.setdefault(label, len(labels)), _digest((self._pusher, label))
            at, copy = milliseconds(e.at), +e.copy
            said = (
                min(e.revision, _MAX_REVISION), newest.get(e.key, segment.parser), e.logged, +e.single,
                e.cost, e.input, e.cache_read, e.cache_write, e.output, e.reasoning, e.cache_write_1h,
            )  # fmt: skip
            yield e.key, _digest((found[1], at, copy, said)), at, copy, segment.ended, *said, found[0]


def _digest(facts: object) -> int:
    return xxh32_intdigest(_encode(facts)) - 2**31
