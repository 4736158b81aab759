"""Days, weeks and months in a query's time zone."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise

from tokenbook.usage.query import DAY_MS, Query

FIRST_DAY = date(1970, 1, 1)


def period_start(day: date, unit: str, week_start: int = 0, back: int = 0) -> date:
    """The first date of the "day", "week" or "month" that holds `day`, or of the one `back` before it."""
    if unit == "month":
        year, month = divmod(max(day.year * 12 + day.month - 1 - back, 12), 12)
        return date(year, month + 1, 1)
    days = (day.weekday() - week_start) % 7 + 7 * back if unit == "week" else back
    return date.fromordinal(max(day.toordinal() - days, 1))


def local_day(at: int, offsets: Sequence[tuple[int, int]]) -> int:
    return (at + next((by for start, by in reversed(offsets) if start <= at), offsets[0][1])) // DAY_MS


def period_edges(query: Query, days: range) -> list[int]:
    """When the query's weeks or months begin: within its range, and on or next to these UTC days."""
    start, end = query.start or 0, 2**62 if query.end is None else query.end
    days = range(max(days.start, start // DAY_MS), min(days.stop, end // DAY_MS + 1))
    return [edge for edge in _starts(query, days) if start < edge < end]


def _starts(query: Query, days: range) -> Iterator[int]:
    spans = list(pairwise([-(2**62), *(at for at, _ in query.offsets[1:]), 2**62]))
    first = period_start(FIRST_DAY + timedelta(days.start), query.period, query.week_start)
    while (day := (first - FIRST_DAY).days) <= days.stop:
        # A change of the clocks can skip midnight or repeat it.
        yield next(
            max(start, day * DAY_MS - offset)
            for (start, end), (_, offset) in zip(spans, query.offsets, strict=True)
            if day * DAY_MS - offset < end
        )
        first = period_start(first, query.period, query.week_start, back=-1)
