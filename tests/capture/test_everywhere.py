"""`instrument_all`, with the real HTTP libraries and SDKs against a provider on loopback."""

import asyncio
import gc
import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import httpx2
import openai
import pytest

from tests.capture import replies as r
from tests.capture.conftest import Stored
from tests.capture.provider import CUT, KEY, Reply, body, event, events
from tests.capture.test_instrument import CHAT, FORMATS, complete, each_format, each_way
from tokenbook import Recorder, ReservationError, UsageError

ASKED = {"model": "gpt-5"}
STREAMED = {**ASKED, "stream": True}


@pytest.fixture
def everywhere(recorder):
    with recorder.instrument_all():
        yield


@pytest.fixture
def gateway(recorder, provider):
    with recorder.instrument_all(hosts=[provider.url]):
        yield provider


def mocked(url, sent=ASKED, reply=None, **options):
    """A request that goes nowhere, so its URL can name any host."""
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=reply or r.chat()))
    with httpx.Client(transport=transport) as client:
        return client.post(url, json=sent, **options)


def with_aiohttp(provider, read, path=CHAT, **options):
    async def main():
        async with aiohttp.ClientSession(provider.url) as session, session.post(path, **options) as response:
            return await read(response)

    return asyncio.run(main())


@each_format
@each_way
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_an_sdk_is_known_at_any_host(recorder, stored, provider, operation, asynchronous, stream):
    make, ask, whole, streamed, expected, name = FORMATS[operation]
    provider.will(events(*streamed, gzip=name == "google") if stream else body(whole, gzip=True))
    made_before = make(provider, asynchronous)
    with recorder.instrument_all():
        assert "canary-reply" in repr(complete(ask, made_before, asynchronous, stream))
    row = stored.only()
    assert (row["provider"], row["state"], row["metrics"]) == (name, "succeeded", [expected])


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://api.openai.com/v1/chat/completions", "openai"),
        ("https://api.z.ai/api/paas/v4/chat/completions", "zai"),
        ("https://acme.openai.azure.com/openai/deployments/d/chat/completions", "azure"),
        ("https://europe-west4-aiplatform.googleapis.com/v1/endpoints/openapi/chat/completions", "google"),
        ("https://bedrock-runtime.us-east-1.amazonaws.com/openai/v1/chat/completions", "aws"),
    ],
)
def test_a_provider_is_known_by_its_host(everywhere, stored, url, name):
    mocked(url)
    assert stored.only()["provider"] == name


@pytest.mark.parametrize(
    "url",
    [
        "https://chat.example.com/v1/messages",
        "https://forms.example.com/responses",
        "https://gmail.googleapis.com/gmail/v1/messages",
        "https://a1.execute-api.us-east-1.amazonaws.com/v1/chat/completions",
        "https://management.azure.com/batches",
        "https://api.openai.com.example.com/v1/chat/completions",
        "https://api.anthropic.com/v1/messages/count_tokens",
        "https://api.openai.com/v1/responses/input_tokens",
        "https://api.openai.com/v1/moderations",
        "https://api.openai.com/v1/fine_tuning/jobs",
        "https://api.openai.com/v1/threads/t/messages",
        "https://generativelanguage.googleapis.com/v1beta/models/m:countTokens",
    ],
)
def test_other_traffic_has_no_row(everywhere, stored, url):
    mocked(url, headers={"x-stainless-package-version": "0.0.1"})
    assert stored.rows() == []


def test_other_traffic_is_untouched_even_without_a_database(recorder, everywhere, stored, provider):
    provider.usual = lambda _: events(*r.CHAT_STREAM)
    sent = json.dumps(STREAMED).encode()
    with stored.locked():
        received = [http.post(provider.url + CHAT, content=sent).content for http in (httpx, httpx2)]
        received.append(with_aiohttp(provider, aiohttp.ClientResponse.read, data=sent))
    assert received == [b"".join(map(event, r.CHAT_STREAM))] * 3
    assert ([request.body for request in provider.requests], stored.rows()) == ([sent] * 3, [])


@pytest.mark.parametrize(
    ("hosts", "rows"),
    [
        (["llm.example.com"], 2),
        (" LLM.example.com", 2),
        (["https://llm.example.com/v1"], 2),
        (["llm.example.com:443"], 1),
        (["example.com", "llm.example.com:4000"], 1),
        (["example.com"], 0),
    ],
)
def test_a_gateway_is_named_by_host_port_or_url(recorder, stored, hosts, rows):
    with recorder.instrument_all(hosts=hosts, provider="xai"):
        mocked("https://llm.example.com" + CHAT)
        mocked("http://llm.example.com:4000" + CHAT)
        mocked("https://api.openai.com" + CHAT)
    assert stored.column("provider") == [*["xai"] * rows, "openai"]


