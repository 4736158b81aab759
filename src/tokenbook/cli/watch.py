"""`--watch`: a report that is drawn again in place."""

import os
import signal
import sys
import time
from collections.abc import Callable

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments
from tokenbook.render.page import Page, Text
from tokenbook.render.terminal import to_terminal
from tokenbook.reports.changes import Changes
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.values import AnyReport

_LOOK_SECONDS = 1
_PASS_SECONDS = 30
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"  # A screen of its own, with no cursor.
_LINES_KEPT_ON_TOP = 4


def watch(
    arguments: Arguments,
    ask: Callable[[Callable[[Books], None]], tuple[AnyReport, list[str]]],
    lay_out: Callable[[AnyReport], Page],
) -> int:
    """Outside a terminal, or in another format, the report is printed again whenever its rows change."""
    in_place = arguments.format == "table" and sys.stdout.isatty()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    shown = None
    report, notes = ask((changes := Changes()).follow)  # A wrong call is told on the usual screen.
    sys.stdout.write(_ENTER * in_place)
    try:
        while True:
            size = in_place and os.get_terminal_size()
            if size:
                _draw(lay_out(report), notes, size.lines or 24, arguments.color)
            elif (report["rows"], report["totals"]) != shown:
                options.show(arguments, report, lay_out, notes)
                shown = report["rows"], report["totals"]
            for _ in range(_PASS_SECONDS // _LOOK_SECONDS):
                time.sleep(_LOOK_SECONDS)
                if changes.came() or (size and size != os.get_terminal_size()):
                    break
            report, notes = ask((changes := Changes()).follow)
    finally:
        sys.stdout.write(_LEAVE * in_place)
        sys.stdout.flush()


def _draw(page: Page, notes: list[str], height: int, color: bool | None) -> None:
    more = [Text(note, "dim") for note in (*notes, "Watching the logs. Ctrl-C stops.")]
    lines = to_terminal(page._replace(footnotes=[*page.footnotes, *more]), console.screen(color)).splitlines()
    if (extra := len(lines) - height) > 0:
        start = _LINES_KEPT_ON_TOP if page.newest_last else max(height - 1, 0)
        lines[start : start + extra + 1] = ["…"]
    sys.stdout.write("\x1b[H" + "\n".join(f"\x1b[2K{line}" for line in lines) + "\n\x1b[J" * (extra < 0))
    sys.stdout.flush()
