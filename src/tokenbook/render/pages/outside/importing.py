import os

from tokenbook.render.page import Column, Page, Row, Table, Text
from tokenbook.reports.outside.importing import Imports
from tokenbook.usage.folders import from_home
from tokenbook.usage.spelling import plural

_VERBS = {"add": ("Added", "Would add"), "undo": ("Took out", "Would take out")}
_COVERED_BY = {"ccusage": "logs or other reports cover", "cursor": "the ledger holds already"}


def imports(report: Imports) -> Page:
    rows = report["rows"]
    if report["action"] == "list":
        columns = [
            Column("Id", lambda row: row["id"]),
            Column("Imported", lambda row: f"{row['imported']:%Y-%m-%d}", drop=1),
            Column("What", lambda row: row["title"]),
            Column(
                "File",
                lambda row: from_home(row["file"]) or "from a bundle",
                style="dim",
                least=8,
                spills=True,
            ),
        ]
        return Page("Imported files", "", [Table(columns, rows) if rows else Text("None yet.")])
    verb = _VERBS[report["action"]][report["dry_run"]]
    blocks = [
        Text(f"{os.path.basename(row['file']) or row['id']} is {row['title']}. {verb} {_amounts(row)}")
        for row in rows
    ]
    return Page("Import", "a dry run: nothing was changed" * report["dry_run"], blocks)


def _amounts(row: Row) -> str:
    said = plural(row["events"], "request") if row["tokens"] is None else plural(row["tokens"], "token")
    for key, what in (("calls", "captured call"), ("statements", "closed statement")):
        if row[key]:
            said += f" and {plural(row[key], what)}"
    if row["skipped_tokens"]:
        said += f"; skipped {row['skipped_tokens']:,} that {_COVERED_BY[row['kind']]}"
    return f"{said}. {row['note']}".strip()
