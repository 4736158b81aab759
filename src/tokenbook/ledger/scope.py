"""What one run reads and reports."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tokenbook.sources.source import Source


class Scope(NamedTuple):
    ledger: str | None  # None keeps the ledger in memory, for this run only.
    sources: Sequence[Source]
    directories: Mapping[str, Sequence[str]] = {}  # By source: roots to use in place of its own.
    history: bool | None = None  # None is on, except for a source with `directories`.
    bands: Sequence[int] = ()  # Prompt sizes above which some price changes.
    progress: Callable[[int, int], None] | None = None  # Given the bytes read so far, and in all.
