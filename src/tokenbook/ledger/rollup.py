"""Sums events by quarter hour and by everything that a report groups or prices by."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import attrgetter

from tokenbook.usage.money import DOLLAR
from tokenbook.usage.query import QUARTER_MS
from tokenbook.usage.records import Origin, Sighting

RollupRow = tuple[int | str, ...]  # The rollup's columns from `quarter` on.

_SUMMED = attrgetter("input", "cache_read", "cache_write", "output", "reasoning", "cache_write_1h", "cost")


def milliseconds(at: datetime) -> int:
    return round(at.timestamp() * 1e6) // 1000


def summarize(events: Iterable[Sighting], bands: Sequence[int]) -> tuple[list[RollupRow], int]:
    """The rows, and the number of events in them."""
    groups: defaultdict[tuple[float, Origin, str, str, str, int, int], list[Sighting]] = defaultdict(list)
    for e in events:
        prompt = e.input + e.cache_read + e.cache_write
        if prompt or e.output:
            band = bisect_left(bands, prompt) if e.single else -1
            quarter = e.at.timestamp() // (QUARTER_MS / 1000)
            groups[quarter, e.origin, e.model, e.provider, e.tier, e.logged, band].append(e)
    rows: list[RollupRow] = []
    for (quarter, origin, model, provider, tier, logged, band), group in groups.items():
        times = [e.at for e in group]
        *counters, cost = map(sum, zip(*map(_SUMMED, group), strict=True))
        prompt = max([e.input + e.cache_read + e.cache_write for e in group]) if band >= 0 else 0
        rows.append((
            int(quarter), origin.session, origin.directory, origin.branch, origin.subagent,
            model, provider, tier, logged, band, prompt, milliseconds(min(times)), milliseconds(max(times)),
            len(group), *counters, *divmod(cost, DOLLAR),
        ))  # fmt: skip
    return rows, sum(map(len, groups.values()))
