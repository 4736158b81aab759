"""One request in each wire format, as SDK calls and as the provider's answers."""

import anthropic
import openai
from google import genai

from tests.capture.provider import KEY, PROMPT, REPLY

MESSAGES = [{"role": "user", "content": PROMPT}]

CHAT_USAGE = {
    "prompt_tokens": 1000, "completion_tokens": 200, "total_tokens": 1200,
    "prompt_tokens_details": {"cached_tokens": 600}, "completion_tokens_details": {"reasoning_tokens": 50},
}  # fmt: skip
RESPONSE_USAGE = {
    "input_tokens": 1000, "output_tokens": 200, "total_tokens": 1200,
    "input_tokens_details": {"cached_tokens": 600}, "output_tokens_details": {"reasoning_tokens": 50},
}  # fmt: skip
COUNTED = {"input": 400, "cache_read": 600, "output": 200, "reasoning": 50}
GPT = {"model": "gpt-5-2025-08-07", **COUNTED}


def chat(usage=CHAT_USAGE, **more):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": REPLY}}
    return {"id": "c", "model": GPT["model"], "choices": [choice], "usage": usage, **more}


def chunk(finish=None, **more):
    choice = {"index": 0, "delta": {"content": REPLY}, "finish_reason": finish}
    return {"id": "c", "model": GPT["model"], "choices": [choice], **more}


CHAT_STREAM = (chunk(usage=None), chunk("stop", usage=None), chunk(choices=[], usage=CHAT_USAGE), "[DONE]")


def response(status="completed", usage=RESPONSE_USAGE, **more):
    output = [
        {
            "type": "message",
            "id": "m",
            "role": "assistant",
            "content": [{"type": "output_text", "text": REPLY}],
        }
    ]
    return {
        "id": "resp_canary",
        "model": GPT["model"],
        "status": status,
        "output": output,
        "usage": usage,
        **more,
    }


RESPONSE_STREAM = (
    {"type": "response.created", "response": response("in_progress", None)},
    {"type": "response.output_text.delta", "delta": REPLY},
    {"type": "response.completed", "response": response()},
)

MESSAGE_USAGE = {
    "input_tokens": 400, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 70,
    "cache_creation": {"ephemeral_5m_input_tokens": 40, "ephemeral_1h_input_tokens": 30},
    "output_tokens": 200, "service_tier": "standard",
}  # fmt: skip
CLAUDE = {
    "model": "claude-opus-5-5", "input": 400, "cache_read": 600, "cache_write": 70, "cache_write_1h": 30,
    "output": 200,
}  # fmt: skip


def message(usage=MESSAGE_USAGE, **more):
    content = [{"type": "text", "text": REPLY}]
    return {"type": "message", "id": "m", "role": "assistant", "model": CLAUDE["model"], "content": content,
            "usage": usage, **more}  # fmt: skip


MESSAGE_STREAM = (
    {"type": "message_start", "message": message({**MESSAGE_USAGE, "output_tokens": 1})},
    {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 120, "input_tokens": None}},
    {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 200, "input_tokens": 400}},
    {"type": "message_stop"},
)

GEMINI_USAGE = {
    "promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 150,
    "thoughtsTokenCount": 50, "totalTokenCount": 1200,
}  # fmt: skip
GEMINI = {"model": "gemini-2.5-flash", **COUNTED}


def content(usage=GEMINI_USAGE, finish="STOP", part=None, model=GEMINI["model"]):
    candidate = {"content": {"role": "model", "parts": [part or {"text": REPLY}]}, "finishReason": finish}
    return {"modelVersion": model, "candidates": [candidate], "usageMetadata": usage}


CONTENT_STREAM = (
    content({**GEMINI_USAGE, "candidatesTokenCount": 10}, None),
    content({"promptTokenCount": 1000, "candidatesTokenCount": 150}),
)


def openai_client(provider, asynchronous=False, **options):
    kind = openai.AsyncOpenAI if asynchronous else openai.OpenAI
    return kind(api_key=KEY, base_url=f"{provider.url}/v1", **options)


def anthropic_client(provider, asynchronous=False, **options):
    kind = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
    return kind(api_key=KEY, base_url=provider.url, **options)


def google_client(provider, asynchronous=False, **options):
    client = genai.Client(api_key=KEY, http_options={"base_url": provider.url, **options})
    provider.keep = client  # Its parts close their connections once it is collected.
    return client.aio if asynchronous else client


def ask_chat(client, **options):
    return client.chat.completions.create(model="gpt-5", messages=MESSAGES, **options)


def ask_responses(client, **options):
    return client.responses.create(model="gpt-5", input=PROMPT, **options)


def ask_messages(client, **options):
    return client.messages.create(model=CLAUDE["model"], max_tokens=300, messages=MESSAGES, **options)


def ask_gemini(client, stream=False, **options):
    generate = client.models.generate_content_stream if stream else client.models.generate_content
    return generate(model=GEMINI["model"], contents=PROMPT, **options)
