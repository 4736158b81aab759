"""One recorded request: every decision, whichever library sends it and however its caller waits."""

import logging
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import msgspec

from tokenbook.capture.caps.ceiling import Wanted
from tokenbook.capture.core import Core, Response, for_sdks
from tokenbook.capture.errors import BudgetExceeded, ReservationError
from tokenbook.capture.failures import http_status
from tokenbook.capture.lineage import SCOPE, Child
from tokenbook.capture.metrics import AMOUNTS, clean
from tokenbook.capture.providers import framing
from tokenbook.capture.providers.jobs import Batch, Video, settled
from tokenbook.capture.providers.reader import Asked, Unread, dig
from tokenbook.capture.providers.routes import Route
from tokenbook.capture.reading import find_job, job_key
from tokenbook.capture.rows import COUNTERS, TOKEN_COUNTERS, Call, Ending, Entry, State, now_us
from tokenbook.capture.stores.database import Database
from tokenbook.capture.writer import Write
from tokenbook.pricing.regions import split_tier
from tokenbook.sources.names import tier_of

log = logging.getLogger("tokenbook")

SHORTEST_REAL_KEY = 16  # Local servers take placeholders such as "ollama", which is no secret.
ENCODING_HEADERS = ("content-encoding", "content-length")
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_read_request = msgspec.json.Decoder(Asked).decode
_NULL_USAGE = re.compile(rb',\s?"usage":\s?null|"usage":\s?null,\s?')
_ALWAYS_SEND_USAGE = ("openrouter", "mistral", "perplexity")
_BEDROCK_PROFILE = re.compile(r"(?:^|/)((?:global|apac|us-gov|[a-z]{2})\.[a-z]+\.[^/]+)$")
_USAGE = frozenset((*COUNTERS, *AMOUNTS))

# Not empty while a recorded request is being sent. One library often sends through another.
_SENDING: ContextVar[list[Route] | None] = ContextVar("tokenbook sending", default=None)
_warned: WeakKeyDictionary[Core, set[tuple[str | None, str | None]]] = WeakKeyDictionary()


class Options(NamedTuple):
    core: Core
    provider: str | None
    stream_usage: bool


class Request(NamedTuple):
    headers: Mapping[str, str]  # It must ignore case.
    body: bytes | None  # None for a form or a stream.
    form: Mapping[str, object]


class Decoder(Protocol):
    """Undoes a response's Content-Encoding."""

    def decode(self, data: bytes) -> bytes | Iterable[bytes]: ...
    def flush(self) -> bytes | Iterable[bytes]: ...


def _asked(request: Request) -> Asked:
    if request.body:
        with suppress(ValueError, RecursionError):
            return _read_request(request.body)
    field = request.form.get
    copies = int(n) if isinstance(n := field("n"), str) and n.isdecimal() and len(n) < 10 else None
    return Asked(
        field("model"), field("stream") == "true", size=field("size"), seconds=field("seconds"), n=copies
    )


def _size(request: Request) -> int | None:
    """Of the request as the provider will read it, if that is known."""
    if "content-encoding" in request.headers:
        return None
    if request.body is not None:
        return len(request.body)
    length = request.headers.get("content-length", "")
    return int(length) if request.form and length.isdecimal() else None


def holds_key(name: object, headers: Mapping[str, str]) -> bool:
    if not isinstance(name, str) or len(name) < SHORTEST_REAL_KEY:
        return False
    keys = (headers[header].removeprefix("Bearer ") for header in _KEY_HEADERS if header in headers)
    return any(len(key) >= SHORTEST_REAL_KEY and key in name for key in keys)


def _asking_for_usage(body: bytes, given: object) -> bytes:
    fields: dict[str, object] = dict(msgspec.json.decode(body, type=dict[str, msgspec.Raw]))
    fields["stream_options"] = {**(given if isinstance(given, dict) else {}), "include_usage": True}
    return msgspec.json.encode(fields)


def exchange_for(options: Options, route: Route, request: Request) -> "Exchange | None":
    """None if the request is no model call after all, or is already being recorded."""
    if _SENDING.get():
        return None
    asked = _asked(request) if route.operation else Asked()
    return None if route.needs_model and not asked.model else Exchange(options, route, request, asked)


