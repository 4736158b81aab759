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

from collections.abc import Sequence
from typing import Literal

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.rows import now_us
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


def _labels(json: str, blob: str) -> Sequence[str]:
    return (
        f"ALTER TABLE tokenbook_calls ADD COLUMN labels {json}",
        "ALTER TABLE tokenbook_calls ADD COLUMN packed boolean",
        """CREATE INDEX tokenbook_calls_unpacked ON tokenbook_calls (started_us)
            WHERE labels IS NOT NULL AND finished_us IS NOT NULL AND packed IS NULL""",
        "DROP TABLE IF EXISTS tokenbook_call_packs",  # Left over, if the other tables were dropped by hand.
        f"""CREATE TABLE tokenbook_call_packs
            (first_us bigint NOT NULL, last_us bigint NOT NULL, runs {blob} NOT NULL)""",
        "CREATE INDEX tokenbook_call_packs_by_time ON tokenbook_call_packs (last_us, first_us)",
    )


_METER_TABLES = ("meters", "meter_totals", "unmetered", "refusals", "notices")


def _meters(uuid: str, json: str, storage: str) -> Sequence[str]:
    """See `caps.meters`. A call's `meters` have its hold, and those in `settled` have its cost instead."""
    return (
        *(
            f"ALTER TABLE tokenbook_calls ADD COLUMN {column}"
            for column in ("hold bigint", "meters text", "kept bigint", "settled text")
        ),
        "CREATE INDEX tokenbook_calls_kept ON tokenbook_calls (started_us) WHERE kept IS NOT NULL",
        *(f"DROP TABLE IF EXISTS tokenbook_{table}" for table in _METER_TABLES),
        # In `labels`, null stands for any value.
        f"""CREATE TABLE tokenbook_meters (id text PRIMARY KEY, start_us bigint NOT NULL,
            end_us bigint NOT NULL, labels {json} NOT NULL, round bigint NOT NULL, prices text) {storage}""",
        "CREATE INDEX tokenbook_meters_by_end ON tokenbook_meters (end_us)",
        f"""CREATE TABLE tokenbook_meter_totals
            (meter text, value text, used bigint NOT NULL, PRIMARY KEY (meter, value)) {storage}""",
        # Once a call is added its `meter` is NULL, so that no role needs the right to delete.
        f"CREATE TABLE tokenbook_unmetered (meter text, call {uuid})",
        "CREATE INDEX tokenbook_unmetered_by_meter ON tokenbook_unmetered (meter) WHERE meter IS NOT NULL",
        f"""CREATE TABLE tokenbook_refusals (meter text, cap bigint, value text, first_us bigint NOT NULL,
            PRIMARY KEY (meter, cap, value)) {storage}""",
        # When a `notify` command may next be run, in Unix seconds. NULL once it has succeeded.
        f"CREATE TABLE tokenbook_notices (id text PRIMARY KEY, due bigint) {storage}",
    )


