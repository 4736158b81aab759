import pytest

from tests.support.databases import AT, DAY, AgentDatabase, days, totals
from tests.support.records import stored


class Hermes(AgentDatabase):
    def session(self, id="one", **columns):
        self.add("sessions", id=id, model="gpt-5", started_at=AT / 1000, **columns)

    def share(self, model, **columns):
        self.add(
            "session_model_usage", session_id="one", model=model, first_seen=(AT + DAY) / 1000, **columns
        )


@pytest.fixture
def db(home):
    return Hermes(home.path / ".hermes/state.db")


def test_a_running_total_replaces_itself_and_holds_its_reasoning(db, cli):
    db.session(input_tokens=100, output_tokens=50, reasoning_tokens=30, cache_read_tokens=1000)
    db.session("empty", input_tokens=0)
    assert totals(cli, "events", "total") == (1, 1150)
    db.run("UPDATE sessions SET output_tokens = 80, model = 'gpt-5-mini' WHERE id = 'one'")
    assert totals(cli, "events", "total") == (1, 1180)


def test_rows_by_model_take_their_part_of_a_session_read_before(db, cli):
    db.session(input_tokens=100, estimated_cost_usd=3.0)
    assert totals(cli, "events", "input") == (1, 100)
    db.share("gpt-5", input_tokens=60, estimated_cost_usd=2.0)
    assert days(cli) == {"2026-03-10": 40, "2026-03-11": 60}
    assert totals(cli, "estimated_usd") == ("3",)
    db.share("claude-sonnet-4-5", input_tokens=40, estimated_cost_usd=1.0)
    assert totals(cli, "events", "input", "estimated_usd") == (2, 100, "3")


def test_side_calls_come_on_top_of_the_session(db, cli):
    db.session(input_tokens=100)
    db.share("gpt-5", input_tokens=7, task="title_generation")
    assert totals(cli, "events", "input") == (2, 107)


def test_the_actual_cost_comes_first_and_profiles_are_read(home, db, cli):
    db.session(input_tokens=1, actual_cost_usd=2.0, estimated_cost_usd=9.0)
    work = Hermes(home.path / ".hermes/profiles/code/state.db")
    work.session("two", input_tokens=1, actual_cost_usd=0, estimated_cost_usd=0.5)
    assert totals(cli, "reported_usd", "estimated_usd") == ("2", "0.5")


def test_conversation(home, db):
    db.session()
    calls = [{"id": "c1", "function": {"name": "terminal", "arguments": "{}"}}]
    for second, row in enumerate(
        (
            {"role": "system", "content": "Rules"},
            {"role": "user", "content": "Café"},
            {"role": "assistant", "content": None, "tool_calls": calls},
            {"role": "tool", "content": "out", "tool_call_id": "c1"},
            {"role": "assistant", "content": "Ok"},
        )
    ):
        db.add("messages", session_id="one", timestamp=AT / 1000 + second, token_count=99, **row)
    ledger = stored(home)
    assert (ledger.calls, ledger.events) == ([("terminal", None)], [])
    assert ledger.messages == [("assistant", 2), ("user", 4)]


def test_one_id_in_two_databases_is_two_sessions_unless_it_is_a_copy(home, db, cli):
    db.session(input_tokens=1)
    Hermes(home.path / ".hermes/profiles/copy/state.db").session(input_tokens=1)
    other = Hermes(home.path / ".hermes/profiles/other/state.db")
    other.add("sessions", id="one", model="gpt-5", started_at=AT / 1000 + 5, input_tokens=20)
    assert totals(cli, "events", "input") == (2, 21)


def test_sums_stand_for_their_requests_and_side_calls_show(home, db, cli):
    db.session(input_tokens=100, api_call_count=8)
    db.share("gpt-5", input_tokens=60, api_call_count=5)
    db.share("gpt-5", input_tokens=7, api_call_count=1, task="compression", billing_provider="auto")
    db.share("qwen3", input_tokens=3, task="vision", billing_base_url="http://localhost:11434/v1")
    assert totals(cli, "events", "input") == (10, 110)
    side = {e.provider for e in stored(home).events if e.origin.subagent == "(side calls)"}
    assert side == {"openai", "ollama"}


def test_children_have_their_parents_folder_and_only_a_branch_stands_alone(home, db):
    db.session(cwd="/code/shop", end_reason="compression")
    db.session("next", parent_session_id="one", input_tokens=1)
    db.session("helper", parent_session_id="one", source="subagent", input_tokens=2)
    db.session("branch", parent_session_id="next", model_config={"_branched_from": "next"}, input_tokens=3)
    db.session("its helper", parent_session_id="branch", input_tokens=4)
    events = sorted(stored(home).events, key=lambda e: e.input)
    assert {e.origin.directory for e in events} == {"/code/shop"}
    assert [(e.origin.session, e.origin.subagent) for e in events] == [
        ("one", ""),
        ("one", "helper"),
        ("branch", ""),
        ("branch", "its helper"),
    ]


def test_copies_with_new_times_count_once_and_real_repeats_count_again(home, db):
    def turn(session, start, step):
        calls = [{"id": "call_0", "function": {"name": "terminal"}}]
        rows = {"role": "user", "content": "Go"}, {"role": "assistant", "tool_calls": calls}
        for number, row in enumerate((*rows, {"role": "tool", "tool_call_id": "call_0"})):
            db.add("messages", session_id=session, timestamp=AT / 1000 + start + number * step, **row)

    db.session(end_reason="branched")
    db.session("branch", parent_session_id="one")
    turn("one", -50, 1)
    turn("branch", 0, 0.003)  # The branch's copy.
    turn("branch", 10, 1)
    summary = "[CONTEXT COMPACTION] Earlier turns"
    db.add("messages", session_id="branch", timestamp=AT / 1000 + 20, role="user", content=summary)
    turn("branch", 20.000001, 1e-6)  # The compaction's copy.
    ledger = stored(home)
    assert (ledger.calls, ledger.messages) == ([("terminal", None)] * 2, [("user", 2)] * 2)


def test_counters_under_other_names_are_reported(db, cli):
    db.session(prompt_tokens=100)
    db.session("empty", prompt_tokens=0)
    assert "1 record rejected: usage with no counter" in cli.json("monthly")["incomplete"][0]


@pytest.mark.parametrize(
    ("config", "calls", "input"),
    [
        ({"codex_thread_id": "019a"}, [], 23),
        ({}, ["codex_exec_call_1"], 23),
        ({}, [], 123),
        ({"codex_thread_id": "019a"}, ["codex_exec_call_1", "call_2"], 123),  # Hermes ran some turns itself.
    ],
)
def test_what_codex_ran_is_left_to_its_log(db, cli, config, calls, input):
    db.session(input_tokens=120, model_config=config)
    db.share("gpt-5", input_tokens=100, billing_provider="openai-codex")
    db.share("claude-sonnet-4-5", input_tokens=20, billing_provider="anthropic")
    db.share("gpt-5", input_tokens=3, billing_provider="openai-codex", task="title_generation")
    for second, call in enumerate(calls):
        db.add("messages", session_id="one", timestamp=AT / 1000 + second, role="tool", tool_call_id=call)
    db.add("messages", session_id="one", timestamp=AT / 1000 + 9, role="assistant", content="Ok")
    assert totals(cli, "input") == (input,)
