"""The closed set of things that may be stored about one model's part in a call."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from itertools import islice
from numbers import Integral
from typing import Any, TypedDict

from tokenbook.capture.labels import Labels
from tokenbook.capture.rows import COUNTERS, Entry
from tokenbook.usage.money import from_dollars, to_dollars
from tokenbook.usage.records import MAX_COUNT, MAX_DOLLARS

MAX_MODELS = 32
OTHER_MODELS = "other models"
AMOUNTS = ("reported_usd", "estimated_usd")
_MAX_GIVEN = 10_000
_COUNTERS = frozenset(COUNTERS)
_LABELS = frozenset(("model", "tier", "variant"))
_STANDARD_TIERS = ("default", "standard", "auto")

log = logging.getLogger("tokenbook")


class Metrics(TypedDict, total=False):
    """One model's counters. Leave out, or set to None, whatever the provider did not give."""

    model: str | None  # By default, the call's.
    tier: str | None  # "batch", "flex", "priority", "fast" and so on. With a dearer region: "us", "fast+us".
    variant: str | None  # What else picks a price: a resolution such as "1080p", or the window "2h".
    input: int | None  # Uncached.
    cache_read: int | None
    cache_write: int | None
    output: int | None
    reasoning: int | None  # A part of `output`, as are the next two.
    output_audio: int | None
    output_image: int | None
    input_audio: int | None  # A part of `input`, as is the next.
    input_image: int | None
    cache_read_audio: int | None  # A part of `cache_read`.
    cache_write_1h: int | None  # A part of `cache_write`, as is the next.
    cache_write_12h: int | None
    images: int | None
    milliseconds: int | None  # Of audio or video.
    characters: int | None
    web_searches: int | None
    requests: int | None  # Given when the counters are a sum of several requests.
    reported_usd: Decimal | float | str | None  # The provider's own figure.
    estimated_usd: Decimal | float | str | None  # Anyone else's.


# Or any object whose attributes are named as in Metrics, such as a dataclass.
Projection = Mapping[str, object] | Iterable[Mapping[str, object]] | object | None


def count(value: object) -> int | None:
    """The value, if it is a usable counter. Some servers write whole numbers as 12.0."""
    if type(value) is int:
        return value if 0 <= value <= MAX_COUNT else None
    if isinstance(value, float | Decimal) and value == value and 0 <= value <= MAX_COUNT:
        return int(value) if value == int(value) else None
    is_integer = value is not None and isinstance(value, Integral) and not isinstance(value, bool)
    return count(int(value)) if is_integer else None  # type: ignore[call-overload]  # NumPy's, for one.


def amount(value: object) -> Decimal | None:
    """The value, if it is a usable number of dollars or seconds."""
    try:
        if isinstance(value, int | float | Decimal | str) and 0 <= Decimal(str(value)) <= MAX_DOLLARS:
            return to_dollars(from_dollars(value))
    except (InvalidOperation, ValueError):
        pass
    return None


def _entry(given: Mapping[str, object], labels: Labels) -> Entry:
    entry: Entry = {}
    for name, value in given.items():
        if name in _COUNTERS:
            if type(value) is int and 0 <= value <= MAX_COUNT:
                entry[name] = value
            elif value is not None and (whole := count(value)) is not None:
                entry[name] = whole
        elif name in _LABELS:
            if label := labels.screen(value):
                entry[name] = label
        elif name in AMOUNTS:
            if value is not None and (dollars := amount(value)) is not None:
                entry[name] = f"{dollars:f}"
        else:
            log.warning("Dropped the metric %r, which tokenbook.Metrics does not list", labels.screen(name))
    if "tier" in entry:
        entry["tier"] = entry["tier"].lower()
        if entry["tier"] in _STANDARD_TIERS:
            del entry["tier"]
    return entry


def _fields(given: object) -> Mapping[str, Any] | None:
    """A mapping itself, or the attributes of an object that has some counter or amount."""
    if isinstance(given, (dict, Mapping)):
        return given
    if isinstance(given, list) or not any(hasattr(given, name) for name in (*COUNTERS, *AMOUNTS)):
        return None
    return {name: getattr(given, name) for name in Metrics.__annotations__ if hasattr(given, name)}


def _by_model(projection: Any) -> Iterator[Mapping[str, object]]:
    if (fields := _fields(projection)) is None:
        for each in islice(projection, _MAX_GIVEN):
            if (fields := _fields({} if each is None else each)) is None:
                raise TypeError
            yield fields
    elif _COUNTERS.isdisjoint(fields) and all(_fields(each) is not None for each in fields.values()):
        yield from ({"model": name, **(_fields(each) or {})} for name, each in fields.items())
    else:
        yield fields


def _folded(entries: list[Entry]) -> Entry:
    """Keeps the tokens of the models past the limit in the totals."""
    summed = {name: [entry[name] for entry in entries if name in entry] for name in (*COUNTERS, *AMOUNTS)}
    folded: Entry = {name: min(sum(summed[name]), MAX_COUNT) for name in COUNTERS if summed[name]}
    for name in AMOUNTS:
        if len(summed[name]) == len(entries):
            folded[name] = f"{min(sum(map(Decimal, summed[name])), MAX_DOLLARS):f}"
    return {"model": OTHER_MODELS, **folded}


def clean(projection: Projection, labels: Labels) -> list[Entry]:
    """Takes one model's metrics, several, or several by model name. What is invalid is left out.

    Raises TypeError for anything else.
    """
    if not projection:
        return []
    entries = [entry for each in _by_model(projection) if (entry := _entry(each, labels))]
    if len(entries) > MAX_MODELS:
        entries.sort(key=lambda entry: entry.get("input", 0) + entry.get("output", 0), reverse=True)
        entries[MAX_MODELS - 1 :] = [_folded(entries[MAX_MODELS - 1 :])]
    return entries
