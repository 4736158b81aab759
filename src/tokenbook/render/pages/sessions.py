from collections.abc import Sequence

from tokenbook.render.page import Column, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.text import duration
from tokenbook.reports.engine.values import TOTALS
from tokenbook.reports.sessions import Sessions, Timeline

_FIELDS = (
    "source", "session", "project", "branch", "first", "last", "duration_seconds", *TOTALS, "models", "title",
)  # fmt: skip


def sessions(report: Sessions | Timeline) -> Page:
    if "session" in report:
        from tokenbook.render.pages.timeline import timeline

        return _titled(timeline(report), report["session"])
    rows, totals = report["rows"], report["totals"]
    if report["id"] and len(rows) == 1 and not report["omitted"]:
        return _titled(_one(report, rows[0]), rows[0])
    has_subagents = any(row["subagents"] for row in rows)
    has_titles = any(row["title"] for row in rows)
    has_people = any("person" in row for row in rows)
    columns = [
        Column("Session", lambda row: row["short_id"] or "(none)", style="cyan"),
        *([Column("Title", lambda row: row["title"] or "", least=28)] * has_titles),
        *([Column("Person", _people, least=8)] * has_people),
        parts.name_column("source", "Agent", drop=2),
        parts.name_column("project", least=14 if has_titles else 18),
        parts.name_column("branch", drop=8, least=12),
        Column(
            "Started",
            lambda row: f"{row['first']:%Y-%m-%d %H:%M}",
            short=lambda row: f"{row['first']:%Y-%m-%d}",
        ),
        Column("Lasted", lambda row: duration(row["duration_seconds"]), right=True, drop=4),
        parts.count_column("Requests", "events", drop=5),
        *([Column("Subagents", _subagents, right=True, drop=6)] if has_subagents else []),
        parts.token_column("Tokens", "total", drop=3),
        *parts.cost_columns(totals),
        parts.models_column(drop=7),
    ]
    notes = [
        *parts.omitted(report, "session"),
        *(
            [f"Look inside one: tokenbook session ID {'--from URL' if has_people else '[--timeline]'}"]
            * bool(rows)
        ),
    ]
    return parts.page("Costliest sessions", report, [Table(columns, rows, totals)], _fields(rows), notes)


def _titled(page: Page, session: Row | None) -> Page:
    if session and session["title"]:
        return page._replace(blocks=[Text(session["title"], "bold"), *page.blocks])
    return page


def _fields(rows: Sequence[Row]) -> tuple[str, ...]:
    return (*_FIELDS, "person") if any("person" in row for row in rows) else _FIELDS


def _people(row: Row) -> str:
    return ", ".join(own["person"] or "(unknown)" for own in row["people"])


def _subagents(row: Row) -> str:
    return str(len(row["subagents"]) or "")


def _one(report: Sessions, session: Row) -> Page:
    totals = report["totals"]
    usage = [
        parts.count_column("Requests", "events", drop=2),
        *parts.token_columns(3),
        *parts.cost_columns(totals),
    ]
    blocks: list[Table | Text] = [
        parts.session_facts(session),
        Table([parts.name_column("model"), *usage], session["models"], totals),
        Table([parts.name_column("person"), *usage], session.get("people", []), title="By person"),
        Table([parts.name_column("subagent"), *usage], session["subagents"], title="Of that, subagents"),
    ]
    has_steps = "person" not in session  # A team's database has none.
    notes = [f"Step by step: tokenbook session {session['short_id']} --timeline"] * has_steps
    return parts.page(f"Session {session['session']}", report, blocks, _fields([session]), notes)
