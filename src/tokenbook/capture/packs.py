"""Labelled calls are also packed, thousands to a row, for reports by label.

Sums would not do: with many customers there are nearly as many sums as calls, and each label would add to the
time of every call. Packing follows the calls' rows, so it does not matter which release wrote an ending.
"""

import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, msgpack

from tokenbook.capture.reading import labelled_calls
from tokenbook.capture.rows import Call, Entry, State
from tokenbook.capture.stores.database import Database, Execute, marks
from tokenbook.capture.sums import ADDED, KEYS, Sum, parts_of
from tokenbook.usage.zstd import zstd

PACK_CALLS = 4096
_NUMBERS = Sum._fields[len(KEYS) :]
_UNPACKED = "finished_us IS NOT NULL AND packed IS NULL"


class Run(Struct, array_like=True, gc=False):
    """Like calls, as a table with a row for each. The order of these fields is stored."""

    key: tuple[str | int, ...]  # KEYS, without the quarter hour.
    # Names of a Sum's counters, with spaces between: those that are 1 in every row, and those with a column.
    ones: str  # Any other is 0.
    counters: str
    size: int
    first_us: int
    last_us: int
    prompt: int  # The largest.
    columns: list[bytes]  # The time, the prompt, then `counters`: little-endian numbers of 64 bits.
    labels: dict[str, str]  # For each name, a line for each row.


def numbers(data: bytearray | Iterable[int]) -> "array[int]":
    """Between stored numbers and this machine's, either way."""
    values = array("q", data)
    if sys.byteorder == "big":
        values.byteswap()
    return values


def _runs(calls: Iterable[tuple[Call, State, list[Entry]]]) -> Iterator[Run]:
    like: dict[tuple[Any, ...], list[tuple[tuple[int, ...], dict[str, str]]]] = defaultdict(list)
    for call, state, metrics in calls:
        for part in parts_of(call, state, metrics):
            like[part[1 : len(KEYS)]].append((part[len(KEYS) :], call.labels or {}))
    for key, parts in like.items():
        rows, labels = zip(*parts, strict=True)
        whole = dict(zip(_NUMBERS, zip(*rows, strict=True), strict=True))
        ones = [name for name in ADDED if whole[name].count(1) == len(rows)]
        counters = [name for name in ADDED if name not in ones and any(whole[name])]
        times = whole["first_us"]
        yield Run(
            key, " ".join(ones), " ".join(counters), len(rows), min(times), max(times), max(whole["prompt"]),
            [numbers(whole[name]).tobytes() for name in ("first_us", "prompt", *counters)],
            {name: "\n".join([own.get(name, "") for own in labels]) for name in set().union(*labels)},
        )  # fmt: skip


def pack(database: Database) -> None:
    """Makes one pack, if there are enough calls for it."""
    with database.transaction() as execute:
        # In the order of the index on unpacked calls, which makes the planner take it.
        first = f"{_UNPACKED} ORDER BY started_us LIMIT"
        waiting = (
            f"SELECT 1 FROM tokenbook_calls WHERE labels IS NOT NULL AND {first} 1 OFFSET {PACK_CALLS - 1}"
        )
        if not execute(waiting, ()):
            return
        calls = labelled_calls(execute, f"{first} {PACK_CALLS}")
        runs, ids = list(_runs(calls)), [call.id for call, _, _ in calls]
        times = min(run.first_us for run in runs), max(run.last_us for run in runs)
        execute(
            "INSERT INTO tokenbook_call_packs VALUES (?, ?, ?)", (*times, zstd.compress(msgpack.encode(runs)))
        )
        execute(f"UPDATE tokenbook_calls SET packed = true WHERE id IN ({marks(ids)})", ids)


def runs_between(execute: Execute, start: int, end: int) -> Iterator[Run]:
    """They hold every labelled call that began within these times, pending or not, and may hold others."""
    decode = msgpack.Decoder(list[Run]).decode
    sql = "SELECT runs FROM tokenbook_call_packs WHERE last_us >= ? AND first_us < ?"
    for (packed,) in execute(sql, (start, end)):
        yield from decode(zstd.decompress(packed))
    for condition in (_UNPACKED, "finished_us IS NULL"):
        yield from _runs(
            labelled_calls(execute, f"{condition} AND started_us >= ? AND started_us < ?", (start, end))
        )
