"""Decodes JSON Lines into typed rows, so that a bad record costs only itself."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, Generic, TypeVar

from msgspec import DecodeError, Raw, ValidationError
from msgspec.json import Decoder

from tokenbook.sources.archive import Archive, JunkError
from tokenbook.usage.zstd import zstd

MAX_LINE = 256 * 2**20
CHUNK = 256 * 2**10  # Small enough to stay in the processor's cache from the read to the decoding.

BROKEN = "broken JSON"
DAMAGED_ARCHIVE = "damaged archive"
JUNK_ARCHIVE = "archive of junk"
TOO_DEEP = "nested too deeply"
TOO_LONG = "line over 256 MB"
OUT_OF_RANGE = "number out of range"
WRONG_TYPE = "wrong type"
NO_TIME = "no valid time"
NO_KNOWN_COUNTER = "usage with no counter that we know"

UNDECODABLE = (DecodeError, UnicodeDecodeError, RecursionError)
_GLUED_STARTS_TRIED = 64
_MANY_VALUES, _BYTES_PER_VALUE = 250_000, 16  # Agents' records take more bytes than that for each value.
_EDGE = 256 * 2**10  # What is searched for records at each end of a crowded line.
_UP_TO_A_VALUE = rb'(?:"(?:[^"\\]++|\\.)*+"|[^"{\[,]++)*+[{\[,]'

Row = TypeVar("Row")


decoder_for: Callable[[Any], Decoder[Any]] = cache(Decoder)


def open_log(path: str) -> io.BufferedIOBase:
    return Archive(path, os.path.getsize(path)) if path.endswith(".zst") else open(path, "rb")


def reason_for(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if not isinstance(error, ValidationError):
        return BROKEN
    return OUT_OF_RANGE if re.search("[<>]= |out of range", str(error)) else WRONG_TYPE


class Lines(Generic[Row]):
    """Reads rows of one shape.

    A line whose `type` is not among `kinds` is of no interest, so it may have any other shape.
    `consumed` is given every byte that a later read need not see again.
    """

    def __init__(
        self,
        shape: type[Row],
        kinds: Collection[str] | None,
        reject: Callable[[str], None],
        consumed: Callable[[bytes | bytearray | memoryview], None] = lambda _: None,
    ) -> None:
        self._decoder: Decoder[Row] = decoder_for(shape)
        self._kinds = kinds
        self._reject = reject
        self._consumed = consumed
        self._archive: Archive | None = None
        self.behind = 0  # How many of the consumed bytes lie after the start of the lines in hand.

    def batches(self, file: io.BufferedIOBase) -> Iterator[list[Row]]:
        self._archive = file if isinstance(file, Archive) else None
        try:
            for rows in self._batches(file):
                if self._archive:
                    self._archive.count_rows(len(rows))
                yield rows
        except JunkError:
            self._reject(JUNK_ARCHIVE)
        except (EOFError, zstd.ZstdError):
            self._reject(DAMAGED_ARCHIVE)

    def _batches(self, file: io.BufferedIOBase) -> Iterator[list[Row]]:
        begun = bytearray()  # The line that the last chunk ended in.
        while chunk := file.read1(CHUNK):
            view, start, end = memoryview(chunk), 0, chunk.rfind(b"\n") + 1
            if begun:
                start = chunk.find(b"\n") + 1
                begun += view[: start or None]
                if len(begun) - bool(start) > MAX_LINE:
                    self.behind = 0
                    self._skip(begun, file)
                elif start:
                    self._take(begun)
                    yield self.decode(begun)
                if not start:
                    continue
            self._take(view[start:end])
            try:
                yield self._decoder.decode_lines(view[start:end])
            except UNDECODABLE:
                for line in chunk[start : end - 1].split(b"\n"):
                    yield self.decode(line)
                    self.behind -= len(line) + 1
            begun = bytearray(view[end:])
        yield self._decode_unfinished(begun)

    def decode(self, line: bytes | bytearray) -> list[Row]:
        """The rows of one finished line."""
        if is_crowded := _is_crowded(line):
            text = line[:_EDGE].decode(errors="surrogateescape")
        else:
            try:
                return self._decoder.decode_lines(line)
            except UNDECODABLE:
                text = line.decode(errors="surrogateescape")
        values, end, error = _leading_values(text)
        if is_crowded:
            self._refuse(reason_for(error) if error else BROKEN, len(line))
            values += _values_glued_on(line[-_EDGE:].decode(errors="surrogateescape"), 0)
        elif error:
            self._refuse(reason_for(error), len(line))
            values += _values_glued_on(text, end)
        return self._typed(values)

    def _decode_unfinished(self, line: bytearray) -> list[Row]:
        """What is complete counts. The rest is still being written, and waits."""
        rows = None
        if not (is_crowded := _is_crowded(line)):
            with suppress(*UNDECODABLE):
                rows = self._decoder.decode_lines(line)
        if rows is not None:
            self._take(line)
            return rows
        text = (line[:_EDGE] if is_crowded else line).decode(errors="surrogateescape")
        values, end, _ = _leading_values(text)
        self._take(text[:end].encode(errors="surrogateescape"))
        return self._typed(values)

    def _refuse(self, reason: str, broken_bytes: int = 0) -> None:
        if self._archive:
            self._archive.count_rejection(broken_bytes)
        self._reject(reason)

    def _take(self, lines: bytes | bytearray | memoryview) -> None:
        self._consumed(lines)
        self.behind = len(lines)

    def _skip(self, line: bytearray, file: io.BufferedIOBase) -> None:
        """Passes over the rest of the line, and leaves it empty."""
        self._reject(TOO_LONG)
        while line:
            self._consumed(line)
            line[:] = b"" if line.endswith(b"\n") else file.readline(CHUNK)

    def _typed(self, values: list[Any]) -> list[Row]:
        rows = []
        for value in values:
            try:
                rows.append(self._decoder.decode(as_valid_json(value)))
            except UNDECODABLE as error:
                if (
                    self._kinds is None
                    or not isinstance(value, dict)
                    or str(value.get("type")) in self._kinds
                ):
                    self._refuse(reason_for(error))
        return rows


def _is_crowded(line: bytes | bytearray) -> bool:
    """Whether it is not one whole value, and building its many tiny ones would fill the memory."""
    if len(line) <= 2 * _EDGE:
        return False
    with suppress(*UNDECODABLE):
        decoder_for(Raw).decode(line)  # This builds nothing.
        return False
    most = max(_MANY_VALUES, len(line) // _BYTES_PER_VALUE)
    return bool(re.match(b"(?s)(?:%b){%d}+" % (_UP_TO_A_VALUE, most), line))


def as_valid_json(value: object) -> bytes:
    """A lone surrogate, which is also what an invalid byte was decoded to, becomes `?`."""
    import json

    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


@cache
def lenient_decode() -> Callable[[str, int], tuple[Any, int]]:
    """The standard library's parser accepts text that msgspec refuses, and says where a value ends."""
    import json

    return json.JSONDecoder(strict=False, parse_constant=str, parse_float=_number).raw_decode


