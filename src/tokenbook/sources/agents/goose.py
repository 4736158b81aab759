"""goose keeps running totals for each session and, in newer builds, a row for each request as well."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from tokenbook.sources.document import ignore
from tokenbook.sources.ids import dated_call_name, origin_of, withdrawal_of
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.remainder import aside, remainder
from tokenbook.sources.sqlite import Row, parse, snapshot
from tokenbook.sources.times import Milliseconds, from_either_unit, in_utc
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

_TABLES = {"usage_ledger": "", "messages": ""}
# These providers run an agent that we read, whose own log is the record.
_OTHER_AGENTS = (
    "claude-code", "claude-acp", "codex", "codex-acp", "gemini-cli", "gemini-acp", "copilot-acp", "amp-acp",
    "pi-acp",
)  # fmt: skip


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
    is_compaction: int = 0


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
            requests = list(db.rows_of_session(_Request, "usage_ledger"))
            messages = [row for row in db.rows_of_session(_Message, "messages") if row.created_timestamp]
            usage = _usage(requests, id, session, origin, model)
            if session and _is_taken_over(session, requests, messages):
                usage = (s for s in usage if s.single)  # Its sums came with an import.
            for s in usage:
                yield withdrawal_of(s) if s.provider in _OTHER_AGENTS else s
            yield from _conversation(messages, origin, model)


def _is_taken_over(session: _Session, requests: list[_Request], messages: list[_Message]) -> bool:
    """Whether it began with another session's replies, and had none of its own before goose kept rows for it.

    An import has no mark, but brings the other session's totals. A fork starts from zero.
    """
    if session.created_at.tzinfo:  # Only a session from goose's older files has a zone, and a file's date.
        return False
    began = in_utc(session.created_at)
    if not messages or from_either_unit(messages[0].created_timestamp) >= began:
        return False
    times = [(row.role, from_either_unit(row.created_timestamp)) for row in messages]
    replies = [at for role, at in times if role == "assistant"]
    if requests:  # A reply can begin before its row is written, but not before its prompt.
        first = from_either_unit(requests[0].created_timestamp)
        asked = max((at for role, at in times if role == "user" and at < first), default=began)
        replies = [at for at in replies if at < max(asked, began)]
    return bool(replies) and max(replies) < began


def _usage(
    requests: list[_Request], id: str, session: _Session | None, origin: Origin, model: str
) -> Iterator[Sighting]:
    provider = session.provider_name if session else ""
    logged = []
    every_cost_is_known = True
    for row in requests:
        s = Sighting(
            # Ids are numbered within one database, so only the time tells two machines' apart.
            identity("goose", id, row.id, row.created_timestamp),
            from_either_unit(row.created_timestamp),
            aside(origin) if row.is_compaction else origin,
            row.model or model,
            max(0, row.input_tokens - row.cache_read_tokens - row.cache_write_tokens),
            row.cache_read_tokens,
            row.cache_write_tokens,
            row.output_tokens,
            provider=row.provider or _provider(provider, model, row.model or model),
            single=row.cost_source != "carried_forward",
        )
        if row.cost is not None and row.cost_source == "provider_reported":
            s.cost, s.logged = from_dollars(row.cost), REPORTED
        elif row.cost:
            s.cost, s.logged = from_dollars(row.cost), AGENT_ESTIMATE
        every_cost_is_known &= row.cost is not None
        logged.append(s)
        yield s
    if session:
        rest = remainder(_total(session, logged, origin, model), logged)
        rest.origin = origin  # It is the conversation from before goose kept rows.
        if not (every_cost_is_known and rest.cost):
            rest.cost, rest.logged = 0, NO_COST
        yield rest


def _provider(latest: str, latest_model: str, model: str) -> str:
    """A session names only its latest provider. If that is an agent, another model is from before it."""
    if latest in _OTHER_AGENTS and model != latest_model:
        return provider_of(model) or latest
    return latest or provider_of(model)


def _total(row: _Session, logged: list[Sighting], origin: Origin, model: str) -> Sighting:
    if row.accumulated_input_tokens is None and row.accumulated_output_tokens is None:
        prompt, output = row.input_tokens, row.output_tokens
        read, written = row.cache_read_tokens, row.cache_write_tokens
    else:
        prompt, output = row.accumulated_input_tokens or 0, row.accumulated_output_tokens or 0
        read, written = row.accumulated_cache_read_tokens, row.accumulated_cache_write_tokens
    # Totals that do not tell the cache apart still have it in their input.
    read = max(read, sum(s.cache_read for s in logged))
    written = max(written, sum(s.cache_write for s in logged))
    began = in_utc(row.created_at)
    return Sighting(
        identity("goose session", row.id, began),
        began,
        origin,
        model,
        max(0, prompt - read - written),
        read,
        written,
        output,
        provider=row.provider_name or provider_of(model),
        cost=from_dollars(row.accumulated_cost),
        logged=AGENT_ESTIMATE,
    )


def _conversation(messages: list[_Message], origin: Origin, model: str) -> Iterator[Record]:
    replied_at = None
    for row in messages:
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
