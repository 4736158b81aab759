"""Checks the stored sums against the records that they were made from."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from msgspec import DecodeError, Raw, defstruct, json, msgpack

from tokenbook.ledger.store import day_sums
from tokenbook.ledger.store.columns import OF_ORIGIN, ROLLUP
from tokenbook.ledger.store.database import id_list, stored_bands
from tokenbook.ledger.store.resolver import Outcome, Resolver
from tokenbook.ledger.store.rollup import summarize
from tokenbook.usage.fields import COUNTS, PRICED_BY
from tokenbook.usage.money import DOLLAR
from tokenbook.usage.query import QUARTER_MS
from tokenbook.usage.records import Sighting
from tokenbook.usage.zstd import zstd

_NAMES = (*OF_ORIGIN, *PRICED_BY)


def _decoder(*needed: str) -> Callable[[bytes], list[Any]]:
    """Of Sightings, as far as these numbers. Their times and texts are left undecoded, which is quicker."""
    names = Sighting.__struct_fields__
    last = max(map(names.index, needed))
    fields = [(name, int, 0) if name in needed else (name, Raw, Raw()) for name in names[: last + 1]]
    return msgpack.Decoder(list[defstruct("Counted", fields, array_like=True, gc=False)]).decode  # type: ignore[misc]


_decode_counted, _decode_costed = _decoder(*COUNTS), _decoder(*COUNTS, "cost")


def wrong_sums(db: sqlite3.Connection, unreadable: set[int]) -> set[int]:
    """Segment ids. One that meets an unreadable segment cannot be judged until that is mended."""
    ids = id_list(unreadable)
    sound = (
        f"NOT damaged AND id NOT IN {ids} AND id NOT IN (SELECT other FROM overlaps WHERE segment IN {ids})"
    )
    shares = dict(db.execute(f"SELECT id, shares FROM segments WHERE {sound}"))
    strays = db.execute("SELECT segment FROM rollup EXCEPT SELECT id FROM segments")
    wrong = {id if isinstance(id, int) else 0 for (id,) in strays}
    if not day_sums.agree_with_rollup(db):
        wrong.add(0)
    resolver, bands = Resolver(db), stored_bands(db)
    for outcome in resolver.outcomes(shares.keys() - set(_adding_up(db, sound))):
        segment = outcome.segment
        owner = segment.id, *segment.owner
        stored = db.execute(f"SELECT {', '.join(ROLLUP)} FROM rollup WHERE segment = ?", (segment.id,))
        made = [owner + row for row in summarize(outcome.events, bands).rows]
        if Counter(stored) != Counter(made) or not _shares_agree(resolver, outcome, shares[segment.id]):
            wrong.add(segment.id)
    return wrong


def _adding_up(db: sqlite3.Connection, condition: str) -> Iterator[int]:
    """The segments without copies whose sums have their records' totals, and only names that they hold."""
    rows = db.execute(
        f"SELECT id, sightings, first, last, events, source, machine, account FROM"
        f" (SELECT segments.id, file, first, last, events FROM segments WHERE shares IS NULL AND {condition}"
        "  AND id NOT IN (SELECT segment FROM overlaps))"
        " JOIN contents ON segment = id"
        " JOIN (SELECT id AS file, source, machine, account FROM files) USING (file)"
    )
    select = (
        f"SELECT {', '.join(_NAMES)}, source = ? AND machine = ? AND account = ?"
        " AND first >= ? AND last <= ?"
        f" AND first / {QUARTER_MS} = quarter AND last / {QUARTER_MS} = quarter AND logged IN (0, 1, 2),"
        f" events, {', '.join(COUNTS)}, logged, picodollars, dollars FROM rollup WHERE segment = ?"
    )
    for id, blob, first, last, events, *owner in rows:
        plain = zstd.decompress(blob)
        sums = list(zip(*db.execute(select, (*owner, first, last, id)), strict=True))
        try:
            in_place, counted, *totals, logged, picodollars, dollars = map(sum, sums[len(_NAMES) :])
            records = _decode_costed(plain) if logged else _decode_counted(plain)
            made = [sum(map(attrgetter(name), records)) for name in COUNTS]
            cost = sum(map(attrgetter("cost"), records)) if logged else 0
            names = map(msgpack.encode, set().union(*sums[: len(_NAMES)]))
            stored = in_place, counted, totals, dollars * DOLLAR + picodollars
            if stored == (len(sums[0]), events, made, cost) and all(name in plain for name in names):
                yield id
        except (DecodeError, TypeError, ValueError):
            continue  # The closer look decides.


def _shares_agree(resolver: Resolver, outcome: Outcome, stored: str | None) -> bool:
    if stored is None:
        return not outcome.verdicts
    try:
        return bool(json.decode(stored) == json.decode(json.encode(resolver.shares(outcome))))
    except (DecodeError, TypeError):
        return False
