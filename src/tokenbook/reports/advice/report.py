"""The findings that are worth acting on, the largest saving first."""

from decimal import Decimal
from typing import TypedDict

from tokenbook.reports.advice.caches import caches
from tokenbook.reports.advice.contexts import fixed_prompts, large_contexts
from tokenbook.reports.advice.failures import failing_runs
from tokenbook.reports.advice.rates import costly_subagents, quick_tiers
from tokenbook.reports.advice.threads import threads_of
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.tally import ratio
from tokenbook.reports.engine.values import Report, Totals
from tokenbook.reports.sessions import short_id
from tokenbook.usage.money import DOLLAR, to_dollars

LEAST_SAVING = DOLLAR // 4
LEAST_PERCENT = 1
_SESSIONS_NAMED = 5
_TITLES = {
    "cache_rewrites": "Caches rewritten after a pause",
    "one_hour_cache": "The one-hour cache would have paid",
    "large_context": "Sessions that ran on with a large context",
    "fixed_prompt": "The prompt that each session starts with",
    "fast_tier": "Fast and priority tiers",
    "subagent_model": "Subagents on the costliest model",
    "failing_tools": "Runs of failing tool calls",
}


class SessionSaving(TypedDict):
    session: str
    short_id: str
    source: str
    saving_usd: Decimal


class Advice(TypedDict):
    kind: str
    title: str
    saving_usd: Decimal
    share: float | None  # Of the range's cost.
    requests: int
    requests_usd: Decimal
    evidence: str
    action: str
    sessions: list[SessionSaving]  # Those that would have saved most.


class Advices(Report[Advice, Totals]):
    examined_tokens: int  # Sums, side calls and unpriced requests give no advice.


def advise(context: Context) -> Advices:
    """Savings overlap, so they have no sum. `totals` are the range's usage."""
    threads, prices, total = threads_of(context), context.books.prices, context.total()
    findings = [
        *caches(threads),
        large_contexts(threads, prices),
        fixed_prompts(threads, context),
        quick_tiers(threads, prices),
        costly_subagents(threads, prices),
        failing_runs(threads, context),
    ]
    least = max(LEAST_SAVING, total.cost * LEAST_PERCENT // 100)
    worthwhile = sorted((f for f in findings if f.saving >= least), key=lambda finding: -finding.saving)
    ids = sorted(session for (session,) in context.books.names("session")) if worthwhile else []
    rows: list[Advice] = [
        {
            "kind": finding.kind,
            "title": _TITLES[finding.kind],
            "saving_usd": to_dollars(finding.saving),
            "share": ratio(finding.saving, total.cost),
            "requests": finding.requests,
            "requests_usd": to_dollars(finding.cost),
            "evidence": finding.evidence,
            "action": finding.action,
            "sessions": [
                {
                    "session": id,
                    "short_id": short_id(id, ids),
                    "source": source,
                    "saving_usd": to_dollars(saving),
                }
                for (source, id), saving in finding.savings.most_common(_SESSIONS_NAMED)
                if saving > 0
            ],
        }
        for finding in worthwhile
    ]
    examined = sum(turn.prompt + turn.seen.output for thread in threads for turn in thread.turns)
    return {**context.envelope("advise", rows, total.totals()), "examined_tokens": examined}
