"""Amp rewrote one document per thread. Its ledger and its messages describe the same calls."""

import re
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import unquote

from msgspec import Struct

from tokenbook.sources.content_blocks import Content, activity
from tokenbook.sources.document import load
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of, repository_of
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.records import Count, Origin, Record, Sighting, Time, identity


class _Usage(Struct, gc=False, rename="camel"):
    model: str | None = None
    input_tokens: Count | None = 0
    output_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = 0
    cache_read_input_tokens: Count | None = 0
    timestamp: Time | None = None


class _Meta(Struct, gc=False, rename="camel"):
    sent_at: Milliseconds | None = None


class _Message(Struct, gc=False, rename="camel"):
    role: str = ""
    message_id: int | None = None
    content: Content = None
    usage: _Usage | None = None
    meta: _Meta | None = None
    timestamp: Time | Milliseconds | None = None


class _Tokens(Struct, gc=False, frozen=True):
    input: Count | None = 0
    output: Count | None = 0


class _Entry(Struct, gc=False, rename="camel"):
    id: str | None = None
    timestamp: Time | None = None
    model: str | None = None
    tokens: _Tokens = _Tokens()
    operation_type: str | None = None
    to_message_id: int | None = None


class _Ledger(Struct, gc=False):
    events: list[_Entry] | None = None


class _Repository(Struct, gc=False):
    url: str | None = None
    ref: str | None = None


class _Tree(Struct, gc=False):
    uri: str | None = None
    repository: _Repository | None = None


class _Start(Struct, gc=False):
    trees: list[_Tree] | None = None


class _Environment(Struct, gc=False):
    initial: _Start | None = None


class _Thread(Struct, gc=False, rename="camel"):
    id: str | None = None
    created: Milliseconds | None = None
    env: _Environment | None = None
    messages: list[_Message] | None = None
    usage_ledger: _Ledger | None = None


def read(log: Log) -> Iterator[Record]:
    thread = load(log, _Thread) or _Thread()
    origin = _origin(thread, log.path)
    entries: dict[int | None, list[_Entry]] = {}
    for logged in (thread.usage_ledger and thread.usage_ledger.events) or ():
        entries.setdefault(logged.to_message_id, []).append(logged)
    created = latest = _time(thread.created)
    keys: set[int] = set()
    for position, message in enumerate(thread.messages or ()):
        number = f"#{position}" if message.message_id is None else message.message_id
        usage, model = message.usage, UNKNOWN_MODEL
        at = _time(message.timestamp or (message.meta.sent_at if message.meta else None))
        if usage and message.role == "assistant":
            entry = _take_entry(entries.get(number, []) if isinstance(number, int) else [], usage)
            at, model = entry.timestamp or usage.timestamp or at, entry.model or usage.model or model
            # Editing a prompt drops the replies after it, and their numbers may be given out again.
            keys.add(key := identity("amp", origin.session, number, usage.input_tokens or 0))
            yield from _sighting(log, key, at or created, origin, model, entry.tokens, usage)
        if latest := at or latest:
            name = f"{origin.session} {number} {message.role}"
            yield from activity(name, message.role, message.content, latest, origin, model)
    for reply, others in entries.items():
        for entry in others:
            # If its reply has been dropped, this is the key that the reply had.
            key = identity("amp", origin.session, reply, entry.tokens.input or 0)
            if reply is None or key in keys or not _is_reply(entry):
                key = identity("amp", origin.session, entry.id or f"{entry}")
            keys.add(key)
            model = entry.model or UNKNOWN_MODEL
            yield from _sighting(log, key, entry.timestamp or created, origin, model, entry.tokens, _Usage())


def _take_entry(entries: list[_Entry], usage: _Usage) -> _Entry:
    """Takes this reply's entry out of those that point at it. A reply without one speaks for itself."""
    own = _Tokens(usage.input_tokens, usage.output_tokens)
    for entry in entries:
        if entry.tokens == own:
            entries.remove(entry)
            return entry
    for entry in reversed(entries):
        if _is_reply(entry):
            entries.remove(entry)
            return entry
    return _Entry(tokens=own)


def _is_reply(entry: _Entry) -> bool:
    return entry.operation_type in (None, "inference")


def _sighting(
    log: Log, key: int, at: datetime | None, origin: Origin, model: str, tokens: _Tokens, cache: _Usage
) -> list[Sighting]:
    if at is None:
        log.reject(NO_TIME)
        return []
    read, written = cache.cache_read_input_tokens or 0, cache.cache_creation_input_tokens or 0
    counters = tokens.input or 0, read, written, tokens.output or 0
    return [Sighting(key, at, origin, model, *counters, provider=provider_of(model))]


def _time(logged: datetime | float | None) -> datetime | None:
    return from_milliseconds(logged) if isinstance(logged, float) else logged


def _origin(thread: _Thread, path: str) -> Origin:
    start = thread.env.initial if thread.env else None
    tree = start.trees[0] if start and start.trees else _Tree()
    repository = tree.repository or _Repository()
    local = re.fullmatch(r"file://(?:/(?=[A-Za-z]:))?(.+)", unquote(tree.uri or ""))
    return Origin(
        thread.id or names_in(path, 1)[0].removesuffix(".json"),
        local[1] if local else "",
        (repository.ref or "").removeprefix("refs/heads/"),
        repository=repository_of(repository.url or ""),
    )
