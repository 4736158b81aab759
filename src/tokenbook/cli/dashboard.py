"""`tokenbook dashboard`."""

import os
import signal
import sys

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.folders import data_folder


def dashboard(parser: Parser) -> Run:
    parser.usage = "%(prog)s [options]"
    parser.add_argument("-o", "--output", metavar="FILE", help="save the page as one HTML file; - for stdout")
    parser.add_argument("--redact", action="store_true", help="keep names, paths and ids out of that file")
    serving = parser.add_argument_group("serving")
    serving.add_argument("--port", type=int, metavar="N", help="by default 8421, or the next that is free")
    serving.add_argument("--no-open", action="store_true", help="print the address, and open no browser")
    serving.add_argument("--new-token", action="store_true", help="change the address, and end the old one")
    serving.add_argument("--listen", metavar="ADDRESS", help="by default 127.0.0.1; 0.0.0.0 is every network")
    serving.add_argument(
        "--allow-host", action="append", metavar="NAME", help="also answer to this name, such as a proxy's"
    )
    options.add_selection(parser)
    options.add_access(parser)
    parser.examples(
        ("tokenbook dashboard", "open it, and follow running agents"),
        ("tokenbook dashboard --demo", "look around in made-up data"),
        ("tokenbook dashboard --last 30 --redact -o usage.html", "a file to share"),
        ("tokenbook dashboard --from URL --allow-host usage.example.com", "for a team"),
    )
    return lambda arguments: _serve(arguments) if arguments.output is None else _save(arguments)


def _save(arguments: Arguments) -> None:
    from tokenbook.web.export import export

    for flag in ("--port", "--listen", "--allow-host", "--new-token"):
        if (value := getattr(arguments, flag[2:].replace("-", "_"))) is not None and value is not False:
            raise UsageError(f"--output saves the page and serves nothing, so it cannot go with {flag}.")
    with console.Progress() as progress:
        page, notes = export(
            options.access(arguments, progress), options.selection(arguments), redact=arguments.redact
        )
    for note in notes:
        console.note(note)
    names = "" if arguments.redact else " It names projects, clients and more; --redact replaces the names."
    console.save_page(page, arguments.output, f" ({len(page) / 1e6:.1f} MB).{names}")


def _serve(arguments: Arguments) -> None:
    from tokenbook.web.address import Address, Token
    from tokenbook.web.follower import Follower
    from tokenbook.web.launch import serve

    if arguments.redact:
        raise UsageError("--redact is for a saved page. Add --output FILE.")
    address, token = Address.chosen(arguments.listen, arguments.port, arguments.allow_host or ()), Token()
    if arguments.demo and not (address.is_shared or arguments.new_token):
        # A bookmark, or a page left open, must not turn to made-up figures.
        address = address._replace(port=address.port or 0)
    else:
        try:
            token.keep(shared=address.is_shared, renew=arguments.new_token)
        except OSError as error:
            trouble = f"Cannot keep the token in {data_folder()}: {error.strerror}."
            if arguments.new_token:
                raise TokenbookError(f"{trouble} It has not been changed.") from None
            console.note(f"{trouble} This address lasts only until the command stops.")

    def announce(url: str) -> None:
        progress.clear()
        print(url, flush=True)
        whom = "for anyone who has its token" if address.is_shared else "for you alone"
        console.note(f"The dashboard is at this address, {whom}. Press Ctrl-C to stop it.")
        if address.is_shared:
            console.note("Give others the address that they reach it by, with the same ?token= at its end.")
        if not address.is_local:
            console.note(
                "It speaks plain HTTP. Beyond a network that you trust, put a proxy with TLS in front."
            )

    # A thread gives way at each row that it reads, and would then wait 5 ms behind one that is computing.
    sys.setswitchinterval(0.00002)
    # So that temporary files are removed when the terminal closes or the process is told to stop.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with console.Progress() as progress:
        follower = Follower(options.access(arguments, progress), options.selection(arguments))
        serve(follower, address, token, announce, open_browser=not (arguments.no_open or _lacks_a_screen()))


def _lacks_a_screen() -> bool:
    """Over ssh, Python would start a text browser, which cannot show the page."""
    return sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
