import json
from hashlib import sha256

import pytest

from tests.support.logs import AT
from tests.support.records import stored
from tokenbook.usage.fields import SIDE_CALLS
from tokenbook.usage.records import Origin

CHATS = ".gemini/tmp/shop/chats"
HEADER = {"sessionId": "s1", "projectHash": "h", "startTime": AT, "kind": "main"}


def reply(id, content="Done.", calls=(), **tokens):
    message = {"id": id, "timestamp": AT, "type": "gemini", "content": content, "model": "gemini-2.5-pro"}
    return message | {"tokens": tokens or None, "toolCalls": list(calls)}


def prompt(id, content, **extra):
    return {"id": id, "timestamp": AT, "type": "user", "content": content, **extra}


def test_cached_tokens_leave_the_input_and_thoughts_join_the_output(home):
    home.log(
        f"{CHATS}/session-a.jsonl", HEADER, reply("m", input=1000, cached=600, tool=30, output=50, thoughts=7)
    )
    home.write(".gemini/tmp/shop/.project_root", "/code/shop\n")

    (e,) = stored(home).events
    assert (e.input, e.cache_read, e.output, e.reasoning) == (430, 600, 57, 7)
    assert (e.origin, e.provider) == (Origin("s1", "/code/shop"), "google")


def test_the_last_copy_with_tokens_wins_across_appends(home):
    log = home.log(f"{CHATS}/session-a.jsonl", HEADER, reply("m"))
    assert stored(home).events == []

    for row, output in [(reply("m", output=90), 90), (reply("m", output=80), 80), (reply("m"), 80)]:
        home.append(log, row)
        assert [(e.output, e.origin.session) for e in stored(home).events] == [(output, "s1")]


def test_a_resumed_legacy_document_and_its_log_are_one_session(home):
    messages = [prompt("u", "Explain"), reply("m1", output=10)]
    home.write(f"{CHATS}/session-a.json", json.dumps(HEADER | {"messages": messages}))
    home.log(f"{CHATS}/session-a.jsonl", HEADER, *messages, reply("m2", output=200))

    held = stored(home)
    assert sorted(e.output for e in held.events) == [10, 200]
    assert held.messages == [("assistant", 5), ("assistant", 5), ("user", 7)]


def test_rewinds_and_snapshots_remove_nothing_and_repeat_nothing(home):
    first, second = reply("m1", output=1), reply("m2", output=20)
    snapshot = {"$set": {"messages": [first, reply("only-here", output=300)]}}
    home.log(f"{CHATS}/session-a.jsonl", HEADER, first, second, {"$rewindTo": "m2"}, snapshot)

    assert sorted(e.output for e in stored(home).events) == [1, 20, 300]


def test_a_subagent_belongs_to_the_session_that_its_folder_names(home):
    header = HEADER | {"sessionId": "child", "kind": "subagent"}
    home.log(f"{CHATS}/s1/child.jsonl", header, prompt("u", "Not typed"), reply("m", "", output=1))

    held = stored(home)
    assert [e.origin for e in held.events] == [Origin("s1", subagent="child")]
    assert held.messages == []


def test_only_chats_are_read(home):
    home.write(".gemini/tmp/shop/checkpoint-x.json", json.dumps({"messages": [reply("m", output=5)]}))
    home.write(".gemini/tmp/shop/logs.json", "[]")

    assert stored(home).events == []


def test_an_old_folder_is_named_by_the_hash_of_a_listed_project(home):
    home.env(GEMINI_CLI_HOME=home.path / "other")
    home.log(
        f"other/.gemini/tmp/{sha256(b'/code/old').hexdigest()}/chats/a.jsonl", HEADER, reply("1", output=1)
    )
    home.log("other/.gemini/tmp/new/chats/b.jsonl", HEADER, reply("2", output=2))
    home.write(
        "other/.gemini/projects.json", json.dumps({"projects": {"/code/old": "old", "/code/new": "new"}})
    )

    assert {e.output: e.origin.directory for e in stored(home).events} == {1: "/code/old", 2: "/code/new"}


def test_tool_calls_and_typed_text(home):
    read, edit = (
        {"id": "1", "name": "read_file", "status": "success"},
        {"id": "2", "name": "replace", "status": "error"},
    )
    home.log(
        f"{CHATS}/session-a.jsonl",
        HEADER,
        prompt("u0", [{"text": "<session_context>injected"}]),
        prompt(
            "u1", [{"text": "@cart.py"}, {"text": "the whole file"}], displayContent=[{"text": "@cart.py"}]
        ),
        reply("m1", [{"text": "hmm", "thought": True}, {"text": "Sure"}], [read], output=1),
        reply("m1", "Sure", [read, edit], output=1),
        prompt("u2", [{"functionResponse": {"id": "1"}}]),
        reply("m2", "", [read], output=1),
    )

    held = stored(home)
    assert held.calls == [("read_file", False), ("read_file", False), ("replace", True)]
    assert held.messages == [("assistant", 4), ("user", 8)]


def telemetry(role, output):
    attributes = {"session.id": "e8d77be8-1", "event.name": "gemini_cli.api_response", "event.timestamp": AT}
    attributes |= {"role": role, "model": "gemini-2.5-flash", "input_token_count": 100}
    attributes |= {"cached_content_token_count": 60, "output_token_count": output, "thoughts_token_count": 2}
    return json.dumps({"hrTime": [1, 2], "attributes": attributes}, indent=2) + "\n"


@pytest.mark.parametrize(
    ("settings", "outfile"),
    [(".gemini", "{home}/shop/otel.json"), (".gemini", "otel.json"), ("shop/.gemini", "./otel.json")],
)
def test_the_telemetry_file_that_the_settings_name_adds_only_the_side_calls(home, settings, outfile):
    shop, outfile = str(home.path / "shop"), json.dumps(outfile.format(home=home.path))
    home.write(".gemini/projects.json", json.dumps({"projects": {shop: "shop"}}))
    home.write(
        f"{settings}/settings.json", f'{{\n// "outfile": "old"\n"telemetry": {{"outfile": {outfile}}}}}'
    )
    home.log(f"{CHATS}/session-e8d77be8.jsonl", {"sessionId": "e8d77be8-1"}, reply("m", output=7))
    torn = telemetry("utility_tool", 900)[:-20]
    written = [
        telemetry("main", 5),
        torn + "\n",
        telemetry("utility_router", 30),
        telemetry("subagent", 1),
        torn,
    ]
    home.write("shop/otel.json", "".join(written))

    assert sorted((e.output, e.input, e.cache_read, e.origin) for e in stored(home).events) == [
        (7, 0, 0, Origin("e8d77be8-1", shop)),
        (32, 40, 60, Origin("e8d77be8-1", shop, subagent=SIDE_CALLS)),
    ]
