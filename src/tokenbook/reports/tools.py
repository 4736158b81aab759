"""Calls, errors and time for each tool."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypedDict

from tokenbook.ledger.query.tool_sums import ToolUse
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.project_names import UNATTRIBUTED
from tokenbook.reports.engine.selection import trim
from tokenbook.reports.engine.tally import ratio
from tokenbook.reports.engine.values import Report


class Calls(TypedDict):
    calls: int
    errors: int
    unknown: int
    error_rate: float | None
    sessions: int
    duration_seconds: float | None
    mean_seconds: float | None
    longest_seconds: float | None


class Tool(Calls):
    tool: str
    share: float | None
    top_project: str
    sources: list[str]


class Tools(Report[Tool, Calls]):
    omitted: int


def tools(context: Context, *, top: int = 0) -> Tools:
    """Most calls first. Names that differ only in case are one tool, under its commonest spelling."""
    uses = list(context.ledger("The tools report").tool_uses(context.query()))
    by_tool: dict[str, list[ToolUse]] = defaultdict(list)
    for use in uses:
        by_tool[use.tool.casefold()].append(use)
    totals = _measures(uses)
    rows = [_row(context, own, totals["calls"]) for own in by_tool.values()]
    shown, omitted = trim(sorted(rows, key=lambda row: (-row["calls"], row["tool"])), top)
    if not rows and context.total().events:
        context.notes.append("There is usage here, but its logs hold no tool calls.")
    return {**context.envelope("tools", shown, totals), "omitted": omitted}


def _row(context: Context, uses: Sequence[ToolUse], all_calls: int) -> Tool:
    spellings: Counter[str] = Counter()
    projects: Counter[str] = Counter()
    sources: Counter[str] = Counter()
    for use in uses:
        spellings[use.tool] += use.calls
        sources[use.source] += use.calls
        projects[context.naming.project.get((use.project, use.repository), use.project or UNATTRIBUTED)] += (
            use.calls
        )
    return {
        "tool": _ranked(spellings)[0],
        **_measures(uses),
        "share": ratio(spellings.total(), all_calls),
        "top_project": _ranked(projects)[0],
        "sources": _ranked(sources),
    }


def _ranked(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda name: (-counts[name], name))


def _measures(uses: Sequence[ToolUse]) -> Calls:
    calls, errors = sum(use.calls for use in uses), sum(use.errors for use in uses)
    unknown, timed = sum(use.unknown for use in uses), sum(use.timed for use in uses)
    milliseconds = sum(use.milliseconds for use in uses)
    sessions: dict[str, set[str]] = defaultdict(set)
    for use in uses:
        sessions[use.source].update(use.sessions)
    return {
        "calls": calls,
        "errors": errors,
        "unknown": unknown,
        "error_rate": ratio(errors, calls - unknown),
        "sessions": sum(map(len, sessions.values())),
        "duration_seconds": milliseconds / 1000 if timed else None,
        "mean_seconds": round(milliseconds / timed / 1000, 3) if timed else None,
        "longest_seconds": max(use.longest for use in uses) / 1000 if timed else None,
    }
