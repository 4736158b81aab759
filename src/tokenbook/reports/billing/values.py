"""Statements as report values."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import TypedDict

from tokenbook.reports.billing.amounts import in_currency
from tokenbook.reports.billing.body import Body, Line
from tokenbook.reports.billing.months import span_of
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.values import SCHEMA, Report, Totals, named


class Amount(Totals):
    currency: str
    exchange_rate: Decimal
    markup_percent: Decimal
    amount: Decimal


class Item(Amount):
    adjusts: str | None  # For late usage, the closed month that it lies in.


class Statement(Report[Item, Amount]):
    client: str
    name: str
    issuer: str
    month: str
    state: str  # "open" or "closed".
    closed_on: date | None
    prices_date: str
    by: list[str]


class Month(TypedDict):
    client: str
    month: str
    state: str
    closed_on: date | None
    events: int
    late_events: int  # Of `events`, those that are adjustments.
    cost_usd: Decimal
    unpriced_events: int
    currency: str
    amount: Decimal | None  # None while the month has no exchange rate.


class Listing(TypedDict):
    schema: int
    report: str
    demo: bool
    incomplete: list[str]
    rows: list[Month]


def totals_of(lines: Iterable[Line]) -> Totals:
    sums, tally = Counter[str](), Tally()
    for line in lines:
        sums.update(line.sums)
    vars(tally).update(sums)
    return tally.totals()


def _amount(body: Body, lines: list[Line]) -> Amount:
    return {
        **totals_of(lines),
        "currency": body.currency,
        "exchange_rate": body.exchange_rate,
        "markup_percent": body.markup_percent,
        "amount": in_currency(sum(line.amount for line in lines), body.digits),
    }


def statement_of(body: Body) -> Statement:
    since, until = span_of(body.month)
    items: list[Item] = [{"adjusts": line.adjusts or None, **_amount(body, [line])} for line in body.lines]
    return {
        "schema": SCHEMA,
        "report": "statement",
        "client": body.client,
        "name": body.name,
        "issuer": body.issuer,
        "month": body.month,
        "state": "closed" if body.closed_on else "open",
        "closed_on": body.closed_on,
        "timezone": body.timezone,
        "since": since,
        "until": until,
        "last": None,
        "filters": {"client": [body.client]},
        "priced_as": None,
        "demo": body.demo,
        "incomplete": body.incomplete,
        "unpriced_models": body.unpriced_models,
        "no_price_for": body.unpriced_models,
        "prices_date": body.prices_date,
        "by": body.by,
        "rows": [
            named(body.by, [line.names[dimension] for dimension in body.by], item)
            for line, item in zip(body.lines, items, strict=True)
        ],
        "totals": _amount(body, body.lines),
    }


def month_of(client: str, month: str, currency: str, parts: list[Line], body: Body | None) -> Month:
    totals = totals_of(parts)
    closed_on = body.closed_on if body else None
    return {
        "client": client,
        "month": month,
        "state": "closed" if closed_on else "open",
        "closed_on": closed_on,
        "events": totals["events"],
        "late_events": sum(part.sums["events"] for part in parts if part.adjusts),
        "cost_usd": totals["cost_usd"],
        "unpriced_events": totals["unpriced_events"],
        "currency": currency,
        "amount": _amount(body, body.lines)["amount"] if body else None,
    }
