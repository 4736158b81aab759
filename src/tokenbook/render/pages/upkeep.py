"""The pages of `tokenbook doctor` and `tokenbook prune`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tokenbook.render.page import Column, Drawing, Page, Row, Table, Text
from tokenbook.render.text import count, fold, plain, short_count
from tokenbook.usage.folders import from_home
from tokenbook.usage.spelling import plural

if TYPE_CHECKING:
    from tokenbook.reports.doctor import Diagnosis
    from tokenbook.reports.prune import Pruning

_STATUS_STYLES = {"found": "green", "unreadable": "red"}
_LOGS_NAMED = 5
_LABEL = 10
_COUNTED = {"events": "Requests", "tool_calls": "Tool calls", "messages": "Messages"}


def size(count_of_bytes: int) -> str:
    return plural(count_of_bytes, "byte") if count_of_bytes < 1000 else f"{short_count(count_of_bytes)}B"


def _lines(lines: list[Text], margin: int = 0) -> Drawing:
    """What follows a line's first `margin` characters, and its indent, is folded under itself."""

    def draw(width: int) -> Iterator[list[Text]]:
        for text, style in lines:
            indent = len(text) - len(rest := text[margin:].lstrip())
            for number, part in enumerate(fold(plain(rest), width - indent)):
                yield [Text((" " * indent if number else text[:indent]) + part, style)]

    return Drawing(lambda width: list(draw(width)))


def prune_page(report: Pruning) -> Page:
    def counted(name: str) -> Column:
        return Column(_COUNTED[name], lambda row: count(row[name]), right=True, drop=name != "events")

    columns = [
        Column("Source", lambda row: row["source"]),
        Column("Why", lambda row: row["reason"]),
        Column("Last", lambda row: f"{row['last']:%Y-%m-%d}" if row["last"] else "-"),
        *map(counted, _COUNTED),
        Column("Log", lambda row: from_home(row["path"]), least=16, spills=True),
    ]
    totals = report["totals"]
    amount = f"{plural(totals['files'], 'file')} / {plural(totals['events'], 'request')}"
    activity = f"{plural(totals['tool_calls'], 'tool call')} and {plural(totals['messages'], 'message')}"
    if report["applied"]:
        reclaimed = plural(report["bytes_reclaimed"], "byte")
        lines = [
            Text(f"Deleted {amount}, with {activity}.", "bold"),
            Text(f"Reclaimed {reclaimed}; {size(report['bytes_after'])} remain."),
        ]
    else:
        lines = [Text(f"These hold {activity}.")] if report["rows"] else []
        lines.append(Text(f"Would delete {amount}. Re-run with --apply.", "bold"))
    return Page("Prune", from_home(report["store"]), [Table(columns, report["rows"]), _lines(lines)])


def doctor_page(report: Diagnosis) -> Page:
    def stored(title: str, name: str) -> Column:
        return Column(title, lambda row: _figure(row, row["stored"][name]), right=True, drop=1)

    accounts = {(row["source"], f["path"]): f["account"] for row in report["rows"] for f in row["folders"]}
    columns = [
        Column("Source", lambda row: row["source"]),
        Column(
            "Status", lambda row: row["status"], style=lambda row: _STATUS_STYLES.get(row["status"], "dim")
        ),
        Column("Logs", lambda row: _figure(row, row["logs"]), right=True),
        stored("Gone", "gone"),
        stored("Requests", "events"),
        *([Column("Account", lambda row: row["account"])] if len(set(accounts.values())) > 1 else []),
        Column("Looked in", lambda row: row["path"], style="dim", least=16, spills=True),
    ]
    blank = {"source": "", "status": "", "logs": 0, "stored": {"gone": 0, "events": 0}}
    rows = [
        {
            **(blank if line else row),
            "path": from_home(path),
            "account": accounts.get((row["source"], path), "-"),
        }
        # What is in use comes last, where the eye rests.
        for row in sorted(report["rows"], key=lambda row: bool(row["logs"] or row["stored"]["files"]))
        for line, path in enumerate(row["paths"] or ["-"])
    ]
    facts = [Text(f"{name:{_LABEL}}{fact}") for name, fact in _facts(report)]
    faults = [
        _lines([Text(f"Fault: {fault['problem']}", "red"), Text(f"  {fault['remedy']}")])
        for fault in report["faults"]
    ]
    advice = _lines([Text(advice, "yellow") for advice in report["advice"]])
    verdict = Text(f"{plural(len(faults), 'fault')}.", "red") if faults else Text("No faults.", "green")
    return Page("Doctor", "", [Table(columns, rows), _lines(facts, _LABEL), advice, *faults], [verdict])


def _figure(row: Row, number: int) -> str:
    return count(number) if number else "-" * bool(row["source"])


def _facts(report: Diagnosis) -> Iterator[tuple[str, str]]:
    store: Row = report["store"]
    prices = report["prices"]
    yield "Ledger", from_home(store["path"]) + ("" if store["enabled"] else " (disabled)")
    if store["schema_version"]:
        yield "", f"{size(store['bytes'])}, schema {store['schema_version']}, integrity {store['integrity']}"
        imported = f", {store['imported']:,} of them from llm-usage" if store["imported"] else ""
        yield "", f"{plural(store['files'], 'file')}, {store['gone']:,} no longer on disk{imported}"
        records = (plural(store[name], title.lower()[:-1]) for name, title in _COUNTED.items())
        yield "", f"{', '.join(records)}, copies included"
    for machine in report["machines"]:
        yield "Machine", f"{machine['machine']}: last sync {machine['last_sync']:%Y-%m-%d %H:%M} UTC"
    for row in report["rows"]:
        for reason in sorted({flaw["reason"] for flaw in row["flaws"]}):
            flaws = [flaw for flaw in row["flaws"] if flaw["reason"] == reason]
            if reason in row["rejected"]:
                yield "Rejected", f"{row['source']}: {plural(row['rejected'][reason], 'record')}, {reason}"
            else:
                yield "Lacking", f"{row['source']}: {reason}"
            for flaw in flaws[:_LOGS_NAMED]:
                yield "", f"  {from_home(flaw['path'])}" + f":{flaw['line']}" * bool(flaw["line"])
            if len(flaws) > _LOGS_NAMED:
                yield "", f"  and {len(flaws) - _LOGS_NAMED:,} more, which --json lists"
    yield "Prices", f"of {prices['data_date']}, {plural(prices['age_days'], 'day')} old"
    for model in prices["unpriced_models"]:
        yield "Unpriced", f"{model['lack']}: {plural(model['events'], 'request')}"
