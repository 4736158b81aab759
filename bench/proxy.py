"""`tokenbook proxy` beside LiteLLM's proxy, against one provider on loopback: `python -m bench.proxy`.

The routes take turns, so that a busy moment hits them all. Tokenbook syncs each call to the disk before it is
sent; LiteLLM runs with one worker and no database. It is installed on first use. Needs Linux.
"""

import argparse
import asyncio
import json
import os
import re
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.request import urlopen

from bench.timing import TOKENBOOK, environment

LITELLM = "1.108.36"
ROUNDS = 3
KEY = "sk-bench-0123456789abcdef0123456789abcdef"
_USAGE = {"prompt_tokens": 500, "completion_tokens": 20, "total_tokens": 520}
_HEAD = {"id": "c", "created": 1, "model": "gpt-4o"}
_SAID = {"role": "assistant", "content": "word "}
_OK = "HTTP/1.1 200 OK\r\ncontent-type: "
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def _reply(streamed: bool) -> bytes:
    if not streamed:
        choices = [{"index": 0, "finish_reason": "stop", "message": _SAID}]
        body = json.dumps({**_HEAD, "object": "chat.completion", "choices": choices, "usage": _USAGE})
        return f"{_OK}application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
    head = {**_HEAD, "object": "chat.completion.chunk"}
    parts = [{**head, "choices": [{"index": 0, "delta": _SAID, "finish_reason": None}]}] * 20
    parts += [{**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}]
    parts += [{**head, "choices": [], "usage": _USAGE}]
    events = [f"data: {data}\n\n" for data in (*map(json.dumps, parts), "[DONE]")]
    chunks = "".join(f"{len(event):x}\r\n{event}\r\n" for event in (*events, ""))
    return f"{_OK}text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n{chunks}".encode()


