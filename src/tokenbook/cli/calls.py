"""`tokenbook calls`."""

from tokenbook.cli import options
from tokenbook.cli.parser import Arguments, Parser, Run


def calls(parser: Parser) -> Run:
    parser.usage = "%(prog)s [options]"
    parser.add_argument(
        "--public", action="store_true", help="only aggregates and published model names: safe to post"
    )
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        type=options.some_name,
        metavar="NAME",
        help="a row for each value of a label, or of operation, model, provider or kind",
    )
    parser.add_argument(
        "--label", action="append", default=[], metavar="NAME=VALUE", help="only the calls with this label"
    )
    options.add_selection(parser, dimensions=("provider", "model"))
    options.add_output(parser)
    parser.examples(
        ("tokenbook calls --last 7", "what your application spent in the last week"),
        ("tokenbook calls --by feature --label customer=c42", "what one customer used"),
        ("tokenbook calls --public --markdown", "a table to share"),
    )

    def run(arguments: Arguments) -> int:
        from tokenbook.render.pages.calls import calls as lay_out
        from tokenbook.reports.calls.question import typed_labels
        from tokenbook.reports.calls.summary import answer

        selection, labels = options.selection(arguments), typed_labels(arguments.label)
        report, notes = answer(selection, by=arguments.by, labels=labels, public=arguments.public)
        return options.show(arguments, report, lay_out, notes)

    return run
