"""The `advise` report. It reads single requests, so it holds for one range and one set of filters only."""

from tokenbook.reports.advice.report import advise
from tokenbook.reports.dashboard.facts import Table, table_of
from tokenbook.reports.engine.context import Context

_FIELDS = ("finding", "evidence", "action", "share", "source", "session", "saving_usd")


def advice(context: Context) -> Table:
    """A finding has one row with no session, then one for each of the sessions that would have saved most."""
    findings = advise(context)["rows"] if context.books.ledger and context.total().events else []
    rows = ({**row, "finding": found["title"]} for found in findings for row in (found, *found["sessions"]))
    return table_of(_FIELDS, rows)
