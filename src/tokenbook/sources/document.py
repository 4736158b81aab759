"""Decodes a file that is one JSON value, so that a bad record costs only itself.

A record is an element of the outermost array, or of an array that the outermost objects lead to.
"""

import os
import re
from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_origin

from msgspec import Raw, Struct, structs

from tokenbook.sources.jsonl import (
    BROKEN,
    NO_KNOWN_COUNTER,
    UNDECODABLE,
    as_valid_json,
    decoder_for,
    lenient_decode,
    reason_for,
)
from tokenbook.sources.log import Log

MAX_DOCUMENT = 512 * 2**20  # Node.js cannot build a longer string, so no agent writes one.
TOO_LARGE = "file over 512 MB"

_LEVELS_TAKEN_APART = 3
_BETWEEN_VALUES = r"[\s\ufeff,:]*"
_STRING_OR_BRACKET = r'(?s)"(?:[^"\\]++|\\.)*+"?|[\[\]{}]'
_COUNT_ABOVE_ZERO = r'(?i)"(?!\w*(?:cost|credit|max|attempt|delay|time))\w{1,64}"\s*:\s*[1-9]'

Shape = TypeVar("Shape")
Usage = TypeVar("Usage", bound=Struct)
Reject = Callable[[str], None]


def load(log: Log, shape: type[Shape], path: str | None = None) -> Shape | None:
    """The log, or its sidecar at `path`. None if that is missing, or if nothing in it can be used.

    Of a file that is cut short, as in the middle of a rewrite, the complete records are returned.
    """
    try:
        return _read(path or log.path, shape, log.reject)
    except FileNotFoundError:
        if path is None:
            raise
        return None


def hint(path: str, shape: type[Shape]) -> Shape | None:
    """A sidecar that holds no usage, so that the totals lack nothing when it is missing or damaged."""
    try:
        return _read(path, shape, ignore)
    except OSError:
        return None


def embedded(text: str, shape: type[Shape], reject: Reject) -> Shape | None:
    """A record that another holds as a string."""
    try:
        value: Shape | None = decoder_for(shape).decode(text)
    except UNDECODABLE:
        value = _salvaged(text, shape, 0, reject)
    return value


def usage_in(logged: Raw | str, shape: type[Usage], reject: Reject) -> Usage | None:
    """A usage object. One that counts only under names which `shape` lacks is rejected."""
    text = logged if isinstance(logged, str) else bytes(logged).decode(errors="replace")
    if text in ("", "null") or (usage := embedded(text, shape, reject)) is None:
        return None
    for value in structs.astuple(usage):
        if value and isinstance(value, int | Struct):
            return usage
    if re.search(_COUNT_ABOVE_ZERO, text):
        reject(NO_KNOWN_COUNTER)
    return usage


def ignore(reason: str) -> None:
    """In place of `Log.reject`, for what holds no usage."""


def _read(path: str, shape: type[Shape], reject: Reject) -> Shape | None:
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > MAX_DOCUMENT:
            reject(TOO_LARGE)
            return None
        data = file.readall()
    try:
        value: Shape | None = decoder_for(shape).decode(data)
    except UNDECODABLE:
        value = _salvaged(data.decode(errors="surrogateescape"), shape, _LEVELS_TAKEN_APART, reject)
    return value


def _salvaged(text: str, shape: Any, levels: int, reject: Reject) -> Any:
    if (start := _next_value(text, 0)) == len(text):
        return None  # A rewrite begins by emptying the file.
    value, end = _parsed(text, start, levels, reject)
    if _next_value(text, end) != len(text):
        reject(BROKEN)
    return None if value is None else _typed(value, shape, reject, take_apart=bool(levels))


def _next_value(text: str, start: int) -> int:
    gap = re.compile(_BETWEEN_VALUES).match(text, start)
    return max(start, gap.end() if gap else 0)


def _parsed(text: str, start: int, levels: int, reject: Reject) -> tuple[Any, int]:
    """What is left of the value at `start`, and where it ends: past the text's end, if it never does."""
    try:
        return lenient_decode()(text, start)
    except (ValueError, RecursionError) as error:
        if not text.startswith(("[", "{"), start):
            return None, len(text) + 1
        if not levels:
            if (end := _end_of_brackets(text, start)) <= len(text):
                reject(reason_for(error))
            return None, end
    is_array, items, end = text[start] == "[", [], start + 1
    is_damaged = False
    while (start := _next_value(text, end)) < len(text) and text[start] not in "]}":
        # The parser's error counts the lines before it, which for many bad records takes quadratic time.
        if is_damaged and text[start] in "[{":
            item, length = _parsed(text[start : _end_of_brackets(text, start)], 0, 0, reject)
            end = start + length
        else:
            item, end = _parsed(text, start, 0 if is_array else levels - 1, reject)
            is_damaged |= is_array and item is None
        may_lack_digits = end == len(text) and isinstance(item, int | float)
        items.append(None if may_lack_digits else item)
    if is_array:
        return [item for item in items if item is not None], start + 1
    members = zip(items[::2], items[1::2], strict=False)
    return {name: item for name, item in members if isinstance(name, str) and item is not None}, start + 1


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in re.compile(_STRING_OR_BRACKET).finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return token.end()
    return len(text) + 1


def _typed(value: Any, shape: Any, reject: Reject, *, take_apart: bool) -> Any:
    try:
        return decoder_for(shape).decode(as_valid_json(value))
    except UNDECODABLE as error:
        reason = reason_for(error)
    options = [shape] if get_origin(shape) in (None, list) else get_args(shape)
    for option in options if take_apart else ():
        if isinstance(value, list) and get_origin(option) is list:
            records = (_typed(item, get_args(option)[0], reject, take_apart=False) for item in value)
            return [record for record in records if record is not None]
        if isinstance(value, dict) and isinstance(option, type) and issubclass(option, Struct):
            fields = {
                field.name: _typed(item, field.type, reject, take_apart=_holds_records(item))
                for field in structs.fields(option)
                if (item := value.get(field.encode_name)) is not None
            }
            if all(fields.get(field.name) is not None for field in structs.fields(option) if field.required):
                return option(**{name: item for name, item in fields.items() if item is not None})
    reject(reason)
    return None


def _holds_records(value: object) -> bool:
    return any(isinstance(item, list) for item in (value.values() if isinstance(value, dict) else [value]))
