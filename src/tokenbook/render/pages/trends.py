from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from tokenbook.render import chart
from tokenbook.render.page import Column, Drawing, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.text import dollars, gauge, short_count
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.trends import Trends
from tokenbook.usage.spelling import plural

_METRICS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "cost": ("Cost", lambda value: dollars(Decimal(value))),
    "tokens": ("Tokens", lambda value: short_count(round(value))),
    "hours": ("Active hours", lambda value: f"{value:,.1f}h"),
}
_SPARKLINE_WIDTH = 40
_GAUGE_WIDTH = 24


def trends(report: Trends) -> Page:
    title, show = _METRICS[report["metric"]]
    rows, by, summary = report["rows"], report["by"], report["summary"]

    def value(row: Row) -> str:
        return parts.cost(row) if report["metric"] == "cost" else show(row["value"])

    blocks: list[Table | Text | Drawing] = []
    if summary["peak"]:
        values, spikes = [float(row["value"]) for row in rows], [row["spike"] for row in rows]
        peak = next(row for row in rows if row["period"] == summary["peak"])
        blocks += [
            Drawing(
                lambda width: chart.columns(values, spikes, [row["period"] for row in rows], show, width)
            ),
            Text(
                f"{value({**report['totals'], **summary})} in {plural(len(rows), 'day')}, "
                f"{show(summary['mean'])} a day. The peak was {value(peak)} on {peak['period']}."
            ),
        ]
    if any(map(any, report["week"])):
        week = [[float(value) for value in day] for day in report["week"]]
        heading = [
            Text(f"{'Tokens' if report['metric'] == 'tokens' else 'Cost'} by weekday and hour", "bold")
        ]
        blocks.append(Drawing(lambda width: [heading, *chart.week(week, width)] if width >= 28 else []))
    lines = [
        *(parts.name_column(dimension, least=10) for dimension in by),
        Column(title, value, right=True),
        Column("By day, each on its own scale", _sparkline, drop=1, style="cyan"),
    ]
    blocks += [Table(lines, report["series"]), _spikes(report)]
    if report["last_7_days"]["events"] or report["month"]["events"] or report["month"]["budget_usd"]:
        blocks.append(_outlook(report))
    page = parts.page(f"{title} by day", report, blocks, ("period", *by, "value", "spike", *TOTALS))
    if not by:
        return page
    series: Sequence[Row] = report["series"]
    records = (
        {
            "period": row["period"],
            **{dimension: line[dimension] for dimension in by},
            "value": line["values"][day],
        }
        for day, row in enumerate(rows)
        for line in series
    )
    return page._replace(fields=("period", *by, "value"), records=records)


def _sparkline(line: Row) -> str:
    return chart.sparkline([float(value) for value in line["values"]], _SPARKLINE_WIDTH)


def _spikes(report: Trends) -> Table:
    median = report["summary"]["median_cost_usd"]
    columns = [
        Column(
            "Cost spike", lambda row: f"▲ {date.fromisoformat(row['period']):%a %Y-%m-%d}", style="yellow"
        ),
        parts.count_column("Requests", "events", drop=2),
        parts.cost_columns(report["totals"])[0],
        Column(
            "Against the median",
            lambda row: f"{row['cost_usd'] / median:,.1f}×" if median else "-",
            True,
            drop=1,
        ),
    ]
    return Table(columns, [row for row in report["rows"] if row["spike"]])


def _outlook(report: Trends) -> Table:
    month = report["month"]
    projected = {**month, "cost_usd": month["projected_usd"]}
    rows = [
        {"title": "Today", **report["today"]},
        {"title": "Last 7 days", **report["last_7_days"]},
        {
            "title": f"This month, day {month['days_elapsed']} of {month['days']}",
            **month,
            "used": month["budget_used"],
        },
        {"title": "Month end, at this pace", **projected, "used": month["budget_projected"]},
    ]
    columns = [
        Column("Now, under these filters" if report["filters"] else "Now", lambda row: row["title"]),
        Column("Cost", parts.cost, right=True),
    ]
    if month["budget_usd"]:
        columns.append(
            Column(f"Of the {dollars(month['budget_usd'])} budget", _gauge, short=_used, style=_alarm)
        )
    return Table(columns, rows)


def _used(row: Row) -> str:
    return f"{row['used']:4.0%}" if "used" in row else ""


def _gauge(row: Row) -> str:
    return f"{gauge(row['used'], _GAUGE_WIDTH)} {_used(row)}" if "used" in row else ""


def _alarm(row: Row) -> str:
    used = row.get("used", 0)
    return "red" if used > 1 else "yellow" if used > 0.8 else "green"
