"""Antigravity keeps a database for each conversation, and most calls in it three times, as protobuf.

The numbers below are those of protobuf fields.
"""

import os
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache
from operator import index

from msgspec import Struct, convert

from tokenbook.sources.agents.files import path_of
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.log import Log
from tokenbook.sources.names import provider_of
from tokenbook.sources.protobuf import Fields, fields, numbers
from tokenbook.sources.sqlite import Row, snapshot
from tokenbook.sources.times import from_seconds
from tokenbook.usage.records import Count, Origin, Record, Sighting, identity

BROKEN_PROTOBUF = "broken protobuf"
_UNDECODABLE = (ValueError, IndexError, TypeError, AttributeError, OverflowError, OSError)
_KNOWN_MODELS = {246: "gemini-2.5-pro", 312: "gemini-2.5-flash"}
_ROUTERS = ("gemini-default", "gemini-pro-agent")


class _Blob(Row):
    idx: int = 0
    data: bytes = b""
    metadata: bytes = b""


class _Usage(Struct, array_like=True, frozen=True, gc=False):
    id: bytes
    model: int
    input: Count
    cache_read: Count
    cache_write: Count
    output: Count
    reasoning: Count


class _Entry(Struct, gc=False):
    """A generation or a step."""

    place: str
    main: _Usage | None
    attempts: list[_Usage]
    stamp: bytes | None
    model: str
    label: str
    number: int
    steps: list[int]


def read(log: Log) -> Iterator[Record]:
    usage = cache(_usage)  # The copies of a call are mostly the same bytes.
    generations: list[_Entry] = []
    steps: dict[int, _Entry] = {}
    began, directory = None, ""
    with snapshot(log) as db:
        for table in ("gen_metadata", "steps", "trajectory_metadata_blob"):
            for row in db.rows(_Blob, table):
                try:
                    if table == "gen_metadata":
                        generations.append(_generation(row, usage))
                    elif table == "steps":
                        steps[row.idx] = _step(row, usage)
                    else:
                        about = fields(row.data)
                        began = _time(about.get(2))
                        directory = path_of(fields(about.get(1, b"")).get(1, b"").decode(errors="replace"))
                except _UNDECODABLE:
                    log.reject(BROKEN_PROTOBUF)

    for generation in generations:
        for step in filter(None, map(steps.get, generation.steps)):
            generation.stamp = generation.stamp or step.stamp
            if step.main == generation.main:  # With no id, only this tells that it is the same call.
                step.place = generation.place
    session = os.path.splitext(os.path.basename(log.path))[0].encode(errors="replace").decode()
    yield from _calls([*generations, *steps.values()], Origin(session, directory), began, log)


def _calls(entries: list[_Entry], origin: Origin, began: datetime | None, log: Log) -> Iterator[Sighting]:
    names: dict[int | str, str] = {}
    copies: dict[bytes | str, list[tuple[_Usage, _Entry]]] = {}
    for entry in entries:
        if entry.model and entry.model not in _ROUTERS:
            number = entry.number or (entry.main.model if entry.main else 0)
            aliases: tuple[int | str, ...] = entry.label, number
            for alias in filter(None, aliases):
                names.setdefault(alias, entry.model)
        for attempt, usage in enumerate((entry.main, *entry.attempts)):
            if usage is not None and not (attempt and usage == entry.main):
                copies.setdefault(usage.id or f"{entry.place} {attempt}", []).append((usage, entry))

    for id, seen in copies.items():
        usage, entry = seen[0]
        counters = usage.input, usage.cache_read, usage.cache_write, usage.output, usage.reasoning
        stamp = entry.stamp
        for other, holder in seen[1:]:
            stamp = stamp or holder.stamp
            if other is not usage:
                theirs = other.input, other.cache_read, other.cache_write, other.output, other.reasoning
                counters = tuple(map(max, counters, theirs))  # type: ignore[assignment]
        if not any(counters):
            continue
        if (at := _time(stamp) or began) is None:
            log.reject(NO_TIME)
            continue
        name, model = usage.id.decode(errors="replace"), _model(usage, entry, names)
        key = (
            identity("antigravity", name)
            if name
            else identity("antigravity", began or origin.session, str(id))
        )
        is_forked = began is not None and at < began
        yield Sighting(key, at, origin, model, *counters, 0, provider_of(model), "", name, copy=is_forked)


def _model(usage: _Usage, entry: _Entry, names: dict[int | str, str]) -> str:
    number = usage.model or entry.number
    is_main = usage is entry.main or entry.number in (0, number)  # A failed attempt may have tried another.
    if is_main and entry.model and entry.model not in _ROUTERS:
        return entry.model
    return (
        (is_main and names.get(entry.label))
        or names.get(number)
        or _KNOWN_MODELS.get(number)
        or (is_main and entry.model)
        or f"antigravity-model-{number}"
    )


def _generation(row: _Blob, usage: Callable[[bytes], _Usage]) -> _Entry:
    outer = fields(row.data, (2,))
    inner = fields(outer.get(1, b""), (17,))
    return _Entry(
        f"generation {row.idx}",
        usage(inner[4]) if 4 in inner else None,
        [usage(fields(attempt).get(2, b"")) for attempt in inner.get(17, ())],
        fields(inner[9]).get(4) if 9 in inner else None,
        inner.get(19, b"").decode(errors="replace"),
        inner.get(21, b"").decode(errors="replace"),
        index(inner.get(3, 0)),
        numbers(outer[2]) if 2 in outer else [],
    )


def _step(row: _Blob, usage: Callable[[bytes], _Usage]) -> _Entry:
    step = fields(row.metadata, (28,))
    model: Fields = fields(step[24]) if 24 in step else {}
    return _Entry(
        f"step {row.idx}",
        usage(step[9]) if 9 in step else None,
        [usage(fields(attempt).get(2, b"")) for attempt in step.get(28, ())],
        step.get(8) or step.get(1),
        (model.get(12) or model.get(8, b"")).decode(errors="replace"),
        "",
        index(model.get(1, 0)),
        [],
    )


def _usage(data: bytes) -> _Usage:
    get = fields(data).get
    output = get(3) or get(9, 0) + get(10, 0)
    id = get(11) or get(12) or get(7) or b""
    return convert((id, get(1, 0), get(2, 0), get(5, 0), get(4, 0), output, get(9, 0)), _Usage)


def _time(stamp: bytes | None) -> datetime | None:
    try:
        get = fields(stamp or b"").get
        return from_seconds(get(1, 0) + get(2, 0) / 1e9) if get(1) else None
    except _UNDECODABLE:
        return None
