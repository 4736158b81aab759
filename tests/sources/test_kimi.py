import json
from hashlib import md5

import pytest

from tests.support.records import stored
from tokenbook.usage.fields import SIDE_CALLS
from tokenbook.usage.records import Origin

CLI = f".kimi/sessions/{md5(b'/code/shop').hexdigest()}"
CODE = ".kimi-code/sessions/wd_shop_1"


def wire(kind, second=0, /, **payload):
    return {"timestamp": 1_780_000_000.25 + second, "message": {"type": kind, "payload": payload}}


def status(id, output, second=0):
    usage = {"input_other": 1, "output": output, "input_cache_read": 20, "input_cache_creation": 300}
    return wire("StatusUpdate", second, message_id=id, token_usage=usage)


def record(kind, second=0, /, **fields):
    return {"type": kind, "time": 1_780_000_000_000 + 1000 * second, **fields}


def usage(output, second=0, model="kimi-code/kimi-k2.6", **extra):
    return record("usage.record", second, model=model, usage={"inputOther": 1, "output": output}, **extra)


def loop(kind, second=0, /, **event):
    return record("context.append_loop_event", second, event={"type": kind, **event})


def test_cli_updates_repeat_and_forks_copy_them(home, cli):
    lines = [status("a", 5), status("a", 9), wire("StatusUpdate", context_usage=0.1), status(None, 70, 1)]
    home.log(f"{CLI}/s1/wire.jsonl", {"type": "metadata", "protocol_version": "1.3"}, *lines)
    home.log(f"{CLI}/fork/wire.jsonl", *lines, status("b", 800, 2))
    home.write(
        ".kimi/kimi.json", json.dumps({"work_dirs": [{"path": "/code/other"}, {"path": "/code/shop"}]})
    )

    events = stored(home).events
    assert [(e.origin.session, e.output) for e in events] == [("s1", 9), ("s1", 70), ("fork", 800)]
    assert {(e.input, e.cache_read, e.cache_write, e.origin.directory) for e in events} == {
        (1, 20, 300, "/code/shop")
    }
    assert cli.totals("monthly")["unpriced_events"] == 3  # It logs no model.


def test_a_cli_subagent_counts_once_from_its_parent_s_log_and_its_own(home):
    call = wire("ToolCall", 1, id="Grep:0", function={"name": "Grep"})
    home.log(
        f"{CLI}/s1/wire.jsonl",
        wire("SubagentEvent", task_tool_call_id="t", event=status("old", 1)["message"]),
        wire("SubagentEvent", 2, agent_id="a1", event=call["message"]),
        wire("SubagentEvent", 2, agent_id="a1", event=status("new", 2)["message"]),
        wire("HookTriggered", event="PreToolUse"),
    )
    home.log(
        f"{CLI}/s1/subagents/a1/wire.jsonl", wire("TurnBegin", user_input="Look"), call, status("new", 2, 1)
    )

    held = stored(home)
    assert [(e.origin.session, e.origin.subagent, e.output) for e in held.events] == [
        ("s1", "subagent", 1),
        ("s1", "a1", 2),
    ]
    assert (held.calls, held.messages) == ([("Grep", None)], [])


def test_cli_calls_and_text(home):
    home.log(
        f"{CLI}/s1/wire.jsonl",
        wire("TurnBegin", user_input=[{"type": "text", "text": "Fix"}, {"type": "image_url"}]),
        wire("ContentPart", 1, type="think", think="hmm"),
        wire("ContentPart", 2, type="text", text="On "),
        wire("ContentPart", 3, type="text", text="it."),
        wire("ToolCall", 4, id="Shell:0", function={"name": "Shell"}),
        wire("ToolResult", 5, tool_call_id="Shell:0", return_value={"is_error": True}),
        wire("StepBegin", 6, n=2),
        wire("ContentPart", 7, type="text", text="Again"),
        wire("ToolCall", 8, id="Shell:0", function={"name": "Shell"}),
        wire("ToolResult", 9, tool_call_id="Shell:0", return_value={"is_error": False}),
    )

    held = stored(home)
    assert held.calls == [("Shell", False), ("Shell", True)]
    assert held.messages == [("assistant", 5), ("assistant", 6), ("user", 3)]


