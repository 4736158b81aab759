import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from uuid import UUID

import httpx2
import pytest

from tests.capture.helpers import on_both, record
from tokenbook import Recorder, ReservationError, UsageError

pytestmark = on_both


def raising(error):
    def send(*_):
        raise error

    return send


def test_the_row_is_committed_before_the_call_and_finalized_after(recorder, stored):
    seen = []

    def send():
        seen.extend(stored.rows())
        with stored.locked():  # No transaction is open during the call.
            return seen

    usage = {"input": 7, "output": 0, "reported_usd": 0.1}
    assert (
        recorder.capture(send, metrics=lambda _: usage, provider="xai", model="grok-4", operation="chat")
        is seen
    )

    assert [(row["state"], row["finished_us"]) for row in seen] == [("pending", None)]
    row = stored.only()
    assert (row["state"], row["provider"], row["model"], row["operation"]) == (
        "succeeded",
        "xai",
        "grok-4",
        "chat",
    )
    assert row["metrics"] == [{"input": 7, "output": 0, "reported_usd": "0.1"}]
    assert row["started_us"] < row["finished_us"]
    assert UUID(row["id"]).version == 7


def test_a_locked_database_refuses_the_call_and_then_recovers(location, stored):
    recorder, sent = Recorder(location, timeout=1.5), []
    with stored.locked(), pytest.raises(ReservationError, match="was not made") as refusal:
        recorder.capture(lambda: sent.append(1))
    assert not sent
    assert type(pickle.loads(pickle.dumps(refusal.value))) is ReservationError

    record(recorder, {"output": 1})
    assert [state for state in stored.column("state") if state != "failed"] == ["succeeded"]


def test_the_response_survives_a_failed_write(location, stored):
    recorder, lock = Recorder(location, timeout=1), stored.locked()
    assert recorder.capture(lambda: lock.__enter__() or "reply", metrics=lambda _: {"output": 1}) == "reply"
    recorder.close()
    assert recorder.report()["totals"]["uncertain"] == 1
    lock.__exit__(None, None, None)
    assert [row["metrics"] for row in stored.settled()] == [[{"output": 1}]]


@pytest.mark.parametrize("metrics", [raising(KeyError("canary")), lambda _: 5, lambda _: "text"])
def test_the_response_survives_a_failed_projection(recorder, stored, metrics, caplog):
    assert recorder.capture(lambda: "reply", metrics=metrics) == "reply"
    assert stored.only()["state"] == "pending"
    assert "stays pending" in caplog.text
    assert "canary" not in caplog.text


def test_exceptions_pass_unchanged_and_leave_only_a_state_and_a_status(recorder, stored):
    def with_status(status):
        return type("ApiError", (Exception,), {"status_code": status})()

    cases = [
        (ValueError("canary"), "failed", None),
        (with_status(429), "failed", 429),
        (with_status(99999), "failed", None),
        (with_status(property(raising(RuntimeError()))), "failed", None),
        (httpx2.ConnectError("refused"), "failed", None),
        (httpx2.ReadTimeout("slow"), "unknown", None),
        (TimeoutError(), "unknown", None),
        (KeyboardInterrupt(), "unknown", None),
    ]
    for error, _, _ in cases:
        with pytest.raises(BaseException) as raised:
            recorder.capture(raising(error))
        assert raised.value is error
    assert [(row["state"], row["status"]) for row in stored.rows()] == [case[1:] for case in cases]


def test_invalid_counters_stay_absent(recorder, stored):
    record(recorder, {
        "input": -1, "output": 12.0, "cache_read": True, "cache_write": 10**13, "reasoning": "3",
        "images": 1.5, "characters": float("nan"), "requests": None, "reported_usd": float("inf"),
        "estimated_usd": Decimal("NaN"), "prompt": "canary",
    })  # fmt: skip
    record(recorder, None)
    record(recorder, {"a": {"input": 1}, "b": {"input": 2}})
    assert stored.column("metrics") == [
        [{"output": 12}],
        None,
        [{"model": "a", "input": 1}, {"model": "b", "input": 2}],
    ]


def test_a_row_that_is_no_longer_pending_is_left_alone(recorder, stored):
    def send():
        with stored.connect() as connection:
            connection.execute("UPDATE tokenbook_calls SET state = 'unknown', finished_us = 1")

    recorder.capture(send, metrics=lambda _: {"output": 5})
    assert (stored.only()["state"], stored.only()["metrics"]) == ("unknown", None)
    assert recorder.report()["totals"]["output"] == 0


