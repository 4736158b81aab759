"""A limit's windows, from the provider's readings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import datetime
from itertools import pairwise
from typing import TypedDict

from tokenbook.reports.engine.context import Context
from tokenbook.usage.readings import Reading, same_window

_OUT_OF_ORDER = 2  # Parallel sessions log readings late, so a fall of this many points is not real.


class Gauge(TypedDict):
    """A window, as reports show it."""

    source: str
    account: str
    limit: str
    plan: str
    window_minutes: int
    starts_at: datetime
    resets_at: datetime | None
    active: bool
    used_percent: float
    read_at: datetime
    readings: int
    projected_percent: float | None
    runs_out_at: datetime | None


class Window:
    """One run of a limit, from its start to its reset. Times are Unix milliseconds."""

    def __init__(self, first: Reading) -> None:
        self.first = self.last = first
        self.levels: list[float] = []  # The percentage after each reading.
        self.full_at: int | None = None
        self.replaced_at: int | None = None  # The provider can reset a limit early.

    @property
    def used(self) -> float:
        return self.levels[-1] if self.levels else 0.0

    @property
    def start(self) -> int:
        resets, length = self.first.resets, self.first.length
        return min(resets - length, self.first.at) if resets and length else self.first.at

    @property
    def end(self) -> int:
        return self.replaced_at or self.last.resets or self.first.at + self.first.length

    def add(self, reading: Reading) -> None:
        is_late = 0 < self.used - reading.percent <= _OUT_OF_ORDER
        self.levels.append(self.used if is_late else reading.percent)
        self.last = reading
        self.full_at = (self.full_at or reading.at) if self.used >= 100 else None


Series = list[tuple[Reading, Window]]  # One limit's readings in time order, each with its window.


def series_of(readings: Iterable[Reading]) -> list[Series]:
    """One for each source, account, limit and length of window."""
    by_limit: dict[Hashable, list[Reading]] = defaultdict(list)
    for reading in sorted(readings, key=lambda reading: (reading.at, reading.percent)):
        by_limit[reading.source, reading.account, reading.limit, reading.minutes].append(reading)
    return [_series(own) for own in by_limit.values()]


def _series(readings: list[Reading]) -> Series:
    names: dict[int | None, int] = {}  # For each time of reset, the earliest that it drifted from.
    name = 0
    for resets in sorted({reading.resets for reading in readings if reading.resets}):
        name = names[resets] = name if same_window(name, resets) else resets

    windows: dict[int, Window] = {}
    series: Series = []
    for reading in readings:
        if reading.resets:
            name = names[reading.resets]
        elif (
            not series
            or reading.at >= series[-1][1].end
            or reading.percent < series[-1][1].used - _OUT_OF_ORDER
        ):
            name = -reading.at
        window = windows.get(name) or windows.setdefault(name, Window(reading))
        window.add(reading)
        series.append((reading, window))

    for (reading, window), (_, following) in pairwise(series):
        if reading is window.last and reading is not following.last and following.first.at >= reading.at:
            early = max(following.start, reading.at + 1)
            window.replaced_at = early if early < window.end else None
    return series


def _outlook(window: Window, now: int) -> tuple[float | None, int | None]:
    """At its mean pace since it opened: the percentage at its reset, and when it is full, if before that."""
    passed, left = now - window.start, window.end - now
    # Its first moments say little, and without its start or its end there is nothing to say.
    if window.full_at or left <= 0 or not (window.last.resets and 0 < window.last.length <= passed * 50):
        return None, window.full_at
    projected = window.used * (passed + left) / passed
    return projected, window.start + round(passed * 100 / window.used) if projected > 100 else None


def window_row(window: Window, context: Context) -> Gauge:
    reading, moment = window.last, context.zone.moment
    projected, full_at = _outlook(window, context.now)
    resets = window.replaced_at or reading.resets
    return {
        "source": reading.source,
        "account": reading.account,
        "limit": reading.limit,
        "plan": reading.plan,
        "window_minutes": reading.minutes,
        "starts_at": moment(window.start),
        "resets_at": moment(resets) if resets else None,
        "active": window.end > context.now,
        "used_percent": window.used,
        "read_at": moment(reading.at),
        "readings": len(window.levels),
        "projected_percent": None if projected is None else round(projected, 1),
        "runs_out_at": moment(full_at) if full_at else None,
    }
