"""The `budget` report: what is spent and held of each budget in its current period."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple, TypedDict

from tokenbook.capture.caps.budgets import Allowance, configured
from tokenbook.capture.caps.meters import UNIT, Meter, first_refusals, held
from tokenbook.reports.budgets.costs import CallCosts
from tokenbook.reports.engine.call_costs import as_slice
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.selection import Selection, trim
from tokenbook.reports.engine.tally import Tally, ratio
from tokenbook.reports.engine.values import Report
from tokenbook.usage.fields import DIMENSIONS, TEAM, held_by
from tokenbook.usage.money import to_dollars
from tokenbook.usage.periods import period_start

_LEAST_ELAPSED = 0.02  # Of a period. A pace from its first minutes would say nothing.


class Standing(TypedDict):
    budget: str
    each: str | None  # The label, of which `value` is this row's.
    value: str | None
    per: str
    since: date
    until: date
    enforce: bool
    labels: Mapping[str, str]
    filters: Mapping[str, Sequence[str]]
    budget_usd: Decimal
    spent_usd: Decimal
    held_usd: Decimal
    left_usd: Decimal
    used: float | None  # Spent and held, as a share. None for a budget of 0.
    over: bool
    runs_out_at: datetime | None  # At the period's mean pace, if that is before its end.
    refused_at: datetime | None  # When a call first found no room.
    unpriced_events: int


class Count(TypedDict):
    budgets: int
    over: int  # Rows, shown or not.


class Budgets(Report[Standing, Count]):
    now: datetime
    omitted: int


class _Use(NamedTuple):
    spent: Tally
    held: int = 0
    refused_us: int | None = None


def budget(context: Context, *, top: int = 10) -> Budgets:
    """`top` is how many values of each `each` to show."""
    budgets = configured(context.books.settings)
    rows, omitted, over = [], 0, 0
    for allowance in budgets:
        own = list(standings(context, allowance))
        shown, more = trim(own, top)
        rows += shown
        omitted += more
        over += sum(row["over"] for row in own)
    totals: Count = {"budgets": len(budgets), "over": over}
    return {
        **context.envelope("budget", rows, totals),
        "now": context.zone.moment(context.now),
        "omitted": omitted,
    }


def tightest(rows: Iterable[Standing]) -> Standing | None:
    return max(rows, key=lambda row: (row["over"], row["used"] or 0), default=None)


def standings(context: Context, budget: Allowance) -> Iterator[Standing]:
    """The fullest first. There is none if these books cannot tell, and a note then says so."""
    books, zone = context.books, context.zone
    of_team = [name for name in budget.filters if {name, *DIMENSIONS[name].named_from} & {*held_by(TEAM)}]
    if of_team and not books.team:
        context.notes.append(f"The budget {budget.name} goes by {of_team[0]}, and so needs --from URL.")
        return
    if budget.is_of_calls and books.team and not books.calls:
        context.notes.append(f"The budget {budget.name} covers captured calls, and this database has none.")
        return
    costs = CallCosts(books.prices, books.settings, zone)
    start_us, end_us = costs.period(budget.per, context.now * 1000)
    start, end = start_us // 1000, end_us // 1000
    since = period_start(context.today, budget.per, books.settings.week_start)
    until = period_start(since, budget.per, books.settings.week_start, back=-1) - timedelta(1)
    if budget.is_of_calls:
        uses = _of_calls(context, budget, costs, Meter.of(start_us, end_us, budget.labels, budget.each))
    else:
        own = Context(
            books, Selection(since, until, timezone=context.selection.timezone, filters=budget.filters)
        )
        uses = {"": _Use(own.total())}
        context.notes += [f"The budget {budget.name}: {note}" for note in own.notes]
        context.unpriced |= own.unpriced
    elapsed = max(context.now - start, (end - start) * _LEAST_ELAPSED)
    for value, use in sorted(uses.items(), key=lambda item: (-item[1].spent.cost - item[1].held, item[0])):
        spent = use.spent.cost
        left = max(budget.limit - spent - use.held, 0)
        runs_out = context.now + round(left * elapsed / spent) if spent and left else end
        yield {
            "budget": budget.name,
            "each": budget.each or None,
            "value": value or None,
            "per": budget.per,
            "since": since,
            "until": until,
            "enforce": budget.enforce,
            "labels": budget.labels,
            "filters": budget.filters,
            "budget_usd": to_dollars(budget.limit),
            "spent_usd": to_dollars(spent),
            "held_usd": to_dollars(use.held),
            "left_usd": to_dollars(left),
            "used": ratio(spent + use.held, budget.limit),
            "over": spent > budget.limit,
            "runs_out_at": zone.moment(runs_out) if runs_out < end else None,
            "refused_at": zone.moment(use.refused_us // 1000) if use.refused_us else None,
            "unpriced_events": use.spent.unpriced_events,
        }


def _of_calls(context: Context, budget: Allowance, costs: CallCosts, meter: Meter) -> dict[str, _Use]:
    """From the calls themselves, and not from the meter, which only a recorder brings up to date."""
    calls, prices = context.books.calls, context.books.prices
    has_labels = calls is not None and calls.snapshot.has_labels()
    spent: dict[str, Tally] = defaultdict(Tally)
    holds: Mapping[str, int] = {}
    refused: Mapping[str, int] = {}
    if calls and (has_labels or not (budget.labels or budget.each)):
        for value, usage in costs.sums(calls.snapshot.execute, meter):
            if (charge := prices.charge(whole := as_slice(usage, prices))).unpriced:
                context.unpriced.add(usage.model)
            spent[value].add(whole, charge)
    if calls and has_labels:
        holds = held(calls.snapshot.execute, meter)
        refused = first_refusals(calls.snapshot.execute, meter.id, budget.limit // UNIT)
    values = {*spent, *holds} or {""}
    return {value: _Use(spent[value], holds.get(value, 0) * UNIT, refused.get(value)) for value in values}
