"""Cline, and Roo Code and Kilo Code, which keep its task folders."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.records import stored
from tokenbook.sources.discovery import Search
from tokenbook.sources.locations.editors import editor_storage
from tokenbook.sources.registry import all_sources
from tokenbook.usage.records import Origin

EXTENSIONS = {
    "cline": "saoudrizwan.claude-dev",
    "roocode": "rooveterinaryinc.roo-cline",
    "kilocode": "kilocode.kilo-code",
}
NOW = 1_780_000_000_000
BEFORE_ROO_CHANGED = 1_761_000_000_000  # 2025-10-20
SONNET = {"providerId": "anthropic", "modelId": "claude-sonnet-4-5"}


def save(home, content, name="ui_messages.json", agent="cline", task="1780000000000"):
    tasks = next(editor_storage(EXTENSIONS[agent], "tasks")())
    return home.write(Path(tasks, task, name).resolve(), json.dumps(content))


def say(ts, kind, text="", **extra):
    return {
        "ts": NOW + ts,
        "type": "say",
        "say": kind,
        "text": text if isinstance(text, str) else json.dumps(text),
        **extra,
    }


def request(ts, output, kind="api_req_started", **counters):
    return say(ts, kind, {"tokensOut": output, **counters}, modelInfo=SONNET)


def details(model, ts=None, output="ok"):
    text = (
        f"<environment_details>\n<model>{model}</model>\n# Current Workspace Directory (/code/shop) Files\n"
    )
    return {
        "role": "user",
        "ts": ts,
        "content": [{"type": "text", "text": output}, {"type": "text", "text": text}],
    }


def test_a_request_counts_once_its_counters_are_filled_in_and_once_when_they_grow(home, cli):
    save(home, [say(1, "api_req_started", {"request": "waiting"})])
    assert stored(home).events == []
    save(home, [request(1, 5, tokensIn=100, cacheReads=30)])
    assert [(e.input, e.cache_read, e.output) for e in stored(home).events] == [(100, 30, 5)]

    save(home, [request(1, 50, tokensIn=100, cacheReads=30, cost=0.25)])

    totals = cli.totals("monthly")
    assert (totals["events"], totals["total"], totals["estimated_usd"]) == (1, 180, "0.25")


def test_a_copied_task_folder_adds_nothing_but_another_task_does(home):
    for task in ("1780000000000", "1780000000000 copy", "1780000000001"):
        save(home, [request(1, 5)], task=task)

    assert [e.origin.session for e in stored(home).events] == ["1780000000000", "1780000000001"]


@pytest.mark.parametrize("reads", [(), (0,), (1,), (0, 1, 2)])
def test_restored_checkpoints_count_once_however_much_was_read_before(home, cli, reads):
    start = [request(1, 1), say(2, "checkpoint_created")]
    second = [*start, request(3, 20), say(4, "checkpoint_created")]
    versions = [
        [*second, request(5, 300)],
        [*second, request(5, 300), request(6, 4_000)],
        [*second, request(7, 4_300, "deleted_api_reqs"), request(8, 50_000)],
    ]
    for number in reads:
        save(home, versions[number])
        assert cli.totals("monthly")["output"] == (321, 4_321, 54_321)[number]

    save(home, [*start, request(9, 54_320, "deleted_api_reqs"), request(10, 600_000)])

    assert cli.totals("monthly")["output"] == 654_321
    assert cli.totals("monthly", "--no-history") == cli.totals("monthly", env={"TOKENBOOK_STORE": 0})
    assert cli.totals("monthly", "--no-history")["output"] == 654_321


def test_subagent_sums_and_the_counters_of_early_builds(home):
    save(
        home,
        [say(1, "api_req_started", {}), request(2, 7, "api_req_finished"), request(3, 80, "subagent_usage")],
    )

    assert [(e.output, e.single) for e in stored(home).events] == [(7, True), (80, False)]


def test_a_broken_entry_costs_only_itself(home, cli):
    save(home, [request(1, 1), say(2, "api_req_started", '{"tokensOut": 2'), request(3, -3), request(4, 40)])

    report = cli.json("monthly")
    assert report["totals"]["output"] == 41
    assert report["incomplete"] == [
        "cline: 1 record rejected: broken JSON",
        "cline: 1 record rejected: number out of range",
    ]


def test_older_entries_take_their_model_from_the_task_s_metadata(home):
    save(home, [say(ts, "api_req_started", {"tokensOut": 1}) for ts in (10, 30)])
    assert [e.model for e in stored(home).events] == ["unknown", "unknown"]

    changes = [
        {"ts": NOW + ts, "model_id": model, "model_provider_id": "openai"}
        for ts, model in ((11, "o3"), (20, "gpt-5"))
    ]
    save(home, {"model_usage": changes}, "task_metadata.json")

    assert [(e.provider, e.model) for e in stored(home).events] == [("openai", "o3"), ("openai", "gpt-5")]


def test_the_project_is_in_the_list_of_tasks_or_else_in_the_first_request(home):
    save(
        home,
        [request(1, 1, request="<environment_details># Current Working Directory (/code/a (b)) Files\nx")],
    )
    save(home, [request(2, 1)], task="2")
    save(home, [{"id": "2", "cwdOnTaskInitialization": "/code/shop"}], "../../state/taskHistory.json")

    assert [e.origin.directory for e in stored(home).events] == ["/code/a (b)", "/code/shop"]


def test_a_change_to_the_list_of_tasks_has_only_the_tasks_that_it_lacked_read_again(home):
    def fingerprints(*tasks):
        save(
            home,
            [{"id": id, "cwdOnTaskInitialization": f"/{id}"} for id in tasks],
            "../../state/taskHistory.json",
        )
        logs = Search(all_sources()["cline"]).logs
        return {Path(path).parent.name: fingerprint for path, (_, fingerprint, _) in logs.items()}

    for task in ("a", "b"):
        save(home, [request(1, 1)], task=task)
    before = fingerprints("a")
    assert sorted(e.origin.directory for e in stored(home).events) == ["", "/a"]

    assert fingerprints("a", "b")["a"] == before["a"]
    assert sorted(e.origin.directory for e in stored(home).events) == ["/a", "/b"]


def test_calls_and_text(home):
    save(home, [
        say(0, "text", "Fix it"), request(1, 1), say(2, "text", "Sure"), say(3, "reasoning", "hmm"),
        say(4, "tool", {"tool": "readFile", "path": "a"}), request(5, 1),
        {"ts": NOW + 6, "type": "ask", "ask": "command", "text": "ls"}, say(7, "command_output", "a b"),
        {"ts": NOW + 8, "type": "ask", "ask": "followup", "text": '{"question": "Why?!", "options": []}'},
        say(9, "user_feedback", "So"), say(10, "tool", {"tool": "newFileCreated"}, partial=True),
    ])  # fmt: skip

    held = stored(home)
    assert held.calls == [("execute_command", None), ("readFile", None)]
    assert held.messages == [("assistant", 4), ("assistant", 5), ("user", 2), ("user", 6)]


def test_the_cli_s_input_includes_the_cache(home):
    metrics = {
        "inputTokens": 1_000,
        "outputTokens": 5,
        "cacheReadTokens": 700,
        "cacheWriteTokens": 200,
        "cost": 0.5,
    }
    messages = [
        {"id": "u", "role": "user", "ts": NOW, "content": "Fix"},
        {
            "id": "m", "role": "assistant", "ts": NOW + 1, "metrics": metrics,
            "modelInfo": {"id": "gpt-5", "provider": "openai"},
            "content": [{"type": "tool_use", "id": "c", "name": "read_files"}],
        },
        {"id": "r", "role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]},
    ]  # fmt: skip
    home.env(CLINE_DIR=home.path / "cline")
    home.write(
        "cline/data/sessions/s1/s1.messages.json", json.dumps({"sessionId": "s1", "messages": messages})
    )
    home.write("cline/data/sessions/s1/s1.json", json.dumps({"cwd": "/code/shop"}))

    held = stored(home)
    (e,) = held.events
    assert (e.input, e.cache_read, e.cache_write, e.output, e.cost) == (100, 700, 200, 5, 5 * 10**11)
    assert (e.model, e.origin) == ("gpt-5", Origin("s1", "/code/shop"))
    assert (held.calls, held.messages) == ([("read_files", False)], [("user", 3)])


@pytest.mark.parametrize("agent", ["roocode", "kilocode"])
@pytest.mark.parametrize(
    ("ts", "protocol", "tokens_in", "uncached"),
    [
        (NOW, "anthropic", 1_000, 100),
        (NOW, "anthropic", 800, 800),
        (BEFORE_ROO_CHANGED, "anthropic", 1_000, 1_000),
        (BEFORE_ROO_CHANGED, "openai", 1_000, 100),
    ],
)
def test_whether_roo_s_input_includes_the_cache(home, agent, ts, protocol, tokens_in, uncached):
    counters = {"apiProtocol": protocol, "tokensIn": tokens_in, "cacheReads": 700, "cacheWrites": 200}
    save(home, [say(ts - NOW, "api_req_started", counters)], agent=agent)

    assert [(e.input, e.cache_read, e.cache_write) for e in stored(home).events] == [(uncached, 700, 200)]


def test_each_of_roo_s_requests_has_the_model_that_its_own_prompt_names(home):
    save(home, [say(ts, "api_req_started", {"tokensOut": 1}) for ts in (10, 20, 30)], agent="roocode")
    prompts = [details("gpt-5", NOW + 11), details("claude-sonnet-4-5", NOW + 21, "<model>in a file</model>")]
    save(home, prompts, "api_conversation_history.json", "roocode")

    assert [(e.provider, e.model, e.origin.directory) for e in stored(home).events] == [
        ("openai", "gpt-5", "/code/shop"),
        *[("anthropic", "claude-sonnet-4-5", "/code/shop")] * 2,
    ]
    save(home, {"workspace": "/code/named"}, "history_item.json", "roocode")
    assert {e.origin.directory for e in stored(home).events} == {"/code/named"}


def test_the_cost_of_condensing_joins_the_request_before_it(home, cli):
    entries = [
        request(1, 1, cost=0.25),
        say(2, "condense_context", contextCondense={"cost": 0.5}),
        request(3, 1, cost=1),
    ]
    save(home, entries, agent="roocode")

    assert (cli.totals("monthly")["events"], cli.totals("monthly")["cost_usd"]) == (2, "1.75")


@pytest.mark.parametrize(
    ("platform", "editor"),
    [
        ("linux", ".config/Cursor"),
        ("linux", ".vscode-server/data"),
        ("linux", ".vscode-remote/data"),
        ("darwin", "Library/Application Support/Code - Insiders"),
        ("win32", "AppData/Roaming/Windsurf"),
    ],
)
def test_the_storage_of_other_editors_and_systems(home, monkeypatch, platform, editor):
    (home.path / editor).mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        _, other = editor_storage("maker.name", "tasks")()

    assert Path(other) == home.path / editor / "User/globalStorage/maker.name/tasks"


def test_a_request_that_claude_code_made_is_left_to_its_own_log(home):
    through = {"modelInfo": {"providerId": "claude-code", "modelId": "sonnet"}}
    save(home, [request(1, 1), request(2, 20) | through])

    assert [e.output for e in stored(home).events] == [1]


def test_roo_s_subtask_belongs_to_the_task_at_the_top(home):
    save(home, [say(0, "text", "Look"), request(1, 5)], agent="roocode", task="child")
    save(home, {"rootTaskId": "top", "parentTaskId": "mid"}, "history_item.json", "roocode", "child")
    assert stored(home).messages == []
    save(home, [request(1, 5)], agent="roocode", task="child").with_name("history_item.json").unlink()

    assert [e.origin for e in stored(home).events] == [Origin("top", subagent="child")]


def test_kilo_s_fork_adds_only_its_own_requests_and_calls(home):
    copied = [say(0, "text", "Fix"), request(1, 1), say(2, "tool", {"tool": "readFile"})]
    save(home, copied, agent="kilocode", task="parent")
    save(home, [*copied, request(3, 20)], agent="kilocode", task="fork")

    held = stored(home)
    assert [(e.origin.session, e.output) for e in held.events] == [("parent", 1), ("fork", 20)]
    assert (len(held.calls), held.messages) == (1, [("user", 3)])
