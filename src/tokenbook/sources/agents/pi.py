"""pi writes one JSON line per entry; a fork copies entries with their ids and times unchanged."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from msgspec import Raw, Struct

from tokenbook.sources.document import embedded, ignore
from tokenbook.sources.handover import handed_over
from tokenbook.sources.ids import dated_call_name
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME, UNDECODABLE, decoder_for
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of, session_of
from tokenbook.sources.remainder import aside
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE, REPORTED
from tokenbook.usage.records import (
    Count,
    Dollars,
    Message,
    Origin,
    Record,
    Sighting,
    Time,
    ToolCall,
    ToolResult,
    identity,
    withdrawal,
)

KINDS = ("session", "message", "usage", "model_usage", "compaction", "branch_summary", "model_change")
_session_folder = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)").fullmatch
_decode_text = decoder_for(str).decode


class _Cost(Struct, gc=False, rename="camel"):
    total: Dollars | None = None
    total_from_provider: bool | None = False


class Usage(Struct, gc=False, rename="camel"):
    input: Count | None = None
    output: Count | None = None
    cache_read: Count | None = 0
    cache_write: Count | None = 0
    cache_write1h: Count | None = 0
    reasoning: Count | None = 0
    cost: _Cost | None = None


class _Block(Struct, gc=False):
    type: str = ""
    text: Raw = Raw()  # Most text is a tool's result, which need never be built.
    id: str = ""
    name: str = ""


class Said(Struct, gc=False, rename="camel"):
    role: str = ""
    content: str | list[_Block] | None = None
    provider: str | None = None
    model: str | None = None
    usage: Usage | None = None
    response_model: str | None = None
    response_id: str | None = None
    tool_call_id: str | None = None
    is_error: bool | None = False


class Entry(Struct, gc=False, rename="camel"):
    type: str = ""
    id: str | None = None
    timestamp: Time | None = None
    message: Said | None = None
    usage: Usage | None = None
    provider: str | None = None
    model: str | None = None
    model_id: str | None = None
    version: int | None = None
    cwd: str | None = None
    parent_session: str | None = None


class State(Struct):
    origin: Origin | None = None
    forked_at: Time | None = None
    model: str = ""
    provider: str = ""
    replied_at: Time | None = None
    began_without_ids: bool = False


class _Memory(Struct):
    began_without_ids: bool = False


def read(log: Log) -> Iterator[Record]:
    entries, state = log.follow(Entry, State, KINDS)
    memory = log.memory(_Memory)

    def keyed(entry: Entry, sighting: Sighting) -> Iterable[Sighting]:
        memory.began_without_ids |= state.began_without_ids
        sighting.key = identity("pi", entry.id, sighting.at) if entry.id else _key_without_id(sighting)
        if entry.id and memory.began_without_ids:  # The migration from version 1 gave it an id.
            return withdrawal(_key_without_id(sighting), sighting.at), sighting
        return (sighting,)

    found = records(entries, state, log, keyed)
    # A subagent's log lies in a folder that is named after its parent's.
    parent = next(filter(None, map(_session_folder, names_in(log.path, 5)[:-1])), None)
    return _of_subagent(found, parent[1], session_of(log.path), state) if parent else found


def _of_subagent(found: Iterable[Record], parent: str, name: str, state: State) -> Iterator[Record]:
    for record in found:
        if state.forked_at and record.at < state.forked_at:
            yield record
        elif not (isinstance(record, Message) and record.role == "user"):
            yield handed_over(record, parent, name)


def records(
    entries: Iterable[Entry], state: State, log: Log, keyed: Callable[[Entry, Sighting], Iterable[Sighting]]
) -> Iterator[Record]:
    """Of pi, or of an agent built on it. `keyed` gives a sighting its key."""
    origin = state.origin or Origin(session_of(log.path))
    for entry in entries:
        message = entry.message
        usage = message.usage if message else entry.usage
        if (at := entry.timestamp) is None:
            if usage:
                log.reject(NO_TIME)
            continue
        model, provider = entry.model, entry.provider
        if message:
            if message.role == "assistant":
                state.model = message.response_model or message.model or state.model
                state.provider, state.replied_at = message.provider or state.provider, at
            yield from _conversation(message, state, at, origin)
        elif entry.type == "session":
            origin = state.origin = Origin(entry.id or origin.session, entry.cwd or "")
            state.forked_at = at if entry.parent_session else None
            # Only version 1 named a model in the header, and its migration leaves that there.
            state.began_without_ids = entry.version is None or entry.model_id is not None
        elif entry.type == "model_change" and state.replied_at is None:
            # This may name a virtual router, so the last reply's model comes first.
            state.model, state.provider = entry.model_id or "", entry.provider or ""
        if usage is None:
            continue

        model = model or state.model or UNKNOWN_MODEL
        sighting = Sighting(
            0,
            at,
            origin if message else aside(origin),
            model,
            usage.input or 0,
            usage.cache_read or 0,
            usage.cache_write or 0,
            usage.output or 0,
            usage.reasoning or 0,
            usage.cache_write1h or 0,
            provider or state.provider or provider_of(model),
            id=(message and message.response_id) or "",
            copy=state.forked_at is not None and at < state.forked_at,
        )
        if not sighting.total:
            if usage.input is None and usage.output is None:
                log.reject(NO_KNOWN_COUNTER)
            continue
        if usage.cost and usage.cost.total:  # Zero can mean that pi had no price.
            sighting.cost = from_dollars(usage.cost.total)
            sighting.logged = REPORTED if usage.cost.total_from_provider else AGENT_ESTIMATE
        yield from keyed(entry, sighting)


def _key_without_id(s: Sighting) -> int:
    return identity("pi", s.input, s.cache_read, s.cache_write, s.output, s.at)


def _conversation(message: Said, state: State, at: datetime, origin: Origin) -> Iterator[Record]:
    if message.tool_call_id:
        yield ToolResult(dated_call_name(message.tool_call_id, state.replied_at), at, bool(message.is_error))
    elif message.role in ("user", "assistant"):
        content = message.content or ""
        length = len(content) if isinstance(content, str) else 0
        for block in () if isinstance(content, str) else content:
            if block.type == "toolCall":
                yield ToolCall(
                    dated_call_name(block.id, state.replied_at), at, origin, block.name, state.model
                )
            elif block.text:
                length += _length(block.text)
        if length or message.role == "user":
            model = state.model if message.role == "assistant" else ""
            yield Message(
                f"{at.timestamp()} {message.role} {length}", at, origin, message.role, length, model
            )


def _length(text: Raw) -> int:
    try:
        return len(_decode_text(text))
    except UNDECODABLE:
        return len(embedded(bytes(text).decode(errors="replace"), str, ignore) or "")
