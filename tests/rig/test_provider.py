"""The rig's bill is what each provider's own SDK reads from the replies."""

import json
import threading

import anthropic
import openai
import pytest
from google import genai

from rig.provider import Provider
from rig.wire import Step

HI = [{"role": "user", "content": "hi"}]


@pytest.fixture
def provider(home, tmp_path):
    with Provider(0, tmp_path) as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        provider.url = f"http://127.0.0.1:{provider.server_port}"
        yield provider
        provider.shutdown()


def messages(url, streamed):
    with anthropic.Anthropic(base_url=url, api_key="dummy") as client:
        if streamed:
            with client.messages.stream(model="m", max_tokens=9, messages=HI) as stream:
                u = stream.get_final_message().usage
        else:
            u = client.messages.create(model="m", max_tokens=9, messages=HI).usage
    return u.input_tokens, u.cache_read_input_tokens, u.cache_creation_input_tokens, u.output_tokens, 0


def responses(url, streamed):
    with openai.OpenAI(base_url=url, api_key="dummy") as client:
        reply = client.responses.create(model="m", input="hi", stream=streamed)
        u = (list(reply)[-1].response if streamed else reply).usage
    cached = u.input_tokens_details.cached_tokens
    return u.input_tokens - cached, cached, 0, u.output_tokens, u.output_tokens_details.reasoning_tokens


def chat(url, streamed):
    with openai.OpenAI(base_url=url, api_key="dummy") as client:
        reply = client.chat.completions.create(model="m", messages=HI, stream=streamed)
        u = (list(reply)[-1] if streamed else reply).usage
    cached, reasoning = u.prompt_tokens_details.cached_tokens, u.completion_tokens_details.reasoning_tokens
    return u.prompt_tokens - cached, cached, 0, u.completion_tokens, reasoning


def gemini(url, streamed):
    with genai.Client(api_key="dummy", http_options={"base_url": url}) as client:
        ask = client.models.generate_content_stream if streamed else client.models.generate_content
        reply = ask(model="m", contents="hi")
        u = (list(reply)[-1] if streamed else reply).usage_metadata
    cached, thoughts = u.cached_content_token_count, u.thoughts_token_count
    return u.prompt_token_count - cached, cached, 0, u.candidates_token_count + thoughts, thoughts


def test_the_bill_is_what_the_clients_were_told(provider, tmp_path):
    told = [ask(provider.url, s) for ask in (messages, responses, chat, gemini) for s in (False, True)]

    bill = [json.loads(line) for line in (tmp_path / "bill.jsonl").read_text().splitlines()]
    buckets = ("input", "cache_read", "cache_write", "output", "reasoning")
    assert [tuple(line[name] for name in buckets) for line in bill] == told
    assert {line["model"] for line in bill} == {"m"}
    assert provider.tokens == sum(sum(usage[:4]) for usage in told)
    assert len({usage[1] for usage in told}) == 8


def test_a_step_waits_for_a_request_that_fits_it_and_is_used_once(provider):
    provider.steps = [Step("ls", {"path": "."}, when="list", usage={"cache_read": 7})]
    tools = [{"name": "ls", "input_schema": {"type": "object"}}]
    with anthropic.Anthropic(base_url=provider.url, api_key="dummy") as client:
        replies = [
            client.messages.create(
                model="m", max_tokens=9, messages=[{"role": "user", "content": text}], tools=offered
            )
            for text, offered in (("list", []), ("hi", tools), ("list", tools), ("list", tools))
        ]
    assert [reply.stop_reason for reply in replies] == ["end_turn", "end_turn", "tool_use", "end_turn"]
    assert (replies[2].content[-1].input, replies[2].usage.cache_read_input_tokens) == ({"path": "."}, 7)
