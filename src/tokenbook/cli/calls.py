"""`tokenbook calls`."""

from tokenbook.cli import options
from tokenbook.cli.parser import Arguments, Parser, Run


def calls(parser: Parser) -> Run:
    parser.usage = "%(prog)s [options]"
    parser.add_argument(
        "--public", action="store_true", help="only aggregates and published model names: safe to post"
    )
    options.add_selection(parser, dimensions=("provider", "model"))
    options.add_output(parser)
    parser.examples(
        ("tokenbook calls --last 7", "what your application spent in the last week"),
        ("tokenbook calls --public --markdown", "a table to share"),
    )

    def run(arguments: Arguments) -> int:
        from tokenbook.render.pages.calls import calls as lay_out
        from tokenbook.reports.calls.summary import answer

        report, notes = answer(options.selection(arguments), public=arguments.public)
        return options.show(arguments, report, lay_out, notes)

    return run
