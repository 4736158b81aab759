"""Tool calls added up, from sums that the ledger keeps once a report has needed them.

Summing during a read would slow every first run, and decoding every call would slow every report.
"""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.columns import OF_LOG, OF_ORIGIN, TOOL_KEY, TOOL_SUMS
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.tool_families import summed_with
from tokenbook.usage.query import QUARTER_MS, Query, local_day_sql

_COLUMNS = (*OF_LOG, *OF_ORIGIN, "model")

# For each snapshot that has its table `unsaved_tool_sums`, the segments whose stored sums it must not use.
_unusable: WeakKeyDictionary[Snapshot, set[int]] = WeakKeyDictionary()


class ToolUse(NamedTuple):
    """Calls of one tool in one folder."""

    group: tuple[str | int, ...]  # The values of `Query.by`.
    tool: str
    source: str
    project: str
    repository: str
    sessions: list[str]  # With repeats. Listed only for a query with no `by`.
    calls: int
    errors: int
    unknown: int  # Calls whose outcome was not logged.
    timed: int  # Calls with a result, which `milliseconds` and `longest` are about.
    milliseconds: int
    longest: int


def tool_uses(snapshot: Snapshot, query: Query) -> Iterator[ToolUse]:
    """The calls that `activity.tool_calls` gives. A tool and folder may come more than once.

    `query.by` takes "day", "model", and what a log or an origin holds.
    """
    if unknown := set(query.by).difference(_COLUMNS, ["day"]):
        raise ValueError(f"tool calls cannot be grouped by {unknown}")
    if snapshot not in _unusable:
        _unusable[snapshot] = _catch_up(snapshot)
    cut = _cut_by_time(snapshot, query)
    yield from _select(snapshot, query, "tool_sums", _unusable[snapshot] | cut)
    yield from _select(snapshot, query, "unsaved_tool_sums", cut)
    if cut:
        from tokenbook.ledger.query.tool_summing import sum_within

        _make_table(snapshot, "cut_tool_sums")
        sum_within(snapshot, cut, query, "cut_tool_sums")
        yield from _select(snapshot, query, "cut_tool_sums", ())


def _make_table(snapshot: Snapshot, name: str) -> None:
    columns = f"{', '.join(TOOL_SUMS)}, PRIMARY KEY ({', '.join(TOOL_KEY)})"
    snapshot.db.execute(f"CREATE TEMP TABLE IF NOT EXISTS {name} ({columns}) WITHOUT ROWID")
    snapshot.db.execute(f"DELETE FROM {name}")


def _catch_up(snapshot: Snapshot) -> set[int]:
    """Sums the families that are new, have changed, or are partly hidden. Returns the unusable segments."""
    changed = snapshot.db.execute(
        "SELECT id FROM segments LEFT JOIN tool_families ON segment = id"
        " WHERE tool_families.retired IS NOT segments.retired"
    )
    _make_table(snapshot, "unsaved_tool_sums")
    wanting = (summed_with(snapshot.db, snapshot.hidden) | {id for (id,) in changed}) - snapshot.hidden
    if not wanting:
        return snapshot.hidden

    from tokenbook.ledger.query.tool_summing import sum_and_save

    return snapshot.hidden | sum_and_save(snapshot, wanting, "unsaved_tool_sums")


def _cut_by_time(snapshot: Snapshot, query: Query) -> set[int]:
    """The segments that lie on both sides of the range's start or end, or of a midnight that matters."""
    cuts = [f"first < {at:d} AND last >= {at:d}" for at in (query.start, query.end) if at is not None]
    if "day" in query.by:
        within = f"last >= {query.start or 0:d} AND first < {query.end or 2**62:d}"
        cuts.append(f"{within} AND {_day(query, 'first')} != {_day(query, 'last')}")
    rows = snapshot.db.execute(f"SELECT id FROM segments WHERE ({' OR '.join(cuts) or 0}) AND tool_calls")
    return {id for (id,) in rows} - snapshot.hidden


def _day(query: Query, column: str) -> str:
    return local_day_sql(query.offsets).replace("quarter", f"{column} / {QUARTER_MS}")


def _select(snapshot: Snapshot, query: Query, table: str, without: Collection[int]) -> Iterator[ToolUse]:
    where = {name: set(kept) for name, kept in query.where.items()}
    if "provider" in where:
        served = snapshot.models_of(where["provider"])
        where["model"] = where.get("model", served) & served
    filtered = [name for name in _COLUMNS if name in where]
    # The plus signs keep SQLite to the key's order.
    conditions = [f"+{name} IN (SELECT value FROM json_each(?))" for name in filtered]
    conditions.append(f"+segment NOT IN {id_list(without)}")
    if query.start is not None:
        conditions.append(f"first >= {query.start:d}")
    if query.end is not None:
        conditions.append(f"first < {query.end:d}")
    by = [_day(query, "first") if name == "day" else name for name in query.by]
    sessions = "NULL" if by else "json_group_array(session)"
    split = ["session"] * bool(snapshot.projects.by_session)
    groups = ", ".join(["tool, source, machine, account, directory", *by, *split])
    rows = snapshot.db.execute(
        f"SELECT {sessions}, sum(calls), sum(errors), sum(unknown), sum(timed),"
        f" sum(milliseconds), max(longest), {groups} FROM {table}"
        f" WHERE {' AND '.join(conditions)} GROUP BY {groups}",
        [json.dumps(list(where[name])) for name in filtered],
    )
    for row in rows.fetchall():
        tool, source, machine, _, directory = row[7:12]
        project, repository = snapshot.projects.of(machine, directory, row[-1] if split else "")
        if (project, repository) in query.strays:
            continue
        if project in where.get("project", [project]) and repository in where.get("repository", [repository]):
            yield ToolUse(
                row[12 : 12 + len(by)],
                tool,
                source,
                project,
                repository,
                [] if by else json.loads(row[0]),
                *row[1:7],
            )
