"""Grok Build logs a stream of session updates. The one that ends a turn sums that turn's requests."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from glob import escape, iglob
from typing import Annotated
from urllib.parse import unquote

from msgspec import Meta, Raw, Struct, field
from msgspec.structs import replace

from tokenbook.sources.document import hint
from tokenbook.sources.handover import handed_over
from tokenbook.sources.ids import call_name
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.locations.layouts import above, names_in
from tokenbook.sources.locations.transcripts import grok_log, grok_summary
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.sources.remainder import remainder
from tokenbook.sources.times import Milliseconds, Seconds, from_milliseconds, from_seconds
from tokenbook.usage.money import DOLLAR
from tokenbook.usage.query import NO_COST, REPORTED
from tokenbook.usage.records import (
    MAX_DOLLARS,
    Count,
    Message,
    Origin,
    Record,
    Sighting,
    ToolCall,
    ToolResult,
    identity,
)

_TICKS_PER_DOLLAR = 10**10
_SPEAKERS = {"user_message_chunk": "user", "agent_message_chunk": "assistant"}
_CALL_FAILED = {"completed": False, "failed": True}
_DEEPEST_SUBAGENT = 16
_is_plain_name = re.compile(r"[\w-]{1,100}").fullmatch


class _Usage(Struct, gc=False, rename="camel"):
    input_tokens: Count | None = None  # Includes both cache counters.
    output_tokens: Count | None = None
    cached_read_tokens: Count | None = 0
    cache_creation_tokens: Count | None = 0
    reasoning_tokens: Count | None = 0
    model_calls: Count | None = None
    cost_usd_ticks: Annotated[int, Meta(ge=0, le=MAX_DOLLARS * _TICKS_PER_DOLLAR)] | None = 0
    model_usage: "dict[str, _Usage] | None" = None


class _Text(Struct, gc=False):
    text: str = ""


class _Tool(Struct, gc=False):
    name: str | None = None


class _UpdateMeta(Struct, gc=False, rename="camel"):
    model_id: str | None = None
    tool: _Tool | None = field(default=None, name="x.ai/tool")


class _Update(Struct, gc=False, rename="camel"):
    session_update: str = ""
    tool_call_id: str | None = None
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    content: _Text | list[Raw] | str | None = None
    usage: _Usage | None = None
    meta: _UpdateMeta | None = field(default=None, name="_meta")
    prompt_id: str | None = field(default=None, name="prompt_id")
    parent_prompt_id: str | None = field(default=None, name="parent_prompt_id")
    child_session_id: str | None = field(default=None, name="child_session_id")


class _Stamp(Struct, gc=False, rename="camel"):
    event_id: str | None = None
    agent_timestamp_ms: Milliseconds | None = None


class _Params(Struct, gc=False, rename="camel"):
    session_id: str | None = None
    update: _Update | None = None
    stamp: _Stamp | None = field(default=None, name="_meta")


class _Row(Struct, gc=False):
    timestamp: Seconds | None = None
    params: _Params | None = None


class _Info(Struct):
    cwd: str | None = None


class _Summary(Struct):
    info: _Info | None = None
    current_model_id: str | None = None
    head_branch: str | None = None
    session_kind: str | None = None
    parent_session_id: str | None = None

    @property
    def is_subagent(self) -> bool:
        return (self.session_kind or "").startswith("subagent")


class _Subagent(Struct):
    prompt: str | None  # The one that spawned it.
    spawned: datetime
    finished: bool = False


class _State(Struct):
    model: str = ""
    event: str | None = None  # The id of the last chunk of text.
    speaker: str | None = None  # Of the message that is being streamed, with its name and length so far.
    message: str = ""
    length: int = 0
    subagents: dict[str, _Subagent] = {}


def read(log: Log, parents: tuple[str, ...] = ()) -> Iterator[Record]:
    rows, state = log.follow(_Row, _State)
    summary = hint(grok_summary(log.path), _Summary) or _Summary()
    session, origin = None, _origin(None, summary, log.path)
    usual_model, unstamped = summary.current_model_id or UNKNOWN_MODEL, _Stamp()
    is_fork = bool(summary.parent_session_id) and not summary.is_subagent
    adopted: dict[str, list[Sighting]] = {}

    def adopt(child: str) -> Iterator[Record]:
        """Only the parent's log says whose subagent a session is."""
        if child not in adopted:
            since = state.subagents[child].spawned
            records = [
                handed_over(r, origin.session, child) for r in _of_subagent(log, child, since, parents)
            ]
            adopted[child] = [record for record in records if isinstance(record, Sighting)]
            yield from records

    def records_of(update: _Update, stamp: _Stamp, at: datetime) -> Iterator[Record]:
        kind = update.session_update
        if speaker := _SPEAKERS.get(kind):
            message = _message(speaker, update, stamp, at, origin, state)
            if message and not (speaker == "user" and summary.is_subagent):
                message.model = state.model or usual_model if speaker == "assistant" else ""
                yield message
        elif child := update.child_session_id:
            if kind == "subagent_spawned":
                state.subagents[child] = _Subagent(update.parent_prompt_id, at)
                yield from adopt(child)
            elif kind == "subagent_finished" and child in state.subagents:
                state.subagents[child].finished = True
                yield from adopt(child)
        elif update.tool_call_id:
            call = call_name(update.tool_call_id, origin.subagent or origin.session)
            if kind == "tool_call":
                state.speaker = None
                yield ToolCall(call, at, origin, _tool_name(update), state.model or usual_model)
            if update.status in _CALL_FAILED:
                yield ToolResult(call, at, _CALL_FAILED[update.status])
        elif kind == "turn_completed":
            state.speaker, included = None, []
            # A turn includes the subagents that it spawned, if they finished before it did.
            for name, subagent in list(state.subagents.items()):
                if subagent.finished:
                    if subagent.prompt and subagent.prompt == update.prompt_id:
                        yield from adopt(name)
                        included += adopted[name]
                    del state.subagents[name]
            if usage := update.usage:
                for model, counted in (usage.model_usage or {usual_model: usage}).items():
                    # Today's model from the summary can change, so it is no part of the identity.
                    turn = stamp.event_id or f"{origin.session} {at.timestamp()}"
                    total = _sighting(turn, model if usage.model_usage else "", model, counted, at, origin)
                    if not total.total and counted.input_tokens is None and counted.output_tokens is None:
                        log.reject(NO_KNOWN_COUNTER)
                    yield _less(total, [s for s in included if s.model == model or not usage.model_usage])

    for row in rows:
        if (params := row.params) is None or (update := params.update) is None:
            continue
        stamp = params.stamp or unstamped
        if stamp.agent_timestamp_ms:
            at = from_milliseconds(stamp.agent_timestamp_ms)
        elif row.timestamp:
            at = from_seconds(row.timestamp)
        else:
            if update.session_update == "turn_completed" and update.usage:
                log.reject(NO_TIME)
            continue
        if params.session_id != session:
            session, origin = params.session_id, _origin(params.session_id, summary, log.path)
        if update.meta and update.meta.model_id:
            state.model = update.meta.model_id
        # A fork copies updates with their ids, which begin with the session that made them.
        maker = (stamp.event_id or "").rpartition("-")[0] if is_fork else ""
        if maker and maker != origin.session:
            yield from (handed_over(record, maker) for record in records_of(update, stamp, at))
        else:
            yield from records_of(update, stamp, at)


