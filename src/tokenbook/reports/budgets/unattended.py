"""Books for a run that nobody watches: `collect`, the proxy, or the status line's background process."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tokenbook.capture.caps.budgets import Allowance
from tokenbook.ledger import View, consult
from tokenbook.pricing import Prices
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.databases import with_calls
from tokenbook.reports.engine.opening import Access, ledger_scope
from tokenbook.reports.engine.selection import Selection
from tokenbook.settings import Settings

T = TypeVar("T")


def with_context(settings: Settings, budgets: Sequence[Allowance], ask: Callable[[Context], T]) -> T:
    """No log is read for budgets that cover captured calls alone."""
    prices = Prices(settings.prices)

    def ask_with(view: View | None) -> T:
        books = Books(prices, settings, view, incomplete=view.incomplete if view else ())
        return with_calls(settings.capture_url, books, lambda books: ask(Context(books, Selection())))

    if all(budget.is_of_calls for budget in budgets):
        return ask_with(None)
    # Another program's ledger is left for a run whose user can see what was done with it.
    return consult(ledger_scope(settings, prices, Access(everywhere=True)), ask_with, moving_in=False)
