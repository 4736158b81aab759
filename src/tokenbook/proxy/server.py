"""The listening side: who is served, the health check, and draining."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import ClientSession, ClientTimeout, DummyCookieJar, TCPConnector, web

from tokenbook import settings
from tokenbook.capture.caps.budgets import Budget, configured
from tokenbook.capture.core import Core
from tokenbook.proxy.callers import refuse_web_pages, require_token
from tokenbook.proxy.forwarding import Way, forward
from tokenbook.proxy.refusals import Refusal
from tokenbook.proxy.upstreams import HEALTH, Upstream
from tokenbook.recorder import caps_for
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.loopback import is_loopback

TOKEN_VARIABLE = "TOKENBOOK_PROXY_TOKEN"
SHORTEST_TOKEN = 16
_DATABASE_SECONDS = 5
_NOTIFY_SECONDS = 1
_HEADER_LIMITS: dict[str, Any] = {"max_line_size": 1 << 16, "max_field_size": 1 << 16}
_UNLOGGED: dict[str, Any] = {"access_log": None}  # A URL can hold a key.
# A model can think for a long time in silence. How long to wait is for the caller to say, by hanging up.
_TIMEOUT = ClientTimeout(total=None, sock_connect=30)

log = logging.getLogger("tokenbook")


class _Connection(web.RequestHandler):
    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        *_: Any,
        **__: Any,
    ) -> web.StreamResponse:
        """aiohttp would log and return the line that it could not parse, which may be the key's."""
        message = f"A request could not be served ({type(exc).__name__})."
        log.warning("%s", message)
        if request.writer.output_size:
            raise ConnectionError
        response = web.Response(status=status, text=f"tokenbook: {message}")
        response.force_close()
        return response

    def log_exception(self, *_: Any, **__: Any) -> None:
        pass


class _Server(web.Server):
    def __call__(self) -> web.RequestHandler:
        return _Connection(self, loop=asyncio.get_running_loop(), **_UNLOGGED, **_HEADER_LIMITS)


def _address(host: str, port: int) -> str:
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


class Proxy:
    def __init__(self, upstreams: Mapping[str, Upstream], token: str = "", cap: Budget | None = None) -> None:
        """`cap` covers all its calls, beside the configured budgets."""
        if token and (len(token) < SHORTEST_TOKEN or not token.isascii()):
            raise UsageError(f"{TOKEN_VARIABLE} must have at least {SHORTEST_TOKEN} ASCII characters.")
        self._settings = given = settings.load()
        self._core = Core(
            given.capture_url, [token], _DATABASE_SECONDS, caps_for(given, [cap] if cap else [])
        )
        self._upstreams, self._token, self._cap = upstreams, token, cap
        self._has_notices = any(budget.notify for budget in configured(given))
        self._draining = False
        self.served = self.under_way = 0
        self.over_budget = ""  # Why the latest such call was refused.

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[str]:
        """Gives its address. Leaving it cuts the requests that are still under way."""
        if not (self._token or is_loopback(host)):
            raise UsageError(f"To listen beyond this machine, put a secret of your own in {TOKEN_VARIABLE}.")
        server = _Server(self._serve, handler_cancellation=True)
        async with ClientSession(
            connector=TCPConnector(limit=0),
            timeout=_TIMEOUT,
            cookie_jar=DummyCookieJar(),  # One caller's cookies must not go out with another's request.
            skip_auto_headers=("User-Agent", "Content-Type"),
            **_HEADER_LIMITS,
        ) as client:
            self._way = Way(self._core, client, self._cap)
            try:
                self._listener = await asyncio.get_running_loop().create_server(
                    server, host, port, backlog=4096
                )
            except OSError as error:
                reason = str(error.strerror).rpartition(": ")[2]  # asyncio puts the address before it.
                raise TokenbookError(f"Cannot listen on port {port}: {reason}.") from None
            notifying = asyncio.create_task(self._keep_notifying())
            try:
                yield _address(host, self._listener.sockets[0].getsockname()[1])
            finally:
                self._listener.close()
                server.pre_shutdown()
                await server.shutdown(0.1)
                self._way.queue_endings()
                notifying.cancel()
                await asyncio.to_thread(self._notify)
                await asyncio.to_thread(self._core.writer.flush)

    async def _keep_notifying(self) -> None:
        seen = 0
        while True:
            await asyncio.sleep(_NOTIFY_SECONDS)
            if seen != self.served:
                seen, began = self.served, time.monotonic()
                self._way.queue_endings()
                await asyncio.to_thread(self._notify)
                # Adding up budgets takes the processor from the callers, so it gets a tenth of the time.
                await asyncio.sleep(min(9 * (time.monotonic() - began), 60))

    def _notify(self) -> None:
        if not self._has_notices:
            return
        from tokenbook.reports.budgets.notify import notify

        self._core.writer.wait(self._core.writer.submit(None))  # For the endings that are queued.
        try:
            problems = notify(self._settings)
        except (TokenbookError, OSError) as error:
            problems = [f"Budgets could not be checked. {error}"]
        for problem in problems:
            log.warning("%s", problem)

    @property
    def limited_replies(self) -> bool:
        return self._way.limited_replies

    def stop_taking_requests(self) -> None:
        self._draining = True
        self._listener.close()

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        self.under_way += 1
        try:
            response = await self._answer(request)
            with suppress(ConnectionError):  # It is sent here, so that draining waits for a slow reader too.
                await response.prepare(request)
                await response.write_eof()
        except Refusal as refusal:
            response = refusal.response(request)
            if refusal.status == 402:
                self.over_budget = refusal.message
            if self._draining or "upgrade" in request.headers:
                response.force_close()
        finally:
            self.under_way -= 1
        return response

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        refuse_web_pages(request.headers, any_host=bool(self._token))
        if self._draining:
            raise Refusal(503, "The proxy is stopping.")
        if request.path == f"/{HEALTH}":
            return await self._health()
        if self._token:
            require_token(request.headers, self._token)
        _, _, path = request.raw_path.partition("/")
        name, slash, rest = path.partition("/")
        if name not in self._upstreams:
            raise Refusal(404, f"The path must start with one of /{', /'.join(self._upstreams)}.")
        if "websocket" in request.headers.get("upgrade", "").lower():  # At 426, Codex falls back at once.
            raise Refusal(426, "A WebSocket cannot be recorded. Use HTTP.")
        try:
            return await forward(self._way, self._upstreams[name], slash + rest, request)
        finally:
            self.served += request.method == "POST"

    async def _health(self) -> web.Response:
        await self._core.writer.await_(write := self._core.writer.submit(None))
        if not write.committed:
            raise Refusal(503, "The capture database cannot be reached.")
        return web.json_response({"tokenbook": "ok"})
