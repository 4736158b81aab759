import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.logs import AT
from tests.support.records import stored
from tests.support.samples import copy_logs
from tokenbook.usage.records import Origin

CASES = Path(__file__).parents[1] / "cases"
ID = "5ca2aa84-5c8c-45ac-a6b0-16841f100d82"
SESSION = f".factory/sessions/-code-shop/{ID}"
START = {"type": "session_start", "id": ID, "cwd": "/code/shop"}


def settings(home, name=SESSION, output=10, **fields):
    usage = {"inputTokens": 300_000, "outputTokens": output, "thinkingTokens": 15}
    content = {"model": "claude-sonnet-4-5", "providerLockTimestamp": AT, "tokenUsage": usage} | fields
    return home.write(f"{name}.settings.json", json.dumps(content))


def message(id, role, *content, **extra):
    body = {"role": role, "content": list(content), **extra}
    return {"type": "message", "id": id, "timestamp": "2026-03-09T08:00:00Z", "message": body}


def test_a_growing_total_replaces_itself_whatever_its_model(home, cli):
    settings(home, model="gpt-5")
    assert [(e.output, e.reasoning) for e in stored(home).events] == [(10, 10)]

    settings(home, output=1_000)

    assert [(e.model, e.output, e.reasoning) for e in stored(home).events] == [
        ("claude-sonnet-4-5", 1_000, 15)
    ]
    assert cli.totals("monthly")["cost_usd"] == "0.915"  # A sum gets no long-context rate: $3 and $15.


def test_copies_of_a_session_count_as_the_newest(home):
    settings(home, f".factory/sessions/{ID}", output=10)
    settings(home, f"{SESSION} copy", output=20)
    settings(home, output=30).rename(home.path / f"{SESSION}.settings.json.bak")
    settings(home, output=25)

    assert [e.output for e in stored(home).events] == [25]


def test_without_a_lock_time_the_first_message_dates_it_and_else_the_file(home):
    os.utime(settings(home, providerLockTimestamp=None), (1_780_000_000, 1_780_000_000))
    assert stored(home).events[0].at == datetime.fromtimestamp(1_780_000_000, UTC)

    home.log(f"{SESSION}.jsonl", START, message("1", "user"))
    assert stored(home).events[0].at == datetime(2026, 3, 9, 8, tzinfo=UTC)


def test_a_subagent_stays_with_its_caller_when_its_transcript_is_deleted(home):
    settings(home)
    transcript = home.log(f"{SESSION}.jsonl", START | {"callingSessionId": "parent"})
    assert [e.origin for e in stored(home).events] == [Origin("parent", "/code/shop", subagent=ID)]

    transcript.unlink()
    assert [e.origin for e in stored(home).events] == [Origin("parent", "/code/shop", subagent=ID)]


@pytest.mark.parametrize(
    ("logged", "model", "unpriced"),
    [
        ("custom:claude-sonnet-4-5-1", "claude-sonnet-4-5", 0),
        ("custom:gpt-5-0", "gpt-5", 0),
        ("custom:claude-opus-4-5", "custom:claude-opus-4-5", 1),
        ("custom:My-Proxy-2", "custom:My-Proxy-2", 1),
    ],
)
def test_an_alias_is_priced_only_if_it_plainly_names_a_model(home, cli, logged, model, unpriced):
    settings(home, model=logged, providerLock="generic-chat-completion-api")

    assert [e.model for e in stored(home).events] == [model]
    assert cli.totals("monthly")["unpriced_events"] == unpriced


def test_the_transcript_gives_calls_and_typed_text(home):
    settings(home)
    reminder = {"type": "text", "text": "<system-reminder>cwd</system-reminder>"}
    home.log(
        f"{SESSION}.jsonl",
        START,
        message("1", "user", reminder, {"type": "text", "text": "Fix"}),
        message("2", "user", {"type": "text", "text": "Injected"}, visibility="llm_only"),
        message(
            "3",
            "assistant",
            {"type": "text", "text": "Sure"},
            {"type": "tool_use", "id": "c", "name": "Edit"},
        ),
        message("4", "user", {"type": "tool_result", "tool_use_id": "c", "is_error": True, "content": "no"}),
    )

    held = stored(home)
    assert held.calls == [("Edit", True)]
    assert held.messages == [("assistant", 4), ("user", 3)]


def test_the_agent_s_own_variable_replaces_the_home(home):
    settings(home, f"elsewhere/{SESSION}", output=7)
    home.env(FACTORY_HOME_OVERRIDE=home.path / "elsewhere")

    assert [e.output for e in stored(home).events] == [7]


def test_a_fork_has_its_own_day_and_calls_even_after_a_reading_that_took_it_for_no_fork(home, cli):
    copy_logs(CASES / "droid-fork-later", home)
    transcripts = {path: path.read_bytes() for path in home.path.rglob("*.jsonl")}
    for path in transcripts:
        path.unlink()
    assert {e.at.day for e in stored(home).events} == {1}

    for path, content in transcripts.items():
        path.write_bytes(content)

    held = stored(home)
    assert [(e.at.day, e.output) for e in held.events] == [(1, 642), (4, 705)]
    assert held.calls == [("Execute", False)] * 2 + [("Read", True)] * 2


def test_calls_that_a_provider_numbers_alike_each_count_with_their_own_outcome(home):
    settings(home)
    rows = []
    for minute, failed in enumerate((True, False)):
        at = {"timestamp": f"2026-03-09T08:0{minute}:00Z"}
        rows += [
            message(f"a{minute}", "assistant", {"type": "tool_use", "id": "call_0", "name": "Edit"}) | at,
            message(
                f"u{minute}", "user", {"type": "tool_result", "tool_use_id": "call_0", "is_error": failed}
            )
            | at,
        ]
    home.log(f"{SESSION}.jsonl", START, *rows)

    assert stored(home).calls == [("Edit", False), ("Edit", True)]
