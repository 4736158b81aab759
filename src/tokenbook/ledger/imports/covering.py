"""What ccusage's reports hold beyond the logs, and beyond each other. Where that is unclear, the least."""

import sqlite3
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from itertools import accumulate, groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec import json
from msgspec.structs import replace

from tokenbook.ledger.store.files import CUSTOM
from tokenbook.sources.exports.ccusage import Line, Series
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.usage.fields import SIDE_CALLS
from tokenbook.usage.periods import period_start
from tokenbook.usage.query import QUARTER_MS
from tokenbook.usage.records import Origin, Sighting, identity
from tokenbook.usage.times import milliseconds

SESSION = "ccusage-"  # And the day or month.
_SAME_DATE_EVERYWHERE = time(10, 30, tzinfo=UTC)  # From Hawaii to New Zealand.
_COUNTED_ALIKE = {"claude", "codex"}  # Of other agents, ccusage often counts the copies of a request too.
_HOURS = (*range(-12, 15), -9.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5)
_WITH_SUMMER_TIME = (
    "America/Adak", "America/Anchorage", "America/Los_Angeles", "America/Denver", "America/Chicago",
    "America/New_York", "America/Halifax", "America/St_Johns", "America/Santiago", "Atlantic/Azores",
    "Europe/London", "Europe/Berlin", "Europe/Athens", "Africa/Cairo", "Asia/Jerusalem",
    "Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland", "Pacific/Chatham",
)  # fmt: skip
_ZONES: list[tzinfo] = [
    *(timezone(timedelta(hours=hours)) for hours in sorted(_HOURS, key=abs)),
    *map(ZoneInfo, _WITH_SUMMER_TIME),
]

Held = Counter[tuple[str, int]]  # Tokens, by model and by place in `Line.counts`.
Bounds = tuple[int, int]


class _Sum(NamedTuple):
    at: int
    source: str
    is_own: bool
    is_aside: bool
    model: str
    counts: tuple[int, ...]


class _Logs:
    """Some of the logs, in order of time."""

    def __init__(self, sums: Iterable[_Sum]) -> None:
        self._sums = list(sums)
        self._times = [one.at for one in self._sums]
        self._totals = [0, *accumulate(sum(one.counts) for one in self._sums)]
        # What ccusage counts just as we do. Its output can be that of a reply's first line.
        self._prompts = [0, *accumulate(sum(one.counts[:3]) * (not one.is_aside) for one in self._sums)]

    def _places(self, bounds: Bounds) -> tuple[int, int]:
        return bisect_left(self._times, bounds[0]), bisect_left(self._times, bounds[1])

    def sizes(self, bounds: Bounds) -> tuple[int, int]:
        """All tokens, and those of prompts."""
        start, end = self._places(bounds)
        return self._totals[end] - self._totals[start], self._prompts[end] - self._prompts[start]

    def held(self, bounds: Bounds) -> Held:
        return _held(self._sums[slice(*self._places(bounds))])


class _Origin(NamedTuple):
    sources: tuple[str, ...]
    logs: _Logs
    bounds: Mapping[date, Bounds]
    agreeing: int  # Periods.
    left: int  # Tokens.


class _Added(NamedTuple):
    sources: Sequence[str]
    inflated: bool
    model: str
    counts: tuple[int, ...]


def _held(sums: Iterable[_Sum | _Added]) -> Held:
    held = Held()
    for one in sums:
        for place, count in enumerate(one.counts):
            held[one.model, place] += count
    return held


def _after(day: date, monthly: bool, periods: int = 1) -> date:
    return period_start(day, "month" if monthly else "day", back=-periods)


@cache
def _bounds(zone: tzinfo, day: date, monthly: bool) -> Bounds:
    start, end = (datetime.combine(edge, time(), zone) for edge in (day, _after(day, monthly)))
    return milliseconds(start), milliseconds(end)


def end_of(reports: Iterable[Series]) -> int:
    """No later request can be in them."""
    last = timezone(timedelta(hours=min(_HOURS)))
    return max((_bounds(last, max(series.periods), series.monthly)[1] for series in reports), default=0)


def uncovered(db: sqlite3.Connection, reports: Sequence[Series]) -> list[tuple[str, Sighting]]:
    """With its source, a record for each line of the reports, also where nothing is left of it."""
    covering = _Covering(db, end_of(reports))
    found: dict[int, tuple[str, Sighting]] = {}
    for series in sorted(reports, key=_finest_first):
        for source, record in covering.rests(series):
            _, same = found.get(record.key, (source, None))
            found[record.key] = source, _joined(record, same) if same else record
    return list(found.values())


