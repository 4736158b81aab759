from tokenbook.render.page import Column, Page, Row, Table
from tokenbook.render.pages import parts
from tokenbook.render.text import duration, percent
from tokenbook.reports.tools import Tools

_FIELDS = (
    "tool", "calls", "errors", "unknown", "error_rate", "sessions", "duration_seconds", "mean_seconds",
    "longest_seconds", "share", "top_project", "sources",
)  # fmt: skip
_OFTEN_FAILING = 0.1


def tools(report: Tools) -> Page:
    rows, totals = report["rows"], report["totals"]
    columns = [
        parts.name_column("tool", least=20),
        parts.count_column("Calls", "calls"),
        parts.bar_column(lambda row: row["calls"]),
        Column("Errors", _errors, right=True, summed=True),
        Column("Rate", lambda row: percent(row["error_rate"]), right=True, summed=True, style=_alarm),
        *([parts.count_column("Unknown", "unknown", drop=5)] if totals["unknown"] else []),
        _time_column("Mean", "mean_seconds", drop=2),
        _time_column("Longest", "longest_seconds", drop=7),
        _time_column("Time", "duration_seconds", drop=4),
        parts.count_column("Sessions", "sessions", drop=3),
        parts.name_column("top_project", "Top project", drop=6, least=12),
        Column("Agents", lambda row: ", ".join(row["sources"]), drop=8, least=13, style="dim", listed=True),
    ]
    notes = parts.omitted(report, "tool")
    if totals["unknown"]:
        notes.append(f"The rate leaves out calls with no logged outcome: {totals['unknown']:,}.")
    if totals["duration_seconds"] is not None:
        notes.append("Time runs from a call to its result, with any wait for your approval.")
    return parts.page("Tools", report, [Table(columns, rows, totals)], _FIELDS, notes)


def _time_column(title: str, key: str, drop: int) -> Column:
    def cell(row: Row) -> str:
        seconds = row[key]
        return "-" if seconds is None else f"{seconds:.1f}s" if seconds < 60 else duration(seconds)

    return Column(title, cell, right=True, drop=drop, summed=True)


def _errors(row: Row) -> str:
    return "-" if row["error_rate"] is None else f"{row['errors']:,}"


def _alarm(row: Row) -> str:
    return "yellow" if (row["error_rate"] or 0) >= _OFTEN_FAILING else ""
