"""Messages and tool calls from content blocks in the style of Anthropic's API."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from tokenbook.sources.ids import call_name, dated_call_name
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

    def failed(self) -> bool | None:
        return _RUN_FAILED.get(self.run.status) if self.run else bool(self.is_error)


Content = str | list[Block] | None


class Conversation:
    """The messages of one session, to be given in order."""

    def __init__(self, session: str, origin: Origin) -> None:
        self._session, self._origin = session, origin
        self._calls: dict[str, str] = {}  # The name of the latest call with each id.

    def activity(
        self,
        name: str,
        role: str,
        content: str | Sequence[Block] | None,
        at: datetime,
        model: str,
        *,
        visible: bool = True,
    ) -> Iterator[Record]:
        """Of one message. A message that is not `visible` was injected, though its results are real."""
        length = len(content) if isinstance(content, str) else 0
        for block in content if isinstance(content, list) else ():
            if block.type == "text":
                if block.text and not block.text.startswith(_INJECTED):
                    length += len(block.text)
            elif block.type == "tool_use":
                if block.id and block.name:
                    yield ToolCall(self._name_call(block.id, at), at, self._origin, block.name, model)
            elif call := block.tool_use_id or block.toolUseID:
                yield ToolResult(self._calls.get(call) or call_name(call, self._session), at, block.failed())
        if length and visible:
            if role == "assistant":
                yield Message(name, at, self._origin, role, length, model)
            elif role == "user" and not self._origin.subagent:
                yield Message(name, at, self._origin, role, length)

    def _name_call(self, id: str, at: datetime) -> str:
        name = dated_call_name(id, at) if id in self._calls else call_name(id, self._session)
        self._calls[id] = name
        return name
