from datetime import UTC

import pytest

from tests.support.databases import AT, DAY, AgentDatabase, days, totals
from tests.support.records import stored


class Goose(AgentDatabase):
    def session(self, id="20260310_1", created_at="2026-03-10 23:30:00", **columns):
        config = {"model_name": "gpt-5"}
        self.add("sessions", id=id, created_at=created_at, model_config_json=config, **columns)

    def request(self, id, session="20260310_1", **columns):
        self.add("usage_ledger", id=id, session_id=session, created_timestamp=(AT + DAY) // 1000, **columns)


@pytest.fixture
def db(home):
    return Goose(home.path / ".local/share/goose/sessions/sessions.db")


def test_an_old_database_has_one_growing_event_for_each_session(home, db, cli):
    home.env(TZ="America/New_York")  # Read as local time, the session would begin on the 11th in UTC.
    db.session(accumulated_input_tokens=100, accumulated_output_tokens=10, input_tokens=7, output_tokens=7)
    db.session("20260310_2", "2026-03-10T10:00:00+02:00", input_tokens=3, output_tokens=1)
    assert totals(cli, "events", "total") == (2, 114)
    db.run("UPDATE sessions SET accumulated_input_tokens = 500 WHERE id = '20260310_1'")
    assert totals(cli, "events", "total") == (2, 514)
    assert [(f"{e.at.astimezone(UTC):%d %H:%M}", e.single) for e in stored(home).events] == [
        ("10 08:00", False),
        ("10 23:30", False),
    ]


def test_the_remainder_shrinks_to_nothing_as_the_ledger_takes_over(db, cli):
    db.session(accumulated_input_tokens=1000, accumulated_output_tokens=50, accumulated_cache_read_tokens=600)
    assert totals(cli, "events", "input", "cache_read") == (1, 400, 600)
    db.request(1, input_tokens=700, output_tokens=20, cache_read_tokens=600)
    assert days(cli) == {"2026-03-10": 330, "2026-03-11": 720}
    db.request(2, input_tokens=300, output_tokens=30, cost_source="carried_forward")
    assert totals(cli, "events", "input", "cache_read", "output") == (2, 400, 600, 50)
    assert days(cli) == {"2026-03-11": 1050}


def test_whose_figure_a_cost_is(db, cli):
    db.session(accumulated_input_tokens=30, accumulated_output_tokens=0, accumulated_cost=7.0)
    db.request(1, input_tokens=10, cost=1.0, cost_source="provider_reported")
    db.request(2, input_tokens=10, cost=2.0, cost_source="estimated", is_compaction=1)
    assert totals(cli, "events", "reported_usd", "estimated_usd") == (3, "1", "6")


def test_another_databases_session_of_the_same_name_is_another_session(home, db, cli):
    db.session(accumulated_input_tokens=1)
    other = Goose(home.path / "Library/Application Support/goose/sessions/sessions.db")
    other.session(created_at="2026-03-10 08:00:00", accumulated_input_tokens=20)
    assert totals(cli, "input") == (21,)


def test_conversation_and_subagents(home, db):
    def say(role, *blocks, second=0, **columns):
        at = AT // 1000 + second
        db.add(
            "messages",
            session_id="20260310_1",
            role=role,
            created_timestamp=at,
            content_json=list(blocks),
            **columns,
        )

    def call(name):
        return {"type": "toolRequest", "id": "0", "toolCall": {"status": "success", "value": {"name": name}}}

    db.session()
    db.session("20260310_2", parent_session_id="20260310_1", accumulated_input_tokens=5)
    say("user", {"type": "text", "text": "List"})
    say("user", {"type": "text", "text": "A summary"}, metadata_json={"userVisible": False})
    say("assistant", {"type": "text", "text": "Ok"}, call("shell"), second=1)
    say("user", {"type": "toolResponse", "id": "0", "toolResult": {"status": "error"}}, second=2)
    say("assistant", call("edit"), second=3)
    say("user", {"type": "toolResponse", "id": "0", "toolResult": {"value": [{"text": "x"}]}}, second=4)
    ledger = stored(home)
    assert ledger.calls == [("edit", False), ("shell", True)]
    assert ledger.messages == [("assistant", 2), ("user", 4)]
    assert [(e.origin.session, e.origin.subagent) for e in ledger.events] == [("20260310_1", "20260310_2")]


def test_what_another_agent_ran_is_left_to_its_log(db, cli):
    db.session(provider_name="anthropic", accumulated_input_tokens=1000, accumulated_output_tokens=0)
    db.request(1, model="claude-sonnet-4-5", input_tokens=7)
    db.request(2, model="gpt-5", input_tokens=100)
    assert totals(cli, "input") == (1000,)
    db.run("UPDATE sessions SET provider_name = 'codex-acp'")
    assert totals(cli, "input") == (7,)


def test_totals_without_a_cache_split_add_nothing_and_a_compaction_is_a_side_call(home, db):
    db.session(accumulated_input_tokens=1000, accumulated_output_tokens=0)
    db.request(1, input_tokens=1000, cache_read_tokens=600, is_compaction=1)
    assert [(e.total, e.origin.subagent) for e in stored(home).events] == [(1000, "(side calls)")]


def converse(db, *messages):
    """Each is a role, and its seconds from the time of `Goose.request`."""
    for role, second in messages:
        at = (AT + DAY) // 1000 + second
        db.add("messages", session_id="20260310_1", role=role, created_timestamp=at, content_json=[])


BEFORE_THE_SESSION = ("user", -90_000), ("assistant", -89_990)


def test_an_imported_session_counts_only_what_it_adds(db, cli):
    db.session(accumulated_input_tokens=1000, accumulated_output_tokens=50)
    converse(db, *BEFORE_THE_SESSION)
    assert totals(cli, "events", "total") == (0, 0)
    converse(db, ("user", -9))
    assert totals(cli, "events", "total") == (0, 0)
    db.request(1, input_tokens=1000, output_tokens=50, cost_source="carried_forward")
    db.request(2, input_tokens=7, output_tokens=1)
    db.run("UPDATE sessions SET accumulated_input_tokens = 1007, accumulated_output_tokens = 51")
    converse(db, ("assistant", -5), ("user", 0), ("assistant", 3), ("user", 60))
    assert totals(cli, "events", "total") == (1, 8)


def test_a_fork_keeps_its_own_totals_from_before_the_rows(db, cli):
    db.session(accumulated_input_tokens=1000, accumulated_output_tokens=0)
    converse(db, *BEFORE_THE_SESSION, ("user", -900), ("assistant", -890))
    assert totals(cli, "input") == (1000,)
    converse(db, ("user", -9), ("assistant", -5))
    db.request(1, input_tokens=1000, cost_source="carried_forward")
    db.request(2, input_tokens=7)
    assert totals(cli, "input") == (1007,)


def test_a_session_from_a_file_that_was_copied_later_is_no_import(db, cli):
    db.session(created_at="2026-03-10T23:30:00+00:00", accumulated_input_tokens=1000)
    converse(db, *BEFORE_THE_SESSION)
    assert totals(cli, "input") == (1000,)
