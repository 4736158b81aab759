"""A transcript has one JSON line per content block; the lines of a reply repeat its id and usage."""

import re
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from functools import cache, partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tokenbook.sources import anthropic_usage
from tokenbook.sources.agents.claude.lines import Body, Row, ToolOutcome, Usage, origin_of, sighting_of
from tokenbook.sources.agents.claude.pull_requests import Link, pull_request
from tokenbook.sources.anthropic_usage import Refusal, charges
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME, Lines
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.remainder import aside
from tokenbook.sources.times import from_seconds
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE
from tokenbook.usage.readings import FIVE_HOURS, WEEK
from tokenbook.usage.records import (
    Message,
    Origin,
    Quota,
    Record,
    Sighting,
    ToolCall,
    ToolResult,
    identity,
    withdrawal,
)

_KINDS = ("assistant", "user", "progress", "cost-state")
_TOOLS_THAT_CALL_MODELS = frozenset({"Agent", "Task", "WebSearch"})
_INTERRUPTED = "[Request interrupted by user"
_NOT_TYPED = (
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    _INTERRUPTED,
)
_OLD_REFUSAL = "Claude AI usage limit reached|"
_UNIQUE_ID = re.compile(r"(?=.*[1-9]).{16}")
_OPEN_REQUESTS = 16
_MOST_LINKS = 1000


class Total(NamedTuple):
    """A `cost-state` line, and how far the trail had come."""

    row: Row
    origin: Origin
    times: int
    turns: int
    requests: int


class Trail(Struct):
    """What one read of a transcript passed, for working out what the session's other files add."""

    is_whole: bool = True  # The read began at the first line.
    marks_originals: bool = False  # Its build writes `api-request` lines, and records its compactions.
    reaches_out: bool = False  # It met a total or a subagent's report, or a reply that a total holds.
    times: list[datetime] = []
    turns: list[datetime] = []  # When a prompt or a command came.
    requests: list[Sighting] = []
    totals: list[Total] = []
    reports: list[tuple[datetime, ToolOutcome]] = []  # Of subagents.
    compactions: list[datetime] = []
    recoveries: list[datetime] = []  # Where a run took over from one that ended in mid-turn.
    links: list[Link] = []  # With those of earlier reads.
    has_new_link: bool = False


class _AnyUsage(Struct):
    usage: dict[str, object] | None = None


class _AnyReply(Struct):
    uuid: str | None = None
    message: _AnyUsage | None = None


class _State(Struct):
    begun: bool = False
    run_ended: bool = False  # After Ctrl-C, a run's last reply is written after its total.
    origin: Origin = Origin()
    model: str = UNKNOWN_MODEL
    reply: str = ""  # The id of the last reply with usage, that usage, and whether the reply had ended.
    usage: Usage | None = None
    ended: bool = False
    first_line: str = ""  # Tells that reply from others, if its id does not.
    handovers: dict[str, list[Refusal]] = {}  # By the id of a reply that fell back to another model.
    text_reply: str = ""  # The id of the last reply with text, and the length of that text so far.
    text_length: int = 0
    prompt: Message | None = None  # The last one, until it is answered.
    sent: list[str] = []  # The ids of the last `api-request` lines, which a fork does not copy.
    awaited: set[str] = set()  # Calls of the tools that call models.
    links: list[Link] = []  # The first to each pull request: Claude Code repeats them.


