"""Saved daily and monthly reports of ccusage 15 to 20 and of its Codex tool. Their costs are not read."""

import re
from collections.abc import Collection, Iterator
from datetime import date
from typing import NamedTuple

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from tokenbook.sources.exports.cells import moments
from tokenbook.sources.exports.table import ExportError
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.usage.records import MAX_COUNT, MAX_NAME, Count

# The agents that nearly always run one maker's models.
_AGENT_OF = {
    "anthropic": "claude", "openai": "codex", "google": "gemini", "alibaba": "qwen", "moonshot": "kimi",
    "xai": "grok",
}  # fmt: skip


class Line(Struct, array_like=True, frozen=True):
    source: str  # A guess, where the report leaves several.
    model: str
    counts: tuple[int, int, int, int]  # Input, cache reads, cache writes and output.
    reasoning: int


class Series(Struct):
    """What one report says of some agents, whose usage it does not tell apart."""

    sources: list[str]
    monthly: bool
    periods: dict[date, list[Line]]  # By their first day.
    named: bool  # Whether the agents are certain. A report of one agent does not name it.
    inflated: bool  # The Codex tool can count a request twice.
    bounds: dict[date, tuple[int, int]] = {}  # In Unix milliseconds, if the time zone is known.

    @property
    def total(self) -> int:
        return sum(sum(line.counts) for lines in self.periods.values() for line in lines)


class _Counts(Struct, rename="camel"):
    input_tokens: Count
    output_tokens: Count
    cache_creation_tokens: Count = 0
    cache_read_tokens: Count = 0
    cached_input_tokens: Count | None = None  # Only the Codex tool's, whose input includes it.
    reasoning_output_tokens: Count = 0
    total_tokens: Count = 0
    model_name: str = ""

    def counts(self, thoughts: int = 0) -> tuple[int, int, int, int]:
        cached = min(self.cached_input_tokens or 0, self.input_tokens)
        read, output = self.cache_read_tokens + cached, self.output_tokens + thoughts
        return self.input_tokens - cached, read, self.cache_creation_tokens, min(output, MAX_COUNT)


class _Metadata(Struct):
    agents: list[str] = []


class _Row(_Counts, rename="camel"):
    date: str = ""
    month: str = ""
    period: str = ""
    agent: str = "all"
    metadata: _Metadata | None = None
    agents: "list[_Row]" = []
    models_used: list[str] = []
    model_breakdowns: list[_Counts] = []
    models: dict[str, _Counts] | None = None  # Only Codex's reports.


class _Report(Struct):
    daily: list[_Row] | None = None
    monthly: list[_Row] | None = None
    projects: dict[str, list[_Row]] | None = None


class _Found(NamedTuple):
    line: Line
    sources: set[str]
    named: bool


def start_of_json(text: str) -> int | None:
    """npx and ccusage can print a few lines of their own first."""
    found = re.search(r'(?m)^\s?(\{\s*["}]|\[\s*\]\s*\Z)', text[:4096])
    return found.start() if found else None


def read_report(path: str, text: str, known: Collection[str], agent: str | None = None) -> list[Series]:
    """`known` are the sources, and `agent` is the one that a report which names none is about."""
    text = text[start_of_json(text) :]
    try:
        report = json.decode(text, type=_Report | tuple[()])
    except (DecodeError, RecursionError) as error:
        raise ExportError(f"{path} is not a report that ccusage saved with --json: {error}.") from None
    if not isinstance(report, _Report):
        return []
    if report == _Report():
        raise ExportError(
            f"{path} is JSON, but not a daily or monthly report of ccusage. "
            "Its weekly, session and blocks reports cannot be imported."
        )
    lists = [report.daily or [], *(report.projects or {}).values()]
    series = [*_series(path, lists, False, agent), *_series(path, [report.monthly or []], True, agent)]
    if unknown := sorted({source for one in series for source in one.sources}.difference(known)):
        raise ExportError(f"{path} holds usage of {unknown[0]!r}, an agent that tokenbook does not know.")
    return series


