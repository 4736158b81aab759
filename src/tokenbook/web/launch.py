"""Listens on loopback, and shows the page in a browser."""

import logging
import os
import tempfile
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from threading import Thread

from tokenbook.usage.errors import TokenbookError
from tokenbook.web.follower import Follower
from tokenbook.web.server import HOST, Site

_MAX_REQUEST_BYTES = 2**16


def serve(follower: Follower, port: int, announce: Callable[[str], None], *, open_browser: bool) -> None:
    """Until it is interrupted. Port 0 is any free one."""
    try:
        from waitress.server import TcpWSGIServer
    except ModuleNotFoundError:
        raise TokenbookError(
            'Serving the dashboard needs Waitress. In a clone of tokenbook, run: pip install ".[dashboard]"\n'
            "Without it, save the page and open the file: tokenbook dashboard --output usage.html"
        ) from None

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request has to wait.
    site = Site(follower)
    try:
        server = TcpWSGIServer(site, host=HOST, port=port, max_request_body_size=_MAX_REQUEST_BYTES)
    except OSError as error:
        raise TokenbookError(
            f"Cannot listen on port {port}: {error.strerror}. Leave --port out to get a free one."
        ) from None
    with closing(server):
        follower.start()
        url = f"http://{HOST}:{server.getsockname()[1]}/?token={site.token}"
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