def _finest_first(series: Series) -> tuple[object, ...]:
    is_undivided = any(line.model == UNKNOWN_MODEL for lines in series.periods.values() for line in lines)
    doubts = series.inflated, is_undivided, len(series.sources), not series.named
    return series.monthly, *doubts, -series.total, json.encode(series)


def _joined(one: Sighting, other: Sighting) -> Sighting:
    names = ("input", "cache_read", "cache_write", "output", "reasoning")
    return replace(one, **{name: getattr(one, name) + getattr(other, name) for name in names})


class _Covering:
    def __init__(self, db: sqlite3.Connection, end: int) -> None:
        # A log that was only ever read through --source-dir is in no usual report.
        rows = db.execute(
            f"SELECT quarter * {QUARTER_MS}, source, machine = '', subagent = ?, model, sum(input),"
            " sum(cache_read), sum(cache_write), sum(output) FROM rollup"
            " WHERE quarter < ? AND session NOT GLOB ? AND segment NOT IN ("
            "  SELECT segments.id FROM segments JOIN files ON files.id = file"
            "  WHERE found = ? AND segments.id NOT IN (SELECT segment FROM overlaps)"
            ") GROUP BY 1, 2, 3, 4, 5 ORDER BY 1",
            (SIDE_CALLS, end // QUARTER_MS, f"{SESSION}*", CUSTOM),
        )
        self._sums = [_Sum._make((*row[:5], row[5:])) for row in rows]
        self._sources = sorted({one.source for one in self._sums})
        self._logs = cache(self._logs_of)
        self._added: dict[tuple[bool, date], list[_Added]] = defaultdict(list)  # By day, and by month.

    def _logs_of(self, sources: tuple[str, ...], own_only: bool) -> _Logs:
        return _Logs(one for one in self._sums if one.source in sources and (one.is_own or not own_only))

    def _origin_of(self, series: Series) -> _Origin:
        """What the report was made from, of which it names at most the agents.

        It is that under which the most periods agree to the token, and of those what leaves least to add.
        """
        claims = {
            day: (sum(sum(line.counts) for line in lines), sum(sum(line.counts[:3]) for line in lines))
            for day, lines in series.periods.items()
        }
        zones = [{day: _bounds(zone, day, series.monthly) for day in claims} for zone in _ZONES]
        usual = tuple(series.sources)
        others = [] if series.named else [(name,) for name in self._sources if (name,) != usual]
        models = {line.model for lines in series.periods.values() for line in lines}
        foreign = {model for model in models if provider_of(model) != "anthropic"}
        # The report of Codex has a shape of its own, so it is never unnamed.
        likely = {(one.source,) for one in self._sums if one.model in foreign and one.source != "codex"}

        def tried(sources: tuple[str, ...], own_only: bool, bounds: Mapping[date, Bounds]) -> _Origin:
            logs, agreeing, left = self._logs(sources, own_only), 0, 0
            for day, (total, prompt) in claims.items():
                logged_total, logged_prompt = logs.sizes(bounds[day])
                agreeing += 0 < prompt == logged_prompt
                left += max(total - logged_total, 0)
            return _Origin(sources, logs, bounds, agreeing, left)

        views = [(usual, False), (usual, True), *((sources, False) for sources in others)]
        choices = [series.bounds] if series.bounds else zones
        origins = (tried(*view, bounds) for view in views for bounds in choices)
        return min(origins, key=lambda one: (-one.agreeing, one.sources not in (usual, *likely), one.left))

    def rests(self, series: Series) -> Iterator[tuple[str, Sighting]]:
        origin = self._origin_of(series)
        sources, monthly = origin.sources, series.monthly

        def earlier(day: date, monthly: bool) -> list[_Added]:
            return [one for one in self._added.get((monthly, day), ()) if set(one.sources) & set(sources)]

        def at_edges(day: date) -> int:
            edges = {day, _after(day, monthly) - timedelta(1)}
            return sum(sum(one.counts) for edge in edges for one in earlier(edge, monthly=False))

        days = [_after(min(series.periods), monthly, -1)]
        while days[-1] <= max(series.periods):
            days.append(_after(days[-1], monthly))
        taken = {day: earlier(day, monthly) for day in days}
        logged = {day: origin.logs.held(origin.bounds[day]) for day in series.periods}
        lacking = _lacking_logs(series, origin, logged)
        beyond_logs = {
            day: max(sum(sum(line.counts) for line in lines) - logged[day].total(), 0) * (day in lacking)
            for day, lines in series.periods.items()
        }
        reported = {day: sum(sum(one.counts) for one in taken[day]) for day in days}
        amounts = _beyond_reports(beyond_logs, reported, {day: at_edges(day) for day in days})
        for day, lines in series.periods.items():
            is_known_better = series.inflated and not all(one.inflated for one in taken[day])
            amount = 0 if is_known_better else amounts[day]
            for line, counts in zip(
                lines, _divided(amount, lines, logged[day] + _held(taken[day])), strict=True
            ):
                if any(counts):
                    for period in {(monthly, day), (True, day.replace(day=1))}:
                        self._added[period].append(_Added(sources, series.inflated, line.model, counts))
                yield (
                    line.source if line.source in sources else sources[0],
                    _record(day, monthly, line, counts),
                )


def _lacking_logs(series: Series, origin: _Origin, logged: Mapping[date, Held]) -> list[date]:
    """The periods of which logs may be gone. Elsewhere a higher count is ccusage's mistake, and the logs win.

    Logs go oldest first, so those are the periods up to the one after the last that has none of a model.
    """
    days = sorted(series.periods)
    if series.inflated or not _COUNTED_ALIKE.issuperset(origin.sources):
        return [day for day in days if not logged[day].total()]

    def is_gone(day: date) -> bool:
        models = {model for model, _ in logged[day]} | {UNKNOWN_MODEL}
        # The time zone was chosen to cover the most, which must not hide that a day has no logs.
        is_empty = not (logged[day] and origin.logs.sizes(_bounds(UTC, day, series.monthly))[0])
        return is_empty or any(_model_and_tier(line)[0] not in models for line in series.periods[day])

    first_is_cut = series.monthly or origin.agreeing > 0
    return days[: max((at + 2 for at, day in enumerate(days) if is_gone(day)), default=int(first_is_cut))]


def _beyond_reports(
    claimed: Mapping[date, int], reported: Mapping[date, int], movable: Mapping[date, int]
) -> Counter[date]:
    """`reported` is what other reports added in each period, from the one before those claimed to the next.

    A report from another time zone has up to `movable` of that in a neighbouring period, which shows as a
    stretch in which the two differ both ways. At its ends a report can also just be older, or lack a log.
    """
    gaps = {day: claimed.get(day, 0) - amount for day, amount in reported.items()}
    first, last, amounts = min(claimed), max(claimed), Counter[date]()
    for _, days in groupby(gaps, lambda day: gaps[day] != 0):
        stretch = list(days)
        if sum(gaps[day] for day in stretch) == 0:
            continue
        spare = {day: -gaps[day] for day in stretch if 0 < -gaps[day] <= movable[day]}
        is_shifted = any(first < day < last and claimed.get(day) for day in spare)
        pool = sum(amount for day, amount in spare.items() if is_shifted or claimed.get(day))
        for day in stretch:
            moved = min(max(gaps[day], 0), pool) if is_shifted or reported[day] else 0
            amounts[day], pool = max(gaps[day], 0) - moved, pool - moved
    return amounts


def _divided(amount: int, lines: Sequence[Line], held: Held) -> Iterator[tuple[int, ...]]:
    """Among the lines' counters, by how much of each is lacking. The total holds even if names differ."""

    def lack(line: Line, place: int) -> int:
        models = {model for model, _ in held} if line.model == UNKNOWN_MODEL else [line.model]
        return max(line.counts[place] - sum(held[model, place] for model in models), 0)

    lacks = [lack(line, place) for line in lines for place in range(4)]
    if sum(lacks) < amount:  # Two agents' lines have taken off the same model's logs.
        lacks = [count for line in lines for count in line.counts]
    edges = [part * amount // (sum(lacks) or 1) for part in accumulate(lacks, initial=0)]
    for start in range(0, len(lacks), 4):
        yield tuple(edges[at + 1] - edges[at] for at in range(start, start + 4))


def _model_and_tier(line: Line) -> tuple[str, str]:
    is_fast = line.model.startswith("claude") and line.model.endswith("-fast")
    return (line.model.removesuffix("-fast"), "fast") if is_fast else (line.model, "")


def _record(day: date, monthly: bool, line: Line, counts: Sequence[int]) -> Sighting:
    """The key is the line itself, so it counts once on two machines, and another machine's day is its own."""
    period = day.isoformat()[: 7 if monthly else 10]
    input, read, written, output = counts
    model, tier = _model_and_tier(line)
    return Sighting(
        identity("ccusage", period, line.model, *line.counts),
        datetime.combine(day, _SAME_DATE_EVERYWHERE),
        Origin(SESSION + period),
        model,
        input,
        read,
        written,
        output,
        min(line.reasoning * output // (line.counts[3] or 1), output),
        provider=provider_of(line.model),
        tier=tier,
        single=False,
    )
