"""What ClickHouse makes from the sightings, and the tables that a pusher inserts into.

All sightings of a key lie on one shard, so each shard settles its own requests and their sums add up.
A pusher only inserts, into the STEPS in turn; materialized views do the work with their definer's rights.
Sums are one row for each cell (a person's UTC day), and the row that was begun last replaces the others.
Of two pushers of one key, at least one begins after both have inserted, so no lock is needed.
`begun` is the server's time, asked for in an earlier statement: within one, tables are read before now().
"""

from collections.abc import Iterator, Sequence

from tokenbook.team.databases import sql, tariffs
from tokenbook.usage.query import DAY_MS, DAY_QUARTERS, QUARTER_MS

STEPS = ("tokenbook_inbox", "tokenbook_settle", "tokenbook_add_up")
INBOX = (*sql.NUMBERS, *sql.LABELS, *sql.PUSHER, "sequence")
NOW = "toUnixTimestamp64Micro(now64(6))"
WIDE_COST = "toInt128(cost)"

_IN_CELL = tuple(name for name in (*sql.SUM_KEYS, *sql.MEASURES) if name != "person")
_IN_DAY = (*sql.TOTAL_KEYS, *sql.MEASURES)
_TYPES = {
    **dict.fromkeys((*sql.PUSHER, *sql.LABELS), "LowCardinality(String)"),
    **dict.fromkeys(("day", "quarter", "digest", "parser"), "Int32"),
    "rates": "String",
    **dict.fromkeys(("copy", "logged", "single"), "Int8"),
}
_AS_DEFINER = "DEFINER = CURRENT_USER SQL SECURITY DEFINER"
_SHARDED_BY = {"inbox": "key", "settle": "key", "add_up": "key", "machines": "cityHash64(person)"}


def generated(bands: Sequence[int], cluster: str | None, migrated: bool) -> Iterator[str]:
    """For one server. In a cluster, its own tables end in `_shard`, behind Distributed ones.

    Pushes and reports go on meanwhile, so nothing is dropped, and each step leaves the sums right.
    """
    s = suffix(cluster)
    for name, (columns, engine) in _tables().items():
        yield f"CREATE TABLE IF NOT EXISTS tokenbook_{name}{s} ({', '.join(columns)}) ENGINE {engine}"
        if migrated:
            additions = (f"ADD COLUMN IF NOT EXISTS {column}" for column in columns)
            yield f"ALTER TABLE tokenbook_{name}{s} {', '.join(additions)}"
    for target, select in _jobs(s, bands).items():
        view, table = f"tokenbook_to_{target}{s}", f"tokenbook_{target}{s}"
        yield f"CREATE MATERIALIZED VIEW IF NOT EXISTS {view} TO {table} {_AS_DEFINER} AS {select}"
        if migrated or target == "cells":  # The bands may be new.
            yield f"ALTER TABLE {view} MODIFY QUERY {select}"
    create = "CREATE OR REPLACE {}" if migrated else "CREATE {} IF NOT EXISTS"
    for name, select in (views := _views(s)).items():
        yield f"{create.format('VIEW')} tokenbook_{name}{s} {_AS_DEFINER} AS {select}"
    for name in (*_SHARDED_BY, *views, "rates", "tariffs") if cluster else ():
        shard = f"tokenbook_{name}{s}"
        by = f", {_SHARDED_BY[name]}" if name in _SHARDED_BY else ""
        engine = f"Distributed('{cluster}', currentDatabase(), {shard}{by})"
        yield f"{create.format('TABLE')} tokenbook_{name} AS {shard} ENGINE {engine}"
    yield f"{create.format('VIEW')} tokenbook_costs {_AS_DEFINER} AS {_costs()}"


def suffix(cluster: str | None) -> str:
    return "_shard" if cluster else ""


def find_contested(s: str) -> str:
    """Before a rebuild, which would otherwise read all keys for each span of days."""
    return f"""
        INSERT INTO tokenbook_contested{s}
        SELECT key, day, person FROM tokenbook_keys{s} WHERE key IN ({_contested(s, "1")})
    """


