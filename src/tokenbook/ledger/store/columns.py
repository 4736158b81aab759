"""The columns of the stored sums, as they follow from the declared dimensions and counters."""

from tokenbook.usage.fields import COUNTS, LOG, ORIGIN, PRICED_BY, held_by

OF_LOG, OF_ORIGIN = held_by(LOG), held_by(ORIGIN)
PRICE_CLASS = (*PRICED_BY, "logged", "band")
# A cost has two columns, because one would overflow at $9 million.
ADDED = ("events", *COUNTS, "dollars", "picodollars")
MEASURES = ("prompt", "first", "last", *ADDED)
FOLDED = ", ".join(["max(prompt), min(first), max(last)", *(f"sum({name})" for name in ADDED)])

ROLLUP = ("segment", *OF_LOG, "quarter", *OF_ORIGIN, *PRICE_CLASS, *MEASURES)

# The key's order lets a report add tool calls up without sorting.
TOOL_NAMES = (*(name for name in OF_ORIGIN if name != "directory"), "model")
TOOL_KEY = ("tool", *OF_LOG, "directory", "segment", *TOOL_NAMES, "first")
TOOL_SUMS = (*TOOL_KEY, "calls", "errors", "unknown", "timed", "milliseconds", "longest")


def insertion(table: str, columns: tuple[str, ...]) -> str:
    """By name, because a migration adds its columns at a table's end."""
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
