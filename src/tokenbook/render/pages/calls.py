"""The layout of the `calls` report."""

from collections.abc import Sequence
from typing import Any

from tokenbook.render.page import Column, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.text import count, dollars
from tokenbook.reports.calls.question import FIELDS, PUBLIC_FIELDS
from tokenbook.reports.calls.summary import FIGURES, STATES, Calls
from tokenbook.usage.spelling import plural


def _cost(row: Row) -> str:
    """An unknown cost is not $0."""
    if not (row["unpriced_events"] or row["uncertain"]):
        return dollars(row["cost_usd"])
    return f"~{dollars(row['cost_usd'])}" if row["cost_usd"] else "-"


def _operation(row: Row) -> str:
    return " ".join(filter(None, (row.get("operation"), "" if row["kind"] == "call" else f"({row['kind']})")))


def _rare_count(title: str, key: str, totals: Row, drop: int) -> list[Column]:
    column = Column(
        title, lambda row: f"{row[key]:,}" if row[key] else "", right=True, drop=drop, summed=True
    )
    return [column] if totals[key] else []


def _outcomes(totals: Row) -> str:
    states = [f"{count(totals[state])} {state}" for state in STATES if totals[state]]
    calls = plural(totals["events"] - totals["sessions"], "call")
    sessions = f" and {plural(totals['sessions'], 'session')}" if totals["sessions"] else ""
    return f"{calls}{sessions}: {', '.join(states)}."


def _label_column(name: str) -> Column:
    return Column(name.capitalize(), lambda row: row[name] or "(none)", least=16)


def _name_columns(by: list[str], rows: Sequence[Row]) -> list[Column]:
    if by:
        return [parts.name_column(name) if name in FIELDS else _label_column(name) for name in by]
    return [
        parts.name_column("model"),
        parts.name_column("provider", drop=7, least=8),
        *([Column("Operation", _operation, drop=2, least=16)] if any(map(_operation, rows)) else []),
    ]


def calls(report: Calls) -> Page:
    totals, rows, began = report["totals"], report["rows"], report["coverage_began"]
    is_public, by = "filters" not in report, report.get("by", [])
    cost, bar = parts.cost_columns(totals)
    columns = [
        *_name_columns(by, rows),
        parts.count_column("Calls", "events"),
        *_rare_count("Failed", "failed", totals, drop=2),
        *_rare_count("Uncertain", "uncertain", totals, drop=2),
        *parts.token_columns(drop=3),
        *_rare_count("Images", "images", totals, drop=8),
        *_rare_count("Seconds", "seconds", totals, drop=8),
        cost._replace(cell=_cost),
        bar,
    ]
    notes = [_outcomes(totals)] if rows else []
    if report["omitted_groups"]:
        notes.append(f"The total includes {plural(report['omitted_groups'], 'smaller group')}, not shown.")
    if report.get("filtered"):
        notes.append("Only some calls are counted.")
    if began:
        when = f"{began}" if is_public else f"{began:%Y-%m-%d %H:%M} UTC"
        notes.append(f"Coverage began {when}. {report['notice']}")
    heading: Any = {"filters": {}, "unpriced_models": [], "demo": False, **report}
    # Calls that gave no usage are unpriced too, but not for want of a price.
    heading["totals"] = {**totals, "unpriced_events": totals["unpriced_events"] - totals["without_usage"]}
    fields = (*(by or (PUBLIC_FIELDS if is_public else FIELDS)), *FIGURES)
    blocks: list[Table | Text] = [Table(columns, rows, totals)]
    if is_public and (unpriced := heading["totals"]["unpriced_events"]):
        notes.append(f"No price is known for {plural(unpriced, 'call')}.")
    title = f"Captured calls by {' and '.join(by)}" if by else "Captured calls"
    return parts.page(title, heading, blocks, fields, notes)
