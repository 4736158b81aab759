"""Kimi CLI and its successor Kimi Code each write a `wire.jsonl`, and a fork copies its lines unchanged."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from tokenbook.sources.document import hint
from tokenbook.sources.ids import call_name
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.locations.transcripts import kimi_directory, kimi_state
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.times import Milliseconds, Seconds, from_milliseconds, from_seconds
from tokenbook.usage.records import Count, Message, Origin, Record, Sighting, ToolCall, ToolResult, identity

_UNTYPED = str(None)  # The lines of Kimi CLI have no `type` of their own.
_KINDS = ("usage.record", "llm.request", "turn.prompt", "context.append_loop_event", _UNTYPED)


class _Text(Struct, gc=False):
    text: str = ""  # Thoughts are under another name.


class _CliUsage(Struct, gc=False):
    input_other: Count | None = 0
    output: Count | None = 0
    input_cache_read: Count | None = 0
    input_cache_creation: Count | None = 0


class _CliFunction(Struct, gc=False):
    name: str = ""


class _CliOutcome(Struct, gc=False):
    is_error: bool | None = None


class _CliPayload(Struct, gc=False):
    text: str | None = None
    id: str | int | None = None
    function: _CliFunction | None = None
    tool_call_id: str | None = None
    return_value: _CliOutcome | None = None
    token_usage: _CliUsage | None = None
    message_id: str | None = None
    user_input: str | list[_Text] | None = None
    agent_id: str | None = None
    event: "_CliMessage | str | None" = None  # A subagent's message, or the name of a hook.


class _CliMessage(Struct, gc=False):
    type: str = ""
    payload: _CliPayload | None = None


class _CodeUsage(Struct, gc=False, rename="camel"):
    input_other: Count | None = 0
    output: Count | None = 0
    input_cache_read: Count | None = 0
    input_cache_creation: Count | None = 0


class _CodeOutcome(Struct, gc=False, rename="camel"):
    is_error: bool | None = False


class _CodeEvent(Struct, gc=False, rename="camel"):
    type: str = ""
    part: _Text | None = None
    tool_call_id: str | None = None
    name: str | None = None
    result: _CodeOutcome | None = None


class _Author(Struct, gc=False):
    kind: str = "user"


class _Row(Struct, gc=False):
    timestamp: Seconds | None = None  # Kimi CLI has this and `message`; Kimi Code has the rest.
    message: _CliMessage | None = None
    type: str = ""
    event: _CodeEvent | None = None
    model: str | None = None
    usage: _CodeUsage | None = None
    input: str | list[_Text] | None = None
    origin: _Author | None = None
    time: Milliseconds | None = None


class _Session(Struct, rename="camel"):
    cwd: str | None = None
    work_dir: str | None = None


class _State(Struct):
    model: str = UNKNOWN_MODEL
    reply: str = ""  # The name of this step's reply, and its length so far.
    length: int = 0
    # The names of calls without a result, by the provider's id, which can recur.
    waiting: dict[str, str] = {}


def read(log: Log) -> Iterator[Record]:
    rows, state = log.follow(_Row, _State, _KINDS)
    origin = _origin(log.path)
    for row in rows:
        if (message := row.message) and message.payload:
            if row.timestamp is not None:
                yield from _cli_records(message, from_seconds(row.timestamp), origin, state)
            elif message.payload.token_usage:
                log.reject(NO_TIME)
        elif row.time is not None:
            yield from _code_records(row, row.time, origin, state)
        elif row.type == "usage.record":
            log.reject(NO_TIME)


def _origin(path: str) -> Origin:
    session, agents, folder, _ = names_in(path, 4)
    own = next((hint(sidecar, _Session) for sidecar in kimi_state(path)), None) or _Session()
    directory = own.cwd or own.work_dir or kimi_directory(path)
    if agents in ("agents", "subagents"):
        return Origin(session, directory, subagent="" if folder == "main" else folder)
    return Origin(folder, directory)


def _cli_records(message: _CliMessage, at: datetime, origin: Origin, state: _State) -> list[Record]:
    has_own_log = False
    while (payload := message.payload) and isinstance(payload.event, _CliMessage):
        has_own_log = payload.agent_id is not None  # Builds that name a subagent also give it a file.
        origin = Origin(origin.session, origin.directory, subagent=payload.agent_id or "subagent")
        message = payload.event
    if payload is None:
        return []
    if message.type == "StatusUpdate" and payload.token_usage:
        counters = _counters(payload.token_usage)
        id = payload.message_id or ""
        key = identity("kimi", id) if id else identity("kimi", at.timestamp(), *counters)
        return [Sighting(key, at, origin, UNKNOWN_MODEL, *counters, id=id)]
    if has_own_log:
        return []
    if message.type == "ContentPart" and payload.text:
        return [_reply(payload.text, at, origin, state)]
    if message.type == "ToolCall" and payload.function:
        return [_call(str(payload.id), payload.function.name, at, origin, state)]
    if message.type == "ToolResult":
        failed = payload.return_value.is_error if payload.return_value else None
        return _result(payload.tool_call_id, at, failed, state)
    if message.type == "StepBegin":
        state.reply = ""
    return _prompt(payload.user_input, at, origin, state) if payload.user_input else []


def _code_records(row: _Row, time: float, origin: Origin, state: _State) -> list[Record]:
    if event := row.event:  # A `step.end` among these restates the step's usage.
        if event.type == "content.part" and event.part and event.part.text:
            return [_reply(event.part.text, from_milliseconds(time), origin, state)]
        if event.type == "tool.call" and event.tool_call_id:
            return [_call(event.tool_call_id, event.name or "", from_milliseconds(time), origin, state)]
        if event.type == "tool.result":
            failed = bool(event.result and event.result.is_error)
            return _result(event.tool_call_id, from_milliseconds(time), failed, state)
        if event.type in ("step.begin", "step.end"):
            state.reply = ""
    elif row.type == "turn.prompt":
        if row.input and (row.origin is None or row.origin.kind == "user"):
            return _prompt(row.input, from_milliseconds(time), origin, state)
    elif row.type in ("llm.request", "usage.record"):
        model = (row.model or "").removeprefix("kimi-code/")
        if model and not model.startswith("__"):  # `__kimi_env_model__` stands for what was requested.
            state.model = model
        if row.usage and row.type == "usage.record":  # Whatever its scope, it is one call.
            counters = _counters(row.usage)
            key, provider = identity("kimi", time, row.model, *counters), provider_of(state.model)
            return [Sighting(key, from_milliseconds(time), origin, state.model, *counters, provider=provider)]
    return []


def _counters(u: _CliUsage | _CodeUsage) -> tuple[int, int, int, int]:
    return u.input_other or 0, u.input_cache_read or 0, u.input_cache_creation or 0, u.output or 0


def _prompt(content: str | list[_Text], at: datetime, origin: Origin, state: _State) -> list[Record]:
    state.reply = ""
    length = len(content) if isinstance(content, str) else sum(len(part.text) for part in content)
    return [] if origin.subagent else [Message(f"{at.timestamp()} user", at, origin, "user", length)]


def _reply(text: str, at: datetime, origin: Origin, state: _State) -> Message:
    if not state.reply:
        state.reply, state.length = f"{at.timestamp()} {len(text)}", 0
    state.length += len(text)
    return Message(state.reply, at, origin, "assistant", state.length, state.model)


def _call(id: str, tool: str, at: datetime, origin: Origin, state: _State) -> ToolCall:
    name = state.waiting[id] = call_name(id, str(at.timestamp()))
    return ToolCall(name, at, origin, tool, state.model)


def _result(id: str | None, at: datetime, failed: bool | None, state: _State) -> list[Record]:
    name = state.waiting.pop(id or "", None)
    return [ToolResult(name, at, failed)] if name else []
