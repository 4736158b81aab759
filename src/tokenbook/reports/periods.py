"""Usage by day, week or month."""

from collections import defaultdict

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.selection import Names, splits
from tokenbook.reports.engine.tally import Key, Tally, costliest, nest, ranked_rows
from tokenbook.reports.engine.values import Report, Totals, named

_NAMES = {"day": "daily", "week": "weekly", "month": "monthly"}


class Period(Totals):
    period: str
    models: list[Totals]


class Periods(Report[Period, Totals]):
    by: list[str]


def periods(context: Context, *, by: Names = ()) -> Periods:
    """One row for each period with usage, oldest first; with `by`, for each of its parts, costliest first."""
    by = splits(by)
    tallies: dict[Key, Tally] = defaultdict(Tally)
    for key, usage, charge in context.charged(context.unit, *by):
        tallies[*key, usage.model].add(usage, charge)
    models = nest(tallies, 1 + len(by))
    sums = {key: Tally(parts.values()) for key, parts in models.items()}
    rows: list[Period] = [
        {
            "period": key[0].isoformat()[: 7 if context.unit == "month" else 10],
            **named(by, key[1:], tally.totals()),
            "models": ranked_rows(models[key], "model"),
        }
        for key, tally in sorted(costliest(sums), key=lambda item: item[0][0])
    ]
    return {**context.envelope(_NAMES[context.unit], rows, Tally(sums.values()).totals()), "by": by}
