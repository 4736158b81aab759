"""Claude Code writes one JSON line per content block; the lines of a reply repeat its id and usage."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of, session_of, tier_of
from tokenbook.sources.times import Seconds, from_seconds
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE
from tokenbook.usage.readings import FIVE_HOURS, WEEK
from tokenbook.usage.records import (
    Count,
    Dollars,
    Message,
    Origin,
    Quota,
    Record,
    Sighting,
    Time,
    ToolCall,
    ToolResult,
    identity,
    withdrawal,
)

_SLASH_COMMAND_PLUMBING = ("<command-name>", "<command-message>", "<local-command-std")
_OLD_REFUSAL = "Claude AI usage limit reached|"


class _Lifetimes(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = 0


class _OutputDetails(Struct, gc=False):
    thinking_tokens: Count | None = 0


class _Usage(Struct, gc=False):
    input_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = 0
    cache_read_input_tokens: Count | None = 0
    cache_creation: _Lifetimes | None = None
    output_tokens: Count | None = 0
    service_tier: str | None = None
    output_tokens_details: _OutputDetails | None = None
    speed: str | None = None
    iterations: "list[_Usage] | None" = None
    type: str | None = None  # Of an iteration, as is `model`.
    model: str | None = None


class _Block(Struct, gc=False):
    id: str = ""
    name: str = ""
    text: str | None = ""
    tool_use_id: str = ""
    is_error: bool | None = False


class _Message(Struct, gc=False):
    model: str | None = None
    id: str | None = None
    content: str | list[_Block] | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Fork(Struct, gc=False, rename="camel"):
    message_uuid: str | None = None


class _Refusal(Struct, gc=False, rename="camel"):
    rate_limit_type: str | None = None
    resets_at: Seconds | None = None


class _Progress(Struct, gc=False):
    message: "_Row | str | None" = None
    agentId: str | None = None


class _Row(Struct, gc=False):
    isSidechain: bool | None = False
    cwd: str | None = None
    sessionId: str | None = None
    gitBranch: str | None = None
    message: _Message | None = None
    requestId: str | None = None
    type: str = ""
    data: _Progress | None = None
    uuid: str | None = None
    timestamp: Time | None = None
    agentId: str | None = None
    forkedFrom: _Fork | None = None
    isMeta: bool | None = False
    isCompactSummary: bool | None = False
    costUSD: Dollars | None = None
    quotaLimits: _Refusal | None = None


class _State(Struct):
    reply: str = ""  # The id of the last reply with usage, that usage, and whether the reply had ended.
    usage: _Usage | None = None
    ended: bool = False
    text_reply: str = ""  # The id of the last reply with text, and the length of that text so far.
    text_length: int = 0


def read(log: Log) -> Iterator[Record]:
    rows, state = log.follow(_Row, _State, kinds=("assistant", "user", "progress"))
    origin, place = Origin(), None
    held: Sighting | None = None  # The next line may be the same reply again, with more output.
    for row in rows:
        if (message := row.message) is None:
            if row.data is None or not isinstance(row.data.message, _Row):
                continue
            row = _nested_line(row, row.data.message, row.data.agentId)
            if (message := row.message) is None:
                continue
        usage, content, length = message.usage, message.content, 0
        if (at := row.timestamp) is None:
            if usage:
                log.reject(NO_TIME)
            continue
        if (here := (row.sessionId, row.cwd, row.gitBranch, row.agentId, row.isSidechain)) != place:
            origin, place = _origin(row, log), here

        if isinstance(content, list):
            for block in content:
                if block.tool_use_id:
                    yield ToolResult(block.tool_use_id, at, block.is_error is True)
                    content = None  # The line is no prompt.
                elif block.name and block.id:
                    yield ToolCall(block.id, at, origin, block.name, message.model or "")
                elif block.text:
                    length += len(block.text)
        elif content:
            length = len(content)
        if row.type == "user":
            if content and not origin.subagent and _is_typed(row, message):
                name = (row.forkedFrom and row.forkedFrom.message_uuid) or row.uuid
                yield Message(name or f"{at.isoformat()} {length}", at, origin, "user", length)
            continue
        if (model := message.model or UNKNOWN_MODEL) == "<synthetic>":
            yield from _refusal(row, message, at)
            continue
        reply = message.id or row.requestId or row.uuid or at.isoformat()
        if length:
            if reply == state.text_reply:
                length += state.text_length
            state.text_reply, state.text_length = reply, length
            yield Message(reply, at, origin, "assistant", length, model)
        if usage is None:
            continue

        before = state.usage if reply == state.reply else None
        is_repeat = before is not None and usage == before and held is not None and held.at <= at
        if not (is_repeat and _has_prompt(usage) and row.costUSD is None):
            if not (usage.input_tokens or _has_prompt(usage)):
                if not usage.output_tokens:
                    continue
                if before and (usage.input_tokens is None or not state.ended):
                    usage = _with_prompt_of(before, usage)
            elif before and not (before.input_tokens or _has_prompt(before)):
                yield withdrawal(_key(reply, before, row), at)  # A partial line, now completed.
            sighting = _sighting(_key(reply, usage, row), at, origin, model, usage, reply, row)
            if held is not None:
                if before and held.key == sighting.key and held.output < sighting.output and held.at < at:
                    sighting.at, sighting.origin, sighting.copy = held.at, held.origin, held.copy
                else:
                    yield held
            held, state.reply, state.usage = sighting, reply, usage
            if usage.iterations:
                yield from _advisor_calls(usage.iterations, sighting, at, row)
        state.ended = message.stop_reason is not None
    if held is not None:
        yield held


def _nested_line(progress: _Row, line: _Row, agent: str | None) -> _Row:
    """A progress line can hold a subagent's line, and outlive that subagent's own file."""
    line.sessionId, line.cwd, line.gitBranch = progress.sessionId, progress.cwd, progress.gitBranch
    line.timestamp, line.agentId, line.isSidechain = line.timestamp or progress.timestamp, agent, True
    return line


def _origin(row: _Row, log: Log) -> Origin:
    subagent = row.agentId or ("subagent" if row.isSidechain else "")
    return Origin(row.sessionId or session_of(log.path), row.cwd or "", row.gitBranch or "", subagent)


def _has_prompt(usage: _Usage) -> bool:
    """Whether the line gives the input-side counts. A partial one has zeros there, or a null."""
    cached = usage.cache_read_input_tokens or usage.cache_creation_input_tokens
    return bool(usage.input_tokens or (cached and usage.input_tokens is not None))


def _with_prompt_of(before: _Usage, usage: _Usage) -> _Usage:
    return replace(
        before, output_tokens=usage.output_tokens, output_tokens_details=usage.output_tokens_details
    )


def _key(reply: str, usage: _Usage, row: _Row) -> int:
    # A side question replays a reply under a new request id, and some gateways give every reply one
    # message id. The input-side counts tell replies apart in both cases, and are never revised.
    fresh, read, written = (
        usage.input_tokens,
        usage.cache_read_input_tokens,
        usage.cache_creation_input_tokens,
    )
    if fresh or _has_prompt(usage):
        return identity("claude", reply, fresh or 0, read or 0, written or 0)
    return identity("claude", reply, row.requestId)


def _sighting(
    key: int, at: datetime, origin: Origin, model: str, usage: _Usage, id: str, row: _Row
) -> Sighting:
    lifetimes, details = usage.cache_creation, usage.output_tokens_details
    sighting = Sighting(
        key,
        at,
        origin,
        model,
        usage.input_tokens or 0,
        usage.cache_read_input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
        usage.output_tokens or 0,
        0 if details is None else details.thinking_tokens or 0,
        0 if lifetimes is None else lifetimes.ephemeral_1h_input_tokens or 0,
        provider_of(model),
        "fast" if usage.speed == "fast" else tier_of(usage.service_tier),
        id,
    )
    if row.forkedFrom is not None:
        sighting.copy = True
    if row.costUSD:
        sighting.cost, sighting.logged = from_dollars(row.costUSD), AGENT_ESTIMATE
    return sighting


def _advisor_calls(iterations: list[_Usage], reply: Sighting, at: datetime, row: _Row) -> Iterator[Sighting]:
    """Only these iterations are left out of the reply's own counters."""
    for index, step in enumerate(iterations):
        if step.type == "advisor_message":
            key, model = identity("claude advisor", reply.key, index), step.model or UNKNOWN_MODEL
            yield _sighting(key, at, reply.origin, model, step, reply.id, replace(row, costUSD=None))


def _first_text(message: _Message) -> str:
    content = message.content or ""
    return content if isinstance(content, str) else content[0].text or ""


def _is_typed(line: _Row, message: _Message) -> bool:
    return not (
        line.isMeta or line.isCompactSummary or _first_text(message).startswith(_SLASH_COMMAND_PLUMBING)
    )


def _refusal(line: _Row, message: _Message, at: datetime) -> Iterator[Quota]:
    """Transcripts hold no running percentage, but a refusal says that a limit stood at 100."""
    seconds = _first_text(message).removeprefix(_OLD_REFUSAL)
    if line.quotaLimits and line.quotaLimits.resets_at:
        kind, resets = line.quotaLimits.rate_limit_type or "", line.quotaLimits.resets_at
    elif _first_text(message).startswith(_OLD_REFUSAL) and seconds.isdecimal() and len(seconds) <= 10:
        kind, resets = "five_hour", int(seconds)
    else:
        return
    minutes = FIVE_HOURS if kind == "five_hour" else WEEK if kind.startswith("seven_day") else 0
    limit = "claude" if kind in ("five_hour", "seven_day") else f"claude {kind.removeprefix('seven_day_')}"
    yield Quota(at, limit, minutes, 100.0, from_seconds(resets))
