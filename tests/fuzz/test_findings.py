"""Inputs that once cost more than themselves. Those that took quadratic time are large enough to hang."""

import json
import shutil
import sqlite3
from contextlib import closing

import httpx
import pytest

from tests.capture import replies
from tests.fuzz.targets import SAMPLES
from tests.support import logs
from tokenbook import Recorder
from tokenbook.sources import document
from tokenbook.sources.log import Log
from tokenbook.sources.names import repository_of

EDGES = ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"]


@pytest.mark.parametrize("edge", EDGES)
def test_a_session_at_the_calendars_edge_spares_the_database(home, cli, edge):
    shutil.copytree(SAMPLES / "goose" / "home", home.path, dirs_exist_ok=True)
    with closing(sqlite3.connect(next(home.path.rglob("sessions.db")))) as db, db:
        db.execute("UPDATE sessions SET created_at = ? WHERE rowid = 1", (edge,))
    report = cli.json("monthly")

    assert report["totals"]["events"]
    assert all("rejected" in lack for lack in report["incomplete"])


@pytest.mark.parametrize(
    ("at", "window"),
    [
        ("9999-12-31T23:59:59Z", {"resets_in_seconds": 60}),
        (logs.AT, {"resets_at": "9999-12-31T23:59:59Z"}),
        (logs.AT, {"resets_at": "0001-01-01T00:00:00Z"}),
        (logs.AT, {"resets_at": 1773150000, "window_minutes": 10**12}),
    ],
)
def test_an_impossible_limit_reading_spares_the_log_and_the_report(home, cli, at, window):
    limits = {"primary": {"used_percent": 5, "window_minutes": 300, **window}}
    home.codex_log(
        "a.jsonl",
        logs.codex_session(),
        logs.codex_row("event_msg", at, type="token_count", rate_limits=limits),
        logs.codex_response("r1", output=7),
    )

    assert cli.totals("monthly")["output"] == 7
    assert cli.rows("limits", "--all", "--timezone", "Pacific/Kiritimati") == []


@pytest.mark.parametrize(("thoughts", "total"), [(0, 10**12 + 7), (1, 7)])
def test_counters_that_add_up_past_the_limit_never_reach_the_ledger(home, cli, thoughts, total):
    def said(id, **tokens):
        return {"id": id, "timestamp": logs.AT, "type": "gemini", "model": "m", "tokens": tokens}

    messages = [said("a", output=10**12, thoughts=thoughts), said("b", output=7)]
    home.write(".gemini/tmp/p/chats/session-a.json", json.dumps({"sessionId": "s", "messages": messages}))

    assert cli.totals("monthly")["output"] == total
    assert sum(event["output"] for event in cli.rows("events", "--all")) == total


def test_every_record_glued_to_a_torn_one_counts(home, cli):
    torn = json.dumps(logs.reply("m0", output=4000, tools=[(str(n), "Read") for n in range(100)]))[:-40]
    first, second = (json.dumps(logs.reply(f"m{n}", output=n)) for n in (1, 20))
    home.claude_log("a.jsonl", torn + first + second + torn)
    report = cli.json("monthly")

    assert report["totals"]["output"] == 21
    assert report["incomplete"] == ["claude: 1 record rejected: broken JSON"]


def test_a_folder_of_great_depth_is_counted(home, cli):
    home.claude_log("a.jsonl", logs.reply("m1", output=7, cwd="/a" * 10**6))

    assert [(row["project"], row["output"]) for row in cli.rows("projects")] == [("a", 7)]


def test_a_long_remote_or_alias_is_read_in_linear_time(home, cli):
    assert repository_of("a://" + "@a/" * 10**6 + "b\nc") == ""

    settings = {"model": "custom:" + "1" * 10**6, "tokenUsage": {"outputTokens": 7}}
    home.write(".factory/sessions/p/a.settings.json", json.dumps(settings))
    assert cli.totals("monthly")["output"] == 7


def test_many_broken_records_in_one_document(home):
    good = json.dumps({"text": "a" * 1000})
    log = Log(str(home.write("a.json", "[" + f'{good}, {{"text": oops}}, ' * 20_000 + "{}]")))

    assert len(document.load(log, list[dict])) == 20_001
    assert log.rejected == {"broken JSON": 20_000}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[prices" + ".1" * 1500 + "]", "nested too deeply"),
        ("a" + ".a" * 400_000 + " = 1", "nested too deeply"),
        ("prices.m = {output = 1, input = 0x" + "f" * 5000 + "}", "more than 64 bits"),
    ],
    ids=["table", "key", "number"],
)
def test_an_outsize_setting_gets_a_message(home, cli, text, message):
    home.config(text)

    assert message in cli.run("monthly", status=1).err


BODY = json.dumps(replies.chat(note="TEXT")).encode()


@pytest.mark.parametrize(
    ("content_type", "content"),
    [
        ("application/json", b"\xef\xbb\xbf" + BODY),
        ("application/json", BODY.replace(b"TEXT", rb"\ud83d")),
        ("application/json", BODY.replace(b'"TEXT"', b"-Infinity")),
        ("text/event-stream", b"\xef\xbb\xbfdata: " + BODY + b"\n\n"),
    ],
    ids=["byte order mark", "lone surrogate", "infinity", "byte order mark in a stream"],
)
def test_a_response_that_is_not_quite_json_keeps_its_usage(home, content_type, content):
    response = httpx.Response(200, headers={"content-type": content_type}, content=content)
    with Recorder() as recorder:
        client = recorder.instrument(httpx.Client(transport=httpx.MockTransport(lambda _: response)))

        assert client.post("http://mock.invalid/v1/chat/completions", json={}).content == content
        assert recorder.report()["totals"]["output"] == 200
