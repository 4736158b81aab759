"""Times as logs give them. The bounds keep every number that decodes within what `datetime` takes."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

_MOST_SECONDS = 2**33

Seconds = Annotated[float, Meta(ge=0, le=_MOST_SECONDS)]
Milliseconds = Annotated[float, Meta(ge=0, le=2**43)]


def from_seconds(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def from_milliseconds(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def from_either_unit(value: float) -> datetime:
    """Unix seconds or milliseconds, for agents whose builds differ in that."""
    return datetime.fromtimestamp(value if value < _MOST_SECONDS else value / 1000, UTC)


def in_utc(at: datetime) -> datetime:
    """For a clock that writes UTC and does not say so, such as SQLite's."""
    return at if at.tzinfo else at.replace(tzinfo=UTC)
