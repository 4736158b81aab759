import json
from datetime import UTC, datetime

import pytest

from tests.support.logs import AT
from tests.support.records import stored
from tokenbook.usage.records import Origin

CHAT = "2026-03-09T08-00-00.000Z"


def chat(home, *messages, folder=f"manicode/projects/shop/chats/{CHAT}"):
    return home.write(f".config/{folder}/chat-messages.json", json.dumps(messages))


def reply(id, timestamp=AT, blocks=(), **metadata):
    return {
        "id": id,
        "variant": "ai",
        "content": "",
        "timestamp": timestamp,
        "blocks": blocks,
        "metadata": metadata,
    }


def run_state(*outputs):
    steps = [
        {
            "role": "assistant",
            "providerOptions": {"codebuff": {"model": "openai/gpt-5", "usage": {"outputTokens": n}}},
        }
        for n in outputs
    ]
    return {"sessionState": {"mainAgentState": {"messageHistory": [*steps, {"role": "assistant"}]}}}


@pytest.mark.parametrize(
    "metadata",
    [
        {
            "usage": {
                "input_tokens": 100,
                "cache_read_input_tokens": 20,
                "cache_creation_tokens": 3,
                "output_tokens": 4,
            }
        },
        {
            "usage": {
                "promptTokens": 120,
                "promptTokensDetails": {"cachedTokens": 20},
                "cachedTokensCreated": 3,
                "completionTokens": 4,
            }
        },
        {
            "usage": {"inputTokens": 100},
            "codebuff": {"usage": {"inputTokens": 999, "cacheReadInputTokens": 20, "cacheCreationTokens": 3}},
            "runState": run_state(999, 4),
        },
    ],
)
def test_every_spelling_and_later_places_fill_in_what_is_missing(home, metadata):
    chat(home, reply("a", **metadata))

    assert [(e.input, e.cache_read, e.cache_write, e.output) for e in stored(home).events] == [
        (100, 20, 3, 4)
    ]


def test_a_history_that_has_not_grown_is_no_new_usage(home):
    states = run_state(1), run_state(1), run_state(1, 20), run_state(1, 20, 20)
    chat(home, *(reply(str(n), runState=state) for n, state in enumerate(states)))

    assert sorted((e.model, e.output) for e in stored(home).events) == [
        ("openai/gpt-5", n) for n in (1, 20, 20)
    ]


def test_a_time_of_day_is_no_date_so_the_chat_s_start_is_taken(home):
    log = chat(
        home,
        reply("a", "10:01 AM", usage={"outputTokens": 1}),
        folder=f"manicode-dev/projects/shop/chats/{CHAT}",
    )
    home.write(
        log.with_name("run-state.json"),
        json.dumps({"sessionState": {"fileContext": {"projectRoot": "/code/shop"}}}),
    )

    (e,) = stored(home).events
    assert (e.at, e.origin) == (
        datetime(2026, 3, 9, 8, tzinfo=UTC),
        Origin(f"manicode-dev/shop/{CHAT}", "/code/shop"),
    )


def test_a_renamed_project_adds_nothing_but_another_chat_with_the_same_ids_does(home):
    for folder in (f"shop/chats/{CHAT}", f"renamed/chats/{CHAT}", "shop/chats/2026-03-09T09-00-00.000Z"):
        chat(home, *[reply(None, usage={"outputTokens": 1})] * 2, folder=f"manicode/projects/{folder}")

    assert len(stored(home).events) == 4


def test_a_reply_with_credits_alone_is_no_event_but_has_its_calls_and_text(home):
    blocks = [
        {"type": "text", "content": "hmm", "textType": "reasoning"},
        {"type": "text", "content": "Sure"},
        {"type": "tool", "toolCallId": "1", "toolName": "read_files", "output": "x"},
        {
            "type": "agent",
            "content": "",
            "blocks": [{"type": "tool", "toolCallId": "2", "toolName": "code_search"}],
        },
    ]
    chat(home, {"id": "u", "variant": "user", "content": "Fix"}, reply("a", blocks=blocks) | {"credits": 3})

    held = stored(home)
    assert held.events == []
    assert held.calls == [("code_search", None), ("read_files", None)]
    assert held.messages == [("assistant", 4), ("user", 3)]
