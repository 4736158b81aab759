"""Where each agent's five-hour blocks lie, and sums of usage by them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from tokenbook.reports.engine.books import Books
from tokenbook.usage.fields import APP
from tokenbook.usage.query import DAY_MS, HOUR_MS, QUARTER_MS, Query, Slice, UsageStore

BLOCK_MS = 5 * HOUR_MS
BLOCK = "block"
_BLOCKS_IN_A_QUERY = 500

Busy = dict[str, set[int]]  # By source, the starts of the quarter hours with usage.


def block_starts(books: Books, query: Query, reach: int | None) -> dict[str, list[int]]:
    """By source, those of the blocks with usage in the query's range. Only its filter on sources applies."""
    sources = {name: kept for name, kept in query.where.items() if name == "source"}
    busy: Busy = defaultdict(set)
    _add_busy(books, busy, Query(query.start, query.end, where=sources))
    firsts = {source: min(times) for source, times in busy.items()}
    if query.start is not None:
        _look_back(books, busy, firsts, query.start, reach)
    return {
        source: [start for start in _starts(times) if start + BLOCK_MS > firsts[source]]
        for source, times in busy.items()
    }


def _add_busy(books: Books, busy: Busy, query: Query) -> None:
    for store in books.stores:
        for source, quarter in store.groups(query._replace(by=("source", "quarter"))):
            if source != APP:  # An application's calls are paid for one by one, under no five-hour limit.
                busy[str(source)].add(int(quarter) * QUARTER_MS)


def _look_back(books: Books, busy: Busy, firsts: Mapping[str, int], start: int, reach: int | None) -> None:
    """After five idle hours a block starts whatever came before, so that is as far as one must look."""

    def has_pause(source: str) -> bool:
        until_first = [known_from, *sorted(at for at in busy[source] if at <= firsts[source])]
        return any(later - earlier >= BLOCK_MS for earlier, later in pairwise(until_first))

    known_from, step = start, DAY_MS
    while unsettled := [source for source in busy if not has_pause(source)]:
        if reach is not None and start - known_from >= reach:
            break
        _add_busy(books, busy, Query(known_from - step, known_from, where={"source": unsettled}))
        known_from, step = known_from - step, step * 2


def _starts(times: Iterable[int]) -> list[int]:
    starts: list[int] = []
    for at in sorted(times):
        if not starts or at >= starts[-1] + BLOCK_MS:
            starts.append(at // HOUR_MS * HOUR_MS)
    return starts


class ByBlock(UsageStore):
    """A store that also groups by BLOCK, the start of a request's block.

    It asks for days in a made-up time zone whose clocks jump to the next midnight as each block starts. So
    any store adds up whole blocks itself, which is several times quicker than fetching their quarter hours.
    """

    def __init__(self, store: UsageStore, starts: Mapping[str, Sequence[int]]) -> None:
        self._store, self._starts = store, starts

    def names(self, *dimensions: str) -> list[tuple[str, ...]]:
        return self._store.names(*dimensions)

    def usage(self, query: Query) -> list[Slice]:
        place, slices = query.by.index(BLOCK), []
        by = ["day" if name == BLOCK else name for name in query.by]
        for source, all_starts in self._starts.items():
            for first in range(0, len(all_starts), _BLOCKS_IN_A_QUERY):
                starts = all_starts[first : first + _BLOCKS_IN_A_QUERY]
                since = max(starts[0], query.start or 0)
                until = min(starts[-1] + BLOCK_MS, query.end or 2**62)
                zone = [(start, day * DAY_MS - start) for day, start in enumerate(starts)]
                where = {**query.where, "source": [source]}
                for usage in self._store.usage(Query(since, until, by, where, zone)):
                    group = list(usage.group)
                    group[place] = starts[int(group[place])]
                    slices.append(Slice(tuple(group), *usage[1:]))
        return slices
