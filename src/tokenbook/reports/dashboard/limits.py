"""The windows of usage limits, each split by all that the dashboard filters by."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from tokenbook.reports.dashboard.facts import Table, table_of
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.limits.block_placing import BLOCK_MS
from tokenbook.reports.limits.blocks import block_tallies
from tokenbook.reports.limits.report import window_uses
from tokenbook.reports.limits.shares import ELSEWHERE
from tokenbook.reports.limits.windows import window_row
from tokenbook.usage.fields import ON_PAGE
from tokenbook.usage.query import MINUTE_MS

_NAMES = (*(name for name in ON_PAGE if name != "source"), "session")
_WINDOW = (
    "window", "source", "limit", "window_minutes", "starts_at", "resets_at", "active", "used_percent",
    "elsewhere_percent", "runs_out_at",
)  # fmt: skip
_PART = (*_NAMES, "estimated_percent", "events", "total", "cost_usd", "unpriced_events")

_Cells = Mapping[str, Any]


def windows(context: Context, last: date, days: int) -> Table:
    """Those that overlap the `days` that end with `last`: sharing a window out reads each of its requests.

    A window has one row with no names and no usage, then one for each of its parts. One without
    `used_percent` is an estimated block, which is given only where the provider gave no reading.
    """
    since, until = context.span
    # A day more at each end, so that a block which crosses midnight is whole.
    span = Span(max(since or date.min, last - timedelta(days)), min(until or date.max, last + timedelta(1)))
    context = context.narrowed(span)
    read = list(_read(context)) if context.books.ledger else []
    found = [*read, *_estimated(context, [window for window, _ in read])]
    rows = [
        {**row, "window": number, "source": window["source"]}
        for number, (window, parts) in enumerate(found)
        for row in (window, *parts)
    ]
    return table_of((*_WINDOW, *_PART), rows)


def _read(context: Context) -> Iterator[tuple[_Cells, Sequence[_Cells]]]:
    for window, tallies, points in window_uses(context):
        parts = [
            {
                **{name: context.naming.name(name, user.name) for name in _NAMES},
                "estimated_percent": points.get(user, 0.0),
                **tally.totals(),
            }
            for user, tally in tallies.items()
        ]
        yield {**window_row(window, context), "elsewhere_percent": points.get(ELSEWHERE, 0.0)}, parts


def _estimated(context: Context, read: list[_Cells]) -> Iterator[tuple[_Cells, Sequence[_Cells]]]:
    minutes = BLOCK_MS // MINUTE_MS
    alike = [row for row in read if row["window_minutes"] == minutes and row["resets_at"]]
    for (source, account, *_, start), tallies in block_tallies(context, *_NAMES).items():
        starts, ends = context.zone.moment(start), context.zone.moment(start + BLOCK_MS)
        whole = Tally(tallies.values())
        first, last = context.zone.moment(whole.first), context.zone.moment(whole.last)
        is_read = any(
            (r["source"], r["account"]) == (source, account)
            and r["starts_at"] <= last
            and first < r["resets_at"]
            for r in alike
        )
        if not is_read:
            window = {"source": source, "window_minutes": minutes, "starts_at": starts, "resets_at": ends}
            parts = [dict(zip(_NAMES, key, strict=True), **tally.totals()) for key, tally in tallies.items()]
            yield {**window, "active": start <= context.now < start + BLOCK_MS}, parts
