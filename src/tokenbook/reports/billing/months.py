"""A client's months. They cover all time once, also when the time zone has changed between two."""

import re
from collections.abc import Mapping
from datetime import date
from typing import cast

from tokenbook.reports.billing.body import Body
from tokenbook.reports.engine.dates import Span, Zone, month_end
from tokenbook.usage.errors import UsageError
from tokenbook.usage.periods import period_start


def parse_month(typed: str | date) -> str:
    text = f"{typed:%Y-%m}" if isinstance(typed, date) else str(typed).strip()
    if not (found := re.fullmatch(r"(2[0-8][0-9]{2})[-/]?(0?[1-9]|1[0-2])", text)):
        raise UsageError(f"A statement is for a month such as 2026-06, not {text!r}.")
    return f"{found[1]}-{found[2]:0>2}"


def span_of(month: str) -> Span:
    return Span(first := date.fromisoformat(f"{month}-01"), month_end(first))


def shifted(month: str, later: int) -> str:
    return f"{period_start(date.fromisoformat(f'{month}-01'), 'month', back=-later):%Y-%m}"


class Months:
    def __init__(self, zone: Zone, closed: Mapping[str, Body]) -> None:
        self._zone, self.closed = zone, closed

    def bounds(self, month: str) -> tuple[int, int]:
        """An open month starts where a closed one before it ended, and ends where a closed one starts."""
        if own := self.closed.get(month):
            return own.start, own.end
        start, end = cast(tuple[int, int], self._zone.bounds(span_of(month)))
        before, after = (self.closed.get(shifted(month, step)) for step in (-1, 1))
        return before.end if before else start, after.start if after else end

    def reach(self, month: str) -> tuple[int, int]:
        """The times of all that an open month can bill: its own, and the closed months right before it."""
        first = month
        while shifted(first, -1) in self.closed:
            first = shifted(first, -1)
        return self.bounds(first)[0], self.bounds(month)[1]

    def place(self, at: int) -> tuple[str, str]:
        """The open month that bills this time, and the closed one that it thereby adjusts, or ""."""
        month = f"{self._zone.day(at):%Y-%m}"
        if self.closed.keys() & {shifted(month, step) for step in (-1, 0, 1)}:
            start, end = self.bounds(month)
            month = shifted(month, (at >= end) - (at < start))
        billed_in = month
        while billed_in in self.closed:
            billed_in = shifted(billed_in, 1)
        return billed_in, month if month in self.closed else ""
