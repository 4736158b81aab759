"""Rows as RFC 4180 CSV in which no cell is a formula."""

import csv
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import TextIO

from tokenbook.render.page import Row
from tokenbook.render.text import plain
from tokenbook.reports.engine.values import as_text

_AS_THEY_ARE = {int, type(None)}


def write_csv(fields: Sequence[str], rows: Iterable[Row], out: TextIO) -> None:
    """There is no total row, so that a column can be summed."""
    writer = csv.writer(out)
    writer.writerow(fields)
    writer.writerows(
        [
            _text(value) if (kind := type(value)) is str else value if kind in _AS_THEY_ARE else _cell(value)
            for value in map(row.get, fields)
        ]
        for row in rows
    )


@lru_cache(maxsize=1024)  # Most names come again in the next row.
def _text(value: str) -> str:
    text = plain(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _cell(value: object) -> object:
    if type(value) is Decimal:
        return as_text(value)
    if isinstance(value, list):  # Of names, or of rows that start with one.
        value = " ".join(next(iter(item.values())) if isinstance(item, dict) else item for item in value)
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, int | float) else as_text(value)
