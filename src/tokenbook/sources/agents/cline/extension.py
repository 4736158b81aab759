"""A task folder of Cline's extension: what sets it apart from those of its descendants."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec import Struct

from tokenbook.sources.agents import cline_tasks
from tokenbook.sources.agents.cline.sessions import OTHER_AGENTS
from tokenbook.sources.agents.cline_tasks import Entry, Task
from tokenbook.sources.document import embedded, hint, ignore, load
from tokenbook.sources.locations.documents import cline_directory, cline_sidecar
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.records import Origin, Record, withdrawal

_RESTORED = "deleted_api_reqs"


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


def read(log: Log) -> Iterator[Record]:
    memory = log.memory(_Memory)
    entries = load(log, list[Entry]) or []
    id = cline_tasks.id_of(log.path)
    origin = Origin(id, cline_directory(log.path) or _directory_in_request(entries))
    sums = _RESTORED, "subagent_usage"
    task = Task("cline", id, origin, _models(log.path), lambda used, _: used.tokens_in or 0, sums)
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
    for request in requests.values():
        yield withdrawal(request.key, request.at) if request.provider in OTHER_AGENTS else request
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
