"""What PostgreSQL makes from the sightings, and the functions that a pusher may call.

`s` is the quoted name of the schema.
"""

from collections.abc import Iterator, Sequence

from tokenbook.team.databases import sql, tariffs
from tokenbook.usage.query import DAY_QUARTERS, QUARTER_MS

QUARTERS_PER_TOTAL = 2  # Half hours serve nearly every time zone.
_SMALL = ("logged", "quarter", "band")
_TEXTS = (*sql.PUSHER, *sql.LABELS)
# A plan made while the tables are empty must still be right when they are large.
_SETTINGS = """
    SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
    SET enable_sort = off SET work_mem = '64MB'
"""


def generated(s: str, shown: Sequence[str], pushers: Sequence[str], readers: Sequence[str]) -> Iterator[str]:
    """After a migration. Tables and views only gain columns, so grants and a team's own views stay.

    `shown` is the columns that `tokenbook_events` has so far, `pushers` who may push, and `readers` who may
    read the sums.
    """
    yield f"UPDATE {s}.tokenbook_team SET version = {sql.VERSION}"
    yield f"""
        ALTER TABLE {s}.tokenbook_sightings
        DROP CONSTRAINT IF EXISTS sound, ADD CONSTRAINT sound CHECK ({sql.IS_SOUND})
    """
    for name, keys, index in ("sums", sql.SUM_KEYS, "quarter, person"), ("totals", sql.TOTAL_KEYS, "quarter"):
        table = f"{s}.tokenbook_{name}"
        columns = (f"ADD IF NOT EXISTS {column}" for column in _columns((*keys, *sql.MEASURES)))
        yield f"CREATE TABLE IF NOT EXISTS {table} ()"
        yield f"DELETE FROM {table}"
        yield f"ALTER TABLE {table} {', '.join(columns)}"
        yield f"CREATE INDEX IF NOT EXISTS tokenbook_{name}_by_time ON {table} ({index})"
    yield f"""
        CREATE OR REPLACE VIEW {s}.tokenbook_events AS
        SELECT {", ".join(dict.fromkeys((*shown, *sql.EVENT_COLUMNS)))} FROM (
            SELECT {sql.EVENT} FROM {s}.tokenbook_sightings WHERE NOT contested
            UNION ALL {sql.resolved(f"SELECT * FROM {s}.tokenbook_sightings WHERE contested")}
        ) AS judged WHERE {sql.IS_COUNTED}
    """
    costs = tariffs.costs(
        *(f"{s}.tokenbook_{name}" for name in ("sums", "tariffs", "rates")),
        day=f"date '1970-01-01' + quarter / {DAY_QUARTERS}",
        wide="{}::numeric",
        dollars="{} * 1e-12",
    )
    yield f"CREATE OR REPLACE VIEW {s}.tokenbook_costs AS {costs}"
    for role in readers:
        yield f"GRANT SELECT ON {s}.tokenbook_costs TO {role}"
    # It asks for the right to push, so that pushers need no second grant.
    yield f"""
        CREATE OR REPLACE FUNCTION {s}.tokenbook_own_prices() RETURNS text
        LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
            SELECT prices FROM {s}.tokenbook_team
            WHERE has_function_privilege(session_user, $s${s}.tokenbook_push$s$::text::regproc, 'EXECUTE')
        $body$
    """
    yield f"GRANT EXECUTE ON FUNCTION {s}.tokenbook_own_prices TO PUBLIC"
    # It has an argument for each counter, and one with other arguments would be a second function.
    yield f"DROP FUNCTION IF EXISTS {s}.tokenbook_push"
    yield _push(s)
    yield f"REVOKE ALL ON FUNCTION {s}.tokenbook_push FROM PUBLIC"
    for role in pushers:
        yield f"GRANT EXECUTE ON FUNCTION {s}.tokenbook_push TO {role}"


def summing(s: str, bands: Sequence[int]) -> list[str]:
    """The function that keeps the sums, and all of them made again."""
    return [
        _settle(s, bands),
        f"REVOKE ALL ON FUNCTION {s}.tokenbook_settle FROM PUBLIC",
        f"DELETE FROM {s}.tokenbook_sums",
        _insert_sums(s, f"SELECT * FROM {s}.tokenbook_events", bands),
        f"DELETE FROM {s}.tokenbook_totals",
        _insert_totals(s, "true"),
    ]


