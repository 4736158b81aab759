"""The facts of the status line."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypedDict

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.values import Report, Totals
from tokenbook.reports.limits.windows import Gauge, series_of, window_row
from tokenbook.reports.statusline.input import SOURCE, Handed, parse
from tokenbook.usage.money import from_dollars, to_dollars
from tokenbook.usage.query import DAY_MS
from tokenbook.usage.readings import FIVE_HOURS, Reading

if TYPE_CHECKING:
    from tokenbook.reports.limits.blocks import Block
    from tokenbook.reports.outlook import Month
    from tokenbook.reports.statusline.budgets import Tightest

_REACH_MS = 7 * DAY_MS  # How far back it looks for readings, and for the pause that places a block.


class AgentFigure(TypedDict):
    id: str
    cost_from: str
    cost_usd: Decimal


class LedgerFigure(Totals):
    id: str
    cost_from: str
    behind: bool


class ContextUse(TypedDict):
    tokens: int | None
    percent: float | None


class Spend(TypedDict):
    used_percent: float
    resets_at: datetime | None
    used_usd: Decimal | None
    limit_usd: Decimal | None


class Facts(TypedDict):
    model: str | None
    session: AgentFigure | LedgerFigure | None
    context: ContextUse | None
    block: "Block | None"
    month: "Month | None"
    streak_days: int | None
    budget: "Tightest | None"
    spend_limit: Spend | None


class Status(Report[Gauge, Totals], Facts):
    now: datetime
    behind: bool


def statusline(context: Context, *, input: Mapping[str, Any] | None = None) -> Status:
    """`input` is the object that Claude Code sends. `totals` are today's, and `rows` the open windows."""
    report = status(context, parse(input and dict(input), context.now))
    if context.books.settings.values["budgets"]:
        from tokenbook.reports.statusline.budgets import tightest_of

        report["budget"] = tightest_of(context)
    return report


def status(
    context: Context, handed: Handed | None, *, session_read: bool = True, behind: bool = False
) -> Status:
    """`behind` says that there may be usage which the ledger has yet to read."""
    today = context.narrowed(Span(context.today, context.today))
    rows = _windows(context, handed.readings if handed else _latest_readings(context))
    rows = [row for row in rows if handed or row["active"]]
    facts = Facts(
        model=None,
        session=None,
        context=None,
        block=None,
        month=None,
        streak_days=None,
        budget=None,
        spend_limit=None,
    )
    if handed:
        facts["model"] = handed.model or None
        facts["session"] = _session(context, handed, session_read)
        if limit := handed.spend_limit:
            used, most = (None if usd is None else to_dollars(from_dollars(usd)) for usd in limit[2:])
            resets = context.zone.moment(limit.resets) if limit.resets else None
            facts["spend_limit"] = Spend(
                used_percent=limit.percent, resets_at=resets, used_usd=used, limit_usd=most
            )
        if handed.context_percent is not None or handed.context_tokens:
            facts["context"] = {"tokens": handed.context_tokens, "percent": handed.context_percent}
        if not any(row["active"] and row["window_minutes"] == FIVE_HOURS for row in rows):
            from tokenbook.reports.limits.blocks import active_rows

            blocks = active_rows(
                context.narrowed(Span(), source=[SOURCE], account=[handed.account]), _REACH_MS
            )
            facts["block"] = next(iter(blocks), None)
    else:
        facts["streak_days"] = _streak(context)
    if (budget := context.books.settings.monthly_budget) or not handed:
        from tokenbook.reports.outlook import month_outlook

        month = context.narrowed(Span(context.today.replace(day=1), context.today)).total()
        facts["month"] = month_outlook(month, context.today, budget)
    totals = today.total().totals()
    return {
        **today.envelope("statusline", rows, totals),
        "now": context.zone.moment(context.now),
        "behind": behind,
        **facts,
    }


def earliest_needed(context: Context, handed: Handed | None) -> int:
    """The time from which `status` sums usage, sessions aside."""
    since = context.today - timedelta(1)  # A block can have begun yesterday.
    if context.books.settings.monthly_budget or not handed:
        since = min(since, context.today.replace(day=1))
    return context.zone.bounds(Span(since))[0] or 0


def session_usage(context: Context, handed: Handed) -> Tally:
    own = context.narrowed(Span())
    own.where = {"source": [SOURCE], "session": [handed.session]}
    return own.total()


def _session(context: Context, handed: Handed, is_read: bool) -> AgentFigure | LedgerFigure | None:
    """The ledger's figure, as in `tokenbook session`. Claude Code's own stands in while that is short."""
    tally = session_usage(context, handed)
    theirs = None if handed.cost is None else from_dollars(handed.cost)
    if theirs is not None and (not is_read or not tally.cost) and theirs > tally.cost:
        return {"id": handed.session, "cost_from": "agent", "cost_usd": to_dollars(theirs)}
    if not tally.events:
        return None
    return {"id": handed.session, "cost_from": "ledger", "behind": not is_read, **tally.totals()}


def _latest_readings(context: Context) -> list[Reading]:
    view, sources = context.ledger("The status line"), context.where.get("source", (SOURCE, "codex"))
    return [
        reading for source in sources for reading in view.latest_readings(source, context.now - _REACH_MS)
    ]


def _windows(context: Context, readings: Iterable[Reading]) -> list[Gauge]:
    """Of each limit on a whole account, the window that was read last."""
    latest = [series[-1][1] for series in series_of(r for r in readings if r.limit == r.source)]
    rows = [window_row(window, context) for window in latest]
    return sorted(rows, key=lambda row: (row["source"], row["account"], row["window_minutes"]))


def _streak(context: Context) -> int:
    """Days in a row with usage. Today does not break it before it is over."""

    def is_active(back: int) -> bool:
        day = context.today - timedelta(back)
        return context.ledger("The status line").has_usage(context.narrowed(Span(day, day)).query())

    back = first = 0 if is_active(0) else 1
    while is_active(back):
        back += 1
    return back - first
