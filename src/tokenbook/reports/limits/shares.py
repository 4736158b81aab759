"""Estimates which requests used up a window of a limit."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tokenbook.reports.limits.windows import Series, Window
from tokenbook.usage.query import MINUTE_MS

ELSEWHERE = None
_STEP = 1  # Providers round to a whole percent.
_PAUSE_MS = 5 * MINUTE_MS
_REQUESTS_TO_JUDGE_BY = 5
_TOO_MUCH = 5  # Cost is only roughly what providers count, but it is not out by this factor.


class Weighed(NamedTuple):
    at: int
    weight: float
    user: Hashable  # What its share is credited to.


class Use(NamedTuple):
    requests: list[int]  # Their positions.
    points: dict[Hashable, float]  # Of the window's percentage, by user or ELSEWHERE.


class _Interval(NamedTuple):
    """What lies between a reading and the one before."""

    requests: Sequence[Weighed]
    is_unbroken: bool  # Work went on without a pause, in one window.


def share_out(series: Series, requests: Sequence[Weighed]) -> dict[Window, Use]:
    """The requests are in time order. Each counts in one window: the next reading's, else the last one's."""
    times = [request.at for request in requests]
    positions: dict[Window, list[int]] = defaultdict(list)
    intervals: dict[Window, list[_Interval]] = defaultdict(list)
    done, before, read_at = 0, None, 0
    for reading, window in series:
        start, end = max(bisect_left(times, window.start), done), bisect_right(times, reading.at)
        if before:
            positions[before] += range(done, min(start, bisect_left(times, before.end)))
        positions[window] += range(start, end)
        moments = pairwise([read_at, *times[start:end], reading.at])
        is_unbroken = window is before and all(later - earlier <= _PAUSE_MS for earlier, later in moments)
        intervals[window].append(_Interval(requests[start:end], is_unbroken))
        done, before, read_at = end, window, reading.at
    if before:
        positions[before] += range(done, bisect_left(times, before.end))
    return {window: Use(positions[window], _points(window.levels, own)) for window, own in intervals.items()}


def _points(levels: Sequence[float], intervals: Sequence[_Interval]) -> dict[Hashable, float]:
    """Each rise is shared by weight among the requests since the reading before."""
    points: dict[Hashable, float] = defaultdict(float)
    rate = _rate(levels, intervals)
    since_change: list[Weighed] = []
    for (before, level), (requests, is_unbroken) in zip(pairwise([0, *levels]), intervals, strict=True):
        since_change += requests
        if (rise := level - before) > 0:
            # Requests that left a rounded reading as it was have a part in its next single step.
            sharing = since_change if rise <= _STEP else requests
            weight = sum(request.weight for request in sharing)
            # A reading comes only with a request, so the first after a pause also shows what happened in it.
            is_too_much = rate and not is_unbroken and rise > _STEP + _TOO_MUCH * rate * weight
            own = 0 if not sharing else rate * weight if rate and is_too_much else rise
            for request in sharing:
                points[request.user] += own * (request.weight / weight if weight else 1 / len(sharing))
            points[ELSEWHERE] += rise - own
        elif rise < 0:  # The allowance grew, so all that came before is a smaller part of it.
            for user in points:
                points[user] *= level / before
        if rise:
            since_change = []
    return dict(points)


def _rate(levels: Sequence[float], intervals: Sequence[_Interval]) -> float | None:
    """The points that a unit of weight takes during unbroken work, allowing for a step lost to rounding."""
    rises = 0.0
    requests: list[Weighed] = []
    for (before, level), interval in zip(pairwise([0, *levels]), intervals, strict=True):
        if interval.is_unbroken and level >= before:
            rises += level - before
            requests += interval.requests
    weight = sum(request.weight for request in requests)
    return (rises + _STEP) / weight if weight and len(requests) >= _REQUESTS_TO_JUDGE_BY else None
