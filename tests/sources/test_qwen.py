import json
from datetime import datetime

import pytest

from tests.support.logs import AT
from tests.support.records import stored
from tokenbook.usage.fields import SIDE_CALLS
from tokenbook.usage.records import Origin

PROJECT = ".qwen/projects/-code-shop"


def line(kind, uuid, *parts, **extra):
    common = {"uuid": uuid, "sessionId": "s1", "timestamp": AT, "cwd": "/code/shop", "gitBranch": "main"}
    return common | {"type": kind, "message": {"parts": list(parts)}} | extra


def reply(uuid, *parts, usage=None, **extra):
    usage = {f"{name}TokenCount": count for name, count in (usage or {"candidates": 1}).items()}
    return line("assistant", uuid, *parts, **{"model": "qwen3-max", "usageMetadata": usage} | extra)


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (
            {"prompt": 100, "cachedContent": 60, "candidates": 30, "thoughts": 8, "total": 130},
            (40, 60, 30, 8),
        ),
        ({"prompt": 100, "candidates": 30, "thoughts": 8, "total": 138}, (100, 0, 38, 8)),
        ({"prompt": 100, "candidates": 30, "thoughts": 45}, (100, 0, 30, 30)),
    ],
)
def test_the_total_shows_whether_thoughts_are_inside_the_reply(home, usage, expected):
    home.log(f"{PROJECT}/chats/s1.jsonl", reply("m", usage=usage))

    (e,) = stored(home).events
    assert (e.input, e.cache_read, e.output, e.reasoning) == expected


def test_the_original_owns_what_a_fork_copies_even_when_it_is_archived_and_longer(home):
    home.log(
        f"{PROJECT}/chats/archive/s1.jsonl", reply("m"), reply("later", timestamp="2026-03-11T00:00:00Z")
    )
    home.log(f"{PROJECT}/chats/a.jsonl", reply("m", sessionId="a", forkedFrom={"sessionId": "s1"}))

    assert [e.origin for e in stored(home).events] == [Origin("s1", "/code/shop", "main")] * 2


def test_a_subagent_without_telemetry_is_not_given_a_model(home, cli):
    home.log(f"{PROJECT}/chats/s1.jsonl", reply("m"))
    home.log(f"{PROJECT}/subagents/s1/agent-x.jsonl", reply("sub", model=None, agentId="x", isSidechain=True))

    assert {e.origin.subagent: e.model for e in stored(home).events} == {"": "qwen3-max", "x": "unknown"}


def test_the_runtime_folder_comes_first_and_its_usage_statistics_are_not_added(home):
    home.env(QWEN_RUNTIME_DIR=home.path / "run", QWEN_HOME=home.path / "other")
    home.log("run/projects/p/chats/s1.jsonl", reply("m", usage={"candidates": 5}))
    home.log("run/usage/token-usage-2026-03.jsonl", reply("restated", usage={"candidates": 5}))
    home.log("other/projects/p/chats/s2.jsonl", reply("elsewhere"))

    assert [e.output for e in stored(home).events] == [5]


def test_the_earliest_builds_wrote_gemini_documents(home):
    tokens = {"input": 100, "cached": 60, "output": 30, "thoughts": 8, "total": 130}
    message = {
        "id": "m",
        "timestamp": AT,
        "type": "qwen",
        "content": "Hi",
        "model": "qwen3-max",
        "tokens": tokens,
    }
    home.write(".qwen/tmp/abc/chats/session-1.json", json.dumps({"sessionId": "old", "messages": [message]}))

    (e,) = stored(home).events
    assert (e.input, e.cache_read, e.output, e.origin.session) == (40, 60, 30, "old")


