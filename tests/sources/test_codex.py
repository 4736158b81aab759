import sys

from tests.support.logs import (
    codex_counts,
    codex_response,
    codex_row,
    codex_session,
    codex_token_count,
    codex_turn,
)
from tests.support.records import stored
from tokenbook.usage.records import Origin
from tokenbook.usage.zstd import zstd

FORKED, AFTER = "2026-03-12T09:00:00.000Z", "2026-03-12T09:00:30.000Z"
SPAWNED = {"subagent": {"thread_spawn": {"parent_thread_id": "parent", "agent_role": "explorer"}}}


def counted(last, total, **more):
    return codex_token_count(last=codex_counts(input=last), total=codex_counts(input=total), **more)


def totals_only(total):
    return codex_row("event_msg", type="token_count", info={"total_token_usage": codex_counts(input=total)})


def inputs(home):
    return sorted(event.input for event in stored(home).events)


def test_an_event_carries_the_thread_the_turn_and_the_tier(home):
    usage = {
        **codex_counts(input=130, cache_read=900, output=50, reasoning=20),
        "cache_write_input_tokens": 30,
    }
    path = home.codex_log(
        "a.jsonl",
        codex_session(remote="https://user:secret@example.com/team/shop.git", model_provider="azure"),
        codex_row("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"}),
        codex_row("event_msg", type="thread_settings_applied", thread_settings={"model": "gpt-5"}),
        codex_turn(model="gpt-5.5", cwd="/code/shop/api"),
    )
    stored(home)
    home.append(path, codex_row("token_usage_record", response_id="r1", usage=usage))

    (e,) = stored(home).events
    assert (e.input, e.cache_read, e.cache_write, e.output, e.reasoning) == (100, 900, 30, 50, 20)
    assert (e.model, e.provider, e.tier, e.id) == ("gpt-5.5", "azure", "priority", "r1")
    assert e.origin == Origin("thread-1", "/code/shop/api", "main", "", "example.com/team/shop")


def test_without_last_usage_the_growth_counts_also_after_a_reset(home):
    home.codex_log("a.jsonl", codex_session(), *map(totals_only, (100, 100, 130, 7)))
    assert inputs(home) == [7, 30, 100]


def test_counts_before_the_first_record_stay_and_later_ones_only_restate(home):
    home.codex_log(
        "a.jsonl", codex_session(), counted(10, 10), codex_response("r1", input=20), counted(20, 30)
    )
    assert inputs(home) == [10, 20]


def conversation(at):
    return [
        codex_row("event_msg", at, type="user_message", message="hello"),
        codex_row("response_item", at, type="function_call", name="shell", call_id="c1"),
        codex_row("event_msg", at, type="exec_command_end", call_id="c1", exit_code=2),
        codex_row("response_item", at, type="function_call_output", call_id="c1", output="no"),
        counted(10, 10, at=at, windows=[(300, 5.0, 1773187200)]),
    ]


def test_a_fork_of_a_fork_without_turn_ids_repeats_nothing(home):
    parent, child = codex_session("parent"), codex_session("child", forked_from_id="parent", at=FORKED)
    home.codex_log("parent.jsonl", parent, *conversation(parent["timestamp"]))
    copied = [child, {**parent, "timestamp": FORKED}, *conversation(FORKED)]
    home.codex_log("child.jsonl", *copied, counted(20, 30, at=AFTER))
    grandchild = codex_session("grandchild", forked_from_id="child", at=AFTER)
    rows = [{**row, "timestamp": "2026-03-13T00:00:00Z"} for row in (grandchild, *copied, counted(20, 30))]
    home.codex_log("grandchild.jsonl", *rows)

    found = stored(home)
    assert [(e.origin.session, e.at.day, e.input) for e in found.events] == [
        ("parent", 10, 10),
        ("child", 12, 20),
    ]
    assert (found.calls, found.messages) == ([("shell", True)], [("user", 5)])
    assert [(q.at.day, q.used_percent) for q in found.quotas] == [(10, 5.0)]


def test_siblings_with_equal_counters_both_count_under_their_parent(home):
    for name in ("one", "two"):
        home.codex_log(
            f"{name}.jsonl", codex_session(name, source=SPAWNED), codex_turn(name * 12), counted(10, 10)
        )

    origins = [(e.origin.session, e.origin.subagent) for e in stored(home).events]
    assert sorted(origins) == [("parent", "explorer-one"), ("parent", "explorer-two")]


def test_a_paginated_child_starts_at_its_own_ordinal_but_a_guardian_counts_whole(home):
    for name, source, scale in (("child", SPAWNED, 1), ("guard", {"subagent": {"other": "guardian"}}, 100)):
        meta = codex_session(name, source=source, subagent_history_start_ordinal=2)
        rows = [meta, counted(scale, scale), counted(2 * scale, 3 * scale)]
        home.codex_log(f"{name}.jsonl", *({**row, "ordinal": n} for n, row in enumerate(rows)))
    assert inputs(home) == [2, 100, 200]


