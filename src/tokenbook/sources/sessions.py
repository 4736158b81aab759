"""What several agents' sessions have in common."""

from collections.abc import Mapping
from datetime import UTC, datetime

from tokenbook.usage.records import Origin

_UNIQUE_CALL_ID_LENGTH = 20  # Some providers merely number the calls of a reply.
_MOST_GENERATIONS = 32
_SECONDS_BELOW = 2**33


def origin_of(session: str, directory: str, parents: Mapping[str, str]) -> Origin:
    """A subagent has a session of its own, and belongs to the one at the top of its line."""
    top = session
    for _ in range(_MOST_GENERATIONS):
        if not (parent := parents.get(top)):
            break
        top = parent
    return Origin(top, directory, subagent="" if top == session else session)


def call_name(call: str, replied_at: datetime | None) -> str:
    """Names a tool call, or its result, given the time of the reply that made the call."""
    if len(call) >= _UNIQUE_CALL_ID_LENGTH or replied_at is None:
        return call
    return f"{call} {replied_at.timestamp()}"


def moment(value: float) -> datetime:
    """Unix seconds or milliseconds, for agents whose builds differ in that."""
    return datetime.fromtimestamp(value if value < _SECONDS_BELOW else value / 1000, UTC)


def in_utc(at: datetime) -> datetime:
    """SQLite's own clock writes UTC, and does not say so."""
    return at if at.tzinfo else at.replace(tzinfo=UTC)
