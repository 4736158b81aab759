"""Devin keeps every message as a node of a forest. Siblings, forks and compactions repeat a reply."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import UNSET, Raw, Struct, UnsetType

from tokenbook.sources.ids import call_name
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.sqlite import Row, parse, snapshot
from tokenbook.sources.times import Milliseconds, from_either_unit, in_utc
from tokenbook.usage.records import Count, Message, Origin, Record, Sighting, ToolCall, ToolResult, identity

_ROUTER = "adaptive"


class _Session(Row):
    id: str
    working_directory: str = ""
    model: str = ""
    created_at: Milliseconds = 0


class _Node(Row):
    node_id: int = 0
    created_at: Milliseconds = 0
    chat_message: bytes = b""


class _Metrics(Struct, gc=False):
    input_tokens: Count | UnsetType | None = UNSET
    cache_read_tokens: Count | None = 0
    cache_creation_tokens: Count | None = 0
    output_tokens: Count | UnsetType | None = UNSET


class _Metadata(Struct, gc=False):
    request_id: str | None = None
    generation_model: str | None = None
    started_generation_at: datetime | None = None
    created_at: datetime | None = None
    is_user_input: bool | None = None
    metrics: Raw = Raw()


class _Call(Struct, gc=False):
    id: str | None = None
    name: str = ""


class _Message(Struct, gc=False):
    message_id: str | None = None
    role: str = ""
    content: Any = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    metadata: _Metadata | None = None


def read(log: Log) -> Iterator[Record]:
    with snapshot(log) as db:
        sessions = {row.id: row for row in db.rows(_Session, "sessions")}
        for id in db.changed_sessions({"message_nodes": ""}, sessions):
            nodes = db.rows_of_session(_Node, "message_nodes")
            yield from _records(log, sessions.get(id) or _Session(id), nodes)


def _records(log: Log, session: _Session, nodes: Iterator[_Node]) -> Iterator[Record]:
    origin, began = Origin(session.id, session.working_directory), from_either_unit(session.created_at)
    chosen = session.model if session.model not in ("", _ROUTER) else UNKNOWN_MODEL
    calls: dict[str | None, str] = {}
    for node in nodes:
        if (message := parse(node.chat_message, _Message, log.reject)) is None:
            continue
        about = message.metadata or _Metadata()
        if not ((logged_at := about.started_generation_at or about.created_at) or node.created_at):
            log.reject(NO_TIME)
            continue
        at = in_utc(logged_at) if logged_at else from_either_unit(node.created_at)
        name, model = message.message_id or f"{session.id} {node.node_id}", about.generation_model or chosen
        # What is older than its session was copied, and must not be as early as the original.
        seen, length = max(at, began), len(message.content) if isinstance(message.content, str) else 0
        if message.role == "assistant":
            if any(counters := _counters(log, bytes(about.metrics))):
                key = identity("devin", about.request_id or name)
                yield Sighting(
                    key, at, origin, model, *counters, provider=provider_of(model), copy=at < began
                )
            if length:
                yield Message(name, seen, origin, "assistant", length, model)
            for number, call in enumerate(message.tool_calls or ()):
                calls[call.id] = call_name(call.id or str(number), name)
                yield ToolCall(calls[call.id], seen, origin, call.name, model)
        elif message.tool_call_id and message.tool_call_id in calls:
            yield ToolResult(calls[message.tool_call_id], seen)
        elif message.role == "user" and about.is_user_input and length:
            yield Message(name, seen, origin, "user", length)


def _counters(log: Log, logged: bytes) -> tuple[int, int, int, int]:
    if logged in (b"", b"null") or (m := parse(logged, _Metrics, log.reject)) is None:
        return 0, 0, 0, 0
    if m.input_tokens is UNSET and m.output_tokens is UNSET and b'okens"' in logged:
        log.reject(NO_KNOWN_COUNTER)
    return m.input_tokens or 0, m.cache_read_tokens or 0, m.cache_creation_tokens or 0, m.output_tokens or 0
