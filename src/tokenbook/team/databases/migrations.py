"""The tables that hold a team's data, as a list of migrations. The version is the number of them applied.

A released migration never changes. Whatever can be made again from the sightings (functions, views, sums)
is not here: it follows from the columns in `sql`, and gains what it lacks after any migration.

A new column has a default, because a push that began before the upgrade does not name it.
"""

from typing import NamedTuple


class Migration(NamedTuple):
    postgres: tuple[str, ...]  # `{s}` is the schema.
    # `{s}` is the ending of a shard's tables. There is no transaction, so each must be safe to repeat.
    clickhouse: tuple[str, ...]


_FIRST = Migration(
    postgres=(
        "CREATE TABLE {s}.tokenbook_team (version integer PRIMARY KEY)",
        "INSERT INTO {s}.tokenbook_team VALUES (1)",
        """CREATE TABLE {s}.tokenbook_people (
            person text PRIMARY KEY CHECK (length(person) BETWEEN 1 AND 64), login name NOT NULL
        )""",
        """CREATE TABLE {s}.tokenbook_machines (
            person text, machine text CHECK (length(machine) BETWEEN 1 AND 64), ledger text,
            sequence bigint NOT NULL, seen bigint NOT NULL, PRIMARY KEY (person, machine, ledger)
        )""",
        """CREATE TABLE {s}.tokenbook_sightings (
            key bigint NOT NULL, at bigint NOT NULL, ended bigint NOT NULL, revision bigint NOT NULL,
            cost bigint NOT NULL, input bigint NOT NULL, cache_read bigint NOT NULL,
            cache_write bigint NOT NULL, output bigint NOT NULL, reasoning bigint NOT NULL,
            cache_write_1h bigint NOT NULL, sequence bigint NOT NULL,
            digest integer NOT NULL, copy integer NOT NULL, parser integer NOT NULL, logged integer NOT NULL,
            single integer NOT NULL, quarter integer NOT NULL,
            person text COLLATE "C" NOT NULL, machine text COLLATE "C" NOT NULL,
            source text COLLATE "C" NOT NULL, session text COLLATE "C" NOT NULL,
            project text COLLATE "C" NOT NULL, repository text COLLATE "C" NOT NULL,
            branch text COLLATE "C" NOT NULL, subagent text COLLATE "C" NOT NULL,
            model text COLLATE "C" NOT NULL, provider text COLLATE "C" NOT NULL,
            tier text COLLATE "C" NOT NULL,
            contested boolean NOT NULL DEFAULT false, -- Whether its key has other sightings.
            PRIMARY KEY (key, digest)
        )""",
        "CREATE INDEX tokenbook_sightings_by_time ON {s}.tokenbook_sightings (quarter, person)",
        """CREATE INDEX tokenbook_sightings_contested ON {s}.tokenbook_sightings (quarter, person)
            WHERE contested""",
    ),
    clickhouse=(
        """CREATE TABLE IF NOT EXISTS tokenbook_machines{s} (
            person String, machine String, ledger String,
            sequence SimpleAggregateFunction(max, Int64), seen SimpleAggregateFunction(max, Int64)
        ) ENGINE AggregatingMergeTree ORDER BY (person, machine, ledger)""",
        """CREATE TABLE IF NOT EXISTS tokenbook_sightings{s} (
            key Int64, digest Int32, at Int64, copy Int8, ended Int64, revision Int64, parser Int32,
            logged Int8, single Int8, cost Int64, input Int64, cache_read Int64, cache_write Int64,
            output Int64, reasoning Int64, cache_write_1h Int64,
            source LowCardinality(String), session LowCardinality(String), project LowCardinality(String),
            repository LowCardinality(String), branch LowCardinality(String), subagent LowCardinality(String),
            model LowCardinality(String), provider LowCardinality(String), tier LowCardinality(String),
            person LowCardinality(String), machine LowCardinality(String),
            sequence Int64, day Int32, quarter Int32
        ) ENGINE ReplacingMergeTree(sequence) ORDER BY (day, person, key, digest)
        SETTINGS index_granularity = 2048""",
        """CREATE TABLE IF NOT EXISTS tokenbook_keys{s} (
            key Int64, digest Int32, day Int32, person LowCardinality(String)
        ) ENGINE ReplacingMergeTree ORDER BY (key, digest, day, person) SETTINGS index_granularity = 1024""",
    ),
)

_OF_A_RATE = (
    "day_from", "day_until", "weekday_from", "weekday_until", "time_from", "time_until", "prompt_from",
    "prompt_until", "is_priced", "knows_searches", "beats_estimates", "per_input", "per_cache_read",
    "per_cache_write", "per_cache_write_1h", "per_output", "per_reasoning", "per_request", "per_web_search",
)  # fmt: skip
_SECOND = Migration(
    postgres=(
        """ALTER TABLE {s}.tokenbook_sightings
            ADD web_searches bigint NOT NULL DEFAULT 0, ADD requests bigint NOT NULL DEFAULT 1,
            ADD pr text COLLATE "C" NOT NULL DEFAULT '',
            ADD tariff text COLLATE "C" NOT NULL DEFAULT '',
            ADD account text COLLATE "C" NOT NULL DEFAULT 'default'""",
        "ALTER TABLE {s}.tokenbook_machines ADD lacks text NOT NULL DEFAULT '' CHECK (length(lacks) <= 4096)",
        "ALTER TABLE {s}.tokenbook_team ADD prices text NOT NULL DEFAULT 'null'",
        f"""CREATE TABLE {{s}}.tokenbook_rates (
            name text COLLATE "C", place bigint, PRIMARY KEY (name, place),
            {", ".join(f"{name} bigint NOT NULL CHECK ({name} >= 0)" for name in _OF_A_RATE)}
        )""",
        """CREATE TABLE {s}.tokenbook_tariffs (
            model text COLLATE "C", provider text COLLATE "C", tier text COLLATE "C",
            chosen text COLLATE "C" NOT NULL
        )""",
    ),
    clickhouse=(
        """ALTER TABLE tokenbook_sightings{s}
            ADD COLUMN IF NOT EXISTS web_searches Int64, ADD COLUMN IF NOT EXISTS requests Int64 DEFAULT 1,
            ADD COLUMN IF NOT EXISTS pr LowCardinality(String),
            ADD COLUMN IF NOT EXISTS tariff LowCardinality(String),
            ADD COLUMN IF NOT EXISTS account LowCardinality(String) DEFAULT 'default'""",
        # It begins with the time, so that the greatest is the latest.
        """ALTER TABLE tokenbook_machines{s}
            ADD COLUMN IF NOT EXISTS lacks SimpleAggregateFunction(max, String)""",
        f"""CREATE TABLE IF NOT EXISTS tokenbook_rates{{s}} (
            name String, place Int64, {", ".join(f"{name} Int64" for name in _OF_A_RATE)}
        ) ENGINE ReplacingMergeTree ORDER BY (name, place)""",
        """CREATE TABLE IF NOT EXISTS tokenbook_tariffs{s} (
            model String, provider String, tier String, chosen String, begun Int64
        ) ENGINE ReplacingMergeTree(begun) ORDER BY (model, provider, tier)""",
    ),
)

MIGRATIONS = (_FIRST, _SECOND)
