"""Ledgers in the layouts of llm-usage-metrics."""

import sqlite3
from contextlib import closing
from datetime import datetime

from tests.support.logs import AT, CWD

IN_DATA, IN_CACHE = ".local/share/llm-usage-metrics/events.db", ".cache/llm-usage-metrics/events.db"
_ADDED_IN = {"content_hash": 2, "cache_write_1h_tokens": 4, "single_request": 5}


def event(
    *, at=AT, session="session-1", model="claude-sonnet-4-5", input=0, output=0, cache_read=0, cache_write=0,
    reasoning=0, **columns,
):  # fmt: skip
    return "events", {
        "session_id": session,
        "timestamp": at,
        "model": model,
        "provider": None,
        "repo_root": CWD,
        "input_tokens": input,
        "output_tokens": output,
        "reasoning_tokens": reasoning,
        "cache_read_tokens": cache_read,
        "cache_write_tokens": cache_write,
        "cache_write_1h_tokens": 0,
        "total_tokens": input + output + cache_read + cache_write,
        "content_hash": None,
        "cost_usd": None,
        "cost_mode": "estimated",
        "single_request": 1,
        **columns,
    }


def _activity(at, session):
    return {"session_id": session, "timestamp": round(datetime.fromisoformat(at).timestamp() * 1000)}


def call(id, name, status="ok", *, at=AT, session="session-1"):
    rest = {"completed_at": None, "duration_ms": 5, "message_id": None}
    return "tool_calls", {
        **_activity(at, session),
        "tool_call_id": id,
        "name": name,
        "status": status,
        **rest,
    }


def message(id, role, length, *, at=AT, session="session-1"):
    rest = {"message_id": id, "model": None, "text_length": length}
    return "messages", {**_activity(at, session), "role": role, **rest}


def write_ledger(home, files, *, version=5, place=IN_DATA, source="claude", override_only=()):
    """`files` maps a log's name to its rows."""
    path = home.write(place, b"")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode = WAL")
        _insert(db, "meta", {"key": "schemaVersion", "value": str(version)})
        for id, (name, rows) in enumerate(files.items()):
            file = {"source": source, "file_path": f"/home/dev/logs/{name}"}
            _insert(db, "files", {**({"id": id} if version >= 5 else {}), **file, "fingerprint": "{}"})
            if name in override_only:
                _insert(db, "override_only_files", file)
            for index, (table, row) in enumerate(rows):
                known = {
                    column: value for column, value in row.items() if _ADDED_IN.get(column, 1) <= version
                }
                _insert(
                    db, table, {**({"file_id": id} if version >= 5 else file), "event_index": index, **known}
                )
    return path


def _insert(db, table, row):
    db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(row)})")
    db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", list(row.values()))
