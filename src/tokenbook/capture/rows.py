"""What is stored about a call. Times are Unix microseconds."""

from time import time_ns
from typing import Any, Literal, NamedTuple

# A parent is a call whose usage is all in the rows of the calls made inside it.
Kind = Literal["call", "parent", "session"]
State = Literal["pending", "succeeded", "failed", "partial", "unknown"]
Entry = dict[str, Any]  # One model's metrics, as `metrics.clean` leaves them.

# A call that an agent sent through the proxy has this operation, then the source's name, and this label.
AGENT_OPERATION = "agent/"
AGENT_SESSION = "agent_session"

PROMPT_COUNTERS = ("input", "cache_read", "cache_write")
TOKEN_COUNTERS = (*PROMPT_COUNTERS, "output")
MEDIA_COUNTERS = ("images", "milliseconds", "characters")
COUNTERS = (
    *TOKEN_COUNTERS, "reasoning", "cache_write_1h", "cache_write_12h", "input_audio", "input_image",
    "cache_read_audio", "output_audio", "output_image", "images", "milliseconds", "characters",
    "web_searches", "requests",
)  # fmt: skip


def now_us() -> int:
    return time_ns() // 1000


class Share(NamedTuple):
    """A total of a meter that a call's hold goes into. Amounts are in `meters.UNIT`."""

    meter: str
    value: str  # Of the budget's `each`, or "".
    limit: int
    budget: str


class Call(NamedTuple):
    """What is known before the call is made."""

    id: str
    context_id: str
    parent_id: str | None
    kind: Kind
    provider: str | None
    model: str | None
    operation: str | None
    started_us: int
    labels: dict[str, str] | None = None  # Screened.
    hold: int | None = None  # The most that it can cost, if a cap covers it.
    shares: tuple[Share, ...] = ()


class Ending(NamedTuple):
    """What became of it. A job that was only submitted stays pending."""

    call: Call
    state: State
    finished_us: int | None
    status: int | None = None
    metrics: list[Entry] | None = None
    job: str | None = None  # A hash of the provider's id for the job, or of the agent's for the session.
    # Counters that a later write needs: what a job was asked to make, or a session's running totals.
    carried: list[Entry] | None = None
