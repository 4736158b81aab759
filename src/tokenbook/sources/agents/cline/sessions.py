"""Cline's CLI, and its extension since it shares that core, rewrite one document per session."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from msgspec import Raw, Struct
from msgspec.structs import replace

from tokenbook.sources.content_blocks import Block, Conversation
from tokenbook.sources.document import hint, load, usage_in
from tokenbook.sources.jsonl import NO_TIME, UNDECODABLE, decoder_for
from tokenbook.sources.locations.documents import cline_sidecar
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE
from tokenbook.usage.records import Count, Dollars, Origin, Record, Sighting, Time, identity, withdrawal

OTHER_AGENTS = ("claude-code", "openai-codex-cli", "opencode")  # Providers that log each request themselves.
_TASK_TAKEN_OVER = "Warning: this is a legacy conversation"
_NOT_TYPED = r"</?user_(?:input|command)\b[^<>]{0,200}>|<mode_notice>[^<>]*</mode_notice>\s*"


class _Model(Struct, gc=False):
    id: str | None = None
    provider: str | None = None


class _Metrics(Struct, gc=False, rename="camel"):
    input_tokens: Count | None = 0  # Includes both cache counters, unlike the extension's.
    output_tokens: Count | None = 0
    cache_read_tokens: Count | None = 0
    cache_write_tokens: Count | None = 0
    cost: Dollars | None = None


class _Outcome(Struct, gc=False):
    success: bool | None = None


class _Block(Block, gc=False):
    content: Raw = Raw()

    def failed(self) -> bool | None:
        """A tool takes several commands or files, and its result lists the outcome of each."""
        with suppress(*UNDECODABLE):
            if any(one.success is False for one in decoder_for(list[_Outcome]).decode(self.content)):
                return True
        return bool(self.is_error)


class _Display(Struct, gc=False, rename="camel"):
    display_role: str | None = None
    user_run_span: int | None = None  # How many typed prompts the message stands for.


class _Message(Struct, gc=False, rename="camel"):
    id: str | None = None
    role: str = ""
    content: str | list[_Block] | None = None
    ts: Milliseconds | None = None
    model_info: _Model | None = None
    metrics: Raw = Raw()
    metadata: _Display | None = None


class _Start(Struct):
    mode: str | None = None
    subagent: str | None = None


class _Session(Struct, rename="camel"):
    session_id: str | None = None  # A subagent's is `<parent>__<more>`.
    origin: _Start | None = None
    messages: list[_Message] = []


class _Fork(Struct, rename="camel"):
    forked_from_session_id: str


class _Git(Struct):
    branch: str | None = None


class _Import(Struct, rename="camel"):
    imported_at: Time


class _Metadata(Struct, rename="camel"):
    imported_from: _Import | None = None
    fork: _Fork | None = None
    git: _Git | None = None


class _Manifest(Struct):
    cwd: str | None = None
    model: str | None = None
    provider: str | None = None
    metadata: _Metadata | None = None


def read(log: Log) -> Iterator[Record]:
    session = load(log, _Session) or _Session()
    manifest = next(filter(None, (hint(path, _Manifest) for path in cline_sidecar(log.path))), _Manifest())
    id = session.session_id or names_in(log.path, 1)[0].removesuffix(".messages.json")
    origin = _origin(id, session, manifest)
    fork = manifest.metadata.fork if manifest.metadata and not origin.subagent else None
    parent = fork.forked_from_session_id if fork else id
    origins = {parent: replace(origin, session=parent), id: origin}
    conversations = {owner: Conversation(owner, origins[owner]) for owner in origins}
    model, provider = manifest.model or UNKNOWN_MODEL, manifest.provider
    ts = next((message.ts for message in session.messages if message.ts), None)
    taken_over = _imported(session, manifest) or _taken_over(session.messages)
    for position, message in enumerate(session.messages):
        used = usage_in(message.metrics, _Metrics, log.reject)
        if not (ts := message.ts or ts):
            if used:
                log.reject(NO_TIME)
            continue
        if (info := message.model_info) and info.id:
            model, provider = info.id, info.provider
        number, at = message.id or f"#{position}", from_milliseconds(ts)
        is_copy = _predates(ts, id)
        owner = parent if is_copy else id
        if position >= taken_over and not _predates(ts, owner):
            name, typed = f"{owner} {number}", _is_typed(message)
            yield from conversations[owner].activity(
                name, message.role, _text(message), at, model, visible=typed
            )
        if used and message.role == "assistant":
            # A fork or a restored checkpoint copies messages with their ids and times. Only a message that
            # lacks either is known by its session, as all were in the first release.
            by_session = {identity("cline", f"{holder} {number}") for holder in (id, owner)}
            shared = (message.id, ts) if message.id and message.ts else (f"{owner} {number}",)
            key = identity("cline", *shared)
            if position >= taken_over and provider not in OTHER_AGENTS:
                by_session.discard(key)
                yield _sighting(key, at, origins[owner], model, provider, used, is_copy)
            yield from (withdrawal(other, at) for other in sorted(by_session))


def _origin(id: str, session: _Session, manifest: _Manifest) -> Origin:
    top, _, below = id.partition("__")
    git = manifest.metadata.git if manifest.metadata else None
    subagent = below and ((session.origin and session.origin.subagent) or below)
    return Origin(top, manifest.cwd or "", (git and git.branch) or "", subagent)


def _predates(ts: float, session: str) -> bool:
    """Whether the session had a message from another. Its id begins with the time at which it was made."""
    start = re.match(r"\d{13}", session)
    return start is not None and ts < int(start[0])


def _imported(session: _Session, manifest: _Manifest) -> int:
    """How many messages were imported, with their usage, from the logs of Claude Code, Codex or OpenCode."""
    if manifest.metadata and (source := manifest.metadata.imported_from):
        until = source.imported_at.timestamp() * 1000
        foreign = [message.ts is not None and message.ts <= until for message in session.messages]
    elif session.origin and session.origin.mode == "import":
        foreign = [m.role == "assistant" and not (m.id or "").startswith("msg_") for m in session.messages]
    else:
        return 0
    return max((position + 1 for position, is_foreign in enumerate(foreign) if is_foreign), default=0)


def _taken_over(messages: list[_Message]) -> int:
    """How many messages restate a task folder that was resumed. The last reply of them has the task's sum."""
    counted = 0
    for position, message in enumerate(messages):
        if (counted := counted + bool(message.metrics)) > 1:
            break
        text = (
            message.content[0].text
            if isinstance(message.content, list) and message.content
            else message.content
        )
        if message.role == "user" and isinstance(text, str) and text.startswith(_TASK_TAKEN_OVER):
            return position + 1
    return 0


def _is_typed(message: _Message) -> bool:
    shown = message.metadata
    return not (shown and message.role == "user" and (shown.display_role or shown.user_run_span == 0))


def _text(message: _Message) -> str | list[_Block] | None:
    """The content, without the tags that Cline puts around a prompt."""
    if message.role != "user" or not message.content:
        return message.content
    if isinstance(message.content, str):
        return re.sub(_NOT_TYPED, "", message.content)
    return [replace(b, text=re.sub(_NOT_TYPED, "", b.text)) if b.text else b for b in message.content]


def _sighting(
    key: int, at: datetime, origin: Origin, model: str, provider: str | None, used: _Metrics, copy: bool
) -> Sighting:
    cached, written = used.cache_read_tokens or 0, used.cache_write_tokens or 0
    counters = max(0, (used.input_tokens or 0) - cached - written), cached, written, used.output_tokens or 0
    sighting = Sighting(key, at, origin, model, *counters, provider=provider or provider_of(model), copy=copy)
    if used.cost:
        sighting.cost, sighting.logged = from_dollars(used.cost), AGENT_ESTIMATE
    return sighting
