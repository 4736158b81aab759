"""`tokenbook import`."""

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.reports.engine.opening import Access


def importing(parser: Parser) -> Run:
    parser.usage = "%(prog)s FILE... [options]"
    parser.add_argument("files", nargs="*", metavar="FILE", help="each is known by its content")
    parser.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--undo", action="store_true", help="take FILE out again; an id of --list will do")
    instead.add_argument("--list", action="store_true", help="the files that have been imported")
    parser.add_json()
    unstated = parser.add_argument_group("what a ccusage report does not state")
    unstated.add_argument("-z", "--timezone", metavar="ZONE", help="its time zone, if you know it")
    unstated.add_argument(
        "--source", type=str.lower, metavar="NAME", help="the agent of a report such as `ccusage amp daily`"
    )
    parser.examples(
        ("tokenbook import daily.json usage-events.csv", "a saved ccusage report, and Cursor's export"),
        ("tokenbook import ~/Backups/tokenbook.db", "restore a backup, and keep all that is newer"),
        ("tokenbook import --undo daily.json", "as if it had never been imported"),
    )

    def run(arguments: Arguments) -> None:
        from tokenbook.render.pages.outside.importing import imports
        from tokenbook.reports.outside.importing import Importer

        if bool(arguments.files) == arguments.list:
            parser.error("Give files to import, or --list alone.")
        action = "list" if arguments.list else "undo" if arguments.undo else "add"
        progress = console.Progress()
        importer = Importer(Access(progress=progress), dry_run=arguments.dry_run)
        try:
            with progress:
                if action == "add":
                    importer.add(arguments.files, arguments.timezone, arguments.source)
                elif action == "undo":
                    for named in arguments.files:
                        importer.undo(named)
                else:
                    importer.list()
        finally:
            if importer.rows or action == "list":
                options.show_plainly(arguments, importer.report(action), imports)

    return run
