"""Values as compact JSON that is safe inside a script element. static/data.js reads it."""

from collections.abc import Sequence
from datetime import date
from json import JSONEncoder
from typing import Any

from tokenbook.reports.dashboard.facts import Table
from tokenbook.reports.engine.values import as_text

_encode = JSONEncoder(default=as_text, check_circular=False, separators=(",", ":")).encode


def as_json(value: object) -> str:
    return _encode(value).replace("<", "\\u003c")


def packed(table: Table) -> dict[str, Any]:
    """Column by column. In a column of names, each is written once."""
    columns = zip(table.fields, zip(*table.rows, strict=True), strict=False)
    return {"length": len(table.rows), "columns": {field: _column(values) for field, values in columns}}


def _column(values: Sequence[Any]) -> dict[str, Any]:
    if type(next((value for value in values if value is not None), None)) not in (str, date):
        return {"values": values}
    codes = {name: code for code, name in enumerate(dict.fromkeys(values))}
    return {"values": list(codes), "codes": [codes[value] for value in values]}
