"""Messages and tool calls from content blocks in the style of Anthropic's API."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from tokenbook.sources.ids import call_name
from tokenbook.usage.records import Message, Origin, Record, ToolCall, ToolResult

_INJECTED = "<system-reminder>"
_RUN_FAILED = {"done": False, "error": True, "cancelled": True, "rejected-by-user": True}


class _Run(Struct, gc=False):
    status: str = ""


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    is_error: bool | None = False
    toolUseID: str | None = None  # Amp's spelling of a result, with its outcome in `run`.
    run: _Run | None = None


Content = str | list[Block] | None


def activity(
    name: str, role: str, content: Content, at: datetime, origin: Origin, model: str, *, visible: bool = True
) -> Iterator[Record]:
    """Of one message. A message that is not `visible` was injected, though its results are real."""
    length = len(content) if isinstance(content, str) else 0
    for block in content if isinstance(content, list) else ():
        if block.type == "text":
            if block.text and not block.text.startswith(_INJECTED):
                length += len(block.text)
        elif block.type == "tool_use":
            if block.id and block.name:
                yield ToolCall(call_name(block.id, origin.session), at, origin, block.name, model)
        elif call := block.tool_use_id or block.toolUseID:
            failed = _RUN_FAILED.get(block.run.status) if block.run else bool(block.is_error)
            yield ToolResult(call_name(call, origin.session), at, failed)
    if length and visible:
        if role == "assistant":
            yield Message(name, at, origin, role, length, model)
        elif role == "user" and not origin.subagent:
            yield Message(name, at, origin, role, length)
