"""Which of the calls that agents sent through the proxy are in none of their logs. See docs/proxy.md."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Protocol

from tokenbook.capture.reading import AgentCall, Snapshot
from tokenbook.capture.sums import Sum
from tokenbook.usage.query import DAY_MS, HOUR_MS, QUARTER_MS, Size

# How far from a call its log's request, or its session's sum, can be dated.
_REQUEST_WITHIN_MS = HOUR_MS
_SUM_WITHIN_MS = 7 * DAY_MS
_CLOCKS_DIFFER_MS = 1000


class Logs(Protocol):
    """The ledger, or a team's database."""

    def sizes(self, sources: Collection[str], start: int, end: int) -> list[Size]: ...


def _prompt(usage: Sum) -> int:
    return usage.input + usage.cache_read + usage.cache_write


def _at(call: AgentCall) -> int:
    return call.usage.first_us // 1000


def _pairs(calls: Sequence[AgentCall], requests: Iterable[Size]) -> Iterator[tuple[int, Size]]:
    """Each call's place with its logged request. A log can have the output from before the reply's end, and
    can name a subagent's session otherwise than its header did, so it is enough that one of the two agrees.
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
            and (call.session == request.session or call.usage.output == request.output)
        ]
        if fitting:
            like.remove(place := min(fitting)[-1])
            yield place, request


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
        size = _prompt(usage := calls[place].usage) + usage.output
        if place in left and 0 < size <= room[holder]:
            room[holder] -= size
            del left[place]
    return list(left.values())


def unlogged(snapshot: Snapshot, logs: Logs | None, start: int, end: int) -> list[AgentCall]:
    """Of those that began within these Unix microseconds. Calls around them compete for the same sums."""
    calls = snapshot.of_agents(start - _SUM_WITHIN_MS * 1000, end + _SUM_WITHIN_MS * 1000)
    if calls and logs:
        first, last = (_at(call) // QUARTER_MS * QUARTER_MS for call in (calls[0], calls[-1]))
        agents = {call.agent for call in calls}
        calls = _left_over(calls, logs.sizes(agents, first - _REQUEST_WITHIN_MS, last + _SUM_WITHIN_MS))
    return [call for call in calls if start <= call.usage.first_us < end]
