"""Dates, periods and time zones. Times are Unix milliseconds."""

from __future__ import annotations

import os
import re
import sys
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import TYPE_CHECKING, NamedTuple

from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.periods import FIRST_DAY, period_start
from tokenbook.usage.query import DAY_MS, QUARTER_MS
from tokenbook.usage.spelling import did_you_mean

if TYPE_CHECKING:
    from tokenbook.settings import Settings

# Every platform's clock can convert the dates between these. A bound beyond them is no bound.
EARLIEST, LATEST = date(1970, 1, 3), date(2999, 12, 31)
_WEEK_MS = 7 * DAY_MS


class Span(NamedTuple):
    """Inclusive dates. None leaves that end open."""

    since: date | None = None
    until: date | None = None


class Zone:
    """A time zone by its IANA name or its offset, or the system's own. Only such a name loads zoneinfo."""

    def __init__(self, name: str | None = None) -> None:
        self.info: tzinfo | None = None
        if name is None or name.lower() == "local":
            self.name = _system_zone_name()
            if sys.platform == "win32" and "/" in self.name:  # Windows misreads such a name in TZ.
                self.info = _named_zone(self.name)
        elif name.upper() == "UTC":
            self.name, self.info = "UTC", UTC
        else:
            self.info = _fixed_zone(name) or _named_zone(name)
            self.name = str(self.info)

    def moment(self, at: int) -> datetime:
        at = _convertible(at)
        utc = datetime.fromtimestamp(at // 1000, UTC).replace(microsecond=at % 1000 * 1000)
        return utc.astimezone(self.info)

    def day(self, at: int) -> date:
        return self.moment(at).date()

    def bounds(self, span: Span) -> tuple[int | None, int | None]:
        """The start, inclusive, and the end, exclusive."""
        since, until = span
        return (
            self._midnight(min(since, LATEST)) if since and since > EARLIEST else None,
            self._midnight(max(until, EARLIEST) + timedelta(1)) if until and until < LATEST else None,
        )

    def offsets(self, start: int, end: int) -> list[tuple[int, int]]:
        """`Query.offsets` for the times from start to end."""
        at, end = _convertible(start) // QUARTER_MS * QUARTER_MS, _convertible(end)
        found = [(at, self._offset(at))]
        while at < end and self.info is not UTC:
            step = _WEEK_MS
            if self._offset(at + step) != found[-1][1]:
                while step > QUARTER_MS:
                    half = step // QUARTER_MS // 2 * QUARTER_MS
                    is_later = self._offset(at + half) == found[-1][1]
                    at, step = (at + half, step - half) if is_later else (at, half)
                found.append((at + step, self._offset(at + step)))
            at += step
        return found

    def _midnight(self, day: date) -> int:
        seconds = datetime(day.year, day.month, day.day, tzinfo=self.info).timestamp()
        return int(seconds) * 1000 // QUARTER_MS * QUARTER_MS

    def _offset(self, at: int) -> int:
        if self.info is None:
            return time.localtime(at // 1000).tm_gmtoff * 1000
        offset = datetime.fromtimestamp(at // 1000, self.info).utcoffset() or timedelta()
        return int(offset.total_seconds()) * 1000


def configured_zone(settings: Settings) -> Zone:
    try:
        return Zone(settings.timezone)
    except UsageError as error:
        raise TokenbookError(f"reports.timezone in {settings.file}: {error}") from None


def _convertible(at: int) -> int:
    return min(max(at, 2 * DAY_MS), (LATEST - FIRST_DAY).days * DAY_MS)


def _system_zone_name() -> str:
    path = os.environ.get("TZ", "").lstrip(":")
    if not path and os.path.islink("/etc/localtime"):
        path = os.readlink("/etc/localtime")
    return path.rpartition("zoneinfo/")[2].removeprefix("Etc/UTC") or time.tzname[0]


def _fixed_zone(name: str) -> tzinfo | None:
    if not (found := re.fullmatch(r"(?i)(?:UTC|GMT)?([+-])([0-9]{1,2}):?([0-9]{2})?", name)):
        return None
    hours, minutes = int(found[2]), int(found[3] or 0)
    if hours > 14 or minutes not in (0, 15, 30, 45):  # The ledger sums by the quarter hour.
        raise UsageError(f"No time zone has the offset {name!r}. Offsets are quarter hours, up to 14:45.")
    return timezone(timedelta(hours=hours, minutes=minutes) * int(f"{found[1]}1"))


def _named_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, available_timezones

    if sys.platform != "win32":  # There the zone's file is found in any case, and the name would stay wrong.
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name)
    known = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() in known:
        return ZoneInfo(known[name.lower()])
    hint = did_you_mean(name, known.values()) or " Use one such as Europe/Berlin, UTC or UTC-3."
    raise UsageError(f"Unknown time zone {name!r}.{hint}")


def parse_date(value: date | str | None, option: str, today: date | None = None) -> date | None:
    """A month stands for its first day, or in an option for an `until` for its last."""
    if isinstance(value, datetime):
        raise UsageError(f"{option} takes a date, without a time of day.")
    if value is None or isinstance(value, date):
        return value
    text = str(value).strip().lower()
    if today and text in ("today", "yesterday"):
        return today - timedelta(text == "yesterday")
    found = re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?", text)
    if not found:
        raise UsageError(f"{option} takes a date such as 2026-01-31 or 20260131, not {value!r}.")
    year, month, *day = map(int, filter(None, found.groups()))
    try:
        first = date(year, month, day[0] if day else 1)
        return month_end(first) if not day and option.endswith("until") else first
    except ValueError:
        raise UsageError(f"{option} takes a date, and there is no {text} in the calendar.") from None


def month_end(day: date) -> date:
    return period_start(day, "month", back=-1) - timedelta(1)
