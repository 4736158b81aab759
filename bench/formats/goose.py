from collections.abc import Iterable
from pathlib import Path

from bench.databases import database
from bench.formats import Session, compact

SCHEMA = """
CREATE TABLE sessions (id TEXT PRIMARY KEY, name TEXT, working_dir TEXT, created_at TIMESTAMP,
    updated_at TIMESTAMP, total_tokens INTEGER, input_tokens INTEGER, output_tokens INTEGER,
    accumulated_total_tokens INTEGER, accumulated_input_tokens INTEGER, accumulated_output_tokens INTEGER,
    accumulated_cache_read_tokens INTEGER, accumulated_cache_write_tokens INTEGER, accumulated_cost REAL,
    provider_name TEXT, model_config_json TEXT, parent_session_id TEXT);
CREATE TABLE usage_ledger (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL,
    created_timestamp INTEGER NOT NULL, model TEXT, input_tokens INTEGER, output_tokens INTEGER,
    total_tokens INTEGER, cache_read_tokens INTEGER, cache_write_tokens INTEGER, cost REAL, cost_source TEXT);
CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL, role TEXT NOT NULL,
    content_json TEXT NOT NULL, created_timestamp INTEGER NOT NULL, metadata_json TEXT);
CREATE INDEX idx_usage_ledger_session ON usage_ledger (session_id);
CREATE INDEX idx_messages_session ON messages (session_id);
"""
MODEL = "claude-sonnet-4-5"


def write(home: Path, sessions: Iterable[Session]) -> None:
    with database(home / ".local/share/goose/sessions/sessions.db", SCHEMA) as insert:
        for number, session in enumerate(sessions):
            id, rows = f"{session.requests[0].at:%Y%m%d}_{number}", []
            for r in session.requests:
                at = r.ms // 1000
                rows.append((r.total, r.total - r.output, r.output, r.cache_read, r.cache_write))
                counters = r.total - r.output, r.output, r.total, r.cache_read, r.cache_write
                insert("usage_ledger", None, id, at, MODEL, *counters, r.total / 1e6, "estimated")
                call = {"status": "success", "value": {"name": "shell", "arguments": {"command": "ls"}}}
                result = {
                    "status": "success",
                    "value": {"content": [{"type": "text", "text": r.tool_output}]},
                }
                request = {"type": "toolRequest", "id": r.id, "toolCall": call}
                for role, blocks in (
                    ("user", r.prompt and [{"type": "text", "text": r.prompt}]),
                    ("assistant", [{"type": "text", "text": r.reply}, request]),
                    ("user", [{"type": "toolResponse", "id": r.id, "toolResult": result}]),
                ):
                    if blocks:
                        insert("messages", None, id, role, compact(blocks), at, '{"userVisible":true}')
            times = (f"{r.at:%Y-%m-%d %H:%M:%S}" for r in (session.requests[0], session.requests[-1]))
            totals = [sum(column) for column in zip(*rows, strict=True)]
            rest = None, "anthropic", compact({"model_name": MODEL}), None
            insert("sessions", id, "Work", session.directory, *times, *rows[-1][:3], *totals, *rest)
