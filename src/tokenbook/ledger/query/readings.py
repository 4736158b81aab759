"""Readings of usage limits: those in logs, and those that the status line was handed.

A handed reading first goes into a file of its own, which takes no lock, and from there into the ledger.
"""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from msgspec import DecodeError, json

from tokenbook.ledger.places import status_folder
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import transaction
from tokenbook.ledger.store.folders import remembered
from tokenbook.ledger.store.segments import load_quotas
from tokenbook.usage.query import Query
from tokenbook.usage.readings import Reading
from tokenbook.usage.records import Quota
from tokenbook.usage.times import EARLIEST, LATEST, milliseconds, utc_time

_HANDED_BY, _PATH = "claude", "status line"
_LONGEST_WINDOW_MINUTES = 10 * 366 * 24 * 60


def readings(snapshot: Snapshot, query: Query, *, peaks: bool = False) -> set[Reading]:
    """Only the query's times, sources, accounts and machines apply."""
    from tokenbook.ledger.query.quotas import quotas

    found = [_reading(*found) for found in quotas(snapshot, query, peaks=peaks) if _is_possible(found.quota)]
    if _HANDED_BY in snapshot.searched and "" in query.where.get("machine", [""]):
        start, end = query.start or 0, query.end or 2**63
        found += [
            r
            for r in _waiting_for(snapshot)
            if start <= r.at < end and r.account in query.where.get("account", [r.account])
        ]
    return set(found)


def latest_handed(db: sqlite3.Connection | None, ledger: str | None) -> list[Reading]:
    """The last few hundred, in no particular order."""
    waiting = [reading for own in _waiting(ledger).values() for reading in own]
    if db is None:
        return waiting
    files = db.execute(
        "SELECT id, account FROM files WHERE path BETWEEN ?1 AND ?2 AND source = ?3 AND machine = ''",
        (_PATH.encode(), _PATH.encode() + b"!", _HANDED_BY),
    )
    for file, account in files.fetchall():
        tails = db.execute("SELECT id FROM segments WHERE file = ? ORDER BY id DESC LIMIT 2", (file,))
        waiting += [reading for (id,) in tails.fetchall() for reading in _stored(db, id, _HANDED_BY, account)]
    return waiting


def _waiting_for(snapshot: Snapshot) -> list[Reading]:
    waiting = (reading for own in _waiting(snapshot.scope.ledger).values() for reading in own)
    return [reading for reading in waiting if snapshot.reports_account(_HANDED_BY, reading.account)]


def _stored(db: sqlite3.Connection, segment: int, source: str, account: str) -> list[Reading]:
    quotas = load_quotas(db, segment)
    return [_reading(quota, source, account) for quota in quotas if _is_possible(quota)]


def latest_readings(snapshot: Snapshot, source: str, since: int) -> list[Reading]:
    """Those last handed in, and those in each account's last few segments."""
    found = latest_handed(snapshot.db, snapshot.scope.ledger) if source == _HANDED_BY else []
    table, condition, values = snapshot.selection(Query(since, where={"source": [source]}))
    recent = snapshot.db.execute(
        "SELECT id, account FROM (SELECT segments.id, account,"
        " row_number() OVER (PARTITION BY account ORDER BY last DESC) AS newest"
        " FROM segments JOIN files ON files.id = file"
        f" WHERE quotas AND segments.id IN (SELECT segment FROM {table} WHERE {condition}))"
        " WHERE newest <= 3",
        values,
    )
    found += [r for id, account in recent.fetchall() for r in _stored(snapshot.db, id, source, account)]
    return [reading for reading in found if snapshot.reports_account(source, reading.account)]


def hand_in(ledger: str, handed: Iterable[Reading]) -> None:
    os.makedirs(status_folder(ledger), mode=0o700, exist_ok=True)
    path = os.path.join(status_folder(ledger), os.urandom(8).hex())
    with open(path, "xb") as file:
        file.write(json.encode(list(handed)))
    os.replace(path, f"{path}.json")


def store_waiting(db: sqlite3.Connection, ledger: str) -> None:
    """Raises, and loses nothing, if the ledger cannot be written."""
    if not (waiting := _waiting(ledger)):
        return
    from tokenbook.ledger.store.delivery import Delivery, Part, deliver
    from tokenbook.ledger.store.writer import Writer
    from tokenbook.sources.log import WHOLE

    with transaction(db), Writer(db) as writer:
        # Another run may have stored them, and not yet have removed their files.
        new = {reading for own in waiting.values() for reading in own}.difference(latest_handed(db, None))
        places = {f.account: f.place for f in reversed(remembered(db)) if f.source == _HANDED_BY}
        for account in {reading.account for reading in new}:
            own = sorted((r for r in new if r.account == account), key=lambda r: (r.at, r.minutes))
            # Filed under a folder of the account, the readings follow it when it is given another name.
            place, parts = places.get(account, ""), [Part(WHOLE, map(_quota, own))]
            name = f"{_PATH} {place or account}"
            deliver(writer, Delivery(_HANDED_BY, name, parts, account=account, place=place))
    for path in waiting:
        with suppress(OSError):
            os.remove(path)


def _waiting(ledger: str | None) -> dict[str, list[Reading]]:
    """By path."""
    waiting = {}
    with suppress(OSError):
        for entry in list(os.scandir(status_folder(ledger))) if ledger else ():
            if entry.name.endswith(".json"):
                with suppress(OSError, DecodeError), open(entry.path, "rb") as file:
                    waiting[entry.path] = json.decode(file.read(), type=list[Reading])
    return waiting


def _is_possible(quota: Quota) -> bool:
    """Otherwise its window could reach beyond the calendar."""
    return (
        0 <= quota.used_percent < 10**6
        and 0 <= quota.window_minutes <= _LONGEST_WINDOW_MINUTES
        and EARLIEST <= (quota.resets_at or quota.at) < LATEST
    )


def _reading(quota: Quota, source: str, account: str) -> Reading:
    at, resets = milliseconds(quota.at), milliseconds(quota.resets_at) if quota.resets_at else None
    return Reading(
        source, quota.limit, quota.window_minutes, at, quota.used_percent, resets, quota.plan, account
    )


def _quota(reading: Reading) -> Quota:
    at, resets = utc_time(reading.at), utc_time(reading.resets) if reading.resets else None
    return Quota(at, reading.limit, reading.minutes, reading.percent, resets, reading.plan)
