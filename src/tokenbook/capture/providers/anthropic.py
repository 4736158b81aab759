"""Anthropic's Messages."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from tokenbook.capture.providers.reader import Counters, Reader, decoder, dig, overlay

# The other kinds of iteration are already in the top-level counters.
_BILLED_APART = ("compaction", "advisor_message")


def _counters(usage: Any) -> Counters:
    return {
        "input": dig(usage, "input_tokens"),
        "cache_read": dig(usage, "cache_read_input_tokens"),
        "cache_write": dig(usage, "cache_creation_input_tokens"),
        "cache_write_1h": dig(usage, "cache_creation", "ephemeral_1h_input_tokens"),
        "output": dig(usage, "output_tokens"),
        "reasoning": dig(usage, "output_tokens_details", "thinking_tokens"),
        "web_searches": dig(usage, "server_tool_use", "web_search_requests"),
    }


class _Message(Struct, gc=False):
    type: Any = None
    model: Any = None
    usage: Any = None
    message: "_Message | None" = None


class Messages(Reader[_Message]):
    decode = decoder(_Message)

    def take(self, body: _Message) -> None:
        message = body.message or body
        self.model = message.model or self.model
        overlay(self.usage, message.usage)
        if body.type == "error":
            self.outcome = "failed"
        elif body.type == "message_stop":
            self.outcome = "succeeded"

    def metrics(self) -> list[Mapping[str, object]]:
        usage = self.usage
        shared = {
            "tier": "fast" if usage.get("speed") == "fast" else usage.get("service_tier"),
            "variant": "us" if usage.get("inference_geo") == "us" else None,
        }
        iterations = usage["iterations"] if type(usage.get("iterations")) is list else []
        apart = [each for each in iterations if dig(each, "type") in _BILLED_APART]
        return [
            {"model": each.get("model", self.model), **shared, **_counters(each)} for each in (usage, *apart)
        ]
