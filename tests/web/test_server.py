"""Who gets an answer, and how the command starts and stops."""

import json
import signal
import socket
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from tests.support.logs import reply


def ask(url, target=None, method="GET", **headers):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.hostname, parts.port, timeout=60)) as connection:
        connection.request(method, (target or "/?{token}").format(token=parts.query), headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


def test_only_the_printed_address_gets_an_answer(home, serve):
    home.claude_log("a.jsonl", reply("a", output=1, cwd="/code/private"))
    url = serve().url
    assert urlsplit(url).hostname == "127.0.0.1"
    status, headers, page = ask(url)
    assert (status, "private" in page) == (200, True)
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert not {"Set-Cookie", "Access-Control-Allow-Origin"} & set(headers)
    assert ask(url, Host="localhost:9000")[0] == 200

    for path in (
        "/?",
        "/changes?after=0&",
        "/timeline?source=claude&session=session-1&",
        "/limits?until=20260310&",
    ):
        assert ask(url, path + "{token}")[0] == 200
        refused = [ask(url, path + token) for token in ("", "token=", "token=%C3%A9%FF", "{token}x")]
        refused += [
            ask(url, path + "{token}", Host=host) for host in ("", "site.example", "localhost.example")
        ]
        assert {(status, "private" in body) for status, _, body in refused} == {(403, False)}
    assert urlsplit(serve().url).query != urlsplit(url).query


def test_it_is_read_only_and_refuses_nonsense_plainly(home, serve):
    url = serve().url
    assert {ask(url, method=method)[0] for method in ("POST", "PUT", "DELETE", "OPTIONS")} == {405}
    for path in ("/static/main.js?", "/changes?after=x&", "/timeline?"):
        assert ask(url, path + "{token}")[0] == 404
    assert ask(url, "/limits?until=soon&{token}")[0] == 422
    for until in ("0001-01-01", "9999-12-31"):
        assert json.loads(ask(url, f"/limits?until={until}&{{token}}")[2])["length"] == 0
    assert json.loads(ask(url, "/timeline?source=x&session=y&{token}")[2])["length"] == 0


def test_a_timeline_keeps_to_the_commands_filters(home, serve):
    home.claude_log(
        "a.jsonl", reply("a", output=1, session="in"), reply("b", output=1, session="out", cwd="/other")
    )
    url = serve("--project", "shop").url
    lengths = [
        json.loads(ask(url, f"/timeline?source=claude&session={id}&{{token}}")[2])["length"]
        for id in ("in", "out")
    ]
    assert lengths == [2, 0]


def test_the_browser_is_led_to_the_page_by_a_private_file(home, serve, browser):
    said = home.path / "arguments"
    opener = home.write("opener", f"#!/bin/sh\nprintf %s \"$1\" > '{said}.new' && mv '{said}.new' '{said}'")
    opener.chmod(0o700)
    url = serve(env={"BROWSER": opener}).url
    deadline = time.monotonic() + 60
    while not said.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)

    given = said.read_text()
    signpost = Path(url2pathname(urlsplit(given).path))
    assert "token=" not in given
    assert signpost.stat().st_mode & 0o077 == 0
    with browser.new_page() as page:
        page.goto(given, wait_until="commit")
        page.get_by_text("No usage yet").wait_for()
        assert page.url == url
    assert not signpost.exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_stops_quietly_and_leaves_nothing_behind(home, serve, stop):
    # A shell starts its background jobs deaf to Ctrl-C.
    server = serve(env={"BROWSER": "true"}, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert ask(server.url, "/changes?after=0&{token}")[0] == 200
    assert list(home.path.glob("*.html"))
    server.send_signal(stop)
    assert server.wait(60) == 0
    assert "Traceback" not in server.stderr.read()
    assert not list(home.path.glob("*.html"))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--redact"], "Add --output FILE"),
        (["--port", "70000"], "up to 65535"),
        (["--port", "1", "-o", "-"], "cannot go with --port"),
        (["--since", "soon"], "takes a date"),
        (["--source", "cluade"], "Unknown source"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_served(cli, words, said):
    result = cli.process("dashboard", *words, status=2)
    assert said in result.err
    assert not result.out


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in cli.process("dashboard", "--port", port, status=1).err
