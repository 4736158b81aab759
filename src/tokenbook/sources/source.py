"""The contract between tokenbook and an agent's reader."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, TypeVar

if TYPE_CHECKING:
    from tokenbook.sources.log import Log
    from tokenbook.usage.records import Record

    Reader = Callable[[Log], Iterable[Record]]

Function = TypeVar("Function")

JSON_LINES = ("**/*.jsonl", "**/*.jsonl.zst")


class Source(NamedTuple):
    """Everything but `read` is plain data, so that a run which finds nothing new imports no reader.

    roots     Folders (or single files) to search. `$NAME` is an environment variable, which may list
              several folders with commas. Within one entry, `A | B` means B only if A's variable is unset.
              An entry may also be a function that returns paths.
    patterns  Globs for logs, relative to a root. `**/` stands for any number of folders. A pattern that
              ends in `/` makes a whole folder one log; give the files that may change as its sidecars.
    read      Turns one log into records: a function, or `module:function` to import when needed.
    version   Raise it when the reader would get something else out of the same log.
    sidecars  Given a log's path, the other files that the reader opens. They need not exist. One that ends
              in a separator stands for the logs found below it. A change of those resumes the log, unless
              the reader calls `Log.start_over`.
    recalls   Given a log's path, other logs of this source, for `Log.recalled`. They may be gone.
    divisible The endings of databases that several processes can read at once, each some of the parts.
              The reader goes by `sqlite.changed_parts`, and its memory holds only dicts by part.
    title     Given a log's path and a session's id, what the agent calls that session, or None: a function,
              or `module:function`. It is asked each time a title is shown, so it must be quick.
    """

    name: str
    roots: Sequence[str | Callable[[], Iterable[str]]]
    patterns: Sequence[str]
    read: Reader | str
    version: int = 1
    sidecars: Callable[[str], Iterable[str]] | None = None
    recalls: Callable[[str], Iterable[str]] | None = None
    divisible: tuple[str, ...] = ()
    title: Callable[[str, str], str | None] | str | None = None

    def reader(self) -> Reader:
        return _imported(self.read)

    def title_in(self, path: str, session: str) -> str | None:
        return _imported(self.title)(path, session) if self.title else None


def _imported(function: Function | str) -> Function:
    if not isinstance(function, str):
        return function
    module, _, name = function.partition(":")
    imported: Function = getattr(import_module(module), name)
    return imported


def write_ahead_log(path: str) -> Iterable[str]:
    """The sidecar of a SQLite database, whose own size and times can stay the same while rows are added."""
    return [f"{path}-wal"]
