import json

import pytest

from tests.support.databases import AgentDatabase, totals
from tests.support.records import stored
from tokenbook.usage.zstd import zstd

NOON = "2026-03-10T12:00:00.123456789+00:00"


@pytest.fixture
def db(home):
    return AgentDatabase(home.path / ".local/share/zed/threads/threads.db")


def save(db, id, thread, **columns):
    data = zstd.compress(json.dumps({"version": "0.3.0", **thread}).encode())
    db.add("threads", id=id, updated_at=NOON, data_type="zstd", data=data, **columns)


def test_the_older_layout_counts_by_its_total(cli, db):
    usage = {"input_tokens": 10, "output_tokens": 2}
    thread = {"version": "0.2.0", "cumulative_token_usage": usage, "request_token_usage": [usage] * 3}
    db.add("threads", id="old", updated_at=NOON, data_type="json", data=thread)
    assert totals(cli, "events", "total") == (1, 12)


def test_a_floor_is_named_while_other_threads_change(cli, db):
    save(db, "a", {"cumulative_token_usage": {}, "request_token_usage": {"m": {"output_tokens": 4}}})
    before = cli.json("monthly")["incomplete"]
    save(db, "b", {"cumulative_token_usage": {"output_tokens": 30}})
    report = cli.json("monthly")
    assert (report["totals"]["total"], report["incomplete"]) == (34, before)
    assert "only a floor" in before[0]


def test_a_subagent_counts_under_its_parent_with_its_tool_calls(home, db):
    reply = {"content": [{"Text": "a"}, {"ToolUse": {"id": "1", "name": "grep"}}]}
    messages = ["Resume", {"Agent": {**reply, "tool_results": {"1": {"is_error": True}}}}]
    thread = {"cumulative_token_usage": {"output_tokens": 3}, "messages": messages}
    save(db, "child", thread, parent_id="top", folder_paths="/code/a\n/code/b")
    held = stored(home)
    (origin,) = (e.origin for e in held.events)
    assert (origin.session, origin.subagent, origin.directory) == ("top", "child", "/code/a")
    assert held.calls == [("grep", True)]


def test_a_damaged_thread_costs_only_itself(cli, db):
    save(db, "a", {"cumulative_token_usage": {"output_tokens": 3}})
    db.add("threads", id="b", updated_at=NOON, data_type="zstd", data=b"not a frame")
    report = cli.json("monthly")
    assert (report["totals"]["total"], report["incomplete"]) == (
        3,
        ["zed: 1 record rejected: damaged archive"],
    )
