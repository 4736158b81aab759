"""The commands that look after the ledger. `collect` runs often, so each imports only what it needs."""

import os

from tokenbook import settings
from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.pricing import Prices
from tokenbook.reports.engine.dates import parse_date
from tokenbook.reports.engine.opening import Access, ledger_scope, required_ledger
from tokenbook.reports.engine.selection import listed
from tokenbook.usage.spelling import plural


def collect(parser: Parser) -> Run:
    _add_source(parser)
    options.add_source_dirs(parser)
    parser.examples(("0 * * * * tokenbook collect", "in a crontab: keep usage before its logs are deleted"))

    def run(arguments: Arguments) -> int:
        from tokenbook.ledger import access
        from tokenbook.ledger.upkeep.schedule import note_collect

        loaded = settings.load()
        ledger = required_ledger(loaded, "collect")
        was_there = os.path.exists(ledger)
        folders = Access(source_dirs=options.source_dirs(arguments))
        problems, warnings, carries_calls = access.collect(
            ledger_scope(loaded, Prices(loaded.prices), folders, _sources(arguments))
        )
        if carries_calls:
            from tokenbook.reports.engine.backups import unpack_calls

            unpack_calls(loaded, ledger)
        note_collect(ledger)
        if loaded.values["budgets"]:
            from tokenbook.reports.budgets.notify import notify

            problems = [*problems, *notify(loaded)]
        for problem in [*problems, *(() if was_there else warnings)]:
            console.note(f"tokenbook: {problem}")
        return 1 if problems else 0

    return run


def prune(parser: Parser) -> Run:
    selectors = parser.add_argument_group("what to delete (one or more)")
    selectors.add_argument("--suppressed", action="store_true", help="copies that no report needs")
    selectors.add_argument(
        "--departed-before", metavar="DATE", help="usage whose log is gone, older than this UTC date"
    )
    selectors.add_argument(
        "--forget-account",
        type=options.some_name,
        metavar="NAME",
        help="all of an account on this machine, and its folders",
    )
    parser.add_argument("--apply", action="store_true", help="delete; without it, only list")
    _add_source(parser)
    parser.add_json()
    parser.examples(
        ("tokenbook prune --suppressed --apply", "drop what moved and duplicated logs left behind"),
        ("tokenbook prune --departed-before 2025-01-01", "see what forgetting the years before would delete"),
    )

    def run(arguments: Arguments) -> None:
        from tokenbook.render.pages.upkeep import prune_page
        from tokenbook.reports.prune import prune_report

        report, notes = prune_report(
            _sources(arguments),
            suppressed=arguments.suppressed,
            departed_before=parse_date(arguments.departed_before, "--departed-before"),
            account=arguments.forget_account,
            apply=arguments.apply,
        )
        options.show_plainly(arguments, report, prune_page)
        for note in notes:
            console.note(note)

    return run


def backup(parser: Parser) -> Run:
    parser.add_argument("file", metavar="FILE", help="where to write the copy")
    parser.add_argument("-f", "--force", action="store_true", help="replace FILE if it exists")
    parser.examples(
        ("tokenbook backup ~/Backups/tokenbook.db --force", "to restore, give it to `tokenbook import`")
    )

    def run(arguments: Arguments) -> None:
        from tokenbook.render.pages.upkeep import size
        from tokenbook.render.text import plain
        from tokenbook.reports.engine.backups import back_up

        target = os.path.expanduser(arguments.file)
        requests, calls = back_up(settings.load(), target, overwrite=arguments.force)
        saved = plural(requests, "request") + f" and {plural(calls, 'captured call')}" * bool(calls)
        print(f"Saved {saved} to {plain(target)} ({size(os.path.getsize(target))}).")

    return run


def doctor(parser: Parser) -> Run:
    parser.add_argument("--repair", action="store_true", help="mend a damaged ledger, and say what was lost")
    _add_source(parser)
    parser.add_json()
    options.add_source_dirs(parser)
    parser.examples(("tokenbook doctor --source codex", "where Codex's logs were looked for"))

    def run(arguments: Arguments) -> int:
        from tokenbook.render.pages.upkeep import doctor_page
        from tokenbook.reports.doctor import diagnose

        with console.Progress() as progress:
            access = Access(source_dirs=options.source_dirs(arguments), progress=progress)
            report = diagnose(access, _sources(arguments), repair=arguments.repair)
        options.show_plainly(arguments, report, doctor_page)
        return 0 if report["ok"] else 1

    return run


def _add_source(parser: Parser) -> None:
    parser.add_argument(
        "--source",
        action="append",
        type=options.some_name,
        metavar="NAME",
        help="only these agents, such as claude,codex",
    )


def _sources(arguments: Arguments) -> list[str]:
    return [name.lower() for name in listed(arguments.source)]
