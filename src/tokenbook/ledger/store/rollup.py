"""Sums requests by quarter hour and by everything that a report groups or prices by."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import attrgetter

from msgspec import Struct, msgpack
from msgspec.structs import astuple

from tokenbook.ledger.store.columns import OF_ORIGIN
from tokenbook.usage.fields import COUNTS
from tokenbook.usage.money import DOLLAR
from tokenbook.usage.query import QUARTER_MS
from tokenbook.usage.records import MAX_COUNT, MAX_DOLLARS, Origin, Sighting
from tokenbook.usage.times import EPOCH, milliseconds

RollupRow = tuple[int | str, ...]  # `columns.ROLLUP`, from `quarter` on.

_names, _counts = attrgetter(*OF_ORIGIN), attrgetter(*COUNTS)
_WITH_SEARCHES = 2**20
_QUARTER = timedelta(milliseconds=QUARTER_MS)
# Whatever fits in this many bits is within its limit.
_COUNT_BITS = MAX_COUNT.bit_length() - 1
_COST_BITS = (MAX_DOLLARS * DOLLAR).bit_length() - 1


class Summary(Struct):
    rows: list[RollupRow]
    events: int
    origins: set[Origin]
    longest_name: int


class _Sum:
    def __init__(self, at: datetime) -> None:
        self.first = self.last = at
        self.prompt = self.events = self.input = self.cache_read = self.cache_write = 0
        self.output = self.reasoning = self.cache_write_1h = self.web_searches = self.cost = 0


def _check(request: Sighting) -> None:
    """A reader can add up numbers that are each within the limit, and what is stored must load again."""
    msgpack.decode(msgpack.encode(request), type=Sighting)


def summarize(events: Iterable[Sighting], bands: Sequence[int]) -> Summary:
    """Raises ValidationError or OverflowError for an impossible counter or cost."""
    sums: dict[tuple[int, Origin, str, str, str, int, int], _Sum] = {}
    quarter, since, until = 0, EPOCH, EPOCH
    group, current = None, _Sum(EPOCH)
    for e in events:
        bits = e.input | e.cache_read | e.cache_write | e.output | e.reasoning | e.cache_write_1h
        if (bits | e.web_searches | e.requests - 1) >> _COUNT_BITS:
            _check(e)
        prompt, at = e.input + e.cache_read + e.cache_write, e.at
        if not (prompt or e.output or e.web_searches):
            if e.cost:
                _check(e)
            continue
        # Most requests fall in the same quarter and group as the one before, which is quicker to test.
        if not since <= at < until:
            quarter = (at - EPOCH) // _QUARTER
            since = EPOCH + quarter * _QUARTER
            until = since + _QUARTER
        band = bisect_left(bands, prompt) if e.single else -1
        if e.web_searches:  # Summed apart, because a search with no known fee leaves its request unpriced.
            band += _WITH_SEARCHES if e.single else -1
        if (own := (quarter, e.origin, e.model, e.provider, e.tier, e.logged, band)) != group:
            group, current = own, sums.get(own) or sums.setdefault(own, _Sum(at))
        if at > current.last:
            current.last = at
        elif at < current.first:
            current.first = at
        if prompt > current.prompt:
            current.prompt = prompt
        current.events += e.requests
        current.input += e.input
        current.cache_read += e.cache_read
        current.cache_write += e.cache_write
        current.output += e.output
        current.reasoning += e.reasoning
        current.cache_write_1h += e.cache_write_1h
        current.web_searches += e.web_searches
        if e.cost:
            current.cost += e.cost
            if e.cost >> _COST_BITS:
                _check(e)
    rows: list[RollupRow] = [
        (
            quarter, *_names(origin), model, provider, tier, logged, band,
            s.prompt if band >= 0 else 0, milliseconds(s.first), milliseconds(s.last), s.events,
            *_counts(s), *divmod(s.cost, DOLLAR),
        )
        for (quarter, origin, model, provider, tier, logged, band), s in sums.items()
    ]  # fmt: skip
    places = {group[1:5] for group in sums}
    origins = {place[0] for place in places}
    longest = max((len(name) for origin, *rest in places for name in (*astuple(origin), *rest)), default=0)
    return Summary(rows, sum(s.events for s in sums.values()), origins, longest)
