"""The two stores that all sessions share: `session-store.db`, and telemetry files."""

import os
from collections import defaultdict
from collections.abc import Container, Iterator
from datetime import datetime

from msgspec import Struct, field, msgpack
from xxhash import xxh3_64_hexdigest

from tokenbook.sources.agents.copilot.lines import (
    REPLY,
    REQUEST,
    RESUME,
    SHUTDOWN,
    START,
    Event,
    origin_at_start,
)
from tokenbook.sources.agents.copilot.tally import (
    DEDUCTED,
    NanoUnits,
    Request,
    Run,
    Tally,
    picodollars,
    withdrawn,
)
from tokenbook.sources.agents.copilot.telemetry import Span, ranked, spans_in
from tokenbook.sources.locations.databases import (
    COPILOT_DATABASE,
    copilot_home,
    copilot_sessions,
    copilot_telemetry,
)
from tokenbook.sources.log import Cursor, Log
from tokenbook.sources.sqlite import Memory, Row, changed_parts, snapshot
from tokenbook.sources.times import in_utc
from tokenbook.usage.looks import stamp_of
from tokenbook.usage.records import Count, Origin, Record


class _SessionRow(Row):
    id: str
    cwd: str = ""


class _RequestRow(Row):
    session_id: str
    created_at: datetime
    model: str = ""
    copilot_usage_model: str = ""
    agent_id: str = ""
    initiator: str = ""
    input_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_tokens: Count = 0
    total_nano_aiu: NanoUnits = 0


class _Session(Struct):
    directory: str = ""
    requests: list[tuple[Request, int | None]] = []  # With its own key, if it is a sum.
    outranked: list[tuple[Request, int]] = []  # Sums, which an earlier run may have counted.
    compactions: list[Request] = []


class _Memory(Memory):
    # By telemetry file, with what was rejected in it.
    cursors: dict[str, tuple[Cursor, dict[str, int]]] = field(default_factory=dict)
    # By session and key, the requests that no shutdown has followed. They stay when the store loses them.
    awaiting: dict[str, dict[int, Request]] = field(default_factory=dict)


def read(log: Log) -> Iterator[Record]:
    memory, home = log.memory(_Memory), copilot_home(log.path)
    if os.path.basename(log.path) == COPILOT_DATABASE:
        sessions = _from_database(log)
    else:
        database = os.path.join(home, COPILOT_DATABASE)
        in_database = _from_database(Log(database)) if os.path.isfile(database) else {}
        sessions = _from_telemetry(log, memory, in_database)
    logs = {os.path.basename(os.path.dirname(path)): path for path in copilot_sessions(home)}
    stamps = {
        f"/{id}": xxh3_64_hexdigest(msgpack.encode((session, str(stamp_of(logs.get(id, ""))))))
        for id, session in sessions.items()
    }
    for part in changed_parts(log, stamps, memory):
        id = part[1:]
        awaiting = memory.awaiting.pop(id, {})
        yield from _records(id, sessions[id], logs.get(id), awaiting)
        if awaiting:
            memory.awaiting[id] = awaiting


def _from_database(log: Log) -> dict[str, _Session]:
    with snapshot(log) as db:
        directories = {row.id: row.cwd for row in db.rows(_SessionRow, "sessions")}
        sessions: dict[str, _Session] = {}
        for row in db.rows(_RequestRow, "assistant_usage_events"):
            if (session := sessions.get(row.session_id)) is None:
                session = sessions[row.session_id] = _Session(directories.get(row.session_id, ""))
            model = row.copilot_usage_model if row.model in ("", "auto") else row.model
            amounts = (
                row.input_tokens, row.cache_read_tokens, row.cache_write_tokens, row.output_tokens,
                row.reasoning_tokens, picodollars(row.total_nano_aiu),
            )  # fmt: skip
            request = Request(in_utc(row.created_at), model, amounts, subagent=row.agent_id)
            if row.initiator == "compaction":
                session.compactions.append(request)
            else:
                session.requests.append((request, None))
    return sessions


def _from_telemetry(log: Log, memory: _Memory, in_database: Container[str]) -> dict[str, _Session]:
    # Only another version of this reader must read a part whose stamp never changes.
    earlier, memory.cursors = {} if log.changed("cursors", "") else memory.cursors, {}
    spans: list[Span] = []
    for path in filter(os.path.isfile, copilot_telemetry(log.path)):
        cursor, rejected = earlier.get(path, (None, {}))
        file = Log(path, cursor)
        spans += spans_in(file)
        file.rejected.update(rejected if file.kept else {})
        memory.cursors[path] = file.cursor(), dict(file.rejected)
        log.rejected.update(file.rejected)
    sessions: defaultdict[str, _Session] = defaultdict(_Session)
    for id, span, is_best in ranked(spans):
        if is_best and id not in in_database:
            sessions[id].requests.append((span.request, span.key if span.is_sum else None))
        elif span.is_sum:
            sessions[id].outranked.append((span.request, span.key))
    return sessions


def _records(id: str, session: _Session, path: str | None, awaiting: dict[int, Request]) -> Iterator[Record]:
    origin, tally, shutdowns = Origin(id, session.directory), Tally(), []
    run = Run()
    # What is wrong with the session's log is reported for that log.
    for event in Log(path).rows(Event) if path and os.access(path, os.R_OK) else ():
        if event.type == REQUEST:
            sums = [(request, key) for request, key in (*session.requests, *session.outranked) if key]
            yield from (withdrawn(key, request.at, DEDUCTED) for request, key in sums)
            return
        if event.type == START and event.data:
            start = origin_at_start(event.data, id)
            origin = Origin(id, start.directory or origin.directory, start.branch)
        elif event.type == REPLY and event.data and event.timestamp:
            run.replies += 1
            run.output += event.data.output_tokens or 0
        elif event.type == SHUTDOWN and event.data and event.timestamp:
            shutdowns.append((event.id, event.timestamp, event.data.model_metrics or {}, run))
            run = Run()
        elif event.type == RESUME:
            run = Run()
    for request in session.compactions:
        yield from tally.compaction(request, origin)
    for request, own in session.outranked:
        yield withdrawn(own, request.at, DEDUCTED if any(request.at <= at for _, at, *_ in shutdowns) else 0)
    waiting = sorted(session.requests, key=lambda pair: pair[0].at)[::-1]
    for shutdown in (*shutdowns, None):
        while waiting and (shutdown is None or waiting[-1][0].at <= shutdown[1]):
            request, key = waiting.pop()
            sighting = tally.count(request, key or tally.key(request, id), origin)
            sighting.single = key is None
            if shutdown:
                sighting.revision = DEDUCTED
                awaiting.pop(sighting.key, None)
            else:
                awaiting[sighting.key] = request
            yield sighting
        if shutdown:
            yield from tally.remainders(*shutdown, origin)
