"""Endpoints beyond plain text, and what each costs."""

import base64
import json
from decimal import Decimal

import httpx2
import pytest
from google import genai
from google.genai import types
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.capture import replies as r
from tests.capture.helpers import answered, on_both
from tests.capture.provider import KEY, PROMPT, Reply, body, events
from tokenbook import Recorder
from tokenbook.capture.labels import Labels
from tokenbook.capture.metrics import clean
from tokenbook.capture.providers import anthropic, google, jobs, openai
from tokenbook.capture.providers.reader import Asked

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # Legacy completions and translations.


@pytest.fixture
def client(recorder, provider):
    return recorder.instrument(r.openai_client(provider))


@pytest.fixture
def gemini(recorder, provider):
    return recorder.instrument(r.google_client(provider))


def costs(recorder):
    return [(row["model"], row["cost_usd"], row["unpriced_events"]) for row in recorder.report()["rows"]]


def test_embeddings_and_legacy_completions(client, stored, provider):
    provider.will(
        body({"data": [{"embedding": [0.5], "index": 0}], "usage": {"prompt_tokens": 8, "total_tokens": 8}}),
        events({"choices": [{"text": "a", "finish_reason": "stop"}]}, r.CHAT_STREAM[2], "[DONE]"),
    )
    client.embeddings.create(model="text-embedding-3-small", input=PROMPT)
    assert (
        len(list(client.completions.create(model="gpt-3.5-turbo-instruct", prompt=PROMPT, stream=True))) == 1
    )
    assert stored.column("operation") == ["embeddings", "completions"]
    assert stored.column("metrics") == [[{"input": 8}], [r.GPT]]


def test_audio_is_priced_by_the_second_and_the_character(client, recorder, provider):
    provider.will(
        body({"text": "hi", "usage": {"type": "duration", "seconds": 90}}),
        Reply([b"\xff\x00"], "audio/mpeg"),
        Reply([b"hi"], "text/plain"),
    )
    client.audio.transcriptions.create(model="whisper-1", file=("a.wav", b"RIFF"))
    assert client.audio.speech.create(model="tts-1", voice="alloy", input="é" * 200).content == b"\xff\x00"
    client.audio.translations.create(model="whisper-1", file=("a.wav", b"RIFF"), response_format="text")
    # $0.006 a minute, and $15 for a million characters. The text reply gave no usage.
    assert costs(recorder) == [
        ("whisper-1", Decimal("0.009"), 0),
        ("tts-1", Decimal("0.003"), 0),
        ("whisper-1", 0, 1),
    ]


def test_images_are_priced_by_their_own_tokens_or_by_the_piece(client, gemini, recorder, provider):
    usage = {"input_tokens": 300, "output_tokens": 1000, "input_tokens_details": {"image_tokens": 200}}
    pictured = {
        "candidatesTokenCount": 1120,
        "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 1120}],
    }
    provider.will(
        body({"data": [{"b64_json": "AA=="}], "usage": usage}),
        body({"data": [{"url": "u"}] * 3}),
        body({"data": [{"url": "u"}]}),
        body(r.content(pictured, model="gemini-3-pro-image-preview")),
    )
    client.images.edit(model="gpt-image-1", prompt=PROMPT, image=("a.png", b"PNG"))
    client.images.generate(model="grok-imagine-image", prompt=PROMPT, n=3)
    client.images.generate(model="new-painter", prompt=PROMPT)
    r.ask_gemini(gemini)
    predictions = [{"bytesBase64Encoded": "AA=="}, {"raiFilteredReason": "no"}]
    answered(
        recorder, "http://127.0.0.1/v1/models/imagen-4.0-generate-001:predict", {"predictions": predictions}
    )
    assert costs(recorder) == [
        ("gemini-3-pro-image-preview", Decimal("0.1344"), 0),
        ("grok-imagine-image", Decimal("0.06"), 0),
        ("gpt-image-1", Decimal("0.0425"), 0),  # 100 at $5, 200 at $10 and 1,000 at $40 a million.
        ("imagen-4.0-generate-001", Decimal("0.04"), 0),
        ("new-painter", 0, 1),
    ]


def test_xai_reports_its_cost_and_counts_reasoning_apart(recorder, stored):
    usage = {**r.CHAT_USAGE, "completion_tokens": 150, "cost_in_usd_ticks": 12_345_678_901}
    answered(recorder, "https://api.x.ai/v1/chat/completions", r.chat(usage, model="grok-4"))
    assert stored.only()["provider"] == "xai"
    assert stored.only()["metrics"] == [{**r.GPT, "model": "grok-4", "reported_usd": "1.2345678901"}]


