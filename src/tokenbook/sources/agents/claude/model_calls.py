"""Calls beside the conversation, such as compactions: one line when sent, and one when answered."""

from collections.abc import Iterator

from msgspec import Struct

from tokenbook.sources.agents.claude.lines import Line, origin_of, sighting_of
from tokenbook.sources.anthropic_usage import Refusal, Usage, charges
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.sources.remainder import aside
from tokenbook.usage.records import Sighting, identity


class _Sent(Struct, gc=False):
    model: str | None = None


class _Came(Struct, gc=False):
    requestId: str | None = None
    stop_reason: str | None = None
    stop_details: Refusal | None = None
    usage: Usage | None = None


class _Call(Struct, gc=False):
    sent: _Sent | None = None
    came: _Came | None = None


class _Row(Line, gc=False):
    parentUuid: str | None = None
    attachment: _Call | None = None


class _State(Struct):
    models: dict[str, str] = {}  # By each line of a call. Calls can overlap.


def read(log: Log) -> Iterator[Sighting]:
    rows, state = log.follow(_Row, _State, kinds=("attachment",))
    for row in rows:
        call = row.attachment or _Call()
        model = call.sent.model if call.sent else state.models.get(row.parentUuid or "")
        if model and row.uuid:
            state.models[row.uuid] = model
        if (came := call.came) is None or came.usage is None:
            continue
        if row.timestamp is None:
            log.reject(NO_TIME)
            continue
        origin, id = aside(origin_of(row, log.path)), came.requestId or ""
        refusal = (came.stop_details or Refusal()) if came.stop_reason == "refusal" else None
        for step, billed, usage in charges(came.usage, model, refusal):
            key = identity("claude call", row.uuid or row.timestamp, step)
            yield sighting_of(key, row.timestamp, origin, billed or UNKNOWN_MODEL, usage, id)