def read(log: Log, trail: Trail) -> Iterator[Record]:
    rows, state = log.follow(Row, _State, _KINDS)
    trail.is_whole, state.begun = not state.begun, True
    trail.links = state.links
    origin, place, times = state.origin, None, trail.times
    with_other_counters = cache(partial(_lines_with_other_counters, log.path))
    held: Sighting | None = None  # The next line may be the same reply again, with more output.
    for row in rows:
        if is_nested := (message := row.message) is None:
            if row.data is None or not isinstance(row.data.message, Row):
                if row.timestamp is not None:
                    times.append(row.timestamp)
                if row.type in ("api-request", "cost-state", "pr-link"):
                    _note(row, origin, state, trail)
                continue
            row = _nested_line(row, row.data.message, row.data.agentId)
            message = row.message
        if message is None:
            continue
        usage, content, length = message.usage, message.content, 0
        if (at := row.timestamp) is None:
            if usage:
                log.reject(NO_TIME)
            continue
        times.append(at)
        if (here := (row.sessionId, row.cwd, row.gitBranch, row.agentId, row.isSidechain)) != place:
            state.origin = origin = origin_of(row, log.path)
            place = here
        is_copy, standing = row.forkedFrom is not None, 0
        if row.requestRef is not None:
            trail.marks_originals = True
            is_copy = row.requestRef not in state.sent
            if not is_copy:
                standing = 1  # A fork copies lines with their times and no mark.
                if state.prompt:
                    yield replace(state.prompt, standing=1)
            state.prompt = None

        if isinstance(content, list):
            for block in content:
                if block.tool_use_id:
                    yield ToolResult(block.tool_use_id, at, block.is_error is True)
                    content = None  # The line is no prompt.
                    if block.tool_use_id in state.awaited:
                        yield from _outcome(row, block.tool_use_id, at, state, trail)
                elif block.name and block.id:
                    yield ToolCall(block.id, at, origin, block.name, message.model or "", standing)
                    if block.name in _TOOLS_THAT_CALL_MODELS:
                        state.awaited.add(block.id)
                elif block.text:
                    length += len(block.text)
                elif block.trigger:
                    state.handovers.setdefault(message.id or "", []).append(block.trigger)
        elif content:
            length = len(content)
        if row.type == "user":
            if content and not (origin.subagent or _first_text(message).startswith(_INTERRUPTED)):
                trail.turns.append(at)
                state.run_ended = False
            if row.isCompactSummary:
                trail.compactions.append(at)
            elif content and not origin.subagent and _is_typed(row, message):
                name = _line_name(row) or f"{at.isoformat()} {length}"
                state.prompt, state.first_line = Message(name, at, origin, "user", length), ""
                yield state.prompt
            continue
        if (model := message.model or UNKNOWN_MODEL) == "<synthetic>":
            if not row.isApiErrorMessage:
                trail.recoveries.append(at)
            yield from _limit_hit(row, message, at)
            continue
        name = reply = message.id or row.requestId or row.uuid or at.isoformat()
        before = state.usage if reply == state.reply else None
        first_line = ""
        # Some relays give every reply one id, and a job can send the same prompt every night.
        if row.requestId is None and message.id and not is_nested and not _UNIQUE_ID.match(reply):
            if not (state.first_line and before and _may_be_one_reply(before, usage)):
                state.first_line, before = _line_name(row) or at.isoformat(), None
            name = first_line = state.first_line
        if length:
            if name == state.text_reply:
                length += state.text_length
            state.text_reply, state.text_length = name, length
            yield Message(name, at, origin, "assistant", length, model, standing)
        if usage is None:
            continue

        is_refusal = message.stop_reason == "refusal"
        has_prompt = usage.input_tokens or _has_prompt(usage)
        is_repeat = before is not None and usage == before and held is not None and held.at <= at
        if not (is_repeat and has_prompt and row.costUSD is None) or is_refusal or reply in state.handovers:
            if not has_prompt:
                if not usage.output_tokens:
                    if usage.output_tokens is None and row.uuid in with_other_counters():
                        log.reject(NO_KNOWN_COUNTER)
                    continue
                if before and (usage.input_tokens is None or not state.ended):
                    usage = _with_prompt_of(before, usage)
            elif before and not _has_prompt(before):
                yield withdrawal(_key(reply, before, row), at)  # A partial line, now completed.
            key = _key(reply, usage, row)
            if first_line and _has_prompt(usage):
                yield withdrawal(key, at)  # As a progress line has it, or an earlier release stored it.
                key = identity("claude relay", key, first_line)
            sighting = sighting_of(key, at, origin, model, usage, reply)
            if is_copy or standing:
                sighting.copy, sighting.standing = is_copy, standing
            if row.costUSD:
                sighting.cost, sighting.logged = from_dollars(row.costUSD), AGENT_ESTIMATE
            steps = usage.iterations
            if is_refusal or (steps and (len(steps) > 1 or steps[0].type != "message")):
                sighting, *apart = _as_billed(sighting, usage, row, message, state.handovers.get(reply, []))
                trail.requests += apart
                yield from apart
            if held is not None:
                if before and held.key == key and held.output < sighting.output and held.at < at:
                    sighting.at, sighting.origin, sighting.copy = held.at, held.origin, held.copy
                    sighting.standing = held.standing
                else:
                    yield held
            trail.requests.append(sighting)
            if state.run_ended:
                trail.reaches_out = True
            held, state.reply, state.usage, state.model = sighting, reply, usage, model
        state.ended = message.stop_reason is not None
    if held is not None:
        yield held


def trail_of(path: str) -> Trail:
    deque(read(Log(path), trail := Trail()), maxlen=0)
    return trail


def _lines_with_other_counters(path: str) -> set[str | None]:
    """A second look, since the first sees only the names that we know and cannot tell these from `{}`."""
    return {
        row.uuid
        for row in Log(path).rows(_AnyReply)
        for name, value in ((row.message and row.message.usage) or {}).items()
        if name not in Usage.__struct_fields__ and isinstance(value, int) and value > 0
    }


