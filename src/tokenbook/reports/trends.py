"""One value for each day, with its spikes and the month's outlook."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import TypedDict

from tokenbook.reports.catalog import METRICS
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.selection import Names, splits
from tokenbook.reports.engine.tally import Key, Tally, costliest, regroup
from tokenbook.reports.engine.values import Report, Totals, named
from tokenbook.reports.hourly import week_by_hour
from tokenbook.reports.outlook import Month, month_outlook
from tokenbook.usage.errors import UsageError
from tokenbook.usage.money import DOLLAR, to_dollars
from tokenbook.usage.periods import period_start
from tokenbook.usage.query import HOUR_MS

MAX_DAYS = 36_600
SPIKE_FACTOR = 3


class Day(Totals):
    period: str
    value: Decimal | float
    spike: bool


class Line(Totals):
    value: Decimal | float
    values: list[Decimal | float]


class Summary(TypedDict):
    value: Decimal | float
    mean: Decimal | float | None
    peak: str | None
    active_days: int
    median_cost_usd: Decimal
    spikes: list[str]
    cache_savings_usd: Decimal


class Now(TypedDict):
    today: Totals
    last_7_days: Totals
    month: Month


class Trends(Report[Day, Totals], Now):
    metric: str
    by: list[str]
    summary: Summary
    series: list[Line]
    week: list[list[Decimal | float]]  # By weekday from Monday, then hour: cost, or tokens.


def trends(context: Context, *, metric: str = "cost", by: Names = ()) -> Trends:
    if metric not in METRICS:
        raise UsageError(f"--metric takes {', '.join(METRICS)}; not {metric!r}.")
    by = splits(by)
    tallies = context.tally("day", *by)
    daily = {day: tally for (day,), tally in regroup(tallies, 0).items()}
    days = _days(context, daily)
    amounts = _amounts(context, metric, (), {(day,): tally for day, tally in daily.items()})
    median = _median([tally.cost for tally in daily.values()])
    rows: list[Day] = []
    for day in days:
        tally = daily.get(day) or Tally()
        spike = tally.cost >= max(DOLLAR, SPIKE_FACTOR * median)
        rows.append(
            {"period": str(day), "value": _value(metric, amounts[day,]), "spike": spike, **tally.totals()}
        )

    series: list[Line] = []
    if by:
        split_amounts = _amounts(context, metric, by, tallies)
        for key, tally in costliest(regroup(tallies, *range(1, len(by) + 1))):
            own = [split_amounts[day, *key] for day in days]
            values = [_value(metric, amount) for amount in own]
            series.append(
                {**named(by, key, tally.totals()), "value": _value(metric, sum(own)), "values": values}
            )

    total, peak = Tally(daily.values()), max(rows, key=lambda row: row["value"], default=None)
    summary: Summary = {
        "value": _value(metric, amounts.total()),
        "mean": _value(metric, amounts.total() / len(days)) if days else None,
        "peak": peak["period"] if peak and peak["value"] else None,
        "active_days": len(daily),
        "median_cost_usd": to_dollars(median),
        "spikes": [row["period"] for row in rows if row["spike"]],
        "cache_savings_usd": to_dollars(total.cache_savings),
    }
    now, hours, size = _now(context), week_by_hour(context), "tokens" if metric == "tokens" else "cost"
    amounts = _amounts(context, size, (), hours)
    week = [[_value(size, amounts[day, hour]) for hour in range(24)] for day in range(7)]
    return {
        **context.envelope("trends", rows, total.totals()),
        "metric": metric,
        "by": by,
        "summary": summary,
        **now,
        "series": series,
        "week": week,
    }


def _days(context: Context, daily: Mapping[date, Tally]) -> list[date]:
    """Days that have not come yet are not days without usage."""
    first = context.span.since or min(daily, default=None)
    last = min(context.span.until or date.max, max([context.today, *daily]))
    count = (last - first).days + 1 if first else 0
    if count > MAX_DAYS:
        raise UsageError(
            f"trends shows at most 100 years, and {first} to {last} is more. Choose a shorter range."
        )
    return [last - timedelta(back) for back in reversed(range(count))]


def _amounts(context: Context, metric: str, by: Names, tallies: Mapping[Key, Tally]) -> Counter[Key]:
    """Picodollars, tokens or milliseconds, by day and then `by`."""
    if metric == "hours":
        from tokenbook.reports.active_time import active_time

        return active_time(context, by)
    return Counter({key: tally.cost if metric == "cost" else tally.total for key, tally in tallies.items()})


def _value(metric: str, amount: float) -> Decimal | float:
    if metric == "cost":
        return to_dollars(round(amount))
    return round(amount) if metric == "tokens" else round(amount / HOUR_MS, 4)


def _median(costs: list[int]) -> int:
    costs = sorted(costs) or [0]  # statistics takes longer to import than this report takes to run.
    return (costs[len(costs) // 2] + costs[~(len(costs) // 2)]) // 2


def _now(context: Context) -> Now:
    """Under the same filters, whatever the range."""
    today = context.today
    week, month = period_start(today, "day", back=6), period_start(today, "month")
    recent = context.narrowed(Span(min(week, month), today)).tally("day")

    def since(start: date) -> Tally:
        return Tally(tally for (day,), tally in recent.items() if day >= start)

    return {
        "today": since(today).totals(),
        "last_7_days": since(week).totals(),
        "month": month_outlook(since(month), today, context.books.settings.monthly_budget),
    }
