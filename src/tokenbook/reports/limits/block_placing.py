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

User = tuple[str, ...]  # Whose blocks they are: the values of `blocks_by`.
Busy = dict[User, set[int]]  # The starts of the quarter hours with usage.


def blocks_by(books: Books) -> tuple[str, ...]:
    return ("source", "account", "person") if books.team else ("source", "account")


def block_starts(books: Books, query: Query, reach: int | None) -> dict[User, list[int]]:
    """Those of the blocks with usage in the query's range. Only its filters on their users apply."""
    users = {name: kept for name, kept in query.where.items() if name in blocks_by(books)}
    busy: Busy = defaultdict(set)
    _add_busy(books, busy, Query(query.start, query.end, where=users))
    firsts = {user: min(times) for user, times in busy.items()}
    if query.start is not None:
        _look_back(books, busy, firsts, query.start, reach)
    return {user: [s for s in _starts(busy[user]) if s + BLOCK_MS > first] for user, first in firsts.items()}


def _add_busy(books: Books, busy: Busy, query: Query) -> None:
    for store in books.stores:
        for *user, quarter in store.groups(query._replace(by=(*blocks_by(books), "quarter"))):
            if user[0] != APP:  # An application's calls are paid for one by one, under no five-hour limit.
                busy[tuple(map(str, user))].add(int(quarter) * QUARTER_MS)


def _look_back(books: Books, busy: Busy, firsts: Mapping[User, int], start: int, reach: int | None) -> None:
    """After five idle hours a block starts whatever came before, so that is as far as one must look."""

    def has_pause(user: User) -> bool:
        until_first = [known_from, *sorted(at for at in busy[user] if at <= firsts[user])]
        return any(later - earlier >= BLOCK_MS for earlier, later in pairwise(until_first))

    known_from, step = start, DAY_MS
    while unsettled := [user for user in firsts if not has_pause(user)]:
        if reach is not None and start - known_from >= reach:
            break
        where = dict(zip(blocks_by(books), map(set, zip(*unsettled, strict=True)), strict=True))
        _add_busy(books, busy, Query(known_from - step, known_from, where=where))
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

    def __init__(self, store: UsageStore, by: Sequence[str], starts: Mapping[User, Sequence[int]]) -> None:
        self._store, self._by, self._starts = store, by, starts

    def names(self, *dimensions: str) -> list[tuple[str, ...]]:
        return self._store.names(*dimensions)

    def usage(self, query: Query) -> list[Slice]:
        place, slices = query.by.index(BLOCK), []
        by = ["day" if name == BLOCK else name for name in query.by]
        for user, all_starts in self._starts.items():
            for first in range(0, len(all_starts), _BLOCKS_IN_A_QUERY):
                starts = all_starts[first : first + _BLOCKS_IN_A_QUERY]
                since = max(starts[0], query.start or 0)
                until = min(starts[-1] + BLOCK_MS, query.end or 2**62)
                zone = [(start, day * DAY_MS - start) for day, start in enumerate(starts)]
                where = {**query.where, **{name: [own] for name, own in zip(self._by, user, strict=True)}}
                for usage in self._store.usage(Query(since, until, by, where, zone)):
                    group = list(usage.group)
                    group[place] = starts[int(group[place])]
                    slices.append(Slice(tuple(group), *usage[1:]))
        return slices
