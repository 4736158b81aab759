"""Rows as RFC 4180 CSV in which no cell is a formula."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

from tokenbook.render.json_text import as_text
from tokenbook.render.page import Row
from tokenbook.render.text import plain


def write_csv(fields: Sequence[str], rows: Iterable[Row], out: TextIO) -> None:
    """There is no total row, so that a column can be summed."""
    writer = csv.writer(out)
    writer.writerow(fields)
    writer.writerows(
        [value if type(value := row.get(field)) is int else _cell(value) for field in fields] for row in rows
    )


def _cell(value: object) -> object:
    if isinstance(value, list):  # Of names, or of rows that start with one.
        value = " ".join(next(iter(item.values())) if isinstance(item, dict) else item for item in value)
    if isinstance(value, str):
        text = plain(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, int | float) else as_text(value)
