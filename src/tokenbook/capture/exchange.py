"""One request of an instrumented client: every decision, for sync and async transports alike.

Requests and responses are httpx's or httpx2's, which are alike but unrelated.
"""

import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from tokenbook.capture.core import Core, now_us
from tokenbook.capture.failures import http_status
from tokenbook.capture.lineage import SCOPE, Child
from tokenbook.capture.metrics import clean
from tokenbook.capture.providers import framing
from tokenbook.capture.providers.jobs import Batch, Video, settled
from tokenbook.capture.providers.reader import Asked, dig
from tokenbook.capture.providers.routes import Route
from tokenbook.capture.reading import find_job, job_key
from tokenbook.capture.rows import Ending, Entry, State
from tokenbook.capture.stores.database import Database
from tokenbook.capture.writer import Write

log = logging.getLogger("tokenbook")

_read_request = msgspec.json.Decoder(Asked).decode
_NULL_USAGE = re.compile(rb',\s?"usage":\s?null|"usage":\s?null,\s?')
_ALWAYS_SEND_USAGE = ("openrouter", "mistral", "perplexity")
_ENCODING_HEADERS = ("content-encoding", "content-length")


class Options(NamedTuple):
    core: Core
    provider: str | None
    stream_usage: bool


def _asked(request: Any) -> Asked:
    with suppress(ValueError, RuntimeError, RecursionError):  # RuntimeError: the body is a stream.
        return _read_request(request.content)
    form = {field.name: getattr(field, "value", None) for field in getattr(request.stream, "fields", ())}
    return Asked(
        form.get("model"), form.get("stream") == "true", size=form.get("size"), seconds=form.get("seconds")
    )


class Exchange:
    def __init__(self, options: Options, http: ModuleType, route: Route, request: Any) -> None:
        self.core, self._http, self._route = options.core, http, route
        if isinstance(request.stream, http.ByteStream):
            request.read()  # The request that follows a redirect has its bytes in hand, but unread.
        asked = _asked(request) if route.operation else Asked()
        asked.model = asked.model or route.model
        provider = options.provider or route.provider
        self.call = None  # A poll has none of its own.
        if route.operation:
            self.call = self.core.new_call("call", provider, asked.model, route.operation)
        self._reader = route.reader(asked, provider)
        self._families = SCOPE.get().families
        self._pid = os.getpid()
        self._status: int | None = None
        self._framing: framing.Body | None = None
        self._at_end = self._finished = False
        self._hides_usage = (
            options.stream_usage
            and route.operation in ("chat", "completions")
            and asked.stream is True
            and dig(asked.stream_options, "include_usage") is not True
            and provider not in _ALWAYS_SEND_USAGE
            and "x-amz-date" not in request.headers  # The body is signed.
            and hasattr(request, "_content")
        )
        self.request = self._asking_for_usage(request) if self._hides_usage else request
        if route.operation != "speech":
            asked.input = Asked().input  # It refers to the whole request body, which can now be freed.

    def _asking_for_usage(self, request: Any) -> Any:
        """A copy, because an SDK may send the original again."""
        given = self._reader.asked.stream_options
        body: dict[str, object] = dict(msgspec.json.decode(request.content, type=dict[str, msgspec.Raw]))
        body["stream_options"] = {**(given if isinstance(given, dict) else {}), "include_usage": True}
        headers = [pair for pair in request.headers.raw if pair[0].lower() != b"content-length"]
        content = msgspec.json.encode(body)
        return self._http.Request(
            request.method, request.url, headers=headers, content=content, extensions=request.extensions
        )

    def failed(self, error: BaseException) -> Write | None:
        return self.core.fail(self.call, error) if self.call else None

    def begin(self, response: Any) -> Any:
        """Returns the response whose stream is to be passed through `relay`, or None if there is no need."""
        self._status = http_status(response.status_code)
        if response.status_code >= 300:
            self._reader.outcome = "failed"
            return None
        if response.is_closed:  # A mock's, or a cache's: already read and decoded.
            headers = [pair for pair in response.headers.multi_items() if pair[0] not in _ENCODING_HEADERS]
            stream = self._http.ByteStream(response.content)
            response = self._http.Response(
                response.status_code, headers=headers, stream=stream, extensions=response.extensions
            )
        content_type = response.headers.get("content-type", "").lower()
        self._framing = framing.framing_for(content_type, self._reader.asked.stream is True)
        self._hides_usage &= isinstance(self._framing, framing.ServerSentEvents)
        self._decoder = None
        if encoding := response.headers.get("content-encoding"):
            # The client's own decoder knows exactly the encodings that the client offers.
            twin = self._http.Response(200, headers={"content-encoding": encoding}, stream=response.stream)
            self._decoder = twin._get_content_decoder()
        if self._hides_usage:
            for name in _ENCODING_HEADERS:
                response.headers.pop(name, None)
        return response

    def relay(self, chunk: bytes | None) -> bytes:
        """Takes the next bytes, or None at the end, and returns those for the caller."""
        self._at_end = chunk is None
        if self._framing is None:
            return chunk or b""
        if self._hides_usage:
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
        return clean(self._reader.metrics(), self.core.labels) if (self._status or 0) < 300 else []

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
        return self.core.writer.submit(Ending(call, state, now_us(), self._status, metrics or None))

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
            return Ending(call, state, finished, 200, metrics or None, key)

        return self.core.writer.submit(settle)
