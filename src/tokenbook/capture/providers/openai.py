"""OpenAI's formats, which xAI, OpenRouter and many others speak too."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tokenbook.capture.metrics import amount, count
from tokenbook.capture.providers.reader import (
    Counters,
    Reader,
    decoder,
    dig,
    milliseconds,
    minus,
    overlay,
    plus,
)
from tokenbook.capture.rows import State

_TICK_DIGITS = 10  # xAI counts 10**10 ticks to the dollar.


def _reported(usage: Counters) -> Decimal | None:
    if (ticks := usage.get("cost_in_usd_ticks")) is not None:
        return Decimal(ticks).scaleb(-_TICK_DIGITS) if type(ticks) is int else None
    cost = amount(usage["cost"]) if "cost" in usage else None
    if cost is not None and usage.get("is_byok"):  # Then `cost` is only OpenRouter's fee.
        upstream = amount(dig(usage, "cost_details", "upstream_inference_cost"))
        return None if upstream is None else cost + upstream
    return cost


def usage_counters(usage: Counters, provider: str | None) -> Counters:
    """For Chat's names and for those of Responses, images and audio."""
    prompt = usage.get("prompt_tokens", usage.get("input_tokens"))
    output = usage.get("completion_tokens", usage.get("output_tokens"))
    names = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
    inward = next((usage[name] for name in names if name in usage), None)
    outward = usage.get("completion_tokens_details", usage.get("output_tokens_details"))
    read = count(dig(inward, "cached_tokens") or usage.get("prompt_cache_hit_tokens"))
    read = dig(inward, "cached_tokens") if read is None else read
    written = dig(inward, "cache_write_tokens")
    reasoning = dig(outward, "reasoning_tokens")

    # xAI's Chat and Gemini's leave reasoning out of the completion, which the total gives away.
    beyond = minus(usage.get("total_tokens"), prompt, output)
    if beyond and count(prompt) is not None and (beyond == reasoning or provider == "google"):
        output, reasoning = plus(output, beyond), beyond
    elif beyond is None and provider == "xai" and "completion_tokens" in usage:
        output = plus(output, reasoning)
    return {
        "input": minus(prompt, read, written),
        "cache_read": read,
        "cache_write": written,
        "cache_write_12h": dig(inward, "cache_write_tokens_details", "ttl_12h_tokens"),
        "output": output,
        "reasoning": reasoning,
        "input_audio": dig(inward, "audio_tokens"),
        "input_image": dig(inward, "image_tokens"),
        "output_audio": dig(outward, "audio_tokens"),
        "output_image": dig(outward, "image_tokens"),
        "milliseconds": milliseconds(usage["seconds"]) if "seconds" in usage else None,
        "reported_usd": _reported(usage),
    }


class _Choice(Struct, gc=False):
    finish_reason: Any = None


class _Completion(Struct, gc=False):
    model: Any = None
    service_tier: Any = None
    usage: Any = None
    error: Any = None
    choices: list[_Choice] | None = None
    request_id: Any = None  # Of xAI's deferred completions.


class Chat(Reader[_Completion]):
    """Chat Completions, legacy completions and embeddings."""

    decode = decoder(_Completion)
    _stopped = False

    def feed(self, data: bytes) -> bool:
        if data.startswith(b"[DONE]"):
            self.outcome = self.outcome or "succeeded"
            return False
        return super().feed(data)

    def take(self, body: _Completion) -> bool:
        self.model = body.model or self.model
        self.tier = body.service_tier or self.tier
        self.job = body.request_id
        overlay(self.usage, body.usage)
        self._stopped = self._stopped or any(choice.finish_reason for choice in body.choices or ())
        if body.error:
            self.outcome = "failed"
            return False
        is_usage_alone = bool(body.usage) and not body.choices
        if body.usage and self._stopped:
            self.outcome = self.outcome or "succeeded"
        return is_usage_alone

    def outcome_at_end(self, streamed: bool) -> State:
        # Some compatible servers send no [DONE].
        return "partial" if streamed and not self._stopped else "succeeded"

    def counters(self) -> Counters:
        return usage_counters(self.usage, self.provider)


class _Media(Struct, gc=False):
    type: Any = None
    model: Any = None
    usage: Any = None
    error: Any = None
    duration: Any = None
    data: list[Raw] | None = None


class Transcription(Reader[_Media]):
    decode = decoder(_Media)
    _made = 0

    def take(self, body: _Media) -> None:
        self.model = body.model or self.model
        overlay(self.usage, body.usage)
        if body.duration is not None:
            self.usage.setdefault("seconds", body.duration)
        if body.error or body.type == "error":
            self.outcome = "failed"
        elif str(body.type).endswith((".done", ".completed")):
            self.outcome = "succeeded"
            self._made += 1
        self._made += len(body.data or ())

    def counters(self) -> Counters:
        return usage_counters(self.usage, self.provider)


class Speech(Transcription):
    def counters(self) -> Counters:
        characters = None
        with suppress(ValueError):
            characters = len(msgspec.json.decode(self.asked.input, type=str))
        return {**super().counters(), "characters": characters}


class Images(Transcription):
    def counters(self) -> Counters:
        counters = super().counters()
        if "output_tokens_details" not in self.usage:
            counters["output_image"] = counters["output"]
        variant = self.asked.resolution or self.asked.size
        return {**counters, "images": self._made or None, "variant": variant}
