"""OpenClaw is built on pi, and keeps pi's entries in a database, in files, and in archives of those."""

import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from operator import itemgetter

from msgspec import Struct

from tokenbook.sources.agents import codex, pi
from tokenbook.sources.document import ignore
from tokenbook.sources.jsonl import BROKEN, MAX_LINE, Lines
from tokenbook.sources.log import Log
from tokenbook.sources.sqlite import Row, parse, snapshot
from tokenbook.sources.times import Milliseconds, from_milliseconds
from tokenbook.usage.records import Origin, Record, Sighting, Time, identity
from tokenbook.usage.zstd import zstd

_BOOKKEEPING_MODELS = ("delivery-mirror", "gateway-injected")
_CODEX_MIRROR = "codex-app-server:"
_ARCHIVE_TABLES = (
    "session_transcript_archives",
    "session_transcript_cold_archives",
    "session_transcript_cold_archive_chunks",
)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class _Said(pi.Said):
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


def read(log: Log) -> Iterator[Record]:
    if f"{os.sep}codex-home{os.sep}" in log.path:
        # The transcript has the conversation already, but only the last request of each turn.
        return (record for record in codex.read(log) if isinstance(record, Sighting))
    if log.path.endswith(".sqlite"):
        return _from_database(log)
    entries, state = log.follow(_Entry, pi.State, pi.KINDS)
    return pi.records(_as_pis(entries, state, log), state, log, _keyed)


def _from_database(log: Log) -> Iterator[Record]:
    with snapshot(log) as db:
        archived: defaultdict[str, list[_ArchiveStamp]] = defaultdict(list)
        for table in _ARCHIVE_TABLES:
            for stamp in db.rows(_ArchiveStamp, table, size="length(archive_blob)"):
                archived[stamp.session_id].append(stamp)
        for session in db.changed_sessions({"transcript_events": ""}, archived):
            state = pi.State(Origin(session))
            for table in _ARCHIVE_TABLES if session in archived else ():
                for archive in db.rows(_Archive, table, "session_id = ?", session):
                    yield from pi.records(_as_pis(_unpacked(archive, log), state, log), state, log, _keyed)
            rows = db.rows_of_session(_Row, "transcript_events")
            entries = [(row.seq, entry) for row in rows if (entry := _stored(row, log))]
            entries.sort(key=itemgetter(0))  # In SQL this would sort all the content too.
            yield from pi.records(_as_pis(map(itemgetter(1), entries), state, log), state, log, _keyed)


def _unpacked(archive: _Archive, log: Log) -> Iterator[_Entry]:
    blob = archive.archive_blob
    file = zstd.ZstdFile(io.BytesIO(blob)) if blob.startswith(_ZSTD_MAGIC) else io.BytesIO(blob + b"\n")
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


def _keyed(entry: pi.Entry, s: Sighting) -> Iterable[Sighting]:
    name = isinstance(entry.message, _Said) and entry.message.idempotency_key
    if name and name.startswith(_CODEX_MIRROR) and name.endswith(":assistant") and name.count(":") == 3:
        s.key = codex.mirror_key(*name.split(":")[1:3])  # The turn's Codex log withdraws this.
    else:
        s.key = identity("openclaw", entry.id, s.at, s.input, s.output)
    return (s,)
