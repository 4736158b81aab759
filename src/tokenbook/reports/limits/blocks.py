"""Five-hour blocks, estimated from the times of an agent's requests."""

from datetime import datetime
from decimal import Decimal

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.tally import Key, Tally, costliest, nest
from tokenbook.reports.engine.values import Report, Totals, named
from tokenbook.reports.limits.block_placing import BLOCK, BLOCK_MS, ByBlock, block_starts, blocks_by
from tokenbook.usage.fields import APP
from tokenbook.usage.money import DIGITS, to_dollars
from tokenbook.usage.query import HOUR_MS, MINUTE_MS


class Block(Totals):
    """From a team's database, also with `person`."""

    source: str
    account: str
    start: datetime
    end: datetime
    active: bool
    first: datetime
    last: datetime
    tokens_per_minute: int | None
    usd_per_hour: Decimal | None
    remaining_seconds: int | None
    projected_total: int | None
    projected_usd: Decimal | None
    models: list[str]


class Blocks(Report[Block, Totals]):
    estimated: bool
    active_only: bool
    captured: Totals


def blocks(context: Context, *, active: bool = False) -> Blocks:
    """Oldest first. The range and the filters change what is counted in a block, never where it lies."""
    tallies = _active(context) if active else block_tallies(context, "model")
    rows = [_row(context, key, tallies[key]) for key in sorted(tallies, key=lambda key: (key[-1], key))]
    if active and not rows and context.total().events:
        context.notes.append("No block is active. The next request starts one.")
    calls = Tally() if active else _captured(context)
    if calls.events and not rows:
        context.notes.append("Captured calls have no blocks. See tokenbook calls.")
    total = Tally([calls, *(tally for models in tallies.values() for tally in models.values())])
    return {
        **context.envelope("blocks", rows, total.totals()),
        "estimated": True,
        "active_only": active,
        "captured": calls.totals(),
    }


def _captured(context: Context) -> Tally:
    """They are in no block, but the total is that of every other report."""
    if APP not in context.where.get("source", [APP]) or not context.books.calls:
        return Tally()
    return context.narrowed(source=[APP]).over([context.books.calls]).total()


def active_rows(context: Context, reach: int | None = None) -> list[Block]:
    return [_row(context, key, models) for key, models in sorted(_active(context, reach).items())]


def _active(context: Context, reach: int | None = None) -> dict[Key, dict[Key, Tally]]:
    since = max(context.span.since or context.today.min, context.zone.day(context.now - BLOCK_MS))
    recent = context.narrowed(Span(since, context.span.until))
    found = block_tallies(recent, "model", reach=reach)
    return {key: models for key, models in found.items() if key[-1] <= context.now < key[-1] + BLOCK_MS}


def block_tallies(context: Context, *by: str, reach: int | None = None) -> dict[Key, dict[Key, Tally]]:
    """By `blocks_by` and start, then `by`. Earlier blocks are followed back for at most `reach` ms."""
    users, starts = blocks_by(context.books), block_starts(context.books, context.query(), reach)
    split = context.over([ByBlock(store, users, starts) for store in context.stores])
    return nest(split.tally(*users, BLOCK, *by), len(users) + 1)


def _row(context: Context, key: Key, models: dict[Key, Tally]) -> Block:
    (source, account, *person, start), tally, moment = key, Tally(models.values()), context.zone.moment
    left = start + BLOCK_MS - context.now
    is_active = 0 < left <= BLOCK_MS
    # Two requests a second apart are no pace that anyone keeps up.
    worked = tally.last > tally.first and max(tally.last - tally.first, MINUTE_MS)
    has_cost = tally.unpriced_events < tally.events
    row: Block = {
        "source": source,
        "account": account,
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
        "models": [model for (model,), _ in costliest(models)],
    }
    if person:
        row = named(["person"], person, row)
    if worked and has_cost:
        row["usd_per_hour"] = to_dollars(round(tally.cost * HOUR_MS // worked, 4 - DIGITS))
        if is_active:
            row["projected_usd"] = to_dollars(round(tally.cost * (worked + left) // worked, 2 - DIGITS))
    return row
