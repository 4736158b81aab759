"""`tokenbook proxy`."""

import os
from importlib.util import find_spec

from tokenbook.cli import console
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.usage.errors import TokenbookError


def require_aiohttp() -> None:
    if not find_spec("aiohttp"):
        from tokenbook.usage.extras import missing_extra

        raise TokenbookError(missing_extra("The proxy", "proxy"))


def proxy(parser: Parser) -> Run:
    parser.usage = "%(prog)s [options]"
    parser.add_argument(
        "--port", type=int, default=8787, metavar="N", help="by default 8787; 0 is a free one"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="any but loopback needs TOKENBOOK_PROXY_TOKEN"
    )
    parser.add_argument(
        "--upstream", action="append", default=[], metavar="NAME=URL", help="add or replace a provider"
    )
    parser.examples(
        ("tokenbook proxy", "prints the variables to give your program"),
        ("tokenbook proxy --upstream groq=https://api.groq.com/openai/v1", "one more provider"),
    )

    def start(arguments: Arguments) -> None:
        if not 0 <= arguments.port < 2**16:
            parser.error(f"--port takes a number up to 65535, not {arguments.port}.")
        if not all("=" in pair for pair in arguments.upstream):
            parser.error("--upstream takes NAME=URL, as in groq=https://api.groq.com/openai/v1.")
        require_aiohttp()
        from tokenbook.proxy.server import TOKEN_VARIABLE
        from tokenbook.proxy.standing import serve
        from tokenbook.proxy.upstreams import upstreams, variables

        targets = upstreams(dict(pair.split("=", 1) for pair in arguments.upstream))

        def announce(address: str) -> None:
            for name, url in variables(targets.values(), address).items():
                print(f"{name}={url}", flush=True)
            console.note("Calls to these addresses are recorded: see tokenbook calls. Press Ctrl-C to stop.")

        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        serve(targets, arguments.host, arguments.port, token, announce, console.note)

    return start
