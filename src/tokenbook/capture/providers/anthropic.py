"""Anthropic's Messages."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from tokenbook.capture.metrics import count
from tokenbook.capture.providers.reader import Asked, Counters, Reader, decoder, dig, overlay
from tokenbook.sources.anthropic_usage import Lifetimes, OutputDetails, Refusal, ServerTools, Usage, charges
from tokenbook.sources.names import tier_of

_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_NAMES = ("service_tier", "inference_geo", "speed", "type", "model")


def _usage(given: Any, iterations: list[Usage] | None = None) -> Usage:
    """Field by field, so that one bad value does not take the others with it."""
    fields: dict[str, Any] = {name: count(dig(given, name)) for name in _COUNTS}
    fields |= {name: value for name in _NAMES if isinstance(value := dig(given, name), str)}
    if lifetimes := dig(given, "cache_creation"):
        fields["cache_creation"] = Lifetimes(count(dig(lifetimes, "ephemeral_1h_input_tokens")))
    return Usage(
        output_tokens_details=OutputDetails(count(dig(given, "output_tokens_details", "thinking_tokens"))),
        server_tool_use=ServerTools(count(dig(given, "server_tool_use", "web_search_requests"))),
        iterations=iterations,
        **fields,
    )


def _counters(usage: Usage) -> Counters:
    return {
        "tier": tier_of(usage.tier, usage.region),
        "input": usage.input_tokens,
        "cache_read": usage.cache_read_input_tokens,
        "cache_write": usage.cache_creation_input_tokens,
        "cache_write_1h": usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens,
        "output": usage.output_tokens,
        "reasoning": usage.output_tokens_details and usage.output_tokens_details.thinking_tokens,
        "web_searches": usage.server_tool_use and usage.server_tool_use.web_search_requests,
    }


class _Block(Struct, gc=False):
    type: Any = None
    trigger: Any = None


class _Message(Struct, gc=False):
    type: Any = None
    model: Any = None
    usage: Any = None
    stop_reason: Any = None
    stop_details: Any = None
    content: list[_Block] | str | None = None
    content_block: _Block | None = None
    message: "_Message | None" = None
    delta: "_Message | None" = None


class Messages(Reader[_Message]):
    decode = decoder(_Message)

    def __init__(self, asked: Asked, provider: str | None) -> None:
        super().__init__(asked, provider)
        self._refusal: Refusal | None = None
        self._handovers: list[Refusal] = []

    def take(self, body: _Message) -> None:
        message = body.message or body
        self.model = message.model or self.model
        overlay(self.usage, message.usage)
        for block in message.content if isinstance(message.content, list) else [body.content_block]:
            if block and block.type == "fallback":
                self._handovers.append(Refusal(dig(block.trigger, "category")))
        end = body.delta or message
        if end.stop_reason == "refusal":
            self._refusal = Refusal(dig(end.stop_details, "category"))
        if body.type == "error":
            self.outcome = "failed"
        # The final counters come with the stop reason, and LiteLLM reads no further.
        elif body.type == "message_stop" or (body.type == "message_delta" and end.stop_reason):
            self.outcome = "succeeded"

    def metrics(self) -> list[Mapping[str, object]]:
        steps = self.usage.get("iterations")
        usage = _usage(self.usage, list(map(_usage, steps)) if type(steps) is list else None)
        model = self.model if isinstance(self.model, str) else None
        if billed := charges(usage, model, self._refusal, self._handovers):
            return [{"model": each.model, **_counters(each.usage)} for each in billed]
        return [{"model": model, "input": 0, "output": 0}]  # Without counters it would be unpriced.
