import pytest

from tests.support.databases import AT, AgentDatabase, totals
from tests.support.records import stored


@pytest.fixture
def db(home):
    return AgentDatabase(home.path / ".zcode/cli/db/db.sqlite")


def request(db, id, status="completed", model_id="GLM-5.2", **columns):
    db.add("model_usage", id=id, session_id="one", status=status, started_at=AT, model_id=model_id, **columns)


def test_a_request_counts_when_it_completes_in_a_schema_without_cache_columns(db, cli):
    request(db, "a", "running", input_tokens=100, output_tokens=1)
    assert totals(cli, "events") == (0,)
    db.run("UPDATE model_usage SET status = 'completed', output_tokens = 20")
    assert totals(cli, "events", "total") == (1, 120)


def test_cache_is_inside_input_and_a_users_provider_names_nobody(home, db):
    cache = {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}
    request(db, "a", provider_id="builtin:zai", input_tokens=100, **cache)
    request(db, "b", model_id="claude-sonnet-4-5", provider_id="7f3e-11aa", input_tokens=10, **cache)
    assert sorted((e.model, e.provider, e.input) for e in stored(home).events) == [
        ("claude-sonnet-4-5", "anthropic", 0),
        ("glm-5.2", "zai", 10),
    ]


def test_tool_calls(home, db):
    for name, status in (("Bash", "error"), ("Edit", "running"), ("Read", "completed")):
        db.add("tool_usage", id=name, session_id="one", tool_name=name, status=status, started_at=AT)
    assert stored(home).calls == [("Bash", True), ("Edit", None), ("Read", False)]
