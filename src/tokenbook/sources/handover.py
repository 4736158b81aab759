"""Puts records on the session that they belong to, where another log has them on the wrong one."""

from datetime import timedelta

from msgspec.structs import replace

from tokenbook.usage.records import Message, Record, Sighting, ToolCall

HEAD_START = timedelta(milliseconds=1)


def handed_over(record: Record, session: str, subagent: str = "") -> Record:
    """The earliest sighting names the session. With a head start this one does, also beside a sighting that
    an older version stored, which cannot be told that it is a copy.
    """
    at = record.at - HEAD_START
    if isinstance(record, Sighting | ToolCall | Message):
        origin = replace(record.origin, session=session, subagent=record.origin.subagent or subagent)
        return replace(record, at=at, origin=origin)
    return replace(record, at=at)
