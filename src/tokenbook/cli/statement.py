"""`tokenbook statement`."""

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.usage.errors import UsageError
from tokenbook.usage.fields import SPLITS


def statement(parser: Parser) -> Run:
    parser.usage = "%(prog)s [CLIENT [MONTH]] [options]"
    parser.add_argument("client", nargs="?", metavar="CLIENT", help="as config.toml names it")
    parser.add_argument("month", nargs="?", metavar="MONTH", help="such as 2026-06; without it, list them")
    parser.add_argument(
        "--by", action="append", default=[], metavar="LIST", help=f"make its lines by {', '.join(SPLITS)}"
    )
    parser.add_argument("-z", "--timezone", metavar="ZONE", help="such as UTC, Europe/Berlin or UTC-3")
    parser.add_argument("-o", "--output", metavar="FILE", help="save it as an HTML page; - for stdout")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--close", action="store_true", help="fix it in the ledger, as it is now")
    change.add_argument("--reopen", action="store_true", help="undo --close")
    parser.add_argument("--force", action="store_true", help="close it though unfinished or unpriced")
    options.add_access(parser)
    options.add_output(parser)
    parser.examples(
        ("tokenbook statement", "each client's months, and which are closed"),
        ("tokenbook statement acme 2026-06", "June by project and branch"),
        ("tokenbook statement acme 2026-06 --close -o june.html", "fix it, and save the page to send"),
    )
    return _run


def _run(arguments: Arguments) -> int:
    from tokenbook.render.pages.billing import statement as pages
    from tokenbook.reports.billing.statements import Statements

    _check(arguments)
    client, month = arguments.client, arguments.month
    with console.Progress() as progress:
        statements = Statements(options.access(arguments, progress), arguments.timezone)
        if arguments.reopen:
            statements.reopen(client, month)
            console.note(statements.notes.pop())  # Said now, as the list can still fail.
        if month is None or arguments.reopen:
            listing = statements.listing(None if arguments.reopen else client)
            progress.clear()
            return options.show(arguments, listing, pages.listing, statements.notes)
        if arguments.close:
            report = statements.close(client, month, arguments.by, force=arguments.force)
        else:
            report = statements.show(client, month, arguments.by)
    if arguments.output is None:
        return options.show(arguments, report, pages.statement, statements.notes)

    from tokenbook.render.pages.billing.printed import to_html

    status = options.finish(arguments, report["incomplete"], statements.notes, shown=True)
    draft = " It is marked as a draft until you add --close." * (report["state"] == "open")
    console.save_page(to_html(report).encode(), arguments.output, f".{draft}")
    if arguments.format != "table":
        options.show(arguments, report, pages.statement)
    return status


def _check(arguments: Arguments) -> None:
    for flag in ("close", "reopen", "output", "by"):
        if getattr(arguments, flag) and arguments.month is None:
            raise UsageError(f"--{flag} needs a client and a month: tokenbook statement acme 2026-06")
    if arguments.force and not arguments.close:
        raise UsageError("--force goes with --close.")
    if (output := arguments.output) is None:
        return
    if arguments.reopen or (output == "-" and arguments.format != "table"):
        raise UsageError(
            f"-o {output} cannot go with --{'reopen' if arguments.reopen else arguments.format}."
        )
    if output != "-" and not output.lower().endswith((".html", ".htm")):
        raise UsageError(
            "-o writes a page, so name a file that ends in .html. Print that for a PDF, "
            "and redirect other formats: --csv > FILE"
        )
