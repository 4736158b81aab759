"""`tokenbook dashboard`."""

import os
import signal
import sys

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.usage.errors import TokenbookError, UsageError


def dashboard(parser: Parser) -> Run:
    parser.usage = "%(prog)s [options]"
    parser.add_argument("-o", "--output", metavar="FILE", help="save the page as one HTML file; - for stdout")
    parser.add_argument("--redact", action="store_true", help="keep names, paths and ids out of that file")
    parser.add_argument("--port", type=int, metavar="N", help="serve on this port; by default a free one")
    parser.add_argument("--no-open", action="store_true", help="print the address, and open no browser")
    options.add_selection(parser)
    options.add_access(parser)
    parser.examples(
        ("tokenbook dashboard", "open it, and follow running agents"),
        ("tokenbook dashboard --demo", "look around in made-up data"),
        ("tokenbook dashboard --last 30 --redact -o usage.html", "a file to share"),
    )
    return lambda arguments: _serve(arguments) if arguments.output is None else _save(arguments)


def _save(arguments: Arguments) -> None:
    from tokenbook.usage.whole_file import whole_file
    from tokenbook.web.export import export

    if arguments.port is not None:
        raise UsageError("--output saves the page and serves nothing, so it cannot go with --port.")
    with console.Progress() as progress:
        page, notes = export(
            options.access(arguments, progress), options.selection(arguments), redact=arguments.redact
        )
    for note in notes:
        console.note(note)
    if arguments.output == "-":
        sys.stdout.write(page.decode())
        return
    path = os.path.expanduser(arguments.output)
    try:
        with whole_file(path) as file:
            file.write(page)
    except OSError as error:
        raise TokenbookError(f"Cannot write {path}: {error.strerror}.") from None
    names = "" if arguments.redact else " It holds project, branch and machine names; --redact replaces them."
    console.note(f"Saved {path} ({len(page) / 1e6:.1f} MB).{names}")


def _serve(arguments: Arguments) -> None:
    from tokenbook.web.follower import Follower
    from tokenbook.web.launch import serve

    if arguments.redact:
        raise UsageError("--redact is for a saved page. Add --output FILE.")
    if not 0 <= (port := arguments.port or 0) < 2**16:
        raise UsageError(f"--port takes a number up to 65535, not {port}.")

    def announce(url: str) -> None:
        progress.clear()
        print(url, flush=True)
        console.note("The dashboard is at this address, for you alone. Press Ctrl-C to stop it.")

    # So that temporary files are removed when the terminal closes or the process is told to stop.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with console.Progress() as progress:
        follower = Follower(options.access(arguments, progress), options.selection(arguments))
        serve(follower, port, announce, open_browser=not (arguments.no_open or _lacks_a_screen()))


def _lacks_a_screen() -> bool:
    """Over ssh, Python would start a text browser, which cannot show the page."""
    return sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