@pytest.mark.parametrize("host", ["", "*.example.com", "a b", "example.com:port", None])
def test_a_host_that_could_never_match_is_refused(recorder, host):
    with pytest.raises(UsageError, match="Each of hosts"):
        recorder.instrument_all(hosts=[host])


def test_undoing_restores_the_libraries_and_the_recorder_before(recorder, stored, tmp_path):
    classes = (httpx.Client, httpx.AsyncClient, httpx2.Client, httpx2.AsyncClient, aiohttp.ClientSession)
    before = [dict(vars(each)) for each in classes]
    url = "https://api.openai.com" + CHAT
    outer = recorder.instrument_all()
    with Recorder(tmp_path / "inner.db").instrument_all():
        mocked(url, {"model": "inner"})
    mocked(url, {"model": "outer"})
    outer.undo()
    outer.undo()
    mocked(url, {"model": "nobody"})

    assert stored.column("model") == ["outer"]
    assert Stored(str(tmp_path / "inner.db")).column("model") == ["inner"]
    assert [dict(vars(each)) for each in classes] == before


def test_a_tracer_that_came_later_survives_undoing(recorder, stored, monkeypatch):
    seen = []
    with recorder.instrument_all():
        ours = httpx.Client._transport_for_url
        monkeypatch.setattr(httpx.Client, "_transport_for_url", lambda *args: seen.append(1) or ours(*args))
    mocked("https://api.openai.com" + CHAT)
    with recorder.instrument_all():
        mocked("https://api.openai.com" + CHAT)
        monkeypatch.undo()
    assert (len(seen), len(stored.rows())) == (2, 1)


@each_format
@each_way
def test_an_instrumented_client_is_recorded_once_by_its_own_recorder(
    everywhere, stored, provider, tmp_path, operation, asynchronous
):
    make, ask, whole, _, expected, _ = FORMATS[operation]
    provider.will(body(whole))
    complete(ask, Recorder(tmp_path / "own.db").instrument(make(provider, asynchronous)), asynchronous)
    assert (Stored(str(tmp_path / "own.db")).only()["metrics"], stored.rows()) == ([expected], [])


def test_httpx_on_top_of_aiohttp_is_recorded_once(everywhere, stored, provider):
    async def ask():
        async with r.openai_client(provider, True, http_client=openai.DefaultAioHttpClient()) as client:
            await asyncio.gather(r.ask_chat(client), r.ask_chat(client))
            await r.ask_chat(client)

    provider.usual = lambda _: body(r.chat())
    asyncio.run(ask())
    assert stored.column("metrics") == [[r.GPT]] * 3


def test_every_thread_is_covered(everywhere, stored, provider):
    provider.usual = lambda _: body(r.chat())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(r.ask_chat, [r.openai_client(provider)] * 12))
    assert stored.column("state") == ["succeeded"] * 12


def test_inference_that_cannot_be_read_has_a_row_and_one_warning(recorder, everywhere, stored, caplog):
    bedrock = "https://bedrock-runtime.us-east-1.amazonaws.com/model"
    for _ in range(2):
        mocked(f"{bedrock}/amazon.nova-pro-v1:0/converse", {})
        mocked(f"{bedrock}/meta.llama3/invoke", {}, {"generation": "Hello"})
        mocked("https://api.openai.com/v1/something/new")
        mocked("https://api.openai.com/v1/traces/ingest", {"data": []})

    kinds = [("converse", "amazon.nova-pro-v1:0"), ("messages", "meta.llama3"), ("other", "gpt-5")]
    assert [(row["operation"], row["model"]) for row in stored.rows()] == kinds * 2
    assert recorder.report()["totals"]["without_usage"] == 6
    assert [record.args for record in caplog.records] == [
        ("aws", "converse"), ("aws", "messages"), ("openai", "other"),
    ]  # fmt: skip


def test_a_method_that_google_adds_to_a_model_has_a_row(everywhere, stored):
    mocked("https://generativelanguage.googleapis.com/v1beta/models/aqa:generateAnswer", {})
    assert (stored.only()["operation"], stored.only()["model"]) == ("generateAnswer", "aqa")


@each_way
def test_googles_interactions_are_known_at_any_host(everywhere, stored, provider, asynchronous):
    def ask(client, **_):
        return client.interactions.create(model="gemini-2.5-flash", input="Hello")

    provider.will(body({"id": "i", "status": "completed", "usage": {"total_output_tokens": 5}}))
    complete(ask, r.google_client(provider, asynchronous), asynchronous)
    assert stored.only()["metrics"] == [{"output": 5}]


def test_a_key_given_as_the_model_is_not_stored(everywhere, stored):
    mocked("https://api.openai.com" + CHAT, {"model": KEY}, headers={"Authorization": f"Bearer {KEY}"})
    assert stored.only()["model"] is None


async def _lines(response):
    return b"".join([line async for line in response.content])


