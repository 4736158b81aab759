"""Kimi CLI and its successor Kimi Code each write a `wire.jsonl`, and a fork copies its lines unchanged."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from tokenbook.sources.document import hint
from tokenbook.sources.handover import handed_over
from tokenbook.sources.ids import call_name
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.locations.layouts import SEP, above, names_in
from tokenbook.sources.locations.transcripts import kimi_directory, kimi_state
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.remainder import aside
from tokenbook.sources.times import Milliseconds, Seconds, from_milliseconds, from_seconds
from tokenbook.usage.fields import SIDE_CALLS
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

_UNTYPED = str(None)  # The lines of Kimi CLI have no `type` of their own.
_KINDS = ("usage.record", "llm.request", "turn.prompt", "context.append_loop_event", _UNTYPED)
_SIDE_SCOPES = ("session", "prediction")
_MOST_UNNAMED = 16  # Some builds never name a model.


class _Text(Struct, gc=False):
    text: str = ""  # Thoughts are under another name.


class _CliUsage(Struct, gc=False):
    input_other: Count | None = None
    output: Count | None = None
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
    input_other: Count | None = None
    output: Count | None = None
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
    model: str | None = None
    provider: str | None = None  # The user's name for it.


class _Author(Struct, gc=False):
    kind: str = "user"


class _Row(Struct, gc=False):
    timestamp: Seconds | None = None  # Kimi CLI has this and `message`; Kimi Code has the rest.
    message: _CliMessage | None = None
    type: str = ""
    event: _CodeEvent | None = None
    model: str | None = None
    model_alias: str | None = field(default=None, name="modelAlias")
    usage: _CodeUsage | None = None
    usage_scope: str | None = field(default=None, name="usageScope")
    input: str | list[_Text] | None = None
    origin: _Author | None = None
    time: Milliseconds | None = None


class _Session(Struct, rename="camel"):
    cwd: str | None = None
    work_dir: str | None = None
    forked_from: str | None = None
    created_at: Milliseconds | Time | None = None


class _State(Struct):
    model: str = UNKNOWN_MODEL
    reply: str = ""  # The name of this step's reply, and its length so far.
    length: int = 0
    # The names of calls without a result, by the provider's id, which can recur.
    waiting: dict[str, str] = {}
    aliases: dict[str, tuple[str, str]] = {}  # The model and provider that each last stood for.
    unnamed: list[tuple[str, Sighting]] = []  # Requests that wait for a `step.end`, with their aliases.


def read(log: Log) -> Iterator[Record]:
    own = next((hint(sidecar, _Session) for sidecar in kimi_state(log.path)), None) or _Session()
    records, forks = _records(log, _origin(log.path, own)), _forks(log.path, own)
    return (_with_its_maker(record, forks) for record in records) if forks else records


def _forks(path: str, session: _Session | None) -> dict[str, datetime]:
    """The sessions that this one descends from, the nearest first, and when each was forked."""
    forks: dict[str, datetime] = {}
    while session and (parent := session.forked_from) and parent not in forks and (at := session.created_at):
        forks[parent] = at if isinstance(at, datetime) else from_milliseconds(at)
        session = hint(f"{above(path, 4)}{parent}{SEP}state.json", _Session)
    return forks


def _with_its_maker(record: Record, forks: dict[str, datetime]) -> Record:
    maker = next((parent for parent, at in reversed(forks.items()) if record.at < at), None)
    return handed_over(record, maker) if maker else record


def _records(log: Log, origin: Origin) -> Iterator[Record]:
    rows, state = log.follow(_Row, _State, _KINDS)
    for row in rows:
        if (message := row.message) and message.payload:
            if row.timestamp is not None:
                yield from _cli_records(message, from_seconds(row.timestamp), origin, state, log)
            elif message.payload.token_usage:
                log.reject(NO_TIME)
        elif row.time is not None:
            yield from _code_records(row, row.time, origin, state, log)
        elif row.type == "usage.record":
            log.reject(NO_TIME)


def _origin(path: str, own: _Session) -> Origin:
    session, agents, folder, _ = names_in(path, 4)
    directory = own.cwd or own.work_dir or kimi_directory(path)
    if agents in ("agents", "subagents"):
        return Origin(session, directory, subagent="" if folder == "main" else folder)
    return Origin(folder, directory)


def _cli_records(message: _CliMessage, at: datetime, origin: Origin, state: _State, log: Log) -> list[Record]:
    has_own_log = False
    while (payload := message.payload) and isinstance(payload.event, _CliMessage):
        has_own_log = payload.agent_id is not None  # Builds that name a subagent also give it a file.
        origin = Origin(origin.session, origin.directory, subagent=payload.agent_id or "subagent")
        message = payload.event
    if payload is None:
        return []
    if message.type == "StatusUpdate" and payload.token_usage:
        counters = _counters(payload.token_usage, log)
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


def _code_records(row: _Row, time: float, origin: Origin, state: _State, log: Log) -> list[Record]:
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
            if event.model and state.unnamed:
                return _named(event.model, event.provider or "", state)
    elif row.type == "turn.prompt":
        if row.input and (row.origin is None or row.origin.kind == "user"):
            return _prompt(row.input, from_milliseconds(time), origin, state)
    elif row.type in ("llm.request", "usage.record"):
        alias = row.model or ""
        model = alias.removeprefix("kimi-code/")
        if model and row.model_alias:
            state.aliases[row.model_alias] = model, provider_of(model)
        if not model or model.startswith("__"):  # `__kimi_env_model__` stands for what was requested.
            model = state.model
        state.model, provider = state.aliases.get(alias) or (model, provider_of(model))
        if row.usage and row.type == "usage.record":  # Whatever its scope, it is one call.
            counters, is_aside = _counters(row.usage, log), row.usage_scope in _SIDE_SCOPES
            key, origin = identity("kimi", time, row.model, *counters), aside(origin) if is_aside else origin
            request = Sighting(
                key, from_milliseconds(time), origin, state.model, *counters, provider=provider
            )
            if not (is_aside and alias in state.aliases):
                state.unnamed.append((alias, request))
                del state.unnamed[:-_MOST_UNNAMED]
            return [request]
    return []


def _named(model: str, provider: str, state: _State) -> list[Record]:
    """A record names the user's alias. The end of its step says which model that is."""
    steps = [alias for alias, request in state.unnamed if request.origin.subagent != SIDE_CALLS]
    if not steps:
        return []
    if not provider or provider.startswith("managed:"):
        provider = provider_of(model)
    state.model, state.aliases[steps[-1]] = model, (model, provider)
    named = [request for alias, request in state.unnamed if alias == steps[-1]]
    state.unnamed = [waiting for waiting in state.unnamed if waiting[0] != steps[-1]]
    return [
        replace(request, model=model, provider=provider, revision=1)
        for request in named
        if (request.model, request.provider) != (model, provider)
    ]


def _counters(u: _CliUsage | _CodeUsage, log: Log) -> tuple[int, int, int, int]:
    if u.input_other is None and u.output is None and not (u.input_cache_read or u.input_cache_creation):
        log.reject(NO_KNOWN_COUNTER)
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
