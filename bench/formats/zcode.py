from collections.abc import Iterable
from pathlib import Path

from bench.databases import database
from bench.formats import Session, compact

SCHEMA = """
CREATE TABLE session (id TEXT PRIMARY KEY, directory TEXT, path TEXT, version TEXT, parent_id TEXT);
CREATE TABLE model_usage (id TEXT PRIMARY KEY, session_id TEXT, turn_id TEXT, provider_id TEXT, model_id TEXT,
    agent TEXT, mode TEXT, status TEXT, started_at INTEGER, completed_at INTEGER, duration_ms INTEGER,
    input_tokens INTEGER, output_tokens INTEGER, reasoning_tokens INTEGER,
    cache_creation_input_tokens INTEGER, cache_read_input_tokens INTEGER, computed_total_tokens INTEGER,
    raw_usage_json TEXT);
CREATE TABLE tool_usage (id TEXT PRIMARY KEY, session_id TEXT, turn_id TEXT, tool_name TEXT, status TEXT,
    started_at INTEGER, completed_at INTEGER);
CREATE INDEX model_usage_session ON model_usage (session_id, turn_id);
CREATE INDEX tool_usage_session ON tool_usage (session_id, turn_id);
"""


def write(home: Path, sessions: Iterable[Session]) -> None:
    with database(home / ".zcode/cli/db/db.sqlite", SCHEMA) as insert:
        for id, directory, requests in sessions:
            insert("session", id, directory, None, "3.7.6", None)
            for number, r in enumerate(requests):
                turn, prompt = f"turn_{number // 8}", r.total - r.output
                about = "builtin:zai", "GLM-5.2", "zcode-agent", "build", "completed", r.ms, r.ms + 900, 900
                counters = prompt, r.output, r.reasoning, r.cache_write, r.cache_read, r.total
                raw = compact({"inputTokens": prompt, "outputTokens": r.output, "totalTokens": r.total})
                insert("model_usage", r.id, id, turn, *about, *counters, raw)
                insert("tool_usage", r.id, id, turn, "Read", "completed", r.ms + 900, r.ms + 950)
