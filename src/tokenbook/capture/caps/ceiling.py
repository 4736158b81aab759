"""The most that a request can cost. docs/reference.md has the rules, and what they cannot bound."""

import re
from functools import lru_cache
from typing import NamedTuple

from tokenbook.capture.caps.conversations import Counted
from tokenbook.capture.metrics import amount, count
from tokenbook.capture.providers.reader import Asked, dig
from tokenbook.capture.rows import Call
from tokenbook.pricing import Prices, media
from tokenbook.pricing.names import ModelName
from tokenbook.pricing.rules import tier_name
from tokenbook.pricing.table import Limits
from tokenbook.sources.names import tier_of
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import DAY_MS
from tokenbook.usage.records import MAX_COUNT

# No token is shorter than a byte, so a request's size bounds its prompt, but for what the provider adds.
_FRAMING_TOKENS = 32
_TOOL_TOKENS = 3000
_IMAGE_TOKENS = 50_000  # For one picture, in or out.
_SEARCHES = 10  # For a tool with no max_uses.
_SEARCH_TOKENS = 10_000  # An allowance for one search's results, which nothing bounds.
_VIDEO_SECONDS = 20  # For a request that names no length.
_AUDIO_BYTES_A_SECOND = 750  # Opus at its lowest rate.
_AUDIO_TOKENS_A_SECOND = 50

# Inside a JSON string every quote is escaped, so the text of a prompt matches none of these.
_MARKS = re.compile(
    rb"""
    "(?: (?P<picture> (?:data|url|image_url)":\s*"(?:data:image/[\w+]+;base64,|iVBOR|[/_]9j[/_]|R0lGOD)[^"]* )
       | (?P<image> type":\s*"(?:image|image_url|input_image|computer_screenshot)"
          | mime_?[tT]ype":\s*"image/ )
       | (?P<unseen> (?: previous_response_id | previous_interaction_id | conversation | cached_?[cC]ontent
            | file_id | file_url | file_?[dD]ata | input_audio | video_url | mcp_servers )":\s*
            (?: ["[] | \{(?!\s*"(?:type|description|title|anyOf|\$ref)") )  # Not a tool's parameter.
          | type":\s*"(?:document|item_reference|audio|video|mcp|file_search|code_interpreter
            |(?:web_fetch|code_execution)_\d+|url_context)"
          | mime_?[tT]ype":\s*" | (?:url_?[cC]ontext|code_?[eE]xecution)":\s*\{ | id":\s*"pmpt_ )
       | (?P<search> type":\s*"(?:web_search(?:_\d+|_preview)?|x_search|google_search)"
          | (?:web_search_options|google_?[sS]earch|search_parameters)":\s*\{ )
       | max_uses":\s*(?P<uses>\d{1,6}) | (?P<tools>tools") | (?P<cache>cache_control")
       | ttl":\s*"(?P<ttl>1h|12h)" )
    """,
    re.VERBOSE,
)


class Unbounded(Exception):
    """Says why, in words that follow "because"."""


class Wanted(NamedTuple):
    """What is known of a request. Without a size, it is taken to fill the model's context window."""

    asked: Asked = Asked()
    body: bytes = b""
    size: int | None = None
    region: str = ""
    counted: Counted | None = None


class _Model(NamedTuple):
    limits: Limits
    input: int  # Picodollars for the dearest kind of token, such as audio.
    output: int


@lru_cache(maxsize=1024)
def _model(prices: Prices, model: str, provider: str, tier: str, day: int) -> _Model:
    units = prices.unit_prices(model, provider, tier, day * DAY_MS, 10**9)

    def dearest(*names: str) -> int:
        return max(round(units.get(f"{name}_mtok", 0) * 10**6) for name in names)

    limits = prices.limits(model, provider)
    return _Model(limits, dearest("input_audio", "input_image"), dearest("output_audio", "output_image"))


def _largest(*values: object) -> int:
    return max([count(value) or 0 for value in values if value is not None], default=0)


def _copies(asked: Asked) -> int:
    copies = _largest(
        asked.n,
        asked.best_of,
        asked.generation and dig(asked.generation, "candidateCount"),
        asked.parameters and dig(asked.parameters, "sampleCount"),
    )
    return (copies or 1) * (len(asked.prompt) or 1 if type(asked.prompt) is list else 1)


def _output_limit(asked: Asked, model: str) -> int:
    if "grok" in model:  # xAI's limit leaves reasoning out.
        return 0
    limit = _largest(asked.max_tokens, asked.max_completion_tokens, asked.max_output_tokens)
    settings = asked.generation or asked.generation_config or asked.inference
    return limit or _largest(
        *(dig(settings, key) for key in ("maxOutputTokens", "max_output_tokens", "maxTokens"))
    )


