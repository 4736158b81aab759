import json
from decimal import Decimal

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


def spawn(child, session="s1", prompt="p"):
    return update("subagent_spawned", f"{child}+", session, child_session_id=child, parent_prompt_id=prompt)


def finish(child, session="s1"):
    return update("subagent_finished", f"{child}.", session, child_session_id=child)


def end(event, output, session="s1", prompt="p"):
    row = turn(event, output, session, costUsdTicks=output * 10**8)
    row["params"]["update"]["prompt_id"] = prompt
    return row


def test_a_turn_loses_only_the_subagents_that_it_includes(home, cli):
    inner = spawn("inner", "child"), finish("inner", "child")
    home.log(f"{PROJECT}/inner/updates.jsonl", end("i", 1, "inner"))
    home.log(".grok/sessions/%2Fworktree/child/updates.jsonl", *inner, end("c", 21, "child"))
    home.log(f"{PROJECT}/late/updates.jsonl", end("l", 300, "late"))
    log = home.log(f"{PROJECT}/s1/updates.jsonl", spawn("child"), spawn("late"), finish("child"))
    stored(home)
    home.append(log, end("a", 4_021), finish("late"), end("b", 50_000, prompt="next"))

    found = sorted((e.output, e.origin.session, e.origin.subagent) for e in stored(home).events)
    own = [(4_000, "s1", ""), (50_000, "s1", "")]
    assert found == [(1, "s1", "inner"), (20, "s1", "child"), (300, "s1", "late"), *own]
    assert Decimal(cli.totals("monthly")["reported_usd"]) == Decimal("543.21")


def test_a_fork_leaves_the_copied_turns_with_a_parent_that_goes_on(home):
    home.log(f"{PROJECT}/s1/updates.jsonl", turn("s1-1", 1), turn("s1-2", 20) | {"timestamp": 1_790_000_000})
    home.log(f"{PROJECT}/a/updates.jsonl", turn("s1-1", 1, "a"), turn("a-2", 300, "a"))
    home.write(f"{PROJECT}/a/summary.json", json.dumps({"session_kind": "fork", "parent_session_id": "s1"}))

    assert {e.output: e.origin.session for e in stored(home).events} == {1: "s1", 20: "s1", 300: "a"}
