import shutil

import pytest

from tests.support.databases import AT, AgentDatabase, totals
from tests.support.records import stored

LOG = ".copilot/session-state/one/events.jsonl"
OTEL = ".copilot/otel/a.jsonl"
MODEL = "claude-sonnet-4.5"


def event(kind, minute, **data):
    return {
        "type": kind,
        "id": f"{kind} {minute}",
        "timestamp": f"2026-03-10T12:{minute:02}:00Z",
        "data": data,
    }


def shutdown(minute, input, output, model=MODEL, **more):
    usage = {"inputTokens": input, "outputTokens": output}
    return event("session.shutdown", minute, modelMetrics={model: {"usage": usage, **more}})


def record(minute, input, output, session="one", **more):
    accounting = {"sourceSessionId": session, "sequence": minute}
    usage = {"model": MODEL, "inputTokens": input, "outputTokens": output, "accounting": accounting, **more}
    return event("session.usage_record", minute, usage=usage)


def span(minute, input, output, kind="chat", trace="t1", **more):
    attributes = {
        "gen_ai.operation.name" if "." not in kind else "event.name": kind,
        "gen_ai.conversation.id": "one",
        "gen_ai.response.model": "claude-sonnet-4-5-20250929",
        "gen_ai.usage.input_tokens": input,
        "gen_ai.usage.output_tokens": output,
        **{f"gen_ai.{name}": value for name, value in more.items()},
    }
    at = [AT // 1000 + 60 * minute, 0]
    return {
        "type": "span",
        "traceId": trace,
        "spanId": f"s{minute}",
        "startTime": at,
        "attributes": attributes,
    }


def row(home, minute, input, output, **more):
    AgentDatabase(home.path / ".copilot/session-store.db").add(
        "assistant_usage_events",
        session_id="one",
        model=MODEL,
        input_tokens=input,
        output_tokens=output,
        created_at=f"2026-03-10 12:{minute:02}:00",
        **more,
    )


def test_shutdowns_are_cumulative_unless_they_fall(home, cli):
    log = home.log(LOG, shutdown(1, 100, 10, totalNanoAiu=1e11))
    assert totals(cli, "events", "total", "reported_usd") == (1, 110, "1")
    home.append(log, shutdown(2, 100, 10, totalNanoAiu=1e11), shutdown(3, 250, 30, totalNanoAiu=2.5e11))
    assert totals(cli, "events", "total", "reported_usd") == (2, 280, "2.5")
    home.append(log, shutdown(4, 5, 1))
    assert totals(cli, "events", "total") == (3, 286)


def test_usage_records_with_a_fork_and_a_killed_process(home, cli):
    cached = {"cacheReadTokens": 60, "cacheWriteTokens": 30, "copilotUsage": {"totalNanoAiu": 5e10}}
    first = record(1, 100, 10, **cached), record(2, 100, 10)
    home.log(LOG, *first, first[1], shutdown(3, 230, 20, f"{MODEL}-1m"), record(4, 7, 0))
    home.log(".copilot/session-state/fork/events.jsonl", *first, record(5, 1000, 0, "fork"))
    assert totals(cli, "events", "total", "reported_usd") == (5, 1257, "0.5")
    assert [e.origin.session for e in stored(home).events] == ["one"] * 4 + ["fork"]


@pytest.mark.parametrize("order", ["ldo", "lod", "dlo", "dol", "old", "odl"])
def test_the_stores_agree_in_whatever_order_they_appear(home, cli, order):
    for store in order:
        if store == "l":
            home.log(LOG, shutdown(3, 250, 25))
        elif store == "d":
            row(home, 1, 100, 10), row(home, 2, 100, 10), row(home, 4, 7, 0)
        else:
            home.log(OTEL, span(1, 100, 10), span(2, 100, 10), span(4, 7, 0))
        totals(cli)
    assert totals(cli, "events", "total") == (4, 282)


def test_a_store_that_outlives_a_better_one_adds_nothing(home, cli):
    home.log(LOG, record(1, 100, 10), shutdown(2, 100, 10))
    row(home, 1, 100, 10)
    home.log(OTEL, span(1, 100, 10))
    assert totals(cli, "events", "total") == (1, 110)
    shutil.rmtree(home.path / ".copilot/session-state")
    assert cli.totals("monthly")["total"] == cli.totals("monthly", "--no-history")["total"] == 110
    (home.path / ".copilot/session-store.db").unlink()
    assert cli.totals("monthly")["total"] == cli.totals("monthly", "--no-history")["total"] == 110


def test_requests_come_from_one_store_only(home, cli):
    home.log(OTEL, span(1, 101, 10))
    row(home, 1, 100, 10, total_nano_aiu=2e11)
    assert totals(cli, "total", "reported_usd") == (110, "2")


def test_only_the_best_kind_of_telemetry_counts_even_if_it_comes_last(home, cli):
    log = home.log(OTEL, span(3, 300, 30, "invoke_agent"), span(9, 5, 0, "invoke_agent", "t2"))
    assert totals(cli, "events", "total") == (2, 335)
    home.append(log, span(3, 300, 30, "copilot_chat.agent.turn"))
    assert totals(cli, "events", "total") == (2, 335)
    details = "gen_ai.client.inference.operation.details"
    home.append(log, span(1, 100, 10, details), span(2, 200, 20, details, "", **{"response.id": "r"}))
    assert totals(cli, "events", "total") == (3, 335)
    home.append(log, span(1, 100, 10, **{"response.id": "r"}), span(2, 200, 20, **{"response.id": "r"}))
    home.log(".copilot/otel/copy/b.jsonl", span(1, 100, 10, **{"response.id": "r"}))
    assert totals(cli, "events", "total") == (3, 335)


def test_an_exported_file_with_other_spellings(home, cli):
    names = {"usage.cache_read_input_tokens": 60, "usage.cache_write.input_tokens": 30}
    line = span(1, 100, 10, **names, **{"usage.reasoning_tokens": 4})
    line["spanContext"] = {"traceId": line.pop("traceId"), "spanId": line.pop("spanId")}
    line["timeUnixNano"] = str(line.pop("startTime")[0] * 10**9)
    home.env(COPILOT_OTEL_FILE_EXPORTER_PATH=home.log("export.jsonl", {"type": "metric"}, line))
    home.log(LOG, shutdown(2, 100, 10))
    expected = 1, 10, 60, 30, 4
    assert totals(cli, "events", "input", "cache_read", "cache_write", "reasoning") == expected
    home.log(OTEL, span(5, 1, 0, trace="t2"))
    assert totals(cli, "events", "total") == (2, 111)


def test_a_broken_telemetry_line_stays_reported(home, cli):
    log = home.log(OTEL, "{broken", span(1, 100, 10))
    first = cli.json("monthly")["incomplete"]
    home.append(log, span(2, 1, 0))
    assert first and cli.json("monthly")["incomplete"] == first


def test_conversation_and_project(home):
    home.log(
        LOG,
        event("session.start", 0, sessionId="one", context={"cwd": "/code/shop"}),
        event("user.message", 1, content="Look"),
        event("user.message", 2, content="A skill's text", source="skill"),
        event("assistant.message", 3, content="Ok"),
        event("tool.execution_start", 4, toolCallId="t1", toolName="view"),
        event("tool.execution_complete", 5, toolCallId="t1", success=False),
        event("session.other", 6, content={"any": "shape"}),
    )
    home.log(OTEL, span(3, 1, 1))
    ledger = stored(home)
    assert (ledger.calls, ledger.messages) == ([("view", True)], [("assistant", 2), ("user", 4)])
    assert [event.origin.directory for event in ledger.events] == ["/code/shop"]


def with_and_without_history(cli):
    now = cli.totals("monthly", "--no-history")
    assert now == cli.totals("monthly", env={"TOKENBOOK_STORE": "0"})
    return cli.totals("monthly")["total"], now["total"]


@pytest.mark.parametrize("run_between", [False, True])
@pytest.mark.parametrize("store", ["session-store.db", "otel", "otel/a.jsonl", "export.jsonl"])
def test_a_store_deleted_before_the_shutdown_doubles_nothing(home, cli, store, run_between):
    log, path = home.log(LOG, shutdown(1, 5, 0)), home.path / ".copilot" / store
    if store == "session-store.db":
        row(home, 2, 100, 10)
    elif store == "export.jsonl":
        home.env(COPILOT_OTEL_FILE_EXPORTER_PATH=home.log(".copilot/export.jsonl", span(2, 100, 10)))
    else:
        home.log(OTEL, span(2, 100, 10))
    assert totals(cli, "total") == (115,)

    aside = path.rename(home.path / "aside")
    if run_between:
        assert with_and_without_history(cli) == (115, 5)
    home.append(log, shutdown(3, 305, 30))
    assert with_and_without_history(cli) == (335, 335)
    aside.rename(path)
    assert totals(cli, "events", "total") == (3, 335)
    assert [(e.origin.session, e.at.minute) for e in stored(home).events] == [("one", n) for n in (1, 2, 3)]


def test_a_database_made_anew_before_the_shutdown_doubles_nothing(home, cli):
    row(home, 1, 100, 10)
    assert totals(cli, "total") == (110,)
    (home.path / ".copilot/session-store.db").unlink()
    row(home, 2, 200, 20)
    assert with_and_without_history(cli) == (330, 220)
    home.log(LOG, shutdown(3, 300, 30))
    assert with_and_without_history(cli) == (330, 330)


@pytest.mark.parametrize("end", [shutdown(2, 7, 0), shutdown(2, 700, 0, "gpt-5"), shutdown(0, 700, 0)])
def test_a_deleted_request_stays_if_the_shutdown_cannot_hold_it(home, cli, end):
    row(home, 1, 100, 10)
    assert totals(cli, "total") == (110,)
    (home.path / ".copilot/session-store.db").unlink()
    home.log(LOG, end)
    with_history, without = with_and_without_history(cli)
    assert with_history == without + 110


def reply(minute, output=None):
    return event("assistant.message", minute, content="Ok", outputTokens=output)


def compaction(minute, **used):
    return event("session.compaction_complete", minute, compactionTokensUsed={"model": MODEL, **used})


@pytest.mark.parametrize("in_database", [False, True])
@pytest.mark.parametrize(("output", "total"), [(30, 110 + 330), (20, 330)])
def test_the_replies_show_whether_totals_restart_at_a_resume(home, cli, output, total, in_database):
    log = home.log(LOG, reply(1, 10), shutdown(2, 100, 10), event("session.resume", 3))
    if in_database:
        row(home, 1, 100, 10)
    assert totals(cli, "total") == (110,)
    home.append(log, reply(4, output), shutdown(5, 300, 30))
    assert totals(cli, "total") == (total,)


@pytest.mark.parametrize(("count", "total"), [(1, 110 + 330), (2, 330)])
def test_replies_without_counters_are_compared_by_their_number(home, cli, count, total):
    first = reply(1), shutdown(2, 100, 10, requests={"count": 1})
    home.log(
        LOG, *first, event("session.resume", 3), reply(4), shutdown(5, 300, 30, requests={"count": count})
    )
    assert totals(cli, "total") == (total,)


def test_a_compaction_is_a_side_call_on_top_of_the_totals_wherever_it_is_logged(home, cli):
    row(home, 1, 100, 10, agent_id="helper"), row(home, 2, 50, 5, initiator="compaction")
    assert [e.origin.subagent for e in stored(home).events] == ["helper", "(side calls)"]
    lines = compaction(2, inputTokens=50, outputTokens=5, requestCount=2), shutdown(3, 130, 10)
    home.log(LOG, *lines)
    home.log(".copilot/session-state/fork/events.jsonl", *lines)
    assert totals(cli, "events", "total") == (4, 140 + 55)


def test_a_compaction_of_an_older_build(home, cli):
    home.log(LOG, compaction(1, input=100, cachedInput=60, output=7))
    assert totals(cli, "input", "cache_read", "output") == (40, 60, 7)


def test_a_run_with_no_shutdown_is_reported_until_it_has_one(home, cli):
    log = home.log(LOG, reply(1, 10))
    assert "no shutdown" in cli.json("monthly")["incomplete"][0]
    home.append(log, shutdown(2, 100, 10))
    assert totals(cli, "total") == (110,)
    home.append(log, reply(3, 5), event("session.resume", 4), reply(5, 10), shutdown(6, 200, 20))
    assert "no shutdown" in cli.json("monthly")["incomplete"][0]


@pytest.mark.parametrize("store", ["log", "database", "telemetry"])
def test_a_run_with_no_shutdown_lacks_nothing_if_its_requests_are_logged(home, cli, store):
    home.log(LOG, *[record(1, 100, 10)] * (store == "log"), reply(1))
    if store == "database":
        row(home, 1, 100, 10)
    elif store == "telemetry":
        home.log(OTEL, span(1, 100, 10))
    assert totals(cli, "total") == (110,)


def test_usage_under_other_names_is_reported(home, cli):
    usage = {"promptTokens": 100}
    ended = event("session.shutdown", 3, modelMetrics={MODEL: {"usage": usage}})
    home.log(LOG, event("session.usage_record", 1, usage=usage), compaction(2, **usage), ended)
    assert "3 records rejected: usage with no counter" in cli.json("monthly")["incomplete"][0]


def test_a_subagents_request_is_the_same_in_a_fork_and_in_the_database(home, cli):
    lines = record(1, 100, 10), record(2, 50, 5, "its own") | {"agentId": "helper"}
    home.log(LOG, *lines)
    home.log(".copilot/session-state/fork/events.jsonl", *lines)
    row(home, 1, 100, 10), row(home, 2, 50, 5, agent_id="helper")
    assert [(e.origin.session, e.origin.subagent) for e in stored(home).events] == [
        ("one", ""),
        ("one", "helper"),
    ]
    shutil.rmtree(home.path / ".copilot/session-state")
    assert cli.totals("monthly")["total"] == 165
