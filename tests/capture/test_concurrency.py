"""Applications that run on neither threads nor asyncio."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import trio

from tests.capture.helpers import on_both
from tests.capture.provider import body
from tokenbook import Recorder, ReservationError

APPLICATION = """
{first}
import tokenbook
recorder = tokenbook.Recorder(timeout=30)
recorder.capture(int, model="at import")

def application(environ, start_response):
    if environ["PATH_INFO"] == "/call":
        recorder.capture(int, metrics=lambda _: dict(output=2), model="in a worker")
    start_response("200 OK", [])
    return [b"done"]
"""


@on_both
@pytest.mark.parametrize(
    ("first", "flags"),
    [("", ["--preload"]), ("", []), ("import gevent.monkey; gevent.monkey.patch_all()", ["--preload"])],
    ids=["preload", "plain", "patched first"],
)
def test_gunicorn_with_gevent_records_and_serves_others_while_a_call_waits(stored, tmp_path, first, flags):
    (tmp_path / "site_app.py").write_text(APPLICATION.format(first=first))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [
            sys.executable,
            "-m",
            "gunicorn",
            "-k",
            "gevent",
            "-b",
            f"fd://{listener.fileno()}",
            *flags,
        ]
        server = subprocess.Popen([*command, "site_app"], cwd=tmp_path, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with server, httpx.Client(base_url=url, timeout=20) as client, ThreadPoolExecutor(8) as pool:
        try:
            assert client.get("/call").text == "done"
            with stored.locked():
                waiting = [pool.submit(client.get, "/call") for _ in range(20)]
                time.sleep(0.2)
                assert client.get("/other").text == "done"
                assert not any(call.done() for call in waiting)
            assert [call.result().text for call in waiting] == ["done"] * 20
        finally:
            client.close()
            server.terminate()
    assert stored.column("state") == ["succeeded"] * 22
    assert Recorder().report()["totals"]["output"] == 42


def test_an_async_client_records_under_trio(recorder, stored, provider):
    provider.usual = lambda _: body({"usage": {"prompt_tokens": 3, "completion_tokens": 1}})

    async def main():
        async with recorder.instrument(httpx.AsyncClient()) as client, trio.open_nursery() as nursery:
            for _ in range(10):
                nursery.start_soon(lambda: client.post(f"{provider.url}/v1/chat/completions", json={}))
        with trio.move_on_after(60) as scope:
            await recorder.acapture(lambda: scope.cancel() or trio.sleep_forever())

    trio.run(main)
    assert [row["state"] for row in stored.settled()] == ["succeeded"] * 10 + ["unknown"]
    assert recorder.report()["totals"]["input"] == 30


def test_a_wait_under_trio_has_its_deadline(location, stored):
    recorder, sent = Recorder(location, timeout=1), []
    with stored.locked(), pytest.raises(ReservationError):
        trio.run(recorder.acapture, lambda: sent.append(1))
    assert not sent
