"""Budgets and plans. Each has a period and filters of its own."""

from datetime import date

from tokenbook.reports.budgets.report import budget
from tokenbook.reports.calls.summary import MAX_GROUPS
from tokenbook.reports.dashboard.facts import FIGURES, Table, table_of
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.plans import configured_plans, plans

_STANDING = (
    "budget", "value", "since", "until", "enforce", "budget_usd", "spent_usd", "held_usd", "left_usd", "used",
    "over", "runs_out_at", "refused_at", "unpriced_events",
)  # fmt: skip
_CYCLE = ("plan", "source", "since", "until", "current", *FIGURES, "price_usd", "limits_hit")


def plan_cycles(context: Context) -> Table:
    is_shown = _holds_all(context) and configured_plans(context.books.settings)
    rows = plans(context)["rows"] if is_shown else []
    return table_of(_CYCLE, ({**row, "since": date.fromisoformat(row["period"])} for row in rows))


def budgets(context: Context, *, by_label: bool = True) -> Table:
    """A label's values can name customers."""
    rows = budget(context, top=MAX_GROUPS)["rows"] if _holds_all(context) else []
    return table_of(_STANDING, (row for row in rows if by_label or not row["value"]))


def _holds_all(context: Context) -> bool:
    """Otherwise these would tell of usage that the command's options keep out of the page."""
    return context.span == Span() and not context.filters
