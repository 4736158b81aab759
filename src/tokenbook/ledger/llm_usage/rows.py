"""The rows of an llm-usage ledger as records. They have no provider ids, so their content is their key."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.times import in_utc
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE
from tokenbook.usage.records import (
    MAX_DOLLARS,
    Message,
    Origin,
    Record,
    Sighting,
    ToolCall,
    ToolResult,
    identity,
)
from tokenbook.usage.times import utc_time

VERSIONS = ("1", "2", "3", "4", "5")
SESSION_TOTALS = ("droid", "goose")  # One row sums up a session.
_WITH_UNIQUE_IDS = ("claude", "codex")
_FAILED = {"ok": False, "success": False, "completed": False, "error": True, "failed": True}

Row = tuple[Any, ...]


class UnknownVersionError(Exception):
    pass


class File(NamedTuple):
    source: str
    path: str
    events: list[Sighting]
    activity: list[Record]


class Ledger:
    """Releases added columns without raising the version, so the columns tell the layout."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.unusable = 0  # Rows.
        row = (
            self._columns("meta")
            and db.execute("SELECT value FROM meta WHERE key = 'schemaVersion'").fetchone()
        )
        self._version = version = str(row[0]) if row else "unknown"
        if version not in VERSIONS:
            raise UnknownVersionError(
                f"its version is {version}, and this tokenbook reads 1 to {VERSIONS[-1]}"
            )

    def files(self) -> Iterator[File]:
        """Oldest first, so that a session comes before its forks."""
        db, columns = self._db, self._columns("events")
        by_id = "file_id" in columns
        owner = "file_id = ?3" if by_id else "source = ?1 AND file_path = ?2"
        events = (
            "SELECT timestamp, session_id, repo_root, model, provider, input_tokens, cache_read_tokens,"
            " cache_write_tokens, output_tokens, reasoning_tokens, total_tokens,"
            f" {'cache_write_1h_tokens' if 'cache_write_1h_tokens' in columns else 0},"
            " iif(cost_mode = 'explicit', cost_usd, 0),"
            f" {'single_request' if 'single_request' in columns else 1}"
            f" FROM events WHERE {owner} ORDER BY event_index"
        )
        activity: dict[str, tuple[str, Callable[..., list[Record]]]] = {
            "tool_calls": ("tool_call_id, name, status, completed_at, duration_ms", _call),
            "messages": ("message_id, role, model, text_length", _message),
        }
        activity = {table: how for table, how in activity.items() if by_id and self._columns(table)}
        for file in self._listed(by_id):
            source, path, *_ = file
            sightings = self._converted(_sighting, source, db.execute(events, file))
            if self._version <= "3":
                _take_cache_out_of_input(source, sightings)
            sightings = _with_keys(source, sightings)
            directories = {s.origin.session: s.origin.directory for s in reversed(sightings)}
            records: list[Record] = []
            for table, (fields, convert) in activity.items():
                select = (
                    f"SELECT timestamp, session_id, {fields} FROM {table} WHERE {owner} ORDER BY event_index"
                )
                rows = (
                    (at, _origin(s, directories.get(s)), *rest) for at, s, *rest in db.execute(select, file)
                )
                records += [record for made in self._converted(convert, source, rows) for record in made]
            if sightings or records:
                yield File(source, path, sightings, records)

    def _listed(self, by_id: bool) -> list[Row]:
        if by_id:
            start = "(SELECT min(timestamp) FROM events WHERE file_id = files.id)"
            select = f"SELECT source, file_path, id FROM files ORDER BY {start}"
        else:
            select = "SELECT source, file_path FROM events GROUP BY source, file_path ORDER BY min(timestamp)"
        elsewhere = set()  # Files that were never in their agent's usual place are not history.
        if self._columns("override_only_files"):
            elsewhere = set(self._db.execute("SELECT source, file_path FROM override_only_files"))
        return [file for file in self._db.execute(select) if file[:2] not in elsewhere]

    def _converted(self, convert: Callable[..., Any], source: str, rows: Iterator[Row]) -> list[Any]:
        made = []
        for row in rows:
            try:
                made.append(convert(source, *row))
            except (ArithmeticError, AttributeError, TypeError, ValueError):
                self.unusable += 1
        return made

    def _columns(self, table: str) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT name FROM pragma_table_info(?)", (table,))}


@lru_cache(maxsize=64)
def _origin(session: object, directory: object) -> Origin:
    return Origin(str(session or ""), str(directory or ""))


def _sighting(
    source: str, stamp: str, session: str, directory: str | None, model: str | None, provider: str | None,
    input: int, read: int, written: int, output: int, reasoning: int, total: int, written_1h: int,
    dollars: float | None, single: int,
) -> Sighting:  # fmt: skip
    if (input | read | written | output | reasoning | total | written_1h) < 0:
        raise ValueError
    # The sources differ in what their counters include, and only the total tells.
    excess = input + read + written + output - total
    if excess == -reasoning:
        output += reasoning
    elif read and read <= input and excess in (read, read - reasoning):
        input, output = input - read, output + read - excess
    elif excess == -total:
        input = total
    at, model = datetime.fromisoformat(stamp), (model or UNKNOWN_MODEL).strip()
    sighting = Sighting(
        0,
        in_utc(at),
        _origin(session, directory),
        model,
        input,
        read,
        written,
        output,
        min(reasoning, output),
        min(written_1h, written),
        (provider or provider_of(model)).strip(),
        single=bool(single) and source not in SESSION_TOTALS,
    )
    if dollars and 0 < dollars <= MAX_DOLLARS:  # The agents that log a cost work it out themselves.
        sighting.cost, sighting.logged = from_dollars(dollars), AGENT_ESTIMATE
    return sighting


def _take_cache_out_of_input(source: str, sightings: list[Sighting]) -> None:
    """llm-usage 0.8 counted these tokens twice, in its total too."""
    if source in ("copilot", "kilocode", "roocode"):
        for s in sightings:
            if s.input >= (cached := s.cache_write + (0 if source == "copilot" else s.cache_read)):
                s.input -= cached


def counters(s: Sighting) -> tuple[int, int, int, int]:
    return s.input, s.cache_read, s.cache_write, s.output


def _with_keys(source: str, sightings: list[Sighting]) -> list[Sighting]:
    """Equal rows of one session in one file are separate requests. Any others are copies."""
    seen: Counter[tuple[int, str]] = Counter()
    for s in sightings:
        s.key = key = identity("llm-usage", source, s.at, s.model, *counters(s))
        if earlier := seen.get((key, s.origin.session)):
            s.key = identity(key, earlier)
        seen[key, s.origin.session] += 1
    return [s for s in sightings if s.total]


def _name(source: str, id: str | None, *content: object) -> str:
    return id if id and source in _WITH_UNIQUE_IDS else " ".join(map(str, (id or "", *content)))


def _call(
    source: str, ms: int, origin: Origin, id: str | None, name: str, status: str, ended: int | None,
    took: int | None,
) -> list[Record]:  # fmt: skip
    call = ToolCall(_name(source, id, ms, name), utc_time(ms), origin, name)
    if ended is None and status not in _FAILED:
        return [call]
    at = utc_time(ms + (took or 0) if ended is None else ended)
    return [call, ToolResult(call.id, at, _FAILED.get(status))]


def _message(
    source: str, ms: int, origin: Origin, id: str | None, role: str, model: str | None, length: int
) -> list[Record]:
    if role != "user" and not (role == "assistant" and length):
        return []
    at = utc_time(ms)
    return [Message(_name(source, id, ms, role, length), at, origin, role, length, model or "")]
