"""What Claude Code bills beyond its transcripts' replies, and where its logs lie."""

import json
import sys

import pytest

from tests.support.logs import cost_state, prompt, reply, tool_result
from tests.support.records import stored
from tokenbook.ledger import Scope, consult
from tokenbook.sources.registry import BUILT_IN
from tokenbook.usage.fields import SIDE_CALLS
from tokenbook.usage.query import Query

SONNET, HAIKU = "claude-sonnet-4-5", "claude-haiku-4-5"


def at(minute, second=0):
    return f"2026-03-10T12:{minute:02}:{second:02}.000Z"


def turn(minute, input, *, session="a", own=True, **more):
    """A prompt and its reply of 10 tokens. A fork's copy lacks the `api-request` line."""
    sent = [{"type": "api-request", "id": f"r{minute}", "timestamp": at(minute, 1)}] * own
    where = {"at": at(minute, 2), "session": session, "requestRef": f"r{minute}"}
    return [
        prompt(f"u{minute}", at=at(minute), session=session),
        *sent,
        reply(f"m{minute}", input=input, output=10, **where, **more),
    ]


def side_calls(home):
    aside = [e for e in stored(home).events if e.origin.subagent == SIDE_CALLS]
    return sorted((e.origin.session, e.model, e.input, e.output) for e in aside)


def total(home):
    return sum(e.total for e in stored(home).events)


def test_each_run_has_its_own_side_calls_also_when_read_as_it_grows(home):
    path = home.claude_log("a.jsonl", *turn(1, 100))
    assert side_calls(home) == []
    home.append(path, cost_state({f"{SONNET}[1m]": (100, 10), HAIKU: (7, 3)}))
    assert side_calls(home) == [("a", HAIKU, 7, 3)]
    home.append(path, *turn(5, 200), cost_state({f"{SONNET}[1m]": (300, 20), SONNET: (40, 4), HAIKU: (7, 3)}))
    assert side_calls(home) == [("a", HAIKU, 7, 3), ("a", SONNET, 40, 4)]


def test_a_total_under_another_name_than_its_replies_adds_only_the_rest(home):
    home.claude_log("a.jsonl", *turn(1, 100, model="glm-5"), cost_state({SONNET: (105, 11), HAIKU: (7, 3)}))
    assert total(home) == 126


def test_a_killed_run_does_not_hide_the_next_runs_side_calls(home):
    first = [*turn(1, 100), cost_state({SONNET: (100, 10)}, seconds=70)]
    last = [*turn(20, 200), cost_state({SONNET: (340, 24)}, seconds=100)]
    home.claude_log("a.jsonl", *first, *turn(10, 900), *last)
    assert side_calls(home) == [("a", SONNET, 40, 4)]


def test_a_reply_that_is_written_after_its_total_is_no_side_call(home):
    *opening, answer = turn(1, 100)
    path = home.claude_log("a.jsonl", *opening, cost_state({SONNET: (100, 10)}))
    assert total(home) == 110
    home.append(path, answer)
    assert (total(home), side_calls(home)) == (110, [])


def forked(home):
    parent = home.claude_log(
        "z.jsonl",
        *turn(1, 100, session="z", tools=[("t1", "Read")]),
        cost_state({SONNET: (130, 13)}, seconds=70),
        *turn(20, 400, session="z"),
        cost_state({SONNET: (530, 23)}, seconds=90),
    )
    copied = turn(1, 100, own=False, tools=[("t1", "Read")])
    return parent, [*copied, *turn(10, 900), cost_state({SONNET: (1035, 25)}, seconds=80)]


def test_a_fork_takes_neither_its_parents_requests_nor_its_side_calls(home):
    _, fork = forked(home)
    home.claude_log("a.jsonl", *fork)
    assert side_calls(home) == [("a", SONNET, 5, 2), ("z", SONNET, 30, 3)]
    assert {e.input: e.origin.session for e in stored(home).events if e.id} == {100: "z", 900: "a", 400: "z"}

    def sessions(view):
        calls = [found.call for found in view.tool_calls(Query())]
        said = [found.message for found in view.messages(Query())]
        return sorted(record.origin.session for record in (*calls, *said))

    assert consult(Scope(str(home.store), BUILT_IN), sessions) == ["a"] * 2 + ["z"] * 5


