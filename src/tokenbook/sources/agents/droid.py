"""Factory's Droid rewrites a session's running total in its settings file, beside a transcript."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec import Raw, Struct

from tokenbook.sources.agents.files import all_rows
from tokenbook.sources.content_blocks import Content, Conversation
from tokenbook.sources.document import load, usage_in
from tokenbook.sources.ids import call_name
from tokenbook.sources.locations.documents import droid_transcript
from tokenbook.sources.locations.layouts import names_in, session_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.times import from_seconds
from tokenbook.usage.records import Count, Origin, Record, Sighting, Time, identity, withdrawal

_OWN_KEY = "custom:"


class _Usage(Struct, gc=False, rename="camel"):
    input_tokens: Count | None = 0
    output_tokens: Count | None = 0
    cache_creation_tokens: Count | None = 0
    cache_read_tokens: Count | None = 0
    thinking_tokens: Count | None = 0


class _Settings(Struct, gc=False, rename="camel"):
    model: str | None = None
    provider_lock: str | None = None
    provider_lock_timestamp: Time | None = None
    token_usage: Raw = Raw()  # The inclusive totals add subagents, which have files of their own.


class _Message(Struct, gc=False, rename="camel"):
    role: str = ""
    content: Content = None
    model_id: str | None = None
    visibility: str | None = None


class _Row(Struct, gc=False, rename="camel"):
    type: str = ""
    id: str | None = None
    timestamp: Time | None = None
    message: _Message | None = None
    cwd: str | None = None
    calling_session_id: str | None = None
    forked_at_message_id: str | None = None


def read(log: Log) -> Iterator[Record]:
    settings = load(log, _Settings) or _Settings()
    session = session_in(names_in(log.path, 1)[0].removesuffix(".settings.json"))
    origin, has_transcript = Origin(session), False
    began, logged_model = settings.provider_lock_timestamp, settings.model
    conversation, is_fork, last_copy = Conversation(session, origin), False, None
    for row in _transcript(log):
        if row.type == "session_start":
            parent, has_transcript = row.calling_session_id, True
            origin = Origin(parent or session, row.cwd or "", subagent=session if parent else "")
            conversation = Conversation(session, origin)
            # A fork counts from zero, but has its parent's messages and lock time.
            if last_copy := row.forked_at_message_id:
                is_fork, began = True, None
        elif last_copy:
            last_copy = None if row.id == last_copy else last_copy
        elif (message := row.message) and (at := row.timestamp):
            began = began or at
            logged_model = settings.model or message.model_id or logged_model
            name = call_name(row.id or f"{at.timestamp()} {message.role}", session)
            model = _model(message.model_id or logged_model)
            visible = message.role != "user" or not message.visibility
            yield from conversation.activity(name, message.role, message.content, at, model, visible=visible)
    if usage := usage_in(settings.token_usage, _Usage, log.reject):
        model, output = _model(logged_model), usage.output_tokens or 0
        # With the user's own key, the lock names a wire format.
        provider = None if (logged_model or "").startswith(_OWN_KEY) else settings.provider_lock
        key, began = identity("droid", session), began or from_seconds(os.stat(log.path).st_mtime)
        if is_fork:  # A reading that does not know of the fork has the parent's date, and the earliest wins.
            yield withdrawal(key, began)
            key = identity("droid", session, "fork")
        yield Sighting(
            key,
            began,
            origin,
            model,
            usage.input_tokens or 0,
            usage.cache_read_tokens or 0,
            usage.cache_creation_tokens or 0,
            output,
            min(usage.thinking_tokens or 0, output),
            provider=provider or provider_of(model),
            single=False,
            copy=not has_transcript,  # So that what a deleted transcript said of the project stands.
        )


def _transcript(log: Log) -> Iterator[_Row]:
    with suppress(FileNotFoundError):
        yield from all_rows(log, droid_transcript(log.path)[0], _Row, ("session_start", "message"))


@lru_cache(maxsize=256)
def _model(logged: str | None) -> str:
    """`custom:<label>-<n>` is the user's alias. It counts as a model only where the label plainly is one."""
    if not (alias := re.fullmatch(rf"{_OWN_KEY}(\D*\d.*)-(\d\d?)", logged or "")):
        return logged or UNKNOWN_MODEL
    # In `custom:claude-opus-4-5` the 5 may as well be a part of the version.
    may_be_a_version = alias[2] != "0" and re.search(r"[^\d]-\d\d?$", alias[1])
    return alias[1] if provider_of(alias[1]) and not may_be_a_version else alias[0]
