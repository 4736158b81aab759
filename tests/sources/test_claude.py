from datetime import UTC, datetime

import pytest

from tests.support.logs import prompt, reply, tool_result
from tests.support.records import stored
from tokenbook.usage.query import AGENT_ESTIMATE
from tokenbook.usage.records import Origin

LATER = "2026-03-10T12:00:05.000Z"


def test_an_event_carries_all_that_the_line_says(home):
    usage = {
        "cache_creation": {"ephemeral_1h_input_tokens": 30},
        "output_tokens_details": {"thinking_tokens": 7},
        "speed": "fast",
    }
    row = reply("m1", input=1, cache_read=20, cache_write=50, output=9, usage=usage, agent="a1", costUSD=0.1)
    home.claude_log("a.jsonl", row)

    (e,) = stored(home).events
    assert (e.input, e.cache_read, e.cache_write, e.cache_write_1h, e.output, e.reasoning) == (
        1,
        20,
        50,
        30,
        9,
        7,
    )
    assert e.origin == Origin("session-1", "/code/shop", "main", "a1")
    assert (e.id, e.provider, e.tier, e.single) == ("m1", "anthropic", "fast", True)
    assert (e.cost, e.logged) == (10**11, AGENT_ESTIMATE)


def test_a_streamed_reply_has_its_first_time_its_last_counters_and_all_its_blocks(home):
    home.claude_log(
        "a.jsonl",
        prompt("u1", "héllo"),
        prompt("u2", "<command-name>/clear</command-name>"),
        prompt("u3", "injected", isMeta=True),
        reply("m1", input=5, output=1, text="one", tools=[("t1", "Read")]),
        tool_result("t1", failed=True),
        reply("m1", input=5, output=80, text="three", tools=[("t2", "Bash")], at=LATER),
    )

    found = stored(home)
    assert [(e.at.second, e.output) for e in found.events] == [(0, 80)]
    assert found.calls == [("Bash", None), ("Read", True)]
    assert found.messages == [("assistant", 8), ("user", 5)]


def test_a_gateway_that_gives_every_reply_one_id(home):
    rows = [reply("same", input=count, output=1, requestId=None) for count in (10, 10, 25)]
    home.claude_log("a.jsonl", *rows)
    assert sorted(e.input for e in stored(home).events) == [10, 25]


def test_a_partial_line_without_input_joins_its_final_line_in_a_later_run(home):
    path = home.claude_log("a.jsonl", reply("m1", output=2))
    assert [e.total for e in stored(home).events] == [2]

    home.append(path, reply("m1", input=100, output=40, at=LATER))
    assert [e.total for e in stored(home).events] == [140]


def test_a_final_line_without_input_joins_the_line_before_it(home):
    home.claude_log("a.jsonl", reply("m1", input=100, output=1), reply("m1", output=40, at=LATER))
    assert [e.total for e in stored(home).events] == [140]


@pytest.mark.parametrize("unknown", range(3))
def test_a_line_with_a_null_count_joins_the_other_lines_of_its_reply(home, unknown):
    rows = [reply("m1", input=5, cache_read=100, output=output) for output in (1, 1, 40)]
    rows[unknown]["message"]["usage"]["input_tokens"] = None
    home.claude_log("a.jsonl", *rows)
    assert [e.total for e in stored(home).events] == [145]


def test_a_progress_line_stands_in_for_a_missing_subagent_file_and_adds_nothing_to_it(home):
    line = reply("m1", input=5, output=3)
    nested = {"type": "assistant", "timestamp": line["timestamp"], "message": line["message"]}
    home.claude_log(
        "a.jsonl", {**line, "type": "progress", "message": None, "data": {"message": nested, "agentId": "a1"}}
    )
    assert [(e.output, e.origin.subagent) for e in stored(home).events] == [(3, "a1")]

    home.claude_log("a/subagents/agent-a1.jsonl", reply("m1", input=5, output=60, agent="a1"))
    assert [(e.output, e.origin.subagent) for e in stored(home).events] == [(60, "a1")]


def test_a_resumed_session_leaves_its_copies_to_the_original(home):
    home.claude_log(
        "a.jsonl",
        reply("m1", input=1, session="a-resumed"),
        reply("m2", input=2, session="a-resumed", at=LATER),
    )
    home.claude_log("z.jsonl", reply("m1", input=1, session="z-original"))
    assert [e.origin.session for e in stored(home).events] == ["z-original", "a-resumed"]


def test_a_fork_leaves_its_copies_to_the_original_that_goes_on(home):
    fork = {"session": "a-fork", "forkedFrom": {"sessionId": "z", "messageUuid": "u1"}}
    home.claude_log("a.jsonl", prompt("new-uuid", **fork), reply("m1", input=1, **fork))
    home.claude_log(
        "z.jsonl",
        prompt("u1", session="z"),
        reply("m1", input=1, session="z"),
        prompt("u2", session="z", at=LATER),
    )

    found = stored(home)
    assert [e.origin.session for e in found.events] == ["z"]
    assert [role for role, _ in found.messages] == ["assistant", "user", "user"]


def test_a_refusal_is_a_limit_at_100_percent(home):
    limits = {"status": "rejected", "rateLimitType": "seven_day_opus", "resetsAt": 1773187200}
    home.claude_log(
        "a.jsonl",
        reply("e1", model="<synthetic>", text="Claude AI usage limit reached|1773187200"),
        reply("e2", model="<synthetic>", quotaLimits=limits, at=LATER),
    )

    found, midnight = stored(home), datetime(2026, 3, 11, tzinfo=UTC)
    assert (found.events, found.messages) == ([], [])
    assert [(q.limit, q.window_minutes, q.used_percent, q.resets_at) for q in found.quotas] == [
        ("claude", 300, 100, midnight),
        ("claude opus", 10080, 100, midnight),
    ]
