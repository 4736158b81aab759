"""Hermes Agent keeps running totals: for each session and, in newer builds, for each model within it."""

from collections.abc import Iterator

from msgspec import Struct

from tokenbook.sources.document import ignore
from tokenbook.sources.ids import dated_call_name, origin_of
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.sqlite import Database, Row, parse, snapshot
from tokenbook.sources.times import Seconds, from_seconds
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE, NO_COST, REPORTED
from tokenbook.usage.records import (
    Count,
    Dollars,
    Message,
    Origin,
    Record,
    Sighting,
    ToolCall,
    ToolResult,
    identity,
)

_COUNTERS = ("input", "cache_read", "cache_write", "output", "reasoning")


class _Usage(Row):
    model: str = ""
    billing_provider: str = ""
    input_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_tokens: Count = 0
    estimated_cost_usd: Dollars = 0
    actual_cost_usd: Dollars = 0


class _Session(_Usage):
    id: str = ""
    started_at: Seconds = 0
    parent_session_id: str = ""
    cwd: str = ""


class _ModelUsage(_Usage):
    session_id: str = ""
    billing_base_url: str = ""
    billing_mode: str = ""
    task: str = ""
    first_seen: Seconds = 0


class _Message(Row):
    role: str = ""
    timestamp: Seconds = 0
    length: int = 0
    tool_call_id: str = ""
    tool_calls: bytes = b""


class _Function(Struct, gc=False):
    name: str = ""


class _Call(Struct, gc=False):
    id: str | None = None
    name: str = ""
    function: _Function | None = None


_Calls = list[_Call]


def read(log: Log) -> Iterator[Record]:
    with snapshot(log) as db:
        sessions = {row.id: row for row in db.rows(_Session, "sessions")}
        shares: dict[str, list[_ModelUsage]] = {id: [] for id in sessions}
        for share in db.rows(_ModelUsage, "session_model_usage"):
            shares.setdefault(share.session_id, []).append(share)
        parents = {id: row.parent_session_id for id, row in sessions.items()}
        origins = {id: origin_of(id, row.cwd, parents) for id, row in sessions.items()}
        about = {id: (sessions.get(id), origins.get(id), rows) for id, rows in shares.items()}
        for id in db.changed_sessions({"messages": ""}, about):
            session, origin = sessions.get(id) or _Session(id=id), origins.get(id) or Origin(id)
            yield from _usage(session, shares.get(id, []), origin)
            yield from _conversation(db, origin, session.model)


def _usage(session: _Session, shares: list[_ModelUsage], origin: Origin) -> Iterator[Sighting]:
    rest = _sighting(identity("hermes", session.id), session, session.started_at, origin)
    for row in shares:
        route = row.model, row.billing_provider, row.billing_base_url, row.billing_mode, row.task
        share = _sighting(
            identity("hermes", session.id, *route), row, row.first_seen or session.started_at, origin
        )
        if not row.task:  # A side call, such as for a title, is not in the session's totals.
            for name in _COUNTERS:
                setattr(rest, name, max(0, getattr(rest, name) - getattr(share, name)))
            rest.cost -= share.cost
            rest.revision += share.total
        yield share
    if rest.cost <= 0:
        rest.cost, rest.logged = 0, NO_COST
    if session.started_at or rest.total:
        yield rest


def _sighting(key: int, row: _Usage, at: float, origin: Origin) -> Sighting:
    model = row.model or UNKNOWN_MODEL
    return Sighting(
        key,
        from_seconds(at),
        origin,
        model,
        row.input_tokens,
        row.cache_read_tokens,
        row.cache_write_tokens,
        row.output_tokens,
        row.reasoning_tokens,
        provider=row.billing_provider or provider_of(model),
        cost=from_dollars(row.actual_cost_usd or row.estimated_cost_usd),
        logged=REPORTED if row.actual_cost_usd else AGENT_ESTIMATE if row.estimated_cost_usd else NO_COST,
        single=False,
    )


def _conversation(db: Database, origin: Origin, model: str) -> Iterator[Record]:
    replied_at = None
    for row in db.rows_of_session(_Message, "messages", length="iif(role = 'tool', 0, length(content))"):
        if not row.timestamp:
            continue
        at, is_reply = from_seconds(row.timestamp), row.role == "assistant"
        replied_at = at if is_reply else replied_at
        if row.tool_call_id:
            yield ToolResult(dated_call_name(row.tool_call_id, replied_at), at)
        if row.length and (is_reply or row.role == "user"):
            name = f"{row.timestamp} {row.role} {row.length}"
            yield Message(name, at, origin, row.role, row.length, model if is_reply else "")
        if row.tool_calls:
            for number, call in enumerate(parse(row.tool_calls, _Calls, ignore) or ()):
                tool = call.function.name if call.function else call.name
                yield ToolCall(dated_call_name(call.id or str(number), at), at, origin, tool, model)
