import http.client
import json
from contextlib import ExitStack, closing

import pytest

from tests.capture.conftest import location, provider, stored  # noqa: F401
from tests.capture.provider import KEY, PROMPT
from tests.support.postgres import postgres, postgres_url  # noqa: F401

NAMES = ("openai", "anthropic", "google", "xai", "openrouter")


class Running:
    """`tokenbook proxy` in a process of its own."""

    def __init__(self, process):
        self.process = process
        lines = [process.stdout.readline() for _ in NAMES]
        assert all(lines), process.stderr.read()
        self.variables = dict(line.strip().split("=") for line in lines)
        self.url = self.variables["ANTHROPIC_BASE_URL"].removesuffix("/anthropic")
        self.port = int(self.url.rpartition(":")[2])

    def send(self, path="/openai/v1/chat/completions", asked=None, headers=(), method="POST", **more):
        """Returns the connection, with its response still to be read."""
        asked = {"model": "gpt-5", "messages": [PROMPT], **more} if asked is None else asked
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        body = None if method == "GET" else json.dumps(asked) if isinstance(asked, dict) else asked
        connection.request(method, path, body, {"Authorization": f"Bearer {KEY}", **dict(headers)})
        return connection

    def ask(self, *given, **options):
        with closing(self.send(*given, **options)) as connection:
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def stop(self):
        """Returns all that it printed since it started."""
        self.process.terminate()
        out, err = self.process.communicate(timeout=30)
        assert self.process.returncode == 0, err
        return out + err


@pytest.fixture
def start(cli, provider, location):  # noqa: F811
    """Every upstream is the test's own provider."""
    with ExitStack() as stack:

        def start(*words, **options):
            upstreams = [f"--upstream={name}={provider.url}" for name in NAMES]
            process = stack.enter_context(cli.start("proxy", "--port", 0, *upstreams, *words, **options))
            stack.callback(process.kill)
            return Running(process)

        yield start


@pytest.fixture
def proxy(start):
    return start()
