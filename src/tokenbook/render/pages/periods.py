from collections.abc import Sequence

from tokenbook.render.page import Column, Page, Table
from tokenbook.render.pages import parts
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.periods import Periods

_HEADINGS = {"daily": "Date", "weekly": "Week of", "monthly": "Month"}


def periods(report: Periods, when: Sequence[Column] = ()) -> Page:
    by, totals = report["by"], report["totals"]
    columns = [
        *(when or [Column(_HEADINGS[report["report"]], lambda row: row["period"], repeats=False)]),
        *(parts.name_column(dimension, least=max(48 // (len(by) + 1) - 2, 12)) for dimension in by),
        parts.count_column("Requests", "events", drop=2),
        *parts.token_columns(drop=3),
        *parts.cost_columns(totals),
        *([] if "model" in by else [parts.models_column(drop=7)]),
    ]
    title = f"{report['report'].capitalize()} usage" + (f" by {', '.join(by)}" if by else "")
    return parts.page(
        title, report, [Table(columns, report["rows"], totals)], ("period", *by, *TOTALS, "models")
    )
