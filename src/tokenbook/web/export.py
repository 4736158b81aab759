"""The dashboard as one file."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import chain, zip_longest

from tokenbook.reports.answer import notes_on
from tokenbook.reports.dashboard import facts
from tokenbook.reports.dashboard.advice import advice
from tokenbook.reports.dashboard.calls import calls
from tokenbook.reports.dashboard.choice import chosen
from tokenbook.reports.dashboard.facts import Table
from tokenbook.reports.dashboard.limits import windows
from tokenbook.reports.dashboard.money import budgets, plan_cycles
from tokenbook.reports.dashboard.people import pushes
from tokenbook.reports.dashboard.redaction import Redaction
from tokenbook.reports.dashboard.tools import tools
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.selection import Selection
from tokenbook.web.packing import as_json, packed
from tokenbook.web.page import Page

DETAILED_DAYS = 45  # Of limit windows and hours.
MAX_TIMELINES = 100
MAX_STEPS = 40_000
_LISTED_AT_FIRST = 10
_PRESET_DAYS = (30, 7, 90, 365)


def export(access: Access, selection: Selection, *, redact: bool) -> tuple[bytes, list[str]]:
    """The notes beside it are for stderr: they can name what the filters keep out of the file."""

    def ask(books: Books) -> tuple[str, list[str]]:
        context = Context(books, selection)
        usage = facts.usage(context)
        last = max((row[0] for row in usage.rows), default=context.today)
        detailed_since = last - timedelta(DETAILED_DAYS - 1)
        advised = _opening(context, last)
        tables = {
            "usage": usage,
            "limits": windows(context, last, DETAILED_DAYS),
            "hours": facts.hours(chosen(context, detailed_since, last, {})),
            "tools": tools(context),
            "calls": calls(context),
            "advice": advice(context.narrowed(advised)),
            "budgets": budgets(context, by_label=False),
            "plans": plan_cycles(context),
            "pushes": pushes(context),
        }
        timelines = dict(_timelines(context, usage))
        about = facts.about(context)
        if redact:
            redaction = Redaction(usage, books.prices)
            about = redaction.about(about)
            tables = {name: redaction.table(table) for name, table in tables.items()}
            timelines = {
                (source, redaction.name("session", session)): redaction.table(steps)
                for (source, session), steps in timelines.items()
            }
        parts = {
            "about": {**about, "saved": context.zone.moment(context.now)},
            "limits_since": detailed_since,
            "hours_since": detailed_since,
            "advised": advised._asdict(),
            "timelines": [[*session, packed(steps)] for session, steps in timelines.items()],
            **{name: packed(table) for name, table in tables.items()},
        }
        return as_json({"parts": parts}), notes_on(context, empty=not usage.rows)

    data, notes = open_books(access, ask, selection)
    return Page(served=False).holding(data), notes


def _opening(context: Context, last: date) -> Span:
    """The range that the page opens on, if its last usage is on that day."""
    since = context.today - timedelta(_PRESET_DAYS[0] - 1)
    return Span(since, context.today) if context.span == Span() and last >= since else context.span


def _timelines(context: Context, usage: Table) -> Iterator[tuple[tuple[str, str], Table]]:
    """Those of the sessions that the page opens on, then the costliest of each range in turn."""
    if context.books.ledger is None:
        return
    day, source, session, cost = map(usage.fields.index, ("day", "source", "session", "cost_usd"))
    rankings = []
    for days in (*_PRESET_DAYS, None) if context.span == Span() else (None, *_PRESET_DAYS):
        costs: Counter[tuple[str, str]] = Counter()
        for row in usage.rows:
            if row[session] and (days is None or context.today - row[day] < timedelta(days)):
                costs[row[source], row[session]] += row[cost]
        rankings.append([key for key, _ in costs.most_common(MAX_TIMELINES)])
    room = MAX_STEPS
    in_turn = chain(rankings[0][:_LISTED_AT_FIRST], *zip_longest(*rankings))
    for key in list(dict.fromkeys(filter(None, in_turn)))[:MAX_TIMELINES]:
        steps = facts.timeline(context, *key)
        if len(steps.rows) <= room:
            room -= len(steps.rows)
            yield key, steps
        elif room < MAX_STEPS // 4:
            return
