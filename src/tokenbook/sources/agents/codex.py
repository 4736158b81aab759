"""Codex logs each request with running totals; a fork starts with a re-dated copy of its parent."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from tokenbook.sources.agents.codex_lines import (
    Git,
    Info,
    Item,
    Limits,
    McpResult,
    Payload,
    Row,
    Starter,
    Subagent,
    Usage,
)
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME, Lines
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, repository_of, session_of, tier_of
from tokenbook.sources.times import from_seconds
from tokenbook.usage.records import (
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

_KINDS = ("session_meta", "turn_context", "event_msg", "response_item", "token_usage_record")
_CALLS = frozenset(
    {"function_call", "custom_tool_call", "local_shell_call", "web_search_call", "tool_search_call"}
)
_OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
_ROLES = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
}
_OUTCOMES = {  # The tool behind each item or event that tells how a call ended.
    "CommandExecution": "exec_command",
    "exec_command_end": "exec_command",
    "FileChange": "apply_patch",
    "patch_apply_end": "apply_patch",
    "McpToolCall": "",
    "mcp_tool_call_end": "",
}
_INSIDE_SCRIPT = "exec-"  # Starts the id of a call that an `exec` script made. Only its end is logged.
_COPY_BURST_GAP = timedelta(seconds=1)
_NO_COUNTER = Usage()


class _State(Struct):
    origin: Origin | None = None
    root: str = ""  # The thread at the start of this one's line of forks.
    turn: str = ""
    model: str = UNKNOWN_MODEL
    provider: str = "openai"
    tier: str = ""
    totals: Usage | None = None
    has_records: bool = False
    recorded: list[tuple[int, int]] = []  # The input and output of records that no line has restated yet.
    turn_model: str = ""  # That of the last `turn_context`.
    last_record: Sighting | None = None
    limits: Limits | None = None
    copying_at: Time | None = None  # The time of the last line, while the opening copy lasts.
    own_from_ordinal: int = 0
    mirrored: bool = False  # OpenClaw runs this thread, and repeats the end of each turn in its own log.
    unnamed: int = 0  # Messages and calls without an id in this turn.


def read(log: Log) -> Iterator[Record]:
    rows, state = log.follow(Row, _State, _KINDS)
    origin = state.origin or Origin(session_of(log.path))
    for row in rows:
        if (payload := row.payload) is None:
            continue
        if (at := row.timestamp) is None:
            if payload.info or payload.usage:
                log.reject(NO_TIME)
            continue
        if state.copying_at:
            state.copying_at = at if at - state.copying_at < _COPY_BURST_GAP else None
        inherited = row.ordinal is not None and row.ordinal < state.own_from_ordinal
        kind = payload.type or row.type

        if kind == "token_count":
            if payload.info and payload.info.last_token_usage == _NO_COUNTER:
                log.reject(NO_KNOWN_COUNTER)
            if payload.info and (request := _counted(payload.info, state, at, origin)) and not inherited:
                yield request
            # A copy's readings are old ones under a new time.
            if (
                (limits := payload.rate_limits)
                and limits != state.limits
                and not (inherited or state.copying_at)
            ):
                state.limits = limits
                yield from _readings(limits, at)
        elif kind == "reasoning":
            continue
        elif kind == "session_meta":
            origin = state.origin = _enter_thread(payload, state, at, origin)
            state.mirrored |= payload.originator == "openclaw" or "codex-home" in log.path
        elif kind in ("turn_context", "task_started"):
            if payload.turn_id and payload.turn_id != state.turn:
                state.turn, state.unnamed = payload.turn_id, 0
                if state.mirrored:
                    yield withdrawal(mirror_key(origin.session, state.turn), at)
            if payload.model:
                state.model = state.turn_model = payload.model
                state.last_record = None
            if payload.cwd and payload.cwd != origin.directory:
                origin = state.origin = replace(origin, directory=payload.cwd)
        elif settings := payload.thread_settings:
            state.model = settings.model or state.model
            if settings.service_tier != "":
                state.tier = tier_of(settings.service_tier)
        elif inherited:
            continue
        elif kind in _CALLS:
            name = payload.name or kind.removesuffix("_call")
            if payload.namespace and payload.namespace.startswith("mcp__"):
                name = _mcp_name(payload.namespace.removeprefix("mcp__"), name)
            call = payload.call_id or payload.id or _position(state, origin)
            yield ToolCall(call, at, origin, name, state.model)
            if kind == "web_search_call":  # The provider runs it, so no output follows.
                yield ToolResult(call, at)
        elif kind in _OUTPUTS:
            if payload.call_id:
                yield ToolResult(payload.call_id, at)
        elif kind == "token_usage_record":
            if usage := payload.usage:
                if not (usage.input_tokens or usage.output_tokens) and usage.total_tokens != 0:
                    log.reject(NO_KNOWN_COUNTER)
                state.has_records = True
                state.recorded.append((usage.input_tokens, usage.output_tokens))
                key = identity("codex", payload.response_id or _position(state, origin))
                state.last_record = _sighting(key, usage, state, at, origin, payload.response_id or "")
                yield state.last_record
        elif kind == "compacted":
            # After a change of model the old one compacts the thread, though the record names the new one.
            if (last := state.last_record) and state.turn_model not in ("", last.model):
                yield replace(last, model=state.turn_model, revision=1)
        else:
            yield from _message_or_outcome(kind, payload, state, at, origin)


def mirror_key(thread: str, turn: str) -> int:
    return identity("codex mirror", thread, turn)


def _enter_thread(meta: Payload, state: _State, at: datetime, origin: Origin) -> Origin:
    subagent = meta.source.subagent if isinstance(meta.source, Starter) else None
    spawn = subagent.thread_spawn if isinstance(subagent, Subagent) else None
    parent = (spawn and spawn.parent_thread_id) or meta.parent_thread_id
    thread = meta.id or origin.session
    is_own = not state.root
    state.root = meta.forked_from_id or thread
    if not is_own:  # Part of the copy. A subagent's subagent belongs to the session above both.
        if origin.subagent and parent and thread == origin.session:
            return replace(origin, session=parent)
        return origin

    state.provider = meta.model_provider or state.provider
    if (meta.forked_from_id or spawn) and bytes(meta.history_base) in (b"", b"null"):
        state.copying_at = at
        state.own_from_ordinal = (meta.subagent_history_start_ordinal or 0) if spawn else 0
    session, name = thread, ""
    if subagent:
        role = subagent if isinstance(subagent, str) else (spawn and spawn.agent_role) or subagent.other
        session = (meta.session_id != thread and meta.session_id) or parent or thread
        name = f"{role or 'agent'}-{thread[-8:]}"
    git = meta.git or Git()
    return Origin(session, meta.cwd or "", git.branch or "", name, repository_of(git.repository_url or ""))


def _turn(state: _State, origin: Origin) -> str:
    """A name that every copy of this turn shares. Early builds numbered their turns, or gave no id."""
    return state.turn if len(state.turn) >= 32 else f"{state.root or origin.session} {state.turn}"


def _position(state: _State, origin: Origin) -> str:
    state.unnamed += 1
    return f"{_turn(state, origin)}#{state.unnamed}"


def _counted(info: Info, state: _State, at: datetime, origin: Origin) -> Sighting | None:
    """The request behind a `token_count` line, unless the line only restates one."""
    totals, before, usage = info.total_token_usage, state.totals, info.last_token_usage
    state.totals = totals or before
    if totals is not None and totals == before:
        return None
    if usage is None and totals is not None:
        usage = _growth(before, totals)
    if usage is None or not (usage.input_tokens or usage.output_tokens or usage.cached_input_tokens):
        return None
    # One thread can pass between builds that write records and builds that do not.
    if state.has_records:
        recorded, state.recorded = state.recorded, []
        summed = sum(input for input, _ in recorded), sum(output for _, output in recorded)
        grew = totals is not None and _growth(before, totals).input_tokens == usage.input_tokens
        if not grew or (usage.input_tokens, usage.output_tokens) in (*recorded, summed):
            return None
    # A fork repeats its parent's lines with the time of the fork, so time cannot be part of the
    # identity. The turn id and the running totals survive the copy.
    if totals is None:
        key = identity("codex", _position(state, origin))
    else:
        turn = _turn(state, origin)
        key = identity(
            "codex", turn, totals.input_tokens, totals.output_tokens, usage.input_tokens, usage.output_tokens
        )
    return _sighting(key, usage, state, at, origin, "")


def _growth(before: Usage | None, totals: Usage) -> Usage:
    if before is None or totals.input_tokens < before.input_tokens:
        return totals
    counters = ((getattr(totals, name) or 0, getattr(before, name) or 0) for name in Usage.__struct_fields__)
    return Usage(*(max(0, now - then) for now, then in counters))


def _sighting(key: int, usage: Usage, state: _State, at: datetime, origin: Origin, id: str) -> Sighting:
    cached, written = usage.cached_input_tokens or 0, usage.cache_write_input_tokens or 0
    return Sighting(
        key,
        at,
        origin,
        state.model,
        max(0, usage.input_tokens - cached - written),
        cached,
        written,
        usage.output_tokens,
        usage.reasoning_output_tokens or 0,
        0,
        state.provider,
        state.tier,
        id,
    )


def _readings(limits: Limits, at: datetime) -> Iterator[Quota]:
    for window in (limits.primary, limits.secondary):
        if window is None or window.used_percent is None:
            continue
        resets = window.resets_at
        if isinstance(resets, float):
            resets = from_seconds(resets)
        elif resets is None and window.resets_in_seconds is not None:
            with suppress(OverflowError):
                resets = at + timedelta(seconds=window.resets_in_seconds)
        limit, plan = limits.limit_id or "codex", limits.plan_type or ""
        yield Quota(at, limit, window.window_minutes or 0, window.used_percent, resets, plan)


def _message_or_outcome(
    kind: str, payload: Payload, state: _State, at: datetime, origin: Origin
) -> Iterator[Record]:
    item = payload.item if kind == "item_completed" else None
    if role := _ROLES.get(item.type if item else kind):
        text = (item.content if item else payload.message) or ""
        length = len(text) if isinstance(text, str) else sum(len(part.text) for part in text)
        # Position names a message in both history modes, so that a migration adds none.
        name = f"{_position(state, origin)} {length}"
        yield Message(name, at, origin, role, length, state.model if role == "assistant" else "")
    elif (tool := _OUTCOMES.get(item.type if item else kind)) is not None:
        if item:
            call, failed = item.id, bool(item.exit_code) or item.status in ("failed", "declined")
        else:
            call, failed = payload.call_id or "", bool(payload.exit_code) or payload.success is False
            if not tool:
                results = Lines(McpResult, None, lambda _: None).decode(bytes(payload.result))
                failed = any(result.Ok is None or result.Ok.isError for result in results)
        if call.startswith(_INSIDE_SCRIPT):
            mcp = item or payload.invocation or Item()
            yield ToolCall(
                call,
                _start(payload, at),
                origin,
                tool or _mcp_name(mcp.server or "", mcp.tool or ""),
                state.model,
            )
        if call:
            yield ToolResult(call, at, failed)


def _start(ended: Payload, at: datetime) -> datetime:
    """By the call's length, because a fork dates the line anew."""
    with suppress(OverflowError):
        if ended.started_at_ms and ended.completed_at_ms:
            return at - timedelta(milliseconds=max(ended.completed_at_ms - ended.started_at_ms, 0))
    return at


def _mcp_name(server: str, tool: str) -> str:
    """Some builds leave the joining underscores on either part."""
    return f"mcp__{server.rstrip('_')}__{tool.lstrip('_')}"
