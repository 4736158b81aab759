"""Listens, and shows the page in a browser."""

import logging
import os
import tempfile
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from threading import Thread
from typing import Any

from waitress.server import create_server

from tokenbook.web.address import Address, Token
from tokenbook.web.follower import Follower
from tokenbook.web.server import Site

# A slow question takes a thread, and must leave some for the pages that only ask for news.
_LIMITS: dict[str, Any] = {"max_request_body_size": 2**16, "threads": 16}


def serve(
    follower: Follower, address: Address, token: Token, announce: Callable[[str], None], *, open_browser: bool
) -> None:
    """Until it is interrupted."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request has to wait.
    site = Site(follower, address, token)
    with (
        address.listen() as listener,
        closing(create_server(site, sockets=[listener], **_LIMITS)) as server,
    ):
        follower.start()
        url = address.url(listener.getsockname()[1], token.current())
        announce(url)
        with _shown(url, site) if open_browser else nullcontext():
            server.run()


@contextmanager
def _shown(url: str, site: Site) -> Iterator[None]:
    """Other users can read a browser's command line, so it is given a private file that leads to the URL."""
    # A browser that is installed as a snap can read neither the temporary folder nor hidden ones.
    home = os.path.expanduser("~")
    handle, name = tempfile.mkstemp(".html", "tokenbook-", home if os.access(home, os.W_OK) else None)
    signpost = Path(name)
    site.on_visit = lambda: signpost.unlink(missing_ok=True)
    try:
        with open(handle, "w", encoding="utf-8") as file:
            file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">')
        Thread(target=webbrowser.open, args=(signpost.as_uri(),), daemon=True).start()
        yield
    finally:
        site.on_visit()
