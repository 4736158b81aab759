"""ZCode keeps a row for each request, and one for each tool call."""

from collections.abc import Iterator

from tokenbook.sources.ids import origin_of
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.sqlite import Row, snapshot
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.records import Count, Origin, Record, Sighting, ToolCall, ToolResult, identity

_TABLES = {"model_usage": "input_tokens + output_tokens + length(status)", "tool_usage": ""}
_BUILT_IN = "builtin:"  # Any other provider is a UUID that stands for one the user added.


class _Session(Row):
    id: str
    directory: str = ""
    parent_id: str = ""


class _Request(Row):
    id: str | int
    started_at: Milliseconds
    model_id: str = ""
    provider_id: str = ""
    input_tokens: Count = 0  # Includes both cache counters.
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_tokens: Count = 0


class _Call(Row):
    id: str | int | None = None
    tool_name: str = ""
    status: str = ""
    started_at: Milliseconds = 0
    completed_at: Milliseconds = 0


def read(log: Log) -> Iterator[Record]:
    with snapshot(log) as db:
        sessions = list(db.rows(_Session, "session"))
        parents = {row.id: row.parent_id for row in sessions}
        origins = {row.id: origin_of(row.id, row.directory, parents) for row in sessions}
        for session in db.changed_sessions(_TABLES, origins):
            origin = origins.get(session) or Origin(session)
            for row in db.rows_of_session(_Request, "model_usage", "status = 'completed'"):
                model = row.model_id.lower() or UNKNOWN_MODEL
                is_built_in = row.provider_id.startswith(_BUILT_IN)
                read, written = row.cache_read_input_tokens, row.cache_creation_input_tokens
                yield Sighting(
                    identity("zcode", session, row.id),
                    from_milliseconds(row.started_at),
                    origin,
                    model,
                    max(0, row.input_tokens - read - written),
                    read,
                    written,
                    row.output_tokens,
                    row.reasoning_tokens,
                    provider=row.provider_id.removeprefix(_BUILT_IN) if is_built_in else provider_of(model),
                )
            for number, call in enumerate(db.rows_of_session(_Call, "tool_usage")):
                if call.started_at and call.tool_name:
                    name, at = f"{session} {call.id or number}", from_milliseconds(call.started_at)
                    yield ToolCall(name, at, origin, call.tool_name)
                    if call.status in ("completed", "error"):
                        ended = from_milliseconds(call.completed_at) if call.completed_at else at
                        yield ToolResult(name, ended, call.status == "error")
