"""Results go to stdout; notes and progress go to stderr."""

from __future__ import annotations

import io
import os
import sys
import time

from tokenbook.usage.errors import TokenbookError

TYPE_CHECKING = False  # See `short_cuts.kept`.
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tokenbook.render.terminal import Screen

Said = tuple[str, str, int]  # Stdout, stderr and the exit status.

_WIDTH_WITHOUT_A_TERMINAL = 160


def prepare() -> None:
    """Output is UTF-8 with its own line ends, whatever the locale and platform."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by `2>&-`, or never there under a scheduler on Windows.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="")


def say(said: Said) -> int:
    output, notes, status = said
    sys.stdout.write(output)
    sys.stdout.flush()
    sys.stderr.write(notes)
    return status


def note(text: str) -> None:
    sys.stderr.write(as_lines([text]))


def as_lines(notes: Iterable[str]) -> str:
    from tokenbook.render.text import plain

    return "".join(f"{plain(line)}\n" for text in notes for line in text.split("\n"))


def failure(cause: object) -> None:
    """An error can quote a URL that was typed in the wrong place."""
    from tokenbook.usage.passwords import without_passwords

    note(f"tokenbook: {without_passwords(str(cause))}")


def save_page(page: bytes, output: str, remark: str = "") -> None:
    """To a private file, or for `-` to stdout."""
    from tokenbook.usage.whole_file import whole_file

    if output == "-":
        sys.stdout.write(page.decode())
        return
    path = os.path.expanduser(output)
    try:
        with whole_file(path) as file:
            file.write(page)
    except OSError as error:
        raise TokenbookError(f"Cannot write {path}: {error.strerror}.") from None
    note(f"Saved {path}{remark}")


def screen(color: bool | None = None) -> Screen:
    from tokenbook.render.terminal import Screen

    if color is None and not os.environ.get("NO_COLOR"):
        forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
        color = forced or (sys.stdout.isatty() and _understands_escapes())
    return Screen(width(), bool(color))


def width() -> int:
    if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns):
        return min(max(int(columns), 20), 1000)
    # In `tokenbook | less`, stderr still knows the terminal.
    for stream in (sys.stdout, sys.stderr):
        if stream.isatty():
            return max(os.get_terminal_size(stream.fileno()).columns or 80, 20)
    return _WIDTH_WITHOUT_A_TERMINAL


def _understands_escapes() -> bool:
    if sys.platform == "win32" and "TERM" not in os.environ:
        return "WT_SESSION" in os.environ
    return os.environ.get("TERM") != "dumb"


class Progress:
    """A bar on a terminal's stderr for `(work done, work in all)`, once the job has proved to be long."""

    DELAY_SECONDS = 0.3
    REDRAW_SECONDS = 0.08

    def __init__(self, doing: str = "Reading logs", *, at_once: bool = False) -> None:
        self._doing = doing
        self._next_draw = time.monotonic() + (0 if at_once else self.DELAY_SECONDS)
        self._drawn = 0

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __call__(self, done: int, total: int) -> None:
        if done >= total:
            self.clear()
        elif time.monotonic() >= self._next_draw and sys.stderr.isatty():
            from tokenbook.render.text import bar

            self._next_draw = time.monotonic() + self.REDRAW_SECONDS
            line = f"{self._doing} {bar(done / total, 24):24} {done / total:4.0%}"
            self._draw(line[: width() - 1])

    def clear(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        sys.stderr.write(f"\r{line:{self._drawn}}\r")
        sys.stderr.flush()
        self._drawn = len(line)
