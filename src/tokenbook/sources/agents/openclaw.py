"""OpenClaw is built on pi, and keeps pi's entries in a database, in files, and in archives of those."""

import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from itertools import chain
from operator import attrgetter, itemgetter

from msgspec import Struct
from msgspec.structs import replace

from tokenbook.sources.agents import codex, pi
from tokenbook.sources.archive import Archive
from tokenbook.sources.document import hint, ignore
from tokenbook.sources.ids import origin_of
from tokenbook.sources.jsonl import BROKEN, MAX_LINE, Lines
from tokenbook.sources.locations.layouts import above
from tokenbook.sources.log import Log
from tokenbook.sources.sqlite import Database, Row, file_version, parse, snapshot
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.records import (
    Count,
    Message,
    Origin,
    Record,
    Sighting,
    Time,
    ToolCall,
    identity,
    withdrawal,
)
from tokenbook.usage.zstd import zstd

_BOOKKEEPING_MODELS = ("delivery-mirror", "gateway-injected")
_CODEX_MIRROR = "codex-app-server:"
_OTHER_AGENTS = ("claude-cli", "anthropic", "codex-cli")
_GEMINI = "google-gemini-cli"
_ARCHIVE_TABLES = (
    "session_transcript_archives",
    "session_transcript_cold_archives",
    "session_transcript_cold_archive_chunks",
)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class _Usage(pi.Usage):
    reasoning_tokens: Count | None = 0


class _Said(pi.Said):
    usage: _Usage | None = None
    api: str | None = None
    timestamp: Milliseconds | Time | None = None
    idempotency_key: str | None = None


class _Snapshot(Struct, gc=False, rename="camel"):
    provider: str | None = None
    model_id: str | None = None


class _ColdRow(Struct, gc=False):
    event_json: str | None = None
    created_at: Milliseconds = 0


class _Entry(pi.Entry):
    message: _Said | None = None
    custom_type: str | None = None
    data: _Snapshot | None = None
    row: _ColdRow | None = None  # A file in `sessions/cold` holds rows of the database.


class _Kind(Struct, gc=False):
    type: str = ""


class _Row(Row):
    seq: int = 0
    created_at: Milliseconds = 0
    event_json: bytes = b""
    event_zstd: bytes = b""


class _ArchiveStamp(Row):
    session_id: str
    generation: bytes = b""
    size: int = 0


class _Archive(Row):
    archive_blob: bytes = b""  # What the archive's file holds, or would hold.


class _Window(Row):
    """A key names a conversation, which has a new session whenever it starts afresh."""

    session_id: str
    session_key: str = ""
    spawned_by: str = ""
    created_at: float = 0


class _Indexed(Struct, gc=False, rename="camel"):
    session_id: str = ""
    spawned_by: str | None = None


def read(log: Log) -> Iterator[Record]:
    if f"{os.sep}codex-home{os.sep}" in log.path:
        # The transcript has the conversation already, but only the last request of each turn.
        return (record for record in codex.read(log) if isinstance(record, Sighting))
    if log.path.endswith(".sqlite"):
        return _from_database(log)
    entries, state = log.follow(_Entry, pi.State, pi.KINDS)
    index = os.path.join(os.path.dirname(log.path), "sessions.json")
    parents = _parents_in_index(index, file_version(index)) if os.path.isfile(index) else {}
    return _records(entries, state, parents, log)


def _from_database(log: Log) -> Iterator[Record]:
    with snapshot(log) as db:
        archived: defaultdict[str, list[_ArchiveStamp]] = defaultdict(list)
        for table in _ARCHIVE_TABLES:
            for stamp in db.rows(_ArchiveStamp, table, size="length(archive_blob)"):
                archived[stamp.session_id].append(stamp)
        parents = _parents_in_database(db)
        about = {id: (archived.get(id), origin_of(id, "", parents)) for id in (*archived, *parents)}
        for session in db.changed_sessions({"transcript_events": ""}, about):
            state = pi.State(Origin(session))
            for table in _ARCHIVE_TABLES if session in archived else ():
                for archive in db.rows(_Archive, table, "session_id = ?", session):
                    yield from _records(_unpacked(archive, log), state, parents, log)
            rows = db.rows_of_session(_Row, "transcript_events")
            entries = [(row.seq, entry) for row in rows if (entry := _stored(row, log))]
            entries.sort(key=itemgetter(0))  # In SQL this would sort all the content too.
            yield from _records(map(itemgetter(1), entries), state, parents, log)


