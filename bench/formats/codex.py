from collections import Counter

from bench.formats import write_lines


def write(home, sessions):
    for session in sessions:
        name = f"{session.requests[0].at:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{session.id}.jsonl"
        lines = (
            {"timestamp": r.iso, "type": kind, "payload": payload} for r, kind, payload in _lines(session)
        )
        write_lines(home / ".codex/sessions" / name, lines)


def _lines(session):
    yield session.requests[0], "session_meta", {"id": session.id, "cwd": session.directory, "source": "cli"}
    totals = Counter()
    for r in session.requests:
        if r.prompt:
            yield r, "turn_context", {"turn_id": r.id, "cwd": session.directory, "model": "gpt-5.4"}
            yield r, "event_msg", {"type": "user_message", "message": r.prompt}
        usage = {"input_tokens": r.total - r.output, "cached_input_tokens": r.cache_read}
        usage |= {"output_tokens": r.output, "reasoning_output_tokens": r.reasoning, "total_tokens": r.total}
        totals.update(usage)
        info = {"total_token_usage": dict(totals), "last_token_usage": usage}
        yield r, "event_msg", {"type": "agent_message", "message": r.reply}
        yield (
            r,
            "response_item",
            {"type": "function_call", "name": "shell", "arguments": "{}", "call_id": r.id},
        )
        yield r, "event_msg", {"type": "token_count", "info": info}
        yield r, "response_item", {"type": "function_call_output", "call_id": r.id, "output": r.tool_output}
