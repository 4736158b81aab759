"""Who gets an answer, and how the command starts and stops."""

import json
import os
import signal
import socket
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from tests.support.logs import reply
from tests.support.nginx import nginx
from tests.support.permissions import is_private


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
    assert is_private(signpost)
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
        (["--port", "0", "-o", "-"], "cannot go with --port"),
        (["--allow-host", "a.example", "-o", "-"], "cannot go with --allow-host"),
        (["--allow-host", "*"], "one whole name"),
        (["--allow-host", "a.example,b.example"], "one whole name"),
        (["--listen", ""], "an address of this machine"),
        (["--listen", "127.0.0.1:http"], "an address of this machine"),
        (["--listen", "127.0.0.1:9000", "--port", "9001"], "Leave one out"),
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


@pytest.fixture
def own_loopback():
    """An address whose usual port no other test, and no dashboard of the developer's, has taken."""
    return f"127.77.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"


def token_of(url):
    return urlsplit(url).query


def test_a_bookmark_works_after_a_restart(home, serve, own_loopback):
    first = serve("--listen", own_loopback)
    assert first.url.startswith(f"http://{own_loopback}:8421/?token=")
    assert ask(first.url)[0] == 200
    first.terminate()
    first.wait(60)

    assert serve("--listen", own_loopback).url == first.url
    assert ask(first.url)[0] == 200
    assert serve("--listen", own_loopback).url == first.url.replace(":8421/", ":8422/")
    assert token_of(serve().url) == token_of(first.url)
    assert is_private(home.path / ".local/share/tokenbook/dashboard-token")


def test_a_new_token_ends_the_old_one_at_once(serve):
    old = serve().url
    new = serve("--new-token").url
    assert (ask(old)[0], ask(new)[0], ask(new, f"/?{token_of(old)}")[0]) == (403, 200, 403)
    assert token_of(serve().url) == token_of(new)


def test_each_user_each_demo_and_a_shared_dashboard_have_their_own_token(home, serve):
    shared = ("--allow-host", "usage.example", "--port", 0)
    urls = [
        serve().url,
        serve(env={"XDG_DATA_HOME": home.path / "other"}).url,
        serve("--demo").url,
        serve(*shared).url,
    ]
    assert len(set(map(token_of, urls))) == 4
    assert token_of(serve(*shared).url) == token_of(urls[-1])


@pytest.mark.parametrize("text", ["", "short\n", "\0" * 40])
def test_a_damaged_token_opens_nothing(home, cli, serve, text):
    running = serve().url
    home.write(".local/share/tokenbook/dashboard-token", text)
    assert [ask(running, target)[0] for target in ("/?token=", "/?token=short", None)] == [403, 403, 200]
    assert "Add --new-token" in cli.process("dashboard", status=1).err
    assert ask(serve("--new-token").url)[0] == 200


def test_it_still_serves_where_no_token_can_be_kept(home, cli, serve):
    env = {"XDG_DATA_HOME": home.write("a-file", ""), "TOKENBOOK_STORE": 0}
    server = serve(env=env)
    assert ask(server.url)[0] == 200
    assert "lasts only until the command stops" in server.stderr.readline()
    assert "has not been changed" in cli.process("dashboard", "--new-token", env=env, status=1).err


def test_a_shared_dashboard_never_moves_to_another_port(cli, own_loopback):
    with socket.create_server((own_loopback, 8421)):
        said = cli.process("dashboard", "--listen", own_loopback, "--allow-host", "a.example", status=1).err
    assert f"Cannot listen on port 8421 of {own_loopback}: " in said
    assert "Address already in use. " in said or sys.platform == "win32"  # Which has its own words.


def test_it_answers_to_the_allowed_names_and_still_wants_the_token(serve):
    names = ("--allow-host", "Usage.Example", "--allow-host", "https://bücher.example:8443/ai/")
    url = serve("--listen", "127.0.0.1:0", *names).url
    for host in ("usage.example", "USAGE.example.:443", "xn--bcher-kva.example", "192.0.2.7", "[::1]:80"):
        assert (ask(url, Host=host)[0], ask(url, "/", Host=host)[0]) == (200, 403)
    for host in ("example", "a.usage.example", "usage.example.org", "[", "usage.example:x"):
        assert ask(url, Host=host)[0] == 403


@pytest.mark.parametrize(("prefix", "passed_as"), [("/", ""), ("/ai/usage/", "/"), ("/ai/usage/", "")])
def test_the_page_works_behind_nginx(home, serve, browser, tmp_path, prefix, passed_as):
    home.claude_log("a.jsonl", reply("a", output=1, cwd="/code/first-project"))
    # Browsers take every name under localhost for loopback.
    own = urlsplit(serve("--allow-host", "usage.localhost", "--port", 0).url)
    location = (
        f"location {prefix} {{ proxy_pass http://{own.netloc}{passed_as}; proxy_set_header Host $host; }}"
    )
    with nginx(tmp_path, location) as port, browser.new_page() as page:
        assert page.goto(f"http://usage.localhost:{port}{prefix}").status == 403
        assert page.goto(f"http://other.localhost:{port}{prefix}?{own.query}").status == 403

        page.goto(f"http://usage.localhost:{port}{prefix.rstrip('/')}?{own.query}#range=all")
        page.locator("main", has_text="first-project").wait_for()
        home.claude_log("b.jsonl", reply("b", output=1, session="later", cwd="/code/second-project"))
        page.locator("main", has_text="second-project").wait_for()
