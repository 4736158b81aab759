"""The real SDKs, against a provider on loopback."""

import asyncio
import gc
import json
import threading

import aiohttp
import anthropic
import httpx
import httpx2
import openai
import pytest

from tests.capture import replies as r
from tests.capture.helpers import on_both
from tests.capture.provider import CUT, KEY, REPLY, Reply, body, event, events
from tokenbook import Recorder, ReservationError, UsageError

FORMATS = {
    "chat": (r.openai_client, r.ask_chat, r.chat(), r.CHAT_STREAM, r.GPT, "openai"),
    "responses": (r.openai_client, r.ask_responses, r.response(), r.RESPONSE_STREAM, r.GPT, "openai"),
    "messages": (r.anthropic_client, r.ask_messages, r.message(), r.MESSAGE_STREAM, r.CLAUDE, "anthropic"),
    "generate_content": (r.google_client, r.ask_gemini, r.content(), r.CONTENT_STREAM, r.GEMINI, "google"),
}
each_format = pytest.mark.parametrize("operation", FORMATS)
each_way = pytest.mark.parametrize("asynchronous", [False, True], ids=["sync", "async"])
CHAT = "/v1/chat/completions"


def complete(ask, client, asynchronous, stream=False):
    async def awaited():
        result = await ask(client, stream=stream)
        return [item async for item in result] if stream else result

    if asynchronous:
        return asyncio.run(awaited())
    return list(ask(client, stream=True)) if stream else ask(client)


@each_format
@each_way
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_one_row_holds_the_usage_of_one_request(recorder, stored, provider, operation, asynchronous, stream):
    make, ask, whole, streamed, expected, name = FORMATS[operation]
    end = "\r\n" if name == "google" else "\n"
    provider.will(
        events(*streamed, end=end, gzip=asynchronous) if stream else body(whole, gzip=not asynchronous)
    )

    result = complete(ask, recorder.instrument(make(provider, asynchronous)), asynchronous, stream)

    assert "canary-reply" in repr(result)
    row = stored.only()
    assert (row["provider"], row["operation"], row["state"], row["status"]) == (
        name,
        operation,
        "succeeded",
        200,
    )
    assert row["metrics"] == [expected]


@each_way
@pytest.mark.parametrize("operation", ["chat", "messages", "generate_content"])
def test_a_refusal_arrives_as_itself_and_is_not_retried(
    location, provider, operation, asynchronous, monkeypatch
):
    make, ask, *_ = FORMATS[operation]
    recorder = Recorder(location)
    client = recorder.instrument(make(provider, asynchronous))
    recorder.close()
    with open(location, "wb") as file:
        file.write(b"damaged " * 100)
    attempts, new_call = [], recorder._core.new_call
    monkeypatch.setattr(recorder._core, "new_call", lambda *labels: attempts.append(1) or new_call(*labels))

    with pytest.raises(ReservationError):
        complete(ask, client, asynchronous)
    assert (len(attempts), provider.requests) == (1, [])


@on_both
def test_each_retry_of_the_sdk_has_its_own_row(recorder, stored, provider):
    provider.will(body({}, status=429), body({}, status=500), events(*r.CHAT_STREAM))
    assert len(list(r.ask_chat(recorder.instrument(r.openai_client(provider)), stream=True))) == 2
    assert [(row["state"], row["status"]) for row in stored.rows()] == [
        ("failed", 429), ("failed", 500), ("succeeded", 200),
    ]  # fmt: skip


def test_each_tool_round_has_a_row_and_the_parent_repeats_none(recorder, stored, provider):
    def weather() -> str:
        return "rain"

    provider.will(body(r.content(part={"functionCall": {"name": "weather", "args": {}}})), body(r.content()))
    client = recorder.instrument(r.google_client(provider))
    recorder.capture(
        lambda: r.ask_gemini(client, config={"tools": [weather]}),
        metrics=lambda reply: {"output": reply.usage_metadata.candidates_token_count},
        model="gemini-2.5-flash",
    )
    parent = stored.rows()[0]["id"]
    assert stored.column("parent_id") == [None, parent, parent]
    assert recorder.report()["totals"]["output"] == 400


