import json

from tests.support.records import stored
from tokenbook.usage.records import Origin

PROJECT = ".grok/sessions/%2Fcode%2Fmy%20shop"


def update(kind, event, session="s1", /, **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}, "_meta": {"eventId": event}}
    return {"timestamp": 1_780_000_000, "params": params}


def turn(event, output=1, session="s1", **usage):
    counters = {"outputTokens": output, **usage}
    return update(
        "turn_completed", event, session, usage=counters | {"modelUsage": {"grok-4-build": counters}}
    )


def chunk(speaker, event, text):
    return update(f"{speaker}_chunk", event, content={"type": "text", "text": text})


def test_each_model_of_a_turn_is_an_event_with_its_billed_cost(home, cli):
    first = {"inputTokens": 1_000, "cachedReadTokens": 700, "cacheCreationTokens": 200, "outputTokens": 50}
    first |= {"reasoningTokens": 20, "costUsdTicks": 1_234_567_891}
    models = {"grok-4.5-build": first, "grok-4-build": {"outputTokens": 1_000, "costUsdTicks": 0}}
    home.log(
        f"{PROJECT}/s1/updates.jsonl",
        update("turn_completed", "e", usage={"outputTokens": 1_050, "modelUsage": models}),
    )

    totals = cli.totals("monthly")
    names = (
        "events",
        "input",
        "cache_read",
        "cache_write",
        "output",
        "reasoning",
        "reported_usd",
        "estimated_usd",
    )
    assert [totals[name] for name in names] == [2, 100, 700, 200, 1_050, 20, "0.1234567891", "0.015"]
    assert {(e.origin, e.single) for e in stored(home).events} == {(Origin("s1", "/code/my shop"), False)}


def test_a_turn_without_models_takes_the_summary_s_and_stays_one_event_when_that_changes(home):
    home.log(
        f"{PROJECT}/s1/updates.jsonl",
        update("turn_completed", "e", None, usage={"outputTokens": 5, "modelUsage": {}}),
    )
    for model in ("grok-4", "grok-3"):
        home.write(
            f"{PROJECT}/s1/summary.json",
            json.dumps({"info": {"cwd": "/code/named"}, "current_model_id": model}),
        )

        assert [(e.model, e.origin) for e in stored(home).events] == [(model, Origin("s1", "/code/named"))]


def test_copies_count_once_but_a_reused_event_id_is_another_turn(home):
    home.log(
        f"{PROJECT}/s1/updates.jsonl", turn("s1-7", 1), turn("s1-7", 20), turn(None, 300), turn(None, 300)
    )
    home.log(f"{PROJECT}/fork/updates.jsonl", turn("s1-7", 1, "fork"), turn("fork-8", 1, "fork"))

    assert sorted(e.output for e in stored(home).events) == [1, 1, 20, 300]


def test_a_subagent_belongs_to_its_parent(home):
    home.log(f"{PROJECT}/child/updates.jsonl", turn("e", session="child"))
    home.write(
        f"{PROJECT}/child/summary.json", json.dumps({"session_kind": "subagent", "parent_session_id": "s1"})
    )

    assert [(e.origin.session, e.origin.subagent) for e in stored(home).events] == [("s1", "child")]


def test_chunks_join_across_appends_and_a_title_s_arguments_are_not_kept(home):
    log = home.log(
        f"{PROJECT}/s1/updates.jsonl", chunk("user_message", "1", "Fix"), chunk("agent_message", "2", "On ")
    )
    assert stored(home).messages == [("assistant", 3), ("user", 3)]
    home.append(
        log,
        *[chunk("agent_message", "3", "it.")] * 2,
        chunk("agent_thought", "4", "hmm"),
        update("tool_call", "5", toolCallId="a", title="read_file"),
        update("tool_call", "6", toolCallId="b", title="Run `cat .env`", kind="execute"),
        update("tool_call_update", "7", toolCallId="a", status="completed", content=[{"type": "content"}]),
        update("tool_call_update", "8", toolCallId="b", status="failed"),
        chunk("agent_message", "9", "Done"),
    )

    held = stored(home)
    assert held.calls == [("execute", True), ("read_file", False)]
    assert held.messages == [("assistant", 4), ("assistant", 6), ("user", 3)]
