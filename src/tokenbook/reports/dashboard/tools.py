"""Tool calls by day and by all that the dashboard filters by."""

from collections import Counter
from datetime import timedelta

from tokenbook.ledger.query.tool_sums import tool_uses
from tokenbook.reports.dashboard.facts import Table, with_days
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import EPOCH
from tokenbook.reports.engine.project_names import UNATTRIBUTED
from tokenbook.reports.engine.tally import Key

_FIELDS = ("day", "source", "project", "tool", "model", "branch", "machine", "calls", "errors", "unknown")


def tools(context: Context) -> Table:
    if context.books.view is None or not (query := with_days(context, "day", "model", "branch", "machine")):
        return Table(_FIELDS, [])
    calls, errors, unknown = Counter[Key](), Counter[Key](), Counter[Key]()
    for use in tool_uses(context.books.view, query):
        day, *names = use.group
        project = context.labels.get((use.project, use.repository), use.project or UNATTRIBUTED)
        key = EPOCH + timedelta(int(day)), use.source, project, use.tool, *names
        calls[key] += use.calls
        errors[key] += use.errors
        unknown[key] += use.unknown
    return Table(_FIELDS, [(*key, calls[key], errors[key], unknown[key]) for key in calls])