def test_calls_with_one_id_stay_apart_and_meet_results_that_are_appended_later(home):
    def call(name):
        return {"functionCall": {"id": "call_1", "name": name, "args": {}}}

    def result(uuid, response, **extra):
        return line(
            "tool_result", uuid, {"functionResponse": {"id": "call_1", "response": response}}, **extra
        )

    log = home.log(
        f"{PROJECT}/chats/s1.jsonl",
        line("user", "u1", {"text": "Fix it"}),
        line("user", "u2", {"text": "A task ended"}, subtype="notification"),
        reply("m1", {"text": "thinking", "thought": True}, {"text": "Ok"}, call("read_file")),
    )
    assert stored(home).calls == [("read_file", None)]
    home.append(log, result("r1", {"output": "x"}, toolCallResult={"status": "success"}))
    home.append(log, reply("m2", call("edit")), result("r2", {"error": "no such file"}))

    held = stored(home)
    assert held.calls == [("edit", True), ("read_file", False)]
    assert held.messages == [("assistant", 2), ("user", 6)]


def response(uuid, output, prompt_id="s1########0", model="qwen3-max", **extra):
    event = {"event.name": "qwen-code.api_response", "model": model, "prompt_id": prompt_id}
    payload = {"uiEvent": event | {"output_token_count": output}}
    return line("system", uuid, subtype="ui_telemetry", systemPayload=payload, **extra)


def run(output, requests, start=0, model="qwen3-max", **extra):
    at = datetime.fromisoformat(AT).timestamp() * 1000
    times = {"startTime": at + start - 1000, "timestamp": at + start + 1000, "runScoped": True}
    return (
        {"sessionId": "s1", "models": {model: {"requests": requests, "outputTokens": output}}} | times | extra
    )


def outputs(home):
    return sorted((e.output, e.origin.subagent, e.model) for e in stored(home).events)


def test_a_subagent_s_own_log_replaces_its_telemetry_and_takes_the_model(home):
    home.log(f"{PROJECT}/chats/s1.jsonl", *(response(id, 7, f"s1#Explore-{id}#0") for id in "ab"))
    assert outputs(home) == [(7, "Explore-a", "qwen3-max"), (7, "Explore-b", "qwen3-max")]

    own = reply("m", usage={"candidates": 7}, model=None, agentId="x")
    log = home.log(f"{PROJECT}/subagents/s1/agent-x.jsonl", own)
    assert outputs(home) == [(7, "Explore-b", "qwen3-max"), (7, "x", "qwen3-max")]
    log.unlink()
    assert outputs(home) == [(7, "Explore-b", "qwen3-max"), (7, "x", "qwen3-max")]


def test_telemetry_that_no_reply_restates_is_a_side_call(home):
    log = home.log(f"{PROJECT}/chats/s1.jsonl", response("a", 900), response("b", 5, "3f9a01c2"))
    assert outputs(home) == []

    home.append(log, reply("m", usage={"candidates": 5}), response("c", 70, "compress-1"))
    assert [found[:2] for found in outputs(home)] == [(5, ""), (70, SIDE_CALLS), (900, SIDE_CALLS)]


def test_a_run_s_sum_adds_only_what_no_log_has_even_under_another_name_of_the_model(home, cli):
    home.env(QWEN_RUNTIME_DIR=home.path / "run")
    home.log(
        "run/projects/p/chats/archive/s1.jsonl", reply("m", usage={"candidates": 5}, model="coder-model")
    )
    home.log(
        "run/projects/p/chats/archive/s1.telemetry.json", response("a", 5), response("b", 70, "compress-1")
    )
    home.log(".qwen/usage_record.jsonl", run(975, 4), run(975, 4, start=1, transcriptRebuild=True))

    assert [found[:2] for found in outputs(home)] == [(5, ""), (70, SIDE_CALLS), (900, SIDE_CALLS)]
    assert cli.totals("monthly")["events"] == 4


def test_an_older_build_s_sum_holds_the_earlier_runs_too(home):
    home.log(f"{PROJECT}/chats/s1.jsonl", reply("m", usage={"candidates": 5}))
    home.log(".qwen/usage_record.jsonl", run(75, 2, start=60_000, runScoped=False))

    assert [found[0] for found in outputs(home)] == [5, 70]


def test_a_sum_that_is_first_read_after_its_chat_was_deleted_is_not_added_to_that_history(home):
    log = home.log(f"{PROJECT}/chats/s1.jsonl", reply("m", usage={"candidates": 5}))
    stored(home)
    log.unlink()
    home.log(".qwen/usage_record.jsonl", run(75, 2))

    assert outputs(home) == [(5, "", "qwen3-max")]
