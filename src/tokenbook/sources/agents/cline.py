"""Cline's extension keeps a folder per task, and its CLI rewrites one document per session."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec import Struct

from tokenbook.sources import content_blocks
from tokenbook.sources.agents import cline_tasks
from tokenbook.sources.agents.cline_tasks import Entry, Task
from tokenbook.sources.document import embedded, hint, ignore, load
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.locations.documents import cline_directory, cline_sidecar
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE
from tokenbook.usage.records import Count, Dollars, Origin, Record, Sighting, identity, withdrawal

_RESTORED = "deleted_api_reqs"


def read(log: Log) -> Iterator[Record]:
    return _session_records(log) if log.path.endswith(".messages.json") else _task_records(log)


class _ModelChange(Struct, gc=False):
    ts: Milliseconds = 0
    model_id: str | None = None
    model_provider_id: str | None = None


class _TaskMetadata(Struct):
    model_usage: list[_ModelChange] = []


class _Request(Struct):
    request: str = ""


class _Memory(Struct):
    requests: set[float] = set()  # The `ts` of every entry with counters that the log has held.


def _task_records(log: Log) -> Iterator[Record]:
    memory = log.memory(_Memory)
    entries = load(log, list[Entry]) or []
    origin = cline_tasks.origin_of(log.path, cline_directory(log.path) or _directory_in_request(entries))
    task = Task(
        "cline", origin, _models(log.path), lambda used, _: used.tokens_in or 0, (_RESTORED, "subagent_usage")
    )
    requests = cline_tasks.requests(log, task, entries)
    removed = memory.requests.difference(requests)
    memory.requests.update(requests)
    # Restoring a checkpoint replaces the entries after it with their sum. That sum must count in a first
    # run, so it takes the place of those that were read before, and is dated when they began.
    for checkpoint, entry in pairwise(entries):
        if entry.say == _RESTORED and entry.ts in requests and checkpoint.ts:
            requests[entry.ts].at = from_milliseconds(checkpoint.ts)
            for ts in sorted(ts for ts in removed if checkpoint.ts < ts < entry.ts):
                yield withdrawal(task.key(ts), from_milliseconds(ts))
    yield from requests.values()
    yield from cline_tasks.activity(task, entries)


def _directory_in_request(entries: list[Entry]) -> str:
    text = next((entry.text for entry in entries if entry.say == cline_tasks.REQUEST), None)
    first = embedded(text or "", _Request, ignore)
    return cline_tasks.directory_in(first.request) if first else ""


def _models(path: str) -> Callable[[float], tuple[str, str]]:
    metadata = hint(cline_sidecar(path)[0], _TaskMetadata) or _TaskMetadata()
    changes = sorted(metadata.model_usage, key=lambda change: change.ts) or [_ModelChange()]
    times = [change.ts for change in changes]

    def model_at(ts: float) -> tuple[str, str]:
        change = changes[max(0, bisect_right(times, ts) - 1)]
        return change.model_id or UNKNOWN_MODEL, change.model_provider_id or ""

    return model_at


class _Model(Struct, gc=False):
    id: str | None = None
    provider: str | None = None


class _Metrics(Struct, gc=False, rename="camel"):
    input_tokens: Count | None = 0  # Includes both cache counters, unlike the extension's.
    output_tokens: Count | None = 0
    cache_read_tokens: Count | None = 0
    cache_write_tokens: Count | None = 0
    cost: Dollars | None = None


class _Message(Struct, gc=False, rename="camel"):
    id: str | None = None
    role: str = ""
    content: content_blocks.Content = None
    ts: Milliseconds | None = None
    model_info: _Model | None = None
    metrics: _Metrics | None = None


class _Session(Struct, rename="camel"):
    session_id: str | None = None
    messages: list[_Message] = []


class _Manifest(Struct):
    cwd: str | None = None
    model: str | None = None
    provider: str | None = None


def _session_records(log: Log) -> Iterator[Record]:
    session = load(log, _Session) or _Session()
    manifest = hint(cline_sidecar(log.path)[0], _Manifest) or _Manifest()
    id = session.session_id or names_in(log.path, 1)[0].removesuffix(".messages.json")
    origin = Origin(id, manifest.cwd or "")
    model, provider = manifest.model or UNKNOWN_MODEL, manifest.provider
    ts = next((message.ts for message in session.messages if message.ts), None)
    for position, message in enumerate(session.messages):
        if not (ts := message.ts or ts):
            if message.metrics:
                log.reject(NO_TIME)
            continue
        if (info := message.model_info) and info.id:
            model, provider = info.id, info.provider
        name, at = f"{id} {message.id or f'#{position}'}", from_milliseconds(ts)
        yield from content_blocks.activity(name, message.role, message.content, at, origin, model)
        if (used := message.metrics) and message.role == "assistant":
            cached, written = used.cache_read_tokens or 0, used.cache_write_tokens or 0
            fresh = max(0, (used.input_tokens or 0) - cached - written)
            counters = fresh, cached, written, used.output_tokens or 0
            sighting = Sighting(
                identity("cline", name), at, origin, model, *counters, provider=provider or provider_of(model)
            )
            if used.cost:
                sighting.cost, sighting.logged = from_dollars(used.cost), AGENT_ESTIMATE
            yield sighting
