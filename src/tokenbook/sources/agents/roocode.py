"""Roo Code and its fork Kilo Code keep Cline's task folders, but name the model only in their prompts."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from msgspec import Raw, Struct

from tokenbook.sources.agents import cline_tasks
from tokenbook.sources.agents.cline_tasks import Counters, Entry, Task
from tokenbook.sources.document import embedded, hint, ignore, load
from tokenbook.sources.locations.documents import roocode_sidecars
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.sources.times import Milliseconds
from tokenbook.usage.records import Origin, Record, identity, withdrawal

_CACHE_ALWAYS_INCLUDED_FROM = datetime(2025, 10, 31, tzinfo=UTC).timestamp() * 1000
_model_named = re.compile(rb"<model>([^<>\\\"]{1,200})</model>").search


class _Sent(Struct, gc=False):
    role: str = ""
    content: Raw = Raw()  # Mostly tool results, so it is searched as bytes and never decoded.
    ts: Milliseconds | None = None


class _Text(Struct, gc=False):
    text: str = ""


class _HistoryItem(Struct, rename="camel"):
    workspace: str | None = None
    root_task_id: str | None = None
    parent_task_id: str | None = None


def read_kilocode(log: Log) -> Iterator[Record]:
    return read(log, "kilocode")


def read(log: Log, agent: str = "roocode") -> Iterator[Record]:
    entries = load(log, list[Entry]) or []
    conversation, history_item = roocode_sidecars(log.path)
    sent = hint(conversation, list[_Sent]) or []
    prompts = [message for message in sent if message.role == "user"]
    item = hint(history_item, _HistoryItem) or _HistoryItem()
    id = cline_tasks.id_of(log.path)
    top = item.root_task_id or item.parent_task_id or id
    origin = Origin(top, item.workspace or _directory(prompts), subagent="" if top == id else id)
    # When Kilo Code forks or restores a session, it copies the entries to a task with another id.
    name = f"begun {entries[0].ts}" if agent == "kilocode" and entries else id
    task = Task(agent, name, origin, _models(prompts), _uncached)
    for ts, request in cline_tasks.requests(log, task, entries).items():
        if request.key != (by_id := identity(agent, id, ts)):
            yield withdrawal(by_id, request.at)
        yield request
    yield from cline_tasks.activity(task, entries)


def _uncached(used: Counters, ts: float) -> int:
    prompt, cache = used.tokens_in or 0, (used.cache_reads or 0) + (used.cache_writes or 0)
    excludes_cache = prompt < cache or (ts < _CACHE_ALWAYS_INCLUDED_FROM and used.api_protocol == "anthropic")
    return prompt if excludes_cache else prompt - cache


def _directory(prompts: list[_Sent]) -> str:
    text = bytes(prompts[0].content).decode(errors="replace") if prompts else ""
    blocks = embedded(text, list[_Text], ignore) or []
    return cline_tasks.directory_in("".join(block.text for block in blocks))


def _models(prompts: list[_Sent]) -> Callable[[float], tuple[str, str]]:
    """A request's prompt is saved just after its entry. Where prompts have no times, the last model holds."""
    times, models, model = [], [], UNKNOWN_MODEL
    for prompt in prompts:
        content = bytes(prompt.content)
        if (start := content.rfind(b"<environment_details>")) >= 0 and (tag := _model_named(content, start)):
            model = tag[1].decode(errors="replace").strip()
            if prompt.ts:
                times.append(prompt.ts)
                models.append(model)
    models.append(model)
    return lambda ts: (models[bisect_left(times, ts)], "")
