import json
import time
from contextlib import ExitStack
from urllib.request import urlopen

import pytest

from tests.support.browser import chromium
from tests.web.dashboard import Dashboard


# Playwright keeps an event loop running, which other modules' tests must not find.
@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def serve(cli):
    """Starts the command, and returns its process with the `url` that it printed."""
    with ExitStack() as stack:

        def start(*words, **options):
            process = stack.enter_context(cli.start("dashboard", *words, **options))
            stack.callback(process.terminate)
            process.url = process.stdout.readline().strip()
            assert process.url, process.stderr.read()
            return process

        yield start


@pytest.fixture
def way():
    return "served"


def wait_for_all_days(url):
    """A server sends its latest days first, and a page would gain filters, tabs and days under the test."""
    deadline = time.monotonic() + 60
    while True:
        with urlopen(url.replace("?", "changes?after=0&"), timeout=60) as response:
            if json.load(response)["parts"].get("tools_since", "to come") is None:
                return
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def dashboard(browser, serve, cli, way, tmp_path):
    """Opens the page. Any script error, refused resource or request to elsewhere fails the test."""
    faults = []
    with ExitStack() as stack:

        def open_page(*words, fragment="", **options):
            server = None
            if way == "served":
                server = serve("--port", "0", *words)  # Not the usual one, which the next test may take over.
                url, own = server.url, server.url.partition("?")[0]
                wait_for_all_days(url)
            else:
                cli.run("dashboard", "--output", tmp_path / "usage.html", *words)
                url = own = (tmp_path / "usage.html").as_uri()
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.on("pageerror", faults.append)
            page.on("console", lambda said: "net::ERR_" in said.text or faults.append(said.text))
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            opened = Dashboard(page, url)
            opened.server = server
            return opened.go(fragment)

        yield open_page
    assert not faults
