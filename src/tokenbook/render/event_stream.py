"""The events report, written a row at a time."""

from collections.abc import Iterable
from typing import TextIO

from tokenbook.render.csv_text import write_csv
from tokenbook.render.json_text import as_text, json_line
from tokenbook.render.markdown import escape, table_line
from tokenbook.render.page import Row
from tokenbook.reports.engine.values import TOTALS, AnyReport

# New ones go at the end.
FIELDS = (
    "time", "source", "session", "id", "response_id", "project", "project_path", "branch", "subagent",
    "provider", "model", "tier", *TOTALS, "cost_mode", "price_entry", "machine", "log", "account", "pr",
)  # fmt: skip


def write_events(report: AnyReport, rows: Iterable[Row], format: str, out: TextIO) -> None:
    if format == "csv":
        write_csv(FIELDS, rows, out)
    elif format == "markdown":
        out.write(f"{table_line(map(escape, FIELDS))}\n{table_line(':--' for _ in FIELDS)}\n")
        for row in rows:
            values = (row.get(field, "") for field in FIELDS)
            cells = (str(value) if isinstance(value, str | int) else as_text(value) for value in values)
            out.write(f"{table_line(map(escape, cells))}\n")
    elif format == "json":
        heading = "".join(
            f"  {json_line(key)}: {json_line(value)},\n" for key, value in report.items() if key != "rows"
        )
        out.write(f'{{\n{heading}  "rows": [')
        out.writelines(f"{',' * bool(number)}\n    {json_line(row)}" for number, row in enumerate(rows))
        out.write("\n  ]\n}\n")
    else:
        out.writelines(f"{json_line(row)}\n" for row in rows)
