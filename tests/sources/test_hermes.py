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
