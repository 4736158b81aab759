"""Prices as rows, for the view `tokenbook_costs`.

A tariff is every rate of one model, provider and tier. Only Python can match a logged name to its prices, so
each batch brings the tariffs of its requests, and they hold until the owner's next set-up gives its own.
A database names a tariff by hashing it, so no pusher can change what another's requests refer to.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from itertools import pairwise, product
from typing import NamedTuple

from msgspec import json

from tokenbook.pricing import Prices
from tokenbook.pricing.local import LOCAL
from tokenbook.usage.query import AGENT_ESTIMATE, DAY_MS, DAY_QUARTERS, QUARTER_MS, REPORTED

NAME_LENGTH = 16
_ENDLESS = 2**62
_THURSDAY, _SATURDAY = 3, 5  # Day 0 was a Thursday.
# A tariff's rows part each of these into ranges, with no gap. The SQL is of a row of `tokenbook_sums`.
_AXES = {
    "day": f"(quarter - mod(quarter, {DAY_QUARTERS})) / {DAY_QUARTERS}",
    "weekday": f"mod(quarter + {_THURSDAY * DAY_QUARTERS}, {7 * DAY_QUARTERS}) / {DAY_QUARTERS}",
    "time": f"mod(quarter, {DAY_QUARTERS})",
    "prompt": "prompt",
}
# By field of `Rates`, what it is charged for.
_CHARGED = {
    "input": "input",
    "cache_read": "cache_read",
    "cache_write": "cache_write - cache_write_1h",
    "cache_write_1h": "cache_write_1h",
    "output": "output - reasoning",
    "reasoning": "reasoning",
    "request": "events",
    "web_search": "web_searches",
}
COLUMNS = (
    *(f"{axis}_{edge}" for axis in _AXES for edge in ("from", "until")),
    "is_priced", "knows_searches", "beats_estimates",
    *(f"per_{name}" for name in _CHARGED),
)  # fmt: skip


class Tariff(NamedTuple):
    name: str
    rows: str  # JSON: an array of COLUMNS for each.


class Tariffs:
    """From this tokenbook's price list, and `own`: the `[prices]` of the database's owner, as JSON."""

    def __init__(self, own: str = "null") -> None:
        self.own = own
        self.prices = Prices(json.decode(own))
        self.of = cache(self._of)

    @classmethod
    def configured(cls, prices: object) -> "Tariffs":
        """`prices` is that value of config.toml."""
        return cls(json.encode(prices).decode())

    def _of(self, model: str, provider: str, tier: str) -> Tariff:
        rows = json.encode(list(self._rows(model, provider, tier)))
        return Tariff(sha256(rows).hexdigest()[:NAME_LENGTH], rows.decode())

    def _rows(self, model: str, provider: str, tier: str) -> Iterator[tuple[int, ...]]:
        schedule = self.prices.schedule(model, provider)
        weekly = [rule.weekdays_from for rule in schedule.listed if rule.weekdays_from is not None]
        for days, weekdays, times, prompts in product(
            _ranges((start // DAY_MS for start in (*schedule.starts, *weekly)), _ENDLESS),
            _ranges([_SATURDAY] if weekly else [], 7),
            _ranges((edge // QUARTER_MS for edge in schedule.hours), DAY_QUARTERS),
            _ranges((above + 1 for above in schedule.thresholds), _ENDLESS),
        ):
            day = next(day for day in range(days[0], _ENDLESS) if (day + _THURSDAY) % 7 in range(*weekdays))
            rates = self.prices.rates(model, provider, tier, day * DAY_MS + times[0] * QUARTER_MS, prompts[0])
            kinds = (
                (1, int(rates.web_search is not None), int(rates.custom or rates.entry == LOCAL))
                if rates
                else (0, 0, 0)
            )
            yield *days, *weekdays, *times, *prompts, *kinds, *(getattr(rates, n, 0) or 0 for n in _CHARGED)


def _ranges(edges: Iterable[int], end: int) -> Iterable[tuple[int, int]]:
    return pairwise(sorted({0, *(edge for edge in edges if edge > 0), end}))


def costs(sums: str, owners: str, rates: str, *, day: str, wide: str, dollars: str) -> str:
    """The view: `Prices.charge`, in SQL that both databases speak.

    `day` is SQL for the date of `quarter`. `wide` gives `{}` room to multiply, and `dollars` makes dollars
    of the picodollars `{}`. Where an outer join finds nothing, PostgreSQL gives NULL and ClickHouse a zero.
    """
    within = " AND ".join(f"{at} >= {axis}_from AND {at} < {axis}_until" for axis, at in _AXES.items())
    by_rates = " + ".join(f"({count}) * {wide.format(f'per_{name}')}" for name, count in _CHARGED.items())
    # A threshold that is newer than the set-up can lie within a sum.
    has_rates = (
        "is_priced = 1 AND (searched = 0 OR knows_searches = 1) AND (band + 1 >= prompt_from OR events = 1)"
    )
    is_estimated = f"logged = {AGENT_ESTIMATE} AND cost > 0"
    counts = ("input", "cache_read", "cache_write", "output", "reasoning")
    return f"""
        SELECT utc_day AS day, person, place AS project, source, model, sum(events) AS requests,
            {", ".join(f"sum({name}) AS {name}_tokens" for name in counts)},
            sum(input + cache_read + cache_write + output) AS total_tokens,
            {dollars.format("sum(charge)")} AS cost_usd,
            {dollars.format(f"sum(CASE WHEN logged = {REPORTED} THEN charge ELSE 0 END)")} AS reported_usd,
            {dollars.format(f"sum(CASE WHEN logged = {REPORTED} THEN 0 ELSE charge END)")} AS estimated_usd,
            sum(unpriced) AS unpriced_requests
        FROM (
            SELECT {day} AS utc_day, person, source, model, logged, events, {", ".join(counts)},
                CASE WHEN repository = '' THEN trim(TRAILING '/' FROM project) ELSE repository END AS place,
                CASE WHEN logged = {REPORTED} THEN cost
                    WHEN {has_rates} AND (beats_estimates = 1 OR NOT ({is_estimated})) THEN {by_rates}
                    WHEN {is_estimated} THEN cost ELSE 0 END AS charge,
                CASE WHEN logged = {REPORTED} OR {has_rates} OR {is_estimated} THEN 0 ELSE events END
                    AS unpriced
            FROM (
                SELECT *, coalesce(nullif(chosen, ''), tariff) AS in_force
                FROM (SELECT * FROM {sums}) AS sums LEFT JOIN {owners} AS owners USING (model, provider, tier)
            ) AS named LEFT JOIN {rates} AS rates ON in_force = name
            WHERE coalesce(name, '') = '' OR {within}
        ) AS charged GROUP BY utc_day, person, place, source, model
    """
