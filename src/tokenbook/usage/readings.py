"""A provider's reading of a usage limit, as reports and the status line use it."""

from typing import NamedTuple

from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.query import MINUTE_MS

FIVE_HOURS, WEEK = 300, 10_080  # In minutes.
_DRIFT_MS = 5 * MINUTE_MS


class Reading(NamedTuple):
    """Times are Unix milliseconds."""

    source: str
    limit: str  # The source's own name stands for the whole account.
    minutes: int  # The window's length, or 0 if unknown.
    at: int
    percent: float
    resets: int | None
    plan: str = ""
    account: str = DEFAULT_ACCOUNT

    @property
    def length(self) -> int:
        return self.minutes * MINUTE_MS


def same_window(resets: int, other: int) -> bool:
    """The time of a reset drifts a little from one reading to the next."""
    return abs(resets - other) <= _DRIFT_MS
