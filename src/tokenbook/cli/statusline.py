"""`tokenbook statusline`."""

import argparse
import json
import os
import sys
from contextlib import suppress
from threading import Thread
from typing import cast

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.ledger.statusline.background import start_search
from tokenbook.render.pages.statusline import statusline as lay_out
from tokenbook.render.pages.statusline import to_line
from tokenbook.render.text import plain
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.statusline.report import Status
from tokenbook.reports.statusline.run import catch_up, quick_status

_INPUT_SECONDS = 0.3
_MOST_INPUT_BYTES = 2**20


def statusline(parser: Parser) -> Run:
    parser.usage = "%(prog)s [options]"
    parser.add_argument(
        "--no-stdin", action="store_true", help="expect no input from Claude Code, as in tmux"
    )
    parser.add_argument("--source", action="append", default=[], metavar="NAME", help="only these agents")
    parser.add_argument("-z", "--timezone", metavar="ZONE", help="such as UTC or Europe/Berlin")
    parser.add_argument("--demo", action="store_true", help="use made-up data, and leave the ledger alone")
    parser.add_argument("--catch-up", action="store_true", help=argparse.SUPPRESS)
    options.add_output(parser)
    parser.examples(
        (
            '"statusLine": {"type": "command", "command": "tokenbook statusline"}',
            "in ~/.claude/settings.json",
        ),
        ("set -g status-right '#(tokenbook statusline --no-stdin)'", "in ~/.tmux.conf"),
        ("tokenbook statusline --demo", "see it on made-up data"),
    )
    return _run


def _run(arguments: Arguments) -> int:
    if arguments.catch_up:
        catch_up()
        return 0
    given = None if arguments.no_stdin else _input()
    try:
        report = _report(arguments, given)
    except Exception as error:  # Claude Code hides stderr, and blanks the line of a command that fails.
        message = " ".join(plain(str(error) or repr(error)).split())
        print(json.dumps({"error": message}) if arguments.format == "json" else f"tokenbook: {message}")
        return int(arguments.strict or arguments.format != "table")
    if arguments.format == "table":
        # Claude Code shows colours although it reads from a pipe.
        wanted = True if given and arguments.color is None and not os.environ.get("NO_COLOR") else None
        print(to_line(report, console.screen(wanted or arguments.color)))
    else:
        quiet: Status = report if arguments.format == "json" else {**report, "incomplete": []}
        options.show(Arguments(format=arguments.format, strict=False), quiet, lay_out)
    return int(arguments.strict and bool(report["incomplete"]))


def _report(arguments: Arguments, given: dict[str, object] | None) -> Status:
    selection = Selection(timezone=arguments.timezone, filters={"source": arguments.source})
    if arguments.demo:
        from tokenbook.reports.answer import answer
        from tokenbook.reports.engine.opening import Access

        return cast(Status, answer("statusline", Access(demo=True), selection, input=given)[0])
    return quick_status(given, selection, lambda ledger: start_search(ledger, ["statusline", "--catch-up"]))


def _input() -> dict[str, object] | None:
    """The JSON object on stdin, as soon as it is whole. tmux gives a stdin that never ends."""
    if sys.stdin is None or sys.stdin.isatty():
        return None
    # A buffered stream would still be locked by the thread when the interpreter exits.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    found: list[object] = []

    def read() -> None:
        data = b""
        with suppress(OSError, RecursionError):
            while not found and (more := stream.read(min(2**16, _MOST_INPUT_BYTES - len(data)))):
                data += more
                with suppress(ValueError):
                    found.append(json.loads(data))

    reader = Thread(target=read, daemon=True)  # Windows cannot wait on a pipe with a time limit.
    reader.start()
    reader.join(_INPUT_SECONDS)
    return found[0] if found and isinstance(found[0], dict) else None