async def _message(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """HTTP by hand, so that the callers and the provider leave the processors to the proxies."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = _LENGTH.search(head)
    return head, await (reader.readexactly(int(length[1])) if length else reader.readuntil(b"\r\n0\r\n\r\n"))


async def provide(port: int) -> None:
    replies = {streamed: _reply(streamed) for streamed in (False, True)}

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(EOFError, OSError):
            while True:
                _, body = await _message(reader)
                writer.write(replies[b"include_usage" in body])

    await (await asyncio.start_server(serve, "127.0.0.1", port, backlog=1024)).serve_forever()


async def _load(port: int, prefix: str, streamed: bool, callers: int, seconds: float) -> list[float]:
    """Each request's seconds."""
    asked = {"model": "gpt-4o", "max_tokens": 100, "messages": [{"role": "user", "content": "word " * 500}]}
    body = json.dumps(
        asked | ({"stream": True, "stream_options": {"include_usage": True}} if streamed else {})
    )
    request = (
        f"POST {prefix}/v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {KEY}\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}"
    ).encode()
    times, end = [], time.perf_counter() + seconds

    async def call() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            while (began := time.perf_counter()) < end:
                writer.write(request)
                head, answer = await _message(reader)
                times.append(time.perf_counter() - began)
                assert head.startswith(b"HTTP/1.1 200") and b"completion_tokens" in answer, (head, answer)

    await asyncio.gather(*(call() for _ in range(callers)))
    return times


def _litellm() -> str:
    folder = Path(tempfile.gettempdir(), "tokenbook-peers", f"litellm-{LITELLM}")
    if not (folder / "bin/litellm").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [folder / "bin/pip", "install", "--quiet", f"litellm[proxy]=={LITELLM}"]
        subprocess.run(install, check=True, stdout=sys.stderr)
    return str(folder / "bin/litellm")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _processor_seconds(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _await_health(process: subprocess.Popen[bytes], url: str, log: Path) -> None:
    while process.poll() is None:
        with suppress(OSError), urlopen(url):
            return
        time.sleep(0.2)
    sys.exit(f"{process.args} ended: {log.read_text()[-1000:]}")


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--milliseconds", type=int, default=3000, help="for each figure (%(default)s)")
    parser.add_argument("--no-litellm", action="store_true", help="measure tokenbook alone")
    options = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        log = Path(folder, "output")

        def start(*command: object, **more: str) -> subprocess.Popen[bytes]:
            env, output = environment(folder, folder) | more, running.enter_context(log.open("a"))
            process = subprocess.Popen(list(map(str, command)), env=env, stdout=output, stderr=output)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        port = _free_port()
        url = f"http://127.0.0.1:{port}/v1"
        serving = f"import asyncio, bench.proxy; asyncio.run(bench.proxy.provide({port}))"
        provider = start(sys.executable, "-c", serving, PYTHONPATH=str(Path(__file__).parents[1]))
        routes = {"no proxy": (provider, port, "")}
        Path(folder, "capped/tokenbook").mkdir(parents=True)
        Path(folder, "capped/tokenbook/config.toml").write_text("[budgets.all]\nusd = 1e6\nenforce = true\n")
        for name, config in (("tokenbook", "plain"), ("tokenbook, capped", "capped")):
            port = _free_port()
            process = start(
                *(TOKENBOOK, "proxy", "--port", port, "--upstream", f"openai={url}"),
                XDG_CONFIG_HOME=f"{folder}/{config}",
                TOKENBOOK_CAPTURE_URL=f"{folder}/{name}.db",
            )
            _await_health(process, f"http://127.0.0.1:{port}/health", log)
            routes[name] = process, port, "/openai"
        if not options.no_litellm:
            model = {"model": "openai/gpt-4o", "api_base": url, "api_key": KEY}
            settings = {"model_list": [{"model_name": "gpt-4o", "litellm_params": model}]}
            (file := Path(folder, "litellm.yaml")).write_text(json.dumps(settings))
            process = start(
                *(_litellm(), "--config", file, "--host", "127.0.0.1", "--port", port := _free_port()),
                LITELLM_MASTER_KEY=KEY,
                LITELLM_LOCAL_MODEL_COST_MAP="True",
                LITELLM_MODE="PRODUCTION",
                LITELLM_LOG="ERROR",
            )
            _await_health(process, f"http://127.0.0.1:{port}/health/liveliness", log)
            routes[f"LiteLLM {LITELLM}"] = process, port, ""

        sent = _compare(routes, options.milliseconds / 1000)
        for name in ("tokenbook", "tokenbook, capped"):
            routes[name][0].terminate()
            routes[name][0].wait()
            with closing(sqlite3.connect(f"{folder}/{name}.db")) as database:
                whole = (
                    "SELECT count(*) FROM tokenbook_calls WHERE state = 'succeeded' AND metrics IS NOT NULL"
                )
                assert database.execute(whole).fetchone() == (sent[name],)
            print(f"{name}: all {sent[name]:,} calls are on disk, with their usage.")


def _compare(routes: dict[str, tuple[subprocess.Popen[bytes], int, str]], seconds: float) -> dict[str, int]:
    """Prints the figures, and returns how many requests each route took."""
    sent: dict[str, int] = defaultdict(int)
    print(f"{'':28}{'alone':>20}{'64 callers':>26}")
    print(
        f"{'':28}{'median ms':>10}{'added':>10}"
        f"{'a second':>12}{'median ms':>11}{'p99 ms':>9}{'CPU ms each':>13}"
    )
    for streamed in (False, True):
        times: dict[tuple[str, int], list[float]] = defaultdict(list)
        took, busy = defaultdict(float), defaultdict(float)
        for name, (_, *address) in routes.items():  # To warm up.
            sent[name] += len(asyncio.run(_load(*address, streamed, 8, 0.5)))
        for callers in (1, 64) * ROUNDS:
            for name, (process, *address) in routes.items():
                began, before = time.perf_counter(), _processor_seconds(process)
                some = asyncio.run(_load(*address, streamed, callers, seconds / ROUNDS))
                times[name, callers] += some
                sent[name] += len(some)
                if callers > 1:
                    took[name] += time.perf_counter() - began
                    busy[name] += _processor_seconds(process) - before
        for name in routes:
            alone, many = statistics.median(times[name, 1]) * 1000, sorted(times[name, 64])
            print(
                f"{name + ', stream' * streamed:28}{alone:10.2f}"
                f"{alone - statistics.median(times['no proxy', 1]) * 1000:10.2f}"
                f"{len(many) / took[name]:12,.0f}"
                f"{statistics.median(many) * 1000:11.1f}{many[len(many) * 99 // 100] * 1000:9.1f}"
                f"{busy[name] / len(many) * 1000:13.2f}",
                flush=True,
            )
    return sent


if __name__ == "__main__":
    main()
