"""One row for each event, from which any total can be traced."""

import heapq
from collections.abc import Callable, Iterator
from datetime import UTC
from operator import itemgetter

from tokenbook.ledger.query import detail
from tokenbook.ledger.query.detail import require_sound
from tokenbook.pricing import Charge
from tokenbook.reports.catalog import notes_on
from tokenbook.reports.engine.books import APP, Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.engine.tally import Report, Row, Tally
from tokenbook.reports.models import cost_mode
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.query import Slice
from tokenbook.usage.records import Sighting
from tokenbook.usage.times import milliseconds


def charged_events(context: Context) -> Iterator[tuple[detail.Event, Slice, Charge]]:
    """The selected events of the local ledger in time order, each as a slice of one."""
    charge = context.books.prices.charge
    for event in detail.events(context.ledger("A list of events"), context.query()):
        usage = slice_of(event.sighting)
        yield event, usage, charge(usage)


def slice_of(seen: Sighting) -> Slice:
    at, prompt = milliseconds(seen.at), seen.input + seen.cache_read + seen.cache_write if seen.single else 0
    return Slice(
        (), seen.model, seen.provider, seen.tier, seen.logged, prompt, at, at, 1, seen.input,
        seen.cache_read, seen.cache_write, seen.output, seen.reasoning, seen.cache_write_1h, seen.cost,
    )  # fmt: skip


def events(context: Context) -> Report:
    report = _lazy_report(context)
    return {**report, "rows": list(report["rows"])}


def stream_events(
    access: Access, selection: Selection, write: Callable[[Report], None]
) -> tuple[Report, list[str]]:
    """In constant memory: `write` gets the report while the books are open, with an iterator for its rows."""
    started = False

    def ask(books: Books) -> tuple[Report, list[str]]:
        nonlocal started
        if started:
            raise TokenbookError(
                "The event store failed part of the way, so this list is cut short. Run it again."
            )
        context = Context(books, selection)
        report = _lazy_report(context)
        notes = notes_on(context, empty=not report["totals"]["events"])
        if books.view:
            require_sound(books.view, context.query())
        started = True
        write(report)
        return report, notes

    return open_books(access, ask, selection.names("source"))


def _lazy_report(context: Context) -> Report:
    context.ledger("A list of events")
    rows = _logged_rows(context)
    if len(context.books.stores) > 1:
        rows = heapq.merge(rows, _captured_rows(context), key=itemgetter("time", "source"))
    return {**context.envelope("events", [], context.total().totals()), "rows": rows}


def _logged_rows(context: Context) -> Iterator[Row]:
    for event, usage, charge in charged_events(context):
        seen, origin = event.sighting, event.sighting.origin
        place = {
            "time": seen.at.astimezone(UTC),
            "source": event.source,
            "session": origin.session,
            "id": f"{seen.key % 2**64:016x}",
            "response_id": seen.id,
            "project": context.labels[event.project, event.repository],
            "project_path": event.project,
            "branch": origin.branch,
            "subagent": origin.subagent,
        }
        yield _row(context, place, usage, charge, event.machine, event.path)


def _captured_rows(context: Context) -> Iterator[Row]:
    from tokenbook.reports.engine.captured import AppUsage

    for store in context.books.stores:
        for id, tier, usage in store.calls(context.query()) if isinstance(store, AppUsage) else ():
            time = context.zone.moment(usage.first).astimezone(UTC)
            place = {"time": time, "source": APP, "id": id, "project": context.labels["", ""]}
            yield _row(context, place, usage._replace(tier=tier), context.books.prices.charge(usage))


def _row(context: Context, place: Row, usage: Slice, charge: Charge, machine: str = "", log: str = "") -> Row:
    tally = Tally()
    tally.add(usage, charge)
    row = {
        **place,
        "provider": usage.provider,
        "model": usage.model,
        "tier": usage.tier,
        **tally.totals(),
        "cost_mode": cost_mode(context.books.prices, usage, charge),
        "price_entry": charge.entry,
        "machine": machine,
        "log": log,
    }
    if charge.unpriced:
        del row["cost_usd"], row["reported_usd"], row["estimated_usd"]
    return {field: value for field, value in row.items() if value != ""}
