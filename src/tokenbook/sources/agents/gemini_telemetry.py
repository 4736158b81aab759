"""Gemini CLI's telemetry file: indented JSON objects, one after another. No chat log has its side calls."""

from collections.abc import Iterator
from glob import escape, iglob

from msgspec import Struct, field

from tokenbook.sources.document import embedded
from tokenbook.sources.jsonl import CHUNK, MAX_LINE, NO_KNOWN_COUNTER, NO_TIME, TOO_LONG
from tokenbook.sources.locations.layouts import SEP
from tokenbook.sources.locations.transcripts import gemini_directory, gemini_homes
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.sources.remainder import aside
from tokenbook.usage.records import Count, Origin, Sighting, Time, identity

_RESPONSE = "gemini_cli.api_response"
_END = b"\n}"


class _Attributes(Struct, gc=False):
    name: str = field(default="", name="event.name")
    at: Time | None = field(default=None, name="event.timestamp")
    session: str = field(default="", name="session.id")
    role: str = ""
    model: str = UNKNOWN_MODEL
    auth_type: str | None = None
    input_token_count: Count | None = None  # Includes the cached ones.
    output_token_count: Count | None = None
    cached_content_token_count: Count = 0
    thoughts_token_count: Count = 0
    tool_token_count: Count = 0


class _Entry(Struct, gc=False):
    attributes: _Attributes | None = None


def is_one(path: str) -> bool:
    """It can have any name. A chat's first lines name the session."""
    if f"{SEP}chats{SEP}" in path:
        return False
    with open(path, "rb") as file:
        start = file.read(256)
    return start.partition(b"\n")[0].rstrip().endswith(b"{") and b'"sessionId"' not in start


def read(log: Log) -> Iterator[Sighting]:
    # A chat's name ends in the first 8 characters of its session's id.
    chats = {
        chat.rpartition(".")[0][-8:]: chat
        for home in gemini_homes()
        for chat in iglob(SEP.join((escape(home), "tmp", "*", "chats", "session-*")))
    }
    for text in _responses(log):
        entry = embedded(text, _Entry, log.reject)
        # The requests of the roles `main` and `subagent` are in the chats.
        if not (entry and (a := entry.attributes) and a.name == _RESPONSE and a.role.startswith("utility")):
            continue
        if a.at is None:
            log.reject(NO_TIME)
        elif a.input_token_count is None and a.output_token_count is None:
            log.reject(NO_KNOWN_COUNTER)
        else:
            prompt, cached = (a.input_token_count or 0) + a.tool_token_count, a.cached_content_token_count
            output = (a.output_token_count or 0) + a.thoughts_token_count
            yield Sighting(
                identity("gemini", a.session, a.at, a.role, prompt, output),
                a.at,
                aside(Origin(a.session, gemini_directory(chats.get(a.session[:8], "")))),
                a.model,
                max(0, prompt - cached),
                cached,
                0,
                output,
                a.thoughts_token_count,
                provider="vertex" if a.auth_type == "vertex-ai" else "google",
            )


def _responses(log: Log) -> Iterator[str]:
    """Most of the file is traces and metrics, which are never decoded. An unfinished object waits."""
    name, begun = _RESPONSE.encode(), b""
    with open(log.path, "rb") as file:
        while chunk := file.read(max(CHUNK, len(begun))):
            *finished, begun = (begun + chunk).split(_END)
            for text in finished:
                if name in text:  # It may follow an object that a killed run left unfinished.
                    yield (text[text.rfind(b"\n{") + 1 :] + _END).decode(errors="replace")
            if len(begun) > MAX_LINE:
                log.reject(TOO_LONG)
                return
