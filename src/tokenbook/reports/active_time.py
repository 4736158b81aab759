"""Time at work: the gaps between a session's requests, each up to a cap. Parallel sessions count once."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.tally import Key
from tokenbook.usage.query import MINUTE_MS
from tokenbook.usage.times import milliseconds

LONGEST_GAP_MS = 5 * MINUTE_MS


def active_time(context: Context, by: Sequence[str] = ()) -> Counter[Key]:
    """Milliseconds, by day and then `by`."""
    stretches: dict[Key, list[list[int]]] = defaultdict(list)
    latest: dict[Key, list[int]] = {}  # Each session's stretch so far, which ends at its last request.
    for seen, names, _ in context.ledger("Active time").requests(context.query()):
        at, key = milliseconds(seen.at), tuple(context.naming.name(dimension, names.name) for dimension in by)
        session = (names.source, seen.origin.session, key)
        if stretch := latest.get(session):
            stretch[1] = min(at, stretch[1] + LONGEST_GAP_MS)
        if not stretch or stretch[1] < at:
            latest[session] = [at, at]
            stretches[key].append(latest[session])

    active: Counter[Key] = Counter()
    for key, own in stretches.items():
        counted_until = 0
        for start, end in own:
            while (start := max(start, counted_until)) < end:
                day = context.zone.day(start)
                counted_until = min(end, context.zone.bounds(Span(day, day))[1] or end)
                active[day, *key] += counted_until - start
    return active
