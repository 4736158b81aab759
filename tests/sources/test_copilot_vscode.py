import json
import shutil
import sys
from decimal import Decimal

import pytest

from tests.support.databases import AT, AgentDatabase, totals
from tests.support.records import stored

_SETTINGS = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}.get(sys.platform, ".config")
USER = f"{_SETTINGS}/Code/User"
WORKSPACE = f"{USER}/workspaceStorage/abc"
DEBUG = f"{WORKSPACE}/GitHub.copilot-chat/debug-logs/one"


def turn(id, at=AT, *, session="one", **fields):
    return {
        "requestId": f"request_{id}",
        "timestamp": at,
        "modelId": "copilot/gpt-5",
        "promptTokens": 1000,
        "completionTokens": 50,
        "result": {"metadata": {"responseId": f"response {id}", "sessionId": session}},
        **fields,
    }


def chat(home, *turns, session="one", folder=f"{WORKSPACE}/chatSessions"):
    return home.log(f"{folder}/{session}.jsonl", {"kind": 0, "v": {"sessionId": session, "requests": turns}})


def logged(span, at, prompt, output, **more):
    attributes = {"model": "gpt-5", "inputTokens": prompt, "outputTokens": output, **more}
    return {"type": "llm_request", "ts": at, "spanId": span, "attrs": attributes}


@pytest.fixture
def traces(home):
    return AgentDatabase(home.path / USER / "globalStorage/github.copilot-chat/agent-traces.db")


def span(db, id, at, prompt, output, operation="chat", session="one"):
    counters = {"input_tokens": prompt, "output_tokens": output, "cached_tokens": 0}
    about = {"operation_name": operation, "chat_session_id": session, "response_model": "gpt-5"}
    db.add("spans", span_id=id, start_time_ms=at, **about, **counters)


def test_a_turn_is_a_floor_until_its_requests_are_logged_and_stays_replaced_when_they_go(home, cli):
    chat(home, turn("a"))
    report = cli.json("monthly")
    assert report["totals"]["total"] == 1050
    assert "agentDebugLog.fileLogging.enabled" in report["incomplete"][0]

    home.log(f"{DEBUG}/main.jsonl", logged("1", AT + 1, 900, 20), logged("2", AT + 9, 1000, 30))
    assert totals(cli, "events", "total") == (2, 1950)

    shutil.rmtree(home.path / DEBUG)
    assert cli.totals("monthly")["total"] == 1950
    assert cli.totals("monthly", "--no-history")["total"] == 1050


def test_only_the_turns_with_requests_are_replaced_and_their_copies_too(home, cli):
    chat(home, turn("a"), turn("b", AT + 100), turn("c", AT + 200))
    chat(home, turn("b", AT + 900, requestId="new"), session="fork")
    home.log(f"{DEBUG}/main.jsonl", logged("1", AT + 150, 7, 0))
    report = cli.json("monthly")
    assert report["totals"]["total"] == 2107
    assert report["incomplete"][0].endswith("(2)")


def test_the_database_wins_over_the_debug_log_and_its_sums_do_not_count(home, cli, traces):
    home.write(f"{WORKSPACE}/workspace.json", '{"folder": "file:///c%3A/my%20code"}')
    chat(home, turn("a"), turn("b", AT + 100))
    home.log(f"{DEBUG}/main.jsonl", logged("1", AT + 1, 900, 20))
    cli.run("monthly")
    span(traces, "1", AT + 1, 900, 20)
    span(traces, "2", AT + 101, 500, 5)
    span(traces, "3", AT + 101, 9999, 99, "invoke_agent")
    span(traces, "4", AT + 200, 10, 1, session=None)
    traces.add("span_attributes", span_id="1", key="gen_ai.usage.cache_creation.input_tokens", value="300")

    assert totals(cli, "events", "input", "cache_write", "output") == (3, 1110, 300, 26)
    assert [e.origin.directory for e in stored(home).events if e.origin.session] == ["c:/my code"] * 2


def test_what_the_telemetry_file_restates_counts_once(home, cli):
    chat(home, turn("a"))
    usage = {"gen_ai.usage.input_tokens": 900, "gen_ai.usage.output_tokens": 20}
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.response.id": "response a", **usage}
    exported = {"traceId": "t", "spanId": "1", "startTime": [AT // 1000, 10**6], "attributes": attributes}
    home.log(".copilot/otel/chat.jsonl", exported)
    assert totals(cli, "total") == (920,)
    home.log(f"{DEBUG}/main.jsonl", logged("1", AT + 1, 900, 20))
    assert totals(cli, "total") == (920,)


def test_a_running_turn_counts_once_when_it_gets_its_result(home, cli):
    path = chat(home, turn("a", result=None))
    assert cli.totals("monthly")["total"] == 1050
    home.append(path, {"kind": 1, "k": ["requests", 0, "result"], "v": turn("a")["result"]})
    assert cli.totals("monthly")["total"] == 1050


def test_older_files_empty_windows_and_turns_without_counters(home, cli):
    result = {"metadata": {"responseId": "r", "promptTokens": 7, "outputTokens": 2}}
    turns = [{"requestId": "a", "timestamp": AT}, {"requestId": "b", "timestamp": AT, "result": result}]
    home.write(f"{WORKSPACE}/chatSessions/old.json", json.dumps({"requests": turns}, indent=2))
    chat(home, turn("c", copilotCredits=2.5), folder=f"{USER}/globalStorage/emptyWindowChatSessions")
    report = cli.totals("monthly")
    assert (report["events"], report["total"], Decimal(report["cost_usd"])) == (2, 1059, Decimal("0.025"))


def test_totals_by_model_are_exact_and_other_agents_turns_are_left_to_their_logs(home):
    sums = [{"model": m, "inputTokens": 5000, "cachedTokens": 4000, "outputTokens": 25} for m in "ab"]
    call = {"kind": "toolInvocationSerialized", "toolId": "run", "toolCallId": "1"}
    own = turn("a", modelTotals=sums, message={"text": "Go"}, response=[{"value": "Done."}, call])
    chat(home, own, turn("b", modelId="copilotcli/gpt-5"))
    chat(home, {**own, "requestId": "new", "timestamp": AT + 5}, session="fork")
    held = stored(home)
    assert [(e.origin.session, e.input, e.cache_read, e.output) for e in held.events] == [
        ("one", 2000, 8000, 50)
    ]
    assert (held.calls, held.messages) == ([("run", None)], [("assistant", 5), ("user", 2)])