@pytest.mark.parametrize("http", [httpx, httpx2])
@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_chat_stream_has_the_bytes_it_would_have_had(recorder, stored, provider, http, size, end):
    sent = b"".join(event(each, end) for each in r.CHAT_STREAM)
    provider.will(Reply([sent[at : at + size] for at in range(0, len(sent), size)], "text/event-stream"))
    asked = {"model": "gpt-5", "stream": True, "temperature": 0.1, "stream_options": {"other": 1}}
    with recorder.instrument(http.Client(base_url=provider.url)) as client:
        received = client.post(CHAT, json=asked).content

    assert received == b"".join(event(each, end) for each in (r.chunk(), r.chunk("stop"), "[DONE]"))
    assert json.loads(provider.requests[0].body) == {
        **asked,
        "stream_options": {"other": 1, "include_usage": True},
    }
    assert stored.only()["metrics"] == [r.GPT]


def test_a_caller_who_asks_for_the_usage_chunk_gets_it(recorder, stored, provider):
    provider.will(events(*r.CHAT_STREAM))
    client = recorder.instrument(r.openai_client(provider))
    *_, last = r.ask_chat(client, stream=True, stream_options={"include_usage": True})
    assert (last.usage.prompt_tokens, stored.only()["metrics"]) == (1000, [r.GPT])


def test_requests_can_be_left_untouched(recorder, provider):
    provider.will(events(r.chunk("stop"), "[DONE]"))
    list(r.ask_chat(recorder.instrument(r.openai_client(provider), stream_usage=False), stream=True))
    assert b"stream_options" not in provider.requests[0].body


def test_counters_repeated_on_every_chunk_are_not_added(recorder, stored, provider):
    provider.will(events(r.chunk(usage=r.CHAT_USAGE), r.chunk("stop", usage=r.CHAT_USAGE), "[DONE]"))
    assert len(list(r.ask_chat(recorder.instrument(r.openai_client(provider)), stream=True))) == 2
    assert stored.only()["metrics"] == [r.GPT]


def test_a_chunk_arrives_before_the_next_is_sent(recorder, stored, provider):
    go_on = threading.Event()
    provider.will(events(r.CHAT_STREAM[0], go_on, *r.CHAT_STREAM[1:]))
    stream = r.ask_chat(recorder.instrument(r.openai_client(provider, timeout=20)), stream=True)
    assert next(stream).choices[0].delta.content == REPLY
    assert stored.only()["state"] == "pending"
    go_on.set()
    assert len(list(stream)) == 1


@on_both
def test_a_cut_stream_is_kept_as_partial(recorder, stored, provider):
    provider.will(events(*r.MESSAGE_STREAM[:2], CUT))
    with pytest.raises((httpx2.RemoteProtocolError, anthropic.APIConnectionError)):
        list(r.ask_messages(recorder.instrument(r.anthropic_client(provider)), stream=True))
    assert (stored.only()["state"], stored.only()["metrics"]) == ("partial", [{**r.CLAUDE, "output": 120}])


@each_format
def test_a_stream_that_ends_early_but_cleanly_is_partial(recorder, stored, provider, operation):
    make, ask, _, streamed, *_ = FORMATS[operation]
    provider.will(events(streamed[0]))
    list(ask(recorder.instrument(make(provider)), stream=True))
    assert stored.only()["state"] == "partial"


def test_an_error_event_fails_the_call_and_keeps_its_usage(recorder, stored, provider):
    provider.will(events(r.MESSAGE_STREAM[0], {"type": "error", "error": {"type": "overloaded_error"}}))
    with pytest.raises(anthropic.APIStatusError):
        list(r.ask_messages(recorder.instrument(r.anthropic_client(provider)), stream=True))
    assert (stored.only()["state"], stored.only()["metrics"][0]["input"]) == ("failed", 400)


@pytest.mark.parametrize("read", [0, 1])
def test_an_abandoned_stream_is_kept_as_partial(recorder, stored, provider, read):
    provider.will(events(r.MESSAGE_STREAM[0], go_on := threading.Event()))
    client = recorder.instrument(r.anthropic_client(provider))
    stream = r.ask_messages(client, stream=True)
    if read:
        next(stream)
    del stream
    gc.collect()
    assert [row["state"] for row in stored.settled()] == ["partial"]
    go_on.set()


