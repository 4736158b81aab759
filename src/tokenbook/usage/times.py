"""The clock, and the way between the times of records and Unix milliseconds, which has no float on it."""

import time
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
# A record's time lies from the first up to the second. Anything else is damage.
EARLIEST, LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
LATEST_MS = (LATEST - EPOCH) // MILLISECOND


def now() -> int:
    return int(time.time() * 1000)


def milliseconds(at: datetime) -> int:
    return (at - EPOCH) // MILLISECOND


def utc_time(at: int) -> datetime:
    return EPOCH + timedelta(milliseconds=at)
