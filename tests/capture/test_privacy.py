from pathlib import Path

import pytest

from tests.capture import replies as r
from tests.capture.helpers import on_both, record
from tests.capture.provider import KEY, body, events
from tokenbook import Recorder
from tokenbook.capture.labels import Labels


@on_both
def test_canaries_appear_nowhere_in_the_stored_bytes(location, stored, provider, request):
    recorder = Recorder(location, secrets=["canary-mine"])
    provider.will(
        body(r.chat(model=KEY, service_tier="https://canary.example")),
        events(*r.MESSAGE_STREAM),
        body(r.content()),
        body(r.response("queued", None)),
        body({"error": {"message": "canary"}}, status=400),
    )
    client = recorder.instrument(r.openai_client(provider))
    r.ask_chat(client, user="canary-user", extra_query={"key": KEY})
    list(r.ask_messages(recorder.instrument(r.anthropic_client(provider)), stream=True))
    r.ask_gemini(recorder.instrument(r.google_client(provider)))
    r.ask_responses(client, background=True)
    with pytest.raises(Exception, match="canary"):
        r.ask_chat(client)
    metrics = {"model": "sk-canary123", "variant": "x-canary-mine", "output": 1, "text": "canary"}
    record(recorder, metrics, "https://canary.example/v1", "Bearer canary", "canary@example.com")
    record(recorder, model="visible-marker")

    assert len(stored.rows()) == 7
    if stored.is_postgres:
        with stored.connect() as connection:
            connection.execute("CHECKPOINT")
            (number,) = connection.execute(
                "SELECT oid FROM pg_database WHERE datname = current_database()"
            ).fetchone()
        data = request.getfixturevalue("postgres").data
        files = [*(data / "base" / str(number)).iterdir(), *(data / "pg_wal").glob("0*")]
    else:
        files = Path(location).parent.iterdir()
    everything = b"".join(file.read_bytes() for file in files)
    assert b"visible-marker" in everything
    assert b"canary" not in everything
    assert b"127.0.0.1" not in everything


@pytest.mark.parametrize(
    "label",
    [
        "gpt-5.5", "meta-llama/Llama-3.3-70B-Instruct-Turbo", "us.anthropic.claude-opus-4-6-v1:0",
        "claude-opus-4-5@20251101", "claude-opus-5-5[1m]", "ft:gpt-4o-2024-08-06:acme::9aBcD123",
        "x-ai/grok-4",
        "@cf/meta/llama-3-8b", "summarize ticket", "task-router", "risk-check", "xai-proxy", "résumé",
    ],
)  # fmt: skip
def test_real_names_are_kept(label):
    assert Labels().screen(label) == label


@pytest.mark.parametrize(
    "label",
    [
        "http://x", "api.example.com/v1", "sk-ant-api03-abc", "key sk-proj-abcdef", "xai-" + "aB3" * 8,
        "AIzaSy" + "a-" * 15, "AKIA" + "A" * 16, "ghp_" + "a" * 20, "eyJhbGciOiJIUzI1NiJ9.e30.x", "f" * 32,
        "token=abc", "me@example.com", "user:hunter2@host", "a\nb", "a\x00", "\ud800", "a " * 100, "", 7,
        "my-HUNTER-model",
    ],
    ids=ascii,
)  # fmt: skip
def test_urls_credentials_and_given_secrets_are_dropped(label):
    assert Labels(["hunter", "", None]).screen(label) is None