def _number(text: str) -> float:
    """Tools that keep every number as a float write a counter back as `5.0`."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _next_value(text: str, start: int) -> int:
    found = re.compile(r"[^\s\ufeff]").search(text, start)
    return found.start() if found else len(text)


def _leading_values(text: str) -> tuple[list[Any], int, Exception | None]:
    """The complete values that a line starts with, where they end, and what is wrong with the rest."""
    values: list[Any] = []
    end = 0
    while (start := _next_value(text, end)) < len(text):
        try:
            value, end = lenient_decode()(text, start)
        except (ValueError, RecursionError) as error:
            return values, end, error
        values.append(value)
    return values, end, None


def _values_glued_on(text: str, end: int) -> Iterator[Any]:
    """An agent that was killed in mid-line writes its next record straight after the torn one."""
    failures, end = 0, end + 1
    while failures < _GLUED_STARTS_TRIED and (start := text.find('{"', end)) >= 0:
        try:
            value, end = lenient_decode()(text, start)
        except (ValueError, RecursionError):
            failures, end = failures + 1, start + 1
            continue
        if not text.startswith((",", "]", "}"), _next_value(text, end)):  # Else a part of the torn record.
            yield value


def line_at(path: str, offset: int, rows: int) -> int:
    """The number of the line that lies so many rows after a line's start."""
    number = 1
    with suppress(OSError, EOFError, zstd.ZstdError), open_log(path) as file:
        while chunk := file.read(min(CHUNK, offset)):
            number, offset = number + chunk.count(b"\n"), offset - len(chunk)
        while (line := file.readline(CHUNK)) and (rows or line.isspace()):
            number, rows = number + 1, rows - (not line.isspace())
    return number