@pytest.mark.parametrize(("held", "state"), [("headers", "unknown"), ("body", "partial")])
def test_a_cancelled_request_is_finalized(recorder, stored, provider, held, state):
    go_on = threading.Event()
    provider.will(events(r.MESSAGE_STREAM[0], go_on, hold=go_on if held == "headers" else None))
    client = recorder.instrument(r.anthropic_client(provider, True))
    seen = []

    async def read():
        async for item in await r.ask_messages(client, stream=True):
            seen.append(item)

    async def cancel():
        task = asyncio.create_task(read())
        while not (provider.requests if held == "headers" else seen):
            await asyncio.sleep(0.005)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    go_on.set()
    assert stored.only()["state"] == state


def test_an_async_stream_ends_only_once_its_row_is_final(recorder, stored, provider):
    provider.will(events(*r.CHAT_STREAM))
    client = recorder.instrument(r.openai_client(provider, True))

    async def read():
        stream = await r.ask_chat(client, stream=True)
        lock = stored.locked()
        lock.__enter__()
        asyncio.get_running_loop().call_later(1, lock.__exit__, None, None, None)
        assert len([chunk async for chunk in stream]) == 2
        assert stored.only()["state"] == "succeeded"

    asyncio.run(read())


def test_instrumenting_twice_records_once(recorder, location, stored, provider):
    provider.will(body(r.chat()), body(r.chat()))
    client = r.openai_client(provider, http_client=recorder.instrument(httpx2.Client()))
    assert Recorder(location).instrument(recorder.instrument(client)) is client
    r.ask_chat(client)
    r.ask_chat(client.with_options(timeout=9))
    assert stored.column("state") == ["succeeded"] * 2


def test_a_copy_of_an_anthropic_client_is_covered(recorder, stored, provider):
    provider.will(body(r.message()))
    r.ask_messages(recorder.instrument(r.anthropic_client(provider)).with_options(timeout=9))
    assert stored.only()["metrics"] == [r.CLAUDE]


def test_the_proxy_is_still_used(recorder, stored, provider, home):
    home.env(HTTP_PROXY=provider.url)
    provider.will(body(r.chat()))
    r.ask_chat(recorder.instrument(r.openai_client(provider)))
    assert provider.requests[0].path == provider.url + CHAT  # Only a proxy is given the whole URL.
    assert stored.only()["metrics"] == [r.GPT]


@pytest.mark.parametrize("make", [httpx.AsyncClient, openai.DefaultAioHttpClient])
def test_other_async_stacks_under_openai_are_covered(recorder, stored, provider, make):
    async def ask():
        async with recorder.instrument(r.openai_client(provider, True, http_client=make())) as client:
            await r.ask_chat(client)

    provider.will(body(r.chat(), gzip=True))
    asyncio.run(ask())
    assert stored.only()["metrics"] == [r.GPT]


def test_a_google_client_is_covered_in_every_event_loop_even_one_it_has_used(recorder, stored, provider):
    provider.usual = lambda _: body(r.content())
    client = r.google_client(provider, True)

    async def ask():
        await r.ask_gemini(client)
        await r.ask_gemini(recorder.instrument(recorder.instrument(client)))

    asyncio.run(ask())
    asyncio.run(ask())
    assert stored.column("metrics") == [[r.GEMINI]] * 3


def test_azure_names_the_deployment(recorder, stored, provider):
    provider.will(body(r.chat()))
    r.ask_chat(
        recorder.instrument(openai.AzureOpenAI(api_key=KEY, api_version="1", azure_endpoint=provider.url))
    )
    assert (stored.only()["model"], stored.only()["metrics"]) == ("gpt-5", [r.GPT])


def test_what_cannot_be_covered_is_refused(recorder, provider):
    async def with_aiohttp():
        async with aiohttp.ClientSession() as session:
            for client in (session, r.google_client(provider, aiohttp_client=session)):
                with pytest.raises(UsageError, match="Cannot instrument"):
                    recorder.instrument(client)

    asyncio.run(with_aiohttp())
    own_way = type("OwnWay", (httpx2.Client,), {"send": lambda *_, **__: None})()
    for client in (object(), own_way, openai, openai.OpenAI, r.openai_client(provider).chat):
        with pytest.raises(UsageError, match=r"recorder\.capture"):
            recorder.instrument(client)
