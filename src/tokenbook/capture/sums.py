"""Finished calls are also added up, by quarter hour and by day, in the same transaction, for reports."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from operator import add
from typing import Any, Final, NamedTuple
from zlib import crc32

from tokenbook.capture.rows import COUNTERS, MEDIA_COUNTERS, TOKEN_COUNTERS, Call, Entry, State
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import DAY_QUARTERS, QUARTER_MS

QUARTER_US = QUARTER_MS * 1000
# The prompt sizes above which some model's rate changes. Fixed here, so that recording a call never
# loads prices. A report that meets another threshold reads the calls themselves.
BANDS = (0, 32_000, 100_000, 128_000, 199_999, 200_000, 256_000, 272_000, 512_000, 524_288)

# What a cost can be worked out from.
BY_REPORT: Final = "reported"
BY_ESTIMATE: Final = "estimate"
BY_TOKENS: Final = "tokens"
BY_MEDIA: Final = "media"
BY_NOTHING: Final = "nothing"


class Sum(NamedTuple):
    """One model's part in each of a number of like calls."""

    quarter: int
    kind: str
    provider: str
    model: str
    operation: str
    state: str
    tier: str
    variant: str
    basis: str
    band: int  # The prompts are above this size, and no larger than the next band.
    # A call with several models is in several sums. They share a shape and differ in position, which
    # is what lets a report count the call once.
    shape: int
    position: int
    first_us: int
    last_us: int
    prompt: int  # The largest; 0 for counters that are not those of a single request.
    events: int
    # In two parts, because SQLite's integers would overflow at 9 million dollars.
    cost_micro: int
    cost_pico: int
    input: int
    cache_read: int
    cache_write: int
    output: int
    reasoning: int
    cache_write_1h: int
    cache_write_12h: int
    input_audio: int
    input_image: int
    cache_read_audio: int
    output_audio: int
    output_image: int
    images: int
    milliseconds: int
    characters: int
    web_searches: int
    requests: int

    @property
    def cost(self) -> int:
        return self.cost_micro * 10**6 + self.cost_pico


KEYS = Sum._fields[: Sum._fields.index("first_us")]
TEXTS = Sum._fields[1 : Sum._fields.index("band")]
ADDED = Sum._fields[Sum._fields.index("events") :]
_ZEROS = dict.fromkeys(COUNTERS, 0)
_TOKENS = frozenset(TOKEN_COUNTERS)
_MEDIA = frozenset(MEDIA_COUNTERS)
_PARTS = {
    "cache_write_1h": "cache_write", "cache_write_12h": "cache_write", "reasoning": "output",
    "output_audio": "output", "output_image": "output", "input_audio": "input", "input_image": "input",
    "cache_read_audio": "cache_read",
}  # fmt: skip
_PART_NAMES = frozenset(_PARTS)


def _basis(entry: Entry) -> tuple[str, int]:
    if "reported_usd" in entry:
        return BY_REPORT, from_dollars(entry["reported_usd"])
    if "estimated_usd" in entry and (cost := from_dollars(entry["estimated_usd"])):
        return BY_ESTIMATE, cost
    if not _TOKENS.isdisjoint(entry):
        return BY_TOKENS, 0
    return BY_NOTHING if _MEDIA.isdisjoint(entry) else BY_MEDIA, 0


def parts_of(call: Call, state: State, metrics: list[Entry] | None) -> list[tuple[Any, ...]]:
    """The call's own Sums, as plain tuples because this runs for every call."""
    _, _, _, kind, provider, model, operation, started, _, _, _ = call
    entries = metrics or [{}]
    shape = crc32(repr([entry.get("model") for entry in entries]).encode()) + 1 if len(entries) > 1 else 0
    parts = []
    for position, entry in enumerate(entries):
        counters = _ZEROS | entry
        for part in _PART_NAMES.intersection(entry):  # A part above its whole would give a negative cost.
            counters[part] = min(counters[part], counters[_PARTS[part]])
        if kind == "call" and "requests" not in entry:
            counters["requests"] = int(position == 0)
        is_single = kind == "call" and counters["requests"] <= 1
        prompt = counters["input"] + counters["cache_read"] + counters["cache_write"] if is_single else 0
        basis, cost = _basis(entry)
        parts.append((
            started // QUARTER_US, kind, provider or "", entry.get("model", model) or "", operation or "",
            state, entry.get("tier", ""), _variant(entry), basis,
            BANDS[bisect_left(BANDS, prompt, 1) - 1], shape, position,
            started, started, prompt, 1, *divmod(cost, 10**6), *[*counters.values()][: len(COUNTERS)],
        ))  # fmt: skip
    return parts


def merged(parts: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """One Sum for each key."""
    first_us, last_us, prompt, added = range(len(KEYS), len(KEYS) + 4)
    sums: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    for part in parts:
        key = part[:first_us]
        if known := sums.get(key):
            times = min(known[first_us], part[first_us]), max(known[last_us], part[last_us])
            part = (*key, *times, max(known[prompt], part[prompt]), *map(add, known[added:], part[added:]))
        sums[key] = part
    return list(sums.values())


def stored_sums(parts: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Each is its length in quarter hours, then a Sum. In key order, so that two writers cannot deadlock."""
    quarters = merged(parts)
    days = merged((quarter - quarter % DAY_QUARTERS, *rest) for quarter, *rest in quarters)
    return sorted([(1, *each) for each in quarters] + [(DAY_QUARTERS, *each) for each in days])


def _variant(entry: Mapping[str, Any]) -> str:
    """Calls with a web search are summed apart, because one with no known fee is unpriced."""
    return str(entry.get("variant") or ("search" if entry.get("web_searches") else ""))
