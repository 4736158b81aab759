"""Zed's own agent keeps a thread in one row: a compressed document, with a running total."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field, structs

from tokenbook.sources.document import MAX_DOCUMENT, TOO_LARGE, ignore, usage_in
from tokenbook.sources.ids import call_name, origin_of
from tokenbook.sources.jsonl import DAMAGED_ARCHIVE
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.sqlite import Memory, Row, changed_parts, parse, snapshot
from tokenbook.sources.times import in_utc
from tokenbook.usage.records import Count, Origin, Record, Sighting, ToolCall, ToolResult, identity
from tokenbook.usage.zstd import zstd

FLOOR = "threads whose usage is only a floor, because Zed kept no total for them before June 2026"

_PROVIDERS = {"zed.dev": "", "copilot_chat": "github-copilot"}  # Zed's own service has the makers' models.


class _Row(Row):
    rowid: int
    id: str
    updated_at: datetime
    created_at: datetime | None = None
    parent_id: str = ""
    folder_paths: str = ""
    size: int = 0


class _Data(Row):
    data_type: str = ""
    data: bytes = b""


class _Usage(Struct, gc=False):
    input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0


class _Model(Struct, gc=False):
    provider: str = ""
    model: str = ""


class _Thread(Struct, gc=False):
    model: _Model | None = None
    cumulative_token_usage: Raw = Raw()
    # The last request of each turn. The list of the older layout repeats itself, and its total is right.
    request_token_usage: dict[str, _Usage] | list[Any] | None = None
    messages: list[Raw] = []


class _Call(Struct, gc=False):
    id: str = ""
    name: str = ""


class _Block(Struct, gc=False):
    call: _Call | None = field(default=None, name="ToolUse")


class _Result(Struct, gc=False):
    is_error: bool = False


class _Reply(Struct, gc=False):
    content: list[_Block] = []
    tool_results: dict[str, _Result] = {}


class _Message(Struct, gc=False):
    reply: _Reply | None = field(default=None, name="Agent")


class _Memory(Memory):
    floors: set[str] = field(default_factory=set)


def read(log: Log) -> Iterator[Record]:
    memory = log.memory(_Memory)
    with snapshot(log) as db:
        rows = db.rows(_Row, "threads", rowid="rowid", size="length(data)")
        threads = {f"/{row.id}": row for row in rows}
        parents = {row.id: row.parent_id for row in threads.values()}
        origins = {
            part: origin_of(row.id, row.folder_paths.partition("\n")[0], parents)
            for part, row in threads.items()
        }
        stamps = {p: f"{r.updated_at} {r.created_at} {r.size} {origins[p]}" for p, r in threads.items()}
        for part in changed_parts(log, stamps, memory):
            memory.floors.discard(part)
            for data in db.rows(_Data, "threads", "rowid = ?", str(threads[part].rowid)):
                if thread := _unpacked(log, data):
                    sighting, is_floor = _sighting(log, threads[part], thread, origins[part])
                    memory.floors |= {part} if is_floor else set()
                    yield sighting
                    yield from _tool_calls(thread, sighting, threads[part].id)
    memory.floors.intersection_update(threads)
    for _ in memory.floors:
        log.lack(FLOOR)


def _unpacked(log: Log, row: _Data) -> _Thread | None:
    try:
        is_packed = row.data_type == "zstd"
        data = zstd.ZstdDecompressor().decompress(row.data, MAX_DOCUMENT + 1) if is_packed else row.data
    except zstd.ZstdError:
        data = b""
    if not 0 < len(data) <= MAX_DOCUMENT:
        log.reject(TOO_LARGE if data else DAMAGED_ARCHIVE)
        return None
    return parse(data, _Thread, log.reject)


def _sighting(log: Log, row: _Row, thread: _Thread, origin: Origin) -> tuple[Sighting, bool]:
    """And whether it is only a floor."""
    total = list(structs.astuple(usage_in(thread.cumulative_token_usage, _Usage, log.reject) or _Usage()))
    turns = thread.request_token_usage.values() if isinstance(thread.request_token_usage, dict) else ()
    sums = map(sum, zip(*map(structs.astuple, (_Usage(), *turns)), strict=True))
    fresh, read, written, output = counters = list(map(max, total, sums))
    used = thread.model or _Model()
    sighting = Sighting(
        identity("zed", row.id),
        in_utc(row.created_at or row.updated_at),
        origin,
        used.model or UNKNOWN_MODEL,
        fresh,
        read,
        written,
        output,
        provider=_PROVIDERS.get(used.provider, used.provider) or provider_of(used.model),
        single=False,
    )
    return sighting, counters != total


def _tool_calls(thread: _Thread, whole: Sighting, id: str) -> Iterator[Record]:
    """Messages have no times, so calls are dated as the thread is."""
    for number, logged in enumerate(thread.messages):
        if (message := parse(bytes(logged), _Message, ignore)) and (reply := message.reply):
            for call in filter(None, (block.call for block in reply.content)):
                name = call_name(call.id, f"{id} {number}")
                yield ToolCall(name, whole.at, whole.origin, call.name, whole.model)
                if result := reply.tool_results.get(call.id):
                    yield ToolResult(name, whole.at, result.is_error)
