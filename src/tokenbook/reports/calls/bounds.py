"""The ends of a range, as a program gives them."""

import re
from datetime import UTC, date, datetime, timedelta

from tokenbook.capture.reading import EARLIEST_US, LATEST_US
from tokenbook.usage.errors import UsageError
from tokenbook.usage.times import EPOCH

Bound = datetime | date | str | int | None

_PAST_MICROSECONDS = re.compile(r"[.,]\d{6}(\d+)")
_LEAST_NANOSECONDS = 10**16  # Anything less was meant as seconds, milliseconds or microseconds.
_EXPECTED = "a datetime with a time zone, a date (UTC), ISO 8601 text, or Unix nanoseconds"


def _nanoseconds(bound: Bound, name: str) -> int:
    given, beyond = bound, getattr(bound, "nanosecond", 0)  # pandas has nanoseconds.
    if type(bound) is int and not 0 < bound < _LEAST_NANOSECONDS:
        return bound
    if isinstance(bound, str):
        if digits := _PAST_MICROSECONDS.search(bound):
            beyond = int(digits[1][:3].ljust(3, "0"))
        try:
            text = bound.strip()
            bound = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
        except ValueError:
            pass
    if type(bound) is date:
        bound = datetime(bound.year, bound.month, bound.day, tzinfo=UTC)
    if not isinstance(bound, datetime) or bound.utcoffset() is None:
        raise UsageError(f"{name} must be {_EXPECTED}, not {given!r}.")
    return (bound - EPOCH) // timedelta(microseconds=1) * 1000 + beyond


def microseconds(start: Bound, end: Bound) -> tuple[int, int]:
    """Both round up: a whole microsecond is at or after a bound just when it is at or after its ceiling."""
    first = EARLIEST_US if start is None else _nanoseconds(start, "start")
    last = LATEST_US * 1000 if end is None else _nanoseconds(end, "end")
    if start is not None and first > last:
        raise UsageError("start is after end.")
    low, high = (min(max(-(-bound // 1000), EARLIEST_US), LATEST_US) for bound in (first, last))
    return low, high