def test_every_scope_of_kimi_code_is_a_call_and_a_fork_adds_only_its_own(home):
    lines = [
        usage(1, usageScope="turn"),
        usage(20, 1, usageScope="session"),
        usage(300, 2, usageScope="prediction"),
    ]
    home.log(
        f"{CODE}/s1/agents/main/wire.jsonl", loop("step.end", usage={"inputOther": 1, "output": 1}), *lines
    )
    home.log(f"{CODE}/fork/agents/main/wire.jsonl", *lines, usage(300, 3))

    assert [(e.model, e.output) for e in stored(home).events] == [("kimi-k2.6", n) for n in (1, 20, 300, 300)]


def test_a_placeholder_takes_the_model_of_a_request_that_an_earlier_run_read(home):
    log = home.log(f"{CODE}/s1/agents/agent-0/wire.jsonl", record("llm.request", model="kimi-k2.5"))
    assert stored(home).events == []

    home.append(log, usage(1, model="__kimi_env_model__"))

    assert [(e.model, e.origin) for e in stored(home).events] == [
        ("kimi-k2.5", Origin("s1", subagent="agent-0"))
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (f"{CODE}/s1/state.json", {"cwd": "/code/shop"}),
        (f"{CODE}/s1/state.json", {"workDir": "/code/shop"}),
        (".kimi-code/workspaces.json", {"workspaces": {"wd_shop_1": {"root": "/code/shop"}}}),
        (".kimi-code/session_index.jsonl", {"sessionId": "s1", "workDir": "/code/shop"}),
    ],
)
def test_kimi_code_s_project(home, name, content):
    home.log(f"{CODE}/s1/agents/main/wire.jsonl", usage(1))
    home.log(name, content)

    assert [e.origin for e in stored(home).events] == [Origin("s1", "/code/shop")]


def test_kimi_code_s_calls_and_text(home):
    home.log(
        f"{CODE}/s1/agents/main/wire.jsonl",
        record("turn.prompt", input=[{"type": "text", "text": "Fix"}], origin={"kind": "user"}),
        record("turn.prompt", 1, input=[{"type": "text", "text": "Reminder"}], origin={"kind": "injection"}),
        record(
            "context.append_message", message={"role": "user", "content": [{"type": "text", "text": "Fix"}]}
        ),
        loop("content.part", 2, part={"type": "think", "think": "hmm"}),
        loop("content.part", 2, part={"type": "text", "text": "Sure"}),
        loop("tool.call", 3, toolCallId="c", name="Bash"),
        loop("tool.result", 4, toolCallId="c", result={"output": "no", "isError": True}),
    )

    held = stored(home)
    assert held.calls == [("Bash", True)]
    assert held.messages == [("assistant", 4), ("user", 3)]


def test_the_end_of_a_step_says_what_an_alias_stands_for(home):
    compaction = usage(1, 0, "work", usageScope="session")
    log = home.log(f"{CODE}/s1/agents/main/wire.jsonl", compaction, usage(2, 1, "work"))
    stored(home)
    home.append(
        log,
        loop("step.end", 2, model="kimi-k2.6", provider="managed:kimi-code"),
        usage(3, 3, "work"),
        loop("step.end", 4, model="qwen3:8b", provider="ollama"),
        usage(4, 5, "work", usageScope="session"),
    )

    assert [(e.model, e.provider, e.origin.subagent) for e in stored(home).events] == [
        ("kimi-k2.6", "moonshot", SIDE_CALLS),
        ("kimi-k2.6", "moonshot", ""),
        ("qwen3:8b", "ollama", ""),
        ("qwen3:8b", "ollama", SIDE_CALLS),
    ]


def test_a_fork_of_a_fork_leaves_each_request_with_the_session_that_made_it(home):
    home.log(f"{CODE}/c/agents/main/wire.jsonl", usage(1), usage(4, 90))
    home.log(f"{CODE}/b/agents/main/wire.jsonl", usage(1), usage(2, 20), usage(5, 80))
    home.log(f"{CODE}/a/agents/main/wire.jsonl", usage(1), usage(2, 20), usage(3, 40))
    for fork, parent, second in [("b", "c", 10), ("a", "b", 30)]:
        state = {"forkedFrom": parent, "createdAt": record("", second)["time"]}
        home.write(f"{CODE}/{fork}/state.json", json.dumps(state))

    assert {e.output: e.origin.session for e in stored(home).events} == dict(enumerate("cbacb", 1))