def _series(path: str, lists: list[list[_Row]], monthly: bool, agent: str | None) -> Iterator[Series]:
    found: list[tuple[date, _Found]] = []
    for rows in lists:
        seen = set()
        for row in rows:
            day = _first_day(path, row.period or row.date or row.month, monthly)
            if (day, row.agent) in seen:
                raise ExportError(f"{path} has two rows for {day}. Import the file as ccusage saved it.")
            seen.add((day, row.agent))
            found += [(day, one) for part in row.agents or [row] for one in _lines(part, agent)]
    groups: list[set[str]] = []
    for _, one in found:
        met = [group for group in groups if group & one.sources]
        groups = [*(group for group in groups if group not in met), one.sources.union(*met)]
    inflated = any(row.cached_input_tokens is not None for rows in lists for row in rows)
    for sources in sorted(map(sorted, groups)):
        periods: dict[date, dict[tuple[str, str], Line]] = {}
        for day, (line, *_) in sorted(found, key=lambda item: (item[0], item[1].line.model)):
            if line.source in sources:
                lines = periods.setdefault(day, {})
                lines[line.source, line.model] = _added(line, lines.get((line.source, line.model)))
        named = all(one.named for _, one in found)
        yield Series(sources, monthly, {day: [*of.values()] for day, of in periods.items()}, named, inflated)


def _added(line: Line, other: Line | None) -> Line:
    if other is None:
        return line
    input, read, written, output = (a + b for a, b in zip(line.counts, other.counts, strict=True))
    return Line(line.source, line.model, (input, read, written, output), line.reasoning + other.reasoning)


def _first_day(path: str, text: str, monthly: bool) -> date:
    spelled = text.lower()[:64]
    if monthly:
        spelled = f"1 {spelled}" if spelled[:1].isalpha() else f"{spelled}-01"
    if len(days := {at.date() for at in moments(spelled).values()}) != 1:
        example = "2026-01" if monthly else "2026-01-31"
        raise ExportError(f"{path} has a row for {text[:64]!r}, which is unclear. Write it like {example}.")
    return days.pop()


def _lines(row: _Row, agent: str | None) -> Iterator[_Found]:
    models = row.models or {counts.model_name: counts for counts in row.model_breakdowns}
    if not models:
        # Version 19 does not divide a row among its models, and has Codex's cache reads in the input too.
        twice = min(max(sum(row.counts()) - row.total_tokens, 0), row.cache_read_tokens, row.input_tokens)
        whole = replace(row, input_tokens=row.input_tokens - twice * bool(row.total_tokens))
        models = {row.models_used[0] if len(row.models_used) == 1 else UNKNOWN_MODEL: whole}
    agents = [row.agent] if row.agent != "all" else row.metadata.agents if row.metadata else []
    agents = agents or (["codex"] if row.models is not None else [agent] if agent else [])
    # Gemini's thoughts are in the row's total alone.
    thoughts = max(row.total_tokens - sum(row.counts()), 0) if row.models is None else 0
    thinker = max(models, key=lambda model: (provider_of(model) == "google", models[model].output_tokens))
    for name, counts in models.items():
        tagged = re.fullmatch(r"\[(\w+)\] ?(.+)", name)
        model = (tagged[2] if tagged else name)[:MAX_NAME] or UNKNOWN_MODEL
        sources = [tagged[1]] if tagged else _possible(agents, model)
        own = thoughts * (name == thinker)
        line = Line(sources[0], model, counts.counts(own), counts.reasoning_output_tokens + own)
        if any(line.counts):
            yield _Found(line, set(sources), bool(agents or tagged))


def _possible(agents: list[str], model: str) -> list[str]:
    """The agents that may have used a model, the likeliest first."""
    makers = _AGENT_OF.get(provider_of(model))
    if not agents:
        return ["claude"] if makers in (None, "claude", "codex") else [str(makers), "claude"]
    possible = [name for name in agents if not makers or name == makers or name not in _AGENT_OF.values()]
    return sorted(possible or agents, key=lambda name: (name != makers, name))
