from collections.abc import Iterable
from pathlib import Path

from bench.databases import database
from bench.formats import Session, compact

SCHEMA = """
CREATE TABLE session (id TEXT PRIMARY KEY, project_id TEXT, parent_id TEXT, directory TEXT, title TEXT,
    version TEXT, time_created INTEGER, time_updated INTEGER);
CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT NOT NULL, time_created INTEGER NOT NULL,
    time_updated INTEGER NOT NULL, data TEXT NOT NULL);
CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT NOT NULL, session_id TEXT NOT NULL,
    time_created INTEGER NOT NULL, time_updated INTEGER NOT NULL, data TEXT NOT NULL);
CREATE INDEX message_session_time_created_id_idx ON message (session_id, time_created, id);
CREATE INDEX part_message_id_id_idx ON part (message_id, id);
CREATE INDEX part_session_idx ON part (session_id);
"""


def write(home: Path, sessions: Iterable[Session], agent: str = "opencode") -> None:
    with database(home / f".local/share/{agent}/{agent}.db", SCHEMA) as insert:
        for session in sessions:
            id, first, last = f"ses_{session.id[:26]}", session.requests[0].ms, session.requests[-1].ms
            insert("session", id, "project", None, session.directory, "Work", "1.14.0", first - 1000, last)
            for r in session.requests:
                messages = [(r.ms, *_reply(r, session))]
                if r.prompt:
                    prompt = {"role": "user", "time": {"created": r.ms - 500}, "agent": "build"}
                    messages.insert(0, (r.ms - 500, prompt, [{"type": "text", "text": r.prompt}]))
                for at, data, parts in messages:
                    name = f"{at:012x}{r.id[-12:]}"
                    insert("message", f"msg_{name}", id, at, at + 900, compact(data))
                    for number, part in enumerate(parts):
                        insert("part", f"prt_{name}{number}", f"msg_{name}", id, at, at, compact(part))


def _reply(r, session):
    tokens = {
        "total": r.total,
        "input": r.input,
        "output": r.output - r.reasoning,
        "reasoning": r.reasoning,
        "cache": {"read": r.cache_read, "write": r.cache_write},
    }
    cost = r.total / 1e6
    data = {
        "role": "assistant",
        "time": {"created": r.ms, "completed": r.ms + 900},
        "modelID": "claude-sonnet-4-5",
        "providerID": "anthropic",
        "mode": "build",
        "agent": "build",
        "path": {"cwd": session.directory, "root": session.directory},
        "cost": cost,
        "tokens": tokens,
        "finish": "tool-calls",
    }
    times = {"start": r.ms + 300, "end": r.ms + 800}
    state = {"status": "completed", "input": {"filePath": "cart.py"}, "output": r.tool_output, "time": times}
    return data, [
        {"type": "step-start"},
        {"type": "text", "text": r.reply},
        {"type": "tool", "callID": f"toolu_{r.id}", "tool": "read", "state": state},
        {"type": "step-finish", "reason": "tool-calls", "cost": cost, "tokens": tokens},
    ]
