"""Single requests, each once."""

import heapq
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache, partial
from typing import NamedTuple

from tokenbook.ledger.errors import DamagedRowError
from tokenbook.ledger.query.filters import Attribution, attribution, record_filter
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.resolver import Resolver
from tokenbook.usage.query import Query
from tokenbook.usage.records import Sighting
from tokenbook.usage.times import utc_time

_NAMES_HELD = 4096


class Request(NamedTuple):
    sighting: Sighting
    names: Attribution
    log: str


def requests(snapshot: Snapshot, query: Query) -> Iterator[Request]:
    """By time, source and session. Only the segments that span one moment are in memory together."""
    table, condition, values = snapshot.selection(query)
    owners = {id for (id,) in snapshot.db.execute(f"SELECT segment FROM {table} WHERE {condition}", values)}
    # Of equal copies, one that is still on disk is named as the log, whichever holds the sums.
    copies = snapshot.db.execute(
        "SELECT other FROM overlaps JOIN segments ON id = segment"
        f" WHERE file IN {id_list(snapshot.departed)} AND id IN {id_list(owners)}"
    )
    owners |= {id for (id,) in copies} - snapshot.hidden
    is_wanted = record_filter(snapshot, query)
    names_of = lru_cache(_NAMES_HELD)(partial(attribution, snapshot))
    pending: list[tuple[datetime, str, str, int, int, Request]] = []
    for segment, owned, *_ in Resolver(snapshot.db, snapshot.hidden, snapshot.departed).outcomes(owners):
        begins, owner, named = utc_time(segment.first), segment.owner, None
        source, id, log = segment.source, segment.id, segment.path
        while pending and pending[0][0] < begins:
            yield heapq.heappop(pending)[-1]
        for position, s in enumerate(owned):
            if s.counted and is_wanted(segment, s.at, s.origin, s.model, s.provider):
                # Most have the names of the one before, which is quicker to test than to look up.
                if (own := (s.origin, s.model, s.provider)) != named:
                    named, names = own, names_of(owner, *own)
                request = tuple.__new__(Request, (s, names, log))
                heapq.heappush(pending, (s.at, source, s.origin.session, id, position, request))
    while pending:
        yield heapq.heappop(pending)[-1]


def require_sound(snapshot: Snapshot, query: Query) -> None:
    """For output that cannot be taken back: raises now if reading the query's records would later."""
    from tokenbook.ledger.store.repair import unreadable_segments

    select = "SELECT id FROM segments WHERE last >= coalesce(?, last) AND first <= coalesce(?, first)"
    ids = {id for (id,) in snapshot.db.execute(select, (query.start, query.end))}
    ids.update(
        id for (id,) in snapshot.db.execute(f"SELECT other FROM overlaps WHERE segment IN {id_list(ids)}")
    )
    if unreadable_segments(snapshot.db, ids - snapshot.hidden):
        raise DamagedRowError("a segment of the ledger is damaged")
