"""What reports ask of a store of usage, and what they get back. Times are Unix milliseconds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Final, Literal, NamedTuple, Protocol

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
# Every time zone's offset is a multiple of a quarter hour, so sums by quarter serve them all.
QUARTER_MS = 15 * MINUTE_MS
DAY_QUARTERS = DAY_MS // QUARTER_MS

Logged = Literal[0, 1, 2]
NO_COST: Final = 0
AGENT_ESTIMATE: Final = 1  # The agent worked the cost out from its own price list.
REPORTED: Final = 2  # The provider's own figure.


class Query(NamedTuple):
    start: int | None = None  # Inclusive, on a quarter hour.
    end: int | None = None  # Exclusive, on a quarter hour.
    # Any of NAMES, "quarter" (quarter hours since 1970) and "day" (local days since 1970).
    by: Sequence[str] = ()
    where: Mapping[str, Collection[str]] = {}  # For any of NAMES, the exact values to keep.
    # The time zone of "day", as ascending (from this time on, this offset from UTC in milliseconds).
    # The first offset also holds before its time.
    offsets: Sequence[tuple[int, int]] = ((0, 0),)
    # With "week" or "month", "day" may be any day of the period, which makes far fewer slices.
    period: str = "day"
    week_start: int = 0  # Monday.
    # Pairs of project and repository that `where` lets in by accident. Only single records honour it.
    strays: Collection[tuple[str, ...]] = ()


class Slice(NamedTuple):
    """The sum of the requests in one group that also share everything that picks a rate, time aside."""

    group: tuple[str | int, ...]  # The values of `Query.by`.
    model: str
    provider: str
    tier: str
    logged: Logged
    prompt: int  # The largest prompt of a single request; all lie in one price band. 0 for sums of requests.
    first: int
    last: int
    events: int
    input: int
    cache_read: int
    cache_write: int
    output: int
    reasoning: int
    cache_write_1h: int
    web_searches: int
    cost: int  # The logged cost, in picodollars.

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output


class Size(NamedTuple):
    """What tells a logged request, or a sum of them, from others without its key."""

    source: str
    session: str
    at: int
    single: bool
    prompt: int
    output: int


class UsageStore(Protocol):
    """Events, each counted once: the local ledger, or a team's database."""

    def usage(self, query: Query) -> list[Slice]: ...

    def names(self, *dimensions: str) -> list[tuple[str, ...]]:
        """Every combination of values that these NAMES take, at any time."""

    def groups(self, query: Query) -> list[tuple[str | int, ...]]:
        """The values of `query.by` that have usage. A store may find them without adding it up."""
        return [usage.group for usage in self.usage(query)]


def local_day_sql(offsets: Sequence[tuple[int, int]]) -> str:
    """The local day of the integer column `quarter`, where `/` divides integers."""

    def offset(changes: Sequence[tuple[int, int]]) -> str:
        if len(changes) == 1:
            return str(changes[0][1] // QUARTER_MS)
        middle = len(changes) // 2
        before, after = offset(changes[:middle]), offset(changes[middle:])
        return f"CASE WHEN quarter < {changes[middle][0] // QUARTER_MS} THEN {before} ELSE {after} END"

    return f"(quarter + ({offset(offsets)})) / {DAY_QUARTERS}"
