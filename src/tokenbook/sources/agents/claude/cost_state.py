"""Side calls: what a `cost-state` line holds beyond the requests that are logged one by one.

Each run that ends in order writes one, with totals by model that go on from those of the run before.
Where it is not clear what a total holds, its run gets no side calls, so that nothing counts twice.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from math import inf
from operator import sub

from msgspec import Struct
from msgspec.structs import astuple

from tokenbook.sources.agents.claude.lines import ModelTotal, Row
from tokenbook.sources.agents.claude.transcript import Total, Trail, trail_of
from tokenbook.sources.jsonl import CHUNK
from tokenbook.sources.names import provider_of, tier_of
from tokenbook.sources.remainder import remainder
from tokenbook.usage.records import Sighting, Time, identity

_START = re.compile(rb'"startTime": ?(\d{1,15})')
_MOMENT = 0.001  # In seconds.


class _Base(Struct):
    """The total that a run began with, and the Unix time from which the run's requests date."""

    row: Row
    since: float


def ended_runs(trail: Trail) -> Iterator[tuple[Total, Time, float]]:
    """Each total, its run's last time, and the Unix time before which the run's requests date."""
    for total, following in zip_longest(trail.totals, trail.totals[1:]):
        if not total.times:
            continue
        # The line has no time. Its run lasts until the next one's first turn.
        at = max(trail.times[: total.times])
        after = trail.turns[total.turns : following and following.turns]
        until = min((time for time in after if time > at), default=None)
        yield (
            total,
            at,
            until.timestamp() if until else inf if following is None else at.timestamp() + _MOMENT,
        )


def side_calls(path: str, trail: Trail, logged: list[Sighting], gone: list[Time]) -> Iterator[Sighting]:
    dated = _once_each(logged)
    earlier: list[_Base] = []
    for total, at, end in ended_runs(trail):
        base = next((b for b in reversed(earlier) if _leads_to(b.row, total.row)), None)
        base = base or _first_base(path, trail, total)
        earlier.append(_Base(total.row, end))
        if base is None or any(base.since <= time.timestamp() < end for time in gone):
            continue
        sums = _growth(base.row, total, at)
        run = [(time, request) for time, request in dated if base.since <= time < end]
        shares = _by_model(sums, [request for _, request in run])
        # A killed run is in no total. What it logged is older than this run can be, by its duration.
        if total.row.totalDuration:
            began = at.timestamp() - (total.row.totalDuration - (base.row.totalDuration or 0)) / 1000
            if any(began <= time.timestamp() < end for time in trail.recoveries) or _exceed(shares, sums):
                shares = _by_model(sums, [request for time, request in run if time >= began])
        for model, whole in sums.items():
            # Where inference runs is a setting of the workspace, and the total does not name it.
            if any(request.tier.rpartition("+")[2] == "us" for request in shares[model]):
                whole.tier = tier_of(None, "us")
            yield remainder(whole, shares[model])


def _once_each(logged: list[Sighting]) -> list[tuple[float, Sighting]]:
    """Each request's first time, and its final counters."""
    first: dict[int, Time] = {}
    final: dict[int, Sighting] = {}
    for line in logged:
        first[line.key] = min(first.get(line.key, line.at), line.at)
        if line.total >= final.get(line.key, line).total:
            final[line.key] = line
    return [(first[key].timestamp(), request) for key, request in final.items()]


def _counters(row: Row) -> dict[str, list[int]]:
    """In the order of `ModelTotal`. A name can end in `[1m]`, for the size of the context."""
    parts = defaultdict(list)
    for model, total in (row.modelUsage or {}).items():
        parts[model.partition("[")[0]].append(astuple(total))
    return {model: list(map(sum, zip(*totals, strict=True))) for model, totals in parts.items()}


def _difference(before: Row, after: Row) -> dict[str, list[int]]:
    then, now, zero = _counters(before), _counters(after), astuple(ModelTotal())
    return {model: list(map(sub, now.get(model, zero), then.get(model, zero))) for model in now | then}


def _leads_to(before: Row, after: Row) -> bool:
    return before.startTime == after.startTime and all(
        min(counters) >= 0 for counters in _difference(before, after).values()
    )


