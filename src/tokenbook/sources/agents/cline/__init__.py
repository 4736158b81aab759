"""Cline's extension keeps a folder per task, and its CLI rewrites one document per session."""

from collections.abc import Iterator

from tokenbook.sources.agents.cline import extension, sessions
from tokenbook.sources.log import Log
from tokenbook.usage.records import Record


def read(log: Log) -> Iterator[Record]:
    return sessions.read(log) if log.path.endswith(".messages.json") else extension.read(log)