_ENDED = "old.finished_us IS NULL AND new.finished_us IS NOT NULL"
_SQLITE_TRIGGER = f"""
    CREATE TRIGGER tokenbook_ended AFTER UPDATE OF finished_us ON tokenbook_calls WHEN {_ENDED} BEGIN
        INSERT INTO tokenbook_unmetered SELECT meter.id, new.id FROM tokenbook_meters AS meter
        WHERE end_us > new.started_us AND start_us <= new.started_us
            AND NOT instr(coalesce(new.settled, ''), meter.id)
            AND NOT EXISTS (
                SELECT 1 FROM json_each(meter.labels) AS wanted WHERE NOT EXISTS (
                    SELECT 1 FROM json_each(new.labels) AS own
                    WHERE own.key = wanted.key AND own.value = coalesce(wanted.value, own.value)));
    END
"""
_POSTGRES_TRIGGER = (
    """CREATE OR REPLACE FUNCTION tokenbook_ended() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE meter record;
    BEGIN
        FOR meter IN SELECT id, labels FROM tokenbook_meters WHERE end_us > new.started_us
            AND start_us <= new.started_us AND strpos(coalesce(new.settled, ''), id) = 0
            AND coalesce(new.labels, '{}') @> jsonb_strip_nulls(labels)
        LOOP
            IF coalesce(new.labels, '{}') ?& ARRAY(SELECT jsonb_object_keys(meter.labels)) THEN
                INSERT INTO tokenbook_unmetered VALUES (meter.id, new.id);
            END IF;
        END LOOP;
        RETURN NULL;
    END $$""",
    f"""CREATE TRIGGER tokenbook_ended AFTER UPDATE OF finished_us ON tokenbook_calls
        FOR EACH ROW WHEN ({_ENDED}) EXECUTE FUNCTION tokenbook_ended()""",
)
_GRANT_AS_FOR_THE_SUMS = """
    DO $$ DECLARE given record; BEGIN
        FOR given IN SELECT privilege_type, grantee
            FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
            WHERE oid = 'tokenbook_call_sums'::regclass
        LOOP
            EXECUTE format('GRANT %s ON tokenbook_call_packs, tokenbook_meters, tokenbook_meter_totals, '
                'tokenbook_unmetered, tokenbook_refusals, tokenbook_notices TO %s', given.privilege_type,
                CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
        END LOOP;
    END $$
"""
# `Database.write`. Planning costs more than running these statements, and a function keeps its plans even
# behind a pooler. They may be made while the table is empty, so the settings and the ANY leave one plan: look
# the ids up in the index, then a hash join.
_WRITE_FUNCTION = """
    CREATE OR REPLACE FUNCTION tokenbook_write
        (known integer, calls jsonb, endings jsonb, sums jsonb, charges jsonb)
    RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
    SET enable_nestloop = off SET enable_mergejoin = off SET jit = off AS $$
    DECLARE changed bigint; absent text; charge jsonb; total bigint;
    BEGIN
        IF current_setting('synchronous_commit') = 'off' THEN  -- Another user of a pooler can leave it so.
            SET LOCAL synchronous_commit = on;
        END IF;
        IF calls IS NOT NULL THEN
            INSERT INTO tokenbook_calls
                (id, context_id, parent_id, kind, provider, model, operation, started_us,
                labels, hold, meters)
            SELECT (c->>0)::uuid, (c->>1)::uuid, (c->>2)::uuid, c->>3, c->>4, c->>5, c->>6, (c->>7)::bigint,
                (c->>8)::jsonb, (c->>9)::bigint, c->>10
            FROM jsonb_array_elements(calls) AS c
            WHERE (SELECT version FROM tokenbook_capture_version) <= known ON CONFLICT DO NOTHING;
            GET DIAGNOSTICS changed = ROW_COUNT;
            -- A repeated write finds its rows there. A trigger can skip a row, or delete it again.
            IF changed < jsonb_array_length(calls)
                OR pg_stat_get_xact_tuples_deleted('tokenbook_calls'::regclass) > 0 THEN
                SELECT string_agg(c->>0, ' ') INTO absent FROM jsonb_array_elements(calls) AS c
                WHERE (SELECT true FROM tokenbook_calls WHERE id = (c->>0)::uuid) IS NULL;
            END IF;
        END IF;
        IF endings IS NOT NULL THEN
            UPDATE tokenbook_calls SET kind = e->>1, state = e->>2, finished_us = (e->>3)::bigint,
                status = (e->>4)::integer, metrics = (e->>5)::jsonb, job = e->>6, carried = (e->>7)::jsonb,
                kept = (e->>8)::bigint, settled = e->>9
            FROM jsonb_array_elements(endings) AS e
            WHERE id = ANY (ARRAY(SELECT (jsonb_array_elements(endings)->>0)::uuid))
                AND id = (e->>0)::uuid AND state = 'pending'
                AND (SELECT version FROM tokenbook_capture_version) <= known;
            GET DIAGNOSTICS changed = ROW_COUNT;
            IF changed < jsonb_array_length(endings) THEN RAISE no_data_found; END IF;
            INSERT INTO tokenbook_call_sums AS was
            SELECT (s->0)::bigint, (s->1)::bigint, s->>2, s->>3, s->>4, s->>5, s->>6, s->>7, s->>8, s->>9,
                (s->10)::bigint, (s->11)::bigint, (s->12)::bigint, (s->13)::bigint, (s->14)::bigint,
                (s->15)::bigint, (s->16)::bigint, (s->17)::bigint, (s->18)::bigint, (s->19)::bigint,
                (s->20)::bigint, (s->21)::bigint, (s->22)::bigint, (s->23)::bigint, (s->24)::bigint,
                (s->25)::bigint, (s->26)::bigint, (s->27)::bigint, (s->28)::bigint, (s->29)::bigint,
                (s->30)::bigint, (s->31)::bigint, (s->32)::bigint, (s->33)::bigint, (s->34)::bigint,
                (s->35)::bigint
            FROM jsonb_array_elements(sums) AS s
            ON CONFLICT (quarters, quarter, kind, provider, model, operation, state, tier, variant, basis,
                band, shape, position)
            DO UPDATE SET first_us = least(was.first_us, excluded.first_us),
                last_us = greatest(was.last_us, excluded.last_us),
                prompt = greatest(was.prompt, excluded.prompt),
                events = was.events + excluded.events, cost_micro = was.cost_micro + excluded.cost_micro,
                cost_pico = was.cost_pico + excluded.cost_pico, input = was.input + excluded.input,
                cache_read = was.cache_read + excluded.cache_read,
                cache_write = was.cache_write + excluded.cache_write, output = was.output + excluded.output,
                reasoning = was.reasoning + excluded.reasoning,
                cache_write_1h = was.cache_write_1h + excluded.cache_write_1h,
                cache_write_12h = was.cache_write_12h + excluded.cache_write_12h,
                input_audio = was.input_audio + excluded.input_audio,
                input_image = was.input_image + excluded.input_image,
                cache_read_audio = was.cache_read_audio + excluded.cache_read_audio,
                output_audio = was.output_audio + excluded.output_audio,
                output_image = was.output_image + excluded.output_image,
                images = was.images + excluded.images,
                milliseconds = was.milliseconds + excluded.milliseconds,
                characters = was.characters + excluded.characters,
                web_searches = was.web_searches + excluded.web_searches,
                requests = was.requests + excluded.requests;
        END IF;
        IF charges IS NOT NULL AND changed > 0 THEN  -- Not again for a repeated write.
            FOR place IN 0 .. jsonb_array_length(charges) - 1 LOOP
                charge := charges->place;
                INSERT INTO tokenbook_meter_totals AS was
                VALUES (charge->>0, charge->>1, (charge->2)::bigint)
                ON CONFLICT (meter, value) DO UPDATE SET used = was.used + excluded.used
                RETURNING used INTO total;
                -- Only now, under the total's lock, which whoever brings the meter up to date needs too.
                IF charge->>3 IS NOT NULL THEN
                    IF (total <= (charge->3)::bigint
                        AND (SELECT prices IS NOT NULL FROM tokenbook_meters WHERE id = charge->>0)
                        AND NOT EXISTS (SELECT 1 FROM tokenbook_unmetered WHERE meter = charge->>0)
                    ) IS NOT TRUE THEN RAISE no_data_found; END IF;
                END IF;
            END LOOP;
        END IF;
        RETURN absent;
    END $$
"""

MIGRATIONS: Sequence[Migration] = (
    {
        "sqlite": _first_tables("text", "text", "WITHOUT ROWID"),
        "postgres": _first_tables("uuid", "jsonb", ""),
    },
    {
        "sqlite": [
            *_labels("text", "blob"),
            *_meters("text", "text", "WITHOUT ROWID"),
            _SQLITE_TRIGGER,
            "CREATE VIEW IF NOT EXISTS tokenbook_capture_version AS SELECT 2 AS version",
        ],
        "postgres": [
            *_labels("jsonb", "bytea"),
            *_meters("uuid", "jsonb", ""),
            *_POSTGRES_TRIGGER,
            _WRITE_FUNCTION,
            "CREATE OR REPLACE VIEW tokenbook_capture_version AS SELECT 2 AS version",
            # So that existing roles need no grant. The function has only the rights of its caller.
            _GRANT_AS_FOR_THE_SUMS,
            "GRANT EXECUTE ON FUNCTION tokenbook_write TO PUBLIC",
            "GRANT SELECT ON tokenbook_capture_version TO PUBLIC",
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
    execute("INSERT INTO tokenbook_coverage VALUES (1, ?) ON CONFLICT DO NOTHING", (now_us(),))
