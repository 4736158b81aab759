"""The requests in a session's lines. A reply and its telemetry share no id, so their counters pair them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from tokenbook.sources.agents.gemini import output_of
from tokenbook.sources.locations.layouts import SEP
from tokenbook.sources.locations.qwen import subagent_files
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of, session_of
from tokenbook.sources.remainder import aside
from tokenbook.usage.records import Count, Origin, Sighting, Time, identity, withdrawal

CONVERSATION, SUBAGENT, SIDE_CALL = range(3)
_SIDE_PROMPTS = ("compress-", "side-query:")
_subagent_prompt = re.compile(r"[^#]+#([^#]+)#\d+").fullmatch


class Usage(Struct, gc=False, rename="camel"):
    prompt_token_count: Count | None = None  # Includes the cached ones.
    candidates_token_count: Count | None = None
    cached_content_token_count: Count | None = 0
    thoughts_token_count: Count | None = 0
    total_token_count: Count | None = None


class _Telemetry(Struct, gc=False):
    name: str = field(default="", name="event.name")
    model: str | None = None
    prompt_id: str | None = None
    input_token_count: Count | None = 0
    output_token_count: Count | None = 0
    cached_content_token_count: Count | None = 0
    thoughts_token_count: Count | None = 0
    total_token_count: Count | None = None


class _Payload(Struct, gc=False, rename="camel"):
    ui_event: _Telemetry | None = None


class _Fork(Struct, gc=False):
    pass


class Line(Struct, gc=False, rename="camel"):
    uuid: str | None = None
    session_id: str | None = None
    timestamp: Time | None = None
    type: str = ""
    cwd: str | None = None
    git_branch: str | None = None
    subtype: str | None = None
    model: str | None = None
    usage_metadata: Usage | None = None
    system_payload: _Payload | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = False
    forked_from: _Fork | None = None


class Response(NamedTuple):
    """A request as the telemetry has it."""

    kind: int
    request: Sighting


class Unpaired:
    """Requests, of which each can be taken by one other account of it."""

    def __init__(self, replies: Iterable[Sighting]) -> None:
        self._left: dict[tuple[int, int, int], list[Sighting]] = {}
        for reply in replies:
            self._left.setdefault(_counters(reply), []).append(reply)

    def take(self, request: Sighting) -> Sighting | None:
        twins = self._left.get(_counters(request))
        return twins.pop(0) if twins else None

    def __iter__(self) -> Iterator[Sighting]:
        return (reply for twins in self._left.values() for reply in twins)


class Responses:
    """What one log's telemetry adds to the session's replies."""

    def __init__(self, path: str) -> None:
        self._path = path

    @cached_property
    def _files(self) -> list[str]:
        return subagent_files(self._path)

    @cached_property
    def _replies(self) -> Unpaired:
        return Unpaired(r for file in self._files for r in requests_in(file) if isinstance(r, Sighting))

    def beside_the_conversation(self, response: Response) -> Iterator[Sighting]:
        kind, request = response
        if kind == SIDE_CALL:
            yield request
        elif request.copy:  # The subagents' own logs stay with the original session.
            return
        elif reply := self._replies.take(request):
            yield withdrawal(request.key, request.at)
            if reply.model == UNKNOWN_MODEL:
                yield replace(reply, model=request.model, provider=request.provider, revision=1)
        elif not self._was_deleted(request.origin.subagent):
            yield request

    def _was_deleted(self, subagent: str) -> bool:
        """Then the ledger may hold the subagent's requests from its own log."""
        names = {file.rpartition(SEP)[2] for file in self._files}
        return f"agent-{subagent}.meta.json" in names and f"agent-{subagent}.jsonl" not in names


def requests_in(path: str) -> Iterator[Sighting | Response]:
    """The replies and the telemetry in another log. Its own read reports what is wrong with it."""
    if path.endswith(".meta.json"):
        return
    session = session_of(path)
    with suppress(OSError):
        for line in Log(path).rows(Line):
            if response := response_in(line, session):
                yield response
            elif line.type == "assistant" and line.usage_metadata and line.timestamp:
                yield reply_in(line, line.usage_metadata, line.timestamp, origin_of(line, session))


def origin_of(line: Line, unnamed_session: str) -> Origin:
    subagent = line.agent_id or ("subagent" if line.is_sidechain else "")
    return Origin(line.session_id or unnamed_session, line.cwd or "", line.git_branch or "", subagent)


def name_of(line: Line, at: datetime) -> str:
    return line.uuid or f"{at.timestamp()} {line.type}"


def reply_in(line: Line, usage: Usage, at: datetime, origin: Origin) -> Sighting:
    return sighting(name_of(line, at), at, origin, line.model, usage, line.forked_from is not None)


def response_in(line: Line, unnamed_session: str) -> Response | None:
    t = line.system_payload.ui_event if line.system_payload else None
    if t is None or t.name != "qwen-code.api_response" or (at := line.timestamp) is None or line.agent_id:
        return None
    origin, prompt = origin_of(line, unnamed_session), t.prompt_id or ""
    if subagent := _subagent_prompt(prompt):
        kind, origin = SUBAGENT, replace(origin, subagent=subagent[1])
    else:
        kind, origin = SIDE_CALL if prompt.startswith(_SIDE_PROMPTS) else CONVERSATION, aside(origin)
    usage = Usage(
        t.input_token_count,
        t.output_token_count,
        t.cached_content_token_count,
        t.thoughts_token_count,
        t.total_token_count,
    )
    return Response(
        kind, sighting(name_of(line, at), at, origin, t.model, usage, line.forked_from is not None)
    )


def sighting(
    name: str, at: datetime, origin: Origin, model: str | None, usage: Usage, copy: bool
) -> Sighting:
    prompt, cached = usage.prompt_token_count or 0, usage.cached_content_token_count or 0
    thoughts, model = usage.thoughts_token_count or 0, model or UNKNOWN_MODEL
    output = output_of(usage.candidates_token_count or 0, thoughts, prompt, usage.total_token_count)
    return Sighting(
        identity("qwen", name),
        at,
        origin,
        model,
        max(0, prompt - cached),
        cached,
        0,
        output,
        min(thoughts, output),
        provider=provider_of(model),
        copy=copy,
    )


def _counters(request: Sighting) -> tuple[int, int, int]:
    return request.input, request.cache_read, request.output
