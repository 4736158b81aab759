from itertools import count
from urllib.parse import quote

from bench.formats import write_json, write_lines

MODEL = "grok-4.5-build"


def write(home, sessions):
    for session in sessions:
        folder = home / ".grok/sessions" / quote(session.directory, safe="") / session.id
        write_lines(folder / "updates.jsonl", _lines(session))
        summary = {"info": {"id": session.id, "cwd": session.directory}, "current_model_id": MODEL}
        write_json(folder / "summary.json", summary)


def _lines(session):
    numbers = count()
    for r in session.requests:
        usage = {
            "inputTokens": r.total - r.output, "outputTokens": r.output, "totalTokens": r.total,
            "cachedReadTokens": r.cache_read, "cacheCreationTokens": r.cache_write,
            "reasoningTokens": r.reasoning, "modelCalls": 1, "costUsdTicks": r.total * 5_000,
        }  # fmt: skip
        output = [{"type": "content", "content": {"type": "text", "text": r.tool_output}}]
        updates = {"user_message_chunk": {"content": {"type": "text", "text": r.prompt}}} if r.prompt else {}
        updates |= {
            "agent_message_chunk": {"content": {"type": "text", "text": r.reply}},
            "tool_call": {"toolCallId": r.id, "title": "read_file", "rawInput": {"path": "cart.py"}},
            "tool_call_update": {"toolCallId": r.id, "status": "completed", "content": output},
            "turn_completed": {"prompt_id": r.id, "usage": usage | {"modelUsage": {MODEL: usage}}},
        }
        for kind, update in updates.items():
            stamp = {"eventId": f"{session.id}-{next(numbers)}", "agentTimestampMs": r.ms}
            params = {"sessionId": session.id, "update": {"sessionUpdate": kind} | update, "_meta": stamp}
            yield {"timestamp": r.ms // 1000, "method": "session/update", "params": params}
