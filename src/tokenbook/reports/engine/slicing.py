"""Asking a store for as few slices as will do: each within one period, if grouped so, and under one price."""

from __future__ import annotations

from datetime import timedelta
from itertools import pairwise
from typing import TYPE_CHECKING

from tokenbook.reports.engine.dates import Span, Zone
from tokenbook.usage.periods import period_start
from tokenbook.usage.query import DAY_MS, QUARTER_MS, Query, Slice, UsageStore

if TYPE_CHECKING:
    from tokenbook.pricing import Prices

_USUAL_REACH_MS = 3 * 365 * DAY_MS
_NO_START, _NO_END = -(2**62), 2**62


def _within(query: Query, start: int | None, end: int | None) -> Query:
    return query._replace(
        start=max((at for at in (query.start, start) if at is not None), default=None),
        end=min((at for at in (query.end, end) if at is not None), default=None),
    )


def _is_empty(query: Query) -> bool:
    return query.start is not None and query.end is not None and query.start >= query.end


class Slicer:
    def __init__(self, store: UsageStore, prices: Prices, zone: Zone, now: int) -> None:
        self._store, self._prices, self._zone, self._now = store, prices, zone, now

    def slices(self, query: Query) -> list[Slice]:
        if _is_empty(query):
            return []
        if "day" not in query.by:
            return self._under_one_price(query, self._store.usage(query))
        # Where the usage lies is known only afterwards, and listing the zone's changes takes time.
        start, end = max(query.start or 0, self._now - _USUAL_REACH_MS), self._now + DAY_MS
        query = query._replace(offsets=self._zone.offsets(start, end))
        slices = self._store.usage(query)
        if any(usage.first < start or usage.last > end for usage in slices):
            reach = min(usage.first for usage in slices), max(usage.last for usage in slices)
            query = query._replace(offsets=self._zone.offsets(*reach))
            slices = self._store.usage(query)
        return self._under_one_price(query, slices)

    def _under_one_price(self, query: Query, slices: list[Slice]) -> list[Slice]:
        changes, schedule = self._prices.changes_between, self._prices.schedule
        mixed = [usage for usage in slices if changes(usage.model, usage.provider, usage.first, usage.last)]
        if not mixed or "quarter" in query.by:
            return slices
        models = {usage.model for usage in mixed}
        again = query._replace(where={**query.where, "model": models})
        if "day" in query.by:
            first, last = min(usage.first for usage in mixed), max(usage.last for usage in mixed)
            since = period_start(self._zone.day(first), query.period, query.week_start)
            after = period_start(self._zone.day(last), query.period, query.week_start, back=-1)
            again = _within(again, *self._zone.bounds(Span(since, after - timedelta(1))))
        start = _NO_START if again.start is None else again.start
        end = _NO_END if again.end is None else again.end
        kept = [usage for usage in slices if usage.model not in models or not start <= usage.first < end]

        edges = {
            edge
            for usage in mixed
            for edge in schedule(usage.model, usage.provider).starts
            if usage.first < edge <= usage.last and not edge % QUARTER_MS
        }
        if not edges:  # The price depends on the time of day.
            return kept + self._store.usage(again._replace(by=(*query.by, "quarter")))
        for bounds in pairwise([None, *sorted(edges), None]):
            part = _within(again, *bounds)
            kept += self._under_one_price(part, self._store.usage(part))
        return kept
