from tests.support.databases import totals
from tests.support.logs import pi_reply, pi_session
from tests.support.records import stored
from tokenbook.usage.fields import SIDE_CALLS

LATER = "2026-03-11T12:00:00.000Z"


def said(id, **message):
    return {"type": "message", "id": id, "timestamp": LATER, "message": message}


def test_a_fork_is_credited_to_the_session_that_it_copied(home):
    home.pi_log("b.jsonl", pi_session("original"), pi_reply("a", output=1))
    fork = pi_session("a-fork", at=LATER, parentSession="/moved/away.jsonl")
    home.pi_log("a.jsonl", fork, pi_reply("a", output=1), pi_reply("b", at=LATER, output=2))
    assert [(e.origin.session, e.output) for e in stored(home).events] == [("original", 1), ("a-fork", 2)]


def test_the_migration_from_version_1_adds_nothing(home, cli):
    home.pi_log("a.jsonl", pi_session(version=None), pi_reply(None, output=5))
    assert totals(cli, "events", "output") == (1, 5)
    home.pi_log("a.jsonl", pi_session(), pi_reply("new-id", output=5))
    assert totals(cli, "events", "output") == (1, 5)


def test_summaries_and_tools_that_called_a_model_take_the_last_replys_model(home):
    home.pi_log(
        "a.jsonl",
        pi_reply("a", output=1, model="gpt-5"),
        {"type": "model_change", "timestamp": LATER, "modelId": "router"},
        {"type": "compaction", "id": "b", "timestamp": LATER, "tokensBefore": 999, "usage": {"output": 2}},
        said("c", role="toolResult", toolCallId="0", usage={"output": 3}),
        {"type": "usage", "id": "d", "timestamp": LATER, "model": "grok-4", "usage": {"output": 4}},
    )
    found = sorted((event.output, event.model) for event in stored(home).events)
    assert found == [(1, "gpt-5"), (2, "gpt-5"), (3, "gpt-5"), (4, "grok-4")]


def test_text_is_measured_in_characters_even_if_it_is_damaged(home):
    call = {"type": "toolCall", "id": "0", "name": "bash"}
    home.pi_log(
        "a.jsonl",
        b'{"type":"message","timestamp":"2026-03-10T12:00:00Z",'
        b'"message":{"role":"user","content":[{"type":"text","text":"a\xffb"}]}}',
        said("b", role="assistant", content=[{"type": "text", "text": "Café\n"}, call]),
        said("c", role="toolResult", toolCallId="0", content=[{"type": "text", "text": "out"}]),
    )
    ledger = stored(home)
    assert (ledger.messages, ledger.calls) == ([("assistant", 5), ("user", 3)], [("bash", False)])


def test_oh_my_pi_s_profiles_are_found_and_its_side_calls_and_subagents_belong_to_the_session(home):
    home.env(XDG_DATA_HOME=home.path / "data")
    title = {"type": "model_usage", "id": "t", "timestamp": LATER, "usage": {"output": 1}}
    session = ".omp/profiles/work/agent/sessions/-shop/2026-03-10T12-00-00-000Z_s1"
    home.log(f"{session}.jsonl", pi_session("s1"), title)
    home.log(f"{session}/Explore.jsonl", pi_session("sub"), said("u", role="user"), pi_reply("a", output=2))
    home.log("data/omp/profiles/own/sessions/-shop/b.jsonl", pi_session("s2"), pi_reply("b", output=3))

    found = stored(home)
    origins = {e.output: (e.origin.session, e.origin.subagent) for e in found.events}
    assert origins == {1: ("s1", SIDE_CALLS), 2: ("s1", "Explore"), 3: ("s2", "")}
    assert "user" not in dict(found.messages)
