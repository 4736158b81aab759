import json
import shutil

import pytest

from tests.support.databases import AT, DAY, AgentDatabase, days, totals
from tests.support.logs import codex_response, codex_session, codex_turn, pi_reply, pi_session
from tests.support.records import stored
from tokenbook.usage.zstd import zstd

AGENT = ".openclaw/agents/main"


def reply(id, output, **message):
    entry = pi_reply(id, output=output)
    entry["message"] |= message
    return entry


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.fixture
def db(home):
    return AgentDatabase(home.path / AGENT / "agent/openclaw-agent.sqlite")


def store(db, *entries, at=AT):
    for seq, entry in enumerate(entries):
        db.add("transcript_events", session_id="one", seq=seq, event_json=entry, created_at=at)


def test_every_place_is_read_and_a_copy_counts_once(home, db, cli):
    shared = reply("shared", 1)
    store(db, shared)
    packed = zstd.compress(json.dumps(reply("packed", 2)).encode())
    db.add("transcript_events", session_id="one", seq=1, event_zstd=packed, created_at=AT)
    home.log(f"{AGENT}/sessions/fork.jsonl", pi_session("fork"), shared, reply("fork", 4))
    home.log(f"{AGENT}/sessions/a.jsonl.reset.2026-03-10", reply("reset", 8))
    home.write(f"{AGENT}/sessions/b.jsonl.deleted.2026-03-10.zst", zstd.compress(lines(reply("deleted", 16))))
    home.log(
        f"{AGENT}/session-sqlite-import-archive/archive-tier.c.jsonl.imported-1", shared, reply("old", 32)
    )
    cold = {"kind": "event", "row": {"event_json": json.dumps(reply("cold", 64)), "created_at": AT}}
    home.write(f"{AGENT}/sessions/cold/d.jsonl.zst", zstd.compress(lines(cold)))
    home.log(".clawdbot/agents/main/sessions/e.jsonl", reply("clawdbot", 128))
    (home.path / ".moltbot").symlink_to(".openclaw")
    store(AgentDatabase(db.path.with_name("incognito-openclaw-agent.sqlite")), reply("incognito", 256))
    assert totals(cli, "events", "output") == (8, 255)


def test_bookkeeping_neither_counts_nor_changes_the_model(home, db):
    store(
        db,
        {"type": "model_change", "provider": "openai", "modelId": "gpt-5"},
        reply("a", 1, model=None, provider=None),
        {"type": "custom", "customType": "model-snapshot", "data": {"provider": "xai", "modelId": "grok-4"}},
        {"type": "custom", "customType": "other", "data": [1, 2]},
        reply("mirror", 50, provider="openclaw", model="delivery-mirror"),
        reply("transcript", 50, api="openclaw-transcript"),
        reply("b", 2, model=None, provider=None),
    )
    found = sorted((event.output, event.model, event.provider) for event in stored(home).events)
    assert found == [(1, "gpt-5", "openai"), (2, "grok-4", "xai")]


def test_time_falls_back_on_the_message_and_then_the_row(db, cli):
    entries = reply("a", 1, timestamp=AT + DAY), reply("b", 2, timestamp=AT + DAY), reply("c", 4)
    for entry in entries[1:]:
        del entry["timestamp"]
    store(db, *entries, at=AT + 2 * DAY)
    assert days(cli) == {"2026-03-10": 1, "2026-03-11": 2, "2026-03-12": 4}


@pytest.mark.parametrize(
    ("folder", "originator"), [(f"{AGENT}/agent/codex-home/sessions", "any"), (".codex/sessions", "openclaw")]
)
def test_a_turn_run_through_codex_counts_from_its_rollout_if_there_is_one(home, db, cli, folder, originator):
    store(db, reply("a", 20, idempotencyKey="codex-app-server:thread-1:turn-1:assistant"))
    assert totals(cli, "events", "output") == (1, 20)
    requests = codex_response("r1", output=300), codex_response("r2", output=20)
    rollout = home.log(
        f"{folder}/rollout.jsonl", codex_session(originator=originator), codex_turn(), *requests
    )
    assert totals(cli, "events", "output") == (2, 320)
    rollout.unlink()
    assert (cli.totals("monthly")["output"], cli.totals("monthly", "--no-history")["output"]) == (320, 20)


