"""The commands of the catalog's reports."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.cli.short_cuts import first_table, kept
from tokenbook.ledger.deferral import Deferral
from tokenbook.ledger.upkeep.schedule import UNSCHEDULED
from tokenbook.reports.answer import answer
from tokenbook.reports.catalog import REPORTS, Kind, Option
from tokenbook.reports.engine.values import AnyReport
from tokenbook.usage.looks import Looks


def report(parser: Parser) -> Run:
    name, kind = parser.command, _declare(parser)

    def lay_out(report: AnyReport) -> Any:
        page = kind.home.partition(":")[2]
        own = getattr(import_module(f"tokenbook.render.pages.{page}"), page)
        if "sections" not in report:
            return own(report)
        from tokenbook.render.sections import in_sections

        return in_sections(report, own)

    def run(arguments: Arguments) -> int:
        given = {
            own.name: value for own in kind.options if (value := getattr(arguments, own.name)) is not None
        }
        access, selection = options.access(arguments), options.selection(arguments)
        if kind.watched and arguments.watch:
            from tokenbook.cli.watch import watch

            return watch(arguments, partial(answer, name, access, selection, **given), lay_out)

        def ask(progress: console.Progress, deferral: Deferral | None) -> console.Said:
            with progress:
                own = access._replace(progress=progress, deferral=deferral)
                report, notes = answer(name, own, selection, **given)
            if deferral and deferral.happened and not report["rows"]:
                return "", "", 0
            return options.put_in_words(arguments, report, lay_out, notes)

        deferral = first_table.deferral_for(name, arguments.format, selection)
        keeper = (
            kept.keeper if name in kept.COMMANDS and not access.demo and access.from_url is None else None
        )
        if not (keeper and keeper.is_worthwhile):
            return first_table.tell(ask, deferral)[2]
        with Looks() as looks:
            output, notes, status = first_table.tell(ask, deferral)
        keeper.keep((output, notes.replace(f"{UNSCHEDULED}\n", ""), status), looks)  # That is said once.
        return status

    return run


def events(parser: Parser) -> Run:
    from tokenbook.render.event_stream import write_events
    from tokenbook.reports.events import stream_events

    _declare(parser, "jsonl")

    def run(arguments: Arguments) -> int:
        with console.Progress() as progress:

            def write(report: AnyReport, rows: Iterator[Mapping[str, object]]) -> None:
                progress.clear()
                write_events(report, rows, arguments.format, sys.stdout)

            report, notes = stream_events(
                options.access(arguments, progress), options.selection(arguments), write
            )
        return options.finish(arguments, report["incomplete"], notes, shown=arguments.format == "json")

    return run


def _declare(parser: Parser, format: str = "table") -> Kind:
    kind = REPORTS[parser.command]
    words = "".join(f" [{option.shown_as}]" for option in kind.options if option.positional)
    parser.usage = f"%(prog)s{words} [options]"
    for option in kind.options:
        _add(parser, option)
    if kind.priced:
        parser.add_argument("--priced-as", metavar="MODEL", help="price the same requests as this model")
    if kind.watched:
        parser.add_argument("--watch", action="store_true", help="redraw as the logs grow, until Ctrl-C")
    options.add_selection(parser, kind.unit)
    options.add_access(parser)
    options.add_output(parser, format)
    parser.examples(*((f"{parser.prog} {words}".strip(), result) for words, result in kind.examples))
    return kind


def _add(parser: Parser, option: Option) -> None:
    flags = [*filter(None, [option.short]), f"--{option.name.replace('_', '-')}"]
    how: dict[str, Any] = {"metavar": option.shown_as, "choices": option.choices}
    if option.takes is bool:
        how = {"action": "store_true"}
    elif option.takes is list:
        how["action"] = "append"
    else:
        how["type"] = option.takes
    if option.positional:
        flags, how["nargs"] = [option.name], "?"
    parser.add_argument(*flags, help=option.help, **how)
