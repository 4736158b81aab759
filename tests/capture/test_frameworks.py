"""The real frameworks, against a provider on loopback: rows equal requests."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.capture import replies as r
from tests.capture.conftest import Stored
from tests.capture.provider import REPLY, body, events

APPS = Path(__file__).with_name("framework_apps.py")
METRICS = {"chat": r.GPT, "responses": r.GPT, "messages": r.CLAUDE, "generate_content": r.GEMINI}


# Frameworks check more of a reply than the SDKs do.
def _chat(asked):
    more = {"object": "chat.completion", "created": 1}
    if not asked.get("stream"):
        return body(r.chat(**more))
    more["object"] += ".chunk"
    first = r.chunk(**more)
    first["choices"][0]["delta"]["role"] = "assistant"
    wants_usage = asked.get("stream_options", {}).get("include_usage")
    usage = [r.chunk(choices=[], usage=r.CHAT_USAGE, **more)] if wants_usage else []
    return events(first, r.chunk("stop", **more), *usage, "[DONE]")


def _responses(asked):
    part = {"type": "output_text", "text": REPLY, "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}
    whole = r.response(output=[item], object="response", created_at=1)
    if not asked.get("stream"):
        return body(whole)
    at = {"item_id": "m", "output_index": 0, "content_index": 0}
    begun = {**whole, "status": "in_progress", "usage": None, "output": []}
    steps = (
        {"type": "response.created", "response": begun},
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
        {"type": "response.output_text.delta", "delta": REPLY, "logprobs": [], **at},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    )
    return events(*({**step, "sequence_number": number} for number, step in enumerate(steps)))


def _messages(asked):
    if not asked.get("stream"):
        return body(r.message(stop_reason="end_turn"))
    return events(
        {"type": "message_start", "message": r.message({**r.MESSAGE_USAGE, "output_tokens": 1}, content=[])},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "canary-reply"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 200}},
        {"type": "message_stop"},
    )


def operation_of(request):
    last = request.path.partition("?")[0].rpartition("/")[2]
    return {"completions": "chat", "responses": "responses", "messages": "messages"}.get(
        last, "generate_content"
    )


def answer(request):
    if reply := {"chat": _chat, "responses": _responses, "messages": _messages}.get(operation_of(request)):
        return reply(json.loads(request.body))
    return events(r.content()) if "stream" in request.path else body(r.content())


@pytest.fixture
def run(provider, location, home, tmp_path):
    # Otherwise LiteLLM fetches these when it is imported or first used.
    home.env(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")
    provider.usual = lambda request: plain(answer(request))

    def run(app):
        command = [sys.executable, APPS, app, provider.url]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        assert "No usage" not in done.stderr
        return int(done.stdout.split()[-1])

    return run


def plain(reply):
    """Some frameworks take U+2028 for the end of a line."""
    return reply._replace(parts=[part.replace("\u2028".encode(), b" ") for part in reply.parts])


@pytest.mark.parametrize(
    ("app", "calls"),
    [
        ("langchain", 18),
        ("pydantic_ai", 12),
        ("pydantic_ai_with_one_client", 3),
        ("litellm", 16),
        ("openai_agents", 6),
    ],
)
def test_rows_equal_requests(run, provider, stored, app, calls):
    assert run(app) == len(provider.requests) == calls
    expected = [(name, "succeeded", [METRICS[name]]) for name in map(operation_of, provider.requests)]
    assert [(row["operation"], row["state"], row["metrics"]) for row in stored.rows()] == expected


def test_models_that_share_an_http_client_keep_their_own_recorders(run, stored, tmp_path):
    assert run("langchain_with_two_recorders") == 3
    assert stored.column("model") == ["first"]
    assert Stored(str(tmp_path / "second.db")).column("model") == ["second"]
