"""Usage by model, with what the cache saved and where each price came from."""

from collections import Counter, defaultdict
from decimal import Decimal
from typing import TypedDict

from tokenbook.pricing import Charge, Prices
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.selection import trim
from tokenbook.reports.engine.tally import Key, Tally, costliest, ratio
from tokenbook.reports.engine.values import Report, Totals
from tokenbook.usage.money import to_dollars
from tokenbook.usage.query import REPORTED, Slice


class Economy(TypedDict):
    share: float | None
    usd_per_million: Decimal | None
    cache_hit_rate: float | None
    cache_savings_usd: Decimal | None


class ModelUse(Totals, Economy):
    model: str
    price_entries: list[str]
    cost_modes: list[str]


class Models(Report[ModelUse, Totals]):
    omitted: int
    summary: Economy


def cost_mode(prices: Prices, usage: Slice, charge: Charge) -> str:
    """Whose figure a cost is: "provider", "config", "agent" or "table"; else "unpriced"."""
    if charge.unpriced:
        return "unpriced"
    if prices.priced_as:
        usage = prices.as_supposed(usage)
    if usage.logged == REPORTED:
        return "provider"
    rates = prices.own and prices.rates(usage.model, usage.provider, usage.tier, usage.first, usage.prompt)
    if rates and rates.custom:
        return "config"
    return "agent" if usage.logged and usage.cost else "table"


def models(context: Context, *, top: int = 0) -> Models:
    sums: dict[Key, Tally] = defaultdict(Tally)
    priced_tokens: Counter[Key] = Counter()
    entries: dict[Key, set[str]] = defaultdict(set)
    modes: dict[Key, set[str]] = defaultdict(set)
    for key, usage, charge in context.charged("model"):
        sums[key].add(usage, charge)
        entries[key].add(charge.entry)
        modes[key].add(cost_mode(context.books.prices, usage, charge))
        if not charge.unpriced:
            priced_tokens[key] += usage.total
    total = Tally(sums.values())

    def measures(tally: Tally, tokens: int, has_rates: bool) -> Economy:
        per_million = round(tally.cost * 10**6 // tokens, -6) if tokens else None
        return {
            "share": ratio(tally.cost, total.cost) if tokens else None,
            "usd_per_million": None if per_million is None else to_dollars(per_million),
            "cache_hit_rate": ratio(tally.cache_read, tally.prompt),
            "cache_savings_usd": to_dollars(tally.cache_savings) if has_rates else None,
        }

    shown, omitted = trim(costliest(sums), top)
    rows: list[ModelUse] = [
        {
            "model": key[0],
            **tally.totals(),
            **measures(tally, priced_tokens[key], any(entries[key])),
            "price_entries": sorted(entries[key] - {""}),
            "cost_modes": sorted(modes[key]),
        }
        for key, tally in shown
    ]
    summary = measures(total, priced_tokens.total(), any(map(any, entries.values())))
    return {**context.envelope("models", rows, total.totals()), "omitted": omitted, "summary": summary}
