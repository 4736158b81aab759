"""Numbers and times as exports and spreadsheets spell them.

A spelling can mean two things, so each function gives what a cell means under every convention that fits it.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tokenbook.sources.times import in_utc
from tokenbook.usage.records import MAX_COUNT, MAX_DOLLARS
from tokenbook.usage.times import EARLIEST, EPOCH, LATEST

POINT, COMMA = "a decimal point", "a decimal comma"
DAY_FIRST, MONTH_FIRST = "the day first", "the month first"

_NUMBERS = {
    convention: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{2,3}})*[{groups} '’]\d{{3}})"
                           rf"(?:[{mark}](\d+))?(e[-+]?\d{{1,4}})?")
    for convention, mark, groups in ((POINT, ".", ","), (COMMA, ",", "."))
}  # fmt: skip
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MOMENT = re.compile(
    r"(?P<a>\w+)(?P<between>[-/. ]+)(?P<b>\w+)[-/., ]+(?P<c>\d+)"
    r"(?:[t, ]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?)?"
    r" ?(?:z|utc|gmt)?(?P<offset>[-+]\d\d:?(?:\d\d)?)?"
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def _numbers(text: str) -> dict[str, Decimal]:
    return {
        convention: Decimal(f"{re.sub(r'[^0-9]', '', found[1]) or 0}.{found[2] or 0}{found[3] or ''}")
        for convention, pattern in _NUMBERS.items()
        if (found := pattern.fullmatch(text)) and (found[1] or found[2])
    }


def counts(text: str) -> dict[str, int]:
    """`1.2E+11` is none: the spreadsheet has dropped its other digits."""
    if text.isascii() and text.isdigit() and int(text) <= MAX_COUNT:
        return dict.fromkeys(_NUMBERS, int(text))
    return {
        how: int(n)
        for how, n in _numbers(text or "0").items()
        if n <= MAX_COUNT and n == int(n) and int(n.as_tuple().exponent) <= 0
    }


def amounts(text: str) -> dict[str, Decimal]:
    """Dollars. A credit is negative."""
    text = re.sub(r" ?(us\$|\$|usd) ?", "", text or "0", count=1).replace("\N{MINUS SIGN}", "-")
    credit = re.fullmatch(r"-(.+)|(.+)-|\((.+)\)", text)
    numbers = _numbers(credit[credit.lastindex or 0] if credit else text)
    return {how: -n if credit else n for how, n in numbers.items() if n <= MAX_DOLLARS}


def moments(text: str) -> dict[str, datetime]:
    """UTC, unless the cell has an offset."""
    found = {}
    for convention in (DAY_FIRST, MONTH_FIRST):
        with suppress(ValueError, OverflowError):
            if EARLIEST <= (at := in_utc(_moment(text, convention))) < LATEST:
                found[convention] = at.astimezone(UTC)
    return found


def _moment(text: str, convention: str) -> datetime:
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        milliseconds = round(float(text.replace(",", ".")) * 86_400_000)
        return _SPREADSHEET_EPOCH + timedelta(milliseconds=milliseconds)
    if unix := re.fullmatch(r"(\d{10})(\d{3})?(?:[.,]0+)?", re.sub(r"[,. '’](?=\d{3})", "", text)):
        return EPOCH + timedelta(seconds=int(unix[1]), milliseconds=int(unix[2] or 0))
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    if not (found := _MOMENT.fullmatch(text)):
        raise ValueError(text)
    day, month, year = found["a"], found["b"], found["c"]
    if len(day) == 4 and day.isdigit():
        day, year = year, day
    elif day.isalpha() or (convention == MONTH_FIRST and month.isdigit() and "." not in found["between"]):
        day, month = month, day
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    date = f"{'20' * (len(year) == 2)}{year}-{number:02}-{int(day):02}"
    return datetime.fromisoformat(f"{date}T{hour:02}{found['rest'] or ':00'}{found['offset'] or ''}")
