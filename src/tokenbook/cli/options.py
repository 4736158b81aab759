"""The flags that commands share, and what they stand for."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tokenbook.cli import console
from tokenbook.cli.parser import Arguments, Parser
from tokenbook.reports.engine.opening import Access
from tokenbook.reports.engine.selection import Selection
from tokenbook.usage.fields import DIMENSIONS, FILTERS

if TYPE_CHECKING:
    from tokenbook.render.page import Page

Shown = TypeVar("Shown", bound=Mapping[str, Any])


def add_selection(parser: Parser, unit: str = "day", dimensions: Sequence[str] = FILTERS) -> None:
    dates = parser.add_argument_group("range")
    dates.add_argument("-s", "--since", metavar="DATE", help="the first date, as 2026-01-31 or 20260131")
    dates.add_argument("-u", "--until", metavar="DATE", help="the last date")
    dates.add_argument("--last", type=int, metavar="N", help=f"the last N {unit}s, counting this one")
    dates.add_argument("--all", action="store_true", help="all time")
    dates.add_argument("-z", "--timezone", metavar="ZONE", help="such as UTC, Europe/Berlin or UTC-3")
    filters = parser.add_argument_group("filters (repeat one, or put commas between names)")
    for dimension in dimensions:
        filters.add_argument(
            f"--{dimension}",
            action="append",
            type=some_name,
            metavar="NAME",
            help=DIMENSIONS[dimension].filter,
        )


def some_name(text: str) -> str:
    """A script's unset variable must not turn `--model "$MODEL"` into no filter at all."""
    if not text.strip(", "):
        raise argparse.ArgumentTypeError("expected a name, and it is empty")
    return text


def selection(arguments: Arguments) -> Selection:
    filters = {name: typed for name in FILTERS if (typed := getattr(arguments, name, None))}
    return Selection(
        arguments.since,
        arguments.until,
        arguments.all,
        arguments.last,
        arguments.timezone,
        filters,
        getattr(arguments, "priced_as", None),
    )


def add_source_dirs(parser: Parser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("data")
    group.add_argument(
        "--source-dir",
        action="append",
        default=[],
        type=_named_folder,
        metavar="NAME=DIR",
        help="read an agent's logs from DIR; or --claude-dir DIR, --codex-dir DIR and so on",
    )
    # Sources can be added in config.toml, so any --NAME-dir is taken here, and its name is checked later.
    for flag in {word.partition("=")[0] for word in parser.words} - {"--source-dir"}:
        if flag.startswith("--") and flag.endswith("-dir"):
            group.add_argument(
                flag, action="append", dest="source_dir", type=_folder_of(flag[2:-4]), help=argparse.SUPPRESS
            )
    return group


def source_dirs(arguments: Arguments) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for source, folder in arguments.source_dir:
        folders.setdefault(source, []).append(folder)
    return folders


def add_access(parser: Parser) -> None:
    group = add_source_dirs(parser)
    group.add_argument(
        "--history",
        action=argparse.BooleanOptionalAction,
        help="count usage whose logs are gone (the default)",
    )
    group.add_argument("--demo", action="store_true", help="use made-up data, and leave the ledger alone")
    add_team(group)


def add_team(parser: Parser | argparse._ArgumentGroup) -> None:
    parser.add_argument("--from", dest="from_url", metavar="URL", help="read a team's database; see push")


def access(arguments: Arguments, progress: console.Progress | None = None) -> Access:
    return Access(arguments.history, source_dirs(arguments), arguments.demo, progress, arguments.from_url)


def add_output(parser: Parser, default: str = "table") -> None:
    group = parser.add_argument_group("output")
    formats = group.add_mutually_exclusive_group()
    for flags, name in ((["-j", "--json"], "JSON"), (["--csv"], "CSV"), (["--markdown"], "Markdown")):
        formats.add_argument(
            *flags, action="store_const", const=name.lower(), dest="format", help=f"print {name}"
        )
    if default == "jsonl":
        formats.add_argument(
            "--jsonl",
            action="store_const",
            const=default,
            dest="format",
            help="print JSON Lines (the default)",
        )
    group.add_argument(
        "--color", action=argparse.BooleanOptionalAction, help="by default, only in a terminal"
    )
    group.add_argument("--strict", action="store_true", help="exit 1 if the totals are incomplete")
    parser.set_defaults(format=default)


def show(
    arguments: Arguments, report: Shown, lay_out: Callable[[Shown], Page], notes: Sequence[str] = ()
) -> int:
    """Print a report in the format that `add_output` chose, then its notes. Returns the exit status."""
    return console.say(put_in_words(arguments, report, lay_out, notes))


def put_in_words(
    arguments: Arguments, report: Shown, lay_out: Callable[[Shown], Page], notes: Sequence[str] = ()
) -> console.Said:
    if arguments.format == "json":
        from tokenbook.render.json_text import to_json

        output = to_json(report)
    elif arguments.format == "csv":
        from tokenbook.render.csv_text import write_csv

        page, text = lay_out(report), io.StringIO()
        write_csv(page.fields, report["rows"] if page.records is None else page.records, text)
        output = text.getvalue()
        if report.get("omitted"):
            notes = [*notes, f"Rows left out: {report['omitted']:,}. --top 0 gives all."]
    elif arguments.format == "markdown":
        from tokenbook.render.markdown import to_markdown

        output = to_markdown(lay_out(report))
    else:
        from tokenbook.render.terminal import to_terminal

        output = to_terminal(lay_out(report), console.screen(arguments.color))
    return output, *_ending(arguments, report["incomplete"], notes, shown=arguments.format != "csv")


def show_plainly(arguments: Arguments, report: Shown, lay_out: Callable[[Shown], Page]) -> None:
    """For a command that has `Parser.add_json`, and no other formats."""
    from tokenbook.render.json_text import to_json
    from tokenbook.render.terminal import to_terminal

    sys.stdout.write(to_json(report) if arguments.json else to_terminal(lay_out(report), console.screen()))


def finish(arguments: Arguments, incomplete: Sequence[str], notes: Sequence[str], *, shown: bool) -> int:
    """`shown` says whether the output had a place for what is incomplete."""
    return console.say(("", *_ending(arguments, incomplete, notes, shown)))


def _ending(
    arguments: Arguments, incomplete: Sequence[str], notes: Sequence[str], shown: bool
) -> tuple[str, int]:
    lines = [*notes, *(f"Incomplete: {lack}" for lack in incomplete if not shown and lack not in notes)]
    if fails := bool(arguments.strict and incomplete):
        lines.append("tokenbook: The totals are incomplete, and --strict was given.")
    return console.as_lines(lines) if lines else "", int(fails)


def _named_folder(text: str) -> tuple[str, str]:
    source, _, folder = text.partition("=")
    if not source or not folder:
        raise argparse.ArgumentTypeError(f"expected NAME=DIR, such as claude=~/logs, not {text!r}")
    return source.lower(), folder


def _folder_of(source: str) -> Callable[[str], tuple[str, str]]:
    return lambda folder: _named_folder(f"{source}={folder}")
