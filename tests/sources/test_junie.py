from tests.support.databases import AT, days
from tests.support.records import stored

LOG = ".junie/sessions/session-260310-233000-a1b2/events.jsonl"


def shown(kind, at=AT, **fields):
    return {"kind": "SessionA2uxEvent", "timestampMs": at, "event": {"agentEvent": {"kind": kind, **fields}}}


def usage(at=AT, **fields):
    return shown("LlmResponseMetadataEvent", at, modelUsage=[{"model": "gpt-5", "outputTokens": 5}], **fields)


def test_without_an_index_the_name_gives_the_local_time(home, cli):
    home.env(TZ="America/New_York")
    home.log(LOG, usage(None), usage(None))
    assert days(cli) == {"2026-03-10": 10}
    assert [row["period"] for row in cli.rows("daily", "--all", "--timezone", "UTC")] == ["2026-03-11"]


def test_the_last_folder_in_the_log_a_subagent_and_a_repeated_step(home):
    steps = (
        shown("TerminalBlockUpdatedEvent", stepId="1", status=s) for s in ("IN_PROGRESS", "FAILED", "FAILED")
    )
    folders = (shown("CurrentDirectoryUpdatedEvent", currentDirectory=name) for name in ("/a", "/b", ""))
    home.log(LOG, usage(agent={"kind": "SubAgent", "id": "helper"}), *steps, *folders)
    held = stored(home)
    assert [(e.origin.directory, e.origin.subagent) for e in held.events] == [("/b", "helper")]
    assert held.calls == [("Terminal", True)]
