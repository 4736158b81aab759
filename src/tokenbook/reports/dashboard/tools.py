"""Tool calls by day and by all that the dashboard filters by."""

from collections import Counter
from datetime import timedelta

from tokenbook.reports.dashboard.facts import Table, with_days
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.project_names import UNATTRIBUTED
from tokenbook.reports.engine.tally import Key
from tokenbook.usage.fields import ON_PAGE
from tokenbook.usage.periods import FIRST_DAY

_NAMES = tuple(name for name in ON_PAGE if name not in ("source", "project", "client"))
_FIELDS = ("day", "source", "project", "client", "tool", *_NAMES, "calls", "errors", "unknown")


def tools(context: Context) -> Table:
    if context.books.ledger is None or not (query := with_days(context, "day", *_NAMES)):
        return Table(_FIELDS, [])
    calls, errors, unknown = Counter[Key](), Counter[Key](), Counter[Key]()
    for use in context.books.ledger.tool_uses(query):
        day, *names = use.group
        place = use.project, use.repository
        project = context.naming.project.get(place, use.project or UNATTRIBUTED)
        client = context.naming.client.get(place, "")
        key = FIRST_DAY + timedelta(int(day)), use.source, project, client, use.tool, *names
        calls[key] += use.calls
        errors[key] += use.errors
        unknown[key] += use.unknown
    return Table(_FIELDS, [(*key, calls[key], errors[key], unknown[key]) for key in calls])
