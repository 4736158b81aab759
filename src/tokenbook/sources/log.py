"""What a reader is handed: one log, and the means to read only what is new in it."""

import io
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from operator import length_hint
from typing import TypeVar

from msgspec import DecodeError, Struct, msgpack
from xxhash import xxh3_64

from tokenbook.sources.jsonl import CHUNK, Lines, line_at, open_log
from tokenbook.usage.zstd import zstd

Row = TypeVar("Row")
State = TypeVar("State", bound=Struct)

WHOLE = ""  # The one part of a log that is not divided into parts.


class Cursor(Struct):
    """What one read of a log leaves for the next."""

    offset: int = 0
    digest: int = 0  # Of all bytes before `offset`.
    state: bytes = b""
    memory: bytes = b""
    stamps: dict[str, str] = {}


class _Stateless(Struct):
    pass


class Log:
    def __init__(
        self,
        path: str,
        last: Cursor | None = None,
        *,
        resume: bool = True,
        recalled: Iterable[bytes] = (),
        share: tuple[int, int] = (0, 1),
    ) -> None:
        self.path = path
        self.share = share  # Which of how many processes this one is.
        self._recalled = recalled
        self.rejected: Counter[str] = Counter()
        self.lacking: Counter[str] = Counter()
        self.first_lines: dict[str, int] = {}  # By reason, where it is known.
        self._line: Callable[[], int] | None = None
        self.part = WHOLE
        self.intact: set[str] = set()  # Parts that still hold all that the last read saw.
        self._last = last or Cursor()
        self._resume = resume
        self._offset = 0
        self._hash = xxh3_64()
        self._state: Struct | None = None
        self._memory: Struct | None = None
        self._stamps: dict[str, str] = {}

    def reject(self, reason: str) -> None:
        """Count a record that could not be used. Reports and `doctor` show the counts."""
        if self._line and reason not in self.rejected:
            self.first_lines[reason] = self._line()
        self.rejected[reason] += 1

    def lack(self, what: str) -> None:
        """Say that the log, as it stands, lacks usage. Unlike a rejection, this lasts until the next read."""
        self.lacking[what] += 1

    def rows(self, shape: type[Row], kinds: Collection[str] | None = None) -> Iterator[Row]:
        """The new lines of an append-only log whose lines stand alone."""
        return self.follow(shape, _Stateless, kinds)[0]

    def follow(
        self, shape: type[Row], state: type[State], kinds: Collection[str] | None = None
    ) -> tuple[Iterator[Row], State]:
        """The new lines of an append-only log, and the reader's state as the earlier lines left it.

        Keep in the state whatever one line needs from those before it, and never any content. Where
        `kinds` is given, a line with another `type` is not rejected for having another shape.
        """
        file = open_log(self.path)
        carried = None
        if self._last.offset and self._starts_as_before(file):
            self.intact.add(WHOLE)
            carried = _restore(self._last.state, state) if self._resume else None
        if carried is None and self._last.offset:
            file.close()
            file, self._offset, self._hash, self._resume = open_log(self.path), 0, xxh3_64(), False
        self._state = carried = carried or state()
        lines = Lines(shape, kinds, self.reject, self._consume)
        return chain.from_iterable(self._batches(lines, file)), carried

    def rewind(self) -> None:
        """Has the next `follow` start at the first line, for a new line that changes what old ones mean."""
        self._offset, self._hash, self._resume = 0, xxh3_64(), False
        self.rejected.clear()
        self.first_lines.clear()

    def start_over(self) -> None:
        """Before `follow`: lines already read mean something else now. Their records are retired."""
        self._last.offset = 0

    def changed(self, part: str, stamp: str) -> bool:
        """Whether a part of a database, such as one session, must be read. Ask for every part there is.

        The records yielded next belong to this part. `stamp` is anything that changes when the part does.
        """
        self.part, self._stamps[part] = part, stamp
        if self._last.stamps.get(part) != stamp:
            return True
        self.intact.add(part)
        return not self._resume

    def memory(self, shape: type[State]) -> State:
        """Notes that the reader keeps for this path, even when the log is rewritten."""
        self._memory = memory = _restore(self._last.memory, shape) or shape()
        return memory

    def recalled(self, shape: type[State]) -> list[State]:
        """The notes of the logs that `Source.recalls` names, as they were before this run."""
        cursors = filter(None, (_restore(stored, Cursor) for stored in self._recalled))
        return [notes for cursor in cursors if (notes := _restore(cursor.memory, shape))]

    @property
    def kept(self) -> set[str]:
        """The parts whose earlier records were not read again."""
        return self.intact if self._resume else set()

    def cursor(self) -> Cursor:
        state, memory = (msgpack.encode(notes) if notes else b"" for notes in (self._state, self._memory))
        return Cursor(self._offset, self._hash.intdigest(), state, memory, self._stamps)

    def _starts_as_before(self, file: io.BufferedIOBase) -> bool:
        try:
            while chunk := file.read(min(CHUNK, self._last.offset - self._offset)):
                self._consume(chunk)
        except (EOFError, zstd.ZstdError):
            return False
        return (self._offset, self._hash.intdigest()) == (self._last.offset, self._last.digest)

    def _consume(self, data: bytes | bytearray | memoryview) -> None:
        self._offset += len(data)
        self._hash.update(data)

    def _batches(self, lines: Lines[Row], file: io.BufferedIOBase) -> Iterator[Iterator[Row]]:
        """Counting lines would slow every read, so a line's number is worked out when it is rejected."""
        size = 0
        rows: Iterator[Row] = iter(())

        def line() -> int:
            return line_at(self.path, self._offset - lines.behind, max(size - length_hint(rows) - 1, 0))

        self._line = line
        with file:
            for batch in lines.batches(file):
                size, rows = len(batch), iter(batch)
                yield rows
                size = 0
        self._line = None


def _restore(stored: bytes, shape: type[State]) -> State | None:
    try:
        return msgpack.decode(stored, type=shape) if stored else None
    except DecodeError:
        return None
