"""Junie appends what its screen shows, and among that the usage of each request, with no id."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Raw, Struct

from tokenbook.sources.agents.files import all_rows
from tokenbook.sources.document import usage_in
from tokenbook.sources.locations.transcripts import junie_created_at, junie_directory, junie_session
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.times import Milliseconds, from_milliseconds, from_seconds
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE, NO_COST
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

_TOOLS = {
    f"{tool}BlockUpdatedEvent": tool for tool in ("Tool", "Terminal", "ViewFiles", "FileChanges", "Mcp")
}
_FAILED = {"COMPLETED": False, "FAILED": True, "REJECTED": True}


class _Usage(Struct, gc=False, rename="camel"):
    model: str | None = None
    input_tokens: Count | None = 0
    cache_input_tokens: Count | None = 0
    cache_create_tokens: Count | None = 0
    output_tokens: Count | None = 0
    cost: Dollars | None = None


class _Agent(Struct, gc=False):
    kind: str | None = None
    id: str | None = None
    name: str | None = None


class _Shown(Struct, gc=False, rename="camel"):
    """The many kinds use these names in their own ways."""

    kind: str = ""
    model_usage: list[Raw] | None = None
    agent: _Agent | str | None = None
    step_id: Any = None
    status: Any = None
    result: Any = None
    current_directory: Any = None


class _Event(Struct, gc=False, rename="camel"):
    agent_event: _Shown | None = None


class _Line(Struct, gc=False, rename="camel"):
    kind: str = ""
    timestamp_ms: Milliseconds | None = None
    prompt: Any = None
    event: _Event | str | None = None

    @property
    def shown(self) -> _Shown | None:
        return self.event.agent_event if isinstance(self.event, _Event) else None


class _State(Struct):
    untimed: int = 0  # Lines of usage so far.
    prompts: int = 0


def read(log: Log) -> Iterator[Record]:
    lines: Iterable[_Line]
    if directory := junie_directory(log.path):
        lines, state = log.follow(_Line, _State)
    else:  # The last folder that the log names is that of all its lines.
        lines, state = list(all_rows(log, log.path, _Line)), _State()
        named = (line.shown.current_directory for line in reversed(lines) if line.shown)
        directory = next((name for name in named if name and isinstance(name, str)), "")
    session = junie_session(log.path)
    main, began = Origin(session, directory), _start(log.path, session)
    for line in lines:
        at = from_milliseconds(line.timestamp_ms) if line.timestamp_ms else began
        if line.kind.endswith("UserPromptEvent") and isinstance(line.prompt, str) and line.prompt:
            state.prompts += 1
            name = f"{session} {line.timestamp_ms or state.prompts}"
            yield Message(name, at, main, "user", len(line.prompt))
        if (shown := line.shown) is None:
            continue
        kind, origin = shown.kind.rpartition(".")[2], _origin(main, shown.agent)
        if kind == "LlmResponseMetadataEvent":
            state.untimed += not line.timestamp_ms
            # A line can be written twice. Without a time, that cannot be told from two equal requests.
            moment = line.timestamp_ms or f"#{state.untimed}"
            for place, logged in enumerate(shown.model_usage or ()):
                if usage := usage_in(logged, _Usage, log.reject):
                    yield _sighting(usage, (session, moment, place), at, origin)
        elif isinstance(shown.step_id, str):
            name = f"{session} {shown.step_id}"
            if kind in _TOOLS:
                yield ToolCall(name, at, origin, _TOOLS[kind])
                if (failed := _FAILED.get(str(shown.status))) is not None:
                    yield ToolResult(name, at, failed)
            elif kind == "ResultBlockUpdatedEvent" and isinstance(shown.result, str) and shown.result:
                yield Message(name, at, origin, "assistant", len(shown.result))


def _start(path: str, session: str) -> datetime:
    with suppress(ValueError, OverflowError, OSError):
        return from_milliseconds(float(junie_created_at(path)))
    with suppress(ValueError):  # The name is in local time.
        return datetime.strptime(session[:21], "session-%y%m%d-%H%M%S").astimezone(UTC)
    return from_seconds(os.stat(path).st_mtime)


def _origin(main: Origin, agent: _Agent | str | None) -> Origin:
    if not isinstance(agent, _Agent) or not agent.kind or agent.kind.endswith("MainAgent"):
        return main
    return Origin(main.session, main.directory, subagent=agent.id or agent.name or agent.kind)


def _sighting(usage: _Usage, where: tuple[str, float | str, int], at: datetime, origin: Origin) -> Sighting:
    model, read, written = usage.model or UNKNOWN_MODEL, usage.cache_input_tokens, usage.cache_create_tokens
    counters = usage.input_tokens or 0, read or 0, written or 0, usage.output_tokens or 0
    return Sighting(
        identity("junie", *where, model, *counters),
        at,
        origin,
        model,
        *counters,
        provider=provider_of(model),
        cost=from_dollars(usage.cost or 0),
        logged=AGENT_ESTIMATE if usage.cost else NO_COST,
    )
