"""Gemini's generateContent, embeddings and predictions, on the Gemini API and on Vertex."""

from typing import Any

from msgspec import Raw, Struct, field

from tokenbook.capture.providers.reader import (
    Counters,
    Reader,
    decoder,
    dig,
    minus,
    of_modality,
    overlay,
    plus,
)


def interaction_counters(usage: Counters) -> Counters:
    def part(direction: str, modality: str) -> int | None:
        return of_modality(usage.get(f"{direction}_tokens_by_modality"), modality, "tokens")

    cached, thoughts = usage.get("total_cached_tokens"), usage.get("total_thought_tokens")
    return {
        "input": plus(minus(usage.get("total_input_tokens"), cached), usage.get("total_tool_use_tokens")),
        "cache_read": cached,
        "output": plus(usage.get("total_output_tokens"), thoughts),
        "reasoning": thoughts,
        "input_audio": minus(part("input", "audio"), part("cached", "audio")),
        "cache_read_audio": part("cached", "audio"),
        "output_audio": part("output", "audio"),
        "output_image": part("output", "image"),
    }


class _Grounding(Struct, rename="camel", gc=False):
    web_search_queries: list[Raw] | None = None


class _Candidate(Struct, rename="camel", gc=False):
    finish_reason: Any = None
    grounding_metadata: _Grounding | None = None


class _Embedding(Struct, gc=False):
    statistics: Any = None


class _Prediction(Struct, gc=False):
    image: Raw = field(default=Raw(), name="bytesBase64Encoded")
    stored_image: Raw = field(default=Raw(), name="gcsUri")
    embeddings: _Embedding | None = None


class _Reply(Struct, rename="camel", gc=False):
    model_version: Any = None
    usage_metadata: Any = None
    prompt_feedback: Any = None
    error: Any = None
    candidates: list[_Candidate] | None = None
    predictions: list[_Prediction] | None = None


class Content(Reader[_Reply | list[_Reply]]):
    decode = decoder(_Reply | list[_Reply])  # Without alt=sse, a stream is one array.
    _images: int | None = None
    _queries = 0

    def take(self, body: _Reply | list[_Reply]) -> None:
        for reply in body if isinstance(body, list) else [body]:
            self.model = reply.model_version or self.model
            overlay(self.usage, reply.usage_metadata)
            candidates = reply.candidates or []
            if reply.error:
                self.outcome = "failed"
            elif any(each.finish_reason for each in candidates) or dig(reply.prompt_feedback, "blockReason"):
                self.outcome = "succeeded"
            grounded = (each.grounding_metadata for each in candidates if each.grounding_metadata)
            self._queries = sum(len(each.web_search_queries or ()) for each in grounded) or self._queries
            if reply.predictions:
                self._predicted(reply.predictions)

    def _predicted(self, predictions: list[_Prediction]) -> None:
        if embedded := [each.embeddings.statistics for each in predictions if each.embeddings]:
            self.usage["promptTokenCount"] = plus(*(dig(each, "token_count") for each in embedded))
        else:  # A filtered image has an entry too, with only the reason.
            self._images = sum(bool(each.image or each.stored_image) for each in predictions)

    def counters(self) -> Counters:
        usage = self.usage

        def part(details: str, modality: str) -> int | None:
            return of_modality(usage.get(f"{details}TokensDetails"), modality, "tokenCount")

        cached, thoughts = usage.get("cachedContentTokenCount"), usage.get("thoughtsTokenCount")
        traffic = str(usage.get("trafficType", "")).lower().removeprefix("on_demand").strip("_")
        tier = str(usage.get("serviceTier", traffic)).lower()
        # Before Gemini 3, search is billed for each grounded prompt, whatever the number of queries.
        by_prompt = str(self.model or self.asked.model).startswith(("gemini-1", "gemini-2"))
        return {
            "tier": None if tier.endswith("unspecified") else tier,
            "input": plus(minus(usage.get("promptTokenCount"), cached), usage.get("toolUsePromptTokenCount")),
            "cache_read": cached,
            "output": plus(usage.get("candidatesTokenCount"), thoughts),
            "reasoning": thoughts,
            "input_audio": minus(part("prompt", "audio"), part("cache", "audio")),
            "input_image": minus(part("prompt", "image"), part("cache", "image")),
            "cache_read_audio": part("cache", "audio"),
            "output_audio": part("candidates", "audio"),
            "output_image": part("candidates", "image"),
            "images": self._images,
            "web_searches": (min(self._queries, 1) if by_prompt else self._queries) or None,
        }
