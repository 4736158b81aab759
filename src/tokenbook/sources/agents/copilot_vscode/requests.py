"""The debug log, the database of traces and the telemetry file, which are all made from the same spans."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from msgspec import Raw, Struct

from tokenbook.sources.agents.copilot.tally import PROVIDER, NanoUnits, picodollars, plain
from tokenbook.sources.agents.copilot.telemetry import spans_in
from tokenbook.sources.agents.copilot_vscode.workspace import directory_in
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.locations.copilot_vscode import debug_logs, telemetry_files, traces, workspace_file
from tokenbook.sources.locations.directories import listing
from tokenbook.sources.locations.layouts import SEP, above, names_in, session_in
from tokenbook.sources.log import Log
from tokenbook.sources.remainder import aside
from tokenbook.sources.sqlite import Row, file_version, parse, snapshot
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.query import NO_COST, REPORTED
from tokenbook.usage.records import Count, Origin, Sighting, identity

_REQUEST = "llm_request"
_CHAT = "operation_name = 'chat'"  # An `invoke_agent` is a sum of these.
_ATTRIBUTES = {
    "gen_ai.usage.cache_creation.input_tokens": "written",
    "copilot_chat.copilot_usage_nano_aiu": "nano_units",
    "copilot_chat.parent_chat_session_id": "parent",
}
_FROM_TRACES, _FROM_TELEMETRY = 1, 2  # Revisions. The debug log lacks cache writes.


class _Attributes(Struct, gc=False, rename="camel"):
    model: str | None = None
    input_tokens: Count | None = None
    cached_tokens: Count | None = None
    output_tokens: Count | None = None
    copilot_usage_nano_aiu: NanoUnits | None = None


class _Line(Struct, gc=False, rename="camel"):
    type: str = ""
    ts: Milliseconds = 0
    span_id: str = ""
    attrs: Raw = Raw()


class _Span(Row):
    span_id: str
    start_time_ms: Milliseconds
    response_model: str = ""
    request_model: str = ""
    input_tokens: Count = 0  # Includes both cache counters.
    cached_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_tokens: Count = 0
    chat_session_id: str = ""
    written: Count = 0
    nano_units: NanoUnits = 0
    parent: str = ""


class _Table(Row):
    span_id: str


class Exported(NamedTuple):
    """What the source `copilot` counts from telemetry."""

    turns: frozenset[str]  # All the requests of a turn have its response id.
    requests: frozenset[tuple[int, int, int]]  # Second, input and output.


def from_debug_log(log: Log) -> Iterator[Sighting]:
    folder, name = names_in(log.path, 2)
    origin = Origin(session_in(folder), directory_in(workspace_file(log.path)))
    if name.startswith(("runSubagent", "searchSubagent", "executionSubagent")):
        origin = Origin(origin.session, origin.directory, subagent=session_in(name))
    elif not name.startswith("main"):
        origin = aside(origin)
    elsewhere = exported()
    return (_sighting(span, origin, 0, elsewhere) for span in _logged(log))


def from_traces(log: Log) -> Iterator[Sighting]:
    spans, elsewhere = _traced(log), exported()
    workspaces = f"{above(log.path, 3)}workspaceStorage{SEP}"
    files = {
        chat.rpartition(".")[0]: f"{workspaces}{name}{SEP}workspace.json"
        for name in listing(workspaces)
        for chat in listing(f"{workspaces}{name}{SEP}chatSessions")
    }
    origins: dict[str, Origin] = {"": aside(Origin())}
    for span in spans:
        if (own := span.chat_session_id or span.parent) not in origins:
            session = span.parent or own
            directory = directory_in(files[session]) if session in files else ""
            origins[own] = Origin(session, directory, subagent="" if own == session else own)
        yield _sighting(span, origins[own], _FROM_TRACES, elsewhere)


def starts(chat: str, session: str) -> list[float]:
    """When a chat's requests began, in order. What is wrong with a store is reported for that store."""
    times: list[float] = []
    for path in debug_logs(chat):
        with suppress(OSError):
            times += [span.start_time_ms for span in _logged(Log(path))]
    with suppress(OSError, sqlite3.Error):
        versions = _versions([path := traces(chat), f"{path}-wal"])
        times += _traced_starts(path, versions).get(session, [])
    return sorted(times)


def exported() -> Exported:
    return _exported(_versions(telemetry_files()))


def _versions(paths: list[str]) -> tuple[tuple[str, tuple[int, int]], ...]:
    return tuple((path, file_version(path)) for path in paths if os.path.isfile(path))


@lru_cache(maxsize=1)
def _exported(versions: tuple[tuple[str, object], ...]) -> Exported:
    requests = []
    for path, _ in versions:
        with suppress(OSError):
            requests += [span.request for span in spans_in(Log(path))]
    return Exported(
        frozenset(request.id for request in requests if request.id),
        frozenset((int(r.at.timestamp()), r.amounts[0], r.amounts[3]) for r in requests),
    )


@lru_cache(maxsize=4)
def _traced_starts(path: str, versions: object) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {}
    for span in _traced(Log(path)):
        times.setdefault(span.parent or span.chat_session_id, []).append(span.start_time_ms)
    return times


def _logged(log: Log) -> Iterator[_Span]:
    for line in log.rows(_Line, (_REQUEST,)):
        if line.type != _REQUEST or not line.attrs:
            continue
        if (a := parse(logged := bytes(line.attrs), _Attributes, log.reject)) is None:
            continue
        if not (a.input_tokens or a.output_tokens):
            if a.input_tokens is None and logged.count(b'Tokens"') > logged.count(b'"maxTokens"'):
                log.reject(NO_KNOWN_COUNTER)
        elif not line.ts:
            log.reject(NO_TIME)
        else:
            counters = a.input_tokens or 0, a.cached_tokens or 0, a.output_tokens or 0
            cost = a.copilot_usage_nano_aiu or 0
            yield _Span(line.span_id, line.ts, a.model or "", "", *counters, nano_units=cost)


def _traced(log: Log) -> list[_Span]:
    with snapshot(log) as db:
        has_attributes = next(db.rows(_Table, "span_attributes", "1 LIMIT 1"), None)
        computed = {
            field: f"(SELECT value FROM span_attributes a WHERE a.span_id = spans.span_id AND key = '{key}')"
            for key, field in (_ATTRIBUTES.items() if has_attributes else ())
        }
        return [s for s in db.rows(_Span, "spans", _CHAT, **computed) if s.input_tokens or s.output_tokens]


def _sighting(span: _Span, origin: Origin, revision: int, elsewhere: Exported) -> Sighting:
    # Without an exporter the extension numbers its spans from 1 at every start.
    key = identity("copilot-vscode span", span.span_id, int(span.start_time_ms))
    at, cost = from_milliseconds(span.start_time_ms), picodollars(span.nano_units)
    if (int(at.timestamp()), span.input_tokens, span.output_tokens) in elsewhere.requests:
        return Sighting(key, at, origin, "", revision=_FROM_TELEMETRY)
    return Sighting(
        key,
        at,
        origin,
        plain(span.response_model or span.request_model),
        max(0, span.input_tokens - span.cached_tokens - span.written),
        span.cached_tokens,
        span.written,
        span.output_tokens,
        min(span.reasoning_tokens, span.output_tokens),
        provider=PROVIDER,
        cost=cost,
        logged=REPORTED if cost else NO_COST,
        copy=revision == _FROM_TRACES,  # The debug log knows better whose request it was.
        revision=revision,
    )
