"""Usage by day, week or month."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from tokenbook.pricing import Charge
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.selection import Names, splits
from tokenbook.reports.engine.tally import Key, Tally, costliest, nest, ranked_rows
from tokenbook.reports.engine.values import Report, Totals, named
from tokenbook.usage.query import Slice

_NAMES = {"day": "daily", "week": "weekly", "month": "monthly"}


class Period(Totals):
    period: str
    models: list[Totals]


class Periods(Report[Period, Totals]):
    by: list[str]


def periods(context: Context, *, by: Names = ()) -> Periods:
    """One row for each period with usage, oldest first; with `by`, for each of its parts, costliest first."""
    by, width = splits(by), 7 if context.unit == "month" else 10
    rows, totals = period_rows(context.charged(context.unit, *by), by, lambda day: day.isoformat()[:width])
    return {**context.envelope(_NAMES[context.unit], rows, totals), "by": by}


def period_rows(
    charged: Iterable[tuple[Key, Slice, Charge]], by: list[str], name: Callable[[Any], str]
) -> tuple[list[Period], Totals]:
    """Each key is a period's start, then the values of `by`."""
    tallies: dict[Key, Tally] = defaultdict(Tally)
    for key, usage, charge in charged:
        tallies[*key, usage.model].add(usage, charge)
    models = nest(tallies, 1 + len(by))
    sums = {key: Tally(parts.values()) for key, parts in models.items()}
    rows: list[Period] = [
        {
            "period": name(key[0]),
            **named(by, key[1:], tally.totals()),
            "models": ranked_rows(models[key], "model"),
        }
        for key, tally in sorted(costliest(sums), key=lambda item: item[0][0])
    ]
    return rows, Tally(sums.values()).totals()
