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
from tokenbook.reports.engine.requests import charged_requests
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.values import Report, Totals
from tokenbook.reports.models import cost_mode
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.fields import APP
from tokenbook.usage.query import Slice

Event = dict[str, object]  # Its keys are `render.event_stream.FIELDS`, less those that are unknown.
Events = Report[Event, Totals]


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
    for request, usage, charge in charged_requests(context, "A list of requests"):
        seen, names, origin = request.sighting, request.names, request.sighting.origin
        place: Event = {
            "time": seen.at.astimezone(UTC),
            "source": names.source,
            "session": origin.session,
            "id": f"{seen.key % 2**64:016x}",
            "response_id": seen.id,
            "project": context.naming.project[names.project, names.repository],
            "project_path": names.project,
            "branch": origin.branch,
            "pr": origin.pr,
            "subagent": origin.subagent,
            "account": names.account,
        }
        yield _row(context, place, usage, charge, names.machine, request.log)


def _captured_rows(context: Context, calls: Iterator[tuple[str, str, Slice]]) -> Iterator[Event]:
    for id, tier, usage in calls:
        time = context.zone.moment(usage.first).astimezone(UTC)
        place: Event = {"time": time, "source": APP, "id": id, "project": context.naming.project["", ""]}
        yield _row(context, place, usage._replace(tier=tier), context.charge(usage))


def _row(
    context: Context, place: Event, usage: Slice, charge: Charge, machine: str = "", log: str = ""
) -> Event:
    tally = Tally()
    tally.add(usage, charge)
    row: Event = {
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
