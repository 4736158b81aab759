"""One reply in each provider's format: whole, and as the parts of a stream."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class Step:
    """How to answer one request."""

    tool: str = ""  # Call this tool.
    args: Json | str = field(default_factory=dict)  # Text makes it a custom tool call, in Responses.
    text: str | None = None
    when: str = ""  # A regular expression that the request's body must hold.
    side: bool = False  # Also fits a request that offers no tools, such as one for a title.
    item: Json = field(default_factory=dict)  # Responses only: added to the output item.
    usage: dict[str, int] = field(default_factory=dict)  # Replaces buckets.


@dataclass
class Call:
    id: str
    model: str
    text: str
    step: Step
    usage: dict[str, int]  # `input` is uncached, and `reasoning` is a part of `output`.

    @property
    def prompt(self) -> int:
        return self.usage["input"] + self.usage["cache_read"] + self.usage["cache_write"]


def anthropic(call: Call) -> tuple[Json, list[Json]]:
    u, step = call.usage, call.step
    usage = {
        "input_tokens": u["input"],
        "cache_read_input_tokens": u["cache_read"],
        "output_tokens": u["output"],
        "cache_creation_input_tokens": u["cache_write"],
        "service_tier": "standard",
        "cache_creation": {"ephemeral_5m_input_tokens": u["cache_write"], "ephemeral_1h_input_tokens": 0},
    }
    parts: list[tuple[Json, Json, Json]] = [
        ({"type": "text", "text": call.text}, {"text": ""}, {"type": "text_delta", "text": call.text})
    ]
    if step.tool:
        use = {"type": "tool_use", "id": f"toolu_{call.id}", "name": step.tool, "input": step.args}
        parts.append(
            (use, {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(step.args)})
        )
    whole = {
        "id": f"msg_{call.id}",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "usage": usage,
        "content": [part[0] for part in parts],
        "stop_reason": "tool_use" if step.tool else "end_turn",
    }
    start: Json = {**whole, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": start}]
    for index, (block, blank, delta) in enumerate(parts):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | blank},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    end = {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}
    return whole, [*events, end, {"type": "message_stop"}]


def responses(call: Call) -> tuple[Json, list[Json]]:
    u, step = call.usage, call.step
    part = {"type": "output_text", "text": call.text, "annotations": []}
    item: Json = {"type": "message", "id": f"msg_{call.id}", "role": "assistant", "content": [part]}
    at = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    blank: Json = {"content": []}
    deltas = [
        {"type": "response.content_part.added", **at, "part": part | {"text": ""}},
        {"type": "response.output_text.delta", **at, "delta": call.text},
    ]
    if step.tool:
        custom = isinstance(step.args, str)
        kind, key, prefix = (
            ("custom_tool_call", "input", "ctc") if custom else ("function_call", "arguments", "fc")
        )
        item = {
            "type": kind,
            "id": f"{prefix}_{call.id}",
            "call_id": f"call_{call.id}",
            "name": step.tool,
            key: step.args if custom else json.dumps(step.args),
        }
        blank = {key: ""}
        deltas = [
            {
                "type": f"response.{kind}_{key}.delta",
                "item_id": item["id"],
                "output_index": 0,
                "delta": item[key],
            }
        ]
    item |= {"status": "completed", **step.item}
    usage = {
        "input_tokens": call.prompt,
        "output_tokens": u["output"],
        "total_tokens": call.prompt + u["output"],
        "input_tokens_details": {"cached_tokens": u["cache_read"], "cache_write_tokens": u["cache_write"]},
        "output_tokens_details": {"reasoning_tokens": u["reasoning"]},
    }
    whole = {
        "id": f"resp_{call.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": call.model,
        "status": "completed",
        "output": [item],
        "usage": usage,
    }
    events: list[Json] = [
        {
            "type": "response.created",
            "response": whole | {"status": "in_progress", "output": [], "usage": None},
        },
        {"type": "response.output_item.added", "output_index": 0, "item": item | blank},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def chat(call: Call) -> tuple[Json, list[Json]]:
    u, step = call.usage, call.step
    message: Json = {"role": "assistant", "content": call.text}
    if step.tool:
        function = {"name": step.tool, "arguments": json.dumps(step.args)}
        message["tool_calls"] = [
            {"index": 0, "id": f"call_{call.id}", "type": "function", "function": function}
        ]
    usage = {
        "prompt_tokens": call.prompt,
        "completion_tokens": u["output"],
        "total_tokens": call.prompt + u["output"],
        "prompt_tokens_details": {"cached_tokens": u["cache_read"], "cache_write_tokens": u["cache_write"]},
        "completion_tokens_details": {"reasoning_tokens": u["reasoning"]},
    }
    head = {"id": f"chatcmpl-{call.id}", "created": int(time.time()), "model": call.model}
    end = {"index": 0, "finish_reason": "tool_calls" if step.tool else "stop"}
    chunk = head | {"object": "chat.completion.chunk"}
    return head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}, [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [end | {"delta": {}}]},
        chunk | {"choices": [], "usage": usage},
    ]


def gemini(call: Call) -> tuple[Json, list[Json]]:
    u, step = call.usage, call.step
    last = {"functionCall": {"name": step.tool, "args": step.args}} if step.tool else {"text": ""}
    usage = {
        "promptTokenCount": call.prompt,
        "cachedContentTokenCount": u["cache_read"],
        "candidatesTokenCount": u["output"] - u["reasoning"],
        "thoughtsTokenCount": u["reasoning"],
        "totalTokenCount": call.prompt + u["output"],
    }

    def chunk(parts: list[Json], usage: Json, **end: str) -> Json:
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **end}],
            "usageMetadata": usage,
            "modelVersion": call.model,
            "responseId": call.id,
        }

    first, early = {"text": call.text}, {"promptTokenCount": call.prompt, "totalTokenCount": call.prompt}
    whole = chunk([first, last] if step.tool else [first], usage, finishReason="STOP")
    return whole, [chunk([first], early), chunk([last], usage, finishReason="STOP")]


APIS: dict[str, Callable[[Call], tuple[Json, list[Json]]]] = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    "generatecontent": gemini,
}
