"""Sums of labelled calls. A million calls allow few steps of Python for each, so the work is by column."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import compress, repeat
from operator import add, itemgetter, mul
from typing import Any, NamedTuple, TypeVar

from tokenbook.capture.packs import Run, numbers
from tokenbook.capture.rows import TOKEN_COUNTERS
from tokenbook.capture.sums import ADDED, QUARTER_US, Sum
from tokenbook.pricing import Prices
from tokenbook.reports.engine.call_costs import as_slice
from tokenbook.usage.query import DAY_MS, QUARTER_MS

T = TypeVar("T", bound=Hashable)
_PROBE = 10**6
_PROVIDER_AND_MODEL = slice(1, 3)  # Within a run's key.
# Among groups that cost the same, tokens decide, and then calls. These are picodollars, far below any price.
_TIE_BREAKS = {**dict.fromkeys(TOKEN_COUNTERS, 1e-3), "events": 1e-9}


def _places(keys: Iterable[T]) -> dict[T, list[int]]:
    places: dict[T, list[int]] = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return places


def _picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    return itemgetter(*keys) if len(keys) > 1 else lambda source: [source[key] for key in keys]


class _Shared(dict[str, str]):
    """Makes a few thousand objects of a million values. Those are quick to look up."""

    def __missing__(self, text: str) -> str:
        return self.setdefault(text, text)


def _with(usage: Sum, counters: Mapping[str, Any]) -> Sum:
    return usage._replace(**counters)


class Table(NamedTuple):
    """Like calls, with a row for each."""

    like: Sum  # Its counters are 0. Its time and its prompt give the rates.
    size: int
    ones: Sequence[str]  # Counters that are 1 in every row.
    columns: Mapping[str, Sequence[int]]
    labels: Mapping[str, Sequence[str]]

    def take(self, places: Sequence[int]) -> "Table":
        if len(places) == self.size:
            return self
        pick = _picker(places)
        columns = {name: pick(column) for name, column in self.columns.items()}
        labels = {name: pick(column) for name, column in self.labels.items()}
        return Table(self.like, len(places), self.ones, columns, labels)

    def where(self, tests: Iterable[object]) -> "Table":
        return self.take(list(compress(range(self.size), tests)))

    def keys(self, by: Sequence[str]) -> Iterable[Any]:
        """Each row's values for these labels or fields. For one name the bare value, which is far quicker."""
        columns = [
            self.labels[name] if name in self.labels else repeat(getattr(self.like, name), self.size)
            for name in by
        ]
        return columns[0] if len(by) == 1 else zip(*columns, strict=True)

    def blank(self) -> "Table":
        """One row, with no value for any label."""
        return self._replace(size=1, labels=dict.fromkeys(self.labels, ("",)))

    def total(self) -> Sum:
        sums = {name: sum(column) for name, column in self.columns.items()}
        return _with(self.like, dict.fromkeys(self.ones, self.size) | sums)

    def sums(self, by: Sequence[str]) -> Iterator[tuple[tuple[str, ...], Sum]]:
        row, field = list(self.like), Sum._fields.index
        ones = list(map(field, self.ones))
        columns = [(field(name), column) for name, column in self.columns.items()]
        for key, places in _places(self.keys(by)).items():
            for at in ones:
                row[at] = len(places)
            for at, column in columns:
                row[at] = sum(map(column.__getitem__, places))
            yield (key,) if len(by) == 1 else key, Sum._make(row)

    def weights(self, prices: Prices) -> Iterable[float]:
        """Each row's cost, but for rounding: at one set of rates, every counter adds a fixed amount to it."""

        def cost(counters: Mapping[str, int]) -> int:
            charge = prices.charge(as_slice(_with(self.like, counters), prices))
            return charge.reported + charge.estimated

        base = dict.fromkeys((*self.ones, *self.columns), _PROBE)
        usual = cost(base)
        rates = {
            name: (cost(base | {name: 2 * _PROBE}) - usual) / _PROBE + _TIE_BREAKS.get(name, 0)
            for name in base
        }
        weights: Iterable[float] = repeat(sum(rates[name] for name in self.ones), self.size)
        for name, column in self.columns.items():
            weights = map(add, weights, map(mul, repeat(rates[name]), column))
        return weights


