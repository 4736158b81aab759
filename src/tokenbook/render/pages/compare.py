from collections.abc import Callable
from typing import Any

from tokenbook.render.page import Column, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.text import count, dollars, short_count
from tokenbook.reports.compare import Comparison

_TITLES = {
    "cost_usd": "Cost",
    "events": "Requests",
    "active_days": "Active days",
    "total": "Tokens",
    "input": "  Input",
    "output": "  Output",
    "cache_write": "  Cache write",
    "cache_read": "  Cache read",
}


def compare(report: Comparison) -> Page:
    by, baseline = report["by"], report["baseline"]
    sides = {"totals": report["totals"], "baseline_totals": baseline["totals"]}
    measured = {row["metric"]: row for row in report["rows"]}
    rows = [
        {**measured[metric], "title": title, **(sides if metric == "cost_usd" else {})}
        for metric, title in _TITLES.items()
        if measured
    ]
    figures = [
        _side_column("Current", "current", "totals"),
        _side_column("Baseline", "baseline", "baseline_totals"),
        Column("Difference", _difference(count), True, _difference(short_count), drop=1, style=_direction),
        Column("Change", _percent, right=True, style=_direction),
    ]
    blocks: list[Table | Text] = [
        Text(f"Against {parts.dates({**baseline, 'last': None})}."),
        Table([Column("Measure", lambda row: row["title"]), *figures], rows),
        Table(
            [*(parts.name_column(name, least=10) for name in by), *figures],
            report["costs"],
            title=f"Cost by {', '.join(by)}",
        ),
    ]
    fields = ("metric", *by, "current", "baseline", "difference", "percent")
    records = [*report["rows"], *({"metric": "cost_usd", **row} for row in report["costs"])]
    return parts.page("Comparison", report, blocks, fields)._replace(records=records)


def _side_column(title: str, key: str, totals: str) -> Column:
    def cell(number: Callable[[int], str]) -> Callable[[Row], str]:
        return lambda row: parts.cost(row[totals]) if totals in row else number(row[key])

    return Column(title, cell(count), right=True, short=cell(short_count))


def _costs(row: Row) -> str:
    """The marks of a row's two costs, "~" and "-", which carry over to what is worked out from them."""
    return "".join(parts.cost(row[side])[0] for side in ("totals", "baseline_totals") if side in row)


def _difference(number: Callable[[int], str]) -> Callable[[Row], str]:
    def cell(row: Row) -> str:
        size: Any = abs(row["difference"])
        sign = "+" if row["difference"] > 0 else "-" if size else ""
        marks = _costs(row)
        if "-" in marks:
            return "-"
        return "~" * ("~" in marks) + sign + (dollars(size) if marks else number(size))

    return cell


def _percent(row: Row) -> str:
    if "-" in _costs(row):
        return "-"
    if row["percent"] is None:
        return "new"
    arrow = "▲" if row["difference"] > 0 else "▼" if row["difference"] else "="
    return f"{abs(row['percent']):,.1f}% {arrow}"


def _direction(row: Row) -> str:
    return "yellow" if row["difference"] > 0 else "green" if row["difference"] else "dim"