@pytest.mark.parametrize(
    ("cost", "reported", "estimated"),
    [
        ({"cost": 0.1}, "0.1", "0"),
        ({"cost": 0}, "0", "0"),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, "0.21", "0"),
        ({"cost": 0.01, "is_byok": True}, "0", "0.002575"),  # 400 at $1.25, 600 at $0.125, 200 at $10.
    ],
)
def test_openrouter_reports_its_cost(recorder, cost, reported, estimated):
    reply = r.chat({**r.CHAT_USAGE, **cost}, model="openai/gpt-5")
    assert answered(recorder, "https://openrouter.ai/api/v1/chat/completions", reply).json() == reply
    totals = recorder.report()["totals"]
    assert (totals["reported_usd"], totals["estimated_usd"]) == (Decimal(reported), Decimal(estimated))


def test_compaction_and_searches_are_charged_on_top(recorder, stored):
    usage = {
        "input_tokens": 1000,
        "output_tokens": 0,
        "server_tool_use": {"web_search_requests": 2},
        "iterations": [
            {"type": "compaction", "input_tokens": 199_500},
            {"type": "message", "input_tokens": 1000},
        ],
    }
    answered(recorder, "http://127.0.0.1/v1/messages", r.message(usage, model="claude-sonnet-4-5"))
    totals = recorder.report()["totals"]
    # Neither prompt is long by itself: 200,500 tokens at $3 a million, and two searches at a cent.
    assert (totals["events"], totals["input"], totals["cost_usd"]) == (1, 200_500, Decimal("0.6215"))


