"""`tokenbook proxy`, as a caller on the wire sees it."""

import gzip
import json
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import IncompleteRead

import pytest

from tests.capture import provider as providers
from tests.capture.helpers import on_both, on_postgres
from tests.capture.provider import CUT, KEY, PROMPT, Reply, body, event, events
from tests.capture.replies import GPT, MESSAGE_STREAM, chat
from tests.support.postgres import free_port

TOKEN = "canary-token-0123456789"
MESSAGES = "/anthropic/v1/messages"


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def handlers(monkeypatch):
    """The provider's side of each request, with its headers and its socket."""
    seen, serve = [], providers._Handler.do_POST
    monkeypatch.setattr(providers._Handler, "do_POST", lambda self: (seen.append(self), serve(self)))
    return seen


def test_it_prints_the_base_urls(proxy):
    assert proxy.variables == {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{proxy.port}/openai/v1",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{proxy.port}/anthropic",
        "GOOGLE_GEMINI_BASE_URL": f"http://127.0.0.1:{proxy.port}/google",
        "XAI_BASE_URL": f"http://127.0.0.1:{proxy.port}/xai/v1",
        "OPENROUTER_BASE_URL": f"http://127.0.0.1:{proxy.port}/openrouter/v1",
    }
    assert proxy.ask("/health", method="GET") == (200, {"tokenbook": "ok"})


@on_both
def test_the_row_is_on_disk_before_the_provider_is_asked(proxy, provider, stored):
    states = []
    provider.usual = lambda _: (states.extend(stored.column("state")), body(chat()))[1]

    assert proxy.ask("/xai/v1/chat/completions") == (200, chat())

    (row,) = stored.settled()
    assert (states, row["state"], row["provider"], row["metrics"]) == (["pending"], "succeeded", "xai", [GPT])


def test_the_key_goes_on_and_our_headers_do_not(start, provider, stored, handlers):
    proxy = start(f"--upstream=acme={provider.url}/llm/v1/", env={"TOKENBOOK_PROXY_TOKEN": TOKEN})
    provider.will(body(chat()))
    ours = {"X-Tokenbook-Labels": 'feature = "search",customer=Acme%20Inc,', "X-Tokenbook-Token": TOKEN}

    assert proxy.ask("/acme/v1/chat/completions?a=b%2Fc", headers={**ours, "X-Own": "1"})[0] == 200

    sent = handlers[0].headers
    assert (sent["authorization"], sent["x-own"]) == (f"Bearer {KEY}", "1")
    assert (sent["host"], handlers[0].path) == (provider.url[7:], "/llm/v1/chat/completions?a=b%2Fc")
    assert "tokenbook" not in str(sent).lower()
    assert stored.only()["labels"] == {"feature": "search", "customer": "Acme Inc"}


def test_no_key_or_content_is_in_a_file_a_log_or_an_error(start, provider, tmp_path):
    proxy = start(f"--upstream=gone=http://127.0.0.1:{free_port()}")
    provider.will(body(chat()), body(chat()), Reply([b"{", CUT]))
    proxy.ask(model=KEY)
    proxy.ask(f"/google/v1beta/models/{KEY}-x:generateContent?key={KEY}-x", headers={"Authorization": ""})
    with closing(proxy.send(f"/openai/v1/responses?key={KEY}")) as cut, pytest.raises(IncompleteRead):
        cut.getresponse().read()
    refusals = [
        proxy.ask(f"/gone/v1/chat/completions?key={KEY}"),
        proxy.ask(f"/{KEY}/v1/chat/completions"),
        proxy.ask(headers={"X-Tokenbook-Labels": KEY}),
        proxy.ask(headers={"X-Tokenbook-Labels": f"user={KEY}"}),
        proxy.ask(headers={"X-Tokenbook-Agent": KEY}),
    ]
    with socket.create_connection(("127.0.0.1", proxy.port)) as raw:
        raw.sendall(f"POST /openai/v1/responses HTTP/1.1\r\nAuthorization: Bearer {KEY}\x01\r\n\r\n".encode())
        unparsed = raw.makefile().read()

    assert [status for status, _ in refusals] == [502, 404, 400, 400, 400]
    assert " 400 " in unparsed
    assert "canary" not in f"{refusals} {unparsed} {proxy.stop()}"
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"canary" in path.read_bytes()]


