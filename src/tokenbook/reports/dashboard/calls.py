"""The `calls` report, day by day."""

from collections import defaultdict
from collections.abc import Iterator

from tokenbook.capture.packs import runs_between
from tokenbook.capture.reading import Snapshot, in_microseconds
from tokenbook.capture.sums import KEYS, Sum
from tokenbook.reports.calls.question import FIELDS
from tokenbook.reports.calls.summary import STATES, Priced, figures, summarize
from tokenbook.reports.dashboard.facts import FIGURES, Table, table_of, with_days
from tokenbook.reports.engine.call_costs import as_slice, sums_by_price
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.engine.tally import Key
from tokenbook.usage.fields import APP, DEFAULT_ACCOUNT
from tokenbook.usage.query import local_day_sql

_OF_ALL = {"source": APP, "account": DEFAULT_ACCOUNT}
_FIGURES = (*FIGURES, *STATES, "uncertain")


def calls(context: Context) -> Table:
    """A call with several models is in several rows, so each day also has a row for all, with no names."""
    prices = context.books.prices
    groups: dict[Key, list[Priced]] = defaultdict(list)
    for usage in _sums(context):
        if all(getattr(usage, name) in kept for name, kept in context.where.items() if name in FIELDS):
            part = Priced(usage, whole := as_slice(usage, prices), prices.charge(whole))
            day = context.zone.day(whole.first)
            groups[day, *(getattr(usage, name) for name in FIELDS)].append(part)
            groups[day, *(None for _ in FIELDS)].append(part)
    rows = [(*_OF_ALL.values(), *key, *map(figures(parts).get, _FIGURES)) for key, parts in groups.items()]
    return Table((*_OF_ALL, "day", *FIELDS, *_FIGURES), rows)


def label_names(context: Context) -> Table:
    snapshot = _snapshot(context)
    runs = runs_between(snapshot.execute, *_bounds(context)) if snapshot and snapshot.has_labels() else ()
    return Table(("label",), [(name,) for name in sorted({name for run in runs for name in run.labels})])


def by_label(context: Context, team_url: str | None, label: str) -> Table:
    """The costliest values of one label. Each row tells how many others there are."""
    fields = ("value", "omitted", *_FIGURES)
    if not _snapshot(context):
        return Table(fields, [])
    location = (team_url or context.books.settings.capture_url).strip()
    filters = {name: list(kept) for name, kept in context.where.items() if name in FIELDS}
    report, _ = summarize(
        location, context.books.prices, _bounds(context), Selection(filters=filters), by=[label]
    )
    rows = ({**row, "value": row.get(label), "omitted": report["omitted_groups"]} for row in report["rows"])
    return table_of(fields, rows)


def calls_stamp(context: Context) -> object:
    """Changes whenever `calls` would, and costs far less."""
    if not (snapshot := _snapshot(context)):
        return None
    return sorted(snapshot.sums(*_bounds(context), ["state"])), sorted(snapshot.pending(*_bounds(context)))


def _snapshot(context: Context) -> Snapshot | None:
    """None also under a filter on something that calls do not have."""
    where = context.where
    if any(
        not kept or (name not in FIELDS and _OF_ALL.get(name) not in kept) for name, kept in where.items()
    ):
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
