"""What picks the rate of a captured call. The dollars are worked out from the providers' price lists."""

from decimal import Decimal

import httpx2
import pytest

from tests.capture import replies as r
from tests.capture.helpers import answered, record
from tests.capture.provider import event

ANTHROPIC = "https://api.anthropic.com/v1/messages"
FABLE, OPUS = "claude-fable-5", "claude-opus-4-8"  # $10 and $50 a million; $5 and $25.
TOKENS = {"input_tokens": 100_000, "output_tokens": 1000}
each_delivery = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


def cost(recorder):
    totals = recorder.report()["totals"]
    return totals["cost_usd"], totals["unpriced_events"]


def claude(streamed, first, last, blocks, usage, **stop):
    """A stream names the model that was asked first, and a whole reply the one that answered."""
    if not streamed:
        return r.message(usage, model=last, content=blocks, **stop)
    start = r.message({"input_tokens": 100_000, "output_tokens": 1}, model=first, content=[])
    steps = [
        {"type": "message_start", "message": start},
        *({"type": "content_block_start", "content_block": block} for block in blocks),
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]
    headers = {"content-type": "text/event-stream"}
    return httpx2.Response(200, headers=headers, content=b"".join(map(event, steps)))


@each_delivery
@pytest.mark.parametrize(
    ("category", "output", "dollars"), [("cyber", 2000, "1.625"), ("bio", 0, "1.525"), ("cyber", 0, "0.525")]
)
def test_each_billed_attempt_of_a_fallback_has_its_own_models_rates(
    recorder, streamed, category, output, dollars
):
    attempts = [
        {"type": "message", "model": FABLE, "input_tokens": 100_000, "output_tokens": output},
        {"type": "fallback_message", "model": OPUS, **TOKENS},
    ]
    blocks = [{"type": "fallback", "trigger": {"category": category}}, {"type": "text", "text": ""}]
    usage = {**TOKENS, "iterations": attempts}
    answered(recorder, ANTHROPIC, claude(streamed, FABLE, OPUS, blocks, usage, stop_reason="end_turn"))
    assert cost(recorder) == (Decimal(dollars), 0)
    assert recorder.report()["totals"]["requests"] == 1


@each_delivery
@pytest.mark.parametrize(
    ("category", "output", "dollars"),
    [("cyber", 0, "0"), (None, 0, "0"), ("bio", 0, "1"), ("cyber", 1000, "1.05")],
)
def test_a_refusal_costs_only_what_anthropic_bills(recorder, streamed, category, output, dollars):
    usage = {**TOKENS, "output_tokens": output}
    stop = {"stop_reason": "refusal", "stop_details": {"category": category}}
    answered(recorder, ANTHROPIC, claude(streamed, FABLE, FABLE, [], usage, **stop))
    assert cost(recorder) == (Decimal(dollars), 0)


@pytest.mark.parametrize(
    ("host", "model", "dollars"),
    [
        ("api.openai.com", "gpt-5.5", "0.53"),  # $5 and $30 a million.
        ("eu.api.openai.com", "gpt-5.5", "0.583"),
        ("jp.api.openai.com", "gpt-5.5", "0.583"),
        ("eu.api.openai.com", "gpt-5", "0.135"),  # Older than the surcharge.
    ],
)
def test_openais_regions(recorder, host, model, dollars):
    answered(recorder, f"https://{host}/v1/responses", r.response(usage=TOKENS, model=model))
    assert cost(recorder) == (Decimal(dollars), 0)


@pytest.mark.parametrize(
    ("host", "place", "dollars"),
    [
        ("aiplatform.googleapis.com", "global", "0.525"),
        ("us-east5-aiplatform.googleapis.com", "us-east5", "0.5775"),
        ("aiplatform.eu.rep.googleapis.com", "eu", "0.5775"),
    ],
)
def test_vertexs_regions(recorder, host, place, dollars):
    url = f"https://{host}/v1/projects/p/locations/{place}/publishers/anthropic/models/{OPUS}:rawPredict"
    answered(recorder, url, r.message(TOKENS, model=OPUS))
    assert cost(recorder) == (Decimal(dollars), 0)


def test_anthropics_region_costs_the_same_as_tier_and_as_variant(recorder):
    answered(recorder, ANTHROPIC, r.message({**TOKENS, "inference_geo": "us"}, model=OPUS))
    record(recorder, {"input": 100_000, "output": 1000, "variant": "us"}, OPUS, "anthropic")
    assert cost(recorder) == (2 * Decimal("0.5775"), 0)


@pytest.mark.parametrize(
    ("prefix", "dollars"),
    [
        ("global.", "0.525"),
        ("arn:aws:bedrock:us-east-1:123456789012:inference-profile%2Fglobal.", "0.525"),
        ("us.", "0.5775"),
        ("", "0.5775"),
    ],
)
def test_bedrock_is_priced_by_the_id_that_was_asked_for(recorder, prefix, dollars):
    url = f"https://bedrock-runtime.us-east-1.amazonaws.com/model/{prefix}anthropic.claude-opus-4-6-v1/invoke"
    answered(recorder, url, r.message(TOKENS, model="claude-opus-4-6"))
    assert cost(recorder) == (Decimal(dollars), 0)


@pytest.mark.parametrize("polled", [False, True])
@pytest.mark.parametrize(
    ("host", "window", "dollars"),
    [("api", "soonest", "0.54"), ("api", "2h", "0.381"), ("api", "8h", "0.328"), ("eu.api", "8h", "0.3598")],
)
def test_a_background_window_lowers_the_token_rates_alone(recorder, polled, host, window, dollars):
    """$0.53 of tokens, and a search for a cent."""
    done = r.response(usage=TOKENS, model="gpt-5.5", tool_usage={"web_search": {"num_requests": 1}})
    url = f"https://{host}.openai.com/v1/responses"
    first = r.response("queued", None) if polled else done
    answered(recorder, url, first, background=True, background_options={"completion_window": window})
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=done))
    recorder.instrument(httpx2.Client(transport=transport)).get(f"{url}/{done['id']}")
    assert cost(recorder) == (Decimal(dollars), 0)


@pytest.mark.parametrize("more", [{}, {"input_audio": 10}])
def test_a_search_with_no_known_fee_is_unpriced(recorder, more):
    record(recorder, {"input": 1_000_000, "web_searches": 1, **more}, "gpt-3.5-turbo")
    record(recorder, {"input": 1_000_000}, "gpt-3.5-turbo")
    assert cost(recorder) == (Decimal("0.5"), 1)
