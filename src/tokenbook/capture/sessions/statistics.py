"""The usage that an agent's command prints with its JSON output."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from msgspec import Struct, field

from tokenbook.capture.metrics import AMOUNTS
from tokenbook.capture.providers.reader import Counters, decoder, dig, minus, plus
from tokenbook.capture.rows import COUNTERS, Entry

MAX_DOCUMENT_BYTES = 256 << 20


class _Printed(Struct, gc=False):
    type: Any = None
    session_id: Any = None
    thread_id: Any = None
    stats: Any = None
    usage: Any = None
    model_usage: Any = field(default=None, name="modelUsage")


def _by_model(models: Any) -> list[tuple[str, Counters]]:
    return [item for item in models.items() if type(item[1]) is dict] if type(models) is dict else []


def _gemini_model(stats: Counters) -> Counters:
    if (tokens := stats.get("tokens")) is not None:
        cached, thoughts = dig(tokens, "cached"), dig(tokens, "thoughts")
        return {
            "input": plus(minus(dig(tokens, "prompt"), cached), dig(tokens, "tool")),
            "cache_read": cached,
            "output": plus(dig(tokens, "candidates"), thoughts),
            "reasoning": thoughts,
            "requests": dig(stats, "api", "totalRequests"),
        }
    # stream-json leaves thoughts out of output_tokens, but not out of the total.
    prompt, visible = stats.get("input_tokens"), stats.get("output_tokens")
    beyond = None if plus(prompt) is None else minus(stats.get("total_tokens"), prompt, visible)
    cached = stats.get("cached")
    return {"input": minus(prompt, cached), "cache_read": cached, "output": plus(visible, beyond)}


def _gemini(printed: _Printed) -> list[Counters]:
    if models := _by_model(dig(printed.stats, "models")):
        return [{"model": model, **_gemini_model(stats)} for model, stats in models]
    return [_gemini_model(printed.stats)] if dig(printed.stats, "input_tokens") else []


def _claude(printed: _Printed) -> list[Counters]:
    return [
        {
            "model": usage.get("canonicalModel") or model,
            "input": usage.get("inputTokens"),
            "cache_read": usage.get("cacheReadInputTokens"),
            "cache_write": usage.get("cacheCreationInputTokens"),
            "cache_write_1h": usage.get("cacheCreationEphemeral1hInputTokens"),
            "output": usage.get("outputTokens"),
            "reasoning": usage.get("thinkingTokens"),
            "web_searches": usage.get("webSearchRequests"),
            # Without a known basis it is another model's price.
            "estimated_usd": None if usage.get("costBasis") == "unknown" else usage.get("costUSD"),
        }
        for model, usage in (_by_model(printed.model_usage) if printed.type == "result" else [])
    ]


def _codex(printed: _Printed) -> list[Counters]:
    # `review` prints zeros, because a subagent does its work.
    if (
        printed.type != "turn.completed"
        or type(usage := printed.usage) is not dict
        or not any(usage.values())
    ):
        return []
    read, written = usage.get("cached_input_tokens"), usage.get("cache_write_input_tokens")
    return [
        {
            "input": minus(usage.get("input_tokens"), read, written),
            "cache_read": read,
            "cache_write": written,
            "output": usage.get("output_tokens"),
            "reasoning": usage.get("reasoning_output_tokens"),
        }
    ]


# Each agent's provider, and how to read its statistics.
AGENTS: Mapping[str, tuple[str, Callable[[_Printed], list[Counters]]]] = {
    "gemini": ("google", _gemini),
    "claude": ("anthropic", _claude),
    "codex": ("openai", _codex),
}
_decode = decoder(_Printed | list[_Printed])


class Statistics:
    """Follows output that holds JSON a line, or one indented document, with anything else between."""

    def __init__(self, agent: str) -> None:
        self._read = AGENTS[agent][1]
        self._line = bytearray()
        self._document = bytearray()
        self.metrics: list[Counters] = []  # They are running totals, so the last ones hold.
        self.session: str | None = None

    def feed(self, data: bytes) -> None:
        *ends, start = data.split(b"\n")
        for end in ends:
            self._take_line(bytes(self._line) + end)
            self._line.clear()
        self._line += start
        for held in (self._line, self._document):
            if len(held) > MAX_DOCUMENT_BYTES:
                held.clear()

    def _take_line(self, line: bytes) -> None:
        if line.rstrip() in (b"{", b"["):
            self._document = bytearray(line)
        elif line.startswith((b"{", b"[")):
            self._take(line)
        elif self._document:
            self._document += line
            if line.startswith((b"}", b"]")):
                self._take(bytes(self._document))
                self._document.clear()

    def _take(self, text: bytes) -> None:
        try:
            document = _decode(text)
        except (ValueError, ArithmeticError, RecursionError):
            return
        for printed in document if isinstance(document, list) else [document]:
            if isinstance(session := printed.session_id or printed.thread_id, str):
                self.session = session
            self.metrics = self._read(printed) or self.metrics


def since(earlier: Sequence[Entry], totals: Sequence[Entry]) -> list[Entry]:
    """What a resumed run added to its session's totals. Totals that shrank were reset, and stand whole."""
    before = {entry.get("model"): entry for entry in earlier}
    added = []
    for entry in totals:
        old = before.get(entry.get("model"), {})
        counts = {name: entry[name] - old.get(name, 0) for name in COUNTERS if name in entry}
        dollars = {
            name: Decimal(entry[name]) - Decimal(old.get(name, 0)) for name in AMOUNTS if name in entry
        }
        if any(value < 0 for value in counts.values()):
            return list(totals)
        if not old or any(counts.values()):
            added.append({**entry, **counts, **dollars})
    return added
