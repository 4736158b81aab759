"""Caches that ran out in a pause."""

from collections.abc import Iterator
from itertools import pairwise

from tokenbook.reports.advice.threads import Finding, Thread, Turn
from tokenbook.reports.timeline import LARGE_WRITE, PAUSE_MS
from tokenbook.usage.money import to_dollars
from tokenbook.usage.query import HOUR_MS
from tokenbook.usage.spelling import plural


def caches(threads: list[Thread]) -> Iterator[Finding]:
    rewrites = Finding(
        "cache_rewrites",
        "Compact before a break, or start a new session after it, so that less is sent again.",
    )
    longer = Finding(
        "one_hour_cache", "Use the one-hour cache. In Claude Code, set ENABLE_PROMPT_CACHING_1H=1."
    )
    for thread in threads:
        surcharge = sum(
            _surcharge(turn) * (turn.seen.cache_write - turn.seen.cache_write_1h) for turn in thread.turns
        )
        longer.add(thread, -surcharge)
        for before, turn in pairwise(thread.turns):
            if turn.at - before.at > PAUSE_MS and (lost := _lost(before, turn)):
                saving = lost * (_rate_of_lost(turn) - turn.rates.cache_read)
                rewrites.add(thread, saving, turn)
                if (
                    turn.at - before.at <= HOUR_MS
                    and _surcharge(turn)
                    and turn.seen.cache_write > turn.seen.cache_write_1h
                ):
                    longer.add(thread, saving + lost * _surcharge(turn), turn)

    rewrites.evidence = (
        f"{plural(rewrites.requests, 'request')} sent the context again after a pause of over 5 minutes."
    )
    if longer.saving < 0:
        rewrites.evidence += f" The one-hour cache would have cost ${to_dollars(-longer.saving):,.2f} more."
    longer.evidence = (
        f"{plural(longer.requests, 'pause')} of under an hour cost more than the dearer writes would have."
    )
    yield from (rewrites, longer)


def _lost(before: Turn, turn: Turn) -> int:
    """The tokens of the last prompt that were paid for in full again, if that was most of the prompt."""
    seen = turn.seen
    again = seen.cache_write or seen.input  # Some providers charge nothing extra for a write, and log none.
    if seen.model != before.seen.model or again < max(LARGE_WRITE, seen.cache_read):
        return 0
    return max(min(again, before.prompt - seen.cache_read), 0)


def _rate_of_lost(turn: Turn) -> int:
    seen, rates = turn.seen, turn.rates
    if not seen.cache_write:
        return rates.input
    return rates.cache_write_1h if seen.cache_write_1h == seen.cache_write else rates.cache_write


def _surcharge(turn: Turn) -> int:
    return turn.rates.cache_write_1h - turn.rates.cache_write
