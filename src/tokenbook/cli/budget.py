"""`tokenbook budget`."""

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.opening import open_books
from tokenbook.reports.engine.selection import Selection

OVER = 3


def budget(parser: Parser) -> Run:
    parser.usage = "%(prog)s [options]"
    parser.add_argument(
        "--top", type=int, default=10, metavar="N", help="of a budget with each, the N fullest; 0 for all"
    )
    options.add_access(parser)
    options.add_output(parser)
    parser.examples(
        ("tokenbook budget", f"every budget in config.toml; exits {OVER} if one is over"),
        ("tokenbook budget && claude -p ...", "start a job only within budget"),
        ("tokenbook budget --from URL", "against a team's usage"),
    )

    def run(arguments: Arguments) -> int:
        from tokenbook.render.pages.budget import budget as lay_out
        from tokenbook.reports.budgets.report import Budgets, budget

        def ask(books: Books) -> tuple[Budgets, list[str]]:
            context = Context(books, Selection())
            report = budget(context, top=arguments.top)
            if not report["totals"]["budgets"]:
                example = "[budgets.all]\nusd = 200"
                context.notes.append(
                    f"There are no budgets yet. Add one to {books.settings.file}:\n{example}"
                )
            return report, context.notes

        with console.Progress() as progress:
            # A budget covers every account, whichever one this shell's variables name.
            report, notes = open_books(options.access(arguments, progress)._replace(everywhere=True), ask)
        status = options.show(arguments, report, lay_out, notes)
        return OVER if report["totals"]["over"] else status

    return run
