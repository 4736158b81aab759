"""Makes sums of tool calls from the stored records, and saves those that later runs can use."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from datetime import datetime
from operator import attrgetter

from tokenbook.ledger.errors import LedgerError
from tokenbook.ledger.identity import Segment
from tokenbook.ledger.query.activity import calls_of, families_of, relatives
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.columns import TOOL_NAMES, TOOL_SUMS, insertion
from tokenbook.ledger.store.database import connect, id_list, transaction
from tokenbook.ledger.store.tool_families import forget_tool_sums
from tokenbook.usage.query import QUARTER_MS, Query
from tokenbook.usage.records import ToolCall, ToolResult
from tokenbook.usage.times import MILLISECOND, milliseconds

_names = attrgetter(*TOOL_NAMES[:-1])

Made = tuple[ToolCall, ToolResult | None, Segment]


def sum_and_save(snapshot: Snapshot, segments: Collection[int], table: str) -> set[int]:
    """Puts the sums of the segments' families in a temporary table. Returns the families' segments."""
    families = list(families_of(snapshot, sorted(segments)))
    with_calls = {id for (id,) in snapshot.db.execute("SELECT id FROM segments WHERE tool_calls")}
    made = (calls_of(snapshot, family) for family in families if any(s.id in with_calls for s in family))
    snapshot.db.executemany(insertion(table, TOOL_SUMS), (row for m in made for row in _sums(m)))

    partial = relatives(snapshot, snapshot.hidden)
    whole = [family for family in families if not any(segment.id in partial for segment in family)]
    if whole and snapshot.scope.ledger:
        # A ledger that is busy or read-only costs the next run some time, and nothing else.
        with suppress(sqlite3.Error, LedgerError):
            _save(snapshot, snapshot.scope.ledger, whole, table)
    return {segment.id for family in families for segment in family}


def sum_within(snapshot: Snapshot, segments: Collection[int], query: Query, table: str) -> None:
    """Puts the sums of these segments' calls within the range in a temporary table, by quarter hour."""
    start, end = query.start or 0, 2**63 if query.end is None else query.end
    for family in families_of(snapshot, segments):
        quarters: dict[int, list[Made]] = defaultdict(list)
        for call, result, owner in calls_of(snapshot, family):
            if owner.id in segments and start <= (at := milliseconds(call.at)) < end:
                quarters[at // QUARTER_MS].append((call, result, owner))
        rows = (row for made in quarters.values() for row in _sums(made))
        snapshot.db.executemany(insertion(table, TOOL_SUMS), rows)


class _Sum:
    def __init__(self, first: datetime) -> None:
        self.first = first
        self.calls = self.errors = self.unknown = self.timed = self.milliseconds = self.longest = 0


def _sums(calls: Iterable[Made]) -> Iterator[tuple[object, ...]]:
    sums: dict[tuple[object, ...], _Sum] = {}
    by_tool: dict[str, _Sum] = {}  # In the place of the last call, where the next one mostly is too.
    place = None
    for call, result, owner in calls:
        if (own := (call.origin, call.model, owner)) != place:
            place, by_tool = own, {}
        if (s := by_tool.get(call.name)) is None:
            key = call.name, *owner.owner, call.origin.directory, owner.id, *_names(call.origin), call.model
            s = by_tool[call.name] = sums.get(key) or sums.setdefault(key, _Sum(call.at))
        s.calls += 1
        if call.at < s.first:
            s.first = call.at
        if result is None or result.failed is None:
            s.unknown += 1
        elif result.failed:
            s.errors += 1
        if result is not None:
            s.timed += 1
            if (length := (result.at - call.at) // MILLISECOND) > 0:
                s.milliseconds += length
                if length > s.longest:
                    s.longest = length
    for key, s in sums.items():
        yield *key, milliseconds(s.first), s.calls, s.errors, s.unknown, s.timed, s.milliseconds, s.longest


def _save(snapshot: Snapshot, ledger: str, families: list[list[Segment]], table: str) -> None:
    """On a connection of its own, because a commit would end the snapshot."""
    with closing(connect(ledger, wait=0)) as db, transaction(db):
        ids = id_list(segment.id for family in families for segment in family)
        now = set(db.execute(f"SELECT id, retired FROM segments WHERE id IN {ids}"))
        members = [
            (segment.id, family[0].id, segment.retired)
            for family in families
            if all((segment.id, segment.retired) in now for segment in family)
            for segment in family
        ]
        standing = [id for id, _, _ in members]
        forget_tool_sums(db, standing)
        db.executemany("INSERT INTO tool_families VALUES (?, ?, ?)", members)
        rows = snapshot.db.execute(f"SELECT * FROM {table} WHERE segment IN {id_list(standing)}")
        db.executemany(insertion("tool_sums", TOOL_SUMS), rows)
