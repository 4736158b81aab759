"""When there is usage, without the cost of adding it up."""

from tokenbook.ledger.query.snapshot import View
from tokenbook.usage.query import Query


def has_usage(view: View, query: Query) -> bool:
    table, condition, values = view.selection(query)
    return bool(view.db.execute(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", values).fetchone())


def busy_quarters(view: View, query: Query) -> list[tuple[str, int]]:
    """Each source with each quarter hour in which it has usage."""
    table, condition, values = view.selection(query)
    select = f"SELECT DISTINCT source, quarter FROM {table} WHERE {condition}"
    return view.db.execute(select, values).fetchall()