def _note(row: Row, origin: Origin, state: _State, trail: Trail) -> None:
    if row.type == "api-request" and row.id:
        state.sent = [*state.sent[-_OPEN_REQUESTS:], row.id]
    elif (pr := pull_request(row)) and all(link.pr != pr for link in state.links):
        if row.timestamp and len(state.links) < _MOST_LINKS:
            state.links.append(Link(pr, row.timestamp, origin.branch))
            trail.has_new_link = True
    elif row.modelUsage is not None:
        trail.totals.append(Total(row, origin, len(trail.times), len(trail.turns), len(trail.requests)))
        state.run_ended = trail.reaches_out = True


def _outcome(row: Row, call: str, at: datetime, state: _State, trail: Trail) -> Iterator[Sighting]:
    state.awaited.remove(call)
    # A call that failed has a text here.
    for outcome in Lines(ToolOutcome, None, lambda _: None).decode(bytes(row.toolUseResult)):
        if outcome.agentId:
            trail.reports.append((at, outcome))
            trail.reaches_out = True
        elif outcome.searchCount:
            searches = Sighting(identity("claude search", call), at, aside(state.origin), state.model)
            searches.provider, searches.web_searches = provider_of(state.model), outcome.searchCount
            trail.requests.append(searches)
            yield searches


def _nested_line(progress: Row, line: Row, agent: str | None) -> Row:
    """A progress line can hold a subagent's line, and outlive that subagent's own file."""
    line.sessionId, line.cwd, line.gitBranch = progress.sessionId, progress.cwd, progress.gitBranch
    line.timestamp, line.agentId, line.isSidechain = line.timestamp or progress.timestamp, agent, True
    line.requestRef = None
    return line


def _line_name(row: Row) -> str | None:
    return (row.forkedFrom and row.forkedFrom.message_uuid) or row.uuid


def _has_prompt(usage: anthropic_usage.Usage) -> bool:
    """Whether the line gives the input-side counts. A partial one has zeros there, or a null."""
    cached = usage.cache_read_input_tokens or usage.cache_creation_input_tokens
    return bool(usage.input_tokens or (cached and usage.input_tokens is not None))


def prompt_counts(usage: anthropic_usage.Usage) -> tuple[int, int, int]:
    return usage.input_tokens or 0, usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0


def _may_be_one_reply(before: Usage, usage: Usage | None) -> bool:
    if usage is None or not (_has_prompt(before) and _has_prompt(usage)):
        return True
    return prompt_counts(before) == prompt_counts(usage)


def _with_prompt_of(before: Usage, usage: Usage) -> Usage:
    return replace(
        before, output_tokens=usage.output_tokens, output_tokens_details=usage.output_tokens_details
    )


def _key(reply: str, usage: anthropic_usage.Usage, row: Row) -> int:
    # A side question replays a reply under a new request id, and some gateways give every reply one
    # message id. The input-side counts tell replies apart in both cases, and are never revised.
    if usage.input_tokens or _has_prompt(usage):
        read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        return identity("claude", reply, usage.input_tokens or 0, read, written)
    return identity("claude", reply, row.requestId)


def _as_billed(
    reply: Sighting, usage: Usage, row: Row, body: Body, handovers: list[Refusal]
) -> list[Sighting]:
    """The reply, which is withdrawn if it was refused for free, and then what is billed beside it."""
    refusal = (body.stop_details or Refusal()) if body.stop_reason == "refusal" else None
    billed = [withdrawal(reply.key, reply.at)]
    for step, model, part in charges(usage, reply.model, refusal, handovers):
        if step is None:
            hour = (part.cache_creation and part.cache_creation.ephemeral_1h_input_tokens) or 0
            billed[0] = replace(reply, model=model or reply.model, cache_write_1h=hour)
            continue
        key = identity("claude advisor", reply.key, step)
        if part.type == "message" and prompt_counts(part) != prompt_counts(usage):
            key = _key(reply.id, part, row)  # The lines that a declined attempt left have this one.
        billed.append(sighting_of(key, reply.at, reply.origin, model or UNKNOWN_MODEL, part, reply.id))
        billed[-1].copy, billed[-1].standing = reply.copy, reply.standing
    return billed


def _first_text(message: Body) -> str:
    content = message.content or ""
    return content if isinstance(content, str) else content[0].text or ""


def _is_typed(line: Row, message: Body) -> bool:
    return not (line.isMeta or line.promptSource == "system" or _first_text(message).startswith(_NOT_TYPED))


def _limit_hit(line: Row, message: Body, at: datetime) -> Iterator[Quota]:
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
