"""What Anthropic bills for one response, by its `usage` object. For logs and for captured calls alike."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tokenbook.usage.records import Count

# A refusal reports its tokens whether or not it is billed. Before any output, only these categories are.
_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")


class Lifetimes(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class OutputDetails(Struct, gc=False):
    thinking_tokens: Count | None = None


class ServerTools(Struct, gc=False):
    web_search_requests: Count | None = None


class Usage(Struct, gc=False):
    input_tokens: Count | None = None  # Without the two cache counters.
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None
    output_tokens_details: OutputDetails | None = None
    server_tool_use: ServerTools | None = None
    service_tier: str | None = None
    cache_creation: Lifetimes | None = None
    inference_geo: str | None = None
    iterations: "list[Usage] | None" = None
    speed: str | None = None
    type: str | None = None  # Of an iteration, as is `model`.
    model: str | None = None

    @property
    def tier(self) -> str | None:
        return "fast" if self.speed == "fast" else self.service_tier

    @property
    def region(self) -> str:
        """Only the one that costs more."""
        return "us" if self.inference_geo == "us" else ""


class Refusal(Struct, gc=False):
    """A response's `stop_details`, or the `trigger` of a `fallback` block."""

    category: str | None = None


class Charge(NamedTuple):
    step: int | None  # Its place in `iterations`. None for the attempt that gave the response.
    model: str | None
    usage: Usage  # With its tier and region.


def charges(
    usage: Usage, model: str | None, refusal: Refusal | None = None, handovers: Sequence[Refusal] = ()
) -> list[Charge]:
    """Each part of a response that is billed, at the rates of its own model.

    refusal    Given if `stop_reason` is "refusal": the `stop_details`, or else an empty one.
    handovers  The triggers of the response's `fallback` blocks, in order.
    """
    steps = list(enumerate(usage.iterations or ()))
    apart = []
    if answer := next((step for _, step in steps if step.type == "fallback_message"), None):
        # A stream starts with the model and the cache lifetimes of the first attempt.
        first, model = model, answer.model or model
        turns = [(index, step) for index, step in steps if step.type in ("message", "fallback_message")]
        # An attempt that runs server tools has several entries.
        *declined, last = [list(run) for _, run in groupby(turns, lambda turn: turn[1].model)]
        for hop, attempt in enumerate(declined):
            trigger = handovers[hop] if hop < len(handovers) else Refusal()
            if _is_billed(trigger, sum(step.output_tokens or 0 for _, step in attempt)):
                apart += [
                    Charge(index, step.model or first, _as_served(step, usage)) for index, step in attempt
                ]
        if lifetimes := [step.cache_creation for _, step in last if step.cache_creation]:
            hour = sum(each.ephemeral_1h_input_tokens or 0 for each in lifetimes)
            usage = replace(usage, cache_creation=Lifetimes(hour))
    for index, step in steps:
        if step.type == "compaction":
            apart.append(Charge(index, step.model or model, _as_served(step, usage)))
        elif step.type == "advisor_message":  # Fast mode is a setting of the model that asks.
            apart.append(Charge(index, step.model, replace(_as_served(step, usage), speed=step.speed)))
    if refusal is None or _is_billed(refusal, usage.output_tokens or 0):
        return [Charge(None, model, usage), *apart]
    return apart


def _is_billed(refusal: Refusal, output: int) -> bool:
    """A response with no content can still report one token of output."""
    return output > 1 or refusal.category in _BILLED_REFUSALS


def _as_served(step: Usage, whole: Usage) -> Usage:
    return replace(
        step, service_tier=whole.service_tier, speed=whole.speed, inference_geo=whole.inference_geo
    )
