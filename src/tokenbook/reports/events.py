"""One row for each request, from which any total can be traced."""

import heapq
from collections.abc import Callable, Iterator
from datetime import UTC
from operator import itemgetter

from tokenbook.pricing import Charge
from tokenbook.reports.answer import notes_on
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.requests import charged_requests, totals_of
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.engine.values import Report, Totals
from tokenbook.reports.models import cost_mode
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.fields import APP
from tokenbook.usage.query import Slice

Event = dict[str, object]  # Its keys are `render.event_stream.FIELDS`, less those that are unknown.
Events = Report[Event, Totals]

_KINDS_HELD = 4096


def events(context: Context) -> Events:
    return context.envelope("events", list(_rows(context)), context.total().totals())


def stream_events(
    access: Access, selection: Selection, write: Callable[[Events, Iterator[Event]], None]
) -> tuple[Events, list[str]]:
    """In constant memory: `write` gets the report while the books are open, and its rows apart."""
    started = False

    def ask(books: Books) -> tuple[Events, list[str]]:
        nonlocal started
        if started:
            raise TokenbookError(
                "The ledger failed part of the way, so this list is cut short. Run it again."
            )
        context = Context(books, selection)
        rows = _rows(context)
        report: Events = context.envelope("events", [], context.total().totals())
        notes = notes_on(context, empty=not report["totals"]["events"])
        if books.ledger:
            books.ledger.require_sound(context.query())
        started = True
        write(report, rows)
        return report, notes

    return open_books(access, ask, selection)


def _rows(context: Context) -> Iterator[Event]:
    context.ledger("A list of requests")
    rows = _logged_rows(context)
    if calls := context.books.calls:
        rows = heapq.merge(
            rows, _captured_rows(context, calls.calls(context.query())), key=itemgetter("time", "source")
        )
    return rows


def _logged_rows(context: Context) -> Iterator[Event]:
    """A row is made from an earlier one with the same names and keys, which is quicker than anew."""
    prices = context.books.prices
    earlier: dict[tuple[object, ...], Event] = {}
    for (seen, names, log), usage, charge in charged_requests(context, "A list of requests"):
        mode, totals = cost_mode(prices, usage, charge), _totals(usage, charge)
        kind = names, log, seen.tier, mode, charge.entry, not seen.id
        if (alike := earlier.get(kind)) is None:
            if len(earlier) > _KINDS_HELD:
                earlier.clear()
            place: Event = {
                "time": None,
                "source": names.source,
                "session": names.origin.session,
                "id": None,
                "response_id": seen.id,
                "project": context.naming.project[names.project, names.repository],
                "project_path": names.project,
                "branch": names.origin.branch,
                "pr": names.origin.pr,
                "subagent": names.origin.subagent,
                "account": names.account,
            }
            alike = earlier[kind] = _row(context, place, usage, charge, names.machine, log)
        row = alike | totals
        row["time"], row["id"] = seen.at.astimezone(UTC), f"{seen.key % 2**64:016x}"
        if seen.id:
            row["response_id"] = seen.id
        yield row


def _captured_rows(context: Context, calls: Iterator[tuple[str, str, Slice]]) -> Iterator[Event]:
    for id, tier, usage in calls:
        time = context.zone.moment(usage.first).astimezone(UTC)
        place: Event = {"time": time, "source": APP, "id": id, "project": context.naming.project["", ""]}
        yield _row(context, place, usage._replace(tier=tier), context.charge(usage))


def _row(
    context: Context, place: Event, usage: Slice, charge: Charge, machine: str = "", log: str = ""
) -> Event:
    row: Event = {
        **place,
        "provider": usage.provider,
        "model": usage.model,
        "tier": usage.tier,
        **_totals(usage, charge),
        "cost_mode": cost_mode(context.books.prices, usage, charge),
        "price_entry": charge.entry,
        "machine": machine,
        "log": log,
    }
    return {field: value for field, value in row.items() if value != ""}


def _totals(usage: Slice, charge: Charge) -> Event:
    totals: Event = totals_of(usage, charge)  # type: ignore[assignment]
    if charge.unpriced:
        del totals["cost_usd"], totals["reported_usd"], totals["estimated_usd"]
    return totals
