"""What prune deletes, or would."""

from collections.abc import Sequence
from datetime import date

from tokenbook import settings as settings_file
from tokenbook.ledger.errors import FAILURES, reason
from tokenbook.ledger.upkeep.prune import RETIRED, Candidate, Selectors, prune
from tokenbook.pricing import Prices
from tokenbook.reports.engine.context import SCHEMA
from tokenbook.reports.engine.opening import Access, ledger_scope, required_store
from tokenbook.reports.engine.tally import Report, Row
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.periods import FIRST_DAY
from tokenbook.usage.query import DAY_MS
from tokenbook.usage.times import utc_time

_COUNTS = ("events", "tool_calls", "messages")


def prune_report(
    sources: Sequence[str], *, suppressed: bool, departed_before: date | None, apply: bool
) -> tuple[Report, list[str]]:
    """The report, and notes for stderr."""
    if not (suppressed or departed_before):
        raise UsageError("Say what to prune: --suppressed, --departed-before YYYY-MM-DD, or both.")
    settings = settings_file.load()
    store = required_store(settings, "prune")
    scope = ledger_scope(settings, Prices(settings.prices), Access(), sources)
    before = (departed_before - FIRST_DAY).days * DAY_MS if departed_before else None
    try:
        pruned = prune(scope, store, Selectors(suppressed, before, sources), apply=apply)
    except FAILURES as error:
        raise TokenbookError(
            f"Nothing was deleted. The event store failed: {reason(error, store)}\nSee tokenbook doctor."
        ) from error
    rows = [_row(candidate) for candidate in pruned.candidates]
    report = {
        "schema": SCHEMA,
        "report": "prune",
        "store": store,
        "applied": apply,
        "rows": rows,
        "totals": {
            "files": sum(row["reason"] != RETIRED for row in rows),
            **{name: sum(row[name] for row in rows) for name in _COUNTS},
        },
        "bytes_before": pruned.bytes_before,
        "bytes_after": pruned.bytes_after,
        "bytes_reclaimed": max(pruned.bytes_before - pruned.bytes_after, 0),
    }
    return report, pruned.notes


def _row(candidate: Candidate) -> Row:
    file, why, segments = candidate
    last = max((segment.last for segment in segments), default=None)
    return {
        "source": file.source,
        "path": file.path,
        "reason": why,
        "last": last and utc_time(last),
        **{name: sum(getattr(segment, name) for segment in segments) for name in _COUNTS},
    }
