"""Single requests, with their cost."""

from collections.abc import Iterator
from operator import attrgetter

from tokenbook.ledger.query.detail import Request
from tokenbook.pricing import Charge
from tokenbook.reports.engine.context import Context
from tokenbook.usage.fields import COUNTS
from tokenbook.usage.query import Query, Slice
from tokenbook.usage.records import Sighting
from tokenbook.usage.times import milliseconds

_counts = attrgetter(*COUNTS)

Charged = tuple[Request, Slice, Charge]


def charged_requests(context: Context, needed_for: str, query: Query | None = None) -> Iterator[Charged]:
    """In time order, each as a slice of one. Without a query, the selected ones."""
    charge = context.charge
    for request in context.ledger(needed_for).requests(query or context.query()):
        usage = slice_of(request.sighting)
        yield request, usage, charge(usage)


def slice_of(seen: Sighting) -> Slice:
    at, prompt = milliseconds(seen.at), seen.input + seen.cache_read + seen.cache_write if seen.single else 0
    return Slice._make(
        (
            (),
            seen.model,
            seen.provider,
            seen.tier,
            seen.logged,
            prompt,
            at,
            at,
            seen.requests,
            *_counts(seen),
            seen.cost,
        )
    )