def insert_rates(s: str, given: str) -> str:
    """`given` is SQL for an array of tariffs' rows."""
    return f"""
        INSERT INTO {s}.tokenbook_rates (name, place, {", ".join(tariffs.COLUMNS)})
        SELECT left(encode(sha256(convert_to(tariff, 'UTF8')), 'hex'), {tariffs.NAME_LENGTH}), place,
            {", ".join(f"(value->>{at})::bigint" for at in range(len(tariffs.COLUMNS)))}
        FROM unnest({given}) AS tariff,
            jsonb_array_elements(tariff::jsonb) WITH ORDINALITY AS rates (value, place)
        ON CONFLICT DO NOTHING
    """


def _columns(names: Sequence[str]) -> list[str]:
    """The widest first, which leaves no padding."""
    kinds = dict.fromkeys(_SMALL, "integer") | dict.fromkeys(_TEXTS, 'text COLLATE "C"') | {"cost": "numeric"}
    ordered = sorted(names, key=lambda name: (name in _TEXTS, name in _SMALL))
    return [f"{name} {kinds.get(name, 'bigint')} NOT NULL" for name in ordered]


def _insert_sums(s: str, events: str, bands: Sequence[int]) -> str:
    return f"""
        INSERT INTO {s}.tokenbook_sums ({", ".join((*sql.SUM_KEYS, *sql.MEASURES))})
        {sql.folded(f"({sql.as_sums(events, bands)}) AS ones", sql.SUM_KEYS)}
    """


def _insert_totals(s: str, condition: str) -> str:
    others = ", ".join((*sql.TOTAL_KEYS[1:], *sql.MEASURES))
    sums = f"""
        SELECT quarter - quarter % {QUARTERS_PER_TOTAL} AS quarter, {others}
        FROM {s}.tokenbook_sums WHERE {condition}
    """
    totals = sql.folded(f"({sums}) AS sums", sql.TOTAL_KEYS)
    return f"INSERT INTO {s}.tokenbook_totals (quarter, {others}) {totals}"


def _settle(s: str, bands: Sequence[int]) -> str:
    """Makes the sums again for some cells. A cell is one person's quarter hour."""

    def held(columns: str, condition: str) -> str:
        return f"""
            SELECT one.* FROM unnest(quarters, people) AS cell (q, p), LATERAL (
                SELECT {columns} FROM {s}.tokenbook_sightings
                WHERE quarter = q AND person = p AND {condition} OFFSET 0
            ) AS one
        """

    rivals = f"SELECT * FROM {s}.tokenbook_sightings WHERE key = ANY (ARRAY({held('key', 'contested')}))"
    events = f"""
        {held(sql.EVENT, "NOT contested")} UNION ALL
        SELECT * FROM ({sql.resolved(rivals)}) AS won
        WHERE ((quarter, person) IN (SELECT * FROM unnest(quarters, people))) IS TRUE -- Always hashed.
    """
    return f"""
        CREATE OR REPLACE FUNCTION {s}.tokenbook_settle(quarters integer[], people text[]) RETURNS void
        LANGUAGE plpgsql {_SETTINGS} SET enable_hashjoin = off SET enable_mergejoin = off AS $body$
        DECLARE spans integer[] := ARRAY(
            SELECT DISTINCT q - q % {QUARTERS_PER_TOTAL} + step
            FROM unnest(quarters) AS q, generate_series(0, {QUARTERS_PER_TOTAL - 1}) AS step
        );
        BEGIN
            DELETE FROM {s}.tokenbook_sums USING unnest(quarters, people) AS cell (q, p)
                WHERE quarter = q AND person = p;
            {_insert_sums(s, events, bands)};
            DELETE FROM {s}.tokenbook_totals WHERE quarter = ANY (spans);
            {_insert_totals(s, "quarter = ANY (spans)")};
        END $body$
    """


