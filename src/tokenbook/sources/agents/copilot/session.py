"""A session's own log, `events.jsonl`."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct, field

from tokenbook.sources.agents.copilot.lines import (
    REPLY,
    REQUEST,
    RESUME,
    SHUTDOWN,
    START,
    Accounting,
    Compaction,
    Event,
    Usage,
    origin_at_start,
)
from tokenbook.sources.agents.copilot.tally import (
    DEDUCTED,
    Request,
    Run,
    Tally,
    plain,
    withdrawals,
    withdrawn,
)
from tokenbook.sources.agents.copilot.telemetry import ranked, spans_in
from tokenbook.sources.ids import dated_call_name
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.locations.databases import COPILOT_DATABASE, copilot_stores, copilot_telemetry
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.log import Log
from tokenbook.sources.sqlite import Row, file_version, snapshot
from tokenbook.usage.records import (
    Message,
    Origin,
    Record,
    Sighting,
    Time,
    ToolCall,
    ToolResult,
    identity,
)

NO_SHUTDOWN = "sessions whose usage is not logged, because they have no shutdown"
_COMPACTION = "session.compaction_complete"
_WITH_USAGE = (REQUEST, SHUTDOWN, _COMPACTION)
_ROLES = {"user.message": "user", REPLY: "assistant"}


class _State(Struct):
    origin: Origin | None = None
    tally: Tally | None = None
    seen: set[int] = set()
    model: str = ""
    replied_at: Time | None = None
    run: Run = field(default_factory=Run)
    has_requests: bool = False  # In this run.
    was_killed: bool = False  # In an earlier run, whose requests it does not hold.
    owner: str = ""  # The session of the last request, which in a fork may be its parent.

    @property
    def run_lacks_usage(self) -> bool:
        return self.run.replies > 0 and not self.has_requests


class _StoredRequest(Row):
    session_id: str


class _StoreNotes(Struct):
    awaiting: dict[str, dict[int, Request]] = {}


def read(log: Log) -> Iterator[Record]:
    events, state = log.follow(Event, _State, (START, *_WITH_USAGE))
    main = state.origin or Origin(names_in(log.path, 2)[0])
    tally = state.tally = state.tally or Tally()
    remainders: list[Sighting] = []
    for event in events:
        if (data := event.data) is None:
            continue
        kind, origin = event.type, main
        if (at := event.timestamp) is None:
            if kind in _WITH_USAGE:
                log.reject(NO_TIME)
            continue
        if event.agentId:
            origin = Origin(main.session, main.directory, main.branch, event.agentId)

        if kind == "tool.execution_start":
            if data.tool_call_id and data.tool_name:
                name = dated_call_name(data.tool_call_id, state.replied_at)
                yield ToolCall(name, at, origin, data.tool_name, state.model)
        elif kind == "tool.execution_complete":
            if data.tool_call_id:
                failed = None if data.success is None else not data.success
                yield ToolResult(dated_call_name(data.tool_call_id, state.replied_at), at, failed)
        elif role := _ROLES.get(kind):
            if role == "assistant":
                state.model, state.replied_at = plain(data.model) if data.model else state.model, at
                state.run.replies += 1
                state.run.output += data.output_tokens or 0
            if data.content and (role == "assistant" or not (event.agentId or data.source)):
                model = state.model if role == "assistant" else ""
                yield Message(event.id or f"{at} {role}", at, origin, role, len(data.content), model)
        elif kind == REQUEST and (usage := data.usage):
            if usage.are_unknown:
                log.reject(NO_KNOWN_COUNTER)
                continue
            accounting = usage.accounting or Accounting()
            session = accounting.source_session_id or main.session
            number = accounting.usage_id or event.id if accounting.sequence is None else accounting.sequence
            if (own := identity(session, number)) in state.seen and number is not None:
                continue
            state.seen.add(own)
            request = _request(usage, at, state.model)
            if event.agentId and session != (owner := state.owner or main.session):
                # Only this log gives a subagent a session of its own, and the first release went by that.
                yield withdrawn(tally.key(request, session), at, DEDUCTED)
                session = owner
            sighting = tally.count(request, tally.key(request, session), origin)
            sighting.copy, state.owner = session != main.session, session
            sighting.revision, state.model, state.has_requests = DEDUCTED, sighting.model, True
            yield sighting
        elif kind == _COMPACTION and (used := data.compaction_tokens_used):
            yield from _compaction(used, at, main, tally, state, log)
        elif kind == SHUTDOWN:
            metrics = data.model_metrics or {}
            if any(metric.usage and metric.usage.are_unknown for metric in metrics.values()):
                log.reject(NO_KNOWN_COUNTER)
            remainders += tally.remainders(event.id, at, metrics, state.run, main)
            state.run, state.has_requests = Run(), False
        else:
            if kind == START:
                main = state.origin = origin_at_start(data, main.session)
            elif kind == RESUME:
                state.was_killed |= state.run_lacks_usage
                state.run, state.has_requests = Run(), False
            if chosen := data.new_model or data.selected_model:
                state.model = plain(chosen)
    yield from remainders
    lacks_usage = state.was_killed or state.run_lacks_usage
    for store in log.recalled(_StoreNotes) if remainders or lacks_usage else ():
        awaiting = store.awaiting.get(main.session, {})
        for rest in remainders:
            yield from withdrawals(awaiting, rest)
        lacks_usage &= not awaiting
    if lacks_usage and not any(_holds(store, main.session) for store in copilot_stores(log.path)):
        log.lack(NO_SHUTDOWN)


def _request(usage: Usage, at: Time, model: str) -> Request:
    amounts = usage.amounts(usage.copilot_usage.totalNanoAiu if usage.copilot_usage else None)
    return Request(at, usage.model or model, amounts, usage.api_call_id or "")


def _compaction(
    used: Compaction, at: Time, origin: Origin, tally: Tally, state: _State, log: Log
) -> tuple[Sighting, ...]:
    if used.are_unknown:
        used.input_tokens, used.cache_read_tokens, used.output_tokens = (
            used.input,
            used.cached_input,
            used.output,
        )
    if used.are_unknown:
        log.reject(NO_KNOWN_COUNTER)
        return ()
    sighting, mistaken = tally.compaction(_request(used, at, state.model), origin)
    sighting.requests = used.request_count or 1
    sighting.single, sighting.copy = sighting.requests == 1, state.owner not in ("", origin.session)
    sighting.revision = 1  # The database does not say how many requests it took.
    return sighting, mistaken


def _holds(store: str, session: str) -> bool:
    """Whether a store has requests of the session. What is wrong with a store is reported for that store."""
    with suppress(OSError, sqlite3.Error):
        if store.endswith(COPILOT_DATABASE):
            with snapshot(Log(store)) as db:
                return any(db.rows(_StoredRequest, "assistant_usage_events", "session_id = ?", session))
        return any(session in _sessions_in(path, file_version(path)) for path in copilot_telemetry(store))
    return False


@lru_cache(maxsize=4096)
def _sessions_in(telemetry: str, version: tuple[int, int]) -> set[str]:
    return {session for session, _, _ in ranked(spans_in(Log(telemetry)))}
