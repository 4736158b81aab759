"""`tokenbook budget`."""

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run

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
        from tokenbook.reports.budgets.answer import answer

        with console.Progress() as progress:
            report, notes = answer(options.access(arguments, progress), arguments.top)
        status = options.show(arguments, report, lay_out, notes)
        return OVER if report["totals"]["over"] else status

    return run
