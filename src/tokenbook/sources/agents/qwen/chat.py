"""Qwen Code writes one JSON line per message; a fork copies lines with their ids and times unchanged."""

from collections.abc import Iterator

from msgspec import Raw, Struct

from tokenbook.sources.agents import gemini
from tokenbook.sources.agents.qwen.lines import (
    CONVERSATION,
    Line,
    Responses,
    Unpaired,
    name_of,
    origin_of,
    reply_in,
    response_in,
)
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.locations.qwen import TELEMETRY
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, session_of
from tokenbook.usage.records import Message, Record, Sighting, ToolCall, ToolResult

_TYPED = (None, "mid_turn_user_message")  # Other subtypes are notifications and scheduled prompts.


class _Outcome(Struct, gc=False):
    error: Raw = Raw()


class _Function(Struct, gc=False):
    id: str | None = None
    name: str | None = None
    response: _Outcome | str | None = None


class _Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    thought: bool | None = False
    function_call: _Function | None = None
    function_response: _Function | None = None


class _Content(Struct, gc=False):
    parts: list[_Part] | None = None


class _Result(Struct, gc=False):
    status: str | None = None


class _Row(Line, gc=False, rename="camel"):
    message: _Content | None = None
    tool_call_result: _Result | None = None


class _State(Struct):
    # The names of calls without a result, by the provider's id, which can recur.
    waiting: dict[str, str] = {}
    unanswered: list[Sighting] = []  # From the telemetry since the last reply.


def read(log: Log) -> Iterator[Record]:
    rows, state = log.follow(_Row, _State, kinds=("assistant", "user", "tool_result"))
    unnamed_session, responses = session_of(log.path), Responses(log.path)
    for row in rows:
        if (kind := row.type) == "system":
            if response := response_in(row, unnamed_session):
                if response.kind != CONVERSATION:
                    yield from responses.beside_the_conversation(response)
                elif not log.path.endswith(TELEMETRY):
                    state.unanswered.append(response.request)
            continue
        if (at := row.timestamp) is None:
            if row.usage_metadata:
                log.reject(NO_TIME)
            continue
        origin, name = origin_of(row, unnamed_session), name_of(row, at)
        model, length = row.model or UNKNOWN_MODEL, 0
        for part in (row.message and row.message.parts) or ():
            if call := part.function_call:
                id = call.id or call.name or ""
                state.waiting[id] = f"{name} {id}"
                yield ToolCall(state.waiting[id], at, origin, call.name or "", model)
            elif answer := part.function_response:
                if answered := state.waiting.pop(answer.id or answer.name or "", None):
                    yield ToolResult(answered, at, _failed(answer, row.tool_call_result))
            elif part.text and not part.thought:
                length += len(part.text)
        if kind == "assistant":
            if length:
                yield Message(name, at, origin, kind, length, model)
            if usage := row.usage_metadata:
                yield (reply := reply_in(row, usage, at, origin))
                if (
                    not reply.total
                    and usage.prompt_token_count is None
                    and usage.candidates_token_count is None
                ):
                    log.reject(NO_KNOWN_COUNTER)
                if len(state.unanswered) > 1:  # One of them is this reply.
                    others = Unpaired(state.unanswered)
                    yield from others if others.take(reply) else state.unanswered[:-1]
                state.unanswered = []
        elif kind == "user" and length and not origin.subagent and row.subtype in _TYPED:
            yield Message(name, at, origin, kind, length)


def _failed(answer: _Function, result: _Result | None) -> bool:
    if result and result.status in gemini.CALL_FAILED:
        return gemini.CALL_FAILED[result.status]
    return isinstance(answer.response, _Outcome) and bytes(answer.response.error) not in (b"", b"null")
