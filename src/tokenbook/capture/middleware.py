"""An aiohttp client middleware that records. Import it only where aiohttp is installed."""

import weakref
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from aiohttp import (
    BytesPayload,
    ClientHandlerType,
    ClientRequest,
    ClientResponse,
    ClientSession,
    MultipartWriter,
    StreamReader,
    StringPayload,
)
from aiohttp.multipart import parse_content_disposition

from tokenbook.capture import coverage
from tokenbook.capture.exchange import Exchange, Request, exchange_for

# A tap takes only what its reader waits for, so the stream beneath it does the flow control.
_NO_FLOW_CONTROL: Any = SimpleNamespace(pause_reading=lambda: None, resume_reading=lambda **_: None)


class _Inflater:
    def __init__(self) -> None:
        self._inner = zlib.decompressobj(zlib.MAX_WBITS | 32)  # gzip or deflate, by its header.

    def decode(self, data: bytes) -> bytes:
        return self._inner.decompress(data)

    def flush(self) -> bytes:
        return self._inner.flush()


class _Tap(StreamReader):
    """Every way to read a StreamReader calls `_wait` for more, which here draws on the real one."""

    def __init__(self, inner: StreamReader, exchange: Exchange) -> None:
        super().__init__(_NO_FLOW_CONTROL, inner.get_read_buffer_limits()[0])
        self._inner, self._exchange = inner, exchange
        weakref.finalize(self, exchange.finish)

    def _take(self, chunk: bytes) -> None:
        if chunk:
            self.feed_data(self._exchange.relay(chunk))
        if self._inner.at_eof() and not self.is_eof():
            self.feed_data(self._exchange.relay(None))
            self.feed_eof()

    async def _wait(self, func_name: str) -> None:
        writer = self._exchange.core.writer
        try:
            self._take(await self._inner.readany())
        except GeneratorExit:
            raise
        except BaseException:
            # After a cancelled read, as by `wait_for`, the caller can read on. Releasing it ends the call.
            if self._inner.exception():
                await writer.await_(self._exchange.finish())
            raise
        if self.is_eof():
            await writer.await_(self._exchange.finish())

    async def wait_eof(self) -> None:
        while not self.is_eof():
            await self._wait("wait_eof")

    def read_nowait(self, n: int = -1) -> bytes:
        self._take(self._inner.read_nowait())
        return super().read_nowait(n)

    def set_exception(self, *error: Any) -> None:
        """aiohttp calls this when the response is released or closed."""
        with suppress(Exception):  # What has arrived is counted, though the caller never read it.
            self._take(self._inner.read_nowait())
        self._exchange.finish()
        self._inner.set_exception(*error)
        super().set_exception(*error)


async def _described(request: ClientRequest) -> Request:
    body, form = request.body, {}
    if isinstance(body, MultipartWriter):
        for part, _, _ in body:
            if isinstance(part, StringPayload):
                _, named = parse_content_disposition(part.headers.get("content-disposition"))
                form[named.get("name", "")] = part.decode()
    return Request(request.headers, await body.as_bytes() if isinstance(body, BytesPayload) else None, form)


async def _send(request: ClientRequest, handler: ClientHandlerType, new_body: bytes | None) -> ClientResponse:
    if new_body is None:
        return await handler(request)
    body = request.body
    request.headers["Accept-Encoding"] = "identity"  # A response's headers cannot be changed to match.
    await request.update_body(new_body)
    try:
        return await handler(request)
    finally:
        await request.update_body(body)  # A redirect or a retry sends it again.


def _middleware(decompresses: bool) -> Callable[..., Awaitable[ClientResponse]]:
    async def record(request: ClientRequest, handler: ClientHandlerType) -> ClientResponse:
        claim = coverage.claim(request.method, request.url, request.headers)
        if not claim or not (exchange := exchange_for(*claim, await _described(request))):
            return await handler(request)
        response = await exchange.asend(lambda: _send(request, handler, exchange.new_body))
        is_packed = not decompresses and response.headers.get("content-encoding", "identity") != "identity"
        content_type = response.headers.get("content-type", "")
        if exchange.begin(response.status, content_type, _Inflater() if is_packed else None):
            if not response.content.at_eof():
                response.content = _Tap(response.content, exchange)
                return response
            exchange.relay(None)  # It has no body.
        try:
            await exchange.core.writer.await_(exchange.finish())
        except BaseException:
            response.close()
            raise
        return response

    return record


_MIDDLEWARES = {decompresses: _middleware(decompresses) for decompresses in (False, True)}


def with_recording(original: Callable[..., Awaitable[ClientResponse]]) -> Callable[..., Any]:
    """`ClientSession._request`, with ours as the last middleware: so it sees each attempt as it is sent."""

    async def request(session: ClientSession, *args: Any, **options: Any) -> ClientResponse:
        theirs, decompresses = options.get("middlewares"), options.get("auto_decompress")
        ours = _MIDDLEWARES[bool(session.auto_decompress if decompresses is None else decompresses)]
        options["middlewares"] = (*((session._middlewares or ()) if theirs is None else theirs), ours)
        return await original(session, *args, **options)

    return request
