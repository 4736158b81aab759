from tokenbook.render.page import Column, Page, Table
from tokenbook.render.pages import parts
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.projects import Projects

_FIELDS = ("project", "path", "repository", *TOTALS, "share", "active_days", "last", "models")


def projects(report: Projects) -> Page:
    totals = {**report["totals"], **report["summary"]}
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
