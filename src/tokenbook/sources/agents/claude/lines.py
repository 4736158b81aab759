"""The shapes of Claude Code's lines, and the request that a `usage` object stands for."""

from datetime import datetime
from functools import lru_cache

from msgspec import Raw, Struct, field

from tokenbook.sources import anthropic_usage
from tokenbook.sources.anthropic_usage import Refusal
from tokenbook.sources.locations.embedded import cowork_directory
from tokenbook.sources.names import provider_of, session_of, tier_of
from tokenbook.sources.times import Seconds
from tokenbook.usage.records import Count, Dollars, Origin, Sighting, Time


class Usage(anthropic_usage.Usage, gc=False):
    input_tokens: Count | None = 0  # A null marks a partial line; a missing key does not.


class Block(Struct, gc=False):
    id: str = ""
    name: str = ""
    text: str | None = ""
    tool_use_id: str = ""
    is_error: bool | None = False
    trigger: Refusal | None = None


class Body(Struct, gc=False):
    model: str | None = None
    id: str | None = None
    content: str | list[Block] | None = None
    stop_reason: str | None = None
    stop_details: Refusal | None = None
    usage: Usage | None = None


class Fork(Struct, gc=False, rename="camel"):
    message_uuid: str | None = None


class LimitHit(Struct, gc=False, rename="camel"):
    rate_limit_type: str | None = None
    resets_at: Seconds | None = None


class Progress(Struct, gc=False):
    message: "Row | str | None" = None
    agentId: str | None = None


class ModelTotal(Struct, gc=False, rename="camel"):
    input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0
    thinking_tokens: Count = 0
    one_hour: Count = field(default=0, name="cacheCreationEphemeral1hInputTokens")
    web_search_requests: Count = 0


class ToolOutcome(Struct, gc=False):
    """The `toolUseResult` of a subagent or a web search. Other tools put anything there."""

    agentId: str = ""
    usage: Usage | None = None
    searchCount: Count = 0


class Line(Struct, gc=False):
    isSidechain: bool | None = False
    cwd: str | None = None
    sessionId: str | None = None
    gitBranch: str | None = None
    type: str = ""
    uuid: str | None = None
    timestamp: Time | None = None
    agentId: str | None = None


class Row(Line, gc=False):
    message: Body | None = None
    requestId: str | None = None
    data: Progress | None = None
    toolUseResult: Raw = Raw()
    requestRef: str | None = None  # The `id` of an `api-request` line.
    id: str | None = None
    forkedFrom: Fork | None = None
    isMeta: bool | None = False
    isCompactSummary: bool | None = False
    isApiErrorMessage: bool | None = False
    promptSource: str | None = None
    costUSD: Dollars | None = None
    quotaLimits: LimitHit | None = None
    modelUsage: dict[str, ModelTotal] | None = None  # Of a `cost-state` line, as are the next two.
    startTime: int | None = None
    totalDuration: float | None = None
    prNumber: Count | None = None  # Of a `pr-link` line, as are the next two.
    prRepository: str | None = None
    prUrl: str | None = None


def origin_of(line: Line, path: str) -> Origin:
    subagent = line.agentId or ("subagent" if line.isSidechain else "")
    directory = cowork_directory(path) or line.cwd or ""
    return Origin(line.sessionId or session_of(path), directory, line.gitBranch or "", subagent)


@lru_cache(maxsize=64)
def _tier(service: str | None, speed: str | None, geo: str | None) -> str:
    usage = anthropic_usage.Usage(service_tier=service, speed=speed, inference_geo=geo)
    return tier_of(usage.tier, usage.region)


def sighting_of(
    key: int, at: datetime, origin: Origin, model: str, usage: anthropic_usage.Usage, id: str
) -> Sighting:
    lifetimes, details = usage.cache_creation, usage.output_tokens_details
    sighting = Sighting(
        key,
        at,
        origin,
        model,
        usage.input_tokens or 0,
        usage.cache_read_input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
        usage.output_tokens or 0,
        0 if details is None else details.thinking_tokens or 0,
        0 if lifetimes is None else lifetimes.ephemeral_1h_input_tokens or 0,
        provider_of(model),
        _tier(usage.service_tier, usage.speed, usage.inference_geo),
        id,
    )
    if usage.server_tool_use is not None:
        sighting.web_searches = usage.server_tool_use.web_search_requests or 0
    return sighting