def test_a_stream_passes_as_it_comes_and_hanging_up_reaches_the_provider(proxy, provider, stored, handlers):
    provider.will(events(MESSAGE_STREAM[0], never := threading.Event(), *MESSAGE_STREAM[1:]))
    with closing(proxy.send(MESSAGES, stream=True)) as caller, caller.getresponse() as response:
        assert response.read(len(first := event(MESSAGE_STREAM[0]))) == first

    assert handlers[0].connection.recv(1) == b""
    (row,) = stored.settled()
    assert (row["state"], row["metrics"][0]["input"], row["metrics"][0]["output"]) == ("partial", 400, 1)
    never.set()


def test_hanging_up_before_any_answer_reaches_the_provider(proxy, provider, stored, handlers):
    provider.will(body(chat(), hold=(never := threading.Event())))
    with closing(proxy.send()):
        until(lambda: provider.requests)

    assert handlers[0].connection.recv(1) == b""
    assert stored.settled()[0]["state"] == "unknown"
    never.set()


def test_errors_and_other_requests_pass_unchanged_but_no_call_is_redirected(proxy, provider, stored):
    provider.will(body({"error": "slow"}, status=429), body({"data": []}), body({}, status=307))

    assert proxy.ask() == (429, {"error": "slow"})
    assert proxy.ask("/openai/v1/models", method="GET") == (200, {"data": []})
    assert proxy.ask()[0] == 502
    assert [(row["state"], row["status"]) for row in stored.settled()] == [("failed", 429), ("failed", 307)]


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Encoding": "gzip"},
        {"Expect": "100-continue"},
        {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"},  # Java's.
    ],
)
def test_large_requests_as_other_clients_send_them(proxy, provider, stored, headers):
    provider.will(body(chat()))
    asked = json.dumps({"model": "gpt-5", "messages": [PROMPT * 500_000]}).encode()

    sent = gzip.compress(asked) if "Content-Encoding" in headers else asked
    assert proxy.ask(asked=sent, headers={**headers, "X-Long": "x" * 30_000})[0] == 200
    assert provider.requests[0].body == asked
    assert stored.settled()[0]["model"] == "gpt-5"


def test_more_callers_at_once_than_aiohttp_allows_by_default(proxy, provider, stored):
    provider.usual = lambda _: body(chat(), hold=everyone)
    everyone = threading.Event()
    callers = [proxy.send() for _ in range(120)]
    until(lambda: len(provider.requests) == 120)
    everyone.set()

    for caller in callers:
        with closing(caller):
            assert json.load(caller.getresponse()) == chat()
    assert [row["state"] for row in stored.settled()] == ["succeeded"] * 120


def test_what_is_refused_reaches_no_provider(proxy, provider, stored):
    socket_ = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}

    assert proxy.ask("/openai/v1/responses", method="GET", headers=socket_)[0] == 426
    assert proxy.ask(headers={"Host": "pages.example"})[0] == 403
    assert proxy.ask(headers={"Host": "127.0.0.1.pages.example"})[0] == 403
    assert proxy.ask(headers={"Origin": "https://pages.example"})[0] == 403
    assert proxy.ask(headers={"Origin": "null"})[0] == 403
    assert proxy.ask("/acme/v1/chat/completions")[0] == 404
    assert proxy.ask(f"{provider.url}/openai/v1/chat/completions", headers={"Host": "localhost"})[0] == 404
    assert proxy.ask("/openai/v1/%2e%2e/v1/chat/completions")[0] == 400
    assert proxy.ask(headers={"X-Tokenbook-Labels": "model=a"})[0] == 400
    assert proxy.ask(headers={"X-Tokenbook-Labels": "feature=a; customer=b"})[0] == 400
    assert proxy.ask(asked=b"plain", headers={"Content-Encoding": "gzip"})[0] == 400
    assert proxy.ask(asked=b"", headers={"Content-Length": str(1 << 30)})[0] == 413
    assert (provider.requests, stored.rows()) == ([], [])


