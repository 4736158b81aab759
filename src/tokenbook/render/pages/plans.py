import json
import re
from collections.abc import Iterator

from tokenbook.render.page import Column, Drawing, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.pages.gauges import alarm, used
from tokenbook.render.text import dollars
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.plans import Found, Plans
from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.folders import from_home

_FIELDS = (
    "period", "until", "plan", "source", "account", "current", *TOTALS, "price_usd", "value_ratio",
    "peak_5h_percent", "peak_weekly_percent", "limits_hit",
)  # fmt: skip


def plans(report: Plans) -> Page:
    if found := report["found"]:
        lines = [[Text(line)] for line in _settings(found)]
        advice = Text(
            f"No plan is set. Add yours to {from_home(report['config_file'])}, with your price and day:"
        )
        named = [
            Text(f"The logs of {parts.with_account(f['source'], f)} name the plan {f['plan']}.")
            for f in found
            if f["plan"]
        ]
        return Page("Plans", "", [*named, advice, Drawing(lambda _: lines[:-1])], fields=_FIELDS)
    columns = [
        Column("Cycle", lambda row: row["period"] + "*" * row["current"]),
        parts.name_column("plan", least=8),
        parts.count_column("Requests", "events", drop=3),
        parts.token_column("Tokens", "total", drop=4),
        Column("API value", parts.cost, right=True, summed=True),
        Column("Price", lambda row: dollars(row["price_usd"]), right=True, summed=True),
        Column("Worth", _worth, right=True, summed=True, style=_verdict),
        _peak("5h peak", "peak_5h_percent"),
        _peak("7d peak", "peak_weekly_percent"),
        Column("Limits hit", _hits, right=True, drop=1),
    ]
    totals = {**report["totals"], "price_usd": report["price_usd"]}
    notes = ["* is still running."] * any(row["current"] for row in report["rows"])
    notes += ["Worth is the value at API prices over the price. Peaks are the provider's readings."] * bool(
        report["rows"]
    )
    return parts.page("Plans", report, [Table(columns, report["rows"], totals)], _FIELDS, notes)


def _hits(row: Row) -> str:
    is_unread = row["peak_5h_percent"] is None and row["peak_weekly_percent"] is None
    return "-" if is_unread and not row["limits_hit"] else str(row["limits_hit"])


def _worth(row: Row) -> str:
    return f"{row['cost_usd'] / row['price_usd']:,.1f}×" if row["price_usd"] else "-"


def _verdict(row: Row) -> str:
    return "green" if row["cost_usd"] >= row["price_usd"] else "" if row["current"] else "yellow"


def _peak(title: str, key: str) -> Column:
    return Column(
        title,
        lambda row: "-" if row[key] is None else used({"used_percent": row[key]}),
        right=True,
        drop=2,
        style=lambda row: alarm(row[key]) if row[key] else "",
    )


def _settings(found: list[Found]) -> Iterator[str]:
    for own in found:
        account = "" if own["account"] == DEFAULT_ACCOUNT else own["account"]
        name = "-".join(filter(None, (own["source"], own["plan"], account)))
        yield f"[plans.{re.sub('[^A-Za-z0-9_]+', '-', name)}]"
        yield f"source = {json.dumps(own['source'])}"
        if account:
            yield f"account = {json.dumps(account, ensure_ascii=False)}"
        yield from ("monthly_usd = 20", "renews_on = 1", "")
