import json

from tests.support.logs import AT
from tests.support.records import stored
from tokenbook.usage.records import Origin

MODEL = "claude-sonnet-4-5"


def thread(home, messages, events=(), id="T-1", **extra):
    content = {
        "id": id,
        "created": 1_770_000_000_000,
        "messages": messages,
        "usageLedger": {"events": events},
    }
    home.write(f".local/share/amp/threads/{id}.json", json.dumps(content | extra))


def reply(number, input, output, cache_read=0, content=(), **extra):
    usage = {"model": MODEL, "inputTokens": input, "outputTokens": output, "cacheReadInputTokens": cache_read}
    return {"role": "assistant", "messageId": number, "content": content, "usage": usage, **extra}


def entry(id, to, input, output, operation="inference"):
    tokens = {"input": input, "output": output}
    return {
        "id": id,
        "timestamp": AT,
        "model": MODEL,
        "tokens": tokens,
        "operationType": operation,
        "toMessageId": to,
    }


def counters(home):
    return sorted((e.input, e.cache_read, e.output) for e in stored(home).events)


def test_each_entry_counts_with_its_own_reply_s_cache_and_so_does_a_reply_without_one(home):
    entries = [entry("title", 1, 2, 9, "title-generation"), entry("a", 1, 2, 20), entry("b", 7, 3, 30)]
    thread(home, [reply(1, 2, 20, 500), reply(3, 4, 40, 600)], [*entries, entry("c", None, 5, 50)])

    assert counters(home) == [(2, 0, 9), (2, 500, 20), (3, 0, 30), (4, 600, 40), (5, 0, 50)]


def test_a_reply_is_one_event_before_its_entry_with_it_and_after_it_is_edited_away(home):
    thread(home, [reply(1, 2, 5, 500)])
    assert counters(home) == [(2, 500, 5)]
    thread(home, [reply(1, 2, 20, 500)], [entry("a", 1, 2, 20)])
    assert counters(home) == [(2, 500, 20)]
    thread(home, [], [entry("a", 1, 2, 20)])
    assert counters(home) == [(2, 500, 20)]

    thread(home, [reply(1, 3, 7, 400)], [entry("a", 1, 2, 20), entry("b", 1, 3, 7)])
    assert counters(home) == [(2, 500, 20), (3, 400, 7)]


def test_threads_number_their_messages_alike(home):
    thread(home, [reply(1, 2, 20)])
    thread(home, [reply(1, 2, 20)], id="T-2")

    assert counters(home) == [(2, 0, 20)] * 2


def test_a_reply_without_a_time_takes_its_message_s_and_else_the_thread_s(home):
    thread(home, [reply(1, 1, 1), reply(2, 1, 2, timestamp=1_770_000_060_000)])

    assert [e.at.timestamp() for e in stored(home).events] == [1_770_000_000, 1_770_000_060]


def test_the_project_calls_and_text(home):
    repository = {"url": "https://me:secret@example.com/me/shop.git", "ref": "refs/heads/main"}
    env = {"initial": {"trees": [{"uri": "file:///code/my%20shop", "repository": repository}]}}
    calls = [{"type": "tool_use", "id": id, "name": name} for id, name in (("a", "Bash"), ("b", "Read"))]
    results = [
        {"type": "tool_result", "toolUseID": id, "run": {"status": status}}
        for id, status in (("a", "error"), ("b", "done"))
    ]
    messages = [
        {"role": "user", "messageId": 0, "content": [{"type": "text", "text": "Go"}]},
        reply(1, 1, 1, content=[{"type": "text", "text": "Yes"}, *calls]),
        {"role": "user", "messageId": 2, "content": results},
    ]
    thread(home, messages, env=env)

    held = stored(home)
    assert held.events[0].origin == Origin("T-1", "/code/my shop", "main", "", "example.com/me/shop")
    assert held.calls == [("Bash", True), ("Read", False)]
    assert held.messages == [("assistant", 3), ("user", 2)]


def test_a_fork_counts_only_what_follows_its_copies_although_it_numbers_from_zero_again(home):
    call = [{"type": "tool_use", "id": "c", "name": "Read"}]
    copied = [{"role": "user", "messageId": 0}, reply(1, 3, 20, 500, call)]
    own = [{"role": "user", "messageId": 0}, reply(1, 3, 7, 600)]
    thread(home, copied, [entry("a", 1, 3, 20)])
    thread(home, copied, id="T-2", forkPointIndex=1)
    assert counters(home) == [(3, 500, 20)]

    thread(home, copied + own, [entry("b", 1, 3, 7)], id="T-2", forkPointIndex=1)
    thread(home, copied + own, id="T-3", forkPointIndex=3)

    assert counters(home) == [(3, 500, 20), (3, 600, 7)]
    assert len(stored(home).calls) == 1


def test_a_fork_whose_copied_prompt_is_edited_owns_what_follows(home):
    edited = {"role": "user", "messageId": 0, "meta": {"sentAt": 1_770_000_000_001}}
    thread(home, [edited, reply(1, 3, 7)], forkPointIndex=5)

    assert counters(home) == [(3, 0, 7)]


def test_a_subagent_s_thread_takes_the_place_of_its_sum_in_the_parent_s_ledger(home):
    thread(home, [], [entry("s", 1, 5, 30, "subagent") | {"subagentThreadID": "T-2"}])
    assert [(e.output, e.origin.subagent, e.single) for e in stored(home).events] == [(30, "T-2", False)]

    thread(home, [reply(1, 2, 10, 500), reply(3, 3, 20, 600)], id="T-2", mainThreadID="T-1")

    assert counters(home) == [(2, 500, 10), (3, 600, 20)]
    assert {e.origin for e in stored(home).events} == {Origin("T-1", subagent="T-2")}
