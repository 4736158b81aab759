"""In a salvaged ledger, makes up for the lost rows that say whose the surviving records are."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import suppress

from tokenbook.ledger.changing import RECOVERED_FROM
from tokenbook.ledger.errors import DamagedRowError
from tokenbook.ledger.llm_usage.matching import MATCHED
from tokenbook.ledger.store import folders
from tokenbook.ledger.store.files import CUSTOM, GIVEN, IMPORTED, RECOVERED, USUAL, StoredFile, stored_files
from tokenbook.ledger.store.segments import load_sightings
from tokenbook.ledger.upkeep.pages import Value
from tokenbook.sources.log import WHOLE
from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.folders import is_within

Trace = Mapping[str, Value]

_OWNERS = "SELECT source, machine, account FROM rollup WHERE segment IN ({}) LIMIT 1"


def reunite(db: sqlite3.Connection, traces: Mapping[str, Mapping[int, Trace]]) -> None:
    """Records whose agent cannot be told are left without a file."""
    db.execute(
        "INSERT OR IGNORE INTO folders SELECT source, place, account, account, 0"
        " FROM files WHERE place != x''"
    )
    traced = traces.get("segments", {})
    holding = db.execute("SELECT segment FROM contents UNION SELECT segment FROM keys").fetchall()
    known = {id for (id,) in db.execute("SELECT id FROM segments")}
    orphans = sorted({id for (id,) in holding}.union(traced) - known)
    for id in orphans:
        trace = traced.get(id, {})
        db.execute(
            "INSERT INTO segments (id, file, part, parser, retired, first, last, events, tool_calls,"
            " messages, quotas) SELECT ?1, ?2, ?3, 0, ?4, coalesce(min(first), 0), coalesce(max(last), 0),"
            " coalesce(sum(events), 0), 0, 0, 0 FROM rollup WHERE segment = ?1",
            (id, trace.get("file", -id), WHOLE, trace.get("retired", 0)),
        )
    if untraced := [id for id in orphans if id not in traced]:
        _guess_files(db, untraced)
    for (id,) in db.execute("SELECT file FROM segments EXCEPT SELECT id FROM files").fetchall():
        _make_file(db, id, traces.get("files", {}).get(id, {}))
    made_up = "parser = 0 AND part = '' AND file IN (SELECT id FROM files WHERE {})"
    db.execute(f"UPDATE segments SET part = ? WHERE {made_up.format('found = ?')}", (MATCHED, IMPORTED))
    # Otherwise the next bundle would take them for misread, and drop them.
    db.execute(f"UPDATE segments SET retired = 1 WHERE {made_up.format('length(machine)')}")


def _guess_files(db: sqlite3.Connection, segments: list[int]) -> None:
    """Most logs are named after their session. Failing that, any of the same account keeps totals right."""
    emptied = {id for (id,) in db.execute("SELECT id FROM files EXCEPT SELECT file FROM segments")}
    files = sorted(stored_files(db), key=lambda file: (file.id not in emptied, file.found != USUAL))
    for id in segments:
        owner, session = db.execute(_OWNERS.format(id)).fetchone(), ""
        with suppress(DamagedRowError, IndexError):
            session = load_sightings(db, id)[0].origin.session
        own = [file for file in files if owner in (None, (file.source, file.machine, file.account))]
        named: list[StoredFile] = [file for file in own if session and session in file.path]
        if likely := named or (owner and own):
            db.execute("UPDATE segments SET file = ? WHERE id = ?", (likely[0].id, id))


def _make_file(db: sqlite3.Connection, id: int, trace: Trace) -> None:
    owner = db.execute(_OWNERS.format(f"SELECT id FROM segments WHERE file = {id}")).fetchone()
    source, machine, account = owner or (trace.get("source"), trace.get("machine", ""), DEFAULT_ACCOUNT)
    if source is None:
        return
    known = {
        os.path.realpath(os.path.expanduser(folder.place)): folder
        for folder in sorted(folders.remembered(db), key=lambda folder: -len(folder.place))
        if folder.source == source
    }
    if isinstance(stored := trace.get("path"), bytes):
        path = os.fsdecode(stored)
    else:
        home = next((root for root, folder in known.items() if folder.account == account), os.sep)
        path = os.path.join(home, f"recovered-{abs(id)}")
    root = next((root for root in known if is_within(path, root)), None)
    place: bytes | None = b""
    if path.startswith(folders.IMPORTED_FROM) and not machine:
        found, place = IMPORTED, None
    elif path.startswith(RECOVERED_FROM) and not machine:
        found = RECOVERED
    elif machine or not os.path.isabs(path):
        found = GIVEN
    elif root:
        found, place, account = USUAL, os.fsencode(known[root].place), known[root].account
    elif known and stored:
        found = CUSTOM
    else:
        found, place = USUAL, None
    folder = os.fsencode(root or os.path.join(os.path.dirname(path), ""))
    db.execute(
        "INSERT OR IGNORE INTO files (id, source, machine, path, root, found, account, place)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (id, source, machine, os.fsencode(path), folder, found, account, place),
    )
