"""Five-hour blocks, estimated from the times of an agent's requests."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from tokenbook.reports.context import Context
from tokenbook.reports.days import Span
from tokenbook.reports.totals import Key, Report, Row, Tally, nest, ranked_rows
from tokenbook.usage.money import DIGITS, to_dollars
from tokenbook.usage.query import DAY_MS, QUARTER_MS, Query

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
BLOCK_MS = 5 * HOUR_MS


def blocks(context: Context, *, active: bool = False) -> Report:
    """Oldest first. The range and the filters change what is counted in a block, never where it lies."""
    tallies = _active(context) if active else block_tallies(context, "model")
    rows = [_row(context, key, tallies[key]) for key in sorted(tallies, key=lambda key: key[::-1])]
    if active and not rows and context.total().events:
        context.notes.append("No block is active. The next request starts one.")
    total = Tally(tally for models in tallies.values() for tally in models.values())
    return context.envelope("blocks", rows, total.totals(), estimated=True, active_only=active)


def active_rows(context: Context, reach: int | None = None) -> list[Row]:
    return [_row(context, key, models) for key, models in sorted(_active(context, reach).items())]


def _active(context: Context, reach: int | None = None) -> dict[Key, dict[Key, Tally]]:
    since = max(context.span.since or context.today.min, context.zone.day(context.now - BLOCK_MS))
    recent = context.narrowed(Span(since, context.span.until))
    found = block_tallies(recent, "model", reach=reach)
    return {key: models for key, models in found.items() if key[1] <= context.now < key[1] + BLOCK_MS}


def block_tallies(context: Context, *by: str, reach: int | None = None) -> dict[Key, dict[Key, Tally]]:
    """By source and start, then `by`. Earlier blocks are followed back for at most `reach` milliseconds."""
    start, end, *_ = context.query()
    charged = list(context.charged("source", "quarter", *by))
    busy: dict[str, set[int]] = defaultdict(set)
    for key, _, _ in charged:
        busy[key[0]].add(key[1] * QUARTER_MS)
    if busy and set(context.where) - {"source"}:
        _add_busy(context, busy, start, end)
    if start is not None:
        _look_back(context, busy, start, reach)

    starts = {source: _starts(times) for source, times in busy.items()}
    tallies: dict[Key, Tally] = defaultdict(Tally)
    for (source, quarter, *names), usage, charge in charged:
        own = starts[source]
        tallies[source, own[bisect_right(own, quarter * QUARTER_MS) - 1], *names].add(usage, charge)
    return nest(tallies, 2)


def _add_busy(context: Context, busy: dict[str, set[int]], start: int | None, end: int | None) -> None:
    """Adds the quarter hours in which these sources have any usage."""
    query = Query(start, end, by=("source", "quarter"), where={"source": list(busy)})
    for store in context.books.stores:
        for usage in store.usage(query):
            busy[str(usage.group[0])].add(int(usage.group[1]) * QUARTER_MS)


def _look_back(context: Context, busy: dict[str, set[int]], start: int, reach: int | None) -> None:
    """After five idle hours a block starts whatever came before, so that is as far as one must look."""

    def has_pause(times: set[int]) -> bool:
        until_first = [
            known_from,
            *sorted(at for at in times if at < start),
            min(at for at in times if at >= start),
        ]
        return any(later - earlier >= BLOCK_MS for earlier, later in pairwise(until_first))

    known_from, step = start, DAY_MS
    while unsettled := {source: times for source, times in busy.items() if not has_pause(times)}:
        if reach is not None and start - known_from >= reach:
            break
        _add_busy(context, unsettled, known_from - step, known_from)
        known_from, step = known_from - step, step * 2


def _starts(times: Iterable[int]) -> list[int]:
    starts: list[int] = []
    for at in sorted(times):
        if not starts or at >= starts[-1] + BLOCK_MS:
            starts.append(at // HOUR_MS * HOUR_MS)
    return starts


def _row(context: Context, key: Key, models: dict[Key, Tally]) -> Row:
    (source, start), tally, moment = key, Tally(models.values()), context.zone.moment
    left = start + BLOCK_MS - context.now
    is_active = 0 < left <= BLOCK_MS
    # Two requests a second apart are no pace that anyone keeps up.
    worked = tally.last > tally.first and max(tally.last - tally.first, MINUTE_MS)
    has_cost = tally.unpriced_events < tally.events
    row = {
        "source": source,
        "start": moment(start),
        "end": moment(start + BLOCK_MS),
        "active": is_active,
        "first": moment(tally.first),
        "last": moment(tally.last),
        **tally.totals(),
        "tokens_per_minute": round(tally.total * MINUTE_MS / worked) if worked else None,
        "usd_per_hour": None,
        "remaining_seconds": left // 1000 if is_active else None,
        "projected_total": tally.total * (worked + left) // worked if worked and is_active else None,
        "projected_usd": None,
        "models": ranked_rows(models, "model"),
    }
    if worked and has_cost:
        row["usd_per_hour"] = to_dollars(round(tally.cost * HOUR_MS // worked, 4 - DIGITS))
        if is_active:
            row["projected_usd"] = to_dollars(round(tally.cost * (worked + left) // worked, 2 - DIGITS))
    return row
