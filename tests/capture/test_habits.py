"""Capture as people really write it."""

import asyncio
import copy
import json
import sys
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import httpx2
import pydantic
import pytest

from tests.capture import replies as r
from tests.capture.helpers import record
from tests.capture.provider import body
from tokenbook import Recorder, ReservationError, UsageError


@dataclass
class AsDataclass:
    input: int
    output: int


class AsTuple(NamedTuple):
    input: int
    output: int


class AsModel(pydantic.BaseModel):
    input: int
    output: int


@Integral.register
class Seven:
    """As NumPy's integers are: whole numbers, but not int."""

    def __int__(self):
        return 7


def test_metrics_may_be_any_object_with_the_right_names(recorder, stored):
    for kind in (AsDataclass, AsTuple, AsModel, SimpleNamespace):
        record(recorder, kind(input=7, output=2))
    record(recorder, [None, AsTuple(7, 2)])
    record(recorder, {"input": Seven(), "output": 2})
    record(recorder, {"a": AsDataclass(7, 2)})
    usage = {"input": 7, "output": 2}
    assert stored.column("metrics") == [[usage]] * 6 + [[{"model": "a", **usage}]]


def test_a_providers_own_usage_object_is_named_in_the_warning(recorder, stored, caplog):
    record(recorder, SimpleNamespace(prompt_tokens=7))
    assert stored.only()["state"] == "pending"
    assert "returned SimpleNamespace, which is not tokenbook.Metrics" in caplog.text


def test_tiers_are_taken_as_providers_spell_them(recorder, stored):
    for tier in ("default", "STANDARD", "Batch"):
        record(recorder, {"input": 1, "tier": tier})
    assert stored.column("metrics") == [[{"input": 1}], [{"input": 1}], [{"input": 1, "tier": "batch"}]]


def test_acapture_takes_async_metrics_and_keeps_a_plain_response(recorder, stored):
    async def metrics(response):
        return {"output": len(response)}

    assert asyncio.run(recorder.acapture(lambda: "reply", metrics=metrics)) == "reply"
    assert (stored.only()["state"], stored.only()["metrics"]) == ("succeeded", [{"output": 5}])


@pytest.mark.parametrize(
    ("child", "parent", "model", "dollars", "images"),
    [
        ({"reported_usd": "0.5"}, {"reported_usd": 1}, "pipeline", 1, 0),
        ({"input": 9, "reported_usd": 0.5}, {"estimated_usd": 1}, None, 1, 0),
        ({"reported_usd": "0.5"}, {"reported_usd": 3}, "pipeline", 4, 0),
        ({"images": 1}, {"images": 2}, "painter", 0, 2),
        ({"images": 1}, {"images": 2}, "upscaler", 0, 4),
    ],
)
def test_a_parent_without_tokens_does_not_repeat_its_children(
    recorder, child, parent, model, dollars, images
):
    def send():
        record(recorder, child, "painter")
        record(recorder, child, "painter")

    recorder.capture(send, metrics=lambda _: parent, model=model)
    totals = recorder.report()["totals"]
    assert (Decimal(totals["cost_usd"]), totals["images"]) == (dollars, images)


def test_a_context_reaches_through_another_decorator(recorder, stored):
    def hidden(function):
        return recorder.context(lambda: function())

    @hidden
    async def coroutine():
        record(recorder)
        record(recorder)

    @hidden
    def generator():
        yield record(recorder)
        yield record(recorder)

    @hidden
    async def async_generator():
        yield record(recorder)
        yield record(recorder)

    async def main():
        await coroutine()
        return [*generator(), *[item async for item in async_generator()]]

    assert asyncio.run(main()) == ["reply"] * 4
    contexts = stored.column("context_id")
    assert contexts[::2] == contexts[1::2]
    assert len(set(contexts)) == 3
    with pytest.raises(UsageError, match="anonymous"):
        recorder.context("user-42")


def test_a_redirected_stream_still_has_its_model_and_usage(recorder, stored):
    def gateway(request):
        if request.url.path.startswith("/old"):
            return httpx2.Response(307, headers={"location": "/v1/chat/completions"})
        asked = json.loads(request.read()).get("stream_options")
        usage = 'data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":2}}\n\n' if asked else ""
        return httpx2.Response(
            200, headers={"content-type": "text/event-stream"}, text=f"{usage}data: [DONE]\n\n"
        )

    client = recorder.instrument(
        httpx2.Client(transport=httpx2.MockTransport(gateway), follow_redirects=True)
    )
    reply = client.post("http://127.0.0.1/old/chat/completions", json={"model": "gpt-5", "stream": True})
    assert reply.text == "data: [DONE]\n\n"
    assert stored.column("model") == ["gpt-5", "gpt-5"]
    assert stored.column("metrics") == [None, [{"input": 7, "output": 2}]]


def test_the_public_report_can_be_posted(recorder):
    record(recorder, {"input": 1000, "reported_usd": "0.25"})
    report = recorder.report(public=True)
    posted = json.loads(json.dumps(report, default=str))
    assert (posted["rows"][0]["input"], posted["totals"]["cost_usd"]) == (1000, "0.25")
    assert copy.deepcopy(report) == report
    with pytest.raises(TypeError):
        report["totals"].update(input=0)


def test_a_url_that_went_through_path_makes_no_file(tmp_path, monkeypatch):
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    with pytest.raises(ReservationError, match="or a postgresql:// URL") as refusal:
        Recorder(Path("postgresql://ana:canary@127.0.0.1/usage"))
    assert "canary" not in str(refusal.value)
    assert not list(folder.iterdir())


def test_a_tier_without_a_price_is_named_but_not_in_public(recorder, cli):
    record(recorder, {"input": 1000, "tier": "canary"})
    assert cli.totals("monthly")["unpriced_events"] == cli.totals("calls")["unpriced_events"] == 1
    result = cli.run("monthly")
    assert "canary" in result.out + result.err
    for flags in ([], ["--json"], ["--markdown"]):
        result = cli.run("calls", "--public", *flags)
        assert "canary" not in result.out + result.err


def test_codex_may_be_given_its_model_as_a_setting(recorder, stored):
    recorder.run([sys.executable, "-c", "pass", "-c", 'model="gpt-5"', "-c", "model_x=1"], agent="codex")
    assert stored.only()["model"] == "gpt-5"


@pytest.mark.parametrize(
    ("make", "ask", "answer"),
    [(r.openai_client, r.ask_chat, r.chat()), (r.anthropic_client, r.ask_messages, r.message())],
)
def test_a_copy_with_another_http_client_is_recorded(recorder, stored, provider, make, ask, answer):
    provider.will(body(answer), body(answer))
    shorter = recorder.instrument(make(provider)).with_options(timeout=20)
    ask(shorter.copy(http_client=httpx2.Client()))
    ask(shorter)
    assert stored.column("state") == ["succeeded", "succeeded"]
