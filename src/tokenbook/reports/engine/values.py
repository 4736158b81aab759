"""What reports return: their JSON, with dollars as Decimal, and dates and times as such."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Generic, TypedDict, TypeVar, cast

from tokenbook.usage.fields import COUNTERS

SCHEMA = 1

Row = TypeVar("Row")
Sum = TypeVar("Sum")


class Totals(TypedDict):
    events: int
    input: int
    cache_read: int
    cache_write: int
    output: int
    reasoning: int
    total: int
    cost_usd: Decimal
    reported_usd: Decimal
    estimated_usd: Decimal
    unpriced_events: int


TOTALS = tuple(Totals.__annotations__)
COUNTED = ("events", *(counter.name for counter in COUNTERS if counter.reported), "total")


class Last(TypedDict):
    count: int
    unit: str


class Report(TypedDict, Generic[Row, Sum]):
    """The envelope. Each report adds its own keys."""

    schema: int
    report: str
    timezone: str
    since: date | None
    until: date | None
    last: Last | None
    filters: dict[str, list[str]]
    priced_as: str | None  # With it, costs are what-if figures, and rows also have `real_cost_usd`.
    demo: bool
    incomplete: list[str]
    unpriced_models: list[str]
    no_price_for: list[str]  # The same in words, which name the tier or fee where only that is lacking.
    rows: list[Row]
    totals: Sum


AnyReport = Report[Any, Any]


def named(dimensions: Iterable[str], names: Sequence[object], row: Row) -> Row:
    """The row with a key for each dimension first. The user chooses those, so no type can list them."""
    return cast(Row, dict(zip(dimensions, names, strict=True), **cast(dict[str, object], row)))


def as_text(value: object) -> str:
    """As JSON and CSV have it."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime):
        return value.isoformat("T", "milliseconds").replace("+00:00", "Z")
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"A report cannot hold a {type(value).__name__}.")
