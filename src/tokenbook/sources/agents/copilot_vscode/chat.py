"""A chat's file: the whole chat as one document, or a journal of changes to it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from math import inf
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, structs

from tokenbook.sources.agents.copilot.tally import PROVIDER, picodollars, plain
from tokenbook.sources.agents.copilot_vscode.requests import exported, starts
from tokenbook.sources.agents.copilot_vscode.workspace import directory_in
from tokenbook.sources.agents.files import all_rows
from tokenbook.sources.document import ignore, load
from tokenbook.sources.ids import call_name
from tokenbook.sources.jsonl import NO_TIME
from tokenbook.sources.locations.copilot_vscode import workspace_file
from tokenbook.sources.locations.layouts import names_in, session_in
from tokenbook.sources.log import Log
from tokenbook.sources.sqlite import parse
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.query import NO_COST, REPORTED
from tokenbook.usage.records import Count, Message, Origin, Record, Sighting, ToolCall, identity, withdrawal

FLOOR = (
    "input is only a floor unless VS Code's setting github.copilot.chat.agentDebugLog.fileLogging.enabled "
    "is on; turns without it"
)

_WHOLE, _SET, _PUSH = 0, 1, 2
_OTHER_AGENTS = ("copilotcli", "claude-code", "agent-host")  # They keep logs of their own.


class _Metadata(Struct, gc=False, rename="camel"):
    response_id: str | None = None
    session_id: str | None = None
    resolved_model: str | None = None
    prompt_tokens: Count | None = None
    output_tokens: Count | None = None


class _Result(Struct, gc=False):
    metadata: _Metadata | None = None


class _Total(Struct, gc=False, rename="camel"):
    input_tokens: Count = 0
    cached_tokens: Count = 0
    output_tokens: Count = 0


class _Prompt(Struct, gc=False):
    text: str = ""


class _Part(Struct, gc=False, rename="camel"):
    kind: str = ""  # The reply's text has none.
    value: Any = None
    tool_id: str = ""
    tool_call_id: str = ""


class _Turn(Struct, rename="camel"):
    request_id: str = ""
    timestamp: Milliseconds | None = None
    model_id: str | None = None
    message: _Prompt | str | None = None
    response: list[Raw] | None = None
    result: _Result | None = None
    prompt_tokens: Count | None = None  # Of the last request.
    completion_tokens: Count | None = None  # Of all of them.
    copilot_credits: Annotated[float, Meta(ge=0, le=10**8)] | None = None
    model_totals: list[_Total] | None = None


class _Chat(Struct, rename="camel"):
    session_id: str | None = None
    creation_date: Milliseconds | None = None
    requests: list[Raw] = []


class _Change(Struct, gc=False):
    kind: int
    k: list[str | int] = []
    v: Raw = Raw(b"null")
    i: Annotated[int, Meta(ge=0, le=2**31)] | None = None


_FIELDS = {field.encode_name: field for field in structs.fields(_Turn)}


def read(log: Log) -> Iterator[Record]:
    chat, turns = _replayed(log)
    session = chat.session_id or session_in(names_in(log.path, 1)[0].rpartition(".")[0])
    origin = Origin(session, directory_in(workspace_file(log.path)))
    requests, elsewhere = starts(log.path, session), exported().turns
    begins = sorted([*(turn.timestamp for turn in turns if turn.timestamp), inf])
    floors = set()
    for turn in turns:
        if (turn.model_id or "").startswith(_OTHER_AGENTS):
            continue
        about, began = (turn.result and turn.result.metadata) or _Metadata(), turn.timestamp
        sighting = _sighting(turn, about, began or chat.creation_date or 0, origin)
        if not (began or chat.creation_date):
            if sighting.total:
                log.reject(NO_TIME)
            continue
        if about.response_id and turn.request_id:  # While it ran, it had no other id.
            yield withdrawal(identity("copilot-vscode", turn.request_id), sighting.at)
        if not sighting.copy:
            yield from _activity(turn, sighting)
            ended = begins[bisect_right(begins, began)] if began else 0
            has_requests = began and bisect_left(requests, began) < bisect_left(requests, ended)
            if has_requests or about.response_id in elsewhere:
                yield withdrawal(sighting.key, sighting.at)
                continue
            if sighting.total and not turn.model_totals:
                floors.add(sighting.key)
        if sighting.total:
            yield sighting
    for _ in floors:
        log.lack(FLOOR)


def _replayed(log: Log) -> tuple[_Chat, list[_Turn]]:
    """With every turn that the chat ever had: one that an edited prompt removed was billed all the same."""
    chat, ever = _Chat(), list[_Turn]()

    def added(logged: list[Raw] | None) -> list[_Turn]:
        turns = [parse(bytes(turn), _Turn, log.reject) or _Turn() for turn in logged or ()]
        ever.extend(turns)
        return turns

    if not log.path.endswith(".jsonl"):
        added((chat := load(log, _Chat) or chat).requests)
        return chat, ever
    now: list[_Turn] = []
    for change in all_rows(log, log.path, _Change):
        match change.kind, change.k:
            case kind, _ if kind == _WHOLE:
                chat = parse(bytes(change.v), _Chat, log.reject) or chat
                now = added(chat.requests)
            case kind, ["requests"] if kind in (_SET, _PUSH):
                kept = now[: change.i] if kind == _PUSH else []
                now = kept + added(_items(change, log))
            case kind, ["requests", int(place), *field] if kind in (_SET, _PUSH) and 0 <= place < len(now):
                if field:
                    _change_turn(now[place], field, change, log)
                else:
                    (now[place],) = added([change.v])
    return chat, ever


def _items(change: _Change, log: Log) -> list[Raw]:
    shape: Any = list[Raw] | None
    return parse(bytes(change.v), shape, log.reject) or []


def _change_turn(turn: _Turn, path: list[str | int], change: _Change, log: Log) -> None:
    if len(path) > 1 or (field := _FIELDS.get(str(path[0]))) is None:
        return
    if change.kind == _SET:
        if (value := parse(bytes(change.v), field.type, log.reject)) is not None:
            setattr(turn, field.name, value)
    elif field.name == "response":
        turn.response = (turn.response or [])[: change.i] + _items(change, log)


def _sighting(turn: _Turn, about: _Metadata, began: float, origin: Origin) -> Sighting:
    vendor, _, asked = (turn.model_id or "").partition("/")
    vendor, asked = (vendor, asked) if asked else ("copilot", vendor)
    prompt, read = turn.prompt_tokens or about.prompt_tokens or 0, 0
    output = turn.completion_tokens or about.output_tokens or 0
    if totals := turn.model_totals:
        prompt, read, output = map(sum, zip(*map(structs.astuple, totals), strict=True))
    cost = picodollars((turn.copilot_credits or 0) * 1e9)
    return Sighting(
        # A fork gives its copies new ids and times, but leaves their results alone.
        identity("copilot-vscode", about.response_id or turn.request_id or f"{origin.session} {began}"),
        from_milliseconds(began),
        origin,
        plain(about.resolved_model or asked),
        max(0, prompt - read),
        read,
        output=output,
        provider=PROVIDER if vendor == "copilot" else vendor,
        cost=cost,
        logged=REPORTED if cost else NO_COST,
        single=False,
        copy=about.session_id not in (None, origin.session) and not turn.request_id.startswith("request_"),
    )


def _activity(turn: _Turn, sighting: Sighting) -> Iterator[Record]:
    at, origin, name, length = sighting.at, sighting.origin, turn.request_id, 0
    if prompt := turn.message.text if isinstance(turn.message, _Prompt) else turn.message:
        yield Message(f"{name} user", at, origin, "user", len(prompt))
    for part in filter(None, (parse(bytes(logged), _Part, ignore) for logged in turn.response or ())):
        if part.tool_id and part.tool_call_id:
            yield ToolCall(call_name(part.tool_call_id, name), at, origin, part.tool_id, sighting.model)
        elif not part.kind and isinstance(part.value, str):
            length += len(part.value)
    if length:
        yield Message(name, at, origin, "assistant", length, sighting.model)
