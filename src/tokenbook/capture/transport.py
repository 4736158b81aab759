"""Transports of httpx and httpx2 that record. The sync and async ones differ only in how they wait."""

import weakref
from collections.abc import AsyncIterator, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from tokenbook.capture import coverage
from tokenbook.capture.exchange import ENCODING_HEADERS, Exchange, Options, Request, exchange_for
from tokenbook.capture.writer import Write, Writer

OPTIONS = "tokenbook"  # The extension in which a request of an instrumented SDK carries its Options.


class _Tap:
    def __init__(self, inner: Any, exchange: Exchange, writer: Writer) -> None:
        self._inner, self._exchange, self._writer = inner, exchange, writer
        # The SDKs never close a stream that is dropped before it is iterated.
        self._abandon = weakref.finalize(self, exchange.finish)


class _SyncTap(_Tap):
    def __iter__(self) -> Iterator[bytes]:
        relay = self._exchange.relay
        try:
            for chunk in self._inner:
                if data := relay(chunk):
                    yield data
        except (Exception, KeyboardInterrupt):
            self._writer.wait(self._exchange.finish())
            raise
        rest = relay(None)
        self._writer.wait(self._exchange.finish())
        if rest:
            yield rest

    def close(self) -> None:
        self._abandon.detach()
        write = self._exchange.finish()
        self._inner.close()
        self._writer.wait(write)


class _AsyncTap(_Tap):
    _unawaited: Write | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        relay = self._exchange.relay
        try:
            async for chunk in self._inner:
                if data := relay(chunk):
                    yield data
        except GeneratorExit:
            raise
        except BaseException:
            await self._finish()
            raise
        rest = relay(None)
        await self._finish()
        if rest:
            yield rest

    async def aclose(self) -> None:
        self._abandon.detach()
        self._unawaited = self._exchange.finish() or self._unawaited
        await self._inner.aclose()
        await self._finish()

    async def _finish(self) -> None:
        """After [DONE], openai reads on for only a moment. If that ends this wait, closing resumes it."""
        self._unawaited = self._exchange.finish() or self._unawaited
        await self._writer.await_(self._unawaited)
        self._unawaited = None


@cache
def _as_stream_of(http: ModuleType, tap: type[_Tap]) -> type[_Tap]:
    """A client accepts only the stream classes of its own library."""
    base = http.SyncByteStream if tap is _SyncTap else http.AsyncByteStream
    return type(tap.__name__, (tap, base), {})


class Recording:
    """Wraps a sync or an async transport of the library `http`. `options` apply to all of its requests."""

    def __init__(self, inner: Any, http: ModuleType, options: Options | None = None) -> None:
        self.inner, self._http, self.options = inner, http, options

    def _exchange(self, request: Any) -> Exchange | None:
        url, own = request.url, request.extensions.get(OPTIONS) or self.options
        if not (claim := coverage.claim(request.method, url, request.headers, own)):
            return None
        if isinstance(request.stream, self._http.ByteStream):
            request.read()  # The request that follows a redirect has its bytes in hand, but unread.
        form = {field.name: getattr(field, "value", None) for field in getattr(request.stream, "fields", ())}
        return exchange_for(*claim, Request(request.headers, getattr(request, "_content", None), form))

    def _to_send(self, request: Any, exchange: Exchange) -> Any:
        """A change goes into a copy, because an SDK may send the original again."""
        if exchange.new_body is None:
            return request
        headers = [pair for pair in request.headers.raw if pair[0].lower() != b"content-length"]
        return self._http.Request(
            request.method,
            request.url,
            headers=headers,
            content=exchange.new_body,
            extensions=request.extensions,
        )

    def _tapped(self, response: Any, exchange: Exchange, tap: type) -> Any:
        """The response with its stream passed through the exchange, or None if there is no need."""
        http, decoder = self._http, None
        if not response.is_closed and (encoding := response.headers.get("content-encoding")):
            # The client's own decoder knows exactly the encodings that the client offers.
            twin = http.Response(200, headers={"content-encoding": encoding}, stream=response.stream)
            decoder = twin._get_content_decoder()
        if not exchange.begin(response.status_code, response.headers.get("content-type", ""), decoder):
            return None
        if is_decoded := response.is_closed:  # A mock's, or a cache's.
            stream = http.ByteStream(response.content)
            response = http.Response(
                response.status_code, headers=response.headers, stream=stream, extensions=response.extensions
            )
        if is_decoded or exchange.hides_usage:
            for name in ENCODING_HEADERS:
                response.headers.pop(name, None)
        response.stream = _as_stream_of(http, tap)(response.stream, exchange, exchange.core.writer)
        return response

    def handle_request(self, request: Any) -> Any:
        if (exchange := self._exchange(request)) is None:
            return self.inner.handle_request(request)
        response = exchange.send(lambda: self.inner.handle_request(self._to_send(request, exchange)))
        if (tapped := self._tapped(response, exchange, _SyncTap)) is not None:
            return tapped
        exchange.core.writer.wait(exchange.finish())
        return response

    async def handle_async_request(self, request: Any) -> Any:
        if (exchange := self._exchange(request)) is None:
            return await self.inner.handle_async_request(request)
        response = await exchange.asend(
            lambda: self.inner.handle_async_request(self._to_send(request, exchange))
        )
        if (tapped := self._tapped(response, exchange, _AsyncTap)) is not None:
            return tapped
        try:
            await exchange.core.writer.await_(exchange.finish())
        except BaseException:
            await response.aclose()
            raise
        return response

    def __enter__(self) -> "Recording":
        self.inner.__enter__()
        return self

    def __exit__(self, *details: object) -> None:
        self.inner.__exit__(*details)

    async def __aenter__(self) -> "Recording":
        await self.inner.__aenter__()
        return self

    async def __aexit__(self, *details: object) -> None:
        await self.inner.__aexit__(*details)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "inner"), name)