def test_listening_elsewhere_needs_a_token(start, cli, provider):
    assert "TOKENBOOK_PROXY_TOKEN" in cli.process("proxy", "--host", "0.0.0.0", status=2).err
    assert "at least 16" in cli.process("proxy", env={"TOKENBOOK_PROXY_TOKEN": "short"}, status=2).err
    proxy = start(env={"TOKENBOOK_PROXY_TOKEN": TOKEN})
    provider.will(body(chat()))

    assert proxy.ask()[0] == proxy.ask(headers={"X-Tokenbook-Token": TOKEN + "é"})[0] == 401
    assert proxy.ask("/health", method="GET", headers={"Host": "proxy.example"})[0] == 200
    assert proxy.ask(headers={"X-Tokenbook-Token": TOKEN, "Host": "proxy.example"})[0] == 200
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "upstream", ["acme", "Acme=http://a", "health=http://a", "a=llm.example.com", f"a=http://me:{KEY}@a/v1"]
)
def test_a_bad_upstream_is_a_wrong_call(cli, upstream):
    assert KEY not in cli.run("proxy", "--upstream", upstream, status=2).err


def test_a_port_that_is_taken(proxy, cli):
    assert f"Cannot listen on port {proxy.port}" in cli.process("proxy", "--port", proxy.port, status=1).err


def test_sigterm_lets_a_stream_finish(proxy, provider, stored):
    provider.will(events(MESSAGE_STREAM[0], later := threading.Event(), *MESSAGE_STREAM[1:]))
    with closing(proxy.send(MESSAGES, stream=True)) as caller:
        response = caller.getresponse()
        proxy.process.terminate()
        assert any("Waiting for 1 request" in line for line in proxy.process.stderr)
        with pytest.raises(ConnectionError):
            proxy.ask()
        later.set()

        assert response.read() == b"".join(map(event, MESSAGE_STREAM))
        assert proxy.process.wait(30) == 0
    assert stored.only()["state"] == "succeeded"


def test_a_second_signal_cuts_it_and_keeps_its_counters(proxy, provider, stored):
    provider.will(events(MESSAGE_STREAM[0], never := threading.Event()))
    with closing(proxy.send(MESSAGES, stream=True)) as caller:
        (response := caller.getresponse()).readline()
        proxy.process.terminate()
        assert any("Waiting" in line for line in proxy.process.stderr)
        proxy.stop()
        with pytest.raises(IncompleteRead):
            response.read()
    assert (stored.only()["state"], stored.only()["metrics"][0]["input"]) == ("partial", 400)
    never.set()


@on_postgres
def test_without_the_database_no_call_is_made(proxy, provider, postgres):
    provider.will(body(chat()))
    with postgres.stopped():
        status, answer = proxy.ask(MESSAGES)
        assert (status, answer["type"], answer["error"]["type"]) == (503, "error", "api_error")
        assert proxy.ask("/health", method="GET")[0] == 503
    assert provider.requests == []
    assert proxy.ask()[0] == 200


@on_both
def test_proxies_that_share_a_database_share_a_budget(start, provider, home, cli):
    # In millionths of a dollar, a call costs 400 * 1.25 + 600 * 0.125 + 200 * 10 = 2,575, and holds 3,400.
    home.config("[budgets.all]\nusd = 0.05\nenforce = true\n")
    proxies, provider.usual = [start(), start()], lambda _: body(chat())

    def ask(n):
        return proxies[n % 2].ask(max_tokens=200, padding="x" * 1000)[0]

    with ThreadPoolExecutor(16) as callers:
        statuses = [*callers.map(ask, range(40)), *map(ask, range(20))]
    for proxy in proxies:
        proxy.stop()

    assert statuses.count(200) == len(provider.requests) == 19
    assert statuses.count(402) == 41
    assert float(cli.totals("calls")["cost_usd"]) == 0.048925


def test_it_runs_a_budgets_notify_command(start, provider, home, tmp_path):
    told = tmp_path / "told"
    command = [
        sys.executable,
        "-c",
        f"import sys; open({str(told)!r}, 'a').write(sys.stdin.read().strip() + '\\n')",
    ]
    home.config(f"[budgets.all]\nusd = 0.003\nnotify = {json.dumps(command)}\n")
    provider.will(body(chat()))
    proxy = start()

    proxy.ask()
    until(told.exists)
    proxy.stop()

    assert [json.loads(line)["threshold"] for line in told.read_text().splitlines()] == [80]
