"""One range of dates against another, under the same filters."""

from datetime import date
from decimal import Decimal
from typing import Any, TypedDict

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span, month_end, parse_date
from tokenbook.reports.engine.selection import Names, splits
from tokenbook.reports.engine.tally import Key, Tally, costliest, regroup
from tokenbook.reports.engine.values import COUNTED, Report, Totals, named
from tokenbook.usage.errors import UsageError
from tokenbook.usage.periods import period_start

METRICS = ("cost_usd", *COUNTED, "active_days")


class Change(TypedDict):
    current: int | Decimal
    baseline: int | Decimal
    difference: int | Decimal
    percent: float | None


class MetricChange(Change):
    metric: str


class CostChange(Change):
    totals: Totals
    baseline_totals: Totals


class Baseline(TypedDict):
    since: date | None
    until: date | None
    totals: Totals


class Comparison(Report[MetricChange, Totals]):
    baseline: Baseline
    by: list[str]
    costs: list[CostChange]


def compare(
    context: Context,
    *,
    by: Names = "source",
    baseline_since: date | str | None = None,
    baseline_until: date | str | None = None,
) -> Comparison:
    """By default this month so far against the same days of the last; else against the days just before."""
    by = splits(by)
    since, until = context.span.since, context.span.until or context.today
    if context.selection.all and not since and (days := sorted(context.tally("day"))):
        since, until = days[0][0], context.span.until or max(until, days[-1][0])
    if since is None:
        since, earlier = period_start(until, "month"), period_start(until, "month", back=1)
        usual = Span(earlier, earlier.replace(day=min(until.day, month_end(earlier).day)))
    else:
        until = max(since, until)
        usual = Span(_shifted(since, -(until - since).days - 1), _shifted(since, -1))
    given = parse_date(baseline_since, "--baseline-since"), parse_date(baseline_until, "--baseline-until")
    span = _baseline(*given, days=(until - since).days) or usual

    current = context.narrowed(Span(since, until))
    totals, parts, measures = _side(current, by)
    baseline, baseline_parts, baseline_measures = _side(context.narrowed(span), by)
    rows: list[MetricChange] = [
        {"metric": metric, **_change(measures[metric], baseline_measures[metric])} for metric in METRICS
    ]
    part_rows: list[CostChange] = []
    for key in dict.fromkeys(key for key, _ in (*costliest(parts), *costliest(baseline_parts))):
        now, then = parts.get(key, Tally()).totals(), baseline_parts.get(key, Tally()).totals()
        change = _change(now["cost_usd"], then["cost_usd"])
        part_rows.append({**named(by, key, change), "totals": now, "baseline_totals": then})
    if not (totals["events"] or baseline["events"] or context.notes):
        context.notes.append("No usage in either range. Choose one with --since and --until, or --last.")
    return {
        **current.envelope("compare", rows if totals["events"] or baseline["events"] else [], totals),
        "baseline": {"since": span.since, "until": span.until, "totals": baseline},
        "by": by,
        "costs": part_rows,
    }


def _shifted(day: date, days: int) -> date:
    return date.fromordinal(min(max(day.toordinal() + days, 1), date.max.toordinal()))


def _baseline(since: date | None, until: date | None, days: int) -> Span | None:
    """With one end given, it is as long as the current range."""
    if since and until and since > until:
        raise UsageError(f"--baseline-since {since} is after --baseline-until {until}.")
    if since:
        return Span(since, until or _shifted(since, days))
    return Span(_shifted(until, -days), until) if until else None


def _side(context: Context, by: list[str]) -> tuple[Totals, dict[Key, Tally], dict[str, Any]]:
    tallies = context.tally(*by, "day")
    totals = Tally(tallies.values()).totals()
    return (
        totals,
        regroup(tallies, *range(len(by))),
        {**totals, "active_days": len({key[-1] for key in tallies})},
    )


def _change(current: int | Decimal, baseline: int | Decimal) -> Change:
    difference = current - baseline
    percent = round(float(100 * difference / baseline), 2) if baseline else None if current else 0.0
    return {"current": current, "baseline": baseline, "difference": difference, "percent": percent}
