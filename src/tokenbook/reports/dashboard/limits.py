"""The windows of usage limits, each split by all that the dashboard filters by."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from tokenbook.reports.dashboard.facts import FIGURES, Table, dimensions, table_of
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.limits.block_placing import BLOCK_MS
from tokenbook.reports.limits.blocks import block_tallies
from tokenbook.reports.limits.report import window_uses
from tokenbook.reports.limits.shares import ELSEWHERE
from tokenbook.reports.limits.windows import window_row
from tokenbook.usage.query import MINUTE_MS

_WINDOW = (
    "window", "source", "account", "limit", "window_minutes", "starts_at", "resets_at", "used_percent",
    "read_at", "elsewhere_percent", "runs_out_at",
)  # fmt: skip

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
        {**row, "window": number, "source": window["source"], "account": window["account"]}
        for number, (window, parts) in enumerate(found)
        for row in (window, *parts)
    ]
    return table_of((*_WINDOW, *_names(context), "estimated_percent", *FIGURES), rows)


def _names(context: Context) -> list[str]:
    return [*(name for name in dimensions(context) if name not in _WINDOW), "session"]


def _read(context: Context) -> Iterator[tuple[_Cells, Sequence[_Cells]]]:
    names = _names(context)
    for window, tallies, points in window_uses(context):
        parts = [
            {
                **{name: context.naming.name(name, user.name) for name in names},
                "estimated_percent": points.get(user, 0.0),
                **tally.totals(),
            }
            for user, tally in tallies.items()
        ]
        yield {**window_row(window, context), "elsewhere_percent": points.get(ELSEWHERE, 0.0)}, parts


def _estimated(context: Context, read: list[_Cells]) -> Iterator[tuple[_Cells, Sequence[_Cells]]]:
    minutes, names = BLOCK_MS // MINUTE_MS, _names(context)
    alike = [row for row in read if row["window_minutes"] == minutes and row["resets_at"]]
    for (source, account, *person, start), tallies in block_tallies(context, *names).items():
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
            owner = dict(zip(("source", "account", "person"), (source, account, *person), strict=False))
            parts = [dict(zip(names, key, strict=True), **tally.totals()) for key, tally in tallies.items()]
            yield {**owner, "window_minutes": minutes, "starts_at": starts, "resets_at": ends}, parts
