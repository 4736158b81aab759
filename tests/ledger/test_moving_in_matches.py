"""Imported events and the same events read from logs count once, whichever came first."""

import json

import pytest

from tests.support.llm_usage import event, write_ledger
from tests.support.logs import codex_response, codex_session, codex_turn, reply


def at(minute, second=0):
    return f"2026-03-10T12:{minute:02}:{second:06.3f}Z"


@pytest.fixture(params=["logs first", "together", "import first"])
def meet(request, home, cli):
    """Given the imported files and what writes the logs, returns (session, output) of each event."""

    def meet(files, write_logs, **options):
        if request.param != "import first":
            write_logs()
        if request.param == "logs first":
            cli.run("collect")
        write_ledger(home, files, **options)
        if request.param == "import first":
            cli.run("collect")
            write_logs()
        events = [json.loads(line) for line in cli.run("events").out.splitlines()]
        assert cli.totals("monthly")["output"] == sum(event["output"] for event in events)
        assert cli.totals("monthly", "--no-history") == cli.totals("monthly", env={"TOKENBOOK_STORE": "0"})
        assert cli.json("doctor", "--source", options.get("source", "claude"))["faults"] == []
        return [(event["session"], event["output"]) for event in events]

    return meet


def streamed(session, last_output=50):
    return [
        reply("m1", input=3, output=1, at=at(0), session=session),
        reply("m1", input=3, output=last_output, at=at(0, 40), session=session),
    ]


def test_a_streamed_reply_is_dated_differently(home, meet):
    files = {"a.jsonl": [event(input=3, output=50, at=at(0, 40), session="a")]}
    assert meet(files, lambda: home.claude_log("a.jsonl", *streamed("a"))) == [("a", 50)]


def test_a_streamed_reply_in_a_session_resumed_since(home, meet):
    files = {"a.jsonl": [event(input=3, output=50, at=at(0, 40), session="a")]}
    assert meet(files, lambda: home.claude_log("b.jsonl", *streamed("b"))) == [("b", 50)]


def test_a_reply_that_was_unfinished_then(home, meet):
    files = {"a.jsonl": [event(input=3, output=20, at=at(0, 10), session="a")]}
    assert meet(files, lambda: home.claude_log("a.jsonl", *streamed("a"))) == [("a", 50)]


def test_an_imported_copy_follows_the_original_to_its_log(home, meet):
    row = {"input": 3, "output": 50, "at": at(0, 40)}
    files = {
        "a.jsonl": [event(**row, session="a")],
        "b.jsonl": [event(**row, session="b"), event(input=4, output=7, at=at(50), session="b")],
    }
    assert meet(files, lambda: home.claude_log("a.jsonl", *streamed("a"))) == [("a", 50), ("b", 7)]


def test_an_imported_original_keeps_its_session_against_a_logged_copy(home, meet):
    files = {"z.jsonl": [event(input=3, output=50, at=at(0), session="z")]}
    rows = [reply(f"m{n}", input=3 + n, output=50 - n, at=at(n), session="b") for n in (0, 1)]
    assert meet(files, lambda: home.claude_log("b.jsonl", *rows)) == [("z", 50), ("b", 49)]


def test_equal_requests_are_matched_one_for_one(home, cli, meet):
    files = {
        "a.jsonl": [event(input=3, output=50, at=at(minute), session="a") for minute in (0, 1, 1)],
        "b.jsonl": [event(input=3, output=50, at=at(2), session="b")],
    }
    first = reply("m0", input=3, output=50, at=at(0), session="a")
    assert meet(files, lambda: home.claude_log("a.jsonl", first)) == [("a", 50)] * 3 + [("b", 50)]
    home.claude_log("a.jsonl", first, reply("m9", input=9, output=1, at=at(9), session="a"))
    assert cli.totals("monthly")["output"] == 201


def test_the_log_wins_where_llm_usage_miscounted(home, cli, meet):
    files = {"a.jsonl": [event(input=999, output=70, session="a")]}
    rows = [reply("m1", input=3, output=50, session="a", branch="feature")]
    assert meet(files, lambda: home.claude_log("a.jsonl", *rows)) == [("a", 50)]
    assert cli.totals("monthly", "--branch", "feature")["input"] == 3


@pytest.mark.parametrize("logs", [[], ["parent"], ["fork"], ["parent", "fork"]], ids=str)
def test_the_copies_in_a_codex_fork_count_once(home, meet, logs):
    requests = {
        "parent": [(1, at(0)), (2, at(1))],
        "fork": [(1, at(50, 0.001)), (2, at(50, 0.002)), (3, at(51))],
    }
    files = {
        f"{name}.jsonl": [event(input=n, output=n, at=time, session=name, model="gpt-5") for n, time in rows]
        for name, rows in requests.items()
    }

    def write_logs():
        for name in logs:
            rows = (codex_response(f"r{n}", input=n, output=n, at=time) for n, time in requests[name])
            home.codex_log(f"{name}.jsonl", codex_session(name), codex_turn(), *rows)

    assert meet(files, write_logs, source="codex") == [("parent", 1), ("parent", 2), ("fork", 3)]


def test_a_session_total_that_has_grown_since(home, meet):
    def write_log():
        settings = {"providerLockTimestamp": "2026-05-01T00:00:00Z", "tokenUsage": {"outputTokens": 80}}
        home.write(".factory/sessions/p/s.settings.json", json.dumps({"model": "gpt-5", **settings}))

    files = {"s.settings.json": [event(output=50, session="s", model="gpt-5")]}
    assert meet(files, write_log, source="droid") == [("s", 80)]


def test_a_match_in_a_custom_directory_takes_nothing_from_default_reports(home, cli):
    write_ledger(home, {"a.jsonl": [event(input=3, output=50, at=at(0, 40), session="a")]})
    custom = home.log("elsewhere/a.jsonl", *streamed("a")).parent
    assert cli.totals("monthly", "--claude-dir", custom, "--history")["output"] == 50
    assert cli.totals("monthly")["output"] == 50
    home.claude_log("a.jsonl", *streamed("a"))
    assert cli.totals("monthly")["output"] == 50
