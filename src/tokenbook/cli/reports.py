"""The report commands."""

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.reports.catalog import REPORTS, answer


def report_command(parser: Parser, *own: str) -> Run:
    """The command for the report of the same name. `own` are the arguments that go to its builder."""
    name, kind = parser.command, REPORTS[parser.command]
    parser.usage = parser.usage or "%(prog)s [options]"
    options.add_selection(parser, kind.unit)
    options.add_access(parser)
    options.add_output(parser)

    def run(arguments: Arguments) -> int:
        given = {option: value for option in own if (value := getattr(arguments, option)) is not None}
        with console.Progress() as progress:
            report, notes = answer(
                name, options.access(arguments, progress), options.selection(arguments), **given
            )
        return options.show(arguments, report, lambda report: kind.function("render.pages")(report), notes)

    return run


def periods(parser: Parser) -> Run:
    from tokenbook.reports.periods import SPLITS

    parser.add_argument(
        "--by", action="append", metavar="LIST", help=f"split each period by {', '.join(SPLITS)}"
    )
    parser.examples(
        (f"{parser.prog} --last 3 --by model", "the latest three, model by model"),
        (f"{parser.prog} --project . --since 2026-01-01", "what this repository has cost"),
        (f"{parser.prog} --by project,branch --csv", "a statement for a spreadsheet"),
    )
    return report_command(parser, "by")