class _Joined:
    """Like runs, end to end. Each is copied as it comes, while it is in the processor's cache."""

    def __init__(self, run: Run, names: Collection[str]) -> None:
        self._sample, self._size = run, 0
        self._bounds: list[int] = []
        self._columns = [bytearray() for _ in run.columns]
        self._labels: dict[str, list[str]] = {name: [] for name in names}

    def add(self, run: Run) -> None:
        self._size += run.size
        self._bounds += run.first_us, run.last_us, run.prompt
        for whole, part in zip(self._columns, run.columns, strict=True):
            whole += part
        for name, lines in self._labels.items():
            lines.append(run.labels.get(name) or "\n" * (run.size - 1))

    def tables(self, within: range, prices: Prices, shared: _Shared) -> Iterator[Table]:
        """The rows that began `within` these times, in a table for each set of rates."""
        run, bounds = self._sample, self._bounds
        first, last = min(bounds[::3]), max(bounds[1::3])
        like = Sum._make((0, *run.key, first, last, max(bounds[2::3]), *repeat(0, len(ADDED))))
        starts, prompts, *counters = map(numbers, self._columns)
        labels = {name: _picker("\n".join(lines).split("\n"))(shared) for name, lines in self._labels.items()}
        table = Table(
            like, self._size, run.ones.split(), dict(zip(run.counters.split(), counters, strict=True)), labels
        )
        splits = _price_splits(like, starts, prompts, prices)
        if first not in within or last not in within:
            splits.append(map(within.__contains__, starts))
        if not splits:
            yield table
        for places in _places(zip(*splits, strict=True)).values():
            if (at := starts[places[0]]) in within:
                one = like._replace(first_us=at, last_us=at, prompt=prompts[places[0]])
                yield table.take(places)._replace(like=one)


def _price_splits(
    like: Sum, starts: Sequence[int], prompts: Sequence[int], prices: Prices
) -> list[Iterable[int]]:
    """Columns that differ wherever the rates of two calls do. Mostly none is needed."""
    schedule = prices.schedule(like.model, like.provider)
    splits: list[Iterable[int]] = []
    if prices.changes_between(like.model, like.provider, like.first_us // 1000, like.last_us // 1000):
        edges = [at * 1000 for at in schedule.starts]
        splits.append(map(bisect_right, repeat(edges), starts))
        if schedule.hours:
            quarters = [at // QUARTER_US * QUARTER_MS for at in starts]
            hours = {
                at: -1 if schedule.rests(at) else bisect_right(schedule.hours, at % DAY_MS)
                for at in set(quarters)
            }
            splits.append(map(hours.__getitem__, quarters))
    if any(like.band < threshold < like.prompt for threshold in schedule.thresholds):
        splits.append(map(bisect_left, repeat(schedule.thresholds), prompts))
    return splits


class Labelled:
    """The labelled calls that began within `bounds` and have one of the values of each of `filters`."""

    def __init__(
        self,
        runs: Iterable[Run],
        bounds: tuple[int, int],
        names: Collection[str],
        filters: Mapping[str, Collection[str]],
        prices: Prices,
    ) -> None:
        """`names` are all the labels that are asked about. A filter may also be on a field of a Sum."""
        self._prices = prices
        self.names: set[str] = set()  # Of all the labels that were met.
        self.tables: list[Table] = []
        joined: dict[tuple[Any, ...], _Joined] = {}

        @cache
        def edges(provider: str, model: str) -> list[int]:
            return sorted([*bounds, *(at * 1000 for at in prices.schedule(model, provider).starts)])

        for run in runs:
            self.names.update(run.labels)
            # Only the few that span an end of the range, or a change of price, need their times looked at.
            times = edges(*run.key[_PROVIDER_AND_MODEL])
            period = bisect_right(times, run.first_us), bisect_right(times, run.last_us)
            key = run.key, run.ones, run.counters, period
            (joined.get(key) or joined.setdefault(key, _Joined(run, names))).add(run)
        shared = _Shared()
        while joined:
            for table in joined.popitem()[1].tables(range(*bounds), prices, shared):
                for name, kept in filters.items():
                    table = table.where(map(frozenset(kept).__contains__, table.keys([name])))
                if table.size:
                    self.tables.append(table)

    def costliest(self, by: Sequence[str], most: int) -> tuple[list[tuple[tuple[str, ...], Sum]], int]:
        """The sums of the `most` costliest groups, each with its key, and the number of the other groups.

        Groups without a value for any label come on top of those: calls that have no labels may add to them.
        """
        groups: set[Any] = set()
        for table in self.tables:
            groups.update(table.keys(by))
            if len(groups) > most:
                break
        else:
            return [each for table in self.tables for each in table.sums(by)], 0
        weights: dict[Any, float] = defaultdict(float)
        for table in self.tables:
            for key, weight in zip(table.keys(by), table.weights(self._prices), strict=True):
                weights[key] += weight
        shown = set(sorted(sorted(weights), key=weights.__getitem__, reverse=True)[:most])
        shown.update(key for table in self.tables for key in table.blank().keys(by) if key in weights)
        chosen = (table.where(map(shown.__contains__, table.keys(by))) for table in self.tables)
        return [each for table in chosen for each in table.sums(by)], len(weights) - len(shown)
