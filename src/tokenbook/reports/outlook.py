"""This month so far, where it is heading, and the budget."""

from datetime import date
from decimal import Decimal

from tokenbook.reports.engine.dates import month_end
from tokenbook.reports.engine.tally import Tally, ratio
from tokenbook.reports.engine.values import Totals
from tokenbook.usage.money import DIGITS, to_dollars


class Month(Totals):
    month: str
    days_elapsed: int
    days: int
    projected_usd: Decimal
    budget_usd: Decimal | None
    budget_used: float | None
    budget_projected: float | None


def month_outlook(month_to_date: Tally, today: date, budget: int | None) -> Month:
    """The projection is the spend so far, over the days so far with today, times the days in the month."""
    projected = round(month_to_date.cost * month_end(today).day // today.day, 2 - DIGITS)
    return {
        "month": today.isoformat()[:7],
        "days_elapsed": today.day,
        "days": month_end(today).day,
        **month_to_date.totals(),
        "projected_usd": to_dollars(projected),
        "budget_usd": None if budget is None else to_dollars(budget),
        "budget_used": ratio(month_to_date.cost, budget or 0),
        "budget_projected": ratio(projected, budget or 0),
    }