def rebuild(s: str, bands: Sequence[int], first: int, last: int) -> dict[str, str]:
    """By table and columns, one server's sums for the days from first to last, without `begun`."""
    within = f"day BETWEEN {first:d} AND {last:d}"
    cells = (
        f"SELECT day, person FROM tokenbook_sightings{s} WHERE {within}"
        f" UNION DISTINCT SELECT day, person FROM tokenbook_cells{s} WHERE {within}"
    )
    days = f"SELECT DISTINCT day FROM tokenbook_cells{s} WHERE {within}"
    contested = f"SELECT key FROM tokenbook_contested{s} WHERE {within}"
    return {
        f"tokenbook_cells{s} (begun, day, person, {_each(_IN_CELL)})": _cells(
            s, bands, cells, contested, f"tokenbook_contested{s}"
        ),
        f"tokenbook_days{s} (begun, day, {_each(_IN_DAY)})": _days(s, days),
    }


def _rates(table: str) -> str:
    """For `tokenbook_rates`, given tariffs' rows in the column `rates`."""
    return f"""
        SELECT lower(left(hex(SHA256(rates)), {tariffs.NAME_LENGTH})) AS name, toInt64(position) AS place,
            {", ".join(f"rate[{at}] AS {name}" for at, name in enumerate(tariffs.COLUMNS, 1))}
        FROM (SELECT rates, JSONExtract(rates, 'Array(Array(Int64))') AS rows FROM {table} WHERE rates != '')
        ARRAY JOIN rows AS rate, arrayEnumerate(rows) AS position
        WHERE NOT throwIf(arrayMin(rate) < 0, 'A rate is not sound')
    """


def _costs() -> str:
    """Over all shards, since a tariff is stored on any one of them."""
    return tariffs.costs(
        "tokenbook_sums",
        "(SELECT model, provider, tier, argMax(chosen, begun) AS chosen FROM tokenbook_tariffs GROUP BY ALL)",
        "(SELECT DISTINCT * FROM tokenbook_rates)",
        day="toDate32('1970-01-01') + day",
        wide="toInt128({})",
        dollars="toDecimal128({}, 0) * toDecimal128('0.000000000001', 12)",
    )


def _tables() -> dict[str, tuple[list[str], str]]:
    """The columns and engine of each table that holds nothing of its own."""
    return {
        "inbox": (_columns(INBOX), "Null"),
        # Tariffs come with this step, so that pushers need no grant for them.
        "settle": (_columns(("key", "begun", "rates")), "Null"),
        "add_up": (_columns(("key", "begun")), "Null"),
        "contested": (_columns(("key", "day", "person")), "ReplacingMergeTree ORDER BY (key, day, person)"),
        "cells": (
            _columns(("begun", "day", "person")) + _arrays(_IN_CELL),
            "ReplacingMergeTree(begun) ORDER BY (day, person) SETTINGS index_granularity = 256",
        ),
        "days": (
            _columns(("begun", "day")) + _arrays(_IN_DAY),
            "ReplacingMergeTree(begun) ORDER BY day SETTINGS index_granularity = 8",
        ),
    }


def _jobs(s: str, bands: Sequence[int]) -> dict[str, str]:
    """The materialized views, by the table that each fills."""

    def touched(columns: str, step: str) -> str:
        return f"SELECT DISTINCT {columns} FROM tokenbook_keys{s} WHERE key IN (SELECT key FROM {step})"

    inbox, settle, add_up = (f"{step}{s}" for step in STEPS)
    day, quarter = f"intDiv(at, {DAY_MS}) AS day", f"intDiv(at, {QUARTER_MS}) AS quarter"
    cells = touched("day, person", settle)
    contested = _contested(
        s, f"key IN (SELECT key FROM tokenbook_sightings{s} WHERE (day, person) IN ({cells}))"
    )
    # Not a constraint, which a Null table cannot change for a new counter.
    sound = f"{inbox} WHERE NOT throwIf(NOT ({sql.IS_SOUND}), 'A count or a time is not sound')"
    return {
        "keys": f"SELECT key, digest, {day}, person FROM {sound}",
        "sightings": f"SELECT {', '.join(INBOX)}, {day}, {quarter} FROM {sound}",
        "rates": _rates(settle),
        "cells": _triggered(settle, _cells(s, bands, cells, contested, f"tokenbook_keys{s}")),
        "days": _triggered(add_up, _days(s, touched("day", add_up))),
    }


