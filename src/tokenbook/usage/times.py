"""Between the times of records and Unix milliseconds, with no float on the way."""

import time
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
# A record's time lies from the first up to the second. Anything else is damage.
EARLIEST, LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
LATEST_MS = (LATEST - EPOCH) // MILLISECOND


def now() -> int:
    return time.time_ns() // 1_000_000


def milliseconds(at: datetime) -> int:
    return (at - EPOCH) // MILLISECOND


def utc_time(at: int) -> datetime:
    return EPOCH + timedelta(milliseconds=at)
