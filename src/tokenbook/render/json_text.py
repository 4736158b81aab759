"""Report values as JSON. Dollars are decimal strings, and everything outside ASCII is escaped."""

from collections.abc import Mapping
from json import JSONEncoder

from tokenbook.reports.engine.values import as_text

json_line = JSONEncoder(default=as_text, check_circular=False).encode


def to_json(report: Mapping[str, object]) -> str:
    """A line for each key and each row: easy to read and to diff, and `indent` would be ten times slower."""

    def laid_out(value: object) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n    " + ",\n    ".join(map(json_line, value)) + "\n  ]"
        return json_line(value)

    lines = (f"  {json_line(key)}: {laid_out(value)}" for key, value in report.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