def _views(s: str) -> dict[str, str]:
    judged = _events(s, "1", _contested(s, "1"), f"tokenbook_keys{s}")
    events = f"({judged}) WHERE {sql.IS_COUNTED}"
    return {
        "sums": f"SELECT day, person, {_unpacked(f'tokenbook_cells{s}', _IN_CELL)}",
        "totals": f"SELECT day, {_unpacked(f'tokenbook_days{s}', _IN_DAY)}",
        "events": f"SELECT intDiv(quarter, {DAY_QUARTERS}) AS day, * FROM {events}",
    }


def _columns(names: Sequence[str]) -> list[str]:
    return [f"{name} {_TYPES.get(name, 'Int64')}" for name in names]


def _arrays(names: Sequence[str]) -> list[str]:
    """A row's arrays must be of one length, also in rows that are older than a column."""
    first, *others = names
    types = {name: _TYPES.get(name, "Int64") for name in names} | {"cost": "Int128"}
    return [
        f"each_{first} Array({types[first]})",
        *(
            f"each_{name} Array({types[name]})"
            f" DEFAULT arrayWithConstant(length(each_{first}), defaultValueOfTypeName('{types[name]}'))"
            for name in others
        ),
    ]


def _each(names: Sequence[str]) -> str:
    return ", ".join(f"each_{name}" for name in names)


def _packed(names: Sequence[str]) -> str:
    return ", ".join(f"groupArray({'all_' * (name in sql.MEASURES)}{name}) AS each_{name}" for name in names)


def _unpacked(table: str, names: Sequence[str]) -> str:
    return f"{', '.join(names)} FROM {table} FINAL ARRAY JOIN {', '.join(f'each_{n} AS {n}' for n in names)}"


def _triggered(table: str, select: str) -> str:
    """A materialized view runs on inserts into the leftmost table of its query."""
    asked = f"SELECT least(begun, {NOW}) AS since FROM {table} LIMIT 1"
    return f"SELECT since AS begun, made.* FROM ({asked}) AS asked CROSS JOIN ({select}) AS made"


def _contested(s: str, condition: str) -> str:
    return f"""
        SELECT key FROM tokenbook_keys{s} WHERE {condition} GROUP BY key HAVING min(digest) != max(digest)
        SETTINGS optimize_aggregation_in_order = 1
    """


def _events(s: str, condition: str, contested: str, homes: str) -> str:
    """At least those whose sightings meet the condition. `homes` has the cells of the contested keys."""
    rivals = f"""
        SELECT * FROM tokenbook_sightings{s} WHERE key IN ({contested})
        AND (day, person) IN (SELECT day, person FROM {homes} WHERE key IN ({contested}))
    """
    return f"""
        SELECT {sql.EVENT} FROM tokenbook_sightings{s} FINAL WHERE {condition} AND key NOT IN ({contested})
        UNION ALL {sql.resolved(rivals)}
    """


def _cells(s: str, bands: Sequence[int], cells: str, contested: str, homes: str) -> str:
    """A cell that has lost all its requests gets an empty row, from the outer join."""
    events = _events(s, f"(day, person) IN ({cells})", contested, homes)
    sums = sql.folded(f"({sql.as_sums(events, bands)})", sql.SUM_KEYS, WIDE_COST)
    return f"""
        SELECT day, person, {_each(_IN_CELL)}
        FROM ({cells}) AS touched LEFT JOIN (
            SELECT toInt32(intDiv(quarter, {DAY_QUARTERS})) AS day, person, {_packed(_IN_CELL)}
            FROM ({sums}) GROUP BY day, person
        ) AS packed USING (day, person)
    """


def _days(s: str, days: str) -> str:
    sums = f"(SELECT day, {_unpacked(f'tokenbook_cells{s}', _IN_DAY)} WHERE day IN ({days}))"
    return f"""
        SELECT day, {_each(_IN_DAY)}
        FROM ({days}) AS touched LEFT JOIN (
            SELECT day, {_packed(_IN_DAY)} FROM ({sql.folded(sums, ("day", *sql.TOTAL_KEYS))}) GROUP BY day
        ) AS packed USING (day)
    """
