"""The task folders of Cline and its descendants, Roo Code and Kilo Code.

`ui_messages.json` is the chat as it is shown. A request's entry is written first, and its counters later.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct

from tokenbook.sources.document import embedded, ignore, usage_in
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.locations.layouts import names_in, session_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import provider_of
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE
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

REQUEST = "api_req_started"

_TOOLS = {
    "command": "execute_command",
    "use_mcp_server": "use_mcp_server",
    "browser_action_launch": "browser_action",
    "browser_action": "browser_action",
    "use_subagents": "use_subagents",
}
_tool_named = re.compile(r'\{\s*"tool"\s*:\s*"(\w{1,100})"').match
_directory_named = re.compile(
    r"# Current Work\w+ Directory \(((?:/|[A-Za-z]:/)[^\n]{0,4096}?)\) Files"
).search


class _ModelInfo(Struct, gc=False, rename="camel"):
    provider_id: str | None = None
    model_id: str | None = None


class _Condensing(Struct, gc=False):
    cost: Dollars | None = None


class Entry(Struct, gc=False, rename="camel"):
    ts: Milliseconds = 0
    say: str | None = None
    ask: str | None = None
    text: str | None = None
    partial: bool | None = False
    model_info: _ModelInfo | None = None
    context_condense: _Condensing | None = None


class Counters(Struct, gc=False, rename="camel"):
    api_protocol: str | None = None
    tokens_in: Count | None = 0
    tokens_out: Count | None = 0
    cache_writes: Count | None = 0
    cache_reads: Count | None = 0
    cost: Dollars | None = None


class _Question(Struct, gc=False):
    question: str | None = None
    response: str | None = None


class Task(NamedTuple):
    """What differs between the extensions."""

    agent: str
    name: str  # What every copy of the task shares.
    origin: Origin
    model_at: Callable[[float], tuple[str, str]]  # The model and provider, for entries that name none.
    uncached: Callable[[Counters, float], int]
    sums: tuple[str, ...] = ()  # Entries that hold the counters of several requests.

    def key(self, ts: float) -> int:
        # A reading that does not know of a subtask's parent must not have the say in its session.
        return identity(self.agent, self.name, ts, *(["subtask"] if self.origin.subagent else []))


def id_of(path: str) -> str:
    return session_in(names_in(path, 2)[0])


def directory_in(prompt: str) -> str:
    """The first prompt of a task ends with a list of files under a heading that names the directory."""
    found = _directory_named(prompt, max(0, prompt.rfind("<environment_details>")))
    return found[1] if found else ""


def requests(log: Log, task: Task, entries: list[Entry]) -> dict[float, Sighting]:
    """By the `ts` of their entries."""
    found: dict[float, Sighting] = {}
    started = latest = None
    for entry in entries:
        if entry.say == REQUEST:
            started = entry
        elif entry.context_condense and entry.context_condense.cost and latest and latest.logged:
            # It has no counters and so can be no request. The extension adds its cost to the task's, too.
            latest.cost += from_dollars(entry.context_condense.cost)
            continue
        elif entry.say != "api_req_finished" and entry.say not in task.sums:
            continue
        # Early builds gave the counters an entry of their own.
        owner = (started or entry) if entry.say == "api_req_finished" else entry
        if not (counters := usage_in(entry.text or "", Counters, log.reject)):
            continue
        if not (counters.tokens_in or counters.tokens_out or counters.cache_reads or counters.cache_writes):
            continue
        if not owner.ts:
            log.reject(NO_TIME)
            continue
        latest = found[owner.ts] = _sighting(task, owner, counters)
    return found


def _sighting(task: Task, entry: Entry, counters: Counters) -> Sighting:
    model, provider = _model(task, entry)
    sighting = Sighting(
        task.key(entry.ts),
        from_milliseconds(entry.ts),
        task.origin,
        model,
        task.uncached(counters, entry.ts),
        counters.cache_reads or 0,
        counters.cache_writes or 0,
        counters.tokens_out or 0,
        provider=provider or provider_of(model),
        single=entry.say not in task.sums,
    )
    if counters.cost:  # Zero can mean that the extension had no price.
        sighting.cost, sighting.logged = from_dollars(counters.cost), AGENT_ESTIMATE
    return sighting


def _model(task: Task, entry: Entry) -> tuple[str, str]:
    info = entry.model_info
    return (info.model_id, info.provider_id or "") if info and info.model_id else task.model_at(entry.ts)


def activity(task: Task, entries: list[Entry]) -> Iterator[Record]:
    origin, model = task.origin, ""
    waiting: list[str] = []
    for entry in entries:
        if not entry.ts:
            continue
        if (kind := entry.say or entry.ask) == REQUEST:
            model = _model(task, entry)[0]
            for call in waiting:  # The next request carries their results, whose outcome is not logged.
                yield ToolResult(call, from_milliseconds(entry.ts))
            waiting = []
        elif not (text := entry.text):
            continue
        elif kind in ("task", "text") and entry is entries[0] and origin.subagent:
            continue  # The parent wrote it.
        elif kind == "user_feedback" or (kind in ("task", "text") and entry is entries[0]):
            yield Message(f"{task.name} {entry.ts}", from_milliseconds(entry.ts), origin, "user", len(text))
        elif length := _reply_length(kind, text):
            name = f"{task.name} {entry.ts}"
            yield Message(name, from_milliseconds(entry.ts), origin, "assistant", length, model)
        elif not entry.partial and (tool := _tool(kind, text)):
            waiting.append(f"{task.name} {entry.ts}")
            yield ToolCall(waiting[-1], from_milliseconds(entry.ts), origin, tool, model)


def _reply_length(kind: str | None, text: str) -> int:
    if kind in ("followup", "plan_mode_respond"):
        asked = embedded(text, _Question, ignore)
        return len((asked.question or asked.response or "") if asked else text)
    return len(text) if kind in ("text", "completion_result") else 0


def _tool(kind: str | None, text: str) -> str | None:
    if kind == "tool":
        return named[1] if (named := _tool_named(text)) else kind
    return _TOOLS.get(kind or "")
