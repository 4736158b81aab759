"""Usage under names that no reader knows, in the agents that rewrite whole documents."""

import json

import pytest

REPLY = {"id": "m", "role": "assistant", "ts": 1_780_000_000_000}
LOGS = [
    ("droid", ".factory/sessions/s.settings.json", lambda usage: {"tokenUsage": usage}),
    (
        "cline",
        ".cline/data/sessions/s/s.messages.json",
        lambda usage: {"messages": [REPLY | {"metrics": usage}]},
    ),
    (
        "cline",
        ".cline/data/tasks/1/ui_messages.json",
        lambda usage: [{"ts": REPLY["ts"], "say": "api_req_started", "text": json.dumps(usage)}],
    ),
    (
        "amp",
        ".local/share/amp/threads/T-1.json",
        lambda usage: {"created": REPLY["ts"], "messages": [REPLY | {"usage": usage}]},
    ),
    (
        "codebuff",
        ".config/manicode/projects/p/chats/c/chat-messages.json",
        lambda usage: [REPLY | {"metadata": {"usage": usage}}],
    ),
]


@pytest.mark.parametrize(("agent", "path", "log"), LOGS)
def test_unknown_counters_are_named_but_an_empty_request_is_not(home, cli, agent, path, log):
    for nothing in (None, {}, {"inputTokens": 0, "maxInputTokens": 9, "credits": 2, "request": '{"a": 1}'}):
        home.write(path, json.dumps(log(nothing)))
        assert cli.json("monthly")["incomplete"] == []

    home.write(path, json.dumps(log({"tokens": {"sent": 120, "received": 7}})))

    assert cli.json("monthly")["incomplete"] == [
        f"{agent}: 1 record rejected: usage with no counter that we know"
    ]
