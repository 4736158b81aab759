"""Runs a report of the catalog."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tokenbook import settings
from tokenbook.ledger.upkeep.schedule import first_reminder
from tokenbook.pricing import Prices
from tokenbook.reports.catalog import IN_SECTIONS, Kind, kind_of
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.engine.values import AnyReport
from tokenbook.usage.looks import aside


def answer(
    name: str,
    access: Access,
    selection: Selection,
    seen: Callable[[Books], None] = lambda _: None,
    /,
    **options: Any,
) -> tuple[AnyReport, list[str]]:
    """Open the books and build one report. The notes beside it are for stderr."""

    def ask(books: Books) -> tuple[AnyReport, list[str]]:
        kind = kind_of(name)
        seen(books)
        context = Context(books, selection, kind.unit, kind.usual)
        report = _build(context, kind, options)
        notes = notes_on(context, empty=not report["rows"] or report["totals"].get("events") == 0)
        # Only the command shows progress. A program's notes go to a logger, where the reminder would be lost.
        is_last = not (access.deferral and access.deferral.happened)
        return report, notes + (_reminder(books) if access.progress and is_last else [])

    return open_books(access, ask, selection)


def _build(context: Context, kind: Kind, options: dict[str, Any]) -> AnyReport:
    build: Callable[..., AnyReport] = kind.builder()
    if IN_SECTIONS not in kind.options:
        return build(context, **options)
    build = partial(build, **{name: value for name, value in options.items() if name != "by"})
    if not options.get("by"):
        return build(context)
    from tokenbook.reports.sections import in_sections

    return in_sections(context, build, options["by"])


def range_start(name: str, selection: Selection) -> int | None:
    """In Unix milliseconds, before the books are open."""
    kind, books = kind_of(name), Books(Prices(), settings.load())
    return Context(books, selection._replace(filters={}), kind.unit, kind.usual).query().start


def _reminder(books: Books) -> list[str]:
    view = books.ledger
    if not (view and view.scope.ledger and any(search.logs for search in view.searched.values())):
        return []
    if books.demo:
        return []
    with aside:
        reminder = first_reminder(view.scope.ledger)
    return reminder + first_reminder(view.scope.ledger)  # A kept answer rests on what the next run would see.


def notes_on(context: Context, *, empty: bool) -> list[str]:
    view = context.books.ledger
    notes = view.remarks(context.query()) if view else []
    if not empty:
        return notes + context.notes

    from tokenbook.reports.engine.why_empty import explain

    return notes + explain(context)