def test_a_fork_is_known_by_its_total_in_builds_that_mark_no_originals(home):
    parent, fork = forked(home)
    for name, rows in (
        ("z.jsonl", list(map(json.loads, parent.read_text().splitlines()))),
        ("a.jsonl", fork),
    ):
        home.claude_log(name, *({k: v for k, v in row.items() if k != "requestRef"} for row in rows))
    assert side_calls(home) == [("a", SONNET, 5, 2), ("z", SONNET, 30, 3)]


def test_a_fork_of_a_compacted_session_is_known_by_the_summary(home):
    summary = prompt("summary", at=at(3), session="z", isCompactSummary=True)
    home.claude_log(
        "z.jsonl", *turn(1, 100, session="z"), summary, cost_state({SONNET: (130, 13)}, seconds=200)
    )
    home.claude_log(
        "a.jsonl", {**summary, "sessionId": "a"}, *turn(10, 900), cost_state({SONNET: (1035, 25)})
    )
    assert [call for call in side_calls(home) if call[0] == "a"] == [("a", SONNET, 5, 2)]


def test_a_fork_whose_parent_is_gone_does_not_count_its_side_calls_again(home):
    parent, fork = forked(home)
    assert total(home) == 553
    parent.unlink()
    home.claude_log("a.jsonl", *fork)
    assert total(home) == 553 + 910


def delegated(**usage):
    report = {"agentId": "a1", "usage": usage or None}
    return [
        *turn(1, 100, tools=[("t1", "Agent")]),
        tool_result("t1", at=at(3), session="a", toolUseResult=report),
    ]


def test_a_total_that_comes_after_a_subagents_file_went_does_not_count_it_again(home):
    path = home.claude_log("a.jsonl", *delegated())
    subagent = home.claude_log("a/subagents/agent-a1.jsonl", reply("s", input=50, at=at(2), agent="a1"))
    assert total(home) == 160
    subagent.unlink()
    home.append(path, cost_state({SONNET: (150, 10)}))
    assert total(home) == 160


@pytest.mark.parametrize("file", ["a/subagents/agent-a1.jsonl", "agent-a1.jsonl"])
def test_a_subagents_report_has_its_final_output(home, file):
    home.claude_log(
        "a.jsonl", *delegated(input_tokens=50, output_tokens=997), cost_state({SONNET: (150, 1007)})
    )
    home.claude_log(file, reply("s", input=50, output=1, at=at(2), agent="a1"))
    assert [(e.origin.subagent, e.output) for e in stored(home).events] == [("", 10), ("a1", 997)]


def test_searches_count_once_though_the_tool_and_the_total_both_have_them(home):
    found = tool_result("t1", at=at(2), session="a", toolUseResult={"searchCount": 2})
    path = home.claude_log("a.jsonl", *turn(1, 100, tools=[("t1", "WebSearch")]), found)
    assert sum(e.web_searches for e in stored(home).events) == 2
    home.append(path, cost_state({SONNET: (100, 10), HAIKU: (70, 5, 3)}))
    assert sum(e.web_searches for e in stored(home).events) == 3


def test_overlapping_compactions_each_have_their_own_model(home):
    def line(uuid, parent, **call):
        return {"uuid": uuid, "parentUuid": parent, "timestamp": at(2), "sessionId": "a", "attachment": call}

    home.claude_log(
        "a/subagents/model-calls/calls.jsonl.record",
        line("1", None, sent={"model": SONNET}),
        line("2", None, sent={"model": HAIKU}),
        line("3", "1"),
        line("4", "2", came={"usage": {"input_tokens": 20, "output_tokens": 2}}),
        line("5", "3", came={"usage": {"input_tokens": 10, "output_tokens": 1}}),
    )
    assert side_calls(home) == [("a", HAIKU, 20, 2), ("a", SONNET, 10, 1)]