def _growth(before: Row, total: Total, at: Time) -> dict[str, Sighting]:
    sums, reached = {}, _counters(total.row)
    for model, counters in _difference(before, total.row).items():
        if any(counters):
            key = identity("claude side calls", total.row.startTime, model, *reached[model][:4])
            fresh, read, written, output, thinking, hour, searches = counters
            sums[model] = Sighting(
                key, at, total.origin, model, fresh, read, written, output, thinking, hour,
                provider_of(model), web_searches=searches,
            )  # fmt: skip
    return sums


def _by_model(sums: dict[str, Sighting], requests: list[Sighting]) -> dict[str, list[Sighting]]:
    """A total names the model that was asked for, and a reply the one that answered: they can differ."""
    shares: dict[str, list[Sighting]] = defaultdict(list)
    room = {model: whole.total for model, whole in sums.items()}
    for request in sorted(requests, key=lambda request: request.model not in sums) if sums else ():
        if not request.total:  # The searches of the WebSearch tool, whose model is not logged.
            model = max(sums, key=lambda model: sums[model].web_searches)
        elif (model := request.model) not in sums:
            model = max(sums, key=lambda name: (name in request.model or request.model in name, room[name]))
        shares[model].append(request)
        room[model] -= request.total
    return shares


def _exceed(shares: dict[str, list[Sighting]], sums: dict[str, Sighting]) -> bool:
    return any(sum(request.total for request in shares[model]) > sums[model].total for model in sums)


def _first_base(path: str, trail: Trail, total: Total) -> _Base | None:
    """Nothing, unless the session is a fork that goes on from its parent's total. None if that is gone."""
    start = (total.row.startTime or 0) / 1000
    requests = [request for request in trail.requests[: total.requests] if request.at.timestamp() >= start]
    # A fork begins with copies: of replies, or of the summary that replaced them.
    own_from = min((r.at.timestamp() for r in requests if r.id and not r.copy), default=inf)
    copied = [request.at.timestamp() for request in requests if request.copy]
    copied += [at.timestamp() for at in trail.compactions if start <= at.timestamp() < own_from]
    bases = []
    if copied or not trail.marks_originals:
        for parent in map(trail_of, _transcripts_since(path, total.row.startTime)):
            for theirs in parent.totals:
                times = parent.turns[: theirs.turns] + [r.at for r in parent.requests[: theirs.requests]]
                if times and _is_before(theirs.row, total.row):
                    last = max(times)
                    if last in trail.times[: total.times]:
                        bases.append(_Base(theirs.row, last.timestamp() + _MOMENT))
    # An older total is that of a session further up, and lacks the parent's side calls.
    latest = max(copied, default=0)
    return max(
        (base for base in bases if base.since >= latest),
        key=lambda base: (base.since, base.row.totalDuration or 0),
        default=None if copied else _Base(Row(), start),
    )


def _is_before(before: Row, after: Row) -> bool:
    return before.modelUsage != after.modelUsage and _leads_to(before, after)


def _transcripts_since(path: str, start: int | None) -> Iterator[str]:
    """The others in this folder that have a total with this start."""
    folder = os.path.dirname(path)
    for other, changed in _transcripts(folder, os.stat(folder).st_mtime_ns):
        if start and changed >= start and other != path and start in _starts_in(other, changed):
            yield other


@lru_cache(maxsize=64)
def _transcripts(folder: str, changed: int) -> list[tuple[str, float]]:
    """With the time of the last change, in milliseconds. A new fork changes the folder."""
    found = []
    for entry in list(os.scandir(folder)):
        with suppress(OSError):
            if entry.name.endswith(".jsonl") and entry.is_file():
                found.append((entry.path, os.stat(entry.path).st_mtime * 1000))
    return found


@lru_cache(maxsize=65536)
def _starts_in(path: str, changed: float) -> set[int]:
    starts: set[int] = set()
    with suppress(OSError), open(path, "rb") as file:
        while chunk := file.read(CHUNK) + file.readline(CHUNK):
            if (found := chunk.find(b'"cost-state"')) >= 0:
                starts.update(map(int, _START.findall(chunk, chunk.rfind(b"\n", 0, found) + 1)))
    return starts
