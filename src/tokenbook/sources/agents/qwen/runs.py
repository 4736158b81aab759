"""`usage_record.jsonl` sums each run. Only it holds some side calls, such as the extraction of memories."""

from collections.abc import Iterator

from msgspec import Struct

from tokenbook.sources.agents.files import all_rows
from tokenbook.sources.agents.qwen.lines import CONVERSATION, Response, Unpaired, Usage, requests_in, sighting
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER
from tokenbook.sources.locations.qwen import TELEMETRY, chats_by_session, files_of
from tokenbook.sources.log import Log
from tokenbook.sources.remainder import remainder
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.looks import stamp_of
from tokenbook.usage.records import Count, Origin, Sighting


class _Sum(Struct, gc=False, rename="camel"):
    requests: Count = 0
    errors: Count = 0
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_tokens: Count | None = 0
    thoughts_tokens: Count | None = 0
    total_tokens: Count | None = None


class _Run(Struct, gc=False, rename="camel"):
    session_id: str
    timestamp: Milliseconds
    start_time: Milliseconds = 0
    project: str | None = None
    models: dict[str, _Sum] = {}
    run_scoped: bool = False  # Else the sums also hold what the session had used before.
    transcript_rebuild: bool = False  # Then they hold nothing but its telemetry.


def read(log: Log) -> Iterator[Sighting]:
    sessions: dict[str, list[_Run]] = {}
    for run in all_rows(log, log.path, _Run):
        if not run.transcript_rebuild:
            sessions.setdefault(run.session_id, []).append(run)
    chats = chats_by_session(log.path)
    for session, runs in sessions.items():
        # Without its chat, there is no telling what part of a sum the ledger already holds.
        if not all(chat.endswith(TELEMETRY) for chat in chats.get(session, ())):
            files = files_of(chats[session])
            if log.changed(session, f"{len(runs)} {runs[-1].timestamp} {[*map(stamp_of, files)]}"):
                logged = _logged(files)
                for run in runs:
                    yield from _remainders(run, logged, log)


def _logged(files: list[str]) -> list[Sighting]:
    """What the session's own logs count. The sums name models as the telemetry does."""
    found = [(file, request) for file in files for request in requests_in(file)]
    replies = Unpaired(request for _, request in found if isinstance(request, Sighting))
    logged = []
    for file, response in found:
        if isinstance(response, Response):
            is_counted = response.kind != CONVERSATION or not file.endswith(TELEMETRY)
            if replies.take(response.request) or is_counted or not response.request.total:
                logged.append(response.request)
    return [*logged, *replies]


def _remainders(run: _Run, logged: list[Sighting], log: Log) -> Iterator[Sighting]:
    start, end = from_milliseconds(run.start_time), from_milliseconds(run.timestamp)
    logged = [s for s in logged if s.at <= end and (not run.run_scoped or (s.at >= start and not s.copy))]
    usual = max(run.models, key=lambda model: run.models[model].input_tokens or 0, default="")
    origin = Origin(run.session_id, run.project or "", logged[-1].origin.branch if logged else "")
    for model, s in run.models.items():
        if s.input_tokens is None and s.output_tokens is None:
            log.reject(NO_KNOWN_COUNTER)
        usage = Usage(s.input_tokens, s.output_tokens, s.cached_tokens, s.thoughts_tokens, s.total_tokens)
        total = sighting(f"{run.session_id} {start.timestamp()} {model}", end, origin, model, usage, False)
        own = [r for r in logged if (r.model if r.model in run.models else usual) == model]
        total.requests = max(s.requests - s.errors - sum(not r.total for r in own), 1)
        yield remainder(total, own)
