"""goose keeps running totals for each session and, in newer builds, a row for each request as well."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from tokenbook.sources.document import ignore
from tokenbook.sources.ids import dated_call_name, origin_of
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.sqlite import Database, Row, parse, snapshot
from tokenbook.sources.times import Milliseconds, from_either_unit, in_utc
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE, REPORTED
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

_TABLES = {"usage_ledger": "", "messages": ""}


class _Session(Row):
    id: str
    created_at: datetime
    working_dir: str = ""
    parent_session_id: str = ""
    provider_name: str = ""
    model_config_json: bytes = b""
    accumulated_input_tokens: Count | None = None  # Includes both cache counters.
    accumulated_output_tokens: Count | None = None
    accumulated_cache_read_tokens: Count = 0
    accumulated_cache_write_tokens: Count = 0
    accumulated_cost: Dollars = 0
    input_tokens: Count = 0  # Of the latest request only, as are the rest.
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0


class _Request(Row):
    id: int
    created_timestamp: Milliseconds
    model: str = ""
    provider: str = ""
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    cost: Dollars | None = None
    cost_source: str = ""


class _Message(Row):
    role: str = ""
    created_timestamp: Milliseconds = 0
    content_json: bytes = b""
    metadata_json: bytes = b""


class _Config(Struct, gc=False):
    model_name: str = ""


class _Value(Struct, gc=False):
    name: str = ""
    isError: bool | None = False


class _Outcome(Struct, gc=False):
    status: str = ""
    value: _Value | list[_Value] | None = None


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    toolCall: _Outcome | None = None
    toolResult: _Outcome | None = None


_Blocks = list[_Block]


def read(log: Log) -> Iterator[Record]:
    with snapshot(log) as db:
        sessions = {row.id: row for row in db.rows(_Session, "sessions")}
        parents = {id: row.parent_session_id for id, row in sessions.items()}
        about = {id: (row, origin_of(id, row.working_dir, parents)) for id, row in sessions.items()}
        for id in db.changed_sessions(_TABLES, about):
            session, origin = about.get(id) or (None, Origin(id))
            config = session and parse(session.model_config_json, _Config, ignore)
            model = (config and config.model_name) or UNKNOWN_MODEL
            yield from _usage(db, id, session, origin, model)
            yield from _conversation(db, origin, model)


def _usage(db: Database, id: str, session: _Session | None, origin: Origin, model: str) -> Iterator[Sighting]:
    provider = session.provider_name if session else ""
    counted = Sighting(0, from_either_unit(0), origin, "")
    every_cost_is_known = True
    for row in db.rows_of_session(_Request, "usage_ledger"):
        s = Sighting(
            # Ids are numbered within one database, so only the time tells two machines' apart.
            identity("goose", id, row.id, row.created_timestamp),
            from_either_unit(row.created_timestamp),
            origin,
            row.model or model,
            max(0, row.input_tokens - row.cache_read_tokens - row.cache_write_tokens),
            row.cache_read_tokens,
            row.cache_write_tokens,
            row.output_tokens,
            provider=row.provider or provider or provider_of(row.model or model),
            single=row.cost_source != "carried_forward",
        )
        if row.cost is not None and row.cost_source == "provider_reported":
            s.cost, s.logged = from_dollars(row.cost), REPORTED
        elif row.cost:
            s.cost, s.logged = from_dollars(row.cost), AGENT_ESTIMATE
        every_cost_is_known &= row.cost is not None
        counted.input += row.input_tokens
        counted.cache_read += s.cache_read
        counted.cache_write += s.cache_write
        counted.output += s.output
        counted.cost += s.cost
        yield s
    if session:
        rest = _remainder(session, counted, origin, model)
        if every_cost_is_known and (cost := from_dollars(session.accumulated_cost) - counted.cost) > 0:
            rest.cost, rest.logged = cost, AGENT_ESTIMATE
        yield rest


def _remainder(row: _Session, counted: Sighting, origin: Origin, model: str) -> Sighting:
    """What the session's totals hold beyond its requests. `counted.input` includes the cache."""
    if row.accumulated_input_tokens is None and row.accumulated_output_tokens is None:
        prompt, output = row.input_tokens, row.output_tokens
        read, written = row.cache_read_tokens, row.cache_write_tokens
    else:
        prompt, output = row.accumulated_input_tokens or 0, row.accumulated_output_tokens or 0
        read, written = row.accumulated_cache_read_tokens, row.accumulated_cache_write_tokens
    read, written = max(0, read - counted.cache_read), max(0, written - counted.cache_write)
    began = in_utc(row.created_at)
    return Sighting(
        identity("goose session", row.id, began),
        began,
        origin,
        model,
        max(0, prompt - counted.input - read - written),
        read,
        written,
        max(0, output - counted.output),
        provider=row.provider_name or provider_of(model),
        single=False,
        revision=counted.input + counted.output,
    )


def _conversation(db: Database, origin: Origin, model: str) -> Iterator[Record]:
    replied_at = None
    for row in db.rows_of_session(_Message, "messages"):
        if not row.created_timestamp:
            continue
        at, length, is_reply = from_either_unit(row.created_timestamp), 0, row.role == "assistant"
        replied_at = at if is_reply else replied_at
        for block in parse(row.content_json, _Blocks, ignore) or ():
            if block.type == "text":
                length += len(block.text)
            elif block.toolCall and isinstance(call := block.toolCall.value, _Value):
                yield ToolCall(dated_call_name(block.id, replied_at), at, origin, call.name, model)
            elif result := block.toolResult:
                says_error = isinstance(result.value, _Value) and result.value.isError
                failed = result.status == "error" or bool(says_error)
                yield ToolResult(dated_call_name(block.id, replied_at), at, failed)
        if length and (is_reply or not origin.subagent) and b'"userVisible":false' not in row.metadata_json:
            name = f"{row.created_timestamp} {row.role} {length}"
            yield Message(name, at, origin, row.role, length, model if is_reply else "")
