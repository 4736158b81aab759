from tokenbook.render.page import Column, Page, Row, Table
from tokenbook.render.pages import parts
from tokenbook.render.text import count, dollars
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.projects import Projects

_FIELDS = ("project", "path", "repository", *TOTALS, "share", "active_days", "last", "models")
_GIT_FIELDS = (
    "commits", "lines_added", "lines_removed", "lines_changed", "usd_per_commit", "usd_per_thousand_lines",
)  # fmt: skip


def projects(report: Projects) -> Page:
    totals = {**report["totals"], **report["summary"]}
    if "commits" in totals:
        return _with_commits(report, totals)
    cost, bar = parts.cost_columns(totals)
    columns = [
        parts.name_column("project", least=20),
        parts.count_column("Active days", "active_days", drop=4),
        Column("Last used", lambda row: f"{row['last']:%Y-%m-%d}", drop=6),
        parts.count_column("Requests", "events", drop=3),
        parts.token_column("Tokens", "total"),
        cost,
        parts.share_column(drop=2),
        bar,
        parts.models_column(drop=5, most=3),
    ]
    table = Table(columns, report["rows"], totals)
    return parts.page("Projects", report, [table], _FIELDS, parts.omitted(report, "project"))


def _with_commits(report: Projects, totals: Row) -> Page:
    def figure(title: str, key: str, drop: int = 0) -> Column:
        def cell(row: Row) -> str:
            if (value := row[key]) is None:
                return "-"
            return (
                count(value)
                if isinstance(value, int)
                else "~" * bool(row["unpriced_events"]) + dollars(value)
            )

        return Column(title, cell, right=True, drop=drop, summed=True)

    columns = [
        parts.name_column("project", least=20),
        parts.count_column("Active days", "active_days", drop=4),
        parts.cost_columns(totals)[0],
        figure("Commits", "commits"),
        figure("Added", "lines_added", drop=3),
        figure("Removed", "lines_removed", drop=3),
        figure("Lines changed", "lines_changed", drop=1),
        figure("Per commit", "usd_per_commit"),
        figure("Per 1K lines", "usd_per_thousand_lines", drop=2),
    ]
    notes = [
        *parts.omitted(report, "project"),
        "Your own commits on days with usage, without merges. No measure of their worth.",
    ]
    table = Table(columns, report["rows"], totals)
    return parts.page("Projects", report, [table], (*_FIELDS, *_GIT_FIELDS), notes)
