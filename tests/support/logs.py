"""A home folder, and rows for the logs of Claude Code, Codex and pi.

Counts are named as in reports: `input` is uncached, whatever the agent's own format does.
A time is an ISO string or a datetime.
"""

import json
import time
from datetime import UTC, datetime, timedelta

AT = "2026-03-10T12:00:00.000Z"
CWD = "/code/shop"


def ago(**delta):
    return datetime.now(UTC) - timedelta(**delta)


def _stamp(at):
    return at if isinstance(at, str) else at.astimezone(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _line(row):
    if isinstance(row, bytes):
        return row + b"\n"
    return (row if isinstance(row, str) else json.dumps(row, separators=(",", ":"))).encode() + b"\n"


class Home:
    def __init__(self, path, patch):
        self.path = path
        self.store = path / ".local" / "share" / "tokenbook" / "events.db"
        self._patch = patch

    def env(self, **variables):
        """Set variables for the rest of the test. None unsets one."""
        for name, value in variables.items():
            if value is None:
                self._patch.delenv(name, raising=False)
            else:
                self._patch.setenv(name, str(value))
        if hasattr(time, "tzset"):
            time.tzset()

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def config(self, text):
        return self.write(".config/tokenbook/config.toml", text)

    def log(self, name, *rows):
        """JSON Lines. A row is a dict, or a line as text or bytes."""
        return self.write(name, b"".join(map(_line, rows)))

    def append(self, path, *rows):
        with path.open("ab") as log:
            log.writelines(map(_line, rows))

    def claude_log(self, name, *rows):
        return self.log(f".claude/projects/-code-shop/{name}", *rows)

    def codex_log(self, name, *rows):
        """Start with `codex_session()` and `codex_turn()`."""
        return self.log(f".codex/sessions/2026/03/10/{name}", *rows)

    def pi_log(self, name, *rows):
        """Start with `pi_session()`."""
        return self.log(f".pi/agent/sessions/--code-shop--/{name}", *rows)


def _claude(kind, uuid, message, *, at=AT, session="session-1", cwd=CWD, branch="main", agent=None, **extra):
    row = {
        "type": kind,
        "uuid": uuid,
        "sessionId": session,
        "timestamp": _stamp(at),
        "cwd": cwd,
        "gitBranch": branch,
    }
    return {
        **row,
        "isSidechain": bool(agent),
        **({"agentId": agent} if agent else {}),
        "message": message,
        **extra,
    }


def reply(
    id,
    *,
    input=0,
    output=0,
    cache_read=0,
    cache_write=0,
    model="claude-sonnet-4-5",
    text="Done.",
    tools=(),
    usage=(),
    **where,
):
    """A Claude Code response. `tools` are (call id, name), and `where` is as `_claude` takes it."""
    content = [{"type": "text", "text": text}] if text else []
    content += [{"type": "tool_use", "id": call, "name": name, "input": {}} for call, name in tools]
    counts = {
        "input_tokens": input,
        "cache_creation_input_tokens": cache_write,
        "cache_read_input_tokens": cache_read,
        "output_tokens": output,
        **dict(usage),
    }
    message = {"id": id, "role": "assistant", "model": model, "content": content, "usage": counts}
    return _claude("assistant", f"uuid-{id}", message, **{"requestId": f"req-{id}", **where})


def prompt(id, text="Please.", **where):
    return _claude("user", id, {"role": "user", "content": text}, **where)


def tool_result(call, *, failed=False, **where):
    content = [{"type": "tool_result", "tool_use_id": call, "content": "ok", "is_error": failed}]
    return _claude("user", f"result-{call}", {"role": "user", "content": content}, **where)


def cost_state(models, *, start=AT, seconds=3600):
    """Claude Code's running totals: for each model, its input, its output and perhaps its searches."""
    names = ("inputTokens", "outputTokens", "webSearchRequests")
    return {
        "type": "cost-state",
        "startTime": int(datetime.fromisoformat(_stamp(start)).timestamp() * 1000),
        "totalDuration": seconds * 1000,
        "modelUsage": {model: dict(zip(names, counts, strict=False)) for model, counts in models.items()},
    }


def codex_row(kind, at=AT, **payload):
    return {"timestamp": _stamp(at), "type": kind, "payload": payload}


def codex_session(id="thread-1", *, at=AT, cwd=CWD, branch="main", remote=None, **extra):
    git = {"branch": branch, **({"repository_url": remote} if remote else {})}
    meta = {
        "id": id,
        "timestamp": _stamp(at),
        "cwd": cwd,
        "source": "cli",
        "model_provider": "openai",
        "git": git,
    }
    return codex_row("session_meta", at, **meta | extra)


def codex_turn(id="turn-1", *, at=AT, model="gpt-5", **extra):
    return codex_row("turn_context", at, turn_id=id, model=model, **extra)


def codex_counts(input=0, output=0, cache_read=0, reasoning=0):
    return {
        "input_tokens": input + cache_read,
        "cached_input_tokens": cache_read,
        "output_tokens": output,
        "reasoning_output_tokens": reasoning,
        "total_tokens": input + cache_read + output,
    }


def codex_response(id, *, at=AT, **counts):
    """A request as recent builds log it."""
    return codex_row("token_usage_record", at, response_id=id, usage=codex_counts(**counts))


def codex_token_count(*, at=AT, last=None, total=None, windows=()):
    """`last` and `total` are `codex_counts()`; `windows` are (minutes, percent, Unix reset time)."""
    info = last and {"total_token_usage": total or last, "last_token_usage": last}
    slots = {
        slot: {"used_percent": used, "window_minutes": minutes, "resets_at": resets}
        for slot, (minutes, used, resets) in zip(("primary", "secondary"), windows, strict=False)
    }
    limits = {"limit_id": "codex", "plan_type": "plus", **slots} if slots else None
    return codex_row("event_msg", at, type="token_count", info=info, rate_limits=limits)


def pi_session(id="pi-1", *, at=AT, cwd=CWD, **extra):
    return {"type": "session", "version": 3, "id": id, "timestamp": _stamp(at), "cwd": cwd, **extra}


def pi_reply(
    id,
    *,
    at=AT,
    input=0,
    output=0,
    cache_read=0,
    cache_write=0,
    model="claude-sonnet-4-5",
    provider="anthropic",
    cost=None,
    reported=False,
):
    """`cost` is pi's own estimate in dollars, or the provider's figure if `reported`."""
    usage = {"input": input, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write}
    if cost is not None:
        usage["cost"] = {"total": cost, "totalFromProvider": reported}
    content = [{"type": "text", "text": "Done."}]
    message = {"role": "assistant", "content": content, "provider": provider, "model": model, "usage": usage}
    return {"type": "message", "id": id, "timestamp": _stamp(at), "message": message}
