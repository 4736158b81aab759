"""Times that logs give as numbers. The bounds keep every value that decodes within what `datetime` takes."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

Seconds = Annotated[float, Meta(ge=0, le=2**33)]
Milliseconds = Annotated[float, Meta(ge=0, le=2**43)]


def from_seconds(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def from_milliseconds(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)
