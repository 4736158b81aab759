"""What each agent calls a session. A title is content, so it is read when it is shown and never stored.

Each function is a `Source.title`.
"""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

from tokenbook.sources.locations.directories import MALFORMED, Entries, listed, listing, parsed
from tokenbook.sources.locations.layouts import SEP, above

# How much of each end of a transcript is searched. An agent writes a title early, or repeats it as it goes.
_EDGE = 2**20


def _lines_with(mark: bytes, path: str) -> Iterator[dict[str, Any]]:
    """Latest first."""
    for text in _ends(path):
        end = len(text)
        while (found := text.rfind(mark, 0, end)) >= 0:
            end = text.rfind(b"\n", 0, found) + 1
            line = text[end : text.find(b"\n", found) + 1 or None]
            with suppress(*MALFORMED):
                yield {**parsed(line.decode(errors="replace").removeprefix("\ufeff"))}


def _ends(path: str) -> Iterator[bytes]:
    if path.endswith(".zst"):
        from tokenbook.sources.jsonl import open_log

        with open_log(path) as archive:  # Reaching its end would mean unpacking it all.
            yield archive.read(2 * _EDGE)
        return
    with open(path, "rb") as file:
        if (size := os.fstat(file.fileno()).st_size) <= 2 * _EDGE:
            yield file.read(size)
            return
        for start in (size - _EDGE, 0):
            file.seek(start)
            yield file.read(_EDGE)


def _document(path: str) -> Any:
    with open(path, "rb") as file:
        return parsed(file.read().decode("utf-8-sig", errors="replace"))


def claude(path: str, session: str) -> str | None:
    """Claude Code goes on repeating its own title after the user has chosen one."""
    latest: dict[str, str] = {}
    for line in _lines_with(b'-title"', path):
        if line.get("sessionId", session) == session:
            for field in line.keys() & {"customTitle", "aiTitle"}:
                latest.setdefault(field, line[field])
    return latest.get("customTitle") or latest.get("aiTitle")


def codex(path: str, session: str) -> str | None:
    if not (home := path.rpartition(f"sessions{SEP}")[0].removesuffix("archived_")):
        return None
    if name := listed(f"{home}session_index.jsonl", _codex_names).get(session):
        return name
    states = [name for name in listing(home) if name.startswith("state_") and name.endswith(".sqlite")]
    newest = max(states, key=lambda name: (len(name), name), default="")
    return newest and _in_database("title", "threads", home + newest, session)


def _codex_names(text: str) -> Entries:
    for line in text.split("\n"):
        with suppress(*MALFORMED):
            entry = parsed(line)
            yield entry["id"], entry["thread_name"]


def pi(path: str, session: str) -> str | None:
    lines = _lines_with(b'"session_info"', path)
    return next((line.get("name") for line in lines if line.get("type") == "session_info"), None)


def gemini(path: str, session: str) -> str | None:
    if path.endswith(".json"):
        summary: str | None = _document(path).get("summary")
        return summary
    changes = (line.get("$set", line) for line in _lines_with(b'"summary"', path))
    return next((change["summary"] for change in changes if "summary" in change), None)


def qwen(path: str, session: str) -> str | None:
    lines = (line for line in _lines_with(b'"custom_title"', path) if line.get("subtype") == "custom_title")
    return next((line["systemPayload"]["customTitle"] for line in lines), None)


def droid(path: str, session: str) -> str | None:
    lines = _lines_with(b'"session_start"', path.removesuffix(".settings.json") + ".jsonl")
    return next((line.get("title") for line in lines if line.get("id") == session), None)


def kimi(path: str, session: str) -> str | None:
    is_kimi_code = above(path, 2).endswith(f"{SEP}agents{SEP}")
    state = _document(above(path, 3 if is_kimi_code else 1) + "state.json")
    title: str | None = state.get("custom_title") or state.get("title")
    return title


def cline(path: str, session: str) -> str | None:
    title: str | None = _document(f"{above(path)}{session}.json")["metadata"].get("title")
    return title


def _in_document(field: str, path: str, session: str) -> str | None:
    title: str | None = _document(path).get(field)
    return title


def _in_database(column: str, table: str, path: str, session: str) -> str | None:
    from tokenbook.sources.sqlite import open_database

    with closing(open_database(path)[0]) as db:
        rows = db.execute(f"SELECT {column} FROM {table} WHERE id = ?", (session,))
        return next((title for (title,) in rows), None)


def copilot(path: str, session: str) -> str | None:
    home = above(path, 3 if path.endswith("events.jsonl") else 1)
    return _in_database("summary", "sessions", f"{home}session-store.db", session)


amp = vibe = partial(_in_document, "title")
augment = partial(_in_document, "customTitle")
# Until it has thought of one, OpenCode's title is the time.
opencode = partial(_in_database, "iif(title GLOB 'New session - 2*Z', '', title)", "session")
goose = partial(_in_database, "name", "sessions")
hermes = partial(_in_database, "title", "sessions")
zed = partial(_in_database, "summary", "threads")