async def _pieces(response):
    return b"".join([piece async for piece in response.content.iter_chunked(5)])


async def _chunks(response):
    return b"".join([chunk async for chunk, _ in response.content.iter_chunks()])


async def _at_the_end(response):
    await response.content.wait_eof()
    return response.content.read_nowait()


@pytest.mark.parametrize("read", [aiohttp.ClientResponse.read, _lines, _pieces, _chunks, _at_the_end])
def test_an_aiohttp_stream_has_the_bytes_it_would_have_had(gateway, stored, read):
    sent = b"".join(map(event, r.CHAT_STREAM))
    gateway.will(Reply([sent[at : at + 7] for at in range(0, len(sent), 7)], "text/event-stream"))

    received = with_aiohttp(gateway, read, json=STREAMED)

    assert received == b"".join(map(event, (r.chunk(), r.chunk("stop"), "[DONE]")))
    assert json.loads(gateway.requests[0].body) == {**STREAMED, "stream_options": {"include_usage": True}}
    assert (stored.only()["state"], stored.only()["metrics"]) == ("succeeded", [r.GPT])


def test_aiohttp_can_leave_a_large_body_compressed(gateway, stored):
    reply = r.chat(padding="x" * 3_000_000)
    gateway.will(body(reply, gzip=True), body(reply))
    packed = with_aiohttp(gateway, aiohttp.ClientResponse.read, json=ASKED, auto_decompress=False)
    assert json.loads(gzip.decompress(packed)) == reply
    assert with_aiohttp(gateway, aiohttp.ClientResponse.json, json=ASKED) == reply
    assert stored.column("metrics") == [[r.GPT]] * 2


def test_an_aiohttp_response_may_have_no_body(gateway, stored):
    gateway.will(Reply([CUT], status=204))
    assert with_aiohttp(gateway, aiohttp.ClientResponse.read, json=ASKED) == b""
    assert stored.only()["state"] == "succeeded"


def test_an_aiohttp_form_names_its_model(gateway, stored):
    gateway.will(body({"usage": {"seconds": 3}}))
    form = aiohttp.FormData({"model": "whisper-1"})
    form.add_field("file", b"sound", filename="a.wav")
    with_aiohttp(gateway, aiohttp.ClientResponse.read, "/v1/audio/transcriptions", data=form)
    assert (stored.only()["model"], stored.only()["metrics"]) == ("whisper-1", [{"milliseconds": 3000}])


def test_each_attempt_of_an_aiohttp_middleware_has_a_row(gateway, stored):
    async def retry(request, handler):
        (await handler(request)).release()
        return await handler(request)

    gateway.will(body({}, status=429), events(*r.CHAT_STREAM))
    assert b"usage" not in with_aiohttp(gateway, _lines, json=STREAMED, middlewares=[retry])
    assert [(row["status"], row["metrics"]) for row in stored.rows()] == [(429, None), (200, [r.GPT])]


def test_a_cut_aiohttp_stream_is_partial(gateway, stored):
    async def read(response):
        await response.content.readline()
        go_on.set()
        await response.read()

    gateway.will(events(r.MESSAGE_STREAM[0], go_on := threading.Event(), CUT))
    with pytest.raises(aiohttp.ClientPayloadError):
        with_aiohttp(gateway, read, "/v1/messages", json=STREAMED)
    assert (stored.only()["state"], stored.only()["metrics"]) == ("partial", [{**r.CLAUDE, "output": 1}])


@pytest.mark.parametrize("released", [True, False])
def test_an_abandoned_aiohttp_stream_is_partial(gateway, stored, released):
    async def main():
        async with aiohttp.ClientSession(gateway.url) as session:
            response = await session.post("/v1/messages", json=STREAMED)
            await response.content.readline()
            if released:
                response.release()

    gateway.will(events(r.MESSAGE_STREAM[0], go_on := threading.Event()))
    asyncio.run(main())
    gc.collect()
    assert [row["state"] for row in stored.settled()] == ["partial"]
    go_on.set()


def test_an_aiohttp_read_that_timed_out_can_go_on(gateway, stored):
    async def read(response):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(response.content.readany(), 0.01)
        go_on.set()
        await response.read()

    gateway.will(events(go_on := threading.Event(), *r.MESSAGE_STREAM))
    with_aiohttp(gateway, read, "/v1/messages", json=STREAMED)
    assert (stored.only()["state"], stored.only()["metrics"]) == ("succeeded", [r.CLAUDE])


def test_aiohttp_sends_nothing_that_cannot_be_recorded(location, stored, provider):
    recorder = Recorder(location)
    recorder.close()
    with open(location, "wb") as file:
        file.write(b"damaged " * 100)
    with recorder.instrument_all(hosts=[provider.url]), pytest.raises(ReservationError):
        with_aiohttp(provider, aiohttp.ClientResponse.read, json=ASKED)
    assert provider.requests == []
