from tokenbook.render.page import Column, Page, Row, Table
from tokenbook.render.pages import parts
from tokenbook.render.text import dollars, percent
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.models import Models

_FIELDS = (
    "model", *TOTALS, "share", "usd_per_million", "cache_hit_rate", "cache_savings_usd", "price_entries",
    "cost_modes",
)  # fmt: skip
_MODES = {"provider": "the provider", "agent": "the agent", "config": "config.toml", "unpriced": "no price"}


def models(report: Models) -> Page:
    totals = {**report["totals"], **report["summary"]}
    cost, bar = parts.cost_columns(totals)
    columns = [
        parts.name_column("model", least=26),
        parts.count_column("Requests", "events", drop=4),
        *parts.token_columns(drop=7),
        Column("Cache hits", lambda row: percent(row["cache_hit_rate"]), right=True, drop=2, summed=True),
        _dollars_column("Cache saved", "cache_savings_usd", drop=3),
        _dollars_column("Per 1M", "usd_per_million", drop=6),
        cost,
        parts.share_column(drop=5),
        bar,
        Column("Priced by", _priced_by, drop=8, least=20, style="dim"),
    ]
    table = Table(columns, report["rows"], totals)
    return parts.page("Models", report, [table], _FIELDS, parts.omitted(report, "model"))


def _dollars_column(title: str, key: str, drop: int) -> Column:
    return Column(
        title, lambda row: "-" if row[key] is None else dollars(row[key]), True, drop=drop, summed=True
    )


def _priced_by(row: Row) -> str:
    return ", ".join(_MODES.get(mode) or ", ".join(row["price_entries"]) for mode in row["cost_modes"])
