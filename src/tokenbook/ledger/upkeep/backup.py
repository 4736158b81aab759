"""A copy of the ledger and the captured calls as they were at one moment, while other runs go on writing."""

import os
import sqlite3
from contextlib import closing, suppress
from typing import NamedTuple

from tokenbook.ledger.changing import count_requests
from tokenbook.ledger.errors import FAILURES, DamagedRowError
from tokenbook.ledger.places import COMPANIONS
from tokenbook.ledger.statements import lost_statements
from tokenbook.ledger.store.database import (
    carries_calls,
    connect,
    connect_read_only,
    id_list,
    schema_version,
    transaction,
    uri_for_copying,
)
from tokenbook.ledger.store.files import IMPORTED
from tokenbook.ledger.store.notes import PRUNED, Notes
from tokenbook.ledger.store.repair import unreadable_segments
from tokenbook.ledger.store.segments import load_sightings
from tokenbook.ledger.upkeep.drafts import drafted
from tokenbook.ledger.upkeep.merge import is_backup
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.spelling import plural
from tokenbook.usage.whole_file import whole_file

_CAPTURED = "tbl_name GLOB 'tokenbook_c*'"  # An application's own tables may share their file.
_ELSEWHERE = "It has not been replaced. Name another file, or delete it first."


class Saved(NamedTuple):
    requests: int
    calls: int


def back_up(ledger: str, calls: str | None, target: str, *, overwrite: bool = False) -> Saved:
    """`calls` is the file of captured calls. `target` is complete, or as it was before."""
    target = os.path.realpath(target)
    if not os.path.exists(ledger) and not (calls and os.path.exists(calls)):
        raise TokenbookError(f"There is no ledger at {ledger}. `tokenbook collect` makes one.")
    for path, what in ((ledger, "the ledger itself"), (calls, "the file of captured calls")):
        if path and target in [os.path.realpath(path) + ending for ending in COMPANIONS]:
            raise UsageError(f"{target} is {what}. Name another file.")
    if os.path.exists(target) and not os.path.isfile(target):
        raise UsageError(f"{target} is not a file. Name one, such as {os.path.join(target, 'events.db')}.")
    if os.path.exists(target) and not overwrite:
        raise TokenbookError(f"{target} exists. Name another file, or replace it with --force.")
    if os.path.exists(f"{target}-wal"):
        raise TokenbookError(f"{target}-wal exists, so a database of that name is in use. Name another file.")
    # The next backup knows this ledger by its id. A ledger that cannot be written is still worth saving.
    with suppress(sqlite3.Error), closing(connect(ledger, wait=0.1)) as db:
        Notes(db).ledger_id()
    source = ledger
    try:
        with whole_file(target) as file, drafted(file, os.path.dirname(target)) as copy:
            _copy(ledger, copy, "1")
            if calls and os.path.exists(calls):
                _copy(source := calls, copy, _CAPTURED)
            if os.path.exists(target):
                _require_no_loss(target, copy)
            return Saved(count_requests(copy), _count(copy, "main", "tokenbook_calls"))
    except sqlite3.Error as error:
        raise TokenbookError(f"Cannot copy {source} to {target}: {error}.") from error
    except OSError as error:
        raise TokenbookError(f"Cannot write {target}: {error.strerror}.") from error


def has_calls(ledger: str) -> bool:
    with suppress(*FAILURES):
        if os.path.exists(ledger):
            with closing(connect(ledger, wait=0)) as db:
                return carries_calls(db)
    return False


def drop_calls(ledger: str) -> None:
    with closing(connect(ledger)) as db, transaction(db):
        select = f"SELECT type, name FROM sqlite_master WHERE type IN ('table', 'view') AND {_CAPTURED}"
        for kind, name in db.execute(select).fetchall():
            db.execute(f"DROP {kind} {name}")


def _copy(source: str, copy: sqlite3.Connection, condition: str) -> None:
    _attach(copy, source)
    with copy:
        copy.execute("BEGIN")
        select = f"SELECT type, name, sql FROM other.sqlite_master WHERE sql NOT NULL AND {condition}"
        entries = copy.execute(select).fetchall()
        for kind, name, definition in entries:  # Triggers come after the rows, which must not set them off.
            if kind != "trigger" and not name.startswith("sqlite_"):
                copy.execute(definition)
        tables = [name for kind, name, _ in entries if kind == "table" and not name.startswith("sqlite_")]
        for name in tables:
            copy.execute(f'INSERT INTO main."{name}" SELECT * FROM other."{name}"')
        if "segments" in tables:
            copy.execute("DELETE FROM main.sqlite_sequence")
            copy.execute("INSERT INTO main.sqlite_sequence SELECT * FROM other.sqlite_sequence")
            for definition in (definition for kind, _, definition in entries if kind == "trigger"):
                copy.execute(definition)
            for pragma in ("user_version", "application_id"):
                copy.execute(f"PRAGMA main.{pragma} = {copy.execute(f'PRAGMA other.{pragma}').fetchone()[0]}")
    copy.execute("DETACH other")


