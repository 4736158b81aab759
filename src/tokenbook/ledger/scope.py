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
    accounts: Mapping[str, Mapping[str, str]] = {}  # By source and folder, as config.toml names them.
    everywhere: bool = False  # Covers all known folders, also where an agent's variable names some.
    progress: Callable[[int, int], None] | None = None  # Given the bytes read so far, and in all.
