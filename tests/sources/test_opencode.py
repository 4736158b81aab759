import json

import pytest

from tests.support.databases import AT, DAY, AgentDatabase, totals
from tests.support.records import stored

DATA = ".local/share/opencode"


def answer(at=AT, *, input=100, output=10, reasoning=0, total=None, done=True, **extra):
    tokens = {"input": input, "output": output, "reasoning": reasoning, "cache": {"read": 0, "write": 0}}
    return {
        "role": "assistant",
        "time": {"created": at, **({"completed": at + 900} if done else {})},
        "modelID": "gpt-5",
        "providerID": "openai",
        "tokens": tokens | ({"total": total} if total else {}),
        **extra,
    }


def as_v2(data, **extra):
    tokens = {name: value for name, value in data["tokens"].items() if name != "total"}
    return {"time": data["time"], "model": {"id": "gpt-5", "providerID": "openai"}, "tokens": tokens, **extra}


class OpenCode(AgentDatabase):
    def session(self, id, began=AT, parent=None, table="session"):
        self.add(table, id=id, parent_id=parent, directory="/code/shop", time_created=began)

    def message(self, id, data, session="one", parts=()):
        self.add("message", id=id, session_id=session, time_created=AT, time_updated=AT, data=data)
        for part in parts:
            self.add("part", message_id=id, session_id=session, data=part)

    def v2(self, id, data, type="assistant", session="one"):
        self.add("session_message", id=id, session_id=session, type=type, time_created=AT, data=data)

    def revise(self, id, data):
        self.run("UPDATE message SET data = ?, time_updated = time_updated + 1 WHERE id = ?", data, id)


@pytest.fixture
def db(home):
    db = OpenCode(home.path / DATA / "opencode.db")
    db.session("one")
    return db


def legacy(home, id, data, session="one"):
    text = json.dumps({"id": id, "sessionID": session, **data}, indent=2)
    return home.write(f"{DATA}/storage/message/{session}/{id}.json", text)


@pytest.mark.parametrize(("total", "output"), [(140, 40), (None, 40), (110, 10)])
def test_reasoning_is_added_unless_the_total_shows_it_inside(db, cli, total, output):
    db.message("a", answer(output=10, reasoning=30, total=total))
    assert totals(cli, "output") == (output,)


def test_a_reply_counts_once_as_it_streams_settles_and_is_revised(db, cli):
    db.message("a", answer(output=1, done=False))
    assert totals(cli, "events", "total") == (1, 101)
    for input, output in ((120, 50), (90, 5), (120, 50)):
        db.revise("a", answer(input=input, output=output))
        assert totals(cli, "events", "total") == (1, input + output)


def test_a_stale_copy_of_a_streaming_reply_gives_way(home, db, cli):
    legacy(home, "a", answer(output=1, done=False))
    OpenCode(home.path / DATA / "opencode-beta.db").message("a", answer(output=2, done=False))
    db.message("a", answer(output=50))
    assert totals(cli, "events", "output") == (1, 50)


def test_a_fork_is_credited_to_the_older_session_and_outlives_it(home, db, cli):
    db.session("a-fork", began=AT + DAY)
    db.message("copy", answer(), "a-fork")
    db.message("own", answer(AT + DAY), "a-fork")
    db.message("original", answer())
    assert [event.origin.session for event in stored(home).events] == ["one", "a-fork"]

    db.run("DELETE FROM message WHERE session_id = 'one'")
    assert cli.totals("monthly")["total"] == cli.totals("monthly", "--no-history")["total"] == 220


def test_a_deleted_session_is_history(db, cli):
    db.message("a", answer())
    cli.run("monthly")
    db.run("DELETE FROM message")
    db.run("DELETE FROM session")
    assert (cli.totals("monthly")["total"], cli.totals("monthly", "--no-history")["total"]) == (110, 0)


def test_subagents_that_begin_together_both_count_under_their_parent(home, db):
    for name, output in (("x", 1), ("y", 2)):
        db.session(name, parent="one")
        db.message(name, answer(output=output), name)
    legacy(home, "x", answer(output=1), "x")
    origins = sorted((e.origin.session, e.origin.subagent) for e in stored(home).events)
    assert origins == [("one", "x"), ("one", "y")]


def test_three_generations_of_one_reply_are_one_event(home, db, cli):
    reply = answer(output=40, reasoning=30, total=140)
    legacy(home, "a", reply)
    db.message("a", reply)
    db.v2("a", as_v2(reply))
    db.v2("b", as_v2(answer(AT + 1, output=2)))
    db.v2("c", as_v2(reply) | {"tokens": None})
    db.v2("d", as_v2(answer(AT + 2)), type="compaction")
    assert totals(cli, "events", "output") == (2, 42)


