"""One run of the status line: read what is quick to read, keep the readings, and answer."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from tokenbook import settings as settings_file
from tokenbook.ledger import Scope, consult
from tokenbook.ledger.errors import FAILURES
from tokenbook.ledger.query.readings import hand_in, latest_handed
from tokenbook.ledger.statusline.background import note_search, search_alone, seconds_since_search
from tokenbook.ledger.statusline.quick_look import quick_look
from tokenbook.pricing import Prices
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import configured_zone
from tokenbook.reports.engine.opening import Access, ledger_scope
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.statusline.input import SOURCE, Handed, parse
from tokenbook.reports.statusline.report import Status, earliest_needed, session_usage, status
from tokenbook.sources.source import Source
from tokenbook.usage.readings import Reading, same_window
from tokenbook.usage.times import now

_SEARCH_EVERY_SECONDS = 120
_BEHIND_AFTER_SECONDS = 600
_FAILURES = (*FAILURES, OSError)
_BEHIND = "Some logs have yet to be read, so costs may be too low"


def quick_status(given: object, selection: Selection, search: Callable[[str], None]) -> Status:
    """`search` is called with the ledger's path when all logs are due to be read in the background."""
    settings = settings_file.load()
    books = Books(Prices(settings.prices), settings)
    ledger_scope(settings, books.prices, Access(), selection.names("source"))  # Checks their names.
    scope = ledger_scope(settings, books.prices, Access())
    handed = parse(given, now())
    if scope.ledger is None:
        return _answer(books, scope, selection, handed, search)
    try:
        return _answer(books, scope, selection, handed, search)
    except _FAILURES as error:
        if handed:
            with quick_look(scope._replace(ledger=None)) as look:
                readings = handed.of_account(look.session_logs(_claude(scope), handed.transcript)[1]).readings
            _keep(scope.ledger, readings, latest_handed(None, scope.ledger), answered_at=None)
        failed = books._replace(incomplete=[f"The ledger failed: {error}"])
        return _answer(failed, scope._replace(ledger=None), selection, handed, search)


def catch_up() -> None:
    """The work of the background process."""
    settings = settings_file.load()
    scope = ledger_scope(settings, Prices(settings.prices), Access())

    def work(ledger: str) -> None:
        # Another program's ledger is left for a run whose user can see what was done with it.
        consult(scope._replace(history=True, everywhere=True), lambda _: None, moving_in=False)
        if settings.values["budgets"]:
            from tokenbook.reports.statusline.budgets import note_tightest

            note_tightest(settings, ledger)

    if scope.ledger:
        search_alone(scope.ledger, partial(work, scope.ledger))


def _answer(
    books: Books, scope: Scope, selection: Selection, handed: Handed | None, search: Callable[[str], None]
) -> Status:
    ledger, context = scope.ledger, _context(books, selection)
    with quick_look(scope) as look:
        if handed:
            (logs, account), is_everything = look.session_logs(_claude(scope), handed.transcript), False
            handed = handed.of_account(account)
        else:
            logs, is_everything = look.all_logs()
        is_read = False
        with suppress(*_FAILURES):
            is_read = look.read_if_quick(logs)
        if ledger and is_read and is_everything:
            note_search(ledger)
        age = 0 if is_read and is_everything else seconds_since_search(ledger) if ledger else float("inf")
        behind = not is_read or age > _BEHIND_AFTER_SECONDS

        view = look.view(earliest_needed(context, handed), logs if handed else ())
        lacks = [*books.incomplete, *[_BEHIND] * behind]
        context = _context(books._replace(ledger=view, incomplete=lacks), selection)
        report = status(context, handed, session_read=is_read, behind=bool(lacks))
        if not ledger:
            return report

        if handed and handed.readings:
            session = session_usage(context, handed)
            _keep(ledger, handed.readings, look.latest_handed(), session.last if session.events else None)
        with suppress(*_FAILURES):
            look.store_handed(ledger)
    is_recent = True
    if books.settings.values["budgets"]:
        from tokenbook.reports.statusline.budgets import noted_tightest

        today = configured_zone(books.settings).day(context.now)
        report["budget"], is_recent = noted_tightest(books.settings, ledger, today)
    if not (is_read and is_recent) or age > _SEARCH_EVERY_SECONDS:
        with suppress(OSError):
            search(ledger)
    return report


def _claude(scope: Scope) -> Source:
    return next(source for source in scope.sources if source.name == SOURCE)


def _context(books: Books, selection: Selection) -> Context:
    context = Context(books, Selection(timezone=selection.timezone))
    if sources := selection.names("source"):  # Matching them against the stored names would read every sum.
        context.where["source"] = context.filters["source"] = sources
    return context


def _keep(ledger: str, handed: Iterable[Reading], known: list[Reading], answered_at: int | None) -> None:
    """Hands in the readings that are news. `answered_at` is the time of the session's last request."""

    def is_news(reading: Reading) -> bool:
        if reading.resets and reading.resets <= reading.at:
            return False  # An idle session goes on handing its last reading after the reset.
        same = [
            other
            for other in known
            if (other.account, other.minutes) == (reading.account, reading.minutes)
            and same_window(other.resets or 0, reading.resets or 0)
        ]
        if (last := max(same, key=lambda other: other.at, default=None)) is None:
            return True
        # An idle session hands what it last heard, which a busier one has since overtaken.
        is_stale = reading.percent < last.percent and answered_at is not None and answered_at <= last.at
        return reading.percent != last.percent and not is_stale

    if news := list(filter(is_news, handed)):
        with suppress(OSError):
            hand_in(ledger, news)
