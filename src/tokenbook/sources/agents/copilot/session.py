"""A session's own log, `events.jsonl`."""

from collections.abc import Iterator

from msgspec import Struct

from tokenbook.sources.agents.copilot.tally import (
    DEDUCTED,
    Counters,
    Metrics,
    NanoUnits,
    Request,
    Tally,
    plain,
    withdrawals,
)
from tokenbook.sources.ids import dated_call_name
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.log import Log
from tokenbook.usage.records import Message, Origin, Record, Sighting, Time, ToolCall, ToolResult, identity

START, REQUEST, SHUTDOWN = "session.start", "session.usage_record", "session.shutdown"
_ROLES = {"user.message": "user", "assistant.message": "assistant"}


class _Context(Struct, gc=False):
    cwd: str | None = None
    branch: str | None = None


class _Accounting(Struct, gc=False, rename="camel"):
    source_session_id: str | None = None
    sequence: int | None = None
    usage_id: str | None = None


class _Cost(Struct, gc=False):
    totalNanoAiu: NanoUnits | None = None


class _Usage(Counters):
    model: str | None = None
    api_call_id: str | None = None
    copilot_usage: _Cost | None = None
    accounting: _Accounting | None = None


class _Data(Struct, gc=False, rename="camel"):
    content: str | None = None
    model: str | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    success: bool | None = None
    usage: _Usage | None = None
    source: str | None = None
    new_model: str | None = None
    session_id: str | None = None
    context: _Context | None = None
    model_metrics: dict[str, Metrics] | None = None


class Event(Struct, gc=False):
    type: str = ""
    data: _Data | None = None
    id: str | None = None
    timestamp: Time | None = None
    agentId: str | None = None


class _State(Struct):
    origin: Origin | None = None
    tally: Tally | None = None
    seen: set[int] = set()
    model: str = ""
    replied_at: Time | None = None


class _StoreNotes(Struct):
    awaiting: dict[str, dict[int, Request]] = {}


def origin_at_start(data: _Data, session: str) -> Origin:
    context = data.context or _Context()
    return Origin(data.session_id or session, context.cwd or "", context.branch or "")


def read(log: Log) -> Iterator[Record]:
    events, state = log.follow(Event, _State, (START, REQUEST, SHUTDOWN))
    main = state.origin or Origin(names_in(log.path, 2)[0])
    tally = state.tally = state.tally or Tally()
    remainders: list[Sighting] = []
    for event in events:
        if (data := event.data) is None:
            continue
        kind, origin = event.type, main
        if (at := event.timestamp) is None:
            if kind in (REQUEST, SHUTDOWN):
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
            if data.content and (role == "assistant" or not (event.agentId or data.source)):
                model = state.model if role == "assistant" else ""
                yield Message(event.id or f"{at} {role}", at, origin, role, len(data.content), model)
        elif kind == REQUEST and (usage := data.usage):
            accounting = usage.accounting or _Accounting()
            session = accounting.source_session_id or main.session
            number = accounting.usage_id or event.id if accounting.sequence is None else accounting.sequence
            if (own := identity(session, number)) in state.seen and number is not None:
                continue
            state.seen.add(own)
            amounts = usage.amounts(usage.copilot_usage.totalNanoAiu if usage.copilot_usage else None)
            request = Request(at, usage.model or state.model, amounts, usage.api_call_id or "")
            sighting = tally.count(request, tally.key(request, session), origin)
            sighting.copy, state.model = session != main.session, sighting.model
            sighting.revision = DEDUCTED
            yield sighting
        elif kind == SHUTDOWN:
            remainders += tally.remainders(event.id, at, data.model_metrics or {}, main)
        elif kind == START:
            main = state.origin = origin_at_start(data, main.session)
        elif data.new_model:
            state.model = plain(data.new_model)
    yield from remainders
    for store in log.recalled(_StoreNotes) if remainders else ():
        for remainder in remainders:
            yield from withdrawals(store.awaiting.get(main.session, {}), remainder)
