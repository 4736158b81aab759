"""What prune deletes, or would."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import TypedDict

from tokenbook import settings as settings_file
from tokenbook.ledger.errors import FAILURES, reason
from tokenbook.ledger.upkeep.prune import RETIRED, Candidate, Selectors, Stored, prune
from tokenbook.pricing import Prices
from tokenbook.reports.engine.opening import Access, ledger_scope, required_ledger
from tokenbook.reports.engine.values import SCHEMA
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.periods import FIRST_DAY
from tokenbook.usage.query import DAY_MS
from tokenbook.usage.times import utc_time


class Records(TypedDict):
    events: int
    tool_calls: int
    messages: int


class PrunedLog(Records):
    source: str
    path: str
    reason: str
    last: datetime | None


class PrunedTotals(Records):
    files: int


class Pruning(TypedDict):
    schema: int
    report: str
    store: str
    applied: bool
    rows: list[PrunedLog]
    totals: PrunedTotals
    bytes_before: int
    bytes_after: int
    bytes_reclaimed: int


def prune_report(
    sources: Sequence[str],
    *,
    suppressed: bool,
    departed_before: date | None,
    account: str | None,
    apply: bool,
) -> tuple[Pruning, list[str]]:
    """The report, and notes for stderr."""
    if not (suppressed or departed_before or account):
        raise UsageError(
            "Say what to prune: --suppressed, --departed-before YYYY-MM-DD or --forget-account NAME."
        )
    settings = settings_file.load()
    ledger = required_ledger(settings, "prune")
    scope = ledger_scope(settings, Prices(settings.prices), Access(), sources)
    before = (departed_before - FIRST_DAY).days * DAY_MS if departed_before else None
    try:
        pruned = prune(scope, ledger, Selectors(suppressed, before, sources, account), apply=apply)
    except FAILURES as error:
        raise TokenbookError(
            f"Nothing was deleted. The ledger failed: {reason(error, ledger)}\nSee tokenbook doctor."
        ) from error
    rows = [_row(candidate) for candidate in pruned.candidates]
    report: Pruning = {
        "schema": SCHEMA,
        "report": "prune",
        "store": ledger,
        "applied": apply,
        "rows": rows,
        "totals": {
            "files": sum(row["reason"] != RETIRED for row in rows),
            **_records([segment for candidate in pruned.candidates for segment in candidate.segments]),
        },
        "bytes_before": pruned.bytes_before,
        "bytes_after": pruned.bytes_after,
        "bytes_reclaimed": max(pruned.bytes_before - pruned.bytes_after, 0),
    }
    return report, pruned.notes


def _row(candidate: Candidate) -> PrunedLog:
    file, why, segments = candidate
    last = max((segment.last for segment in segments), default=None)
    return {
        "source": file.source,
        "path": file.path,
        "reason": why,
        "last": utc_time(last) if last else None,
        **_records(segments),
    }


def _records(segments: list[Stored]) -> Records:
    return {
        "events": sum(segment.events for segment in segments),
        "tool_calls": sum(segment.tool_calls for segment in segments),
        "messages": sum(segment.messages for segment in segments),
    }
