"""One request's way to its upstream and back. What is recorded, and whether it may go, is up to Exchange."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import nullcontext

from aiohttp import ClientError, ClientResponse, ClientSession, web
from msgspec import Raw, json
from yarl import URL

from tokenbook.capture.caps.budgets import Budget
from tokenbook.capture.core import Core
from tokenbook.capture.errors import BudgetExceeded, ReservationError
from tokenbook.capture.exchange import ENCODING_HEADERS, Exchange, Options, Request, exchange_for
from tokenbook.capture.lineage import Context
from tokenbook.capture.providers.routes import route_of
from tokenbook.capture.rows import AGENT_OPERATION, AGENT_SESSION
from tokenbook.proxy.callers import LABELS_HEADER, agent_of, labels_of
from tokenbook.proxy.refusals import Refusal
from tokenbook.proxy.upstreams import Upstream
from tokenbook.usage.errors import UsageError

MAX_REQUEST_BYTES = 512 << 20
_ENDING_WAITS_SECONDS = 0.005
_OUTPUT_LIMITS = (64_000, 32_000, 16_000, 8_000)  # With less, a reply would often be paid for and cut short.

# These describe one connection, or a body as it was before aiohttp unpacked it.
_NOT_PASSED = frozenset((
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te",
    "trailer", "transfer-encoding", "upgrade", "http2-settings", "host", "expect", "accept-encoding",
    "alt-svc", *ENCODING_HEADERS,
))  # fmt: skip
_FORM_FIELD = re.compile(rb'; name="?(\w{1,64})"?\r\n(?:[^\r\n]{1,256}\r\n){0,4}\r\n([^\r\n]{0,256})\r\n--')


class Way:
    """What all of a proxy's requests share."""

    def __init__(self, core: Core, client: ClientSession, cap: Budget | None) -> None:
        self.core, self.client = core, client
        self.cap = cap  # A run's. A call that does not fit waits for those under way to free their holds.
        self.labels = cap["labels"] if cap else {}  # Every call gets them, whatever its own header says.
        self.sent: set[Exchange] = set()  # Those under way, in a capped run.
        self.next_end = asyncio.Event()
        self.limited_replies = False
        self._ended: list[Exchange] = []

    def leave(self, exchange: Exchange | None) -> None:
        if exchange in self.sent:
            self.sent.remove(exchange)
            self.next_end.set()
            self.next_end = asyncio.Event()

    def end(self, exchange: Exchange) -> None:
        """An ending waits a moment to share its commit with the next call, which else queues behind it."""
        if not self._ended:
            asyncio.get_running_loop().call_later(_ENDING_WAITS_SECONDS, self.queue_endings)
        self._ended.append(exchange)

    def queue_endings(self) -> None:
        ended, self._ended = self._ended, []
        for exchange in ended:
            exchange.finish()