def _parents_in_database(db: Database) -> dict[str, str]:
    latest: dict[str, str] = {}
    parents = {}
    for window in sorted(db.rows(_Window, "session_windows"), key=attrgetter("created_at")):
        if window.spawned_by and (parent := latest.get(window.spawned_by)):
            parents[window.session_id] = parent
        latest[window.session_key] = window.session_id
    return parents


@lru_cache(maxsize=8)
def _parents_in_index(path: str, version: tuple[int, int]) -> dict[str, str]:
    """It is no sidecar: it changes with every turn, and names a subagent before that has a transcript."""
    index = hint(path, dict[str, _Indexed]) or {}
    return {s.session_id: index[s.spawned_by].session_id for s in index.values() if s.spawned_by in index}


def _records(
    entries: Iterable[_Entry], state: pi.State, parents: Mapping[str, str], log: Log
) -> Iterator[Record]:
    def keyed(entry: pi.Entry, s: Sighting) -> Iterable[Sighting]:
        said = entry.message if isinstance(entry.message, _Said) else _Said()
        name = said.idempotency_key
        if said.usage and said.usage.reasoning_tokens:
            s.reasoning = said.usage.reasoning_tokens
        if name and name.startswith(_CODEX_MIRROR) and name.endswith(":assistant") and name.count(":") == 3:
            s.key = codex.mirror_key(*name.split(":")[1:3])  # The turn's Codex log withdraws this.
            return (s,)
        s.key = identity("openclaw", entry.id, s.at, s.input, s.output)
        if said.api == "cli" and _is_read_elsewhere(s.provider, log.path):
            return (withdrawal(s.key, s.at),)
        if s.origin.session in parents and not s.copy:
            # A key of its own, so that no reading which does not know the parent can claim it.
            return withdrawal(s.key, s.at), replace(s, key=identity("openclaw subagent", s.key))
        return (s,)

    records = pi.records(_as_pis(entries, state, log), state, log, keyed)
    return _under_parents(records, parents) if parents else records


def _under_parents(records: Iterable[Record], parents: Mapping[str, str]) -> Iterator[Record]:
    for record in records:
        if isinstance(record, Sighting | ToolCall | Message) and record.origin.session in parents:
            if isinstance(record, Message) and record.role == "user":
                continue
            record.origin = origin_of(record.origin.session, record.origin.directory, parents)
        yield record


def _is_read_elsewhere(agent: str, path: str) -> bool:
    """Whether that agent's own log has the turn. With a login of OpenClaw's, Gemini CLI has another home."""
    if agent == _GEMINI:
        return not any(os.path.isdir(f"{above(path, n)}agent{os.sep}{_GEMINI}-home") for n in (2, 3))
    return agent in _OTHER_AGENTS


def _unpacked(archive: _Archive, log: Log) -> Iterator[_Entry]:
    blob = archive.archive_blob
    file = Archive(io.BytesIO(blob), len(blob)) if blob.startswith(_ZSTD_MAGIC) else io.BytesIO(blob + b"\n")
    return chain.from_iterable(Lines(_Entry, pi.KINDS, log.reject).batches(file))


def _stored(row: _Row, log: Log) -> _Entry | None:
    text = row.event_json
    if row.event_zstd and not text:
        try:
            text = zstd.ZstdDecompressor().decompress(row.event_zstd, MAX_LINE)
        except zstd.ZstdError:
            log.reject(BROKEN)
            return None
    reasons: list[str] = []
    if (entry := parse(text, _Entry, reasons.append)) is None:
        # An entry of no interest may have any shape.
        if reasons and ((kind := parse(text, _Kind, ignore)) is None or kind.type in pi.KINDS):
            log.reject(reasons[0])
    elif entry.timestamp is None and row.created_at and not (entry.message and entry.message.timestamp):
        entry.timestamp = from_milliseconds(row.created_at)
    return entry


def _as_pis(entries: Iterable[_Entry], state: pi.State, log: Log) -> Iterator[_Entry]:
    """Leaves out what no model said, dates what has no date, and follows changes of model."""
    for entry in entries:
        if entry.row and entry.row.event_json:
            entry = _stored(_Row(0, entry.row.created_at, entry.row.event_json.encode()), log) or entry
        if said := entry.message:
            if said.api == "openclaw-transcript" or (
                said.provider == "openclaw" and said.model in _BOOKKEEPING_MODELS
            ):
                continue
            if entry.timestamp is None and (sent := said.timestamp):
                entry.timestamp = sent if isinstance(sent, datetime) else from_milliseconds(sent)
        elif choice := entry.data if entry.custom_type == "model-snapshot" else entry.model_id and entry:
            state.model, state.provider = choice.model_id or state.model, choice.provider or state.provider
        yield entry