def _of_subagent(log: Log, child: str, since: datetime, parents: tuple[str, ...]) -> Iterable[Record]:
    """A resumed subagent's log begins with a copy of the earlier one's."""
    if not _is_plain_name(child) or log.path in parents or len(parents) >= _DEEPEST_SUBAGENT:
        return ()
    path = grok_log(above(log.path, 2), child)
    if not os.path.isfile(path):  # One that works in another directory is filed under that.
        path = next(iglob(grok_log(os.path.join(escape(above(log.path, 3)), "*", ""), child)), path)
    with suppress(OSError):
        return [record for record in read(Log(path), (*parents, log.path)) if record.at >= since]
    return ()


def _less(turn: Sighting, included: list[Sighting]) -> Sighting:
    if not included:
        return turn
    own = remainder(turn, {request.key: request for request in included}.values())
    return replace(own, origin=turn.origin, logged=turn.logged if own.cost else NO_COST)


def _origin(session: str | None, summary: _Summary, path: str) -> Origin:
    encoded, folder, _ = names_in(path, 3)
    session, branch = session or folder, summary.head_branch or ""
    directory = (summary.info and summary.info.cwd) or (unquote(encoded) if "%" in encoded else "")
    if summary.parent_session_id and summary.is_subagent:
        return Origin(summary.parent_session_id, directory, branch, session)
    return Origin(session, directory, branch)


def _message(
    speaker: str, update: _Update, stamp: _Stamp, at: datetime, origin: Origin, state: _State
) -> Message | None:
    if not isinstance(update.content, _Text) or (stamp.event_id and stamp.event_id == state.event):
        return None
    if speaker != state.speaker:
        state.speaker, state.length = speaker, 0
        state.message = f"{stamp.event_id or origin.session} {at.timestamp()} {speaker}"
    state.event, state.length = stamp.event_id, state.length + len(update.content.text)
    return Message(state.message, at, origin, speaker, state.length)


def _tool_name(update: _Update) -> str:
    if update.meta and update.meta.tool and update.meta.tool.name:
        return update.meta.tool.name
    # A title can also be a phrase with the call's arguments in it.
    return update.title if update.title and _is_plain_name(update.title) else update.kind or "other"


def _sighting(turn: str, listed_as: str, model: str, usage: _Usage, at: datetime, origin: Origin) -> Sighting:
    prompt, output = usage.input_tokens or 0, usage.output_tokens or 0
    cached, written = usage.cached_read_tokens or 0, usage.cache_creation_tokens or 0
    cost = (usage.cost_usd_ticks or 0) * (DOLLAR // _TICKS_PER_DOLLAR)
    return Sighting(
        # Event ids are counted on from the last one that was not rewound, so a resumed session can reuse one.
        identity("grok", turn, listed_as, prompt, cached, output),
        at,
        origin,
        model,
        max(0, prompt - cached - written),
        cached,
        written,
        output,
        min(usage.reasoning_tokens or 0, output),
        provider="xai",
        cost=cost,
        logged=REPORTED if cost else NO_COST,
        single=usage.model_calls == 1,
    )
