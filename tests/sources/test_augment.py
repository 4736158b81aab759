import json
from decimal import Decimal

from tests.support.databases import totals
from tests.support.records import stored


def at(second):
    return f"2026-03-10T12:00:{second:06.3f}Z"


def entry(id, second, *nodes, prompt="Go"):
    nodes = [{"type": 10, "token_usage": {"output_tokens": 5, "system_prompt_tokens": 99}}, *nodes]
    exchange = {"request_id": id, "request_message": prompt, "response_nodes": nodes}
    return {"finishedAt": at(second), "exchange": exchange}


def save(home, id, created, *history, name=None, **more):
    session = {"sessionId": id, "created": at(created), "chatHistory": history, **more}
    home.write(f".augment/sessions/{name or id}.json", json.dumps(session))


def test_the_original_keeps_its_requests_when_it_goes_on_after_a_fork(home):
    first = [entry("1", 1, {"tool_use": {"tool_use_id": "t", "tool_name": "view"}}), entry("2", 9, prompt="")]
    save(home, "original", 9.01, *first, entry("4", 50))
    save(home, "original", 9.01, *first, name="original-backup1")
    save(home, "fork", 30.01, *first, entry("3", 30))
    held = stored(home)
    assert sorted(e.origin.session for e in held.events) == ["fork", "original", "original", "original"]
    assert held.calls == [("view", None)]


def test_billed_dollars_count_once_for_a_transaction_and_credits_are_no_dollars(home, cli):
    def bill(id, unit):
        billed = {
            "transaction_id": id,
            "usage_unit": unit,
            "cost_usd": "0.25",
            "effective_model_name": "prism",
        }
        return {"type": 9, "billing_metadata": billed}

    save(home, "one", 1, entry("1", 1, bill("a", 2), bill("a", 2)), entry("2", 2, bill("b", 1)))
    assert Decimal(totals(cli, "cost_usd")[0]) == Decimal("0.25")
    assert {e.model for e in stored(home).events} == {"prism"}


def test_subagents_and_summaries_count_where_they_are_saved_and_are_missed_where_not(home, cli):
    save(home, "one", 1, entry("1", 1), subAgentCreditsUsed=3)
    assert "subagents" in cli.json("monthly")["incomplete"][0]

    helper = {"name": "helper", "model": "gpt-5", "chatHistory": [entry("2", 2)]}
    summary = {
        "request_id": "3",
        "model": "gpt-5",
        "finishedAt": at(3),
        "input_tokens": 100,
        "cost_usd": "0.5",
    }
    save(home, "one", 1, entry("1", 1), subAgentCreditsUsed=3, subAgents=[helper], summarizations=[summary])
    assert totals(cli, "events", "total") == (3, 110)
