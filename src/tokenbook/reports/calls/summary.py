"""The `calls` report: everything that recorders wrote, by provider, model and operation or by labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

from tokenbook.capture.packs import runs_between
from tokenbook.capture.reading import EARLIEST_US, LATEST_US, Snapshot, in_microseconds
from tokenbook.capture.rows import TOKEN_COUNTERS
from tokenbook.capture.stores import database_at
from tokenbook.capture.sums import BY_NOTHING, Sum
from tokenbook.pricing import Charge, Prices
from tokenbook.pricing.media import public_name
from tokenbook.reports.calls.labelled import Labelled
from tokenbook.reports.calls.question import FIELDS, PUBLIC_FIELDS, grouping, label_filters
from tokenbook.reports.engine.backups import unpack_calls
from tokenbook.reports.engine.call_costs import as_slice, is_uncertain, lacks_usage, sums_between
from tokenbook.reports.engine.dates import Zone, configured_zone
from tokenbook.reports.engine.selection import Selection, matching, no_match
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.values import SCHEMA, TOTALS, Last, Totals, named
from tokenbook.settings import load
from tokenbook.usage.query import Slice
from tokenbook.usage.spelling import did_you_mean, plural
from tokenbook.usage.times import EPOCH, now

MAX_GROUPS = 200
NOTICE = "These are recorded subtotals, not an invoice."
STATES = ("pending", "succeeded", "failed", "partial", "unknown")
_OUTCOMES = ("sessions", *STATES, "uncertain", "without_usage")
FIGURES = (*TOTALS, "requests", *_OUTCOMES, "images", "seconds")

# All that a public report holds, beside its groups and FIGURES.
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
    by: NotRequired[list[str]]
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


Grouped = Iterable[tuple[tuple[str, ...], Priced]]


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


def figures(parts: Collection[Priced], less: Collection[Priced] = ()) -> Figures:
    """`less` are some of the calls in `parts`, which are taken out again."""
    tally, others = Tally(), Tally()
    counts = dict.fromkeys(("events", "unpriced_events", *_OUTCOMES, "requests", "images", "milliseconds"), 0)
    # Like calls with several models have a sum at each position, and each sum counts them all.
    by_position: dict[tuple[Any, ...], Counter[int]] = defaultdict(Counter)
    for sign, some, sums in ((1, parts, tally), (-1, less, others)):
        for part in some:
            usage = part.usage
            sums.add(part.slice, part.charge)
            for name in ("requests", "images", "milliseconds"):
                counts[name] += sign * getattr(usage, name)
            for trait in _traits(part):
                if usage.shape:
                    like = (trait, usage.kind, usage.provider, usage.operation, usage.state, usage.shape)
                    by_position[like][usage.position] += sign * usage.events
                else:
                    counts[trait] += sign * usage.events
    for (trait, *_), positions in by_position.items():
        counts[trait] += max(positions.values())
    for name in (*TOKEN_COUNTERS, "reasoning", "reported", "estimated"):
        setattr(tally, name, getattr(tally, name) - getattr(others, name))
    requests, milliseconds = counts.pop("requests"), counts.pop("milliseconds")
    row = {
        **tally.totals(),
        "requests": None if counts["sessions"] and not requests else requests,
        **counts,
        "seconds": Decimal(milliseconds) / 1000,
    }
    return cast(Figures, row)


def _groups(parts: Grouped) -> dict[tuple[str, ...], list[Priced]]:
    groups = defaultdict(list)
    for key, part in parts:
        groups[key].append(part)
    return groups


def _rows(fields: Sequence[str], parts: Grouped, less: Grouped = ()) -> list[Figures]:
    taken = _groups(less)
    rows = [named(fields, key, figures(group, taken[key])) for key, group in sorted(_groups(parts).items())]
    rows = [row for row in rows if row["events"]]
    return sorted(rows, key=lambda row: (-row["cost_usd"], -row["total"], -row["events"]))


def _priced(usage: Sum, prices: Prices) -> Priced:
    return Priced(usage, whole := as_slice(usage, prices), prices.charge(whole))


def _by_fields(fields: Sequence[str], parts: Iterable[Priced]) -> Grouped:
    """A label among the `fields` is blank."""
    return (
        (tuple(getattr(part.usage, name) if name in FIELDS else "" for name in fields), part)
        for part in parts
    )


def _by_published_names(fields: Sequence[str], parts: Iterable[Priced], prices: Prices) -> Grouped:
    for part in parts:
        usage = part.usage
        provider, model = public_name(prices, usage.model, usage.provider) or ("other", "other")
        names = {"kind": usage.kind, "provider": provider, "model": model}
        yield tuple(names[field] for field in fields), part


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
    by: str | Sequence[str] = (),
    labels: Mapping[str, object] | None = None,
    public: bool = False,
) -> tuple[Calls, list[str]]:
    """For calls that began within `bounds`, in Unix microseconds. The notes beside it are for stderr."""
    start, end = bounds
    chosen, wanted = grouping(by, public), label_filters(labels or {})
    fields = chosen or (PUBLIC_FIELDS if public else FIELDS)
    names = [name for name in dict.fromkeys((*fields, *wanted)) if name not in FIELDS]
    needs_label = any(name in wanted for name in names)
    notes: list[str] = []
    with closing(database_at(location)) as database, database.snapshot() as execute:
        snapshot = Snapshot(execute) if execute else None
        filters = {**_filters(snapshot, selection, notes), **wanted}
        runs = runs_between(execute, start, end) if names and execute and database.version > 1 else ()
        labelled = Labelled(runs, bounds, names, filters, prices)
        sums = []
        if snapshot and not needs_label:
            sums = sums_between(snapshot, start, end, prices) + snapshot.pending(start, end)
        began = snapshot.coverage_began() if snapshot else None
    notes += [_unknown_label(name, labelled.names) for name in names if name not in labelled.names]
    if began is None:
        notes = [f"Nothing has been recorded in {database.name}. Start with tokenbook.Recorder()."]
    with_labels = [_priced(table.total(), prices) for table in labelled.tables]
    parts = (
        with_labels
        if needs_label
        else [
            _priced(usage, prices)
            for usage in sums
            if all(getattr(usage, dimension) in kept for dimension, kept in filters.items())
        ]
    )
    if any(name in fields for name in names):
        costliest, omitted = labelled.costliest(fields, MAX_GROUPS)
        grouped: Grouped = [(key, _priced(usage, prices)) for key, usage in costliest]
        # The calls without any label are what the others leave of all.
        rows = _rows(fields, [*grouped, *_by_fields(fields, parts)], _by_fields(fields, with_labels))
    else:
        grouped = _by_published_names(fields, parts, prices) if public else _by_fields(fields, parts)
        rows, omitted = _rows(fields, grouped), 0
    if not (rows or notes):
        notes.append(f"No call in this range{' matches these filters' if filters else ''}.")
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
        "omitted_groups": omitted + max(len(rows) - MAX_GROUPS, 0),
        "rows": rows[:MAX_GROUPS],
        "totals": totals,
    }
    if public:
        report = _public(report, fields)
    if chosen:
        report["by"] = list(chosen)
    return report, notes


def _unknown_label(name: str, known: Collection[str]) -> str:
    others = f" There is {', '.join(sorted(known))}." if 0 < len(known) <= 8 else ""
    return f"No call in this range has the label {name}.{did_you_mean(name, sorted(known)) or others}"


def _public(report: Calls, fields: Sequence[str]) -> Calls:
    def only(names: Iterable[str], values: Mapping[str, object]) -> dict[str, object]:
        return {name: values[name] for name in names}

    began = report["coverage_began"]
    public = {
        **only(_PUBLIC, report),
        "filtered": bool(report["filters"]),
        "coverage_began": began and date(began.year, began.month, began.day),
        "rows": [only((*fields, *FIGURES), row) for row in report["rows"]],
        "totals": only(FIGURES, report["totals"]),
    }
    return cast(Calls, public)


def answer(
    selection: Selection,
    *,
    by: Sequence[str] = (),
    labels: Mapping[str, object] | None = None,
    public: bool = False,
) -> tuple[Calls, list[str]]:
    """The report for the configured database, over whole days."""
    settings = load()
    unpack_calls(settings, settings.ledger_path)
    zone = Zone(selection.timezone) if selection.timezone else configured_zone(settings)
    span, last = selection.span(zone.day(now()), "day", None, settings.week_start)
    bounds = in_microseconds(*zone.bounds(span))
    report, notes = summarize(
        settings.capture_url, Prices(settings.prices), bounds, selection, by=by, labels=labels, public=public
    )
    report["timezone"], report["since"], report["until"] = zone.name, *span
    report["last"] = {"count": last, "unit": "day"} if last else None
    return report, notes