def _marks(body: bytes) -> dict[str | None, int]:
    seen: dict[str | None, int] = {}
    for mark in _MARKS.finditer(body):
        kind = mark.lastgroup
        if kind == "ttl":
            kind = mark["ttl"].decode()
        more = len(mark[0]) if kind == "picture" else int(mark["uses"]) if kind == "uses" else 1
        seen[kind] = seen.get(kind, 0) + more
    return seen


def _most_tokens(size: int | None, seen: dict[str | None, int]) -> int | None:
    """Of a part of a request, with these marks. None if only the context window bounds it."""
    if size is None or "unseen" in seen:
        return None
    return size + seen["image"] * _IMAGE_TOKENS - seen.get("picture", 0) if "image" in seen else size


def _by_unit(prices: Prices, call: Call, wanted: Wanted) -> int | None:
    """For a model that is priced by the picture, the second or the character."""
    asked, model = wanted.asked, call.model or ""
    if wanted.size is None:
        return None
    units = prices.unit_prices(model, call.provider or "", "", call.started_us // 1000, 0)
    if call.operation == "speech" and "input_mchars" in units:
        return wanted.size * from_dollars(units["input_mchars"]) // 10**6
    if hourly := units.get("audio_hours") or units.get("input_audio_hours"):
        return (wanted.size // _AUDIO_BYTES_A_SECOND + 1) * from_dollars(hourly) // 3600
    if listing := next(filter(None, map(media.LISTINGS.get, ModelName(model).forms)), None):
        seconds = amount(dig(asked.parameters, "durationSeconds") or asked.seconds or asked.duration)
        each = 1 if listing.unit == "image" else seconds or _VIDEO_SECONDS
        copies = _copies(asked)
        if listing.model.startswith("imagen") and not dig(asked.parameters, "sampleCount"):
            copies = 4
        return round(copies * each * max(map(from_dollars, listing.dollars.values())))
    return None


def ceiling(prices: Prices, call: Call, wanted: Wanted) -> int:
    """In picodollars. Raises Unbounded."""
    asked, body, size, region, counted = wanted
    name, provider, operation, at = call.model, call.provider or "", call.operation, call.started_us // 1000
    if operation == "batch" and size is not None:
        raise Unbounded("the cost of a batch cannot be told from its request")
    if not name:
        raise Unbounded("it names no model, and so has no price")
    tier = "fast" if asked.speed == "fast" else tier_name(str(asked.service_tier or ""))
    tier = tier if tier in ("fast", "priority", "ultrafast") else ""  # A cheaper one may not be granted.
    if region or asked.inference_geo == "us":
        tier = tier_of(tier, region or "us")
    model = _model(prices, name, provider, tier, at // DAY_MS)
    window, largest = model.limits

    seen = _marks(body)
    searches = seen.get("uses", _SEARCHES) if "search" in seen else 0
    read = _most_tokens(size, seen)
    if counted and (added := _most_tokens(len(counted.rest), _marks(counted.rest))) is not None:
        read = min(counted.tokens + added, read or MAX_COUNT)

    prompt, output = window, _output_limit(asked, name) or largest or window
    if size is not None and read is not None:
        prompt = read + _FRAMING_TOKENS + _TOOL_TOKENS * ("tools" in seen) + searches * _SEARCH_TOKENS
        if operation in ("transcription", "translation"):
            prompt = output = (size // _AUDIO_BYTES_A_SECOND + 1) * _AUDIO_TOKENS_A_SECOND
        elif operation == "images":
            output = _IMAGE_TOKENS
        elif operation not in ("embeddings", "completions", "predict"):  # These take many prompts at once.
            prompt = min(prompt, window or prompt)

    rates = prices.rates(name, provider, tier, at, prompt or 0)
    if rates is None or (searches and rates.web_search is None):
        if (by_unit := _by_unit(prices, call, wanted)) is not None:
            return by_unit
        what = name if not prices.rates(name, provider, "", at, 0) else f"this tier or tool of {name}"
        raise Unbounded(f"there is no price for {what}. Give one under [prices] in config.toml")
    per_input, per_output = rates.input, max(rates.output, rates.reasoning, model.output)
    if operation != "messages" or size is None or "cache" in seen:  # Others write to a cache unasked.
        per_input = max(per_input, rates.cache_write * (2 if "12h" in seen else 1))
    if "1h" in seen or size is None:
        per_input = max(per_input, rates.cache_write_1h)
    if not body or "image" in seen or "unseen" in seen:
        per_input = max(per_input, model.input)
    if per_input and not prompt:
        raise Unbounded(f"the size of its prompt is not known, nor is the context window of {name}")
    if per_output and not output and operation != "embeddings":
        raise Unbounded(f"it sets no limit on its output, and none is known for {name}")
    copies = _copies(asked)
    made = 0 if operation == "embeddings" else (output or 0) * copies * per_output
    return (prompt or 0) * per_input + made + rates.request + searches * (rates.web_search or 0)
