"""Amp rewrote one document per thread. Its ledger and its messages describe the same calls."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from msgspec import Raw, Struct, field
from msgspec.structs import replace

from tokenbook.sources.agents.files import path_of
from tokenbook.sources.content_blocks import Content, Conversation
from tokenbook.sources.document import load, usage_in
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of, repository_of
from tokenbook.sources.remainder import aside
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.records import Count, Origin, Record, Sighting, Time, identity, withdrawal

_SUBAGENTS = ("subagent", "oracle", "codebase-search")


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
    usage: Raw = Raw()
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
    subagent_thread: str | None = field(default=None, name="subagentThreadID")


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
    fork_point_index: int | None = None
    main_thread: str | None = field(default=None, name="mainThreadID")


def read(log: Log) -> Iterator[Record]:
    thread = load(log, _Thread) or _Thread()
    id = thread.id or names_in(log.path, 1)[0].removesuffix(".json")
    origin, copies = _origin(thread, id), _copies(thread)
    # A reading that takes a fork or a subagent for a plain thread has other keys, which are withdrawn.
    scope = f"{id} derived" if thread.fork_point_index is not None or origin.subagent else id
    plain: set[int] = set()
    entries: dict[int | None, list[_Entry]] = {}
    for logged in (thread.usage_ledger and thread.usage_ledger.events) or ():
        entries.setdefault(logged.to_message_id, []).append(logged)
        if scope != id:
            plain.update(_keys(id, logged))
    created = latest = _time(thread.created)
    conversation = Conversation(id, origin)
    keys: set[int] = set()
    for position, message in enumerate(thread.messages or ()):
        number = f"#{position}" if message.message_id is None else message.message_id
        usage = usage_in(message.usage, _Usage, log.reject) if message.role == "assistant" else None
        if usage and scope != id:
            plain.add(identity("amp", id, number, usage.input_tokens or 0))
        if position < copies:
            continue
        at = _time(message.timestamp or (message.meta.sent_at if message.meta else None))
        model = UNKNOWN_MODEL
        if usage:
            entry = _take_entry(entries.get(number, []) if isinstance(number, int) else [], usage)
            at, model = entry.timestamp or usage.timestamp or at, entry.model or usage.model or model
            # Editing a prompt drops the replies after it, and their numbers may be given out again.
            keys.add(key := identity("amp", scope, number, usage.input_tokens or 0))
            yield from _sighting(log, key, at or created, origin, model, entry.tokens, usage)
        if latest := at or latest:
            name = f"{id} {number} {message.role}"
            yield from conversation.activity(name, message.role, message.content, latest, model)
    for entry in chain.from_iterable(entries.values()):
        key, own = _keys(scope, entry)
        keys.add(key := own if entry.to_message_id is None or key in keys or not _is_reply(entry) else key)
        if entry.subagent_thread:
            plain.add(key)
            key = _key_of_sum(entry.subagent_thread)
        yield from _entry_sighting(log, key, entry, entry.timestamp or created, origin)
        latest = latest or entry.timestamp
    if origin.subagent and keys:
        plain.add(_key_of_sum(id))
    if latest:
        yield from (withdrawal(key, latest) for key in sorted(plain))


def _copies(thread: _Thread) -> int:
    """How many messages a fork has from its parent. Editing one of those prompts replaces the rest."""
    copies = 0 if thread.fork_point_index is None else max(0, thread.fork_point_index + 1)
    for position, message in enumerate((thread.messages or [])[:copies]):
        if thread.created and message.meta and (message.meta.sent_at or 0) > thread.created:
            return position
    return copies


def _keys(scope: str, entry: _Entry) -> tuple[int, int]:
    """The key that its reply had, if that has been dropped, and a key of its own."""
    return (
        identity("amp", scope, entry.to_message_id, entry.tokens.input or 0),
        identity("amp", scope, entry.id or _described(entry)),
    )


def _described(entry: _Entry) -> str:
    """Part of a key, so it must not change with the fields."""
    return f"{entry}".rpartition(", subagent_thread=")[0] + ")"


def _key_of_sum(subagent_thread: str) -> int:
    """A parent's ledger sums up each subagent. The subagent's own thread, if it is there, withdraws that."""
    return identity("amp", "sum", subagent_thread)


def _entry_sighting(log: Log, key: int, entry: _Entry, at: datetime | None, origin: Origin) -> list[Sighting]:
    is_sum = entry.operation_type in _SUBAGENTS
    if is_sum:
        origin = replace(origin, subagent=entry.subagent_thread or entry.operation_type)
    elif not _is_reply(entry):
        origin = aside(origin)
    found = _sighting(log, key, at, origin, entry.model or UNKNOWN_MODEL, entry.tokens, _Usage())
    return [replace(sighting, single=not is_sum) for sighting in found]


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


def _origin(thread: _Thread, id: str) -> Origin:
    start = thread.env.initial if thread.env else None
    tree = start.trees[0] if start and start.trees else _Tree()
    repository = tree.repository or _Repository()
    return Origin(
        thread.main_thread or id,
        path_of(tree.uri) if tree.uri and tree.uri.startswith("file://") else "",
        (repository.ref or "").removeprefix("refs/heads/"),
        id if thread.main_thread else "",
        repository_of(repository.url or ""),
    )
