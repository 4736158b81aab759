"""Which of the calls that agents sent through the proxy are in none of their logs. See docs/proxy.md."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Protocol

from tokenbook.capture.reading import AgentCall, Snapshot
from tokenbook.capture.sums import Sum
from tokenbook.usage.query import DAY_MS, HOUR_MS, QUARTER_MS, Size

# How far from a call its log's request, or its session's sum, can be dated.
_REQUEST_WITHIN_MS = HOUR_MS
_SUM_WITHIN_MS = 7 * DAY_MS
_CLOCKS_DIFFER_MS = 1000
# All that these log of a session can be its sum.
_SUMMING_AGENTS = frozenset(("copilot", "droid", "goose", "hermes", "vibe", "zed"))


class Logs(Protocol):
    """The ledger, or a team's database."""

    def sizes(self, sources: Collection[str], start: int, end: int) -> list[Size]: ...


def _prompt(usage: Sum) -> int:
    return usage.input + usage.cache_read + usage.cache_write


def _size(call: AgentCall) -> int:
    return _prompt(call.usage) + call.usage.output


def _at(call: AgentCall) -> int:
    return call.usage.first_us // 1000


def _pairs(calls: Sequence[AgentCall], requests: Iterable[Size]) -> Iterator[tuple[int, Size]]:
    """Each call's place with its logged request. A log can have the output from before the reply's end, and
    can name a subagent's session otherwise than its header did, so it is enough that one of the two agrees.
    Cline logs the output without its reasoning.
    """
    waiting = defaultdict(list)
    for place, call in enumerate(calls):
        waiting[call.agent, _prompt(call.usage)].append(place)
    for request in requests:
        like = waiting.get((request.source, request.prompt), [])
        fitting = [
            (call.session != request.session, abs(request.at - _at(call)), place)
            for place in like
            if abs(request.at - _at(call := calls[place])) <= _REQUEST_WITHIN_MS
            and (
                call.session == request.session
                or call.usage.output - request.output in (0, call.usage.reasoning)
            )
        ]
        if fitting:
            like.remove(place := min(fitting)[-1])
            yield place, request


def _held_by(totals: Sequence[Size], calls: Mapping[int, AgentCall]) -> Iterator[int]:
    """The places of the calls that fit into these sums. Both are in time order.

    Sessions can run side by side, and nothing tells whose a call is. So the sums are used up as one.
    """
    times = [total.at for total in totals]
    before = [0, *accumulate(total.prompt + total.output for total in totals)]
    used = 0
    for place, call in calls.items():
        used = max(used, before[bisect_left(times, _at(call) - _SUM_WITHIN_MS)])
        if 0 < _size(call) <= before[bisect_right(times, _at(call) + _SUM_WITHIN_MS)] - used:
            used += _size(call)
            yield place


def _left_over(calls: Sequence[AgentCall], logged: Sequence[Size]) -> list[AgentCall]:
    """`calls` are in time order, and so is the result."""
    left = dict(enumerate(calls))
    began: dict[tuple[str, str], int] = {}  # When each session was first seen at the proxy.
    for call in reversed(calls):
        began[call.agent, call.session] = _at(call)
    for place, request in _pairs(calls, (each for each in logged if each.single)):
        at, session = _at(left.pop(place)), (request.source, request.session)
        began[session] = min(began.get(session, at), at)

    # An agent writes a sum for each model, and may name the models otherwise than the provider does.
    room: dict[tuple[str, str, int], int] = defaultdict(int)
    for total in logged:
        since = began.get((total.source, total.session))
        if not total.single and since is not None and total.at >= since - _CLOCKS_DIFFER_MS:
            room[total.source, total.session, total.at] += total.prompt + total.output
    by_session = defaultdict(list)
    for place, call in left.items():
        by_session[call.agent, call.session].append(place)
    # A sum takes the calls before it first, and of those the latest.
    claims = sorted(
        (_at(calls[place]) > at, distance, place, (source, session, at))
        for source, session, at in room
        for place in (*by_session[source, session], *by_session[source, ""])
        if (distance := abs(at - _at(calls[place]))) <= _SUM_WITHIN_MS
    )
    for _, _, place, holder in claims:
        if place in left and 0 < (size := _size(calls[place])) <= room[holder]:
            room[holder] -= size
            del left[place]

    for agent in _SUMMING_AGENTS:
        sums = (each for each in logged if each.source == agent and not each.single)
        unclaimed = [total for total in sums if (agent, total.session, total.at) not in room]
        own = {place: call for place, call in left.items() if call.agent == agent}
        for place in _held_by(sorted(unclaimed, key=lambda total: total.at), own):
            del left[place]
    return list(left.values())


def unlogged(snapshot: Snapshot, logs: Logs | None, start: int, end: int) -> list[AgentCall]:
    """Of those that began within these Unix microseconds. Calls around them compete for the same sums."""
    calls = snapshot.of_agents(start - _SUM_WITHIN_MS * 1000, end + _SUM_WITHIN_MS * 1000)
    if calls and logs:
        first, last = (_at(call) // QUARTER_MS * QUARTER_MS for call in (calls[0], calls[-1]))
        agents = {call.agent for call in calls}
        # Some date a sum by its session's start.
        first -= _SUM_WITHIN_MS if agents & _SUMMING_AGENTS else _REQUEST_WITHIN_MS
        calls = _left_over(calls, logs.sizes(agents, first, last + _SUM_WITHIN_MS))
    return [call for call in calls if start <= call.usage.first_us < end]
