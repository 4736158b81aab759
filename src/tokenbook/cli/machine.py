"""`tokenbook machine`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenbook import settings
from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.ledger import Scope
from tokenbook.ledger.sharing.exchange import opened
from tokenbook.pricing import Prices
from tokenbook.render.text import plain
from tokenbook.reports.engine.opening import Access, ledger_scope, open_books, required_ledger
from tokenbook.team import machines
from tokenbook.team.bundles.exporting import Exported, export
from tokenbook.usage.spelling import plural

if TYPE_CHECKING:
    from tokenbook.reports.machines import Machines


def machine(parser: Parser) -> Run:
    parser.words = parser.words or ["list"]
    actions = parser.add_subparsers(metavar="ACTION", required=True, parser_class=Parser)

    def action(name: str, run: Run, summary: str) -> Parser:
        own = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        own.set_defaults(run=run)
        return own

    exporting = action("export", _export, "write this machine's counts to a bundle")
    exporting.add_argument("file", metavar="FILE")
    add_name(exporting)
    importing = action("import", _import, "add other machines' bundles, or take this one's back")
    importing.add_argument("files", nargs="+", metavar="FILE")
    importing.add_argument(
        "--mine", action="store_true", help="they are this machine's, though it had another host name or disk"
    )
    syncing = action("sync", _sync, "export to a shared folder, and import the others' bundles from it")
    syncing.add_argument("folder", metavar="DIR")
    add_name(syncing)
    listing = action("list", _list, "show each machine, and when it was last seen")
    options.add_team(listing)
    listing.add_argument("-z", "--timezone", metavar="ZONE", help="such as UTC or Europe/Berlin")
    options.add_output(listing)
    removing = action("remove", _remove, "take a machine's usage out of the ledger")
    removing.add_argument("machine", metavar="NAME")
    removing.add_argument(
        "--apply", action="store_true", help="remove it; without this, only say what would go"
    )
    parser.examples(
        ("tokenbook machine sync ~/Dropbox/tokenbook --name laptop", "on each machine, now and then"),
        ("tokenbook monthly --by machine", "one total, and each machine's part"),
        ("tokenbook machine list --from postgresql://db/usage", "who has stopped reporting"),
    )
    return lambda arguments: arguments.run(arguments)


def add_name(parser: Parser) -> None:
    parser.add_argument("--name", help="this machine's name, which is remembered; at first its host name")


def own_scope(progress: console.Progress | None = None) -> Scope:
    loaded = settings.load()
    return ledger_scope(loaded, Prices(loaded.prices), Access(progress=progress))


def note_incomplete(incomplete: Sequence[str]) -> None:
    for lack in incomplete:
        console.note(f"Incomplete: {lack}")


def _store() -> str:
    return required_ledger(settings.load(), "Keeping other machines")


def _export(arguments: Arguments) -> None:
    with console.Progress() as progress:
        exported = export(own_scope(progress), os.path.expanduser(arguments.file), arguments.name)
    _show_export(exported)


def _import(arguments: Arguments) -> int:
    with opened(_store()) as exchange, console.Progress() as progress:
        scope, paths = own_scope(progress), map(os.path.expanduser, arguments.files)
        results = [machines.import_bundle(scope, exchange, path, as_own=arguments.mine) for path in paths]
    return _show_imports(results)


def _sync(arguments: Arguments) -> int:
    _store()
    with console.Progress() as progress:
        exported, results = machines.sync(
            own_scope(progress), os.path.expanduser(arguments.folder), arguments.name
        )
    _show_export(exported)
    return _show_imports(results)


def _list(arguments: Arguments) -> int:
    from tokenbook.render.pages.machines import machines as lay_out
    from tokenbook.reports.engine.books import Books
    from tokenbook.reports.engine.context import Context
    from tokenbook.reports.engine.selection import Selection
    from tokenbook.reports.machines import machines as build

    def ask(books: Books) -> Machines:
        return build(Context(books, Selection(timezone=arguments.timezone)))

    with console.Progress() as progress:
        report = open_books(Access(progress=progress, from_url=arguments.from_url), ask)
    return options.show(arguments, report, lay_out)


def _remove(arguments: Arguments) -> None:
    with opened(_store()) as exchange:
        held = exchange.remove_machine(arguments.machine, apply=arguments.apply)
    what = (
        f"{arguments.machine}: {plural(held.requests, 'request')}, {plural(held.tool_calls, 'tool call')}"
        f" and {plural(held.messages, 'message')}"
    )
    if arguments.apply:
        print(f"Removed {what}. Requests that another machine holds too still count.")
    else:
        print(f"Would remove {what}. Nothing has been changed; add --apply to remove it.")


def _show_export(exported: Exported) -> None:
    if exported.written:
        print(plain(f"Exported {exported.machine} to {exported.path} ({-(-exported.size // 1000):,} kB)."))
    else:
        print(f"Nothing new to export from {exported.machine}.")
    for remark in exported.remarks:
        console.note(remark)
    note_incomplete(exported.incomplete)


def _show_imports(results: Sequence[machines.Imported]) -> int:
    for result in results:
        if result.failure:
            console.failure(result.failure)
        elif result.events is not None:
            what = f"this machine's own bundle {result.path}" if result.is_own else result.machine
            print(plain(f"Imported {what}: {plural(max(result.events, 0), 'new request')}."))
        if result.is_namesake:
            console.note(f"{result.path} {machines.NAMESAKE}")
    if any(result.events is not None for result in results):
        with opened(_store()) as exchange:
            for name, source in exchange.unknown_sources({source.name for source in own_scope().sources}):
                console.note(
                    f"The usage of {source} on {name} is stored, but not reported until this machine"
                    " knows that source too. Upgrade tokenbook, or add it to sources.modules."
                )
    return int(any(result.failure for result in results))
