from collections.abc import Iterable
from pathlib import Path

from bench.databases import database
from bench.formats import Session, compact

_USAGE = """model TEXT, billing_provider TEXT, input_tokens INTEGER, cache_read_tokens INTEGER,
    cache_write_tokens INTEGER, output_tokens INTEGER, reasoning_tokens INTEGER, estimated_cost_usd REAL,
    actual_cost_usd REAL"""
SCHEMA = f"""
CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT, parent_session_id TEXT, started_at REAL,
    ended_at REAL, message_count INTEGER, cwd TEXT, {_USAGE});
CREATE TABLE session_model_usage (session_id TEXT, billing_base_url TEXT, billing_mode TEXT, task TEXT,
    api_call_count INTEGER, first_seen REAL, last_seen REAL, {_USAGE});
CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL, role TEXT NOT NULL,
    content TEXT, tool_call_id TEXT, tool_calls TEXT, tool_name TEXT, timestamp REAL NOT NULL);
CREATE INDEX idx_messages_session ON messages (session_id, timestamp);
"""


def write(home: Path, sessions: Iterable[Session]) -> None:
    with database(home / ".hermes/state.db", SCHEMA) as insert:
        for id, directory, requests in sessions:
            for r in requests:
                at, function = r.ms / 1000, {"name": "terminal", "arguments": '{"command":"ls"}'}
                if r.prompt:
                    insert("messages", None, id, "user", r.prompt, None, None, None, at - 0.5)
                calls = compact([{"id": r.id, "type": "function", "function": function}])
                insert("messages", None, id, "assistant", r.reply, None, calls, None, at)
                insert("messages", None, id, "tool", r.tool_output, r.id, None, "terminal", at + 0.5)
            names = "input", "cache_read", "cache_write", "output", "reasoning"
            counters = [sum(getattr(r, name) for r in requests) for name in names]
            usage = "claude-sonnet-4-5", "anthropic", *counters, sum(counters) / 1e6, None
            span = requests[0].ms / 1000, requests[-1].ms / 1000
            insert("sessions", id, "cli", None, *span, 2 * len(requests), directory, *usage)
            insert("session_model_usage", id, "", "", "", len(requests), *span, *usage)
