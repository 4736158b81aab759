"""The capture database's tables, as a list of migrations. Its version is the number of them applied.

A migration is literal text, never changes once released, and ends by putting its number in the version view.
A view cannot be emptied with the tables, and leaves SQLite's user_version to an application sharing the file.

Recorders of version 1 never ask for the version, and go on writing after an upgrade. So that they stay right:
- tokenbook_call_sums keeps its columns, their order and its key. Sums by anything else get their own table.
- A new column of tokenbook_calls may be NULL. They also end jobs that a newer recorder began, so whatever
  must follow every ending is done by a trigger, or worked out from the call's row.
- No table or index of version 1 is dropped or renamed: they would make it again.
- Where they must be refused, a trigger raises an error that says why. A constraint will not do: on SQLite
  they INSERT OR IGNORE, so the row would be skipped and the call sent.
"""

import time
from collections.abc import Sequence
from typing import Literal

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores.database import Execute

Dialect = Literal["sqlite", "postgres"]
Migration = dict[Dialect, Sequence[str]]


def _first_tables(uuid: str, json: str, storage: str) -> Sequence[str]:
    return (
        f"""CREATE TABLE IF NOT EXISTS tokenbook_calls (
            id {uuid} PRIMARY KEY, context_id {uuid} NOT NULL, parent_id {uuid}, kind text NOT NULL,
            provider text, model text, operation text, started_us bigint NOT NULL, finished_us bigint,
            state text NOT NULL DEFAULT 'pending', status integer, metrics {json}, job text, carried {json}
        ) {storage}""",
        f"""CREATE TABLE IF NOT EXISTS tokenbook_call_sums (quarters bigint NOT NULL, quarter bigint NOT NULL,
            kind text NOT NULL, provider text NOT NULL, model text NOT NULL, operation text NOT NULL,
            state text NOT NULL, tier text NOT NULL, variant text NOT NULL, basis text NOT NULL,
            band bigint NOT NULL, shape bigint NOT NULL, position bigint NOT NULL, first_us bigint NOT NULL,
            last_us bigint NOT NULL, prompt bigint NOT NULL, events bigint NOT NULL,
            cost_micro bigint NOT NULL, cost_pico bigint NOT NULL, input bigint NOT NULL,
            cache_read bigint NOT NULL, cache_write bigint NOT NULL, output bigint NOT NULL,
            reasoning bigint NOT NULL, cache_write_1h bigint NOT NULL, cache_write_12h bigint NOT NULL,
            input_audio bigint NOT NULL, input_image bigint NOT NULL, cache_read_audio bigint NOT NULL,
            output_audio bigint NOT NULL, output_image bigint NOT NULL, images bigint NOT NULL,
            milliseconds bigint NOT NULL, characters bigint NOT NULL, web_searches bigint NOT NULL,
            requests bigint NOT NULL, PRIMARY KEY (quarters, quarter, kind, provider, model, operation, state,
            tier, variant, basis, band, shape, position)) {storage}""",
        f"""CREATE TABLE IF NOT EXISTS tokenbook_coverage
            (id integer PRIMARY KEY, began_us bigint NOT NULL) {storage}""",
        "CREATE INDEX IF NOT EXISTS tokenbook_calls_by_time ON tokenbook_calls (started_us)",
        # Not `state = 'pending'`: PostgreSQL would then be free to scan this index to finalize one row.
        """CREATE INDEX IF NOT EXISTS tokenbook_calls_unfinished ON tokenbook_calls (started_us)
            WHERE finished_us IS NULL""",
        "CREATE INDEX IF NOT EXISTS tokenbook_calls_by_job ON tokenbook_calls (job) WHERE job IS NOT NULL",
    )


MIGRATIONS: Sequence[Migration] = (
    {
        "sqlite": _first_tables("text", "text", "WITHOUT ROWID"),
        "postgres": _first_tables("uuid", "jsonb", ""),
    },
    {
        "sqlite": ["CREATE VIEW IF NOT EXISTS tokenbook_capture_version AS SELECT 2 AS version"],
        "postgres": [
            "CREATE OR REPLACE VIEW tokenbook_capture_version AS SELECT 2 AS version",
            "GRANT SELECT ON tokenbook_capture_version TO PUBLIC",  # So that existing roles need no grant.
        ],
    },
)
VERSION = len(MIGRATIONS)
# A part of each write, at no cost of a round trip: the database can be upgraded under an open connection.
NOT_NEWER = f"(SELECT version FROM tokenbook_capture_version) <= {VERSION}"

_MARKERS = "('tokenbook_coverage', 'tokenbook_capture_version')"
_PRESENT = {
    "sqlite": f"SELECT name FROM sqlite_master WHERE name IN {_MARKERS}",
    "postgres": f"""
        SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relname IN {_MARKERS} AND nspname = ANY (current_schemas(false))
    """,
}


def stored_version(execute: Execute, dialect: Dialect, name: str) -> int:
    """0 if no recorder has made the tables. Raises for a database that this release must leave alone."""
    present = execute(_PRESENT[dialect], ())
    version = 1  # Which stored no version.
    if ("tokenbook_capture_version",) in present:
        ((version,),) = execute("SELECT version FROM tokenbook_capture_version", ())
    if version > VERSION:
        raise DatabaseError(
            f"{name} was written by a newer tokenbook (schema {version}; this one reads up to {VERSION}). "
            "It has not been changed. Upgrade tokenbook."
        )
    return version if ("tokenbook_coverage",) in present else 0


def migrate(execute: Execute, dialect: Dialect, name: str) -> None:
    """Run it in a transaction that keeps out other upgrades. One of them may have come first."""
    for migration in MIGRATIONS[stored_version(execute, dialect, name) :]:
        for statement in migration[dialect]:
            execute(statement, ())
    execute("INSERT INTO tokenbook_coverage VALUES (1, ?) ON CONFLICT DO NOTHING", (time.time_ns() // 1000,))