def test_a_file_that_is_rewritten_or_added_is_noticed(home, cli):
    legacy(home, "a", answer(output=1, done=False))
    assert totals(cli, "events", "output") == (1, 1)
    legacy(home, "a", answer(output=20))
    assert totals(cli, "events", "output") == (1, 20)
    legacy(home, "b", answer(AT + 1, output=300))
    assert totals(cli, "events", "output") == (2, 320)


def test_project_and_cost(home, db, cli):
    db.message("a", answer(path={"cwd": "/repo/src", "root": "/repo"}, cost=0.5))
    db.message("b", answer(AT + 1, path={"cwd": "/tmp", "root": "/"}, cost=0, modelID="no-such-model"))
    assert [event.origin.directory for event in stored(home).events] == ["/repo", "/code/shop"]
    assert totals(cli, "estimated_usd", "reported_usd", "unpriced_events") == ("0.5", "0", 1)


def test_tool_calls_and_messages_of_both_table_generations(home, db):
    def tool(call, name, status):
        return {"type": "tool", "callID": call, "tool": name, "state": {"status": status, "output": "x"}}

    asked = {"role": "user", "time": {"created": AT - 1}}
    typed = [{"type": "text", "text": "Why?"}, {"type": "text", "text": "A file", "synthetic": True}]
    parts = [
        {"type": "reasoning", "text": "Hm"},
        {"type": "text", "text": "Because"},
        tool("0", "read", "completed"),
        tool("1", "bash", "running"),
        {"type": "step-finish", "tokens": answer()["tokens"]},
    ]
    db.session("fork", began=AT + DAY)
    for session in ("one", "fork"):
        db.message(f"q-{session}", asked, session, typed)
        db.message(f"a-{session}", answer(), session, parts)
    db.v2("q2", {"time": {"created": AT + 5}, "text": "Go"}, "user")
    edit = {"type": "tool", "id": "0", "name": "edit", "state": {"status": "error"}}
    db.v2("a2", as_v2(answer(AT + 6), content=[edit]))
    assert stored(home).calls == [("bash", None), ("edit", True), ("read", False)]
    assert stored(home).messages == [("assistant", 7), ("user", 2), ("user", 4)]

    db.run("UPDATE part SET data = replace(data, 'running', 'error')")
    assert stored(home).calls[0] == ("bash", True)


def test_what_claude_code_ran_is_left_to_its_transcript(db, cli):
    model = {"id": "claude-sonnet-4-5", "providerID": "claude-agent"}
    db.v2("a", as_v2(answer(), model=model, content=[{"type": "text", "native": {"sessionID": "s"}}]))
    db.v2("b", as_v2(answer(AT + 1, output=7), model=model))
    assert totals(cli, "output") == (7,)


def test_content_of_an_unknown_shape_costs_no_usage(db, cli):
    db.v2("a", as_v2(answer(), content={"new": "shape"}))
    assert totals(cli, "total") == (110,)


def test_invalid_utf8_in_a_row_is_read_as_usual(db, cli):
    db.message("a", json.dumps(answer(modelID="gpt-~")).encode().replace(b"~", b"\xff"))
    assert totals(cli, "total") == (110,)


def test_broken_json_costs_only_its_row(db, cli):
    db.message("a", '{"role":"assistant","tok')
    db.message("b", answer(title="half \ud83d"))
    report = cli.json("monthly")
    assert (report["totals"]["total"], len(report["incomplete"])) == (110, 1)


@pytest.mark.parametrize("agent", ["opencode", "kilo"])
def test_channels_and_a_named_database(home, cli, agent):
    for number, name in enumerate((f"{agent}.db", f"{agent}-beta.db", "mine.sqlite", "other.db")):
        OpenCode(home.path / ".local/share" / agent / name).message("a" + name, answer(output=10**number))
    home.env(**{f"{agent.upper()}_DB": "mine.sqlite"})
    assert cli.totals("monthly", "--source", agent)["output"] == 111


@pytest.mark.parametrize("step", [{"type": "step-finish", "cost": 1}, {"cost": 1, "type": "step-finish"}])
def test_kilo_counts_a_subagents_cost_once(home, cli, step):
    db = OpenCode(home.path / ".local/share/kilo/kilo.db")
    db.session("one"), db.session("two", parent="one")
    db.message("a", answer(cost=3), parts=[{"type": "tool", "tool": "task", "callID": "c"}, step])
    db.message("b", answer(AT + 1, cost=2), session="two")
    assert totals(cli, "events", "estimated_usd") == (2, "3")


def test_a_compaction_is_a_side_call(home, db):
    db.message("a", answer(mode="compaction"))
    assert [e.origin.subagent for e in stored(home).events] == ["(side calls)"]


def test_usage_under_other_names_is_reported(db, cli):
    for id, tokens in enumerate(({"prompt": 5}, {"total": 5, "prompt": 5}, {"input": 0}, {})):
        db.message(str(id), answer(tokens=tokens))
    assert "2 records rejected: usage with no counter" in cli.json("monthly")["incomplete"][0]
