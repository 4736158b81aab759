"""When each of a team's machines last pushed."""

from tokenbook.reports.dashboard.facts import Table, table_of
from tokenbook.reports.engine.context import Context
from tokenbook.reports.machines import machines

_NAMES = ("person", "machine")


def pushes(context: Context) -> Table:
    rows = machines(context.over([]))["rows"] if context.books.team else []
    kept = {name: context.where[name] for name in _NAMES if name in context.where}
    shown = (row for row in rows if all(row.get(name) in names for name, names in kept.items()))
    return table_of((*_NAMES, "last_seen", "quiet"), shown)
