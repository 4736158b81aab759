"""The `calls` report: everything that recorders wrote, by provider, model and operation."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple, NotRequired, TypedDict, cast

from tokenbook.capture.reading import EARLIEST_US, LATEST_US, Snapshot, in_microseconds
from tokenbook.capture.stores import database_at
from tokenbook.capture.sums import BY_NOTHING, KEYS, QUARTER_US, Sum
from tokenbook.pricing import Charge, Prices
from tokenbook.pricing.media import public_name
from tokenbook.reports.engine.call_costs import as_slice, is_uncertain, lacks_usage, sums_by_price
from tokenbook.reports.engine.dates import Zone, configured_zone
from tokenbook.reports.engine.selection import Selection, matching, no_match
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.values import SCHEMA, TOTALS, Last, Totals, named
from tokenbook.settings import load
from tokenbook.usage.query import Slice
from tokenbook.usage.spelling import plural
from tokenbook.usage.times import EPOCH

MAX_GROUPS = 200
NOTICE = "These are recorded subtotals, not an invoice."
STATES = ("pending", "succeeded", "failed", "partial", "unknown")
GROUPED_BY = ("kind", "provider", "model", "operation")
_OUTCOMES = ("sessions", *STATES, "uncertain", "without_usage")
FIGURES = (*TOTALS, "requests", *_OUTCOMES, "images", "seconds")

# All that a public report holds, beside FIGURES.
PUBLIC_GROUPED_BY = ("kind", "provider", "model")
_PUBLIC = ("schema", "report", "timezone", "since", "until", "last", "notice", "incomplete", "omitted_groups")


class Figures(Totals):
    requests: int | None
    sessions: int
    pending: int
    succeeded: int
    failed: int
    partial: int
    unknown: int
    uncertain: int
    without_usage: int
    images: int
    seconds: Decimal


class Calls(TypedDict):
    """A public report has `filtered`, and neither `filters` nor `unpriced_models`."""

    schema: int
    report: str
    timezone: str
    since: date | None
    until: date | None
    last: Last | None
    filters: NotRequired[Mapping[str, list[str]]]
    filtered: NotRequired[bool]
    coverage_began: date | None
    notice: str
    incomplete: list[str]
    unpriced_models: NotRequired[list[str]]
    omitted_groups: int
    rows: list[Figures]
    totals: Figures


class Priced(NamedTuple):
    usage: Sum
    slice: Slice
    charge: Charge


def _read(snapshot: Snapshot, start: int, end: int, prices: Prices) -> list[Sum]:
    """Whole quarter hours come from the stored sums, and the two ends from the calls themselves."""
    first, last = -(-start // QUARTER_US) * QUARTER_US, end // QUARTER_US * QUARTER_US
    if first >= last:
        return snapshot.finished(start, end, prices.bands)
    sums = sums_by_price(snapshot, prices, (first, last), KEYS[1:])
    return sums + snapshot.finished(start, first, prices.bands) + snapshot.finished(last, end, prices.bands)


def _traits(part: Priced) -> Iterator[str]:
    usage = part.usage
    yield from ("events", usage.state)
    if usage.kind == "session":
        yield "sessions"
    if is_uncertain(usage):
        yield "uncertain"
    if lacks_usage(usage):
        yield "without_usage"
    if lacks_usage(usage) or (usage.basis != BY_NOTHING and part.charge.unpriced):
        yield "unpriced_events"


def figures(parts: Collection[Priced]) -> Figures:
    tally = Tally()
    # Like calls with several models have a sum at each position, and each sum counts them all.
    by_position: dict[Hashable, Counter[int]] = defaultdict(Counter)
    for part in parts:
        usage = part.usage
        tally.add(part.slice, part.charge)
        for trait in _traits(part):
            like = (trait, usage.kind, usage.provider, usage.operation, usage.state, usage.shape)
            by_position[like][usage.position] += usage.events
    counts = dict.fromkeys(("events", "unpriced_events", *_OUTCOMES), 0)
    for (trait, *_), positions in by_position.items():  # type: ignore[misc]
        counts[trait] += max(positions.values())
    requests = sum(part.usage.requests for part in parts)
    row = {
        **tally.totals(),
        "requests": None if counts["sessions"] and not requests else requests,
        **counts,
        "images": sum(part.usage.images for part in parts),
        "seconds": Decimal(sum(part.usage.milliseconds for part in parts)) / 1000,
    }
    return cast(Figures, row)


def _rows(
    parts: list[Priced], fields: tuple[str, ...], name: Callable[[Sum], tuple[str, ...]]
) -> list[Figures]:
    groups: dict[tuple[str, ...], list[Priced]] = defaultdict(list)
    for part in parts:
        groups[name(part.usage)].append(part)
    rows = [named(fields, key, figures(group)) for key, group in sorted(groups.items())]
    return sorted(rows, key=lambda row: (-row["cost_usd"], -row["total"], -row["events"]))


def _incomplete(totals: Figures) -> list[str]:
    lacks = []
    if uncertain := totals["uncertain"]:
        lacks.append(f"Usage is uncertain for {plural(uncertain, 'call')}: pending, cut short or unanswered.")
    if without_usage := totals["without_usage"]:
        lacks.append(f"No usage was given for {plural(without_usage, 'call')} that ran.")
    return lacks


def _filters(snapshot: Snapshot | None, selection: Selection, notes: list[str]) -> Mapping[str, list[str]]:
    filters = {}
    for place, dimension in enumerate(("provider", "model")):
        if typed := selection.names(dimension):
            known = {pair[place] for pair in snapshot.labels()} if snapshot else set()
            found = {text: matching(dimension, text, known) for text in typed}
            notes += [no_match(dimension, text, known) for text, names in found.items() if not names]
            filters[dimension] = sorted({name for names in found.values() for name in names})
    return filters


def summarize(
    location: str,
    prices: Prices,
    bounds: tuple[int, int],
    selection: Selection = Selection(),  # noqa: B008
    *,
    public: bool = False,
) -> tuple[Calls, list[str]]:
    """For calls that began within `bounds`, in Unix microseconds. The notes beside it are for stderr."""
    start, end = bounds
    notes: list[str] = []
    with closing(database_at(location)) as database, database.snapshot() as execute:
        snapshot = Snapshot(execute) if execute else None
        filters = _filters(snapshot, selection, notes)
        sums = _read(snapshot, start, end, prices) + snapshot.pending(start, end) if snapshot else []
        began = snapshot.coverage_began() if snapshot else None
    if began is None:
        notes = [f"Nothing has been recorded in {database.name}. Start with tokenbook.Recorder()."]
    parts = [
        Priced(usage, whole := as_slice(usage, prices), prices.charge(whole))
        for usage in sums
        if all(getattr(usage, dimension) in kept for dimension, kept in filters.items())
    ]

    def published(usage: Sum) -> tuple[str, ...]:
        return usage.kind, *(public_name(prices, usage.model, usage.provider) or ("other", "other"))

    if public:
        rows = _rows(parts, PUBLIC_GROUPED_BY, published)
    else:
        rows = _rows(
            parts, GROUPED_BY, lambda usage: (usage.kind, usage.provider, usage.model, usage.operation)
        )
    totals = figures(parts)
    unpriced = {usage.model for usage, _, charge in parts if charge.unpriced and usage.basis != BY_NOTHING}
    coverage = None if began is None else EPOCH + timedelta(microseconds=began)
    report: Calls = {
        "schema": SCHEMA,
        "report": "calls",
        "timezone": "UTC",
        "since": None if start == EARLIEST_US else EPOCH + timedelta(microseconds=start),
        "until": None if end == LATEST_US else EPOCH + timedelta(microseconds=end),
        "last": None,
        "filters": filters,
        "coverage_began": coverage,
        "notice": NOTICE,
        "incomplete": _incomplete(totals),
        "unpriced_models": sorted(unpriced),
        "omitted_groups": max(len(rows) - MAX_GROUPS, 0),
        "rows": rows[:MAX_GROUPS],
        "totals": totals,
    }
    return _public(report) if public else report, notes


def _public(report: Calls) -> Calls:
    def only(names: Iterable[str], values: Mapping[str, object]) -> dict[str, object]:
        return {name: values[name] for name in names}

    began = report["coverage_began"]
    public = {
        **only(_PUBLIC, report),
        "filtered": bool(report["filters"]),
        "coverage_began": began and date(began.year, began.month, began.day),
        "rows": [only((*PUBLIC_GROUPED_BY, *FIGURES), row) for row in report["rows"]],
        "totals": only(FIGURES, report["totals"]),
    }
    return cast(Calls, public)


def answer(selection: Selection, *, public: bool = False) -> tuple[Calls, list[str]]:
    """The report for the configured database, over whole days."""
    settings = load()
    zone = Zone(selection.timezone) if selection.timezone else configured_zone(settings)
    span, last = selection.span(zone.day(int(time.time() * 1000)), "day", None, settings.week_start)
    bounds = in_microseconds(*zone.bounds(span))
    report, notes = summarize(settings.capture_url, Prices(settings.prices), bounds, selection, public=public)
    report["timezone"], report["since"], report["until"] = zone.name, *span
    report["last"] = {"count": last, "unit": "day"} if last else None
    return report, notes
