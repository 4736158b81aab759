"""`tokenbook machine list`."""

from tokenbook.render.page import Column, Page, Row, Table
from tokenbook.render.pages import parts
from tokenbook.render.text import duration
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.machines import QUIET_DAYS, Machines
from tokenbook.usage.spelling import plural, some


def _seen(row: Row) -> str:
    if row["this"]:
        return "this one"
    return "just now" if row["silent_seconds"] < 60 else f"{duration(row['silent_seconds'])} ago"


def machines(report: Machines) -> Page:
    rows = report["rows"]
    columns = [
        *([parts.name_column("person")] if any(row["person"] for row in rows) else []),
        parts.name_column("machine"),
        Column("Last seen", _seen, style=lambda row: "yellow" if row["quiet"] else ""),
        Column(
            "Last request",
            lambda row: f"{row['last_event']:%Y-%m-%d %H:%M}" if row["last_event"] else "-",
            drop=2,
        ),
        parts.count_column("Requests", "events", drop=3),
        parts.token_column("Tokens", "total"),
        *parts.cost_columns(report["totals"]),
    ]
    quiet = [f"{row['person']} {row['machine']}".strip() for row in rows if row["quiet"]]
    note = f"{plural(len(quiet), 'machine')} not seen for {QUIET_DAYS} days: {some(quiet)}."
    notes = [note] if quiet else []
    fields = ("person", "machine", "this", "last_seen", "quiet", "last_event", *TOTALS)
    return parts.page("Machines", report, [Table(columns, rows, report["totals"])], fields, notes)
