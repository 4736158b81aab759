"""Objects that have a status: Responses, Interactions, batches, videos and Google's operations.

One reader serves them all, because a poll's path does not tell whose API answers it.
"""

from typing import Any

from msgspec import Raw, Struct, field

from tokenbook.capture.metrics import count
from tokenbook.capture.providers.google import interaction_counters
from tokenbook.capture.providers.openai import usage_counters
from tokenbook.capture.providers.reader import Counters, Reader, decoder, dig, milliseconds, overlay
from tokenbook.capture.rows import State

_OUTCOMES: dict[str, State] = {
    **dict.fromkeys(("completed", "done", "ended", "incomplete", "budget_exceeded"), "succeeded"),
    **dict.fromkeys(("requires_action", "requires_continuation", "job_state_succeeded"), "succeeded"),
    **dict.fromkeys(("failed", "job_state_failed"), "failed"),
    **dict.fromkeys(("cancelled", "expired", "job_state_cancelled", "job_state_expired"), "partial"),
    "job_state_partially_succeeded": "partial",
}


class _Veo(Struct, rename="camel", gc=False):
    generated_samples: list[Raw] = []


class _Video(Struct, gc=False):
    duration: Any = None


class _Object(Struct, gc=False):
    type: Any = None
    event_type: Any = None
    id: Any = None
    name: Any = None
    request_id: Any = None
    status: Any = None
    processing_status: Any = None
    state: Any = None
    done: Any = None
    error: Any = None
    model: Any = None
    service_tier: Any = None
    usage: Any = None
    tool_usage: Any = None
    request_counts: Any = None
    seconds: Any = None
    video: _Video | None = None
    videos: list[Raw] | None = None
    veo: _Veo | None = field(default=None, name="generateVideoResponse")
    response: "_Object | None" = None
    interaction: "_Object | None" = None


class Job(Reader[_Object]):
    decode = decoder(_Object)
    videos: int | None = None
    _searches: object = None
    _requests: object = None
    _seconds: object = None

    def take(self, body: _Object) -> None:
        kind = str(body.type or body.event_type)
        if kind == "error":
            self.outcome = "failed"
            return
        event = "." in kind  # Such as response.completed. Anthropic's batch has a type too, without a dot.
        inner = body.response or body.interaction
        if event and not inner:  # Such events give the status and id of one item, not of the whole.
            return
        whole = inner if inner and event else body
        self.job = whole.id or whole.request_id or whole.name or self.job
        self.model = whole.model or self.model
        self.tier = whole.service_tier or self.tier
        overlay(self.usage, whole.usage)
        self._searches = dig(whole.tool_usage, "web_search", "num_requests") or self._searches
        self._requests = dig(whole.request_counts, "completed") or dig(whole.request_counts, "succeeded")
        self._seconds = whole.video.duration if whole.video else whole.seconds
        status = whole.status or whole.processing_status or whole.state or kind.rpartition(".")[2]
        if whole.done is True:
            self.outcome = "failed" if whole.error else "succeeded"
        else:
            self.outcome = _OUTCOMES.get(str(status).lower(), self.outcome)
        if inner and not event:  # Videos that were filtered out are not listed, and not billed.
            self.videos = len(inner.veo.generated_samples if inner.veo else inner.videos or ())

    def counters(self) -> Counters:
        if "total_input_tokens" in self.usage or "total_output_tokens" in self.usage:
            return interaction_counters(self.usage)
        return {
            **usage_counters(self.usage, self.provider),
            "milliseconds": milliseconds(self._seconds) if self.outcome == "succeeded" else None,
            "web_searches": self._searches,
            "requests": self._requests,
            "variant": self._window(),
        }

    def _window(self) -> object:
        """OpenAI takes less for a background request that can wait. Its reply does not say so."""
        window = dig(self.asked.background_options, "completion_window")
        return window if self.asked.background and window != "soonest" else None

    def planned(self) -> Counters:
        return {"variant": self._window()}


class Batch(Job):
    def planned(self) -> Counters:
        return {"tier": "batch"}


class Video(Job):
    def planned(self) -> Counters:
        """`milliseconds` is the length of each video."""
        asked, parameters = self.asked, self.asked.parameters
        variant = dig(parameters, "resolution") or asked.resolution or asked.size
        if dig(parameters, "generateAudio") is False:
            variant = f"{variant or ''} silent"
        seconds = dig(parameters, "durationSeconds") or asked.seconds or asked.duration
        return {"milliseconds": milliseconds(seconds), "variant": variant}


def settled(planned: Counters, given: Counters, reader: Reader[Any]) -> Counters:
    """A finished job's metrics: what its last poll gave, completed by what was asked for."""
    each = count(planned.get("milliseconds")) if reader.outcome in ("succeeded", None) else None
    videos = reader.videos if isinstance(reader, Job) and reader.videos is not None else 1
    facts = {name: value for name, value in planned.items() if name != "milliseconds"}
    return {**({} if each is None else {"milliseconds": each * videos}), **given, **facts}
