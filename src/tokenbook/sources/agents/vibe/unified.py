"""The layout from 2.26 on: a snapshot of the session, and a journal of what has happened since."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Raw, Struct, field

from tokenbook.sources.agents.files import all_rows
from tokenbook.sources.agents.vibe.meta import Config, Meta, total
from tokenbook.sources.document import MAX_DOCUMENT, hint, ignore, load, usage_in
from tokenbook.sources.locations.layouts import SEP, above
from tokenbook.sources.locations.vibe import META, generation_of, is_subagent, root_of
from tokenbook.sources.log import Log
from tokenbook.sources.sqlite import parse
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.records import Count, Message, Origin, Record, Sighting, ToolCall, ToolResult, identity

UNREADABLE = "sessions whose state is missing, or in a layout that we do not know"

_DELTA = "projection_delta"
_FAILED = {"completed": False, "failed": True}


class _Current(Struct, gc=False):
    generation: str = ""


class _File(Struct, gc=False):
    path: str = ""
    chunks: list[str] | None = None


class _Manifest(Struct, gc=False):
    projection_state: _File = field(default_factory=_File)
    recovery_journal_segment: _File = field(default_factory=_File)


class _Usage(Struct, gc=False, rename="camel"):
    input_tokens: Count = 0
    cached_input_tokens: Count | None = 0
    output_tokens: Count = 0


class _Session(Struct, gc=False, rename="camel"):
    id: str
    created_at: Milliseconds
    root_session_id: str | None = None
    token_usage: Raw = Raw()


class _History(Struct, gc=False):
    entries: list[Raw] = []


class _State(Struct, gc=False):
    session: _Session
    history: _History = field(default_factory=_History)


class _Projection(Struct, gc=False):
    snapshot: _State


class _Change(Struct, gc=False):
    state: _State | None = None
    entry: Raw = Raw()


class _Payload(Struct, gc=False):
    delta: list[_Change] = []


class _Line(Struct, gc=False):
    type: str = ""
    payload: _Payload = field(default_factory=_Payload)


class _Settings(Config):
    cwd: str | None = None


class _Runtime(Struct, gc=False):
    session_metadata: _Settings = field(default_factory=_Settings)


class _Detail(Struct, gc=False, rename="camel"):
    text: str | None = None
    tool_name: str | None = None
    status: str | None = None


class _Entry(Struct, gc=False, rename="camel"):
    id: str
    created_at: Milliseconds
    updated_at: Milliseconds | None = None
    role: str = ""
    source: str | None = None
    content: list[_Detail] = []
    detail: _Detail | None = None
    state: _Detail | None = None


def read(log: Log) -> Iterator[Record]:
    if load(log, _Current) is None:
        return
    folder = above(log.path)
    generation = generation_of(folder)
    manifest = load(log, _Manifest, generation + "manifest.json") or _Manifest()
    projection = load(log, _Projection, generation + "projection-state.json")
    session = projection.snapshot.session if projection else None
    entries = [*_chunks(folder, manifest), *(projection.snapshot.history.entries if projection else ())]
    for change in _journal(log, folder, manifest):  # A running or killed turn is only here.
        session = change.state.session if change.state else session
        entries += [change.entry] if change.entry else []
    if session is None or (is_subagent(folder) and not session.root_session_id):
        log.lack(UNREADABLE)
        return
    whole = _total(log, session, folder)
    yield whole
    for entry in filter(None, (parse(bytes(entry), _Entry, ignore) for entry in entries)):
        if not entry.id.startswith("imported-"):  # From the session that this one forked or took over.
            yield from _activity(entry, f"{session.id} {entry.id}", whole)


def _total(log: Log, session: _Session, folder: str) -> Sighting:
    """A subagent names no model unless it has one of its own."""
    root = root_of(folder)
    meta, own = hint(root + META, Meta) or Meta(), _settings(folder)
    top, subagent = (session.root_session_id or "", session.id) if is_subagent(folder) else (session.id, "")
    config = own if subagent and own.active_model else meta.config or _settings(root)
    origin = Origin(top, meta.directory or own.cwd or "", meta.git_branch or "", subagent)
    usage = usage_in(session.token_usage, _Usage, log.reject) or _Usage()
    counters = usage.input_tokens, usage.cached_input_tokens or 0, usage.output_tokens
    key = identity("vibe", "unified", session.id)
    return total(key, from_milliseconds(session.created_at), origin, config, *counters)


def _settings(folder: str) -> _Settings:
    return (hint(generation_of(folder) + "runtime-state.json", _Runtime) or _Runtime()).session_metadata


def _journal(log: Log, folder: str, manifest: _Manifest) -> Iterator[_Change]:
    path = f"{folder}journal{SEP}{os.path.basename(manifest.recovery_journal_segment.path)}"
    if os.path.isfile(path):
        for line in all_rows(log, path, _Line, (_DELTA,)):
            if line.type == _DELTA:
                yield from line.payload.delta


def _chunks(folder: str, manifest: _Manifest) -> Iterator[Raw]:
    """The earlier conversation. A chunk is named after its content, and may be compressed later."""
    shape: Any = list[Raw]
    for name in filter(str.isalnum, manifest.projection_state.chunks or ()):
        if entries := hint(path := f"{folder}chunks{SEP}{name}.json", shape):
            yield from entries
        else:
            with suppress(OSError, EOFError, zlib.error), gzip.open(f"{path}.gz") as file:
                yield from parse(file.read(MAX_DOCUMENT), shape, ignore) or ()


def _activity(entry: _Entry, name: str, whole: Sighting) -> Iterator[Record]:
    at, length = from_milliseconds(entry.created_at), sum(len(block.text or "") for block in entry.content)
    if entry.detail and entry.detail.tool_name:
        yield ToolCall(name, at, whole.origin, entry.detail.tool_name, whole.model)
        if entry.state and (failed := _FAILED.get(entry.state.status or "")) is not None:
            yield ToolResult(name, from_milliseconds(entry.updated_at or entry.created_at), failed)
    elif length and entry.role == "assistant":
        yield Message(name, at, whole.origin, "assistant", length, whole.model)
    elif length and entry.role == "user" and entry.source != "harness" and not whole.origin.subagent:
        yield Message(name, at, whole.origin, "user", length)
