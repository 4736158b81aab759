"""What several agents' sessions have in common."""

from collections.abc import Mapping
from datetime import datetime

from tokenbook.usage.records import Origin, Sighting

_UNIQUE_CALL_ID_LENGTH = 20  # Some providers merely number the calls of a reply.
MOST_GENERATIONS = 32


def origin_of(session: str, directory: str, parents: Mapping[str, str]) -> Origin:
    """A subagent has a session of its own, and belongs to the one at the top of its line."""
    top = session
    for _ in range(MOST_GENERATIONS):
        if not (parent := parents.get(top)):
            break
        top = parent
    return Origin(top, directory, subagent="" if top == session else session)


def withdrawal_of(sighting: Sighting) -> Sighting:
    """Outranks that sighting, whatever its revision."""
    return Sighting(sighting.key, sighting.at, Origin(), "", revision=sighting.revision + 1)


def call_name(call: str, scope: str) -> str:
    """A provider's id for a tool call, with what makes it unique if it is too short to be so by itself."""
    return call if len(call) >= _UNIQUE_CALL_ID_LENGTH else f"{scope} {call}"


def dated_call_name(call: str, replied_at: datetime | None) -> str:
    """The same, made unique by the time of the reply that made the call."""
    if len(call) >= _UNIQUE_CALL_ID_LENGTH or replied_at is None:
        return call
    return f"{call} {replied_at.timestamp()}"
