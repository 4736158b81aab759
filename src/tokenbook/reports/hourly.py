"""Usage by the hours of the local clock."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from tokenbook.pricing import Charge
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.selection import Names, splits
from tokenbook.reports.engine.tally import Key, Tally
from tokenbook.reports.periods import Periods, period_rows
from tokenbook.usage.query import MINUTE_MS, QUARTER_MS, Slice


def hourly(context: Context, *, by: Names = ()) -> Periods:
    """An hour is named with its offset, so one that a change of the clocks repeats has two rows."""
    by = splits(by)
    rows, totals = period_rows(
        _by_hour(context, *by), by, lambda start: context.zone.moment(start).isoformat(timespec="minutes")
    )
    return {**context.envelope("hourly", rows, totals), "by": by}


def week_by_hour(context: Context) -> dict[Key, Tally]:
    """By weekday, from Monday as 0, and hour."""
    tallies: dict[Key, Tally] = defaultdict(Tally)
    moment = cache(context.zone.moment)
    for (start,), usage, charge in _by_hour(context):
        tallies[moment(start).weekday(), moment(start).hour].add(usage, charge)
    return tallies


def _by_hour(context: Context, *by: str) -> Iterator[tuple[Key, Slice, Charge]]:
    @cache
    def start_of(quarter: int) -> int:
        moment = context.zone.moment(at := quarter * QUARTER_MS)
        start = at - moment.minute * MINUTE_MS
        while (
            context.zone.moment(start).utcoffset() != moment.utcoffset()
        ):  # Some clocks move by half an hour.
            start += QUARTER_MS
        return start

    for (quarter, *names), usage, charge in context.charged("quarter", *by):
        yield (start_of(quarter), *names), usage, charge
