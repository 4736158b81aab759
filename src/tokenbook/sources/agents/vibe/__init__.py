"""Mistral Vibe keeps a running total for each session, in one of two layouts."""

from collections.abc import Iterator

from tokenbook.sources.agents.vibe import classic, unified
from tokenbook.sources.locations.vibe import CURRENT
from tokenbook.sources.log import Log
from tokenbook.usage.records import Record


def read(log: Log) -> Iterator[Record]:
    return unified.read(log) if log.path.endswith(CURRENT) else classic.read(log)
