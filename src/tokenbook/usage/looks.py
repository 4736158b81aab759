"""Notes each look that this process takes at the file system, so that a later one can tell if any differs.

A list of what a report depends on would go wrong with the next function that finds an agent's folders. So
the looks themselves are noted, which takes a process of our own: the library never does this.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False  # See `cli.short_cuts.kept`.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Stamp = tuple[int, int, int, int] | None
    Question = tuple[Any, ...]  # The name of a function, and its arguments.

# Asked again later. A stamp would not do: that of /tmp, or of a home folder, changes all the time.
_ASKED = {
    **dict.fromkeys(("exists", "lexists", "isdir", "isfile", "islink", "realpath"), os.path),
    **dict.fromkeys(("access", "readlink", "lstat"), os),
}
_LISTING = ("os.listdir", "os.scandir")
TICK_NS = 50_000_000  # Two changes within one step of the clock can leave a file with the same times.
_COARSE_NS, _COARSE_TICK_NS = 10_000_000, 2 * 10**9  # FAT, HFS+ and some mounts count in hundredths at best.

_stat = os.stat


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def stamp_of(path: str) -> Stamp:
    try:
        return _stamp(_stat(path))
    except OSError:
        return None


def is_coarse(stamp: Stamp) -> bool:
    return stamp is not None and not (stamp[0] % _COARSE_NS or stamp[1] % _COARSE_NS)


def is_settled(stamp: Stamp, since: int) -> bool:
    """Whether any change from that time on gives the file another stamp."""
    if stamp is None:
        return True
    written, changed, *_ = stamp
    since -= _COARSE_TICK_NS if is_coarse(stamp) else TICK_NS
    return changed < since and not since <= written <= time.time_ns() + _COARSE_TICK_NS


def _is_folded(database: str) -> bool:
    """A commit can show in a write-ahead log long after its last write, so only an empty one will do."""
    return not (stamp := stamp_of(f"{os.path.realpath(database)}-wal")) or not stamp[2]


def _reply(name: str, *arguments: Any) -> object:
    try:
        if name == "folded":
            return _is_folded(*arguments)
        reply = getattr(_ASKED.get(name, os), name)(*arguments)
    except OSError as error:
        return error.errno
    return _stamp(reply) if name == "lstat" else reply


def first_moved(stamps: dict[str, Stamp]) -> str | None:
    return next((path for path, stamp in stamps.items() if stamp_of(path) != stamp), None)


def are_replies_same(replies: dict[Question, object]) -> bool:
    return all(_reply(*question) == reply for question, reply in replies.items())


class Looks:
    """Notes them while it is entered. Within `with aside:`, it does not."""

    def __init__(self) -> None:
        self.stamps: dict[str, Stamp] = {}
        self.replies: dict[Question, object] = {}
        self.began = time.time_ns()
        self.exempt: set[str] = set()  # Files that are known to get another stamp from any change.
        self.databases: set[str] = set()
        self.is_spoiled = False
        self._originals = [(module, name, getattr(module, name)) for name, module in _ASKED.items()]

    def __enter__(self) -> Looks:
        aside.looks = self
        sys.addaudithook(self._hear)
        for module, name, function in self._originals:
            setattr(module, name, self._asking(name, function))
        os.stat = self._stat
        return self

    def __exit__(self, *_: object) -> None:
        aside.looks = None
        os.stat = _stat
        for module, name, function in self._originals:
            setattr(module, name, function)

    @property
    def are_enough(self) -> bool:
        """Whether no change can have slipped past these looks, nor can slip past a check of them."""
        files = (stamp for path, stamp in self.stamps.items() if path not in self.exempt)
        links = (reply for (name, *_), reply in self.replies.items() if name == "lstat")
        return not self.is_spoiled and all(
            is_settled(stamp, self.began) for stamp in (*files, *links) if isinstance(stamp, tuple)
        )

    def at_file(self, path: str) -> Stamp:
        self._note(self.stamps, path, stamp := stamp_of(path))
        return stamp

    def at_database(self, path: str) -> None:
        self.databases.add(path)
        self.ask("folded", path)
        self.is_spoiled |= not self.replies["folded", path]
        self.at_file(path)

    def ask(self, name: str, *arguments: Any) -> None:
        with aside:
            self._note(self.replies, (name, *arguments), _reply(name, *arguments))

    def _note(self, notes: dict[Any, Any], subject: object, seen: object) -> None:
        if notes.setdefault(subject, seen) != seen:
            self.is_spoiled = True

    def _stat(self, path: Any, **options: Any) -> os.stat_result:
        if aside.depth:
            return _stat(path, **options)
        self.is_spoiled |= bool(options) or not isinstance(path, str)
        try:
            status = _stat(path, **options)
        except OSError:
            self._note(self.stamps, path, None)
            raise
        self._note(self.stamps, path, _stamp(status))
        return status

    def _asking(self, name: str, function: Callable[..., object]) -> Callable[..., object]:
        def noted(path: Any, *arguments: Any, **options: Any) -> object:
            if aside.depth:
                return function(path, *arguments, **options)
            self.is_spoiled |= bool(options.keys() - {"effective_ids"})
            with aside:
                try:
                    reply = function(path, *arguments, **options)
                except OSError as error:
                    self._note(self.replies, (name, os.fspath(path), *arguments), error.errno)
                    raise
            seen = _stamp(reply) if isinstance(reply, os.stat_result) else reply
            self._note(self.replies, (name, os.fspath(path), *arguments), seen)
            return reply

        return noted

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (event == "open" or event in _LISTING) and aside.looks is self and not aside.depth:
            if isinstance(arguments[0], int) or (path := os.fsdecode(arguments[0] or ".")).count(
                "__pycache__"
            ):
                return
            # Not every file system with coarse times moves those of a folder when it gains a file.
            if is_coarse(self.at_file(path)) and event in _LISTING:
                self.ask("listdir", path)


class _Aside:
    """For work on whose looks no answer rests. It costs nothing while no looks are noted."""

    looks: Looks | None = None
    depth = 0

    def __enter__(self) -> None:
        if self.looks:
            self.depth += 1

    def __exit__(self, *_: object) -> None:
        if self.looks:
            self.depth -= 1

    def spoil(self) -> None:
        """The answer rests on something that no look shows, or on a failure that may pass."""
        if self.looks:
            self.looks.is_spoiled = True
            self.depth += 1  # Noting more would only cost time.


aside = _Aside()
