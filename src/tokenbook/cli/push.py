"""`tokenbook push`."""

import os
import sys

from tokenbook import settings
from tokenbook.cli import console
from tokenbook.cli.machine import add_name, note_incomplete, own_scope
from tokenbook.cli.options import some_name
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.render.text import plain
from tokenbook.reports.engine.selection import listed
from tokenbook.team.databases import push as pushing
from tokenbook.team.databases.choice import Wish
from tokenbook.team.databases.tariffs import Tariffs
from tokenbook.usage.errors import UsageError
from tokenbook.usage.folders import from_home
from tokenbook.usage.passwords import without_passwords
from tokenbook.usage.project_patterns import is_path
from tokenbook.usage.spelling import plural


def push(parser: Parser) -> Run:
    parser.add_argument(
        "url",
        nargs="?",
        metavar="URL",
        help="postgresql://..., clickhouse://... or clickhouses://...; remembered",
    )
    parser.add_argument(
        "--as", dest="person", metavar="NAME", help="the name that your team sees, which is remembered"
    )
    add_name(parser)
    sent = parser.add_argument_group("what is sent (remembered, and never widened unless you say so)")
    for flag, value, help in (
        ("--account", "NAME", "these accounts; at first, those of this environment's folders"),
        ("--exclude-project", "PATTERN", "hold back a project: github.com/me/*, ~/private or a name"),
        ("--include-project", "PATTERN", "take an exclusion back"),
    ):
        sent.add_argument(flag, action="append", default=[], type=some_name, metavar=value, help=help)
    sent.add_argument("--dry-run", action="store_true", help="show what would be sent, and send nothing")
    owner = parser.add_argument_group("for the database's owner")
    owner.add_argument("--setup", action="store_true", help="make the tables, sums and prices; send no usage")
    owner.add_argument(
        "--cluster", metavar="NAME", help="with --setup: this server is a shard of that ClickHouse cluster"
    )
    parser.examples(
        ("tokenbook push postgresql://ana@db/usage --as ana", "the first time; later, just tokenbook push"),
        ("tokenbook push --account work --exclude-project ~/private --dry-run", "see what would go"),
        ("tokenbook monthly --from postgresql://ana@db/usage --by person", "the team's months"),
    )
    return _run


def _run(arguments: Arguments) -> None:
    if arguments.setup:
        if arguments.dry_run or not arguments.url:
            raise UsageError("--setup needs the database's URL, and cannot go with --dry-run.")
        print(plain(f"{pushing.set_up(arguments.url, _tariffs(), arguments.cluster)} is set up."))
        return
    if arguments.cluster:
        raise UsageError("--cluster goes with --setup.")
    exclude, include = (
        list(map(_anchored, given)) for given in (arguments.exclude_project, arguments.include_project)
    )
    wish = Wish(arguments.url, arguments.person, arguments.name, listed(arguments.account), exclude, include)
    with console.Progress() as progress:
        pushed = pushing.push(own_scope(progress), wish, _tariffs(), dry_run=arguments.dry_run)
    requests, (person, machine, _) = plural(pushed.sent.total(), "request"), pushed.pusher
    if arguments.dry_run:
        _show_dry_run(pushed, f"Would send {requests}. Nothing has been sent or remembered.")
    else:
        what = f"Sent {requests}" if pushed.sent else "Nothing new to send"
        print(plain(f"{what} to {pushed.choice.database}, as {person} on {machine}."))
    if pushed.accounts_left_out:
        console.note(f"Accounts held back: {', '.join(pushed.accounts_left_out)}. --account chooses anew.")
    if pushed.choice.excluded:
        console.note(f"Projects held back: {', '.join(pushed.choice.excluded)}.")
    note_incomplete(pushed.incomplete)


def _tariffs() -> Tariffs:
    return Tariffs.configured(settings.load().prices)


def _anchored(pattern: str) -> str:
    """A relative path must keep its meaning when a scheduler pushes."""
    if not is_path(pattern):
        return pattern
    from tokenbook.sources.repositories import repository_on_disk

    path = os.path.abspath(os.path.expanduser(pattern))
    return from_home((repository_on_disk(path) or [path])[0])


def _show_dry_run(pushed: pushing.Pushed, verdict: str) -> None:
    from tokenbook.render.page import Page, Table, Text
    from tokenbook.render.pages import parts
    from tokenbook.render.terminal import to_terminal

    rows = [
        dict(zip(pushing.SHOWN, names, strict=True), events=n) for names, n in sorted(pushed.sent.items())
    ]
    columns = [*(parts.name_column(name) for name in pushing.SHOWN), parts.count_column("Requests", "events")]
    page = Page("Push", without_passwords(pushed.choice.url), [Table(columns, rows), Text(verdict, "bold")])
    sys.stdout.write(to_terminal(page, console.screen()))