@pytest.mark.parametrize(("category", "expected"), [("cyber", [7]), ("bio", [7, 9])])
def test_an_attempt_declined_before_any_output_is_billed_by_its_category(home, category, expected):
    steps = [
        {"type": "message", "model": HAIKU, "input_tokens": 9, "output_tokens": 0},
        {"type": "fallback_message", "model": SONNET, "input_tokens": 7, "output_tokens": 5},
    ]
    handover, text = (reply("m1", input=7, output=5, usage={"iterations": steps}) for _ in range(2))
    handover["message"]["content"] = [{"type": "fallback", "trigger": {"category": category}}]
    home.claude_log("a.jsonl", handover, text)
    assert sorted(e.input for e in stored(home).events) == expected


def test_a_refusal_that_is_not_billed_is_no_request(home):
    refused = reply("m1", input=500, text="")
    refused["message"] |= {"stop_reason": "refusal", "stop_details": {"category": "cyber"}}
    home.claude_log("a.jsonl", refused)
    assert stored(home).events == []


def test_us_only_inference_is_a_tier(home):
    rows = [reply(geo, input=1, usage={"inference_geo": geo, "speed": "fast"}) for geo in ("us", "global")]
    home.claude_log("a.jsonl", *rows)
    assert {e.id: e.tier for e in stored(home).events} == {"us": "fast+us", "global": "fast"}


def test_side_calls_run_in_the_region_of_their_models_replies(home):
    home.claude_log("a.jsonl", *turn(1, 100, usage={"inference_geo": "us"}), cost_state({SONNET: (105, 11)}))
    assert [e.tier for e in stored(home).events] == ["us", "us"]


def test_notices_and_interruptions_are_not_typed(home):
    home.claude_log(
        "a.jsonl",
        prompt("u1", "<b>hi</b>"),
        prompt("u2", "[Request interrupted by user for tool use]"),
        prompt("u3", "<task-notification>done"),
        prompt("u4", "A reminder.", promptSource="system"),
    )
    assert stored(home).messages == [("user", 9)]


def test_usage_with_no_known_counter_is_reported(home, cli):
    other, empty = reply("m1"), reply("m2")
    other["message"]["usage"], empty["message"]["usage"] = {"prompt_tokens": 50}, {}
    home.claude_log("a.jsonl", other, empty)
    [problem] = cli.json("daily", "--all")["incomplete"]
    assert "1 record rejected: usage with no counter that we know" in problem


def test_a_cowork_task_is_put_on_the_folder_that_it_was_given(home):
    home.env(APPDATA=None, XDG_CONFIG_HOME=None)
    data = {"darwin": "Library/Application Support", "win32": "AppData/Roaming"}.get(sys.platform, ".config")
    task = f"{data}/Claude/local-agent-mode-sessions/account/team/agent/local_1"
    home.log(f"{task}/.claude/projects/-sessions-calm/a.jsonl", reply("m1", input=1, cwd="/sessions/calm"))
    home.log(f"{task}/outputs/mine.jsonl", reply("m2", input=2))
    assert [e.origin.directory for e in stored(home).events] == ["/sessions/calm"]
    home.write(f"{task}.json", json.dumps({"userSelectedFolders": ["/code/notes"]}))
    assert [e.origin.directory for e in stored(home).events] == ["/code/notes"]


def test_xcode_has_a_home_of_its_own(home):
    home.log(
        "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig/projects/-x/a.jsonl", reply("m", input=3)
    )
    assert total(home) == 3


def test_a_forks_copy_of_a_relays_reply_counts_once_though_it_is_dated_anew(home):
    relayed = {"input": 100, "output": 5, "requestId": None}
    copy = {**reply("relay", **relayed, at=at(9), forkedFrom={"messageUuid": "uuid-relay"}), "uuid": "new"}
    home.claude_log("z.jsonl", reply("relay", **relayed))
    home.claude_log("a.jsonl", copy)
    assert total(home) == 105
