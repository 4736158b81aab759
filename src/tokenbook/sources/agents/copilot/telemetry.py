"""OpenTelemetry files, in which up to four kinds of record describe the same requests."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct, field

from tokenbook.sources.agents.copilot.tally import Request
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.log import Log
from tokenbook.sources.times import from_seconds, in_utc
from tokenbook.usage.records import Count, identity

# The best first. The last two are sums of requests.
_KINDS = {
    "chat": 0,
    "gen_ai.client.inference.operation.details": 1,
    "copilot_chat.agent.turn": 2,
    "invoke_agent": 3,
}
_FIRST_SUM = 2
_USAGE = "gen_ai.usage."

_Stamp = tuple[float, float] | float | str | None


class _Attributes(Struct, gc=False):
    operation: str = field(default="", name="gen_ai.operation.name")
    event: str = field(default="", name="event.name")
    conversation: str = field(default="", name="gen_ai.conversation.id")
    chat_session: str = field(default="", name="copilot_chat.session_id")
    session: str = field(default="", name="session.id")
    asked_model: str = field(default="", name="gen_ai.request.model")
    model: str = field(default="", name="gen_ai.response.model")
    response: str = field(default="", name="gen_ai.response.id")
    input: Count = field(default=0, name=f"{_USAGE}input_tokens")
    output: Count = field(default=0, name=f"{_USAGE}output_tokens")
    read: Count = field(default=0, name=f"{_USAGE}cache_read.input_tokens")
    read_: Count = field(default=0, name=f"{_USAGE}cache_read_input_tokens")
    created: Count = field(default=0, name=f"{_USAGE}cache_creation.input_tokens")
    created_: Count = field(default=0, name=f"{_USAGE}cache_creation_input_tokens")
    written: Count = field(default=0, name=f"{_USAGE}cache_write.input_tokens")
    written_: Count = field(default=0, name=f"{_USAGE}cache_write_input_tokens")
    reasoning: Count = field(default=0, name=f"{_USAGE}reasoning.output_tokens")
    reasoning_: Count = field(default=0, name=f"{_USAGE}reasoning_output_tokens")
    thinking: Count = field(default=0, name=f"{_USAGE}reasoning_tokens")


class _Ids(Struct, gc=False):
    traceId: str | None = None
    spanId: str | None = None


class _Line(_Ids):
    spanContext: _Ids | None = None
    startTime: _Stamp = None
    endTime: _Stamp = None
    hrTime: _Stamp = None
    timestamp: _Stamp = None
    timeUnixNano: _Stamp = None
    attributes: _Attributes | None = None


class Span(Struct, array_like=True, gc=False):
    """Or a log record."""

    key: int
    kind: int
    trace: str
    session: str
    request: Request

    @property
    def is_sum(self) -> bool:
        return self.kind >= _FIRST_SUM


class _State(Struct):
    spans: list[Span] = []


def spans_in(log: Log) -> list[Span]:
    """All of them, although only new lines are read."""
    lines, state = log.follow(_Line, _State)
    for line in lines:
        if (a := line.attributes) is None or (kind := _KINDS.get(a.event or a.operation)) is None:
            continue
        read, written = a.read or a.read_, a.created or a.created_ or a.written or a.written_
        if not (a.input or a.output or read or written):
            continue
        at = _time(line.startTime or line.hrTime or line.timestamp or line.timeUnixNano or line.endTime)
        if at is None:
            log.reject(NO_TIME)
            continue
        ids = line if line.traceId else line.spanContext or line
        amounts = a.input, read, written, a.output, a.reasoning or a.reasoning_ or a.thinking, 0
        # A log record has the id of the span around it, and VS Code uses a response id for a whole turn.
        own = () if ids.spanId and not a.event else (at, a.response, a.input, a.output)
        key = identity("copilot span", kind, ids.traceId, ids.spanId, *own)
        request = Request(at, a.model or a.asked_model, amounts, a.response)
        state.spans.append(
            Span(key, kind, ids.traceId or "", a.conversation or a.chat_session or a.session, request)
        )
    return state.spans


def ranked(spans: Iterable[Span]) -> Iterator[tuple[str, Span, bool]]:
    """Each once, with its session, and whether no better kind of record describes the same requests."""
    distinct = {span.key: span for span in spans}.values()
    best: dict[str, int] = {}
    sessions: dict[str, str] = {}
    for span in sorted(distinct, key=lambda span: -span.kind):
        best[span.trace] = best[span.request.id] = span.kind
        if span.session:
            sessions[span.trace] = span.session
    best[""], sessions[""] = len(_KINDS), ""
    for span in distinct:
        session = span.session or sessions.get(span.trace) or span.trace
        yield session, span, span.kind <= min(best[span.trace], best[span.request.id])


def _time(stamp: _Stamp) -> datetime | None:
    try:
        if isinstance(stamp, tuple):
            return from_seconds(stamp[0] + stamp[1] / 1e9)
        if isinstance(stamp, str) and not stamp.isdecimal():
            return in_utc(datetime.fromisoformat(stamp))
        number = float(stamp or "")
        while 1e11 < number < 1e20:  # Milliseconds, microseconds or nanoseconds.
            number /= 1000
        return from_seconds(number)
    except (ValueError, OverflowError, OSError):
        return None
