from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.databases import database
from bench.formats import Session, compact, write_lines

SCHEMA = """
CREATE TABLE transcript_events (session_id TEXT NOT NULL, seq INTEGER NOT NULL, event_json TEXT,
    created_at INTEGER NOT NULL, event_zstd BLOB, PRIMARY KEY (session_id, seq));
"""


def write(home: Path, sessions: Iterable[Session]) -> None:
    """Half of the sessions are in the database, and half in files."""
    agent = home / ".openclaw/agents/main"
    with database(agent / "agent/openclaw-agent.sqlite", SCHEMA) as insert:
        for number, session in enumerate(sessions):
            if number % 2:
                write_lines(agent / f"sessions/{session.id}.jsonl", _entries(session))
                continue
            for seq, entry in enumerate(_entries(session)):
                insert("transcript_events", session.id, seq, compact(entry), session.requests[0].ms, None)


def _entries(session: Session) -> Iterator[dict]:
    began = session.requests[0].iso
    yield {"type": "session", "version": 3, "id": session.id, "timestamp": began, "cwd": session.directory}
    for r in session.requests:
        usage = {"input": r.input, "output": r.output, "cacheRead": r.cache_read, "cacheWrite": r.cache_write}
        call = {"type": "toolCall", "id": r.id, "name": "read", "arguments": {"path": "cart.py"}}
        reply = {
            "role": "assistant",
            "content": [{"type": "text", "text": r.reply}, call],
            "api": "anthropic-messages",
            "provider": "anthropic",
            "model": "claude-sonnet-4-5",
            "usage": {**usage, "totalTokens": r.total, "cost": {"total": r.total / 1e6}},
        }
        prompt = {"role": "user", "content": [{"type": "text", "text": r.prompt}]}
        result = {
            "role": "toolResult",
            "toolCallId": r.id,
            "content": [{"type": "text", "text": r.tool_output}],
        }
        for number, message in enumerate((prompt, reply, result) if r.prompt else (reply, result)):
            message["timestamp"] = r.ms
            yield {"type": "message", "id": f"{r.id[:7]}{number}", "timestamp": r.iso, "message": message}
