"""Single requests, with their cost."""

from collections.abc import Iterator
from decimal import Decimal
from operator import attrgetter

from tokenbook.ledger.query.requests import Request
from tokenbook.pricing import Charge
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.values import Totals
from tokenbook.usage.fields import COUNTS
from tokenbook.usage.money import to_dollars
from tokenbook.usage.query import Query, Slice
from tokenbook.usage.records import Sighting
from tokenbook.usage.times import milliseconds

_counts = attrgetter(*COUNTS)
_NOTHING = Decimal()

Charged = tuple[Request, Slice, Charge]


def charged_requests(context: Context, needed_for: str, query: Query | None = None) -> Iterator[Charged]:
    """In time order, each as a slice of one. Without a query, the selected ones."""
    charge = context.charge
    for request in context.ledger(needed_for).requests(query or context.query()):
        usage = slice_of(request.sighting)
        yield request, usage, charge(usage)


def slice_of(seen: Sighting) -> Slice:
    at, prompt = milliseconds(seen.at), seen.input + seen.cache_read + seen.cache_write if seen.single else 0
    return tuple.__new__(Slice, (
        (), seen.model, seen.provider, seen.tier, seen.logged, prompt, at, at, seen.requests,
        *_counts(seen), seen.cost,
    ))  # fmt: skip


def totals_of(usage: Slice, charge: Charge) -> Totals:
    """What a tally of this alone would give, in half the time where the cost is a plain estimate."""
    if charge.reported or charge.unpriced or charge.real:
        tally = Tally()
        tally.add(usage, charge)
        return tally.totals()
    cost = to_dollars(charge.estimated)
    return {
        "events": usage.events,
        "input": usage.input,
        "cache_read": usage.cache_read,
        "cache_write": usage.cache_write,
        "output": usage.output,
        "reasoning": usage.reasoning,
        "total": usage.input + usage.cache_read + usage.cache_write + usage.output,
        "cost_usd": cost,
        "reported_usd": _NOTHING,
        "estimated_usd": cost,
        "unpriced_events": 0,
    }
