"""Reads rows straight from a SQLite file: https://www.sqlite.org/fileformat2.html.

SQLite gives up at the first bad page of a table, and on the whole file if that is page 1. Its own `.recover`
is missing from common builds, and from Python.
"""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from tokenbook.ledger.store.database import PAGE_BYTES

Value = int | float | str | bytes | None

MAGIC = b"SQLite format 3\0"
_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_UNREADABLE = (ValueError, IndexError, struct.error)


class Row(NamedTuple):
    id: int | None  # None in an index, and in a table without row ids.
    values: list[Value]
    is_whole: bool  # Otherwise zeros stand for its end.


class Pages:
    def __init__(self, file: BinaryIO, wal: BinaryIO) -> None:
        header = file.read(100)
        size = _number(header, 16, 2)
        self._size = (
            size if header.startswith(MAGIC) and size >= 512 and size.bit_count() == 1 else PAGE_BYTES
        )
        count = -(-file.seek(0, os.SEEK_END) // self._size)
        self._places = {number + 1: (file, number * self._size) for number in range(count)}
        self._apply(wal)
        header = self._page(1)
        self.version = _number(header, 60) if header.startswith(MAGIC) else None
        self._reached = set(self._free(_number(header, 32))) if header.startswith(MAGIC) else set()

    def tree(self, root: int) -> tuple[list[int], bool]:
        """The pages that can be reached from a root, and whether that is all of them."""
        found, waiting, is_whole = [], [root], True
        while waiting:
            page = self._page(number := waiting.pop())
            try:
                kind, cells = _cells(page, number)
                if number in self._reached:
                    raise ValueError
            except _UNREADABLE:
                is_whole = False
                continue
            self._reached.add(number)
            found.append(number)
            if kind in (_INDEX_BRANCH, _TABLE_BRANCH):
                waiting += [_number(page, at) for at in (*cells, _start(number) + 8)]
        return found, is_whole

    def strays(self) -> list[int]:
        """The pages that are not free, and in none of the trees that were asked for."""
        return sorted(self._places.keys() - self._reached)

    def rows(self, number: int) -> Iterator[Row | None]:
        """None for one that cannot be read."""
        try:
            kind, cells = _cells(page := self._page(number), number)
        except _UNREADABLE:
            return
        for at in cells if kind != _TABLE_BRANCH else ():
            try:
                yield self._row(page, kind, at + 4 * (kind == _INDEX_BRANCH))
            except _UNREADABLE:
                yield None

    def _row(self, page: bytes, kind: int, at: int) -> Row:
        length, at = _varint(page, at)
        id, at = _varint(page, at) if kind == _TABLE_LEAF else (None, at)
        if not 0 < length <= len(self._places) * self._size + 2**24:
            raise ValueError
        most = self._size - 35 if kind == _TABLE_LEAF else (self._size - 12) * 64 // 255 - 23
        least = (self._size - 12) * 32 // 255 - 23
        here = length if length <= most else least + (length - least) % (self._size - 4)
        here = here if here <= most else least
        payload, following = bytearray(page[at : at + here]), _number(page, at + here)
        while len(payload) < length and any(page := self._page(following)):
            payload += page[4:]
            following = _number(page, 0)
        return Row(id, _values(bytes(payload).ljust(length, b"\0")), len(payload) >= length)

    def _page(self, number: int) -> bytes:
        if number not in self._places:
            return b""
        file, offset = self._places[number]
        try:
            file.seek(offset)
            return file.read(self._size)
        except OSError:  # A bad sector.
            return b""

    def _apply(self, wal: BinaryIO) -> None:
        """A committed frame stands in for its page. Those with other salts are from an earlier round."""
        salts, uncommitted = wal.read(32)[16:24], {}
        while len(frame := wal.read(24 + self._size)) == 24 + self._size and frame[8:16] == salts:
            uncommitted[_number(frame, 0)] = wal, wal.tell() - self._size
            if _number(frame, 4):
                self._places.update(uncommitted)
                uncommitted.clear()

    def _free(self, trunk: int) -> Iterator[int]:
        seen = set()
        while trunk in self._places and trunk not in seen:
            seen.add(trunk)
            page = self._page(trunk)
            yield trunk
            yield from (_number(page, at) for at in range(8, self._size, 4)[: _number(page, 4)])
            trunk = _number(page, 0)


def _start(number: int) -> int:
    return 100 if number == 1 else 0


def _cells(page: bytes, number: int) -> tuple[int, tuple[int, ...]]:
    """A page's kind, and where its cells begin."""
    start = _start(number)
    if (kind := page[start]) not in (_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF):
        raise ValueError
    pointers = start + (8 if kind in (_INDEX_LEAF, _TABLE_LEAF) else 12)
    return kind, struct.unpack_from(f">{_number(page, start + 3, 2)}H", page, pointers)


def _values(payload: bytes) -> list[Value]:
    end, at = _varint(payload, 0)
    values: list[Value] = []
    start = end
    while at < end:
        kind, at = _varint(payload, at)
        if kind >= 12:
            data = payload[start : (start := start + (kind - 12) // 2)]
            values.append(data.decode() if kind % 2 else data)
        elif kind in (8, 9):
            values.append(kind - 8)
        elif kind == 7:
            values += struct.unpack(">d", payload[start : (start := start + 8)])
        else:
            data = payload[start : (start := start + _INTEGER_BYTES[kind])]
            values.append(int.from_bytes(data, signed=True) if kind else None)
    return values


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for at in range(start, start + 8):
        value = value << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return value, at + 1
    value = value << 8 | data[start + 8]
    return value - (value >> 63 << 64), start + 9


def _number(data: bytes, at: int, length: int = 4) -> int:
    return int.from_bytes(data[at : at + length])
