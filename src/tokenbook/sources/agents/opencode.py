"""OpenCode, and its fork Kilo CLI, keep a row for each message, and revise it while the reply streams.

There are three generations, often side by side and with the same messages: a file for each message, the
tables `message` and `part`, and the table `session_message`.
"""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, field, structs

from tokenbook.sources.document import ignore, load
from tokenbook.sources.ids import origin_of
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.remainder import aside
from tokenbook.sources.sqlite import Database, Memory, Row, parse, snapshot
from tokenbook.sources.times import Milliseconds, from_either_unit, from_milliseconds
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE
from tokenbook.usage.records import (
    Count,
    Dollars,
    Message,
    Origin,
    Record,
    Sighting,
    ToolCall,
    ToolResult,
    identity,
    withdrawal,
)

_TABLES = {"message": "time_updated", "part": "", "session_message": ""}
_FAILED = {"completed": False, "error": True}


class _Times(Struct, gc=False):
    created: Milliseconds | None = None
    completed: Milliseconds | None = None
    start: Milliseconds | None = None  # Of a tool call in the `part` table, as is `end`.
    end: Milliseconds | None = None


class _Cache(Struct, frozen=True, gc=False):
    read: Count | None = 0
    write: Count | None = 0


class _Tokens(Struct, gc=False):
    total: Count | None = None
    input: Count | None = 0
    output: Count | None = 0
    reasoning: Count | None = 0
    cache: _Cache = _Cache()


_NO_TOKENS = _Tokens()


class _AnyTokens(Struct, gc=False):
    tokens: dict[str, Any]


class _Path(Struct, gc=False):
    cwd: str = ""
    root: str = ""


class _Model(Struct, gc=False):
    id: str = ""
    providerID: str = ""


class _ToolState(Struct, gc=False):
    status: str = ""
    time: _Times | None = None


class _Native(Struct, gc=False):
    sessionID: str | None = None


class _Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    synthetic: bool | None = False
    callID: str = ""
    tool: str = ""
    state: _ToolState | None = None
    cost: Dollars | None = None
    id: str = ""  # In `session_message`, as are the rest.
    name: str = ""
    time: _Times | None = None
    native: _Native | None = None


class _Header(Struct, gc=False):
    role: str = ""
    time: _Times | None = None
    modelID: str | None = None
    providerID: str | None = None
    mode: str | None = None
    path: _Path | None = None
    cost: Dollars | None = None
    tokens: _Tokens | None = None
    id: str = ""  # In a file, as is `sessionID`.
    sessionID: str = ""
    model: _Model | str | None = None  # In `session_message`.


class _Message(_Header):
    text: str = ""
    content: list[_Part] | None = None


class _SessionRow(Row):
    id: str
    parent_id: str = ""
    directory: str = ""
    time_created: float = 0
    time_updated: float = 0


class _MessageRow(Row):
    id: str
    time_created: Milliseconds = 0
    type: str = ""
    data: bytes = b""


class _PartRow(Row):
    message_id: str
    data: bytes = b""


class _Memory(Memory):
    # By session: a revision, then for each reply a key made from its id, and the key that it counts under.
    keys: dict[str, bytes] = field(default_factory=dict)


def read(log: Log) -> Iterator[Record]:
    return _read(log, "opencode")


def read_kilo(log: Log) -> Iterator[Record]:
    return _read(log, "kilo")


def _read(log: Log, agent: str) -> Iterator[Record]:
    memory = log.memory(_Memory)
    if os.path.isdir(log.path):
        messages = list(_from_files(log))
        name = next((message.sessionID for message in messages), "") or os.path.basename(log.path)
        yield from _Session(agent, name, Origin(name), None, memory, log).records(messages)
        return
    with snapshot(log) as db:
        sessions = {row.id: row for table in ("session", "session_v2") for row in db.rows(_SessionRow, table)}
        parents = {id: row.parent_id for id, row in sessions.items()}
        about = {id: (row, origin_of(id, row.directory, parents)) for id, row in sessions.items()}
        for id in db.changed_sessions(_TABLES, about, memory):
            row, origin = about.get(id) or (_SessionRow(id), Origin(id))
            session = _Session(agent, id, origin, row.time_created, memory, log)
            yield from session.records(_from_tables(db, log, agent))


def _from_files(log: Log) -> Iterator[_Message]:
    for name in sorted(os.listdir(log.path)):
        if name.endswith(".json") and (message := load(log, _Message, f"{log.path}{os.sep}{name}")):
            message.id = message.id or name.removesuffix(".json")
            yield message


def _from_tables(db: Database, log: Log, agent: str) -> Iterator[_Message]:
    unneeded = b'{"type":"step-start' if agent == "kilo" else b'{"type":"step-', b'{"type":"reasoning"'
    parts: defaultdict[str, list[_Part]] = defaultdict(list)
    for piece in db.rows_of_session(_PartRow, "part"):
        if not piece.data.startswith(unneeded) and (part := parse(piece.data, _Part, ignore)):
            parts[piece.message_id].append(part)
    for table, where in (("message", "1"), ("session_message", "type IN ('user', 'assistant')")):
        for row in db.rows_of_session(_MessageRow, table, where):
            if message := parse(row.data, _Message, ignore) or _without_content(row.data, log):
                message.id, message.role = row.id, row.type or message.role
                message.content = message.content or parts.get(row.id)
                if message.time is None or message.time.created is None:
                    message.time = _Times(row.time_created, row.time_created)
                if message.tokens == _NO_TOKENS and _has_other_counters(row.data):
                    log.reject(NO_KNOWN_COUNTER)
                yield message