def _attach(db: sqlite3.Connection, path: str) -> None:
    db.execute("ATTACH CAST(? AS TEXT) AS other", (os.fsencode(uri_for_copying(path)),))


def _require_no_loss(earlier: str, copy: sqlite3.Connection) -> None:
    with open(earlier, "rb") as file:
        if not is_backup(file.read(100)):
            return
    try:
        with closing(connect_read_only(earlier, copying=True)) as old:
            schema_version(old, earlier)
            _attach(copy, earlier)
            requests = 0 if _was_pruned_since(old, copy) else _lost_requests(old, copy)
            statements = lost_statements(old, copy)
            held = "id NOT IN (SELECT id FROM main.tokenbook_calls)"
            calls = _count(
                copy, "other", "tokenbook_calls", held if _count(copy, "main", "tokenbook_calls") else "1"
            )
    except FAILURES as error:
        raise TokenbookError(
            f"Cannot tell what {earlier} holds: {str(error).rstrip('.')}. {_ELSEWHERE}"
        ) from error
    counts = {"request": requests, "captured call": calls, "closed statement": statements}
    if lost := [plural(count, what) for what, count in counts.items() if count]:
        raise TokenbookError(
            f"{earlier} holds {' and '.join(lost)} that a new backup would lack. {_ELSEWHERE} "
            "If the ledger was lost or damaged, `tokenbook import` restores from it."
        )


def _was_pruned_since(old: sqlite3.Connection, copy: sqlite3.Connection) -> bool:
    """Pruning excuses only the ledger that was backed up, not one that took its place."""
    then, now = Notes(old), Notes(copy)
    written = "SELECT total(seq) FROM sqlite_sequence WHERE name = 'segments'"
    return (
        int(now.recall(PRUNED) or 0) > int(then.recall(PRUNED) or 0)
        and then.recall("ledger") in (None, now.recall("ledger"))
        and copy.execute(written).fetchone() >= old.execute(written).fetchone()
    )


def _lost_requests(old: sqlite3.Connection, copy: sqlite3.Connection) -> int:
    """A request also goes when a newer reader finds it wrong, or when an imported one meets its log."""
    sound = (
        f"(SELECT id FROM main.segments WHERE NOT damaged AND id NOT IN {id_list(unreadable_segments(copy))})"
    )
    unheld = " AND ".join(
        f"NOT EXISTS (SELECT 1 FROM main.{table} new WHERE new.key = old.key AND +new.segment IN {sound})"
        for table in ("keys", "repeated_keys")
    )
    missing: dict[int, set[int]] = {}
    for key, segment in copy.execute(f"SELECT key, segment FROM other.keys old WHERE {unheld}"):
        missing.setdefault(segment, set()).add(key)
    reread = copy.execute(
        "SELECT was.id FROM other.segments was JOIN other.files log ON log.id = was.file"
        f" WHERE was.id IN {id_list(missing)}"
        f" AND (log.found = '{IMPORTED}' AND EXISTS (SELECT 1 FROM main.import) OR NOT was.retired"
        " AND EXISTS (SELECT 1 FROM main.files same JOIN main.segments now ON now.file = same.id"
        " WHERE (same.path, same.source, same.machine) = (log.path, log.source, log.machine)"
        " AND now.parser > was.parser))"
    )
    lost = 0
    for segment in missing.keys() - {id for (id,) in reread}:
        with suppress(DamagedRowError, TypeError):  # Then the earlier backup lacks them too.
            lost += sum(r.counted for r in load_sightings(old, segment) if r.key in missing[segment])
    return lost


def _count(db: sqlite3.Connection, schema: str, table: str, condition: str = "1") -> int:
    if not db.execute(f"SELECT 1 FROM {schema}.sqlite_master WHERE name = ?", (table,)).fetchone():
        return 0
    return int(db.execute(f"SELECT count(*) FROM {schema}.{table} WHERE {condition}").fetchone()[0])
