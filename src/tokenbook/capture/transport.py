"""Transports that record what passes through them. The sync and async ones differ only in how they wait."""

import weakref
from collections.abc import AsyncIterator, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from tokenbook.capture.core import sdk_refusal
from tokenbook.capture.exchange import Exchange, Options
from tokenbook.capture.providers.routes import route_of
from tokenbook.capture.writer import Write, Writer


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
    """Wraps a sync or an async transport of the library `http`."""

    def __init__(self, inner: Any, http: ModuleType, options: Options) -> None:
        self.inner, self._http, self.options = inner, http, options

    def _exchange(self, request: Any) -> Exchange | None:
        route = route_of(request.method, request.url.host, request.url.path)
        return Exchange(self.options, self._http, route, request) if route else None

    def handle_request(self, request: Any) -> Any:
        if (exchange := self._exchange(request)) is None:
            return self.inner.handle_request(request)
        core = exchange.core
        if exchange.call:
            core.reserve(exchange.call, sdk_refusal)
        try:
            response = self.inner.handle_request(exchange.request)
        except BaseException as error:
            core.writer.wait(exchange.failed(error))
            raise
        if (tapped := exchange.begin(response)) is None:
            core.writer.wait(exchange.finish())
            return response
        tapped.stream = _as_stream_of(self._http, _SyncTap)(tapped.stream, exchange, core.writer)
        return tapped

    async def handle_async_request(self, request: Any) -> Any:
        if (exchange := self._exchange(request)) is None:
            return await self.inner.handle_async_request(request)
        core = exchange.core
        if exchange.call:
            await core.areserve(exchange.call, sdk_refusal)
        try:
            response = await self.inner.handle_async_request(exchange.request)
        except GeneratorExit as error:  # The task is being destroyed, and may not await again.
            exchange.failed(error)
            raise
        except BaseException as error:
            await core.writer.await_(exchange.failed(error))
            raise
        if (tapped := exchange.begin(response)) is None:
            try:
                await core.writer.await_(exchange.finish())
            except BaseException:
                await response.aclose()
                raise
            return response
        tapped.stream = _as_stream_of(self._http, _AsyncTap)(tapped.stream, exchange, core.writer)
        return tapped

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
