"""This machine's requests as rows for a team's database."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import islice
from operator import attrgetter, itemgetter

from msgspec import json, msgpack
from msgspec.structs import asdict
from xxhash import xxh32_intdigest

from tokenbook.ledger.identity import Segment
from tokenbook.ledger.sharing.own import Own
from tokenbook.team.databases import sql
from tokenbook.team.databases.choice import Choice
from tokenbook.team.databases.database import Batch, Pusher
from tokenbook.team.databases.tariffs import Tariffs
from tokenbook.team.portable import Portable
from tokenbook.usage.fields import COUNTS, PRICED_BY
from tokenbook.usage.records import Origin, Sighting
from tokenbook.usage.times import LATEST_MS, milliseconds

ROWS = 20_000  # A batch is closed once it has this many.
_MAX_REVISION = 2**63 - 1

_counts = attrgetter(*COUNTS, "requests")
_rate = itemgetter(*map(sql.LABELS.index, sql.RATE))
_encode = msgpack.Encoder().encode


class Batcher:
    def __init__(self, own: Own, pusher: Pusher, choice: Choice, tariffs: Tariffs) -> None:
        self._own, self._tariffs = own, tariffs
        self._is_held_back = cache(lambda *where: choice.holds_back(*own.projects.of("", *where)))
        self.portable = Portable(own.projects)
        self._excludes = bool(choice.excluded)
        self._pusher = pusher.person, pusher.machine

    def place(self, directory: str, session: str) -> tuple[str, ...]:
        """How a working directory is sent."""
        return () if self._is_held_back(directory, session) else self.portable.place(directory, session)

    def batches(self, segments: Collection[int]) -> Iterator[tuple[Batch, list[tuple[Segment, bytes]]]]:
        """Oldest first. Each comes with the segments that it completes, and their keys as JSON."""
        labels: dict[tuple[str, ...], int] = {}
        rows: list[tuple[int, ...]] = []
        carried = []
        for segment, owned, newest in self._own.requests(segments):
            if self._excludes:
                owned = [r for r in owned if not self._is_held_back(r.origin.directory, r.origin.session)]
            rows += self._rows(segment, owned, newest, labels)
            # History is not read again by a newer parser, so none of it is ever withdrawn.
            keys = [] if segment.retired else [request.key for request in owned]
            carried.append((segment, json.encode(keys)))
            if len(rows) >= ROWS:
                yield self._batch(list(labels), rows), carried
                labels, rows, carried = {}, [], []
        if carried:
            yield self._batch(list(labels), rows), carried

    def withdrawals(self, misread: Iterable[tuple[int, bytes]]) -> Iterator[Batch]:
        """Empty sightings for what newer parsers no longer find, given their versions and the old keys."""
        gone = {key: parser for parser, keys in misread for key in self._own.lacking(keys)}
        nothing = (0,) * (len(sql.NUMBERS) - sql.NUMBERS.index("parser"))
        # Dated after every real sighting, so that none loses its time to this one.
        rows = (
            (key, _digest((self._pusher, parser)), LATEST_MS, 1, 0, 0, parser, *nothing)
            for key, parser in gone.items()
        )
        while batch := list(islice(rows, ROWS)):
            yield Batch([("",) * len(sql.LABELS)], batch)

    def _batch(self, labels: list[tuple[str, ...]], rows: list[tuple[int, ...]]) -> Batch:
        return Batch(labels, rows, list({self._tariffs.of(*_rate(label)).rows for label in labels}))

    def _rows(
        self,
        segment: Segment,
        owned: list[Sighting],
        newest: dict[int, int],
        labels: dict[tuple[str, ...], int],
    ) -> Iterator[tuple[int, ...]]:
        known: dict[tuple[Origin, str, str, str], tuple[int, int]] = {}
        for e in owned:
            if (found := known.get(names := (e.origin, e.model, e.provider, e.tier))) is None:
                label = self._label(segment, e)
                said_of = _digest((self._pusher, label[:-1]))  # New prices make no new sighting.
                found = known[names] = labels.setdefault(label, len(labels)), said_of
            at, copy = milliseconds(e.at), e.doubt
            said = (
                min(e.revision, _MAX_REVISION), newest.get(e.key, segment.parser), e.logged, +e.single,
                e.cost, *_counts(e),
            )  # fmt: skip
            yield e.key, _digest((found[1], at, copy, said)), at, copy, segment.ended, *said, found[0]

    def _label(self, segment: Segment, request: Sighting) -> tuple[str, ...]:
        origin = self.portable.origin(request.origin)
        names = {
            "source": segment.source,
            "account": self.portable.text(segment.account),
            **asdict(origin),
            "project": origin.directory,
        }
        names |= {name: self.portable.text(getattr(request, name)) for name in PRICED_BY}
        names["tariff"] = self._tariffs.of(*(names[name] for name in sql.RATE)).name
        return tuple(names[name] for name in sql.LABELS)


def _digest(facts: object) -> int:
    return xxh32_intdigest(_encode(facts)) - 2**31
