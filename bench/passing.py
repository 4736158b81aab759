"""What a request that is no model call gains from being instrumented: `python -m bench.passing`.

Nothing is sent: each client's last step answers by itself, so the network adds no noise.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import aiohttp
import httpx
import httpx2

from tokenbook import Recorder

BATCH = 100
HEADERS = {"authorization": "Bearer none", "x-request-id": "1"}
_numbers = count()


def url():
    """Never the same twice, so that no cache helps."""
    return f"https://shop.example.com/v1/customers/{next(_numbers)}/orders"


def through_httpx(http, prepare=lambda client: client):
    client = prepare(http.Client(transport=http.MockTransport(lambda _: http.Response(204))))

    async def post():
        client.post(url(), content=b"{}", headers=HEADERS)

    return post


class _AnsweredError(Exception):
    pass


class _Nowhere(aiohttp.BaseConnector):
    async def connect(self, *_, **__):
        raise _AnsweredError


def through_aiohttp(session):
    async def post():
        try:
            await session.post(url(), data=b"{}", headers=HEADERS)
        except _AnsweredError:
            return

    return post


async def microseconds(post):
    began = time.process_time()
    for _ in range(BATCH):
        await post()
    return (time.process_time() - began) / BATCH * 1e6


async def measure(recorder, requests):
    def everywhere():
        return recorder.instrument_all(hosts=["llm.example.com"])

    async with aiohttp.ClientSession(connector=_Nowhere()) as session:
        cases = {
            "httpx, instrument_all": (through_httpx(httpx), None, everywhere),
            "httpx2, instrument_all": (through_httpx(httpx2), None, everywhere),
            "aiohttp, instrument_all": (through_aiohttp(session), None, everywhere),
            "httpx2, instrument": (
                through_httpx(httpx2),
                through_httpx(httpx2, recorder.instrument),
                nullcontext,
            ),
        }
        for name, (plain, instrumented, within) in cases.items():
            bare, gains = [], []
            for _ in range(requests // BATCH):  # In turns, so that both meet the same load.
                bare.append(await microseconds(plain))
                with within():
                    gains.append(await microseconds(instrumented or plain) - bare[-1])
            print(f"{name:24} {statistics.median(bare):6.1f} µs, and {statistics.median(gains):4.1f} µs more")


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=20_000)
    requests = max(parser.parse_args(words).requests, BATCH)
    with tempfile.TemporaryDirectory() as folder, Recorder(Path(folder, "calls.db")) as recorder:
        asyncio.run(measure(recorder, requests))


if __name__ == "__main__":
    main()