def _has_other_counters(data: bytes) -> bool:
    loose = parse(data, _AnyTokens, ignore)
    return loose is not None and any(isinstance(n, int | float) and n > 0 for n in loose.tokens.values())


def _without_content(data: bytes, log: Log) -> _Message | None:
    """Content of an unknown shape must not cost the usage."""
    header = parse(data, _Header, log.reject)
    return None if header is None else _Message(*structs.astuple(header))


class _Session:
    def __init__(
        self, agent: str, id: str, origin: Origin, began: float | None, memory: _Memory, log: Log
    ) -> None:
        self._agent, self._id, self._origin, self._began = agent, id, origin, began or 0
        self._gives_way = began is None  # A file knows less of its session than a database does.
        self._memory, self._log = memory, log
        self._revision, *keys = array("q", memory.keys.get(id, bytes(8)))
        self._earlier = dict(zip(keys[::2], keys[1::2], strict=True))
        self._keys = array("q")

    def records(self, messages: Iterable[_Message]) -> list[Record]:
        records: list[Record] = []
        origin, path = self._origin, None
        for message in messages:
            if message.time is None or not (created := message.time.created):
                if message.tokens:
                    self._log.reject(NO_TIME)
                continue
            at = from_either_unit(created)
            if message.path is not None and message.path != path:
                path = message.path
                # Outside a repository the root is that of the file system.
                directory = path.root if len(path.root) > 1 else self._origin.directory or path.cwd
                origin = Origin(origin.session, directory, subagent=origin.subagent)
            model, provider = message.modelID, message.providerID
            if isinstance(message.model, _Model):
                model, provider = model or message.model.id, provider or message.model.providerID
            model = (model or UNKNOWN_MODEL) if message.role == "assistant" else ""

            length = len(message.text)
            for part in message.content or ():
                if part.type == "text":
                    length += 0 if part.synthetic else len(part.text)
                elif part.type == "tool":
                    call, state = f"{part.callID or part.id} {created}", part.state or _ToolState()
                    times = state.time or part.time or _Times()
                    began, ended = times.start or times.created, times.end or times.completed
                    called = from_milliseconds(began) if began else at
                    records.append(ToolCall(call, called, origin, part.tool or part.name, model))
                    if state.status in _FAILED:
                        answered = from_milliseconds(ended) if ended else called
                        records.append(ToolResult(call, answered, _FAILED[state.status]))
            if length and (model or (message.role == "user" and not origin.subagent)):
                name = f"{created} {message.role}"  # A fork gives its copies new ids.
                records.append(Message(name, at, origin, message.role, length, model))

            if model and message.tokens and not _is_claude_codes(message, provider):
                sighting = Sighting(0, at, origin, model, provider=provider or provider_of(model))
                if message.mode == "compaction":
                    sighting.origin = aside(origin)
                self._count(sighting, message, message.tokens, message.time, records)
        if self._keys:
            self._memory.keys[self._id] = (array("q", [self._revision]) + self._keys).tobytes()
        return records

    def _count(
        self, s: Sighting, message: _Message, tokens: _Tokens, time: _Times, out: list[Record]
    ) -> None:
        s.input = tokens.input or 0
        s.cache_read, s.cache_write = tokens.cache.read or 0, tokens.cache.write or 0
        s.output = output = tokens.output or 0
        s.reasoning = tokens.reasoning or 0
        if not ((total := s.total) or s.reasoning):
            if tokens.total:
                self._log.reject(NO_KNOWN_COUNTER)
            return
        if total != tokens.total:  # Older builds kept the provider's figure, which may hold the reasoning.
            s.output += s.reasoning
        cost = _without_subagents(message) if self._agent == "kilo" else message.cost
        if cost:  # Zero stands for a subscription, or for no known price.
            s.cost, s.logged = from_dollars(cost), AGENT_ESTIMATE
        is_forked = (time.created or 0) < self._began
        s.copy = is_forked or self._gives_way
        s.key = own = identity(self._agent, message.id)
        # Counters name a request only once they are final. Until then its id does.
        if time.completed is None:
            if not is_forked:
                out.append(s)
            return
        counters = s.input, s.cache_read, s.cache_write, output, s.reasoning
        s.key = identity(self._agent, time.created, s.model, s.provider, *counters)
        if (earlier := self._earlier.get(own, s.key)) != s.key:
            self._revision += 2
            out.append(Sighting(earlier, s.at, s.origin, "", revision=self._revision))
        s.revision = self._revision + (tokens.total is not None)  # A migrated copy may have lost `total`.
        self._keys.extend((own, s.key))
        out += withdrawal(own, s.at), s


def _without_subagents(message: _Message) -> float | None:
    """Kilo adds a subagent's cost to that of the reply which started it, but not to that reply's steps."""
    parts = message.content or ()
    for part in parts:
        if (part.tool or part.name) == "task":
            return sum(step.cost or 0 for step in parts if step.type == "step-finish")
    return message.cost


def _is_claude_codes(message: _Message, provider: str | None) -> bool:
    """This provider runs Claude Code, whose own transcript is the record."""
    return provider == "claude-agent" and any(p.native and p.native.sessionID for p in message.content or ())