def _push(s: str) -> str:
    """Runs with its owner's rights, so that a pusher needs none on any table.

    Pushers of every release find the version by the words of its first test.
    """
    columns = (*sql.NUMBERS, "label")
    labels = ", ".join(f"value->>{at} AS {name}" for at, name in enumerate(sql.LABELS))
    given = ", ".join((*sql.NUMBERS, *sql.LABELS))
    insert = f"""
        WITH labels AS MATERIALIZED (
            SELECT place - 1 AS label, {labels}
            FROM jsonb_array_elements(given_labels) WITH ORDINALITY AS texts (value, place)
        )
        INSERT INTO {s}.tokenbook_sightings AS old ({given}, quarter, sequence, person, machine)
        SELECT {given}, at / {QUARTER_MS}, given_sequence, given_person, given_machine
        FROM (SELECT {", ".join(f"unnest(given_{name}) AS {name}" for name in columns)}) AS numbers
        FULL JOIN labels USING (label) -- Never a nested loop.
    """
    return f"""
        CREATE FUNCTION {s}.tokenbook_push(
            given_version integer, given_person text, given_machine text, given_ledger text,
            given_sequence bigint DEFAULT 0, given_labels jsonb DEFAULT NULL,
            {", ".join(f"given_{name} bigint[] DEFAULT NULL" for name in columns)},
            given_lacks text DEFAULT NULL, given_tariffs text[] DEFAULT NULL
        ) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER {_SETTINGS} AS $body$
        DECLARE reached bigint; known bigint[]; disputed bigint[]; quarters integer[]; people text[];
        BEGIN
            IF given_version IS DISTINCT FROM {sql.VERSION} THEN
                RAISE 'it was set up by another tokenbook (schema {sql.VERSION}; this one has %). '
                    'It has not been changed. Upgrade tokenbook.', given_version;
            END IF;
            IF given_key IS NOT NULL THEN
                UPDATE {s}.tokenbook_team SET version = version; -- One batch at a time.
            END IF;
            INSERT INTO {s}.tokenbook_people VALUES (given_person, session_user) ON CONFLICT DO NOTHING;
            IF session_user <> (SELECT login FROM {s}.tokenbook_people WHERE person = given_person) THEN
                RAISE 'the name "%" belongs to another database user. Choose another with --as.',
                    given_person;
            END IF;
            INSERT INTO {s}.tokenbook_machines AS old VALUES (
                given_person, given_machine, given_ledger, given_sequence, extract(epoch FROM now()) * 1000,
                coalesce(given_lacks, '')
            ) ON CONFLICT (person, machine, ledger) DO UPDATE
                SET sequence = greatest(old.sequence, excluded.sequence), seen = excluded.seen,
                    lacks = coalesce(given_lacks, old.lacks)
                RETURNING sequence INTO reached;
            IF given_key IS NULL THEN
                RETURN reached;
            END IF;

            {insert_rates(s, "given_tariffs")};
            known := ARRAY(SELECT DISTINCT key FROM {s}.tokenbook_sightings WHERE key = ANY (given_key));
            {insert} WHERE key NOT IN (SELECT unnest(known));
            IF known <> '{{}}' THEN -- Apart, because ON CONFLICT slows every row.
                {insert} WHERE (key IN (SELECT unnest(known))) IS TRUE
                ON CONFLICT (key, digest) DO UPDATE SET sequence = excluded.sequence, ended = excluded.ended
                    WHERE old.person = excluded.person;
            END IF;

            disputed := ARRAY(
                SELECT key FROM {s}.tokenbook_sightings WHERE key = ANY (known)
                GROUP BY key HAVING count(*) > 1
            );
            UPDATE {s}.tokenbook_sightings SET contested = true WHERE key = ANY (disputed) AND NOT contested;
            SELECT array_agg(quarter), array_agg(person) INTO quarters, people FROM (
                SELECT DISTINCT at / {QUARTER_MS} AS quarter, given_person AS person
                FROM unnest(given_at) AS at
                UNION SELECT quarter, person FROM {s}.tokenbook_sightings WHERE key = ANY (disputed)
            ) AS cells;
            PERFORM {s}.tokenbook_settle(quarters, people);
            RETURN reached;
        END $body$
    """
