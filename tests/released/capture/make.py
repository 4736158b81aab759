"""How the files beside this one were made. They stand for what users have, so never make them again.

With commit 20f2924, httpx and psycopg installed, and pg_dump on the PATH:
    python make.py URL_OF_AN_EMPTY_POSTGRESQL_DATABASE
"""

import io
import itertools
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import httpx
import psycopg

# From 2026-03-10 12:00 UTC, a second passes at each look.
time.time_ns = itertools.count(1_773_144_000 * 10**9, 10**9).__next__

from tokenbook import Recorder  # noqa: E402


def provider(request):
    if request.url.path == "/v1/responses":
        return httpx.Response(200, json={"id": "resp_1", "object": "response", "status": "queued"})
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 4000, "output_tokens": 1}}}
    cut = iter([f"event: message_start\ndata: {json.dumps(start)}\n\n".encode()])
    return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=cut)


def call(recorder, metrics, model="gpt-5", provider="openai"):
    recorder.capture(int, metrics=lambda _: metrics, provider=provider, model=model, operation="chat")


def fill(recorder):
    with recorder.context():
        call(recorder, {"input": 1000, "cache_read": 2000, "output": 300, "reasoning": 100})
        two = {"acme-1": {"input": 10, "reported_usd": 0.25}, "acme-2": {"output": 20, "reported_usd": 0.5}}
        call(recorder, two, "acme-1", "acme")
    recorder.capture(lambda: call(recorder, {"input": 200, "output": 40}), operation="agent")
    for error in (ValueError(), TimeoutError()):
        with suppress(type(error)):
            recorder.capture(mock.Mock(side_effect=error), provider="openai", model="gpt-5")
    client = recorder.instrument(httpx.Client(transport=httpx.MockTransport(provider)))
    client.post("https://api.anthropic.com/v1/messages", json={"model": "claude-haiku-4-5", "stream": True})
    client.post("https://api.openai.com/v1/responses", json={"model": "gpt-5", "background": True})
    usage = {"claude-sonnet-4-5": {"inputTokens": 500, "outputTokens": 60, "costUSD": 0.0024}}
    result = json.dumps({"type": "result", "session_id": "session-1", "modelUsage": usage})
    recorder.run(["echo", result], agent="claude", stdout=io.BytesIO())


def statements(location):
    """All that the release sends to open the database, record one more call, and report."""
    sent = []
    connect, execute = sqlite3.connect, psycopg.Cursor.execute

    def traced_connect(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(lambda sql: sent.append([" ".join(sql.split()), []]))
        return connection

    def traced_execute(cursor, sql, values=None, **options):
        sent.append([" ".join(sql.split()), values])
        return execute(cursor, sql, values, **options)

    with (
        mock.patch.object(sqlite3, "connect", traced_connect),
        mock.patch.object(psycopg.Cursor, "execute", traced_execute),
        Recorder(location) as recorder,
    ):
        call(recorder, {"input": 8000, "output": 1000})
        recorder.report()
    return "[\n" + ",\n".join(map(json.dumps, sent)) + "\n]\n"


os.chdir(Path(__file__).parent)
url = sys.argv[1]
for location in ("calls.db", url):
    with Recorder(location) as recorder:
        fill(recorder)
dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
lines = (line for line in dump.splitlines(keepends=True) if line.strip() and line[0] not in "-\\")
Path("postgres.sql").write_text("".join(lines))
Path("postgres-statements.json").write_text(statements(url))
Path("copy.db").write_bytes(Path("calls.db").read_bytes())
Path("sqlite-statements.json").write_text(statements("copy.db"))
for left in (*Path().glob("copy.db*"), Path("calls.db-lock")):
    left.unlink()
