"""What PostgreSQL and ClickHouse share: the columns, the identity rule and the sums, in SQL that both speak.

A database holds sightings, one for each thing that a machine has said of a request. After each push, the
sums that those sightings touch are made again from them, so a repeat changes nothing.
"""

from collections.abc import Iterable, Sequence

from tokenbook.team.databases.migrations import MIGRATIONS
from tokenbook.usage.fields import COUNTS, FOLDER, LOG, ORIGIN, PRICED_BY, held_by
from tokenbook.usage.money import DOLLAR
from tokenbook.usage.records import MAX_COUNT, MAX_DOLLARS
from tokenbook.usage.times import LATEST_MS

VERSION = len(MIGRATIONS)

PUSHER = ("person", "machine")
# Folders within a project do not travel.
PLACE = tuple(name for name in held_by(LOG, ORIGIN, FOLDER) if name not in (*PUSHER, "directory"))
RATE = PRICED_BY
LABELS = (*PLACE, *RATE, "tariff")  # See `tariffs`.
# `digest` tells apart the sightings of one key. `ended` is when the log ended, as of the push.
NUMBERS = (
    "key", "digest", "at", "copy", "ended", "revision", "parser", "logged", "single", "cost", *COUNTS,
    "requests",
)  # fmt: skip
IS_SOUND = " AND ".join(
    [
        f"at BETWEEN 0 AND {LATEST_MS} AND logged BETWEEN 0 AND 2",
        f"cost BETWEEN 0 AND {MAX_DOLLARS * DOLLAR}",
        *(f"{name} BETWEEN 0 AND {MAX_COUNT}" for name in (*COUNTS, "requests")),
    ]
)

_CLAIMED = ("quarter", "at", *PUSHER, *PLACE)
_COUNTED = (*RATE, "logged", "single", "cost", *COUNTS, "requests", "tariff")
EVENT_COLUMNS = (*_CLAIMED, *_COUNTED)
EVENT = ", ".join(EVENT_COLUMNS)

# `sums` are by all that a report can ask for. `totals` are by what most reports ask for, so their number
# does not grow with the team. Requests with a web search are apart, since its fee may be unknown.
SUM_KEYS = ("quarter", *PUSHER, *LABELS, "logged", "searched", "band")
TOTAL_KEYS = ("quarter", "source", *RATE, "logged", "searched", "band")
MEASURES = ("prompt", "first", "last", "events", *COUNTS, "cost")
_FOLDS = {"prompt": "max", "first": "min", "last": "max"}

PROMPT = "input + cache_read + cache_write"
IS_COUNTED = f"{PROMPT} + output + web_searches > 0"  # A sighting with none of these withdraws its request.


def resolved(sightings: str) -> str:
    """The requests of some keys, given all their sightings: `ledger.identity`, for a database.

    What a machine said before its latest word is retired, and what its older parser said is dropped.
    """
    rank = (
        "revision", "parser", f"{PROMPT} + output", "reasoning", "cache_write_1h", "logged", "NOT retired",
        "cost", "tier", "model", "provider", "single", *COUNTS, "requests",
    )  # fmt: skip
    best_first = ", ".join(f"{part} DESC" for part in dict.fromkeys(rank))
    return f"""
        SELECT {", ".join((*_CLAIMED, *(f"best_{name} AS {name}" for name in _COUNTED)))} FROM (
            SELECT {", ".join((*_CLAIMED, *(f"first_value({n}) OVER best AS best_{n}" for n in _COUNTED)))},
                row_number() OVER (
                    PARTITION BY key
                    ORDER BY at, copy, session <> first_session, retired, machine, person, digest
                ) AS claim
            FROM (
                SELECT *, first_value(session) OVER (
                    PARTITION BY key ORDER BY at, copy, retired, ended, session
                ) AS first_session
                FROM (
                    SELECT *, sequence < max(sequence) OVER own AS retired, max(parser) OVER own AS newest
                    FROM ({sightings}) AS seen WINDOW own AS (PARTITION BY key, person, machine)
                ) AS aged WHERE parser = newest
            ) AS named WINDOW best AS (PARTITION BY key ORDER BY {best_first})
        ) AS judged WHERE claim = 1
    """


def as_sums(events: str, bands: Sequence[int]) -> str:
    """Each request as a sum of one. `band` is the highest threshold that its prompt is above."""
    steps = " ".join(f"WHEN {PROMPT} > {above:d} THEN {above:d}" for above in sorted(bands, reverse=True))
    return f"""
        SELECT {", ".join(SUM_KEYS[:-2])}, CASE WHEN web_searches > 0 THEN 1 ELSE 0 END AS searched,
            CASE WHEN single = 0 THEN -1 {steps} ELSE 0 END AS band,
            CASE WHEN single = 0 THEN 0 ELSE {PROMPT} END AS prompt, at AS first, at AS last,
            requests AS events, {", ".join(COUNTS)}, cost
        FROM ({events}) AS counted WHERE {IS_COUNTED}
    """


def folded(sums: str, keys: Iterable[str], wide: str = "cost") -> str:
    """Sums added up by `keys`, then MEASURES, named `all_...`. `wide` is the cost in a type with room."""
    measures = (
        f"{_FOLDS.get(name, 'sum')}({wide if name == 'cost' else name}) AS all_{name}" for name in MEASURES
    )
    keys = ", ".join(keys)
    return f"SELECT {keys}, {', '.join(measures)} FROM {sums} GROUP BY {keys}"
