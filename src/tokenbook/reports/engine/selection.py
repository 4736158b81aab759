"""What the user asked to see: a range of dates and names to keep."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple, TypeVar

from tokenbook.reports.engine.dates import Span, parse_date
from tokenbook.usage.errors import UsageError
from tokenbook.usage.fields import DIMENSIONS, SPLITS
from tokenbook.usage.periods import period_start
from tokenbook.usage.spelling import did_you_mean

T = TypeVar("T")
Names = str | Sequence[str]


class Selection(NamedTuple):
    since: date | str | None = None
    until: date | str | None = None
    all: bool = False  # Lifts the report's default range.
    last: int | None = None  # Periods, counting the current one.
    timezone: str | None = None
    filters: Mapping[str, Names] = {}  # What was typed, for any of FILTERS.
    priced_as: str | None = None  # A model at whose rates to price every request.

    def names(self, dimension: str) -> list[str]:
        typed = self.filters.get(dimension, ())
        if DIMENSIONS[dimension].commas:
            return [typed] if isinstance(typed, str) else list(typed or ())
        return [name.lower() for name in listed(typed)]

    def span(self, today: date, unit: str, usual: int | None, week_start: int) -> tuple[Span, int | None]:
        """The dates, and how many of the latest periods they are, if they were chosen that way."""
        since, until = parse_date(self.since, "--since", today), parse_date(self.until, "--until", today)
        if since and until and since > until:
            raise UsageError(f"--since {since} is after --until {until}.")
        if self.last is not None and (since or self.all):
            raise UsageError("--last sets where the range starts, so it cannot go with --since or --all.")
        last = positive(self.last, "--last") or (None if since or until or self.all else usual)
        if last:
            since = period_start(until or today, unit, week_start, back=last - 1)
        if last and not until:  # A request from a clock that was years ahead is not among the latest.
            return Span(since, period_start(today, unit, week_start, back=-1) - timedelta(1)), last
        return Span(since, until), None


def listed(typed: Names | None) -> list[str]:
    """Names given one by one, with commas between them, or both."""
    joined = typed if isinstance(typed, str) else ",".join(typed or ())
    return list(dict.fromkeys(filter(None, map(str.strip, joined.split(",")))))


def splits(by: Names) -> list[str]:
    chosen = listed(by)
    for dimension in chosen:
        if dimension not in SPLITS:
            raise UsageError(
                f"--by takes {', '.join(SPLITS)}; not {dimension!r}.{did_you_mean(dimension, SPLITS)}"
            )
    return chosen


def positive(count: int | None, option: str) -> int | None:
    if count is not None and (not isinstance(count, int) or count < 1):
        raise UsageError(f"{option} takes a whole number from 1 up, not {count!r}.")
    return count


def trim(rows: list[T], top: int) -> tuple[list[T], int]:
    """The first `top` rows, or all for 0, and how many were left out."""
    if not isinstance(top, int) or top < 0:
        raise UsageError(f"--top takes a number of rows, or 0 for all; not {top!r}.")
    shown = rows[: top or None]
    return shown, len(rows) - len(shown)


def matching(dimension: str, typed: str, known: Collection[str]) -> list[str]:
    """The names that `typed` stands for. A whole name wins over those that it is a part of."""
    lower = typed.lower()
    whole = [name for name in known if name.lower() == lower]
    if DIMENSIONS[dimension].commas and typed in whole:
        return [typed]
    if whole or not typed or not DIMENSIONS[dimension].in_part:
        return whole
    return [name for name in known if lower in name.lower()]


def no_match(dimension: str, typed: str, known: Collection[str]) -> str:
    names = sorted(filter(None, known))
    few = f" There is usage for {', '.join(names)}." if 0 < len(names) <= 8 else ""
    return f"No {dimension} matches {typed!r}.{did_you_mean(typed, names) or few}"
