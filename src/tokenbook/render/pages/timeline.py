from collections.abc import Sequence
from functools import lru_cache

from tokenbook.render.page import Cell, Column, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.text import dollars, duration
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.sessions import Timeline
from tokenbook.usage.spelling import plural

_FIELDS = (
    "time", "kind", "subagent", "model", "prompt", *TOTALS, "running_cost_usd", "cache_rebuilt", "role",
    "length", "tool", "failed", "duration_seconds",
)  # fmt: skip
_SUBAGENT, _REBUILT = "↳", "!"

# A session can have many thousands of steps, on few days and with few models.
_day = lru_cache(lambda day: f"{day:%m-%d}")
_short_model = lru_cache(parts.short_model)


def timeline(report: Timeline) -> Page:
    rows: Sequence[Row] = report["rows"]
    session = report["session"]
    if session is None:
        return parts.page("Session", report, [], _FIELDS)
    cost, _ = parts.cost_columns(report["totals"])
    measures = [
        parts.token_column("Prompt", "prompt")._replace(summed=False),
        parts.bar_column(lambda row: row.get("prompt", 0)),
        parts.token_column("Input", "input", drop=4),
        parts.token_column("Cache write", "cache_write", drop=3),
        parts.token_column("Cache read", "cache_read", drop=4),
        parts.token_column("Output", "output", drop=2),
        cost._replace(
            style=lambda row: "yellow" if row.get("cache_rebuilt") or row.get("unpriced_events") else ""
        ),
        Column("So far", lambda row: dollars(row["running_cost_usd"]), right=True),
    ]
    one_day = rows[0]["time"].date() == rows[-1]["time"].date()
    columns = [
        *([] if one_day else [Column("Day", lambda row: _day(row["time"].date()), repeats=False)]),
        Column("Time", lambda row: row["time"].time().isoformat("seconds"), repeats=False),
        Column("Step", _step, least=22, style=_style),
        *(
            [Column("Subagent", lambda row: row["subagent"], drop=5, least=10, style="dim")]
            * bool(session["subagents"])
        ),
        *(
            column._replace(cell=_of_requests(column.cell), short=column.short and _of_requests(column.short))
            for column in measures
        ),
    ]
    notes = [f"{_SUBAGENT} marks a subagent's steps."] * any(row["subagent"] for row in rows)
    if rebuilt := [row for row in rows if row.get("cache_rebuilt")]:
        spent = dollars(sum((row["cost_usd"] for row in rebuilt[1:]), rebuilt[0]["cost_usd"]))
        notes.append(
            f"{_REBUILT} marks a cache rewritten after a pause: {plural(len(rebuilt), 'request')}, {spent}."
        )
    blocks: list[Table | Text] = [parts.session_facts(session), Table(columns, rows, report["totals"])]
    return parts.page(f"Session {session['session']}", report, blocks, _FIELDS, notes)


def _of_requests(cell: Cell) -> Cell:
    return lambda row: cell(row) if "events" in row else ""


def _step(row: Row) -> str:
    if row["kind"] == "request":
        step = f"{_short_model(row['model'])} {_REBUILT * row['cache_rebuilt']}".rstrip()
    elif row["kind"] == "message":
        step = f"{'› prompt' if row['role'] == 'user' else '  reply'}, {plural(row['length'], 'char')}"
    else:
        seconds = row["duration_seconds"] or 0
        step = f"  {'✗ ' * bool(row['failed'])}{row['tool']}" + f", {duration(seconds)}" * (seconds >= 1)
    return f"{_SUBAGENT} {step}" if row["subagent"] else step


def _style(row: Row) -> str:
    if row["kind"] == "request":
        return "yellow" if row["cache_rebuilt"] else ""
    return "green" if row.get("role") == "user" else "red" if row.get("failed") else "dim"
