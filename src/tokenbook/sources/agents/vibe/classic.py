"""The layout up to 2.24: `meta.json` with the totals, beside the conversation."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from tokenbook.sources.agents.vibe.meta import Meta, total
from tokenbook.sources.document import Reject, hint, ignore, load, usage_in
from tokenbook.sources.ids import call_name
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.locations.layouts import above
from tokenbook.sources.locations.vibe import forerunners, starter
from tokenbook.sources.log import Log
from tokenbook.sources.remainder import remainder
from tokenbook.usage.records import Count, Origin, Record, Sighting, ToolCall, identity

_LINEAGE = slice(-12, None)  # The part of its id that a session hands on with its totals.


class _Stats(Struct, gc=False):
    steps: int = 0
    session_prompt_tokens: Count | None = None
    session_cached_tokens: Count = 0
    session_completion_tokens: Count = 0


class _Function(Struct, gc=False):
    name: str | None = None


class _Call(Struct, gc=False):
    id: str | None = None
    function: _Function = field(default_factory=_Function)


class _Message(Struct, gc=False):
    message_id: str | None = None
    tool_calls: list[_Call] | None = None


def read(log: Log) -> Iterator[Record]:
    if (meta := load(log, Meta)) is None or (whole := _total(meta, log.reject)) is None:
        return
    for path in starter(log.path):
        parent = (hint(path, Meta) or Meta()).session_id or meta.parent_session_id or whole.origin.session
        whole.origin = replace(whole.origin, session=parent, subagent=whole.origin.session)
    carried = _carried(log.path, meta, whole)
    # As a remainder, it outranks a later reading for which the earlier session is gone.
    yield replace(remainder(whole, carried), origin=whole.origin, revision=len(carried))
    with suppress(OSError):  # Messages have no times, so calls are dated as the session is.
        for line, message in enumerate(Log(above(log.path) + "messages.jsonl").rows(_Message)):
            for number, call in enumerate(message.tool_calls or ()):
                name = call_name(call.id or str(number), message.message_id or f"{meta.session_id} {line}")
                yield ToolCall(name, whole.at, whole.origin, call.function.name or "", whole.model)


def _total(meta: Meta, reject: Reject) -> Sighting | None:
    if not meta.session_id or (stats := usage_in(meta.stats, _Stats, reject)) is None:
        return None
    if stats.session_prompt_tokens is None or meta.start_time is None:
        reject(NO_KNOWN_COUNTER if meta.start_time else NO_TIME)
        return None
    origin = Origin(meta.session_id, meta.directory, meta.git_branch or "")
    counters = stats.session_prompt_tokens, stats.session_cached_tokens, stats.session_completion_tokens
    return total(identity("vibe", meta.session_id), meta.start_time, origin, meta.config, *counters)


def _carried(path: str, meta: Meta, whole: Sighting) -> list[Sighting]:
    """The totals that a compaction or a rewind began this session with."""
    if (meta.session_id or "")[_LINEAGE] == (meta.parent_session_id or "")[_LINEAGE]:
        for earlier in filter(None, (hint(file, Meta) for file in forerunners(path))):
            if earlier.session_id == meta.parent_session_id and (before := _total(earlier, ignore)):
                return [before] if before.total <= whole.total else []  # Else it began from zero.
    return []
