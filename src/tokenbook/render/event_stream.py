"""The events report, written as its rows come."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from io import StringIO
from itertools import islice
from operator import itemgetter
from typing import TextIO

from msgspec import json

from tokenbook.render.csv_text import write_csv
from tokenbook.render.json_text import json_line
from tokenbook.render.markdown import escape, table_line
from tokenbook.render.page import Row
from tokenbook.reports.engine.values import COUNTED, TOTALS, AnyReport, as_text

# New ones go at the end.
FIELDS = (
    "time", "source", "session", "id", "response_id", "project", "project_path", "branch", "subagent",
    "provider", "model", "tier", *TOTALS, "cost_mode", "price_entry", "machine", "log", "account", "pr",
)  # fmt: skip

_NAMES = [field for field in FIELDS if field not in ("time", "id", "response_id", *TOTALS)]
_DOLLARS = [field for field in TOTALS if field.endswith("_usd")]
_counts = itemgetter(*COUNTED)
_is_bare = re.compile(r"\w[\w-]*", re.ASCII).fullmatch
_ROWS_PER_WRITE = 128
_encode = json.Encoder().encode
_WITH_EXPONENT = Decimal("0.000001")  # Below this, a Decimal's text has one.
_SECONDS_END = len('{"time": "2000-01-01T00:00:00')  # Every row starts so, in UTC.


def write_events(report: AnyReport, rows: Iterable[Row], format: str, out: TextIO) -> None:
    if format == "csv":
        write_csv(FIELDS, (), out)
        out.writelines(map(_csv_row, rows))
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


def _csv_row(row: Row) -> str:
    """The text of `write_csv`, with the names, which come again and again, made safe only once."""
    id, response = row["id"], row.get("response_id", "")
    if not _is_bare(id) or (response and not _is_bare(response)):
        return _csv_line(row)
    dollars = (as_text(row[field]) if field in row else "" for field in _DOLLARS)
    own = as_text(row["time"]), id, response, *_counts(row), *dollars, row["unpriced_events"]
    return _csv_template(*map(row.get, _NAMES)) % own


@lru_cache(maxsize=4096)
def _csv_template(*names: str | None) -> str:
    escaped = {field: name and name.replace("%", "%%") for field, name in zip(_NAMES, names, strict=True)}
    return _csv_line(dict.fromkeys(FIELDS, "%s") | escaped)


def _csv_line(row: Row) -> str:
    write_csv(FIELDS, [row], text := StringIO())
    return text.getvalue().partition("\n")[2]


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
