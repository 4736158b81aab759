import pytest

from tests.support.databases import AT, AgentDatabase
from tests.support.records import stored
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER

START = AT // 1000


@pytest.fixture
def db(home):
    return AgentDatabase(home.path / ".local/share/devin/cli/sessions.db")


def reply(db, session, id, metrics, at=None, **more):
    message = {
        "message_id": id,
        "role": "assistant",
        "metadata": {"created_at": at, "metrics": metrics},
        **more,
    }
    db.add("message_nodes", session_id=session, node_id=1, created_at=START, chat_message=message)


def test_the_oldest_session_owns_a_reply_and_its_tool_call(home, cli, db):
    for session, began in (("a-fork", START + 60), ("original", START)):
        db.add("sessions", id=session, model="adaptive", created_at=began)
        reply(db, session, "m", {"output_tokens": 5}, "2026-03-10T12:00:10Z", tool_calls=[{"name": "exec"}])
    held = stored(home)
    assert [(e.origin.session, e.model, e.output) for e in held.events] == [("original", "unknown", 5)]
    assert held.calls == [("exec", None)]


def test_null_counters_are_no_request_and_unknown_ones_are_named(cli, db):
    reply(db, "one", "a", {"input_tokens": None, "output_tokens": None, "ttft_ms": 40})
    reply(db, "one", "b", {"prompt_tokens": 9})
    report = cli.json("monthly")
    assert report["totals"]["events"] == 0
    assert report["incomplete"] == [f"devin: 1 record rejected: {NO_KNOWN_COUNTER}"]