def test_archiving_compressing_and_migrating_add_nothing(home):
    path = home.codex_log("a.jsonl", codex_session(), *conversation(FORKED))
    before = stored(home)

    item = {"type": "UserMessage", "id": "i1", "content": [{"type": "text", "text": "hello"}]}
    home.codex_log(
        "a.jsonl",
        codex_session(),
        codex_row("event_msg", FORKED, type="item_completed", item=item),
        *conversation(FORKED)[1:],
    )
    home.write(".codex/archived_sessions/a.jsonl.zst", zstd.compress(path.read_bytes()))
    path.unlink()
    assert stored(home) == before
    assert len(before.events) == len(before.messages) == 1


def test_a_reverted_thread_counts_each_of_its_files(home):
    home.codex_log("a.jsonl", codex_session(), codex_turn("1" * 36), counted(10, 10))
    home.codex_log("a_2.jsonl", codex_session(history_base={"end": 2}), codex_turn("2" * 36), counted(10, 10))
    assert inputs(home) == [10, 10]


def test_a_count_that_no_record_matches_is_a_request_if_the_totals_grew_by_it(home):
    recorded = [codex_response("r1", input=10), counted(10, 10), codex_response("compaction", input=3)]
    older_build = [counted(20, 30), counted(20, 30), counted(10, 25)]
    home.codex_log("a.jsonl", codex_session(), codex_turn(), *recorded, *older_build)
    assert inputs(home) == [3, 10, 20]


def test_the_old_model_compacts_a_thread_that_changes_model(home):
    change = codex_row("event_msg", type="thread_settings_applied", thread_settings={"model": "gpt-5.5"})
    compaction = [codex_response("r2", input=2), codex_row("compacted")]
    after = [codex_turn("turn-2", model="gpt-5.5"), codex_response("r3", input=3)]
    home.codex_log("a.jsonl", codex_session(), codex_turn(), change, *compaction, *after)
    assert {e.input: e.model for e in stored(home).events} == {2: "gpt-5", 3: "gpt-5.5"}


def test_calls_inside_a_script_and_mcp_calls_have_their_own_names_and_outcomes(home):
    def ended(kind, id, **item):
        return codex_row("event_msg", type="item_completed", item={"type": kind, "id": id, **item})

    def call(id, name, **more):
        return codex_row("response_item", type="function_call", call_id=id, name=name, **more)

    home.codex_log(
        "a.jsonl",
        codex_session(),
        codex_turn(),
        call("c1", "exec"),
        ended("CommandExecution", "exec-1", exit_code=1),
        ended("FileChange", "exec-2", status="completed"),
        ended("McpToolCall", "exec-3", server="docs", tool="find", status="failed"),
        call("c2", "read", namespace="mcp__wiki__"),
        codex_row("event_msg", type="mcp_tool_call_end", call_id="c2", result={"Err": "timed out"}),
        call("c3", "write", namespace="mcp__wiki"),
        codex_row("event_msg", type="mcp_tool_call_end", call_id="c3", result={"Ok": {"content": []}}),
        call("c4", "spawn_agent", namespace="collaboration"),
    )
    assert dict(stored(home).calls) == {
        "exec": None,
        "exec_command": True,
        "apply_patch": False,
        "mcp__docs__find": True,
        "mcp__wiki__read": True,
        "mcp__wiki__write": False,
        "spawn_agent": None,
    }


def test_usage_with_no_known_counter_is_reported(home, cli):
    record = codex_row("token_usage_record", response_id="r1", usage={"prompt": 5, "total_tokens": 5})
    home.codex_log("a.jsonl", codex_session(), codex_turn(), record)
    assert "no counter that we know" in str(cli.json("daily", "--all")["incomplete"])


def test_sparks_limit_and_the_usual_one_each_have_only_their_own_models(home, cli):
    rows = [codex_session()]
    for minute, (limit, model) in enumerate(
        [("codex", "gpt-5"), ("codex_bengalfox", "gpt-5.3-codex-spark")] * 2
    ):
        at = f"2026-03-10T12:0{minute}:00.000Z"
        reading = codex_token_count(at=at, windows=[(300, 10 + minute, 1773158400)])
        reading["payload"]["rate_limits"]["limit_id"] = limit
        rows += [codex_turn(at=at, model=model), codex_response(f"r{minute}", at=at, input=100), reading]
    home.codex_log("a.jsonl", *rows)

    windows = cli.json("limits", "--all")["rows"]
    assert {row["limit"]: [share["model"] for share in row["models"]] for row in windows} == {
        "codex": ["gpt-5"],
        "codex spark": ["gpt-5.3-codex-spark"],
    }


def test_xcode_and_each_jetbrains_version_have_homes_of_their_own(home):
    home.env(LOCALAPPDATA=None, XDG_CACHE_HOME=None)
    caches = {"darwin": "Library/Caches", "win32": "AppData/Local"}.get(sys.platform, ".cache")
    for folder, count in (
        ("Library/Developer/Xcode/CodingAssistant", 1),
        (f"{caches}/JetBrains/PyCharm2026.1/aia", 2),
        (f"{caches}/JetBrains/PyCharm2026.2/aia", 2),
    ):
        home.log(
            f"{folder}/codex/sessions/a.jsonl", codex_session(), codex_response(f"r{count}", input=count)
        )
    assert inputs(home) == [1, 2]
