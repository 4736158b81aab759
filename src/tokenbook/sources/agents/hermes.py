"""Hermes Agent keeps running totals: for each session and, in newer builds, for each model within it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from tokenbook.sources.document import ignore
from tokenbook.sources.ids import MOST_GENERATIONS, dated_call_name, withdrawal_of
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.remainder import aside, remainder
from tokenbook.sources.sqlite import Database, Row, parse, snapshot
from tokenbook.sources.times import Seconds, from_seconds
from tokenbook.usage.fields import SIDE_CALLS
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE, NO_COST, REPORTED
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

_LOCAL_SERVER = re.compile(r"//(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)")
_USUAL_PORTS = {"11434": "ollama", "1234": "lmstudio"}
_CODEX_PROVIDERS = ("openai", "openai-codex", "custom")  # No other can run on Codex.
_SUMMARIES = (b"[CONTEXT COMPACTION", b"[CONTEXT SUMMARY]")
_COPYING_SECONDS = 1e-4  # A compaction dates the messages that it copies a microsecond apart.
_COMPUTED = {
    "length": "iif(role = 'tool', 0, length(content))",
    "opening": "iif(role = 'tool', '', substr(content, 1, 40))",
}


class _Usage(Row):
    model: str = ""
    billing_provider: str = ""
    billing_base_url: str = ""
    api_call_count: Count = 0
    input_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_tokens: Count = 0
    estimated_cost_usd: Dollars = 0
    actual_cost_usd: Dollars = 0


class _Session(_Usage):
    id: str = ""
    started_at: Seconds = 0
    parent_session_id: str = ""
    cwd: str = ""
    source: str = ""
    model_config: str = ""
    end_reason: str = ""


class _ModelUsage(_Usage):
    session_id: str = ""
    billing_mode: str = ""
    task: str = ""
    first_seen: Seconds = 0


class _Message(Row):
    role: str = ""
    timestamp: Seconds = 0
    length: int = 0
    opening: bytes = b""
    tool_call_id: str = ""
    tool_calls: bytes = b""


class _Function(Struct, gc=False):
    name: str = ""


class _Call(Struct, gc=False):
    id: str | None = None
    name: str = ""
    function: _Function | None = None


_Calls = list[_Call]


def read(log: Log) -> Iterator[Record]:
    with snapshot(log) as db:
        sessions = {row.id: row for row in db.rows(_Session, "sessions")}
        shares: dict[str, list[_ModelUsage]] = {id: [] for id in sessions}
        for share in db.rows(_ModelUsage, "session_model_usage"):
            shares.setdefault(share.session_id, []).append(share)
        origins = {id: _origin(id, sessions) for id in sessions}
        about = {id: (sessions.get(id), origins.get(id), rows) for id, rows in shares.items()}
        for id in db.changed_sessions({"messages": ""}, about):
            session, origin = sessions.get(id) or _Session(id=id), origins.get(id) or Origin(id)
            messages = list(_own_messages(db, session, origin))
            left_to_codex = _CODEX_PROVIDERS if _is_run_by_codex(session, messages) else ()
            for sighting in _usage(session, shares.get(id, []), origin):
                # Two databases can have different sessions with one id. The first release went by id alone.
                yield withdrawal_of(sighting)
                # Codex's part is left out, not withdrawn: what was read before a change of runtime stays.
                if sighting.provider not in left_to_codex or sighting.origin.subagent == SIDE_CALLS:
                    yield replace(sighting, key=identity("hermes", sighting.key, session.started_at))
            yield from _conversation(messages, origin, session.model)


def _is_run_by_codex(session: _Session, messages: list[tuple[_Message, _Calls]]) -> bool:
    """On the `codex_app_server` runtime the totals repeat each turn's last request from Codex's own log.

    They do not name the runtime, but its calls have ids of their own, and newer builds note its thread.
    """
    calls = [row.tool_call_id for row, _ in messages if row.tool_call_id]
    if not calls:
        return '"codex_thread_id"' in session.model_config
    return all(call.startswith("codex_") for call in calls)


def _origin(id: str, sessions: Mapping[str, _Session]) -> Origin:
    """A child is a subagent, a branch, or what goes on after a compaction. Only a branch stands alone."""
    line = [sessions[id]]
    while (parent := sessions.get(line[-1].parent_session_id)) and len(line) < MOST_GENERATIONS:
        line.append(parent)
    directory, subagent = next((row.cwd for row in line if row.cwd), ""), ""
    for child, parent in pairwise(line):
        is_subagent = child.source == "subagent" or '"_delegate_from"' in child.model_config
        if not is_subagent and ('"_branched_from"' in child.model_config or parent.end_reason == "branched"):
            return Origin(child.id, directory, subagent=subagent)
        if is_subagent or parent.end_reason != "compression":
            subagent = subagent or child.id
    if gone := line[-1].parent_session_id:
        return Origin(gone, directory, subagent=subagent or id)
    return Origin(line[-1].id, directory, subagent=subagent)


def _usage(session: _Session, shares: list[_ModelUsage], origin: Origin) -> Iterator[Sighting]:
    logged = []
    for row in shares:
        route = row.model, row.billing_provider, row.billing_base_url, row.billing_mode, row.task
        share = _sighting(
            identity("hermes", session.id, *route), row, row.first_seen or session.started_at, origin
        )
        if not session.api_call_count:  # Where the session keeps no count, a row stands for one request.
            share.requests = 1
        if row.task:  # A side call, such as for a title, is not in the session's totals.
            share.origin = aside(origin)
        else:
            logged.append(share)
        yield share
    rest = remainder(_sighting(identity("hermes", session.id), session, session.started_at, origin), logged)
    rest.origin = origin  # It is the conversation from before Hermes kept models apart.
    if not rest.cost:
        rest.logged = NO_COST
    if session.started_at or rest.total:
        yield rest


def _sighting(key: int, row: _Usage, at: float, origin: Origin) -> Sighting:
    model = row.model or UNKNOWN_MODEL
    return Sighting(
        key,
        from_seconds(at),
        origin,
        model,
        row.input_tokens,
        row.cache_read_tokens,
        row.cache_write_tokens,
        row.output_tokens,
        row.reasoning_tokens,
        provider=_provider(row) or provider_of(model),
        cost=from_dollars(row.actual_cost_usd or row.estimated_cost_usd),
        logged=REPORTED if row.actual_cost_usd else AGENT_ESTIMATE if row.estimated_cost_usd else NO_COST,
        single=row.api_call_count == 1,
        requests=row.api_call_count or 1,
    )


def _provider(row: _Usage) -> str:
    """Hermes calls a local server "custom", and leaves the provider of a side call at "auto"."""
    named = "" if row.billing_provider == "auto" else row.billing_provider
    local = named in ("", "custom") and _LOCAL_SERVER.search(row.billing_base_url)
    return _USUAL_PORTS.get(local[1], named) if local else named


def _own_messages(db: Database, session: _Session, origin: Origin) -> Iterator[tuple[_Message, _Calls]]:
    """Without summaries and copies. A copy can have a new time, and Hermes does not mark it.

    So it is a message like an earlier one: of the parent's, at the start of a branch, or else of its own
    session's, written in the same instant as the next or the last.
    """
    inherited: Counter[object] = Counter()
    if session.parent_session_id and origin.subagent != session.id:
        for row in db.rows(_Message, "messages", "session_id = ?", session.parent_session_id, **_COMPUTED):
            inherited[_likeness(row, _calls(row))] += row.timestamp <= session.started_at
    rows = [row for row in db.rows_of_session(_Message, "messages", **_COMPUTED) if row.timestamp]
    hurried: set[float] = set()
    for earlier, later in pairwise(sorted({row.timestamp for row in rows})):
        if later - earlier < _COPYING_SECONDS:
            hurried.update((earlier, later))
    seen = set()
    for row in rows:
        if row.opening.startswith(_SUMMARIES):
            row.length = 0
            if not row.tool_calls:
                continue
        likeness = _likeness(row, calls := _calls(row))
        if inherited and inherited[likeness]:
            inherited[likeness] -= 1
        elif not (row.timestamp in hurried and likeness in seen):
            inherited.clear()
            yield row, calls
        seen.add(likeness)


def _calls(row: _Message) -> _Calls:
    return (parse(row.tool_calls, _Calls, ignore) or []) if row.tool_calls else []


def _likeness(row: _Message, calls: _Calls) -> object:
    """A compaction shortens arguments and results, and may put its summary before a message's text."""
    return tuple([call.id for call in calls]) or row.tool_call_id or (row.role, row.length, row.opening)


def _conversation(rows: list[tuple[_Message, _Calls]], origin: Origin, model: str) -> Iterator[Record]:
    replied_at = None
    for row, calls in rows:
        at, is_reply = from_seconds(row.timestamp), row.role == "assistant"
        replied_at = at if is_reply else replied_at
        if row.tool_call_id:
            yield ToolResult(dated_call_name(row.tool_call_id, replied_at), at)
        if row.length and (is_reply or (row.role == "user" and not origin.subagent)):
            name = f"{row.timestamp} {row.role} {row.length}"
            yield Message(name, at, origin, row.role, row.length, model if is_reply else "")
        for number, call in enumerate(calls):
            tool = call.function.name if call.function else call.name
            yield ToolCall(dated_call_name(call.id or str(number), at), at, origin, tool, model)
