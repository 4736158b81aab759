"""`tokenbook push`."""

from tokenbook.cli import console
from tokenbook.cli.machine import add_name, note_incomplete, own_scope
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.render.text import plain
from tokenbook.team.databases import push as pushing
from tokenbook.usage.errors import UsageError
from tokenbook.usage.spelling import plural


def push(parser: Parser) -> Run:
    parser.add_argument("url", metavar="URL", help="postgresql://..., clickhouse://... or clickhouses://...")
    parser.add_argument(
        "--as", dest="person", metavar="NAME", help="the name that your team sees, which is remembered"
    )
    add_name(parser)
    owner = parser.add_argument_group("for the database's owner")
    owner.add_argument(
        "--setup", action="store_true", help="make the tables and rebuild the sums; send nothing"
    )
    owner.add_argument(
        "--cluster", metavar="NAME", help="with --setup: this server is a shard of that ClickHouse cluster"
    )
    parser.examples(
        ("tokenbook push postgresql://ana@db/usage --as ana", "the first time; later, leave --as out"),
        ("tokenbook monthly --from postgresql://ana@db/usage --by person", "the team's months"),
    )
    return _run


def _run(arguments: Arguments) -> None:
    if arguments.setup:
        print(plain(f"{pushing.set_up(arguments.url, own_scope().bands, arguments.cluster)} is set up."))
        return
    if arguments.cluster:
        raise UsageError("--cluster goes with --setup.")
    with console.Progress() as progress:
        pushed = pushing.push(arguments.url, own_scope(progress), arguments.person, arguments.name)
    what = f"Sent {plural(pushed.events, 'request')}" if pushed.events else "Nothing new to send"
    print(plain(f"{what} to {pushed.database}, as {pushed.person} on {pushed.machine}."))
    note_incomplete(pushed.incomplete)
