"""Every report by name, and how to run one."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.engine.tally import Report
from tokenbook.usage.errors import UsageError
from tokenbook.usage.spelling import did_you_mean


class Kind(NamedTuple):
    """`module:function` builds it, in tokenbook.reports, and lays it out, in tokenbook.render.pages."""

    home: str
    unit: str = "day"  # What --last counts.
    usual: int | None = None  # How many of them show when no range is given. None: everything.

    def function(self, package: str) -> Callable[..., Any]:
        module, _, name = self.home.partition(":")
        if package == "reports":
            module = {
                "blocks": "limits.blocks",
                "limits": "limits.report",
                "statusline": "statusline.report",
            }.get(module, module)
        function: Callable[..., Any] = getattr(import_module(f"tokenbook.{package}.{module}"), name)
        return function


REPORTS = {
    "daily": Kind("periods:periods", "day", 30),
    "weekly": Kind("periods:periods", "week", 12),
    "monthly": Kind("periods:periods", "month"),
    "session": Kind("sessions:sessions"),
    "projects": Kind("projects:projects"),
    "models": Kind("models:models"),
    "tools": Kind("tools:tools"),
    "blocks": Kind("blocks:blocks"),
    "limits": Kind("limits:limits", "day", 7),
    "statusline": Kind("statusline:statusline"),
    "compare": Kind("compare:compare"),
    "trends": Kind("trends:trends", "day", 30),
    "events": Kind("events:events"),
}


def kind_of(name: str) -> Kind:
    if name not in REPORTS:
        hint = did_you_mean(name, REPORTS) or f" The reports are {', '.join(REPORTS)}."
        raise UsageError(f"Unknown report {name!r}.{hint}")
    return REPORTS[name]


def answer(name: str, access: Access, selection: Selection, **options: Any) -> tuple[Report, list[str]]:
    """Open the books and build one report. The notes beside it are for stderr."""

    def ask(books: Books) -> tuple[Report, list[str]]:
        kind = kind_of(name)
        context = Context(books, selection, kind.unit, kind.usual)
        report = kind.function("reports")(context, **options)
        return report, notes_on(context, empty=not report["rows"] or report["totals"].get("events") == 0)

    return open_books(access, ask, selection.names("source"))


def notes_on(context: Context, *, empty: bool) -> list[str]:
    view = context.books.ledger
    notes = view.remarks(context.query()) if view else []
    if not empty:
        tiers = [
            f"{model} has standard rates, but none for its unpriced requests ({tier})."
            for model, tier in sorted(context.unpriced_tiers)
        ]
        return notes + context.notes + tiers

    from tokenbook.reports.engine.why_empty import explain

    return notes + explain(context)
