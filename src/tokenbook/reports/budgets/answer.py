"""The report of budgets, for the command and the library."""

from tokenbook.reports.budgets.report import Budgets, budget
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.selection import Selection


def answer(access: Access, top: int) -> tuple[Budgets, list[str]]:
    def ask(books: Books) -> tuple[Budgets, list[str]]:
        context = Context(books, Selection())
        report = budget(context, top=top)
        if not report["totals"]["budgets"]:
            example = "[budgets.all]\nusd = 200"
            context.notes.append(f"There are no budgets yet. Add one to {books.settings.file}:\n{example}")
        return report, context.notes

    # A budget covers every account, whichever one this shell's variables name.
    return open_books(access._replace(everywhere=True), ask)
