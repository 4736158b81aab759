from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from tokenbook.render.page import Column, Page, Row, Table
from tokenbook.render.pages import parts
from tokenbook.render.pages.blocks import active_table
from tokenbook.render.pages.gauges import alarm, seconds_between, used, window_name
from tokenbook.render.text import duration, gauge
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.limits.report import Limits

_FIELDS = (
    "source", "limit", "plan", "window_minutes", "starts_at", "resets_at", "active", "used_percent",
    "read_at", "readings", "projected_percent", "runs_out_at", "elsewhere_percent", *TOTALS, "top_session",
    "top_project", "models", "account",
)  # fmt: skip
_GAUGE_WIDTH = 20
_LEADERS = 3
_STALE_SECONDS = 15 * 60


def limits(report: Limits) -> Page:
    rows, now = report["rows"], report["now"]
    current = sorted((row for row in rows if row["active"]), key=_limit_of)
    tables = [
        _current(current, now),
        active_table(report["blocks"], "No 5-hour reading, so estimated blocks"),
    ]
    # With no window open, the question is about the last ones.
    explained = current or sorted({_limit_of(row): row for row in rows}.values(), key=_limit_of)
    for _, group in groupby(explained, lambda row: _limit_of(row)[:-1]):
        own = list(group)
        limit = parts.with_account(own[0]["limit"], own[0])
        tables.append(_shares(own, f"What used {limit}'s {'limit' if current else 'last window'}"))
    tables.append(_earlier([row for row in rows if not row["active"]]))
    notes = ["Used and reset are the provider's figures. Shares (≈) are estimated from cost."] * bool(rows)
    records = [
        {**row, "top_session": _top(row, "session"), "top_project": _top(row, "project")} for row in rows
    ]
    return parts.page("Limits", report, tables, _FIELDS, notes)._replace(records=records, newest_last=False)


def _limit_of(row: Row) -> tuple[str, str, str, int]:
    return row["source"], row["account"], row["limit"], row["window_minutes"]


def _name(row: Row) -> str:
    return parts.with_account(f"{row['limit']} {window_name(row['window_minutes'])}", row)


def _top(row: Row, dimension: str) -> str:
    return str(row[f"{dimension}s"][0][dimension]) if row[f"{dimension}s"] else ""


def _clock(at: datetime, now: datetime) -> str:
    days = abs((at.date() - now.date()).days)
    return f"{at:{'%m-%d ' if days > 6 else '%a ' if days else ''}%H:%M}"


def _current(rows: Sequence[Row], now: datetime) -> Table:
    def level(row: Row, width: int = _GAUGE_WIDTH) -> str:
        return f"{gauge(row['used_percent'] / 100, width)} {used(row):>4}"

    def resets(row: Row) -> str:
        at = row["resets_at"]
        return f"{_clock(at, now)}, in {duration(seconds_between(now, at))}" if at else "-"

    def pace(row: Row) -> str:
        if row["used_percent"] >= 100:
            return f"ran out {_clock(row['runs_out_at'], now)}"
        if row["runs_out_at"]:
            return f"runs out {_clock(row['runs_out_at'], now)}"
        return "-" if row["projected_percent"] is None else f"{row['projected_percent']:.0f}% at reset"

    def age(row: Row) -> float:
        return max(seconds_between(row["read_at"], now), 0)

    columns = [
        Column("Limit", _name, least=24),
        *([Column("Plan", lambda row: row["plan"], drop=4, least=8)] * any(row["plan"] for row in rows)),
        Column("Used", level, short=lambda row: level(row, 10), style=lambda row: alarm(row["used_percent"])),
        Column("Resets", resets),
        Column("At this pace", pace, drop=1, style=lambda row: "red" if row["runs_out_at"] else ""),
        Column(
            "Read",
            lambda row: f"{duration(age(row))} ago",
            right=True,
            drop=2,
            style=lambda row: "yellow" if age(row) > _STALE_SECONDS else "dim",
        ),
        parts.count_column("Requests", "events", drop=5),
        parts.token_column("Tokens", "total", drop=5),
        Column("Cost", parts.cost, right=True, drop=3),
    ]
    return Table(columns, rows)


def _shares(windows: Sequence[Row], title: str) -> Table:
    """The leaders in any of a limit's windows, with a column for each window."""
    lines = []
    for dimension in ("session", "project", "model", "subagent"):
        shares = [{share[dimension]: share for share in window[f"{dimension}s"]} for window in windows]
        leaders = {name: own[name] for own in shares for name in list(own)[:_LEADERS]}
        for name, share in leaders.items():
            points = [own[name]["estimated_percent"] if name in own else None for own in shares]
            lines.append({"by": dimension.capitalize(), "name": _label(dimension, share), "points": points})
        rest = [[share for name, share in own.items() if name not in leaders] for own in shares]
        if others := {share[dimension] for own in rest for share in own}:
            points = [sum(share["estimated_percent"] for share in own) if own else None for own in rest]
            more = {"name": f"{len(others):,} more", "points": points, "style": "dim"}
            lines.append({"by": dimension.capitalize(), **more})
    if any(window["elsewhere_percent"] for window in windows):
        points = [window["elsewhere_percent"] or None for window in windows]
        lines.append({"by": "Elsewhere", "name": "not explained by these logs", "points": points})

    columns = [
        Column("By", lambda line: line["by"], repeats=False),
        Column("Name", lambda line: line["name"], least=28, style=lambda line: line.get("style", "")),
    ]
    for position, window in enumerate(windows):
        columns += _share_columns(position, window)
    return Table(columns, lines, title=title)


def _label(dimension: str, share: Row) -> str:
    if dimension == "model":
        return parts.short_model(share["model"])
    if dimension == "project":
        return str(share["project"])
    if title := share.get("title"):
        return f"{share['session'][:13]} {title}"
    # Codex's ids start with the time, and eight characters tell only minutes apart.
    return f"{parts.name(dimension, share[dimension])[:13]} in {share['project']}"


def _share_columns(position: int, window: Row) -> list[Column]:
    def cell(line: Row) -> str:
        points = line["points"][position]
        return "" if points is None else f"≈{points:.1f}%"

    return [
        Column(f"{window_name(window['window_minutes'])}: {used(window)}", cell, right=True),
        parts.bar_column(lambda line: line["points"][position] or 0, full=window["used_percent"]),
    ]


def _earlier(rows: Sequence[Row]) -> Table:
    def top_session(row: Row) -> str:
        return next((share["title"] or share["session"] for share in row["sessions"]), "")

    columns = [
        Column("Limit", _name, least=24),
        Column("Opened", lambda row: f"{row['starts_at']:%Y-%m-%d %H:%M}"),
        Column("Reset", lambda row: f"{row['resets_at']:%m-%d %H:%M}" if row["resets_at"] else "-", drop=5),
        Column("Used", used, right=True, style=lambda row: alarm(row["used_percent"])),
        parts.bar_column(lambda row: row["used_percent"], full=100),
        parts.count_column("Requests", "events", drop=4),
        parts.token_column("Tokens", "total", drop=6),
        Column("Cost", parts.cost, right=True, drop=2),
        Column("Top project", lambda row: _top(row, "project"), drop=3, least=13),
        Column("Top session", top_session, drop=7, least=24),
    ]
    return Table(columns, rows, title="Earlier windows")