class Exchange:
    """Call `send` or `asend`, then `begin`, then `relay` for each piece of the response, then `finish`."""

    def __init__(self, options: Options, route: Route, request: Request, asked: Asked) -> None:
        self.core, self._route = options.core, route
        asked.model = asked.model or route.model
        provider = options.provider or route.provider
        self.call = None  # A poll has none of its own.
        self._refusal: BudgetExceeded | None = None
        self._turn: bytes | None = None  # Its key among the conversations that the caps follow.
        if route.operation:
            model = None if holds_key(asked.model, request.headers) else asked.model
            self.call = self.core.new_call("call", provider, model, route.operation)
            if caps := self.core.caps:
                body = request.body or b""
                self._turn, counted = caps.conversations.recall(self.call, body)
                wanted = Wanted(asked, body, _size(request), route.region, counted)
                try:
                    self.call = caps.hold(self.call, wanted)
                except BudgetExceeded as refusal:
                    self._refusal = refusal
        self._reader = route.reader(asked, provider)
        self._families = SCOPE.get().families
        self._pid = os.getpid()
        self._status: int | None = None
        self._framing: framing.Body | None = None
        self._at_end = self._finished = False
        self.new_body: bytes | None = None  # To be sent in place of the request's own.
        if (
            options.stream_usage
            and route.operation in ("chat", "completions")
            and route.reader is not Unread
            and asked.stream is True
            and dig(asked.stream_options, "include_usage") is not True
            and provider not in _ALWAYS_SEND_USAGE
            and "x-amz-date" not in request.headers  # The body is signed.
            and request.body
        ):
            self.new_body = _asking_for_usage(request.body, asked.stream_options)
        # If so after `begin`, `relay` gives other bytes than it takes, to which no ENCODING_HEADERS apply.
        self.hides_usage = self.new_body is not None
        if route.operation != "speech":
            asked.input = Asked().input  # It refers to the whole request body, which can now be freed.
        asked.prompt = None

    def send(self, send: Callable[[], Response]) -> Response:
        """Calls `send` once the row is on disk. Otherwise raises ReservationError, such as BudgetExceeded."""
        try:
            if call := self._to_reserve():
                self.core.reserve(call)
        except ReservationError as refusal:
            raise for_sdks(refusal) from None
        _SENDING.set(sending := [self._route])
        try:
            return send()
        except BaseException as error:
            self.core.writer.wait(self._failed(error))
            raise
        finally:
            sending.clear()  # Unlike a reset, this also reaches the tasks that were started meanwhile.

    async def asend(self, send: Callable[[], Awaitable[Response]]) -> Response:
        try:
            if call := self._to_reserve():
                await self.core.areserve(call)
        except ReservationError as refusal:
            raise for_sdks(refusal) from None
        _SENDING.set(sending := [self._route])
        try:
            return await send()
        except GeneratorExit as error:  # The task is being destroyed, and may not await again.
            self._failed(error)
            raise
        except BaseException as error:
            await self.core.writer.await_(self._failed(error))
            raise
        finally:
            sending.clear()

    def _to_reserve(self) -> Call | None:
        if self._refusal:
            raise self._refusal
        return self.call

    def _failed(self, error: BaseException) -> Write | None:
        return self.core.fail(self.call, error) if self.call else None

    def begin(self, status: int, content_type: str, decoder: Decoder | None = None) -> bool:
        """Returns whether the response's body is to be passed through `relay`."""
        self._status, self._decoder = http_status(status), decoder
        if status >= 300:
            self._reader.outcome = "failed"
            return False
        if not isinstance(self._reader, Unread):
            self._framing = framing.framing_for(content_type.lower(), self._reader.asked.stream is True)
        self.hides_usage &= isinstance(self._framing, framing.ServerSentEvents)
        return True

    def relay(self, chunk: bytes | None) -> bytes:
        """Takes the next bytes, or None at the end, and returns those for the caller."""
        self._at_end = chunk is None
        if self._framing is None:
            return chunk or b""
        if self.hides_usage:
            return b"".join(
                _NULL_USAGE.sub(b"", raw, 1)
                for raw, data in self._frames(self._framing, chunk)
                if not self._reader.feed(data)
            )
        try:
            for _, data in self._frames(self._framing, chunk):
                self._reader.feed(data)
            if len(self._framing.held) > framing.MAX_BYTES:
                raise OverflowError
        except Exception as error:
            log.warning("A response's usage could not be read (%s)", type(error).__name__)
            self._framing = None
        return chunk or b""

    def _frames(self, frames: framing.Body, chunk: bytes | None) -> Iterable[framing.Frame]:
        plain: bytes | Iterable[bytes] = chunk or b""
        if self._decoder:
            plain = self._decoder.flush() if chunk is None else self._decoder.decode(chunk)
        for data in [plain] if isinstance(plain, bytes) else plain:
            yield from frames.push(data)
        if chunk is None:
            yield from frames.end()

    def finish(self) -> Write | None:
        """Queues the ending, the first time. It never waits, so the garbage collector may call it."""
        if self._finished or os.getpid() != self._pid:
            return None
        self._finished = True
        try:
            return self._finish_call() if self.call else self._finish_poll()
        except Exception as error:
            log.warning("A call stays pending, as its usage could not be read (%s)", type(error).__name__)
            return None

    def _metrics(self) -> list[Entry]:
        if (self._status or 0) >= 300:
            return []
        reader = self._reader
        metrics = reader.metrics()
        # Bedrock's rates depend on the id that was asked for, and its reply names only the model.
        if profile := _BEDROCK_PROFILE.search(str(reader.asked.model)):
            metrics = [
                {**each, "model": profile[1]} if reader.model and each["model"] == reader.model else each
                for each in metrics
            ]
        return clean(metrics, self.core.labels)

    def _in_region(self, metrics: list[Entry]) -> list[Entry] | None:
        for entry in metrics if self._route.region else ():
            if not entry.keys().isdisjoint(TOKEN_COUNTERS):
                entry["tier"] = tier_of(split_tier(entry.get("tier", ""))[0], self._route.region)
        return metrics or None

    def _finish_call(self) -> Write:
        call, reader = self.call, self._reader
        assert call
        metrics = self._metrics()
        names = (call.model, *(entry.get("model") for entry in metrics))
        for family in self._families:
            family.append(Child(metrics, tuple(filter(None, names))))
        is_job = isinstance(reader, Batch | Video) or reader.asked.background or reader.asked.deferred
        if is_job and isinstance(reader.job, str) and not reader.outcome:
            planned = clean(reader.planned(), self.core.labels)
            ending = Ending(call, "pending", None, self._status, None, job_key(reader.job), planned or None)
            return self.core.writer.submit(ending)
        state: State = reader.outcome or "partial"
        if not reader.outcome and self._at_end:
            state = (
                "unknown" if is_job else reader.outcome_at_end(bool(self._framing and self._framing.streamed))
            )
        if state == "succeeded" and not is_job and all(map(_USAGE.isdisjoint, metrics)):
            self._warn_once(call)
        if state == "succeeded" and self._turn and self.core.caps:
            self.core.caps.conversations.remember(self._turn, metrics)
        return self.core.writer.submit(Ending(call, state, now_us(), self._status, self._in_region(metrics)))

    def _warn_once(self, call: Call) -> None:
        warned = _warned.setdefault(self.core, set())
        if (kind := (call.provider, call.operation)) not in warned:
            warned.add(kind)
            log.warning(
                "No usage could be read from a model call (provider %s, operation %s). "
                "Such calls are recorded without it, and are unpriced.",
                call.provider or "unknown",
                call.operation,
            )

    def _finish_poll(self) -> Write | None:
        reader, labels = self._reader, self.core.labels
        job, state = self._route.job or reader.job, reader.outcome
        if self._status != 200 or not state or not isinstance(job, str):
            return None
        given, key, finished = next(iter(self._metrics()), {}), job_key(job), now_us()

        def settle(database: Database) -> Ending | None:
            if not (found := find_job(database, key)) or found[1] != "pending":
                return None
            call, _, planned = found
            metrics = clean(settled(next(iter(planned), {}), given, reader), labels)
            return Ending(call, state, finished, 200, self._in_region(metrics), key)

        return self.core.writer.submit(settle)
