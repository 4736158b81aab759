"""Prices as rows to show. Rates are dollars per million tokens, and None where a request is unpriced."""

from collections.abc import Callable, Collection, Iterable
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import groupby
from typing import TypedDict, TypeVar

from tokenbook.pricing.prices import Prices, Rates, Schedule
from tokenbook.pricing.rules import clock, day_of
from tokenbook.usage.money import to_dollars
from tokenbook.usage.query import DAY_MS

KINDS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
RatesAt = Callable[[int, int], Rates | None]  # By time and prompt size.
Point = TypeVar("Point")
Value = TypeVar("Value")


class PerMillion(TypedDict):
    entry: str | None
    custom: bool
    input: Decimal | None
    cache_read: Decimal | None
    cache_write: Decimal | None
    cache_write_1h: Decimal | None
    output: Decimal | None


class Current(PerMillion):
    model: str
    provider: str


class Banded(PerMillion):
    hours: str | None
    prompt_above: int


_Period = TypedDict("_Period", {"tier": str, "from": date | None, "current": bool})


class Dated(_Period, Banded):
    pass


class About(TypedDict):
    schema: int
    report: str
    data_date: date
    source: str


class Catalogue(About):
    rows: list[Current]


class ModelPrices(About, Current):
    context_window: int | None
    largest_output: int | None
    weekends_off_peak_from: date | None
    other_units: dict[str, Decimal]
    rows: list[Dated]


def _per_million(rates: Rates | None) -> PerMillion:
    def dollars(kind: str) -> Decimal | None:
        return to_dollars(getattr(rates, kind) * 10**6) if rates else None

    return {
        "entry": rates.entry if rates else None,
        "custom": bool(rates and rates.custom),
        "input": dollars("input"),
        "cache_read": dollars("cache_read"),
        "cache_write": dollars("cache_write"),
        "cache_write_1h": dollars("cache_write_1h"),
        "output": dollars("output"),
    }


def current(prices: Prices, model: str, provider: str, now: int) -> Current:
    """The standard rates for a short prompt."""
    return {"model": model, "provider": provider, **_per_million(prices.rates(model, provider, "", now, 0))}


def other_units(prices: Prices, model: str, provider: str, now: int) -> dict[str, Decimal]:
    units = prices.unit_prices(model, provider, "", now, 0)
    return {name: dollars for name, dollars in units.items() if name.removesuffix("_mtok") not in KINDS}


def catalogue(prices: Prices, providers: Collection[str], now: int, platform: str = "") -> list[Current]:
    """The user's own models, then those of these providers that are priced by the token, on `platform`."""
    own = {(price.model, price.provider) for of_model in prices.own.values() for price in of_model}
    listed = [entry.partition("/")[::2] for entry in prices.table.entries()]
    names = [
        *sorted(own),
        *((model, platform or provider) for provider, model in listed if provider in providers),
    ]
    return [row for name in names if (row := current(prices, *name, now))["entry"] or name in own]


def history(prices: Prices, model: str, provider: str, now: int) -> list[Dated]:
    """A row for each tier, period, time of day and prompt size that has rates of its own."""
    schedule = prices.schedule(model, provider)
    tiers = {rule.tier for rule in schedule.listed} | {own.rule.tier for own in schedule.own}

    rows: list[Dated] = []
    for tier in sorted({"", *tiers} if schedule.is_local else tiers):
        periods = _periods(partial(prices.rates, model, provider, tier), schedule)
        in_force = [start for start, _ in periods if start is None or start <= now][-1]
        for start, found in periods:
            since = None if start is None else day_of(start)
            period: _Period = {"tier": tier or "standard", "from": since, "current": start == in_force}
            rows += [{**period, **row} for row in found]
    return rows


def _changes(points: Iterable[Point], value: Callable[[Point], Value]) -> list[tuple[Point, Value]]:
    return [(next(same), found) for found, same in groupby(points, value)]


def _periods(rates: RatesAt, schedule: Schedule) -> list[tuple[int | None, list[Banded]]]:
    def by_size(at: int) -> list[tuple[int, Rates | None]]:
        return _changes([0, *schedule.thresholds], lambda above: rates(at, above + 1))

    def by_hour(start: int | None) -> list[Banded]:
        day = min(schedule.starts, default=0) - DAY_MS if start is None else start
        while schedule.rests(day):
            day += DAY_MS
        spans = _changes(sorted({0, *schedule.hours}), lambda hour: by_size(day + hour))
        ends = [opens for opens, _ in spans[1:]] + [DAY_MS]
        return [
            {
                "hours": f"{clock(opens)}-{clock(closes)}" if len(spans) > 1 else None,
                "prompt_above": above,
                **_per_million(found),
            }
            for (opens, sizes), closes in zip(spans, ends, strict=True)
            for above, found in sizes
        ]

    return _changes([None, *schedule.starts], by_hour)
