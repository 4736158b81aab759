"""Puts records on the session that they belong to, where another log has them on the wrong one."""

from msgspec.structs import replace

from tokenbook.usage.records import Message, Record, Sighting, ToolCall


def handed_over(record: Record, session: str, subagent: str = "") -> Record:
    """It also wins over what an older reader stored, which cannot be told that it is a copy."""
    if isinstance(record, Sighting | ToolCall | Message):
        origin = replace(record.origin, session=session, subagent=record.origin.subagent or subagent)
        return replace(record, origin=origin, standing=record.standing + 1)
    return record