def test_a_twelve_hour_cache_write_costs_double(recorder):
    details = {"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 1000}}
    usage = {"input_tokens": 1000, "input_tokens_details": details}
    answered(recorder, "http://127.0.0.1/v1/responses", r.response(usage=usage, model="gpt-6.3-astra"))
    assert costs(recorder) == [("gpt-6.3-astra", Decimal("0.02"), 0)]


def test_bedrock_frames_are_read(recorder, stored):
    def frame(value):
        payload = json.dumps({"bytes": base64.b64encode(json.dumps(value).encode()).decode()}).encode()
        return (len(payload) + 19).to_bytes(4) + (3).to_bytes(4) + b"CRC!" + b"hdr" + payload + b"CRC!"

    headers = {"content-type": "application/vnd.amazon.eventstream"}
    reply = httpx2.Response(200, headers=headers, content=b"".join(map(frame, r.MESSAGE_STREAM)))
    answered(recorder, "http://127.0.0.1/model/anthropic.claude-opus-5-5/invoke-with-response-stream", reply)
    assert (stored.only()["state"], stored.only()["metrics"]) == ("succeeded", [r.CLAUDE])


def test_interactions(gemini, stored, provider):
    usage = {
        "total_input_tokens": 1000,
        "total_cached_tokens": 600,
        "total_output_tokens": 150,
        "total_thought_tokens": 50,
    }
    whole = {"id": "i", "status": "completed", "model": "gemini-2.5-flash", "usage": usage}
    provider.will(body(whole), events({"event_type": "interaction.completed", "interaction": whole}))
    gemini.interactions.create(model="gemini-2.5-flash", input=PROMPT)
    list(gemini.interactions.create(model="gemini-2.5-flash", input=PROMPT, stream=True))
    assert [(row["state"], row["metrics"]) for row in stored.rows()] == [("succeeded", [r.GEMINI])] * 2


def test_catalogs_counts_and_downloads_add_no_row(client, gemini, recorder, stored, provider):
    provider.usual = lambda _: body({"data": [], "input_tokens": 1, "totalTokens": 1, **r.response()})
    client.models.list()
    client.responses.input_tokens.count(model="gpt-5", input=PROMPT)
    client.responses.retrieve("resp_other")
    client.files.content("file-1")
    gemini.models.count_tokens(model="gemini-2.5-flash", contents=PROMPT)
    recorder.instrument(r.anthropic_client(provider)).messages.count_tokens(model="m", messages=r.MESSAGES)
    assert (len(provider.requests), stored.rows()) == (6, [])


@on_both
def test_a_background_job_has_one_row_which_its_last_poll_finalizes_once(client, location, stored, provider):
    waiting = body(r.response("in_progress", None))
    provider.will(waiting, waiting, body(r.response()), body(r.response()))
    job = r.ask_responses(client, background=True)
    client.responses.retrieve(job.id)
    assert stored.only()["state"] == "pending"

    later = Recorder(location)
    for _ in range(2):
        later.instrument(r.openai_client(provider)).responses.retrieve(job.id)
    assert (stored.only()["state"], stored.only()["metrics"]) == ("succeeded", [r.GPT])
    assert later.report()["totals"]["output"] == 200


@on_both
@pytest.mark.parametrize(("seconds", "expected"), [(8, (Decimal("0.96"), 0)), (None, (0, 1))])
def test_a_veo_job_is_priced_by_the_videos_that_it_made(recorder, stored, provider, seconds, expected):
    vertex = genai.Client(vertexai=True, api_key=KEY, http_options={"base_url": provider.url})
    gemini, model = recorder.instrument(vertex), "veo-3.1-fast-generate-001"
    name = {"name": f"projects/p/locations/l/publishers/google/models/{model}/operations/abc"}
    done = {**name, "done": True, "response": {"videos": [{"gcsUri": "u"}], "raiMediaFilteredCount": 1}}
    provider.will(body(name), body(name), body(done), body(done))
    config = types.GenerateVideosConfig(duration_seconds=seconds, number_of_videos=2, resolution="1080p")
    job = gemini.models.generate_videos(model=model, source={"prompt": PROMPT}, config=config)
    states = []
    for _ in range(3):
        gemini.operations.get(job)
        states.append(stored.only()["state"])
    assert states == ["pending", "succeeded", "succeeded"]
    assert costs(recorder) == [(model, *expected)]


@pytest.mark.parametrize(
    ("path", "asked", "submitted", "poll", "done", "cost"),
    [
        (
            "/v1beta/models/veo-3.1-generate-preview:predictLongRunning",
            {"parameters": {"durationSeconds": 4}},
            {"name": "models/veo/operations/j"}, "/v1beta/models/veo/operations/j",
            {"done": True, "response": {"generateVideoResponse": {"generatedSamples": [{}, {}]}}}, "3.2",
        ),
        (
            "/v1/videos/generations", {"model": "grok-imagine-video"}, {"request_id": "j"}, "/v1/videos/j",
            {"status": "done", "video": {"duration": 6}, "usage": {"cost_in_usd_ticks": 5 * 10**9}}, "0.5",
        ),
        (
            "/v1/chat/completions", {"deferred": True}, {"request_id": "j"}, "/v1/chat/deferred-completion/j",
            r.chat({"cost_in_usd_ticks": 10**9}), "0.1",
        ),
    ],
)  # fmt: skip
def test_other_jobs(recorder, stored, provider, path, asked, submitted, poll, done, cost):
    provider.will(body(submitted), body(done))
    with recorder.instrument(httpx2.Client(base_url=provider.url)) as client:
        client.post(path, json=asked)
        client.get(poll)
    assert (stored.only()["state"], recorder.report()["totals"]["cost_usd"]) == ("succeeded", Decimal(cost))


def test_an_anthropic_batch_ends_without_usage(recorder, stored, provider):
    batch = {"id": "b", "type": "message_batch", "processing_status": "in_progress"}
    provider.will(
        body(batch), body({**batch, "processing_status": "ended", "request_counts": {"succeeded": 2}})
    )
    batches = recorder.instrument(r.anthropic_client(provider)).messages.batches
    batches.create(requests=[])
    assert stored.only()["state"] == "pending"
    batches.retrieve("b")
    totals = recorder.report()["totals"]
    assert (totals["succeeded"], totals["requests"], totals["unpriced_events"]) == (1, 2, 1)


def test_a_batch_is_priced_at_the_batch_rate_and_never_as_one_long_prompt(client, recorder, provider):
    usage = {"input_tokens": 1_000_000, "output_tokens": 0}
    done = {
        "id": "b",
        "status": "completed",
        "model": "gpt-5.5",
        "usage": usage,
        "request_counts": {"completed": 40},
    }
    provider.will(body({"id": "b", "status": "validating"}), body(done))
    client.batches.create(input_file_id="f", endpoint="/v1/responses", completion_window="24h")
    client.batches.retrieve("b")
    assert costs(recorder) == [("gpt-5.5", Decimal("2.5"), 0)]
    assert recorder.report()["totals"]["requests"] == 40


@pytest.mark.parametrize(
    "content", [b"<html>", b'{"usage": []}', b"[" * 100_000, b'{"usage": {"cost": 1e999999}}'], ids=len
)
def test_an_unreadable_body_reaches_the_caller_and_leaves_usage_absent(recorder, stored, content):
    reply = httpx2.Response(200, content=content)
    assert answered(recorder, "http://127.0.0.1/v1/chat/completions", reply).content == content
    assert (stored.only()["state"], stored.only()["metrics"]) == ("succeeded", None)


NAMES = st.sampled_from([
    *r.CHAT_USAGE, *r.RESPONSE_USAGE, *r.MESSAGE_USAGE, *r.GEMINI_USAGE, "cost", "cost_in_usd_ticks",
    "is_byok", "seconds", "iterations", "type", "cached_tokens", "promptTokensDetails", "modality",
    "total_input_tokens",
])  # fmt: skip
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(NAMES, VALUES, max_size=6))
def test_any_usage_object_gives_only_valid_counters(usage):
    for kind in (openai.Chat, openai.Images, anthropic.Messages, google.Content, jobs.Job):
        reader = kind(Asked(), "xai")
        reader.feed(json.dumps({"usage": usage, "usageMetadata": usage}).encode())
        for entry in clean(reader.metrics(), Labels()):
            assert all(type(value) is str or (type(value) is int and value >= 0) for value in entry.values())
