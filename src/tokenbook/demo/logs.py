"""The demo's sessions, in each agent's own format."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from msgspec.json import Encoder

from tokenbook.demo.story import Request, Session

Line = dict[str, Any]
Lines = Iterator[tuple[str, Line]]  # Each with the name of its file.

# Each of Codex's limits: its minutes, and the uncached tokens that use it up.
_WINDOWS = {"primary": (300, 1_500_000), "secondary": (10_080, 9_000_000)}


def write_logs(folder: str, sessions: Iterable[Session]) -> None:
    encode = Encoder().encode_lines
    by_source = defaultdict(list)
    for session in sessions:
        by_source[session.source].append(session)
    for source, lines_of in WRITERS.items():
        files = defaultdict(list)
        for name, line in lines_of(by_source[source]):
            files[os.path.join(folder, source, name)].append(line)
        os.mkdir(os.path.join(folder, source))
        for path, lines in files.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(encode(lines))


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds, 3), UTC)


def _directory(session: Session) -> str:
    return f"/home/demo/code/{session.project}"


def _text(length: int) -> list[Line]:
    return [{"type": "text", "text": "x" * length}]


def _claude(sessions: list[Session]) -> Lines:
    for session in sessions:
        stem = f"{session.project}/{session.id}"
        shared: Line = {"sessionId": session.id, "cwd": _directory(session), "gitBranch": session.branch}
        for request in session.requests:
            name, where = f"{stem}.jsonl", shared
            if request.subagent:
                name = f"{stem}/subagents/agent-{request.subagent}.jsonl"
                where = {**shared, "isSidechain": True, "agentId": request.subagent}
            for number, (role, at, message) in enumerate(_claude_messages(request)):
                line = {"type": role, "uuid": f"{request.id}-{number}", "timestamp": _time(at), **where}
                yield name, {**line, "message": {"role": role, **message}}
        yield f"{stem}.jsonl", {"type": "ai-title", "aiTitle": session.title, "sessionId": session.id}
        if session.pr:
            link = {"type": "pr-link", "prNumber": session.pr, "prRepository": f"demo/{session.project}"}
            yield f"{stem}.jsonl", {**link, "timestamp": _time(session.requests[-1].at)}


def _claude_messages(request: Request) -> Iterator[tuple[str, float, Line]]:
    if request.asked:
        yield "user", request.at - 2, {"content": _text(request.asked)}
    call = f"toolu_{request.id}"
    usage = {
        "input_tokens": request.fresh % 97,
        "cache_creation_input_tokens": request.fresh,
        "cache_read_input_tokens": request.cached,
        "output_tokens": request.output,
    }
    content = (
        [{"type": "tool_use", "id": call, "name": request.tool}] if request.tool else _text(request.output)
    )
    reply = {"id": f"msg_{request.id}", "model": request.model, "content": content, "usage": usage}
    yield "assistant", request.at, reply
    if request.tool:
        result = {"type": "tool_result", "tool_use_id": call, "is_error": request.tool_failed}
        yield "user", request.at + request.tool_seconds, {"content": [result]}


def _codex(sessions: list[Session]) -> Lines:
    limits = _codex_limits(request for session in sessions for request in session.requests)
    for session in sessions:
        name = f"sessions/rollout-{session.id}.jsonl"
        for at, kind, payload in _codex_payloads(session, limits):
            yield name, {"timestamp": _time(at), "type": kind, "payload": payload}
        yield "session_index.jsonl", {"id": session.id, "thread_name": session.title}


def _codex_payloads(session: Session, limits: dict[str, Line]) -> Iterator[tuple[float, str, Line]]:
    git = {"branch": session.branch, "repository_url": f"https://git.example.com/demo/{session.project}.git"}
    meta = {"id": session.id, "cwd": _directory(session), "model_provider": "openai", "git": git}
    yield session.requests[0].at - 3, "session_meta", meta
    for request in session.requests:
        at, call = request.at, f"call_{request.id}"
        if request.asked:
            yield at - 2, "turn_context", {"turn_id": request.id, "model": request.model}
            yield at - 2, "event_msg", {"type": "user_message", "message": "x" * request.asked}
        usage = {
            "input_tokens": request.cached + request.fresh,
            "cached_input_tokens": request.cached,
            "output_tokens": request.output,
            "reasoning_output_tokens": request.output // 3,
        }
        yield at, "token_usage_record", {"response_id": f"resp_{request.id}", "usage": usage}
        yield at, "event_msg", {"type": "token_count", "info": None, "rate_limits": limits[request.id]}
        if request.tool:
            yield at, "response_item", {"type": "function_call", "name": request.tool, "call_id": call}
            answered = at + request.tool_seconds
            yield answered, "response_item", {"type": "function_call_output", "call_id": call}
        else:
            yield at, "event_msg", {"type": "agent_message", "message": "x" * request.output}


def _codex_limits(requests: Iterable[Request]) -> dict[str, Line]:
    """The reading after each request. A window opens with the first request after the last one has closed."""
    readings: dict[str, Line] = {}
    resets, used = dict.fromkeys(_WINDOWS, 0), dict.fromkeys(_WINDOWS, 0)
    for request in sorted(requests, key=lambda request: request.at):
        reading = readings[request.id] = {"limit_id": "codex", "plan_type": "plus"}
        for slot, (minutes, allowance) in _WINDOWS.items():
            if request.at >= resets[slot]:
                resets[slot], used[slot] = int(request.at) + minutes * 60, 0
            used[slot] += request.fresh + request.output
            percent = min(100 * used[slot] // allowance, 100)
            reading[slot] = {"used_percent": percent, "window_minutes": minutes, "resets_at": resets[slot]}
    return readings


def _pi(sessions: list[Session]) -> Lines:
    for session in sessions:
        name = f"{session.project}/{session.id}.jsonl"
        header = {"type": "session", "version": 3, "id": session.id, "cwd": _directory(session)}
        yield name, {**header, "timestamp": _time(session.requests[0].at - 3)}
        yield name, {"type": "session_info", "name": session.title}
        for request in session.requests:
            for number, (at, message) in enumerate(_pi_messages(request)):
                line = {"type": "message", "id": f"{request.id}{number}", "timestamp": _time(at)}
                yield name, {**line, "message": message}


def _pi_messages(request: Request) -> Iterator[tuple[float, Line]]:
    if request.asked:
        yield request.at - 2, {"role": "user", "content": _text(request.asked)}
    usage = {"input": request.fresh, "cacheRead": request.cached, "cacheWrite": 0, "output": request.output}
    content = (
        [{"type": "toolCall", "id": request.id, "name": request.tool}]
        if request.tool
        else _text(request.output)
    )
    reply = {
        "role": "assistant",
        "provider": "google",
        "model": request.model,
        "content": content,
        "usage": usage,
    }
    yield request.at, reply
    if request.tool:
        result = {"role": "toolResult", "toolCallId": request.id, "isError": request.tool_failed}
        yield request.at + request.tool_seconds, result


WRITERS: dict[str, Callable[[list[Session]], Lines]] = {"claude": _claude, "codex": _codex, "pi": _pi}
