"""The `calls` report, day by day."""

from collections import defaultdict
from collections.abc import Iterator

from tokenbook.capture.reading import Snapshot, in_microseconds
from tokenbook.capture.sums import KEYS, Sum
from tokenbook.reports.calls.question import FIELDS
from tokenbook.reports.calls.summary import STATES, Priced, figures
from tokenbook.reports.dashboard.facts import Table, with_days
from tokenbook.reports.engine.call_costs import as_slice, sums_by_price
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.tally import Key
from tokenbook.usage.fields import APP
from tokenbook.usage.query import local_day_sql

_FIGURES = ("events", *STATES, "total", "cost_usd", "unpriced_events")


def calls(context: Context) -> Table:
    """A call with several models is in several rows, so each day also has a row for all, with no names."""
    prices = context.books.prices
    groups: dict[Key, list[Priced]] = defaultdict(list)
    for usage in _sums(context):
        if all(getattr(usage, name) in kept for name, kept in context.where.items() if name != "source"):
            part = Priced(usage, whole := as_slice(usage, prices), prices.charge(whole))
            day = context.zone.day(whole.first)
            groups[day, *(getattr(usage, name) for name in FIELDS)].append(part)
            groups[day, *(None for _ in FIELDS)].append(part)
    rows = [(APP, *key, *map(figures(parts).get, _FIGURES)) for key, parts in groups.items()]
    return Table(("source", "day", *FIELDS, *_FIGURES), rows)


def calls_stamp(context: Context) -> object:
    """Changes whenever `calls` would, and costs far less."""
    if not (snapshot := _snapshot(context)):
        return None
    return sorted(snapshot.sums(*_bounds(context), ["state"])), sorted(snapshot.pending(*_bounds(context)))


def _snapshot(context: Context) -> Snapshot | None:
    """None also under a filter on something that calls do not have."""
    where = context.where
    if APP not in where.get("source", [APP]) or where.keys() - {"source", "provider", "model"}:
        return None
    return context.books.calls.snapshot if context.books.calls else None


def _bounds(context: Context) -> tuple[int, int]:
    return in_microseconds(*context.zone.bounds(context.span))


def _sums(context: Context) -> Iterator[Sum]:
    """Each within one day."""
    if not (snapshot := _snapshot(context)) or not (query := with_days(context)):
        return
    start, end = _bounds(context)
    days, shifted = [local_day_sql(query.offsets)], any(offset for _, offset in query.offsets)
    yield from sums_by_price(
        snapshot, context.books.prices, (start, end), KEYS[1:], days, splits_days=shifted
    )
    while pending := snapshot.pending(start, end):
        day = context.zone.day(min(usage.first_us for usage in pending) // 1000)
        dawn, start = _bounds(context.narrowed(Span(day, day)))
        yield from snapshot.pending(dawn, start)
