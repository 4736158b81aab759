"""Codebuff rewrites one array per chat. A reply's usage can be in three places, in several spellings."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from msgspec import Raw, Struct

from tokenbook.sources.document import hint, load, usage_in
from tokenbook.sources.ids import call_name
from tokenbook.sources.locations.documents import codebuff_run_state
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.times import Milliseconds, from_milliseconds, from_seconds, in_utc
from tokenbook.usage.records import Count, Message, Origin, Record, Sighting, ToolCall, ToolResult, identity

_REPLIES = ("ai", "agent", "assistant")
_CHAT_ID = r"(\d{4}-\d\d-\d\d)T(\d\d)-(\d\d)-(\d\d(?:\.\d+)?Z)"

_Counters = tuple[int | None, int | None, int | None, int | None]  # Input, cache read and write, output.
_When = str | Milliseconds | None  # Often only a time of day.


class _Details(Struct, gc=False):
    cachedTokens: Count | None = None
    cached_tokens: Count | None = None


class _Usage(Struct, gc=False):
    model: str | None = None
    inputTokens: Count | None = None
    outputTokens: Count | None = None
    cacheReadInputTokens: Count | None = None
    cacheCreationInputTokens: Count | None = None
    cacheCreationTokens: Count | None = None
    cachedTokensCreated: Count | None = None
    promptTokens: Count | None = None
    completionTokens: Count | None = None
    promptTokensDetails: _Details | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation_tokens: Count | None = None
    cached_tokens_created: Count | None = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    prompt_tokens_details: _Details | None = None


class _Holder(Struct, gc=False):
    model: str | None = None
    usage: Raw = Raw()
    codebuff: "_Holder | None" = None

    def has_usage(self) -> bool:
        return bytes(self.usage) not in (b"", b"null") or bool(self.codebuff and self.codebuff.has_usage())


class _Step(Struct, gc=False, rename="camel"):
    role: str = ""
    provider_options: _Holder | None = None


class _Agent(Struct, gc=False, rename="camel"):
    message_history: list[_Step] | None = None


class _Files(Struct, gc=False, rename="camel"):
    project_root: str | None = None
    cwd: str | None = None


class _Session(Struct, gc=False, rename="camel"):
    main_agent_state: _Agent | None = None
    file_context: _Files | None = None


class _Run(Struct, gc=False, rename="camel"):
    session_state: _Session | None = None


class _Metadata(_Holder, gc=False, rename="camel"):
    run_state: _Run | None = None
    timestamp: _When = None


class _Block(Struct, gc=False, rename="camel"):
    type: str = ""
    content: str | None = None
    text_type: str | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    output: Raw = Raw()
    agent_type: str | None = None
    blocks: "list[_Block] | None" = None


class _Message(Struct, gc=False, rename="camel"):
    id: str | int | None = None
    variant: str | None = None
    role: str | None = None
    content: str | list[Raw] | None = None
    blocks: list[_Block] | None = None
    timestamp: _When = None
    created_at: _When = None
    metadata: _Metadata | None = None


def read(log: Log) -> Iterator[Record]:
    channel, _, project, _, chat, _ = names_in(log.path, 6)
    origin = Origin(f"{channel}/{project}/{chat}", _directory(log.path))
    if start := re.search(_CHAT_ID, chat):
        chat = "{}T{}:{}:{}".format(*start.groups())
    began = _time(chat) or from_seconds(os.stat(log.path).st_mtime)
    history: list[_Holder] = []
    for position, message in enumerate(load(log, list[_Message]) or ()):
        metadata = message.metadata or _Metadata()
        at = _time(message.timestamp) or _time(message.created_at) or _time(metadata.timestamp) or began
        name = f"{chat} {message.id or f'#{position}'} {message.timestamp}"
        length = len(message.content) if isinstance(message.content, str) else 0
        if (speaker := message.variant or message.role) == "user" and length:
            yield Message(name, at, origin, "user", length)
        if speaker not in _REPLIES:
            continue
        # A run state holds the whole chat so far. If it has not grown, its last step is an earlier reply's.
        earlier, steps = history, _steps(metadata)
        history = steps or earlier
        model, counters = _usage(log, [metadata, *(steps[-1:] if steps != earlier else ())])
        if any(counters):
            key, provider = identity("codebuff", name), provider_of(model)
            yield Sighting(key, at, origin, model, *counters, provider=provider, single=False)
        blocks = message.blocks or []
        texts = (b.content or "" for b in blocks if b.type == "text" and b.text_type != "reasoning")
        if length := length or sum(map(len, texts)):
            yield Message(name, at, origin, "assistant", length, model)
        yield from _calls(blocks, name, at, origin, model)


def _directory(path: str) -> str:
    run = hint(codebuff_run_state(path)[0], _Run)
    files = run.session_state.file_context if run and run.session_state else None
    return (files.project_root or files.cwd or "") if files else ""


def _time(logged: str | float | None) -> datetime | None:
    if isinstance(logged, float):
        return from_milliseconds(logged)
    if logged:
        with suppress(ValueError):
            return in_utc(datetime.fromisoformat(logged))
    return None


def _steps(metadata: _Metadata) -> list[_Holder]:
    session = metadata.run_state.session_state if metadata.run_state else None
    agent = session.main_agent_state if session else None
    return [
        options
        for step in (agent and agent.message_history) or ()
        if step.role == "assistant" and (options := step.provider_options) and options.has_usage()
    ]


def _usage(log: Log, places: list[_Holder]) -> tuple[str, tuple[int, int, int, int]]:
    """The first place that has a value gives it."""
    model = input = read = written = output = None
    for holder in (one for place in places for one in (place, place.codebuff) if one):
        usage = usage_in(holder.usage, _Usage, log.reject)
        model = model or holder.model or (usage.model if usage else None)
        if usage:
            input, read, written, output = map(_first, (input, read, written, output), _counters(usage))
    return model or UNKNOWN_MODEL, (input or 0, read or 0, written or 0, output or 0)


def _counters(u: _Usage) -> _Counters:
    details = u.promptTokensDetails or u.prompt_tokens_details
    cached = _first(details.cachedTokens, details.cached_tokens) if details else None
    input = _first(u.inputTokens, u.input_tokens)
    if input is None and (prompt := _first(u.promptTokens, u.prompt_tokens)) is not None:
        input = max(0, prompt - (cached or 0))  # In OpenAI's spelling the prompt includes them.
    written = _first(
        u.cacheCreationInputTokens, u.cache_creation_input_tokens, u.cacheCreationTokens,
        u.cache_creation_tokens, u.cachedTokensCreated, u.cached_tokens_created,
    )  # fmt: skip
    output = _first(u.outputTokens, u.output_tokens, u.completionTokens, u.completion_tokens)
    return input, _first(u.cacheReadInputTokens, u.cache_read_input_tokens, cached), written, output


def _first(*counts: int | None) -> int | None:
    for count in counts:
        if count is not None:
            return count
    return None


def _calls(blocks: list[_Block], reply: str, at: datetime, origin: Origin, model: str) -> Iterator[Record]:
    for block in blocks:
        if block.tool_call_id and block.tool_name:
            call = call_name(block.tool_call_id, reply)
            yield ToolCall(call, at, origin, block.tool_name, model)
            if len(block.output):
                yield ToolResult(call, at)
        elif block.blocks:
            spawned = Origin(origin.session, origin.directory, subagent=block.agent_type or "subagent")
            yield from _calls(block.blocks, reply, at, spawned, UNKNOWN_MODEL)
