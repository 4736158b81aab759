"""Qwen Code writes one JSON line per message; a fork copies lines with their ids and times unchanged."""

from collections.abc import Iterator

from msgspec import Raw, Struct

from tokenbook.sources.agents import gemini
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of, session_of
from tokenbook.usage.records import (
    Count,
    Message,
    Origin,
    Record,
    Sighting,
    Time,
    ToolCall,
    ToolResult,
    identity,
)

_TYPED = (None, "mid_turn_user_message")  # Other subtypes are notifications and scheduled prompts.


class _Usage(Struct, gc=False, rename="camel"):
    prompt_token_count: Count | None = 0  # Includes the cached ones.
    candidates_token_count: Count | None = 0
    total_token_count: Count | None = None
    cached_content_token_count: Count | None = 0
    thoughts_token_count: Count | None = 0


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


class _Fork(Struct, gc=False):
    pass


class _Row(Struct, gc=False, rename="camel"):
    uuid: str | None = None
    session_id: str | None = None
    timestamp: Time | None = None
    type: str = ""
    cwd: str | None = None
    git_branch: str | None = None
    subtype: str | None = None
    model: str | None = None
    message: _Content | None = None
    usage_metadata: _Usage | None = None
    tool_call_result: _Result | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = False
    forked_from: _Fork | None = None


class _State(Struct):
    # The names of calls without a result, by the provider's id, which can recur.
    waiting: dict[str, str] = {}


def read(log: Log) -> Iterator[Record]:
    return gemini.read(log, "qwen") if log.path.endswith(".json") else _records(log)


def _records(log: Log) -> Iterator[Record]:
    rows, state = log.follow(_Row, _State, kinds=("assistant", "user", "tool_result"))
    unnamed_session = session_of(log.path)
    for row in rows:
        if (kind := row.type) == "system":  # Its telemetry restates each response.
            continue
        if (at := row.timestamp) is None:
            if row.usage_metadata:
                log.reject(NO_TIME)
            continue
        subagent = row.agent_id or ("subagent" if row.is_sidechain else "")
        origin = Origin(row.session_id or unnamed_session, row.cwd or "", row.git_branch or "", subagent)
        name, model, length = row.uuid or f"{at.timestamp()} {kind}", row.model or UNKNOWN_MODEL, 0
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
                yield _sighting(name, at, origin, model, usage, row.forked_from is not None)
        elif kind == "user" and length and not subagent and row.subtype in _TYPED:
            yield Message(name, at, origin, kind, length)


def _failed(answer: _Function, result: _Result | None) -> bool:
    if result and result.status in gemini.CALL_FAILED:
        return gemini.CALL_FAILED[result.status]
    return isinstance(answer.response, _Outcome) and bytes(answer.response.error) not in (b"", b"null")


def _sighting(name: str, at: Time, origin: Origin, model: str, usage: _Usage, copy: bool) -> Sighting:
    prompt, cached = usage.prompt_token_count or 0, usage.cached_content_token_count or 0
    thoughts = usage.thoughts_token_count or 0
    output = gemini.output_of(usage.candidates_token_count or 0, thoughts, prompt, usage.total_token_count)
    return Sighting(
        identity("qwen", name),
        at,
        origin,
        model,
        max(0, prompt - cached),
        cached,
        0,
        output,
        min(thoughts, output),
        provider=provider_of(model),
        copy=copy,
    )
