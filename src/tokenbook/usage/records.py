"""What a log holds, without its content.

Records are stored by position, so the order of their fields is part of the ledger's format: add a field
at the end, with a default. Text that a log does not give is "".
"""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, msgpack
from xxhash import xxh3_64_intdigest

from tokenbook.usage.money import DOLLAR
from tokenbook.usage.query import Logged

MAX_COUNT = 10**12
MAX_DOLLARS = 10**6
MAX_NAME = 4096  # In characters: the longest path that Linux takes.

Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
Dollars = Annotated[float, Meta(ge=0, le=MAX_DOLLARS)]
# Among copies with one time, the highest names the session: its log shows that it is the original.
Standing = Annotated[int, Meta(ge=0, le=100)]
Time = Annotated[datetime, Meta(tz=True)]


_encode = msgpack.Encoder().encode


def identity(*parts: str | int | float | datetime | None) -> int:
    """The key of a request, from what every copy shares and the agent never revises.

    Start with the agent's name. Keys are stored, so a released source's parts never change.
    """
    try:
        return xxh3_64_intdigest(_encode(parts)) - 2**63
    except (OverflowError, UnicodeError):  # A time at the calendar's edge must not cost the whole log.
        return identity(ascii(parts))


class Origin(Struct, array_like=True, frozen=True, order=True, cache_hash=True, gc=False):
    """Where something happened. A subagent's `session` is that of its parent."""

    session: str = ""
    directory: str = ""
    branch: str = ""
    subagent: str = ""
    repository: str = ""  # Only if the log names it: `github.com/owner/name`, never a URL.
    pr: str = ""  # The pull request that it counts for: `owner/name#12`.


class Sighting(Struct, array_like=True, gc=False):
    """One log's account of a request. All sightings with one key are one request."""

    key: int
    at: Time
    origin: Origin
    model: str
    input: Count = 0  # Uncached.
    cache_read: Count = 0
    cache_write: Count = 0
    output: Count = 0
    reasoning: Count = 0  # A part of `output`.
    cache_write_1h: Count = 0  # A part of `cache_write`.
    provider: str = ""
    # "" is standard; else "fast", "flex" and so on. A dearer region is added to it: "us", "fast+us".
    tier: str = ""
    id: str = ""  # The provider's own.
    cost: Annotated[int, Meta(ge=0, le=MAX_DOLLARS * DOLLAR)] = 0
    logged: Logged = 0  # What `cost` is.
    single: bool = True  # False for a sum of requests, which never gets a long-context rate.
    copy: bool = False  # The log says that it took this over from another session.
    # The highest revision wins whatever its counters, so a value can shrink. A request whose winning
    # counters are all zero is not counted, which lets one record withdraw another.
    revision: Annotated[int, Meta(ge=0)] = 0
    web_searches: Count = 0  # Those that the provider ran, and bills on top of the tokens.
    requests: Annotated[int, Meta(ge=1, le=MAX_COUNT)] = 1  # How many a sum stands for, if the log says.
    standing: Standing = 0

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    @property
    def doubt(self) -> int:
        """How little says that its log is where it happened."""
        return self.copy - self.standing

    @property
    def counted(self) -> int:
        """The number of requests that it adds."""
        return self.requests if self.total or self.web_searches else 0


def withdrawal(key: int, at: datetime) -> Sighting:
    """Says that whatever was logged under this key is counted under another."""
    return Sighting(key, at, Origin(), "", revision=1)


class ToolCall(Struct, array_like=True, gc=False):
    id: str  # Shared by every copy of the call, and by no other call of that agent.
    at: Time
    origin: Origin
    name: str
    model: str = ""  # The model that made the call.
    standing: Standing = 0


class ToolResult(Struct, array_like=True, gc=False):
    id: str  # That of the call.
    at: Time
    failed: bool | None = None  # None where the agent logs no outcome.


class Message(Struct, array_like=True, gc=False):
    """A prompt that a person typed, or the visible text of a reply."""

    id: str  # Shared by every copy of the message, and by no other message of that agent.
    at: Time
    origin: Origin
    role: str  # "user" or "assistant".
    length: int  # In characters. Among copies the longest is the complete one.
    model: str = ""
    standing: Standing = 0


class Quota(Struct, array_like=True, frozen=True, gc=False):
    """The provider's own reading of a usage limit."""

    at: Time
    limit: str
    window_minutes: int  # 0 if unknown.
    used_percent: float
    resets_at: Time | None = None
    plan: str = ""


Record = Sighting | ToolCall | ToolResult | Message | Quota
