"""The events report, written as its rows come."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import TextIO

from msgspec import json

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

_ROWS_PER_WRITE = 128
_encode = json.Encoder().encode
_WITH_EXPONENT = Decimal("0.000001")  # Below this, a Decimal's text has one.
_SECONDS_END = len('{"time": "2000-01-01T00:00:00')  # Every row starts so, in UTC.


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
        for number, lines in enumerate(_json_batches(rows)):
            out.write("," * bool(number) + "\n    " + ",\n    ".join(lines))
        out.write("\n  ]\n}\n")
    else:
        out.writelines("\n".join(lines) + "\n" for lines in _json_batches(rows))


def _json_batches(rows: Iterable[Row]) -> Iterator[list[str]]:
    lines = map(_json_row, rows)
    while batch := list(islice(lines, _ROWS_PER_WRITE)):
        yield batch


def _json_row(row: Row) -> str:
    """The text of `json_line`, from a quicker encoder wherever that can write the same."""
    if 0 < row.get("cost_usd", 0) < _WITH_EXPONENT or 0 < row.get("real_cost_usd", 0) < _WITH_EXPONENT:
        return json_line(row)
    try:
        line = json.format(_encode(row), indent=0).decode("ascii")
    except UnicodeError:
        return json_line(row)
    if "\x7f" in line:
        return json_line(row)
    # This encoder gives a time six decimals, or none.
    if line[_SECONDS_END] == ".":
        return line[: _SECONDS_END + 4] + line[_SECONDS_END + 7 :]
    return f"{line[:_SECONDS_END]}.000{line[_SECONDS_END:]}"
