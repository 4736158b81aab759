from tokenbook.render.page import Column, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.pages.gauges import used
from tokenbook.render.text import dollars, gauge
from tokenbook.reports.budgets.report import Budgets, Standing
from tokenbook.usage.spelling import plural, some

_FIELDS = tuple(key for key in Standing.__annotations__ if key not in ("labels", "filters"))
_GAUGE_WIDTH = 10


def budget(report: Budgets) -> Page:
    rows = report["rows"]
    has_caps = any(row["enforce"] or row["held_usd"] for row in rows)
    columns = [
        Column("Budget", _name, least=14),
        Column("Spent", lambda row: "~" * bool(row["unpriced_events"]) + dollars(row["spent_usd"]), True),
        *[Column("Held", lambda row: dollars(row["held_usd"]) if row["held_usd"] else "", True, drop=1)]
        * has_caps,
        Column("Of", lambda row: f"{dollars(row['budget_usd']).removesuffix('.00')}/{row['per']}", True),
        Column(
            "Used",
            lambda row: f"{gauge(row['used'] or 0, _GAUGE_WIDTH)} {_used(row)}",
            short=_used,
            style=_alarm,
        ),
        Column("At this pace", _outlook, style=_alarm, drop=2),
    ]
    notes = []
    if caps := list(dict.fromkeys(row["budget"] for row in rows if row["enforce"])):
        notes.append(f"Enforced: {some(caps)}. Held is the most that calls of unknown cost can add.")
    if report["omitted"]:
        notes.append(f"Not shown: {plural(report['omitted'], 'less used value')} (--top 0 for all).")
    facts = [f"{report['now']:%a %Y-%m-%d}", report["timezone"], *["made-up data"] * report["demo"]]
    footnotes = [*(Text(note, "dim") for note in notes), *parts.footnotes(report)]
    return Page("Budgets", " · ".join(facts), [Table(columns, rows)], footnotes, _FIELDS)


def _name(row: Row) -> str:
    return f"{row['budget']}: {row['value'] or 'each ' + row['each']}" if row["each"] else str(row["budget"])


def _used(row: Row) -> str:
    return f"{'-' if row['used'] is None else used({'used_percent': row['used'] * 100}):>4}"


def _alarm(row: Row) -> str:
    if row["over"] or row["refused_at"] or not row["left_usd"]:
        return "red"
    return "yellow" if row["runs_out_at"] or row["used"] >= 0.8 else "green"


def _outlook(row: Row) -> str:
    def when(key: str) -> str:
        return f"{row[key]:%H:%M}" if row["per"] == "day" else f"{row[key]:%b} {row[key].day}"

    if row["over"]:
        return f"over by {dollars(row['spent_usd'] - row['budget_usd'])}"
    if row["refused_at"]:
        return f"refused {when('refused_at')}"
    if row["runs_out_at"]:
        return f"runs out {when('runs_out_at')}"
    return "lasts" if row["left_usd"] else "used up"
