import json
from collections import Counter
from pathlib import Path

import pytest

from tests.support.records import stored
from tests.support.samples import copy_logs
from tokenbook.sources.agents.cline import read
from tokenbook.sources.log import Log
from tokenbook.usage.records import Sighting, identity

NOW = 1_780_000_000_000


def session(home, start, messages, parent=None):
    id = f"{NOW + start}_abcde"
    metadata = {"fork": {"forkedFromSessionId": parent}} if parent else {}
    home.write(f".cline/data/sessions/{id}/{id}.json", json.dumps({"metadata": metadata}))
    home.write(f".cline/data/sessions/{id}/{id}.messages.json", json.dumps({"messages": messages}))
    return id


def reply(ts, output, provider="anthropic"):
    return {
        "id": f"m{ts}", "role": "assistant", "ts": NOW + ts, "metrics": {"outputTokens": output},
        "modelInfo": {"id": "claude-sonnet-4-5", "provider": provider},
        "content": [{"type": "tool_use", "id": f"c{ts}", "name": "editor"}],
    }  # fmt: skip


def prompt(ts, text, **extra):
    return {
        "id": f"u{ts}",
        "role": "user",
        "ts": NOW + ts,
        "content": [{"type": "text", "text": text}],
        **extra,
    }


def test_a_real_fork_subagent_and_teammate(home):
    copy_logs(Path(__file__).parents[1] / "cases/cline-fork-subagent", home)

    held = stored(home)

    assert Counter((e.origin.session[-5:], e.origin.subagent[:5]) for e in held.events) == {
        ("64lbk", ""): 6, ("xx8c1", ""): 2, ("xx8c1", "agent"): 2, ("s5851", ""): 3, ("s5851", "mate"): 2,
        ("h2u7u", ""): 3,
    }  # fmt: skip
    assert {(e.origin.directory, e.origin.branch) for e in held.events} == {("/home/dev/shop", "main")}
    assert len(held.calls) == 11
    assert [name for name, failed in held.calls if failed] == ["read_files"] * 2
    assert [length for role, length in held.messages if role == "user"] == [10, 10, 11, 12, 17]


def test_forks_of_forks_leave_each_request_with_its_session_although_the_first_goes_on(home):
    first = session(home, 0, [reply(1, 1), reply(90, 4_000)])
    second = session(home, 10, [reply(1, 1), reply(11, 20)], first)
    third = session(home, 20, [reply(1, 1), reply(11, 20), reply(21, 300)], second)

    held = stored(home)
    assert [(e.origin.session, e.output) for e in held.events] == [
        (first, 1),
        (second, 20),
        (third, 300),
        (first, 4_000),
    ]
    assert len(held.calls) == 4


def test_a_fork_speaks_for_a_parent_that_was_never_read(home):
    fork = session(home, 10, [reply(1, 1), reply(11, 20)], "gone")

    held = stored(home)
    assert [(e.origin.session, e.output) for e in held.events] == [("gone", 1), (fork, 20)]
    assert len(held.calls) == 2


def test_a_resumed_task_folder_s_sum_is_not_counted_again(home):
    warning = prompt(2, "Warning: this is a legacy conversation, which means tool names may have changed.")
    session(home, 0, [prompt(0, "Old"), reply(1, 9_000), warning, prompt(3, "Go on"), reply(4, 20)])

    held = stored(home)
    assert [e.output for e in held.events] == [20]
    assert (len(held.calls), held.messages) == (1, [("user", 5)])


@pytest.mark.parametrize("provider", ["claude-code", "openai-codex-cli", "opencode"])
def test_a_turn_that_another_agent_ran_is_left_to_its_log(home, provider):
    session(home, 0, [reply(1, 1, "ollama"), reply(2, 20, provider)])

    assert [(e.provider, e.output) for e in stored(home).events] == [("ollama", 1)]


def test_only_what_was_typed_is_a_prompt(home):
    typed = '<user_input mode="act"><mode_notice>Switched.</mode_notice>\nFix</user_input>'
    session(home, 0, [prompt(1, typed), prompt(2, "You have not finished", metadata={"userRunSpan": 0})])

    assert stored(home).messages == [("user", 3)]


def test_a_restored_checkpoint_names_no_parent_and_adds_nothing(home):
    first = session(home, 0, [reply(1, 1), reply(90, 20)])
    session(home, 10, [reply(1, 1)])

    held = stored(home)
    assert [(e.origin.session, e.output) for e in held.events] == [(first, 1), (first, 20)]
    assert len(held.calls) == 2


def test_a_copy_withdraws_the_first_release_s_keys_for_it_and_for_its_original(home):
    fork = session(home, 10, [reply(1, 1)], "gone")

    records = read(Log(str(next(home.path.rglob("*.messages.json")))))

    assert {r.key for r in records if isinstance(r, Sighting) and r.revision and not r.total} == {
        identity("cline", f"{fork} m1"),
        identity("cline", "gone m1"),
    }


@pytest.mark.parametrize(
    "manifest", [{}, {"metadata": {"importedFrom": {"importedAt": "2026-05-28T20:26:45Z"}}}]
)
def test_what_was_imported_from_another_agent_is_left_to_its_log(home, manifest):
    messages = [prompt(0, "Old"), reply(1, 9_000), prompt(6_000, "Go on"), reply(7_000, 20) | {"id": "msg_1"}]
    home.write(".cline/data/sessions/s/s.json", json.dumps(manifest))
    home.write(
        ".cline/data/sessions/s/s.messages.json",
        json.dumps({"origin": {"mode": "import"}, "messages": messages}),
    )

    held = stored(home)
    assert [e.output for e in held.events] == [20]
    assert (len(held.calls), held.messages) == (1, [("user", 5)])
