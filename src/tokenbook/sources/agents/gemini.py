"""Gemini CLI appends a message again, in full, each time it changes. Older builds rewrite one document."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from tokenbook.sources.agents import gemini_telemetry
from tokenbook.sources.document import load
from tokenbook.sources.jsonl import NO_KNOWN_COUNTER, NO_TIME
from tokenbook.sources.locations.layouts import names_in
from tokenbook.sources.locations.transcripts import gemini_directory
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of, session_of
from tokenbook.usage.records import (
    Count,
    Message,
    Origin,
    Record,
    Sighting,
    Time,
    ToolCall,
    ToolResult,
    identity,
)

CALL_FAILED = {"success": False, "error": True, "cancelled": True}
_INJECTED = ("<session_context>", "<hook_context>")


class _Tokens(Struct, gc=False):
    input: Count | None = None  # Includes `cached`.
    output: Count | None = None
    cached: Count | None = 0
    thoughts: Count | None = 0
    tool: Count | None = 0
    total: Count | None = None


class _Part(Struct, gc=False):
    text: str | None = None
    thought: bool | str | None = False


class _Call(Struct, gc=False):
    id: str = ""
    name: str = ""
    status: str | None = None
    timestamp: Time | None = None


class _Message(Struct, gc=False, rename="camel"):
    id: str | None = None
    timestamp: Time | None = None
    type: str = ""
    content: str | _Part | list[str | _Part] | None = None
    tokens: _Tokens | None = None
    model: str | None = None
    tool_calls: list[_Call] | None = None
    display_content: str | _Part | list[str | _Part] | None = None  # As typed, before files were put in.


class _Metadata(Struct, gc=False, rename="camel"):
    session_id: str | None = None
    messages: list[_Message] | None = None


class _Line(_Message, gc=False, rename="camel"):
    """A message, the header or a patch. `$rewindTo` has no field here: the tokens were spent."""

    session_id: str | None = None
    messages: list[_Message] | None = None
    patch: _Metadata | None = field(default=None, name="$set")


class _State(Struct):
    session: str = ""
    reply: str = ""  # The last reply with tokens, those tokens, and how often they have been corrected.
    tokens: _Tokens | None = None
    revision: int = 0


def read(log: Log) -> Iterator[Record]:
    return gemini_telemetry.read(log) if gemini_telemetry.is_one(log.path) else read_chat(log, "gemini")


def read_chat(log: Log, agent: str) -> Iterator[Record]:
    """`agent` is also the type of a reply: Qwen Code began as a fork, and wrote these documents too."""
    lines: Iterable[_Line]
    if log.path.endswith(".json"):
        document, state = load(log, _Metadata) or _Metadata(), _State()
        lines = [_Line(patch=document)]
    else:
        lines, state = log.follow(_Line, _State)
    directory = gemini_directory(log.path)
    origin = _origin(log.path, state.session, directory)
    held: _Message | None = None  # The next line may be the same message with more tool calls.
    for line in lines:
        metadata = line.patch or line
        if metadata.session_id and not state.session:
            state.session = metadata.session_id
            origin = _origin(log.path, state.session, directory)
        for message in metadata.messages or (line,):
            if message.id is None:
                continue
            if message.tokens and (message.id != state.reply or message.tokens != state.tokens):
                state.revision = state.revision + 1 if message.id == state.reply else 0
                state.reply, state.tokens = message.id, message.tokens
                if message.timestamp is None:
                    log.reject(NO_TIME)
                elif message.tokens == _Tokens(total=message.tokens.total):
                    log.reject(NO_KNOWN_COUNTER)
                else:
                    yield _sighting(agent, message, message.tokens, message.timestamp, origin, state.revision)
            if held and held.id != message.id:
                yield from _activity(agent, held, origin)
            held = message
    if held:
        yield from _activity(agent, held, origin)


def _origin(path: str, session: str, directory: str) -> Origin:
    session = session or session_of(path).removesuffix(".json")
    chats, parent, _ = names_in(path, 3)
    is_subagent = chats == "chats" and parent != "chats"
    return Origin(parent, directory, subagent=session) if is_subagent else Origin(session, directory)


def output_of(candidates: int, thoughts: int, prompt: int, total: int | None) -> int:
    """Google counts thoughts beside the reply, and other providers within it. The total shows which."""
    return candidates + thoughts if total == prompt + candidates + thoughts else candidates


def _sighting(agent: str, message: _Message, t: _Tokens, at: Time, origin: Origin, revision: int) -> Sighting:
    prompt, cached, thoughts = (t.input or 0) + (t.tool or 0), t.cached or 0, t.thoughts or 0
    model = message.model or UNKNOWN_MODEL
    if agent == "gemini":
        output, provider = (t.output or 0) + thoughts, "google"
    else:
        output, provider = output_of(t.output or 0, thoughts, prompt, t.total), provider_of(model)
    return Sighting(
        identity(agent, message.id),
        at,
        origin,
        model,
        max(0, prompt - cached),
        cached,
        0,
        output,
        min(thoughts, output),
        provider=provider,
        revision=revision,
    )


def _activity(agent: str, message: _Message, origin: Origin) -> Iterator[Record]:
    if (at := message.timestamp) is None or message.id is None:
        return
    if message.type == agent:
        model = message.model or UNKNOWN_MODEL
        if length := _length(message.content):
            yield Message(message.id, at, origin, "assistant", length, model)
        for call in message.tool_calls or ():
            name = f"{message.id} {call.id}"
            yield ToolCall(name, at, origin, call.name, model)
            if call.status in CALL_FAILED:
                yield ToolResult(name, call.timestamp or at, CALL_FAILED[call.status])
    elif message.type == "user":
        length = _length(message.display_content or message.content)
        if length and not origin.subagent:
            yield Message(message.id, at, origin, "user", length)


def _length(content: str | _Part | list[str | _Part] | None) -> int:
    if isinstance(content, list):
        return sum(map(_length, content))
    if isinstance(content, _Part):
        content = None if content.thought else content.text
    return len(content) if content and not content.startswith(_INJECTED) else 0
