"""Which segments can stand in for another's tool calls, results, messages and readings.

Hundreds of logs can hold the same records, so a set of segments is a whole number with a bit for each, and
no step looks at every pair.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import accumulate
from operator import or_

from tokenbook.ledger.identity import Claim, Segment, record_claim
from tokenbook.usage.records import Message, Quota, Record, ToolCall, ToolResult


class Offers:
    """What some segments hold of each record. Each entry is a set of segments that hold the same."""

    def __init__(self, holdings: Iterable[tuple[int, Segment, list[Record]]]) -> None:
        self._claims: defaultdict[Hashable, dict[Claim, int]] = defaultdict(dict)
        self._extents: defaultdict[Hashable, dict[int, int]] = defaultdict(dict)
        self._ranked: dict[Hashable, tuple[list[Claim], list[int], dict[Claim, int]]] = {}
        for holders, segment, records in holdings:
            best: dict[Hashable, tuple[Claim, int]] = {}
            for _, name, claim, extent in _facts(records, segment):
                earlier = best.get(name)
                best[name] = (min(claim, earlier[0]), max(extent, earlier[1])) if earlier else (claim, extent)
            for name, (claim, extent) in best.items():
                claims, extents = self._claims[name], self._extents[name]
                claims[claim] = claims.get(claim, 0) | holders
                extents[extent] = extents.get(extent, 0) | holders

    def covers(self, records: list[Record], segment: Segment, among: int) -> Iterator[tuple[Record, int]]:
        """One covers a record if it holds as much, and no other time or origin would win in its absence."""
        for record, name, claim, extent in _facts(records, segment):
            claims, before, alike = self._ranked.get(name) or self._rank(name)
            covers = 0
            for held, holders in self._extents[name].items():
                covers |= holders & among if held >= extent else 0
            later = before[-1] & ~before[bisect_right(claims, claim)]
            if rivals := later & among & ~alike.get((claim[0], claim[-1]), 0):
                covers &= before[bisect_left(before, 1, key=rivals.__and__) - 1]
            yield record, covers

    def _rank(self, name: Hashable) -> tuple[list[Claim], list[int], dict[Claim, int]]:
        """The claims in order, who comes before each, and who claims each time and origin."""
        ranked = sorted(self._claims.pop(name).items())
        alike: defaultdict[Claim, int] = defaultdict(int)
        for claim, holders in ranked:
            alike[claim[0], claim[-1]] |= holders
        before = list(accumulate((holders for _, holders in ranked), or_, initial=0))
        return self._ranked.setdefault(name, ([claim for claim, _ in ranked], before, alike))


def _facts(records: list[Record], segment: Segment) -> Iterator[tuple[Record, Hashable, Claim, int]]:
    """Each record, what names it among its copies, its claim to be the original, and how complete it is."""
    for record in records:
        if isinstance(record, ToolCall):
            yield record, ("call", record.id), record_claim(record, segment), 0
        elif isinstance(record, ToolResult):
            yield record, ("result", record.id), (record.at,), (None, False, True).index(record.failed)
        elif isinstance(record, Message):
            yield record, ("message", record.id), record_claim(record, segment), record.length
        elif isinstance(record, Quota):
            yield record, record, (record.at,), 0
