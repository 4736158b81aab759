"""In a terminal, a table of recent days is shown before older logs are read."""

import sys
from collections.abc import Callable
from functools import partial

from tokenbook.cli import console
from tokenbook.ledger.deferral import Deferral
from tokenbook.reports.answer import range_start
from tokenbook.reports.engine.selection import Selection
from tokenbook.usage.errors import TokenbookError

# The others compare their range with what came before it.
_WITHIN_THEIR_RANGE = ("hourly", "daily", "weekly", "monthly", "session", "projects", "models", "tools")


def deferral_for(report: str, format: str, selection: Selection) -> Deferral | None:
    is_awaited = report in _WITHIN_THEIR_RANGE and format == "table" and sys.stdout.isatty()
    return Deferral(partial(range_start, report, selection)) if is_awaited else None


def tell(
    ask: Callable[[console.Progress, Deferral | None], console.Said], deferral: Deferral | None
) -> console.Said:
    """Prints the answer, and returns it. Where old logs are left for later, its table comes before them."""
    try:
        said = ask(console.Progress(), deferral)
    except TokenbookError:  # What it did not find may be in the logs that were left.
        if not (deferral and deferral.happened):
            raise
        said = "", "", 0
    if not (deferral and deferral.happened):
        console.say(said)
        return said
    console.say((early := said[0], "", 0))
    said = output, notes, status = ask(console.Progress("Storing older logs", at_once=bool(early)), None)
    if early and output != early:
        console.note("\nOlder logs changed this table:\n")
    console.say(("" if output == early else output, notes, status))
    return said
