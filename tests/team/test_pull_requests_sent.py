"""Pull requests travel, also where the link came after a push. Titles do not."""

from tests.reports.test_pull_requests import pr_link
from tests.support.logs import reply
from tests.team.fleet import over_routes


@over_routes
def test_a_later_link_reaches_the_reader(machine, route):
    sender = machine("sender")
    log = sender.claude_log("session-1.jsonl", reply("m1", output=1))
    sender.claude_log("session-1/subagents/agent-a1.jsonl", reply("m2", output=2, agent="a1"))
    route.send(sender)
    assert route.by("pr") == {"": 3}

    sender.append(log, pr_link(7, "2026-03-10T13:00:00.000Z"))
    route.send(sender)

    assert route.by("pr") == {"acme/shop#7": 3}


@over_routes
def test_a_title_stays_on_its_machine(machine, route):
    sender = machine("sender")
    sender.claude_log("a.jsonl", reply("m1", output=1), {"type": "ai-title", "aiTitle": "Zebra merger"})
    assert sender.json("session")["rows"][0]["title"] == "Zebra merger"
    route.send(sender)
    assert [row["title"] for row in route.json("session")["rows"]] == [None]
