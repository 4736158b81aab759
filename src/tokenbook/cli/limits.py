"""`tokenbook tools`, `blocks` and `limits`."""

from tokenbook.cli.parser import Parser, Run
from tokenbook.cli.reports import report_command


def tools(parser: Parser) -> Run:
    parser.add_argument(
        "--top", type=int, metavar="N", help="show the N most called; 0 for all (default: all)"
    )
    parser.examples(
        ("tokenbook tools --last 7 --top 10", "this week's ten most called tools"),
        ("tokenbook tools --project . --source claude", "what Claude Code does in this repository"),
    )
    return report_command(parser, "top")


def blocks(parser: Parser) -> Run:
    parser.add_argument("-a", "--active", action="store_true", help="only the blocks that are running now")
    parser.examples(
        ("tokenbook blocks --active", "time left, burn rate and where each running block is heading"),
        ("tokenbook blocks --last 3 --source claude", "Claude Code's blocks of the last three days"),
    )
    return report_command(parser, "active")


def limits(parser: Parser) -> Run:
    parser.examples(
        ("tokenbook limits", "the open windows, what used them, and those of the last 7 days"),
        ("tokenbook limits --project shop", "how much of each limit one project took"),
        ("tokenbook limits -s 2026-03-10 -u 2026-03-10 --json", "that day's windows, with every share"),
    )
    return report_command(parser)