def _passed_on(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [
        (name, value)
        for name, value in headers.items()
        if (small := name.lower()) not in _NOT_PASSED and not small.startswith("x-tokenbook-")
    ]


async def _body_of(request: web.BaseRequest) -> bytes:
    chunks: list[bytes] = []
    size = 0
    try:
        while max(size, request.content_length or 0) <= MAX_REQUEST_BYTES:
            if not size and request.headers.get("expect", "").lower() == "100-continue" and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            if not (chunk := await request.content.readany()):
                return b"".join(chunks)
            chunks.append(chunk)
            size += len(chunk)
    except web.RequestPayloadError:
        raise Refusal(400, "The request's body does not match its headers.") from None
    raise Refusal(413, f"A request has at most {MAX_REQUEST_BYTES >> 20} MB.")


def _exchange(way: Way, target: Upstream, url: URL, request: web.BaseRequest, body: bytes) -> Exchange | None:
    if not (route := route_of(request.method, target.host, url.path, True)):
        return None
    headers = request.headers.copy()
    headers.popall("content-encoding", None)
    headers["content-length"] = str(len(body))
    if "key=" in url.raw_query_string:  # Google's other place for it, which must be screened out as well.
        headers.setdefault("x-goog-api-key", url.query.get("key", ""))
    described = Request(headers, body, {})
    if headers.get("content-type", "").lower().startswith("multipart/"):
        form = {name.decode(): value.decode(errors="replace") for name, value in _FORM_FIELD.findall(body)}
        described = Request(headers, None, form)
    agent, session = agent_of(headers, body)
    labels = {**way.labels, **({AGENT_SESSION: session} if session else {})}
    labels = labels | labels_of(headers.getall(LABELS_HEADER, []), headers) | labels  # First, and last word.
    try:
        context = Context(labels) if labels else nullcontext()
    except UsageError as error:
        raise Refusal(400, f"{LABELS_HEADER}: {error}") from None
    with context:
        exchange = exchange_for(Options(way.core, target.provider, stream_usage=True), route, described)
    if agent and exchange and exchange.call:
        exchange.call = exchange.call._replace(operation=AGENT_OPERATION + agent)
    return exchange


def _with_output_limits(url: URL, body: bytes) -> Iterator[bytes]:
    """Ever cheaper forms of a request for a Response that sets no limit, and so holds the model's own."""
    try:
        fields = json.decode(body, type=dict[str, Raw]) if url.path.endswith("/responses") else {}
    except (ValueError, RecursionError):
        return
    if fields and bytes(fields.get("max_output_tokens", b"null")) == b"null":
        yield from (json.encode({**fields, "max_output_tokens": limit}) for limit in _OUTPUT_LIMITS)


async def forward(way: Way, target: Upstream, path: str, request: web.BaseRequest) -> web.StreamResponse:
    """`path` is what follows the upstream's name, with the query, as it was sent."""
    url = URL(target.url + path, encoded=True)
    if not {".", ".."}.isdisjoint(url.path.split("/")):
        raise Refusal(400, "A path cannot hold . or .. as a part.")
    body = await _body_of(request)
    cheaper = _with_output_limits(url, body)
    while True:
        exchange, an_end = _exchange(way, target, url, request, body), way.next_end
        try:
            return await _attempt(way, target, url, request, body, exchange)
        except BudgetExceeded as error:
            if not (way.sent or an_end.is_set()):
                if way.cap and error.budget == way.cap["name"] and (body := next(cheaper, b"")):
                    way.limited_replies = True
                    continue
                raise Refusal(402, str(error)) from None
        except ReservationError as error:
            raise Refusal(503, str(error)) from None
        finally:
            way.leave(exchange)
        await an_end.wait()


async def _attempt(
    way: Way, target: Upstream, url: URL, request: web.BaseRequest, body: bytes, exchange: Exchange | None
) -> web.StreamResponse:
    async def send() -> ClientResponse:
        if exchange and way.cap:
            way.sent.add(exchange)
        data = (exchange and exchange.new_body) or body or None
        headers = _passed_on(request.headers)
        return await way.client.request(
            request.method, url, headers=headers, data=data, allow_redirects=False, proxy=target.via
        )

    way.queue_endings()
    try:
        answer = await (exchange.asend(send) if exchange else send())
    except (ClientError, OSError) as error:  # Only its type: the message can quote the URL, and so a key.
        raise Refusal(502, f"No answer came from {target.host} ({type(error).__name__}).") from None
    try:
        return await _relay(target, answer, exchange, request)
    finally:
        answer.close()  # Unless it was read to its end, this hangs up on the provider.
        if exchange:
            way.end(exchange)


async def _relay(
    target: Upstream, answer: ClientResponse, exchange: Exchange | None, request: web.BaseRequest
) -> web.StreamResponse:
    is_read = exchange and exchange.begin(answer.status, answer.headers.get("content-type", ""))
    if exchange and exchange.call and 300 <= answer.status < 400:  # The caller would follow it, unrecorded.
        raise Refusal(502, f"{target.host} redirects the call. Give --upstream the URL that it has moved to.")

    def passed(chunk: bytes | None) -> bytes:
        return exchange.relay(chunk) if exchange and is_read else chunk or b""

    content, headers = answer.content, _passed_on(answer.headers)
    if content.is_eof() and not content.exception():  # All of it is here, and can leave in one piece.
        whole = passed(content.read_nowait()) + passed(None)
        return web.Response(status=answer.status, headers=headers, body=whole)
    response = web.StreamResponse(status=answer.status, headers=headers)
    try:
        await response.prepare(request)
        while chunk := await content.readany():
            await response.write(passed(chunk))
        await response.write(passed(None))
    except (ClientError, OSError):
        if request.transport:  # Without the last chunk, so that the caller too sees it cut.
            request.transport.close()
    return response
