"""What an agent's running total holds beyond the requests that it logs one by one."""

from collections.abc import Iterable

from msgspec.structs import replace

from tokenbook.usage.fields import COUNTS, SIDE_CALLS
from tokenbook.usage.records import Origin, Sighting

_WHOLE_OF = {"reasoning": "output", "cache_write_1h": "cache_write"}


def aside(origin: Origin) -> Origin:
    """For a request that the agent made beside the conversation: a title, a compaction, a check."""
    return replace(origin, subagent=SIDE_CALLS)


def remainder(total: Sighting, logged: Iterable[Sighting]) -> Sighting:
    """The total less the logged requests, as side calls. Yield it also when nothing is left.

    The more it accounts for, the higher its revision. So a later reading that lacks some of those requests,
    whose file is gone or on another machine, does not count them again beside their history.
    """
    logged = list(logged)
    left = {name: max(getattr(total, name) - sum(getattr(s, name) for s in logged), 0) for name in COUNTS}
    left |= {part: min(left[part], left[whole]) for part, whole in _WHOLE_OF.items()}
    return replace(
        total,
        origin=aside(total.origin),
        cost=max(total.cost - sum(s.cost for s in logged), 0),
        single=False,
        revision=total.revision + sum(s.total + s.web_searches for s in logged),
        requests=max(total.requests - sum(s.counted for s in logged), 1),
        **left,
    )