def test_conversation_in_the_database_and_a_leftover_file(home, db):
    call = {"type": "toolCall", "id": "0", "name": "exec"}
    entries = (
        reply("a", 0, role="user", content="Hi"),
        reply("b", 1, content=[{"type": "text", "text": "One \ud83d"}, call]),
        reply("c", 0, role="toolResult", toolCallId="0", isError=True),
    )
    store(db, *entries)
    home.log(f"{AGENT}/sessions/one.jsonl", *entries)
    ledger = stored(home)
    assert (ledger.calls, ledger.messages) == ([("exec", True)], [("assistant", 5), ("user", 2)])


def test_archives_inside_the_database_count_once(home, db, cli):
    store(db, reply("reset", 1))
    assert totals(cli, "events", "output") == (1, 1)
    db.run("DELETE FROM transcript_events")
    reset = lines(pi_session("one"), reply("reset", 1), reply("unseen", 2))
    db.add("session_transcript_archives", session_id="one", archive_blob=zstd.compress(reset))
    db.add("session_transcript_archives", session_id="two", archive_blob=lines(reply("plain", 4)))
    for table, output in (("archives", 8), ("archive_chunks", 16)):
        row = {"kind": "event", "row": {"event_json": json.dumps(reply(table, output)), "created_at": AT}}
        db.add(f"session_transcript_cold_{table}", session_id="three", archive_blob=zstd.compress(lines(row)))
    db.add("session_transcript_cold_archives", session_id="in a file", archive_blob=None)
    assert totals(cli, "events", "output") == (5, 31)
    home.write(f"{AGENT}/sessions/one.jsonl.reset.2026-03-10", reset)
    assert totals(cli, "events", "output") == (5, 31)


@pytest.mark.parametrize("blob", [zstd.compress(lines(reply("cut", 2)))[:-9], b"\x1f\x8b\x08 not JSON"])
def test_an_archive_that_cannot_be_read_is_reported(db, cli, blob):
    store(db, reply("a", 1))
    db.add("session_transcript_archives", session_id="two", archive_blob=blob)
    report = cli.json("monthly")
    assert report["totals"]["output"] == 1
    assert [line.split(": ")[:2] for line in report["incomplete"]] == [["openclaw", "1 record rejected"]]


def test_turns_through_an_agent_that_we_read_are_left_to_its_log(home, db, cli):
    providers = "claude-cli", "codex-cli", "google-gemini-cli", "my-cli"
    store(db, *(reply(name, 2**n, api="cli", provider=name) for n, name in enumerate(providers)))
    assert totals(cli, "output") == (8,)
    (home.path / ".openclaw/agents/other/agent/google-gemini-cli-home").mkdir(parents=True)
    home.log(".openclaw/agents/other/sessions/a.jsonl", reply("a", 16, api="cli", provider=providers[2]))
    assert totals(cli, "output") == (24,)


def test_profiles_are_read_and_stay_when_they_are_deleted(home, cli):
    home.log(".openclaw-work/agents/main/sessions/a.jsonl", reply("a", 1))
    home.log("elsewhere/.openclaw/agents/main/sessions/b.jsonl", reply("b", 2))
    home.log("elsewhere/.openclaw-dev/agents/main/sessions/c.jsonl", reply("c", 4))
    assert totals(cli, "output") == (1,)
    shutil.rmtree(home.path / ".openclaw-work")
    assert cli.totals("monthly")["output"] == 1
    home.env(OPENCLAW_HOME=home.path / "elsewhere")
    assert cli.totals("monthly", "--no-history")["output"] == 6


def test_a_subagent_belongs_to_the_session_that_its_parent_had_then(home, db):
    store(db, reply("task", 0, role="user", content="Look"), reply("a", 1))
    home.log(f"{AGENT}/sessions/one.jsonl.deleted.1", pi_session("one"), reply("a", 1))
    db.add("session_windows", session_id="before", session_key="main", created_at=1)
    db.add("session_windows", session_id="after", session_key="main", created_at=3)
    db.add("session_windows", session_id="one", session_key="sub", created_at=2, spawned_by="main")
    ledger = stored(home)
    assert [(e.origin.session, e.origin.subagent) for e in ledger.events] == [("before", "one")]
    assert ("user", 4) not in ledger.messages


def test_the_index_names_the_parent_of_a_subagents_file(home):
    index = {"main": {"sessionId": "top"}, "sub": {"sessionId": "one", "spawnedBy": "main"}}
    home.write(f"{AGENT}/sessions/sessions.json", json.dumps(index))
    home.log(f"{AGENT}/sessions/one.jsonl", pi_session("one"), reply("a", 1))
    assert [(e.origin.session, e.origin.subagent) for e in stored(home).events] == [("top", "one")]
