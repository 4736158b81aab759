from collections.abc import Sequence

from tokenbook.render.page import Column, Page, Row, Table
from tokenbook.render.pages import parts
from tokenbook.render.text import count, duration, short_count
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.limits.blocks import Blocks
from tokenbook.usage.spelling import plural

_FIELDS = (
    "source", "start", "end", "active", "first", "last", *TOTALS, "tokens_per_minute", "usd_per_hour",
    "remaining_seconds", "projected_total", "projected_usd", "models", "account", "person",
)  # fmt: skip


def blocks(report: Blocks) -> Page:
    rows, totals = report["rows"], report["totals"]
    columns = [
        Column("Date", lambda row: f"{row['start']:%Y-%m-%d}", repeats=False),
        Column("Block", _hours, style=lambda row: "green" if row["active"] else ""),
        *_user_columns(rows),
        Column("Worked", lambda row: duration((row["last"] - row["first"]).total_seconds()), True, drop=5),
        parts.count_column("Requests", "events", drop=3),
        parts.token_column("Tokens", "total"),
        _tokens_column("Tokens/min", "tokens_per_minute", drop=6),
        Column("Per hour", lambda row: derived_cost(row, "usd_per_hour"), right=True, drop=2),
        *parts.cost_columns(totals),
        _models_column(drop=7),
    ]
    active = [row for row in rows if row["active"]]
    if report["active_only"]:
        tables = [active_table(active)]
    else:
        tables = [Table(columns, rows, totals), active_table(active, "Active now")]
    notes = ["Blocks are estimated from your requests. The provider's own: tokenbook limits"] * bool(rows)
    if rows and (calls := report["captured"])["events"]:
        amount = f"{plural(calls['events'], 'captured call')} ({parts.cost(calls)})"
        notes.append(f"The total includes {amount}, in no block.")
    title = "Active 5-hour blocks" if report["active_only"] else "5-hour blocks"
    page = parts.page(title, report, tables, _FIELDS, notes)
    return page._replace(subtitle=page.subtitle.replace("all time", "now")) if report["active_only"] else page


def active_table(rows: Sequence[Row], title: str = "") -> Table:
    columns = [
        *_user_columns(rows),
        Column("Block", _hours, drop=2),
        Column("Left", lambda row: duration(row["remaining_seconds"]), right=True, style="green"),
        parts.count_column("Requests", "events", drop=5),
        parts.token_column("Tokens", "total", drop=3),
        _tokens_column("Tokens/min", "tokens_per_minute", drop=4),
        _tokens_column("Projected tokens", "projected_total", drop=6),
        Column("So far", parts.cost, right=True),
        Column("Per hour", lambda row: derived_cost(row, "usd_per_hour"), right=True, drop=1),
        Column("Projected", lambda row: derived_cost(row, "projected_usd"), right=True, style="bold"),
        _models_column(drop=7),
    ]
    return Table(columns, rows, title=title)


def derived_cost(row: Row, key: str) -> str:
    """What is worked out from a partial cost is partial too."""
    return "-" if row[key] is None else parts.cost({**row, "cost_usd": row[key]})


def _user_columns(rows: Sequence[Row]) -> list[Column]:
    people = [parts.name_column("person", least=8)] * any("person" in row for row in rows)
    return [*people, Column("Agent", lambda row: parts.with_account(row["source"], row), least=16)]


def _hours(row: Row) -> str:
    return f"{row['start']:%H:%M}–{row['end']:%H:%M}"


def _tokens_column(title: str, key: str, drop: int) -> Column:
    return Column(
        title,
        lambda row: "-" if row[key] is None else count(row[key]),
        right=True,
        short=lambda row: "-" if row[key] is None else short_count(row[key]),
        drop=drop,
    )


def _models_column(drop: int) -> Column:
    column = parts.models_column(drop)
    return column._replace(
        cell=lambda row: column.cell({"models": [{"model": name} for name in row["models"]]})
    )
