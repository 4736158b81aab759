"""Claude Code writes one JSON line per content block; the lines of a reply repeat its id and usage."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of, session_of, tier_of
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE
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
    type: str = ""
    id: str = ""
    name: str = ""
    text: str = ""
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
    resets_at: Annotated[float, Meta(ge=0, le=2**33)] | None = None


class _Progress(Struct, gc=False, rename="camel"):
    message: "_Row | str | None" = None
    agent_id: str | None = None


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
    reply: str = ""  # The id of the last reply with usage, its input-side counts, and whether it had ended.
    prompt: tuple[int, int, int] = (0, 0, 0)
    ended: bool = False
    text_reply: str = ""  # The id of the last reply with text, and the length of that text so far.
    text_length: int = 0


def read(log: Log) -> Iterator[Record]:
    rows, state = log.follow(_Row, _State, kinds=("assistant", "user", "progress"))
    unnamed_session = session_of(log.path)
    held: Sighting | None = None  # The next line may be the same reply again, with more output.
    for row in rows:
        line, subagent = row, row.agentId
        if (message := row.message) is None:
            # A progress line can nest a subagent's line, and outlive that subagent's own file.
            if (data := row.data) is None or not isinstance(data.message, _Row):
                continue
            line, subagent = data.message, data.agent_id or "subagent"
            if (message := line.message) is None:
                continue
        if (at := line.timestamp or row.timestamp) is None:
            if message.usage:
                log.reject(NO_TIME)
            continue
        subagent = subagent or ("subagent" if row.isSidechain else "")
        origin = Origin(row.sessionId or unnamed_session, row.cwd or "", row.gitBranch or "", subagent)
        content = message.content or ()
        length, answers_tool = 0, False
        if isinstance(content, str):
            length = len(content)
        else:
            for block in content:
                if block.tool_use_id:
                    answers_tool = True
                    yield ToolResult(block.tool_use_id, at, bool(block.is_error))
                elif block.name and block.id:
                    yield ToolCall(block.id, at, origin, block.name, message.model or "")
                else:
                    length += len(block.text)

        if line.type == "user":
            if content and not (answers_tool or subagent) and _is_typed(line, message):
                name = (line.forkedFrom and line.forkedFrom.message_uuid) or line.uuid
                yield Message(name or f"{at.isoformat()} {length}", at, origin, "user", length)
            continue
        if (model := message.model or UNKNOWN_MODEL) == "<synthetic>":
            yield from _refusal(line, message, at)
            continue
        reply = message.id or line.requestId or line.uuid or at.isoformat()
        if length:
            state.text_length = length + (state.text_length if reply == state.text_reply else 0)
            state.text_reply = reply
            yield Message(reply, at, origin, "assistant", state.text_length, model)
        if (usage := message.usage) is None:
            continue

        prompt = (
            usage.input_tokens or 0,
            usage.cache_read_input_tokens or 0,
            usage.cache_creation_input_tokens or 0,
        )
        if prompt == (0, 0, 0):
            if not usage.output_tokens:
                continue
            if reply == state.reply and not state.ended:
                prompt = state.prompt
        elif reply == state.reply and state.prompt == (0, 0, 0):
            yield withdrawal(_key(reply, state.prompt, line), at)  # A partial line, now completed.
        state.reply, state.prompt, state.ended = reply, prompt, message.stop_reason is not None

        sighting = _sighting(_key(reply, prompt, line), at, origin, model, prompt, usage, reply, row)
        if line.costUSD:
            sighting.cost, sighting.logged = from_dollars(line.costUSD), AGENT_ESTIMATE
        if held is not None:
            if held.key == sighting.key and held.output < sighting.output and held.at < at:
                sighting.at, sighting.origin, sighting.copy = held.at, held.origin, held.copy
            else:
                yield held
        held = sighting
        if usage.iterations:
            yield from _advisor_calls(usage.iterations, sighting, row)
    if held is not None:
        yield held


def _key(reply: str, prompt: tuple[int, int, int], line: _Row) -> int:
    # A side question replays a reply under a new request id, and some gateways give every reply one
    # message id. The input-side counts tell replies apart in both cases, and are never revised.
    request = "" if any(prompt) else line.requestId or ""
    return identity(f"claude {reply} {prompt[0]} {prompt[1]} {prompt[2]} {request}")


def _sighting(
    key: int,
    at: datetime,
    origin: Origin,
    model: str,
    prompt: tuple[int, int, int],
    usage: _Usage,
    id: str,
    row: _Row,
) -> Sighting:
    lifetimes, details = usage.cache_creation, usage.output_tokens_details
    return Sighting(
        key,
        at,
        origin,
        model,
        *prompt,
        usage.output_tokens or 0,
        (details.thinking_tokens or 0) if details else 0,
        (lifetimes.ephemeral_1h_input_tokens or 0) if lifetimes else 0,
        provider_of(model),
        "fast" if usage.speed == "fast" else tier_of(usage.service_tier),
        id,
        copy=row.forkedFrom is not None,
    )


def _advisor_calls(iterations: list[_Usage], reply: Sighting, row: _Row) -> Iterator[Sighting]:
    """Only these iterations are left out of the reply's own counters."""
    for index, step in enumerate(iterations):
        if step.type == "advisor_message":
            key = identity(f"claude advisor {reply.key} {index}")
            prompt = (
                step.input_tokens or 0,
                step.cache_read_input_tokens or 0,
                step.cache_creation_input_tokens or 0,
            )
            model = step.model or UNKNOWN_MODEL
            yield _sighting(key, row.timestamp or reply.at, reply.origin, model, prompt, step, reply.id, row)


def _first_text(message: _Message) -> str:
    content = message.content or ""
    return content if isinstance(content, str) else content[0].text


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
    minutes = 300 if kind == "five_hour" else 10080 if kind.startswith("seven_day") else 0
    limit = "claude" if kind in ("five_hour", "seven_day") else f"claude {kind.removeprefix('seven_day_')}"
    yield Quota(at, limit, minutes, 100.0, datetime.fromtimestamp(resets, UTC))
