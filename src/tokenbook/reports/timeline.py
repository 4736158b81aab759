"""One session's requests, messages and tool calls, in order."""

from datetime import datetime
from decimal import Decimal
from typing import TypedDict

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.values import Totals
from tokenbook.usage.money import to_dollars
from tokenbook.usage.query import MINUTE_MS

# A provider's cache lasts five minutes unless more is paid for.
PAUSE_MS = 5 * MINUTE_MS
LARGE_WRITE = 10_000
# Within one moment: the prompt, the request that answers it, its text, and the tools that it calls.
_ORDER = {"user": 0, "request": 1, "assistant": 2, "tool": 3}


class _Step(TypedDict):
    time: datetime
    kind: str
    subagent: str


class RequestStep(_Step, Totals):
    model: str
    prompt: int
    running_cost_usd: Decimal
    cache_rebuilt: bool


class MessageStep(_Step):
    role: str
    length: int


class ToolStep(_Step):
    tool: str
    failed: bool | None
    duration_seconds: float | None


Step = RequestStep | MessageStep | ToolStep


def steps(context: Context) -> list[Step]:
    view, query = context.ledger("A timeline"), context.query()
    rows = _requests(context)
    for message, *_ in sorted(view.messages(query), key=lambda said: said.message.id):
        row: _Step = {"time": message.at, "kind": "message", "subagent": message.origin.subagent}
        rows.append(MessageStep(**row, role=message.role, length=message.length))
    for call, result, *_ in sorted(view.tool_calls(query), key=lambda made: made.call.id):
        row = {"time": call.at, "kind": "tool", "subagent": call.origin.subagent}
        seconds = max((result.at - call.at).total_seconds(), 0) if result else None
        failed = result.failed if result else None
        rows.append(ToolStep(**row, tool=call.name, failed=failed, duration_seconds=seconds))
    rows.sort(key=lambda row: (row["time"], _ORDER.get(str(row.get("role", row["kind"])), 0)))
    for step in rows:
        step["time"] = step["time"].astimezone(context.zone.info)
    return rows


def _requests(context: Context) -> list[Step]:
    # A list of sessions needs no records.
    from tokenbook.reports.engine.requests import charged_requests, totals_of

    rows: list[Step] = []
    spent = 0
    previous: dict[str, int] = {}  # Each subagent has a cache of its own.
    for request, usage, charge in charged_requests(context, "A timeline"):
        subagent = request.names.origin.subagent
        spent += charge.reported + charge.estimated
        paused = usage.first - previous.get(subagent, usage.first) > PAUSE_MS
        previous[subagent] = usage.first
        rows.append(
            {
                "time": request.sighting.at,
                "kind": "request",
                "subagent": subagent,
                "model": usage.model,
                "prompt": usage.input + usage.cache_read + usage.cache_write,
                **totals_of(usage, charge),
                "running_cost_usd": to_dollars(spent),
                "cache_rebuilt": paused and usage.cache_write >= max(LARGE_WRITE, usage.cache_read),
            }
        )
    return rows
