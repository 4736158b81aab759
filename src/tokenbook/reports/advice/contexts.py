"""Contexts that grew large, and the part that every session starts with."""

from collections import defaultdict

from tokenbook.pricing import Prices
from tokenbook.reports.advice.threads import Finding, SessionKey, Thread, Turn
from tokenbook.reports.engine.context import Context
from tokenbook.usage.query import Query
from tokenbook.usage.spelling import plural

LARGE = 150_000
LEAN = 20_000  # About what an agent sends with no tools or instructions added.
SUMMARY = 10_000
_MOST_FIXED = 100_000  # A session that opens with more took a conversation over.


def large_contexts(threads: list[Thread], prices: Prices) -> Finding:
    finding = Finding(
        "large_context", f"Compact, or start a new session, when the context nears {LARGE // 1000}K tokens."
    )
    for thread in threads:
        large = [turn for turn in thread.turns if turn.prompt > LARGE]
        if large and (saving := _saved_by_compacting(thread.turns, prices)) > 0:
            finding.add(thread, saving, *large)
    finding.evidence = f"{plural(finding.requests, 'request')} had prompts of over {LARGE // 1000}K tokens."
    return finding


def _saved_by_compacting(turns: list[Turn], prices: Prices) -> int:
    """Replays the thread with a compaction after each request whose context has passed LARGE."""
    restart = min(turns[0].prompt, 2 * LEAN) + SUMMARY
    saving = dropped = last = 0
    for turn in turns:
        if turn.prompt < last * 0.8:  # It was compacted for real.
            dropped = 0
        elif last - dropped > LARGE:
            rates = turn.rates
            saving -= (
                (last - dropped) * rates.cache_read + SUMMARY * rates.output + restart * rates.cache_write
            )
            dropped = last - restart
        if dropped:
            saving += turn.cost() - turn.cost(turn.rates_for(prices, without=dropped), dropped)
        last = turn.prompt
    return saving


def fixed_prompts(threads: list[Thread], context: Context) -> Finding:
    finding = Finding(
        "fixed_prompt",
        "Drop the MCP servers, skills and instructions that you do not use. /context lists them.",
    )
    earlier = _begun_earlier(context, threads)
    by_project: dict[tuple[str, ...], list[Thread]] = defaultdict(list)
    for thread in threads:
        if not thread.subagent and thread.session not in earlier and thread.turns[0].prompt <= _MOST_FIXED:
            by_project[thread.session[0], *thread.project].append(thread)
    sizes = []
    for own in by_project.values():
        # What was typed differs from session to session, so the smallest opening is the nearest.
        fixed = min(thread.turns[0].prompt for thread in own)
        for thread in own if len(own) > 1 and fixed > LEAN else ():
            saving = sum(turn.cost() - turn.cost(without=fixed - LEAN) for turn in thread.turns)
            finding.add(thread, saving, *thread.turns)
            sizes.append(fixed)
    finding.evidence = (
        f"{plural(len(sizes), 'session')} began with {min(sizes, default=0) // 1000}K tokens or more,"
        f" which every request sent again. About {LEAN // 1000}K are the agent's own."
    )
    return finding


def _begun_earlier(context: Context, threads: list[Thread]) -> set[SessionKey]:
    if (start := context.query().start) is None:
        return set()
    query = Query(end=start, by=("source", "session"), where={"session": {t.session[1] for t in threads}})
    return {(str(source), str(session)) for source, session in context.ledger("Advice").groups(query)}
