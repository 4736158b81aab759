"""`tokenbook reconcile`."""

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run

_ROWS = 20


def reconcile(parser: Parser) -> Run:
    parser.usage = "%(prog)s FILE [FILE] [options]"
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a CSV export of Anthropic's, OpenAI's or OpenRouter's console",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=1.0,
        metavar="PERCENT",
        help="with --strict, exit 1 if the differences exceed this share of the bill (default: 1)",
    )
    parser.add_argument(
        "--top", type=int, metavar="N", help=f"the N largest differences; 0 for all (a table has {_ROWS})"
    )
    options.add_selection(parser)
    options.add_access(parser)
    options.add_output(parser)
    parser.examples(
        ("tokenbook reconcile usage.csv", "billed against recorded tokens, by UTC day and model"),
        ("tokenbook reconcile usage.csv cost.csv --account work", "tokens and dollars, for one account"),
        ("tokenbook reconcile usage.csv --strict --tolerance 2", "exit 1 if they differ by over 2%"),
    )

    def run(arguments: Arguments) -> int:
        from tokenbook.render.pages.outside.reconcile import reconcile as lay_out
        from tokenbook.reports.outside.recognizing import bill_in
        from tokenbook.reports.outside.reconcile import reconcile as compare
        from tokenbook.sources.registry import all_sources

        bills = [bill_in(path, all_sources()) for path in arguments.files]
        usual = _ROWS if arguments.format in ("table", "markdown") else 0
        top = usual if arguments.top is None else arguments.top
        with console.Progress() as progress:
            access, selection = options.access(arguments, progress), options.selection(arguments)
            report, notes = compare(access, selection, bills, arguments.tolerance, top)
        status = options.show(arguments, report, lay_out, notes)
        if arguments.strict and not report["within_tolerance"]:
            console.note("tokenbook: The differences are beyond the tolerance, and --strict was given.")
            return 1
        return status

    return run