def test_nested_calls_share_a_context_and_name_their_parent(recorder, stored):
    with recorder.context() as context:
        recorder.capture(
            lambda: record(recorder, {"output": 3}), metrics=lambda _: {"output": 8}, model="gpt-5"
        )
        record(recorder)
    record(recorder)

    outer, inner, sibling, outside = stored.rows()
    assert [row["context_id"] for row in (outer, inner, sibling)] == [str(context)] * 3
    assert outside["context_id"] != str(context)
    assert stored.column("parent_id") == [None, outer["id"], None, None]
    assert recorder.report()["totals"]["output"] == 11


def test_a_parent_that_adds_its_children_up_is_not_counted_again(recorder, stored):
    def rounds():
        return [record(recorder, {"input": 10, "output": output}) for output in (3, 4)]

    recorder.capture(rounds, metrics=lambda _: {"input": 20, "output": 7}, model="agent")
    totals = recorder.report()["totals"]
    assert stored.column("kind") == ["parent", "call", "call"]
    assert (totals["output"], totals["requests"], totals["unpriced_events"]) == (7, 2, 0)


def test_the_decorator_gives_each_run_its_own_context(recorder, stored):
    @recorder.context()
    def plain():
        record(recorder), record(recorder)

    @recorder.context()
    async def coroutine():
        await recorder.acapture(lambda: asyncio.sleep(0))
        await recorder.acapture(lambda: asyncio.sleep(0))

    @recorder.context()
    def generator():
        yield record(recorder)
        yield record(recorder)

    @recorder.context()
    async def async_generator():
        yield record(recorder)
        yield record(recorder)

    async def consume():
        async for _ in async_generator():
            record(recorder)

    plain(), plain(), asyncio.run(coroutine())
    for _ in generator():
        record(recorder)
    asyncio.run(consume())

    contexts = stored.column("context_id")
    assert [contexts.index(context) for context in contexts] == [0, 0, 2, 2, 4, 4, 6, 7, 6, 9, 10, 11, 10, 13]


def test_many_threads_and_tasks_lose_nothing(recorder, stored):
    async def tasks():
        calls = (
            recorder.acapture(lambda: asyncio.sleep(0), metrics=lambda _: {"output": 1}) for _ in range(200)
        )
        await asyncio.gather(*calls)

    with ThreadPoolExecutor(32) as pool:
        loops = [pool.submit(asyncio.run, tasks()) for _ in range(2)]
        list(pool.map(lambda number: record(recorder, {"output": number}), range(500)))
        [loop.result() for loop in loops]
    totals = recorder.report()["totals"]
    assert (totals["succeeded"], totals["output"]) == (900, 499 * 500 // 2 + 400)
    assert len(set(stored.column("id"))) == 900


def test_cancelled_while_reserving_never_sends(recorder, stored):
    sent = threading.Event()

    async def send():
        sent.set()

    async def cancel():
        with stored.locked(), pytest.raises(TimeoutError):
            await asyncio.wait_for(recorder.acapture(send), 0.1)

    asyncio.run(cancel())
    recorder.close()
    assert not sent.is_set()
    assert stored.column("state") in ([], ["failed"])


def test_cancelled_twice_while_sending_is_still_finalized_as_unknown(recorder, stored):
    async def cancel():
        sending = asyncio.Event()
        task = asyncio.create_task(recorder.acapture(lambda: sending.set() or asyncio.sleep(60)))
        await sending.wait()
        task.cancel()
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    assert [row["state"] for row in stored.settled()] == ["unknown"]


def test_capture_refuses_a_coroutine(recorder):
    with pytest.raises(UsageError, match="acapture"):
        recorder.capture(lambda: asyncio.sleep(0))


def test_coverage_keeps_its_first_time_and_is_in_no_total(location):
    first = Recorder(location).report()
    second = Recorder(location).report()
    assert first["coverage_began"] == second["coverage_began"] is not None
    assert (second["rows"], second["totals"]["events"]) == ([], 0)


def test_closing_does_not_switch_recording_off(recorder, stored):
    recorder.close()
    record(recorder)
    assert stored.only()["state"] == "succeeded"
