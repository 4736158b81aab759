"""The sum that every report is made of."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast

from tokenbook.reports.engine.values import Totals, named
from tokenbook.usage.money import to_dollars

if TYPE_CHECKING:
    from tokenbook.pricing import Charge
    from tokenbook.usage.query import Slice

Key = tuple[Any, ...]


class Tally:
    """Priced usage, added up. Money is in picodollars; `first` and `last` mean nothing without requests."""

    def __init__(self, parts: Iterable[Tally] = ()) -> None:
        self.events = self.input = self.cache_read = self.cache_write = self.output = self.reasoning = 0
        self.reported = self.estimated = self.cache_savings = self.unpriced_events = 0
        self.first, self.last = 2**63, -(2**63)
        self.real: Tally | None = None  # Beside a what-if figure.
        for part in parts:
            self._add(part, part)
            if part.real:
                self.real = Tally(filter(None, (self.real, part.real)))
            self.unpriced_events += part.unpriced_events

    def add(self, usage: Slice, charge: Charge) -> None:
        self._add(usage, charge)
        if charge.unpriced:
            self.unpriced_events += usage.events
        if charge.real:
            self.real = self.real or Tally()
            self.real.add(usage, charge.real)

    def _add(self, usage: Slice | Tally, money: Charge | Tally) -> None:
        self.events += usage.events
        self.input += usage.input
        self.cache_read += usage.cache_read
        self.cache_write += usage.cache_write
        self.output += usage.output
        self.reasoning += usage.reasoning
        self.reported += money.reported
        self.estimated += money.estimated
        self.cache_savings += money.cache_savings
        if usage.first < self.first:
            self.first = usage.first
        if usage.last > self.last:
            self.last = usage.last

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.prompt + self.output

    @property
    def cost(self) -> int:
        return self.reported + self.estimated

    def totals(self) -> Totals:
        cost = to_dollars(self.cost)
        totals: Totals = {
            "events": self.events,
            "input": self.input,
            "cache_read": self.cache_read,
            "cache_write": self.cache_write,
            "output": self.output,
            "reasoning": self.reasoning,
            "total": self.total,
            "cost_usd": cost,
            "reported_usd": to_dollars(self.reported) if self.reported else Decimal(),
            "estimated_usd": to_dollars(self.estimated) if self.reported else cost,
            "unpriced_events": self.unpriced_events,
        }
        if self.real:
            real = {
                "real_cost_usd": to_dollars(self.real.cost),
                "real_unpriced_events": self.real.unpriced_events,
            }
            return cast(Totals, {**totals, **real})
        return totals


def nest(tallies: Mapping[Key, Tally], depth: int) -> dict[Key, dict[Key, Tally]]:
    """Split each key after `depth` values: {(day, model): t} becomes {(day,): {(model,): t}}."""
    nested: dict[Key, dict[Key, Tally]] = {}
    for key, tally in tallies.items():
        nested.setdefault(key[:depth], {})[key[depth:]] = tally
    return nested


def regroup(tallies: Mapping[Key, Tally], *places: int) -> dict[Key, Tally]:
    """Sums by the values at these places of each key."""
    groups: dict[Key, list[Tally]] = {}
    for key, tally in tallies.items():
        groups.setdefault(tuple(key[place] for place in places), []).append(tally)
    return {key: Tally(parts) for key, parts in groups.items()}


def costliest(tallies: Mapping[Key, Tally]) -> list[tuple[Key, Tally]]:
    return sorted(tallies.items(), key=lambda item: (-item[1].cost, -item[1].total, item[0]))


def ranked_rows(tallies: Mapping[Key, Tally], *dimensions: str) -> list[Totals]:
    """One row of names and totals for each key, costliest first."""
    return [named(dimensions, key, tally.totals()) for key, tally in costliest(tallies)]


def ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 6) if whole else None
