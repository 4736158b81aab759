SELECT pg_catalog.set_config('search_path', '', false);
CREATE FUNCTION public.tokenbook_push(given_version integer, given_person text, given_machine text, given_ledger text, given_sequence bigint DEFAULT 0, given_labels jsonb DEFAULT NULL::jsonb, given_key bigint[] DEFAULT NULL::bigint[], given_digest bigint[] DEFAULT NULL::bigint[], given_at bigint[] DEFAULT NULL::bigint[], given_copy bigint[] DEFAULT NULL::bigint[], given_ended bigint[] DEFAULT NULL::bigint[], given_revision bigint[] DEFAULT NULL::bigint[], given_parser bigint[] DEFAULT NULL::bigint[], given_logged bigint[] DEFAULT NULL::bigint[], given_single bigint[] DEFAULT NULL::bigint[], given_cost bigint[] DEFAULT NULL::bigint[], given_input bigint[] DEFAULT NULL::bigint[], given_cache_read bigint[] DEFAULT NULL::bigint[], given_cache_write bigint[] DEFAULT NULL::bigint[], given_output bigint[] DEFAULT NULL::bigint[], given_reasoning bigint[] DEFAULT NULL::bigint[], given_cache_write_1h bigint[] DEFAULT NULL::bigint[], given_label bigint[] DEFAULT NULL::bigint[]) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET enable_sort TO 'off'
    SET work_mem TO '64MB'
    AS $$
        DECLARE reached bigint; known bigint[]; disputed bigint[]; quarters integer[]; people text[];
        BEGIN
            IF given_version IS DISTINCT FROM 1 THEN
                RAISE 'it was set up by another tokenbook (schema 1; this one has %)',
                    given_version;
            END IF;
            IF given_key IS NOT NULL THEN
                UPDATE public.tokenbook_team SET version = version; -- One batch at a time.
            END IF;
            INSERT INTO public.tokenbook_people VALUES (given_person, session_user) ON CONFLICT DO NOTHING;
            IF session_user <> (SELECT login FROM public.tokenbook_people WHERE person = given_person) THEN
                RAISE 'the name "%" belongs to another database user. Choose another with --as.',
                    given_person;
            END IF;
            INSERT INTO public.tokenbook_machines AS old VALUES (
                given_person, given_machine, given_ledger, given_sequence, extract(epoch FROM now()) * 1000
            ) ON CONFLICT (person, machine, ledger) DO UPDATE
                SET sequence = greatest(old.sequence, excluded.sequence), seen = excluded.seen
                RETURNING sequence INTO reached;
            IF given_key IS NULL THEN
                RETURN reached;
            END IF;
            known := ARRAY(SELECT DISTINCT key FROM public.tokenbook_sightings WHERE key = ANY (given_key));
            
        WITH labels AS MATERIALIZED (
            SELECT place - 1 AS label, value->>0 AS source, value->>1 AS session, value->>2 AS project, value->>3 AS repository, value->>4 AS branch, value->>5 AS subagent, value->>6 AS model, value->>7 AS provider, value->>8 AS tier
            FROM jsonb_array_elements(given_labels) WITH ORDINALITY AS texts (value, place)
        )
        INSERT INTO public.tokenbook_sightings AS old (key, digest, at, copy, ended, revision, parser, logged, single, cost, input, cache_read, cache_write, output, reasoning, cache_write_1h, source, session, project, repository, branch, subagent, model, provider, tier, quarter, sequence, person, machine)
        SELECT key, digest, at, copy, ended, revision, parser, logged, single, cost, input, cache_read, cache_write, output, reasoning, cache_write_1h, source, session, project, repository, branch, subagent, model, provider, tier, at / 900000, given_sequence, given_person, given_machine
        FROM (SELECT unnest(given_key) AS key, unnest(given_digest) AS digest, unnest(given_at) AS at, unnest(given_copy) AS copy, unnest(given_ended) AS ended, unnest(given_revision) AS revision, unnest(given_parser) AS parser, unnest(given_logged) AS logged, unnest(given_single) AS single, unnest(given_cost) AS cost, unnest(given_input) AS input, unnest(given_cache_read) AS cache_read, unnest(given_cache_write) AS cache_write, unnest(given_output) AS output, unnest(given_reasoning) AS reasoning, unnest(given_cache_write_1h) AS cache_write_1h, unnest(given_label) AS label) AS numbers
        FULL JOIN labels USING (label) -- Never a nested loop.
     WHERE key NOT IN (SELECT unnest(known));
            IF known <> '{}' THEN -- Apart, because ON CONFLICT slows every row.
                
        WITH labels AS MATERIALIZED (
            SELECT place - 1 AS label, value->>0 AS source, value->>1 AS session, value->>2 AS project, value->>3 AS repository, value->>4 AS branch, value->>5 AS subagent, value->>6 AS model, value->>7 AS provider, value->>8 AS tier
            FROM jsonb_array_elements(given_labels) WITH ORDINALITY AS texts (value, place)
        )
        INSERT INTO public.tokenbook_sightings AS old (key, digest, at, copy, ended, revision, parser, logged, single, cost, input, cache_read, cache_write, output, reasoning, cache_write_1h, source, session, project, repository, branch, subagent, model, provider, tier, quarter, sequence, person, machine)
        SELECT key, digest, at, copy, ended, revision, parser, logged, single, cost, input, cache_read, cache_write, output, reasoning, cache_write_1h, source, session, project, repository, branch, subagent, model, provider, tier, at / 900000, given_sequence, given_person, given_machine
        FROM (SELECT unnest(given_key) AS key, unnest(given_digest) AS digest, unnest(given_at) AS at, unnest(given_copy) AS copy, unnest(given_ended) AS ended, unnest(given_revision) AS revision, unnest(given_parser) AS parser, unnest(given_logged) AS logged, unnest(given_single) AS single, unnest(given_cost) AS cost, unnest(given_input) AS input, unnest(given_cache_read) AS cache_read, unnest(given_cache_write) AS cache_write, unnest(given_output) AS output, unnest(given_reasoning) AS reasoning, unnest(given_cache_write_1h) AS cache_write_1h, unnest(given_label) AS label) AS numbers
        FULL JOIN labels USING (label) -- Never a nested loop.
     WHERE (key IN (SELECT unnest(known))) IS TRUE
                ON CONFLICT (key, digest) DO UPDATE SET sequence = excluded.sequence, ended = excluded.ended
                    WHERE old.person = excluded.person;
            END IF;
            disputed := ARRAY(
                SELECT key FROM public.tokenbook_sightings WHERE key = ANY (known)
                GROUP BY key HAVING count(*) > 1
            );
            UPDATE public.tokenbook_sightings SET contested = true WHERE key = ANY (disputed) AND NOT contested;
            SELECT array_agg(quarter), array_agg(person) INTO quarters, people FROM (
                SELECT DISTINCT at / 900000 AS quarter, given_person AS person
                FROM unnest(given_at) AS at
                UNION SELECT quarter, person FROM public.tokenbook_sightings WHERE key = ANY (disputed)
            ) AS cells;
            PERFORM public.tokenbook_settle(quarters, people);
            RETURN reached;
        END $$;
CREATE FUNCTION public.tokenbook_settle(quarters integer[], people text[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET enable_sort TO 'off'
    SET work_mem TO '64MB'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
        DECLARE spans integer[] := ARRAY(
            SELECT DISTINCT q - q % 2 + step
            FROM unnest(quarters) AS q, generate_series(0, 1) AS step
        );
        BEGIN
            DELETE FROM public.tokenbook_sums USING unnest(quarters, people) AS cell (q, p)
                WHERE quarter = q AND person = p;
            
        INSERT INTO public.tokenbook_sums (quarter, person, machine, source, session, project, repository, branch, subagent, model, provider, tier, logged, band, prompt, first, last, events, input, cache_read, cache_write, output, reasoning, cache_write_1h, cost)
        SELECT quarter, person, machine, source, session, project, repository, branch, subagent, model, provider, tier, logged, band, max(prompt) AS all_prompt, min(first) AS all_first, max(last) AS all_last, sum(events) AS all_events, sum(input) AS all_input, sum(cache_read) AS all_cache_read, sum(cache_write) AS all_cache_write, sum(output) AS all_output, sum(reasoning) AS all_reasoning, sum(cache_write_1h) AS all_cache_write_1h, sum(cost) AS all_cost FROM (
        SELECT quarter, person, machine, source, session, project, repository, branch, subagent, model, provider, tier, logged, CASE WHEN single = 0 THEN -1 WHEN input + cache_read + cache_write > 524288 THEN 524288 WHEN input + cache_read + cache_write > 512000 THEN 512000 WHEN input + cache_read + cache_write > 272000 THEN 272000 WHEN input + cache_read + cache_write > 256000 THEN 256000 WHEN input + cache_read + cache_write > 200000 THEN 200000 WHEN input + cache_read + cache_write > 199999 THEN 199999 WHEN input + cache_read + cache_write > 128000 THEN 128000 WHEN input + cache_read + cache_write > 100000 THEN 100000 WHEN input + cache_read + cache_write > 32000 THEN 32000 ELSE 0 END AS band,
            CASE WHEN single = 0 THEN 0 ELSE input + cache_read + cache_write END AS prompt, at AS first, at AS last, 1 AS events,
            input, cache_read, cache_write, output, reasoning, cache_write_1h, cost
        FROM (
        
            SELECT one.* FROM unnest(quarters, people) AS cell (q, p), LATERAL (
                SELECT quarter, at, person, machine, source, session, project, repository, branch, subagent, model, provider, tier, logged, single, cost, input, cache_read, cache_write, output, reasoning, cache_write_1h FROM public.tokenbook_sightings
                WHERE quarter = q AND person = p AND NOT contested OFFSET 0
            ) AS one
         UNION ALL
        SELECT * FROM (
        SELECT quarter, at, person, machine, source, session, project, repository, branch, subagent, best_model AS model, best_provider AS provider, best_tier AS tier, best_logged AS logged, best_single AS single, best_cost AS cost, best_input AS input, best_cache_read AS cache_read, best_cache_write AS cache_write, best_output AS output, best_reasoning AS reasoning, best_cache_write_1h AS cache_write_1h FROM (
            SELECT quarter, at, person, machine, source, session, project, repository, branch, subagent, first_value(model) OVER best AS best_model, first_value(provider) OVER best AS best_provider, first_value(tier) OVER best AS best_tier, first_value(logged) OVER best AS best_logged, first_value(single) OVER best AS best_single, first_value(cost) OVER best AS best_cost, first_value(input) OVER best AS best_input, first_value(cache_read) OVER best AS best_cache_read, first_value(cache_write) OVER best AS best_cache_write, first_value(output) OVER best AS best_output, first_value(reasoning) OVER best AS best_reasoning, first_value(cache_write_1h) OVER best AS best_cache_write_1h,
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
                    FROM (SELECT * FROM public.tokenbook_sightings WHERE key = ANY (ARRAY(
            SELECT one.* FROM unnest(quarters, people) AS cell (q, p), LATERAL (
                SELECT key FROM public.tokenbook_sightings
                WHERE quarter = q AND person = p AND contested OFFSET 0
            ) AS one
        ))) AS seen WINDOW own AS (PARTITION BY key, person, machine)
                ) AS aged WHERE parser = newest
            ) AS named WINDOW best AS (PARTITION BY key ORDER BY revision DESC, parser DESC, input + cache_read + cache_write + output DESC, reasoning DESC, cache_write_1h DESC, logged DESC, NOT retired DESC, cost DESC, tier DESC, model DESC, provider DESC, single DESC, input DESC, cache_read DESC, cache_write DESC)
        ) AS judged WHERE claim = 1
    ) AS won
        WHERE ((quarter, person) IN (SELECT * FROM unnest(quarters, people))) IS TRUE -- Always hashed.
    ) AS counted WHERE input + cache_read + cache_write + output > 0
    ) AS ones GROUP BY quarter, person, machine, source, session, project, repository, branch, subagent, model, provider, tier, logged, band
    ;
            DELETE FROM public.tokenbook_totals WHERE quarter = ANY (spans);
            INSERT INTO public.tokenbook_totals (quarter, source, model, provider, tier, logged, band, prompt, first, last, events, input, cache_read, cache_write, output, reasoning, cache_write_1h, cost) SELECT quarter, source, model, provider, tier, logged, band, max(prompt) AS all_prompt, min(first) AS all_first, max(last) AS all_last, sum(events) AS all_events, sum(input) AS all_input, sum(cache_read) AS all_cache_read, sum(cache_write) AS all_cache_write, sum(output) AS all_output, sum(reasoning) AS all_reasoning, sum(cache_write_1h) AS all_cache_write_1h, sum(cost) AS all_cost FROM (
        SELECT quarter - quarter % 2 AS quarter, source, model, provider, tier, logged, band, prompt, first, last, events, input, cache_read, cache_write, output, reasoning, cache_write_1h, cost
        FROM public.tokenbook_sums WHERE quarter = ANY (spans)
    ) AS sums GROUP BY quarter, source, model, provider, tier, logged, band;
        END $$;
CREATE TABLE public.tokenbook_sightings (
    key bigint NOT NULL,
    at bigint NOT NULL,
    ended bigint NOT NULL,
    revision bigint NOT NULL,
    cost bigint NOT NULL,
    input bigint NOT NULL,
    cache_read bigint NOT NULL,
    cache_write bigint NOT NULL,
    output bigint NOT NULL,
    reasoning bigint NOT NULL,
    cache_write_1h bigint NOT NULL,
    sequence bigint NOT NULL,
    digest integer NOT NULL,
    copy integer NOT NULL,
    parser integer NOT NULL,
    logged integer NOT NULL,
    single integer NOT NULL,
    quarter integer NOT NULL,
    person text NOT NULL COLLATE pg_catalog."C",
    machine text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    session text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL COLLATE pg_catalog."C",
    repository text NOT NULL COLLATE pg_catalog."C",
    branch text NOT NULL COLLATE pg_catalog."C",
    subagent text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    provider text NOT NULL COLLATE pg_catalog."C",
    tier text NOT NULL COLLATE pg_catalog."C",
    contested boolean DEFAULT false NOT NULL,
    CONSTRAINT sound CHECK ((((at >= 0) AND (at <= '7258118400000'::bigint)) AND ((logged >= 0) AND (logged <= 2)) AND ((cost >= 0) AND (cost <= '1000000000000000000'::bigint)) AND ((input >= 0) AND (input <= '1000000000000'::bigint)) AND ((cache_read >= 0) AND (cache_read <= '1000000000000'::bigint)) AND ((cache_write >= 0) AND (cache_write <= '1000000000000'::bigint)) AND ((output >= 0) AND (output <= '1000000000000'::bigint)) AND ((reasoning >= 0) AND (reasoning <= '1000000000000'::bigint)) AND ((cache_write_1h >= 0) AND (cache_write_1h <= '1000000000000'::bigint))))
);
CREATE VIEW public.tokenbook_events AS
 SELECT judged.quarter,
    judged.at,
    judged.person,
    judged.machine,
    judged.source,
    judged.session,
    judged.project,
    judged.repository,
    judged.branch,
    judged.subagent,
    judged.model,
    judged.provider,
    judged.tier,
    judged.logged,
    judged.single,
    judged.cost,
    judged.input,
    judged.cache_read,
    judged.cache_write,
    judged.output,
    judged.reasoning,
    judged.cache_write_1h
   FROM ( SELECT tokenbook_sightings.quarter,
            tokenbook_sightings.at,
            tokenbook_sightings.person,
            tokenbook_sightings.machine,
            tokenbook_sightings.source,
            tokenbook_sightings.session,
            tokenbook_sightings.project,
            tokenbook_sightings.repository,
            tokenbook_sightings.branch,
            tokenbook_sightings.subagent,
            tokenbook_sightings.model,
            tokenbook_sightings.provider,
            tokenbook_sightings.tier,
            tokenbook_sightings.logged,
            tokenbook_sightings.single,
            tokenbook_sightings.cost,
            tokenbook_sightings.input,
            tokenbook_sightings.cache_read,
            tokenbook_sightings.cache_write,
            tokenbook_sightings.output,
            tokenbook_sightings.reasoning,
            tokenbook_sightings.cache_write_1h
           FROM public.tokenbook_sightings
          WHERE (NOT tokenbook_sightings.contested)
        UNION ALL
         SELECT judged_1.quarter,
            judged_1.at,
            judged_1.person,
            judged_1.machine,
            judged_1.source,
            judged_1.session,
            judged_1.project,
            judged_1.repository,
            judged_1.branch,
            judged_1.subagent,
            judged_1.best_model AS model,
            judged_1.best_provider AS provider,
            judged_1.best_tier AS tier,
            judged_1.best_logged AS logged,
            judged_1.best_single AS single,
            judged_1.best_cost AS cost,
            judged_1.best_input AS input,
            judged_1.best_cache_read AS cache_read,
            judged_1.best_cache_write AS cache_write,
            judged_1.best_output AS output,
            judged_1.best_reasoning AS reasoning,
            judged_1.best_cache_write_1h AS cache_write_1h
           FROM ( SELECT named.quarter,
                    named.at,
                    named.person,
                    named.machine,
                    named.source,
                    named.session,
                    named.project,
                    named.repository,
                    named.branch,
                    named.subagent,
                    first_value(named.model) OVER best AS best_model,
                    first_value(named.provider) OVER best AS best_provider,
                    first_value(named.tier) OVER best AS best_tier,
                    first_value(named.logged) OVER best AS best_logged,
                    first_value(named.single) OVER best AS best_single,
                    first_value(named.cost) OVER best AS best_cost,
                    first_value(named.input) OVER best AS best_input,
                    first_value(named.cache_read) OVER best AS best_cache_read,
                    first_value(named.cache_write) OVER best AS best_cache_write,
                    first_value(named.output) OVER best AS best_output,
                    first_value(named.reasoning) OVER best AS best_reasoning,
                    first_value(named.cache_write_1h) OVER best AS best_cache_write_1h,
                    row_number() OVER (PARTITION BY named.key ORDER BY named.at, named.copy, (named.session <> named.first_session), named.retired, named.machine, named.person, named.digest) AS claim
                   FROM ( SELECT aged.key,
                            aged.at,
                            aged.ended,
                            aged.revision,
                            aged.cost,
                            aged.input,
                            aged.cache_read,
                            aged.cache_write,
                            aged.output,
                            aged.reasoning,
                            aged.cache_write_1h,
                            aged.sequence,
                            aged.digest,
                            aged.copy,
                            aged.parser,
                            aged.logged,
                            aged.single,
                            aged.quarter,
                            aged.person,
                            aged.machine,
                            aged.source,
                            aged.session,
                            aged.project,
                            aged.repository,
                            aged.branch,
                            aged.subagent,
                            aged.model,
                            aged.provider,
                            aged.tier,
                            aged.contested,
                            aged.retired,
                            aged.newest,
                            first_value(aged.session) OVER (PARTITION BY aged.key ORDER BY aged.at, aged.copy, aged.retired, aged.ended, aged.session) AS first_session
                           FROM ( SELECT seen.key,
                                    seen.at,
                                    seen.ended,
                                    seen.revision,
                                    seen.cost,
                                    seen.input,
                                    seen.cache_read,
                                    seen.cache_write,
                                    seen.output,
                                    seen.reasoning,
                                    seen.cache_write_1h,
                                    seen.sequence,
                                    seen.digest,
                                    seen.copy,
                                    seen.parser,
                                    seen.logged,
                                    seen.single,
                                    seen.quarter,
                                    seen.person,
                                    seen.machine,
                                    seen.source,
                                    seen.session,
                                    seen.project,
                                    seen.repository,
                                    seen.branch,
                                    seen.subagent,
                                    seen.model,
                                    seen.provider,
                                    seen.tier,
                                    seen.contested,
                                    (seen.sequence < max(seen.sequence) OVER own) AS retired,
                                    max(seen.parser) OVER own AS newest
                                   FROM ( SELECT tokenbook_sightings.key,
    tokenbook_sightings.at,
    tokenbook_sightings.ended,
    tokenbook_sightings.revision,
    tokenbook_sightings.cost,
    tokenbook_sightings.input,
    tokenbook_sightings.cache_read,
    tokenbook_sightings.cache_write,
    tokenbook_sightings.output,
    tokenbook_sightings.reasoning,
    tokenbook_sightings.cache_write_1h,
    tokenbook_sightings.sequence,
    tokenbook_sightings.digest,
    tokenbook_sightings.copy,
    tokenbook_sightings.parser,
    tokenbook_sightings.logged,
    tokenbook_sightings.single,
    tokenbook_sightings.quarter,
    tokenbook_sightings.person,
    tokenbook_sightings.machine,
    tokenbook_sightings.source,
    tokenbook_sightings.session,
    tokenbook_sightings.project,
    tokenbook_sightings.repository,
    tokenbook_sightings.branch,
    tokenbook_sightings.subagent,
    tokenbook_sightings.model,
    tokenbook_sightings.provider,
    tokenbook_sightings.tier,
    tokenbook_sightings.contested
   FROM public.tokenbook_sightings
  WHERE tokenbook_sightings.contested) seen
                                  WINDOW own AS (PARTITION BY seen.key, seen.person, seen.machine)) aged
                          WHERE (aged.parser = aged.newest)) named
                  WINDOW best AS (PARTITION BY named.key ORDER BY named.revision DESC, named.parser DESC, (((named.input + named.cache_read) + named.cache_write) + named.output) DESC, named.reasoning DESC, named.cache_write_1h DESC, named.logged DESC, (NOT named.retired) DESC, named.cost DESC, named.tier DESC, named.model DESC, named.provider DESC, named.single DESC, named.input DESC, named.cache_read DESC, named.cache_write DESC)) judged_1
          WHERE (judged_1.claim = 1)) judged
  WHERE ((((judged.input + judged.cache_read) + judged.cache_write) + judged.output) > 0);
CREATE TABLE public.tokenbook_machines (
    person text NOT NULL,
    machine text NOT NULL,
    ledger text NOT NULL,
    sequence bigint NOT NULL,
    seen bigint NOT NULL,
    CONSTRAINT tokenbook_machines_machine_check CHECK (((length(machine) >= 1) AND (length(machine) <= 64)))
);
CREATE TABLE public.tokenbook_people (
    person text NOT NULL,
    login name NOT NULL,
    CONSTRAINT tokenbook_people_person_check CHECK (((length(person) >= 1) AND (length(person) <= 64)))
);
CREATE TABLE public.tokenbook_sums (
    prompt bigint NOT NULL,
    first bigint NOT NULL,
    last bigint NOT NULL,
    events bigint NOT NULL,
    input bigint NOT NULL,
    cache_read bigint NOT NULL,
    cache_write bigint NOT NULL,
    output bigint NOT NULL,
    reasoning bigint NOT NULL,
    cache_write_1h bigint NOT NULL,
    cost numeric NOT NULL,
    quarter integer NOT NULL,
    logged integer NOT NULL,
    band integer NOT NULL,
    person text NOT NULL COLLATE pg_catalog."C",
    machine text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    session text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL COLLATE pg_catalog."C",
    repository text NOT NULL COLLATE pg_catalog."C",
    branch text NOT NULL COLLATE pg_catalog."C",
    subagent text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    provider text NOT NULL COLLATE pg_catalog."C",
    tier text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.tokenbook_team (
    version integer NOT NULL
);
CREATE TABLE public.tokenbook_totals (
    prompt bigint NOT NULL,
    first bigint NOT NULL,
    last bigint NOT NULL,
    events bigint NOT NULL,
    input bigint NOT NULL,
    cache_read bigint NOT NULL,
    cache_write bigint NOT NULL,
    output bigint NOT NULL,
    reasoning bigint NOT NULL,
    cache_write_1h bigint NOT NULL,
    cost numeric NOT NULL,
    quarter integer NOT NULL,
    logged integer NOT NULL,
    band integer NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    provider text NOT NULL COLLATE pg_catalog."C",
    tier text NOT NULL COLLATE pg_catalog."C"
);
INSERT INTO public.tokenbook_machines VALUES
	('ana', 'laptop', '1fb76df39794263a1edf26eeead48afd', 1799062903073155, 1799062903073);
INSERT INTO public.tokenbook_people VALUES
	('ana', 'tokenbook');
INSERT INTO public.tokenbook_sightings VALUES
	(6193500585384327679, 1789466460000, 1789466700000, 0, 0, 3000, 0, 0, 70, 0, 0, 1799062903073155, 1956923663, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'claude', 'd0d7fdb6-977b-4692-9fb6-8c6083c0b439', 'shop/', '', 'main', '', 'claude-sonnet-4-5-20250929', 'anthropic', '', false),
	(2472134768729598940, 1789466460000, 1789466700000, 0, 0, 20, 4700, 2600, 800, 0, 2000, 1799062903073155, -270329093, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'claude', 'd0d7fdb6-977b-4692-9fb6-8c6083c0b439', 'shop/', '', 'main', '', 'claude-opus-4-6', 'anthropic', 'fast', false),
	(-542364927040351402, 1789380000000, 1789466460000, 0, 0, 9000, 0, 0, 700, 0, 0, 1799062903073155, -1600793468, 0, 1, 0, 0, 1988200, 'ana', 'laptop', 'goose', '20260914_1', 'shop/', '', '', '', 'gpt-5.4', 'openai', '', false),
	(-46557693565728745, 1789380000000, 1789466400000, 0, 40650000000, 350, 18000, 5200, 980, 0, 0, 1799062903073155, -1257914074, 0, 1, 1, 0, 1988200, 'ana', 'laptop', 'hermes', '20260914_100000_aa11', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-2517776497919812648, 1789380180000, 1789380180000, 0, 0, 5, 4520, 180, 60, 0, 0, 1799062903073155, -297280932, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'claude', '5435c69e-d3bc-45b2-a4d5-80e393e373d3', 'shop/', '', 'main', '', 'claude-sonnet-4-5-20250929', 'anthropic', '', false),
	(-7572796561914052390, 1789380120000, 1789380180000, 0, 0, 7, 4000, 520, 95, 0, 0, 1799062903073155, -1333878749, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'claude', '5435c69e-d3bc-45b2-a4d5-80e393e373d3', 'shop/', '', 'main', '', 'claude-sonnet-4-5-20250929', 'anthropic', '', false),
	(-8065458068964431474, 1789380060000, 1789380180000, 0, 0, 12, 0, 4000, 310, 0, 0, 1799062903073155, -1175983305, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'claude', '5435c69e-d3bc-45b2-a4d5-80e393e373d3', 'shop/', '', 'main', '', 'claude-sonnet-4-5-20250929', 'anthropic', '', false),
	(7294125139761757840, 1789380120000, 1789380120000, 0, 0, 60, 2000, 300, 100, 0, 0, 1799062903073155, 525387465, 0, 1, 0, 0, 1988200, 'ana', 'laptop', 'codebuff', 'manicode/shop/2026-09-14T10-00-00.000Z', '', '', '', '', 'anthropic/claude-sonnet-4.5', 'anthropic', '', false),
	(-4321661681781256642, 1789380060000, 1789380120000, 0, 0, 500, 0, 2000, 230, 0, 0, 1799062903073155, 1940794976, 0, 1, 0, 0, 1988200, 'ana', 'laptop', 'codebuff', 'manicode/shop/2026-09-14T10-00-00.000Z', '', '', '', '', 'anthropic/claude-sonnet-4.5', 'anthropic', '', false),
	(-5156897178521220705, 1789380180000, 1789380180000, 0, 0, 1100, 5200, 0, 140, 50, 0, 1799062903073155, -1820723482, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'gemini', '32d7508f-e692-40cb-80af-28441ef746d9', 'shop/', '', '', '', 'gemini-2.5-pro', 'google', '', false),
	(-7364152696414090187, 1789380060000, 1789380180000, 0, 0, 6000, 0, 0, 500, 320, 0, 1799062903073155, -574568106, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'gemini', '32d7508f-e692-40cb-80af-28441ef746d9', 'shop/', '', '', '', 'gemini-2.5-pro', 'google', '', false),
	(-8195076470220766892, 1789380120250, 1789380120250, 0, 0, 400, 5120, 0, 85, 0, 0, 1799062903073155, -486104314, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'kimi', '2c68e1d5-0809-44ae-b57b-cffe1fc99d2a', 'shop/', '', '', '', 'unknown', '', '', false),
	(-1478226495113408915, 1789380060250, 1789380120250, 0, 0, 5200, 0, 0, 190, 0, 0, 1799062903073155, -1696065270, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'kimi', '2c68e1d5-0809-44ae-b57b-cffe1fc99d2a', 'shop/', '', '', '', 'unknown', '', '', false),
	(-7164908166781587116, 1789468260000, 1789468260000, 0, 3464000000, 600, 2048, 0, 70, 0, 0, 1799062903073155, -153580825, 0, 1, 1, 1, 1988298, 'ana', 'laptop', 'openclaw', 'bdcf5fc1-8e4f-4199-8300-ed0d0a306428', 'shop/', '', '', '', 'gpt-5.4', 'openai', '', false),
	(6766990677889987820, 1789380180000, 1789468260000, 0, 3108000000, 11, 3000, 220, 90, 0, 0, 1799062903073155, -442616003, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'openclaw', 'bdcf5fc1-8e4f-4199-8300-ed0d0a306428', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(3948933912185321967, 1789380060000, 1789468260000, 0, 13770000000, 40, 0, 3000, 160, 0, 0, 1799062903073155, -1863237157, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'openclaw', 'bdcf5fc1-8e4f-4199-8300-ed0d0a306428', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-5415933054726379308, 1789380120000, 1789380120000, 0, 0, 700, 4864, 0, 180, 64, 0, 1799062903073155, 1341648303, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'codex', '01a09f5b-f900-70cc-8175-b9c0f1b6a831', 'shop/', '', 'main', '', 'gpt-5.4', 'openai', '', false),
	(3199263462474394902, 1789380060000, 1789380120000, 0, 0, 5000, 0, 0, 400, 250, 0, 1799062903073155, 621804329, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'codex', '01a09f5b-f900-70cc-8175-b9c0f1b6a831', 'shop/', '', 'main', '', 'gpt-5.4', 'openai', '', false),
	(7878097562621569347, 1789466520000, 1789466580000, 0, 11561000000, 1300, 1536, 0, 480, 300, 0, 1799062903073155, 269377917, 0, 1, 1, 1, 1988296, 'ana', 'laptop', 'pi', 'f09883b5-7b33-43d3-bc39-bbc8dd3b2be2', 'shop/', '', '', '', 'gpt-5.4', 'openai', '', false),
	(-7930424910343908094, 1789380120000, 1789380120000, 0, 3185000000, 9, 2400, 350, 75, 0, 0, 1799062903073155, -78575064, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'pi', 'e529a9ce-a4a7-48eb-9c58-28b13b22844c', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(6301335942680157978, 1789380060000, 1789380120000, 0, 12240000000, 30, 0, 2400, 210, 0, 0, 1799062903073155, -363920829, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'pi', 'e529a9ce-a4a7-48eb-9c58-28b13b22844c', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(3010557599082754310, 1789466460000, 1789466460000, 0, 0, 1600, 6000, 0, 520, 300, 0, 1799062903073155, -1592304533, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'qwen', '0d47b834-6d57-412a-9807-c36fb1f14f3c', 'shop/', '', 'main', '', 'qwen3-max', 'alibaba', '', false),
	(1564563335371316091, 1789380180000, 1789380180000, 0, 0, 500, 6900, 0, 110, 0, 0, 1799062903073155, -1453960127, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'qwen', '8264ee52-f589-44c0-991a-a94f87aa1aeb', 'shop/', '', 'main', '', 'qwen3-coder-plus', 'alibaba', '', false),
	(-7386620393379244552, 1789380060000, 1789380180000, 0, 0, 7000, 0, 0, 240, 0, 0, 1799062903073155, -1239486877, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'qwen', '8264ee52-f589-44c0-991a-a94f87aa1aeb', 'shop/', '', 'main', '', 'qwen3-coder-plus', 'alibaba', '', false),
	(8104259249381592521, 1789380120000, 1789380120000, 0, 0, 6, 7000, 600, 130, 0, 0, 1799062903073155, -464659186, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'amp', 'T-6d86f915-12b3-42fc-820b-043c9c27e687', 'shop/', '', '', '', 'claude-sonnet-4-5-20250929', 'anthropic', '', false),
	(-5488273964728313397, 1789380060000, 1789380120000, 0, 0, 15, 0, 7000, 280, 0, 0, 1799062903073155, -1623179140, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'amp', 'T-6d86f915-12b3-42fc-820b-043c9c27e687', 'shop/', '', '', '', 'claude-sonnet-4-5-20250929', 'anthropic', '', false),
	(8764008434550276542, 1789380120000, 1789380120000, 0, 7605000000, 10, 9000, 700, 150, 0, 0, 1799062903073155, -1226320628, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'roocode', '0308a928-9f3c-4c6f-af5e-5a6eb2bb22ff', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-2834524722504799175, 1789380060000, 1789380120000, 0, 38910000000, 20, 0, 9000, 340, 0, 0, 1799062903073155, -189055693, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'roocode', '0308a928-9f3c-4c6f-af5e-5a6eb2bb22ff', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-138422554426386110, 1789380120000, 1789380120000, 0, 7605000000, 10, 9000, 700, 150, 0, 0, 1799062903073155, 1803143137, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'kilocode', '6826d79e-e01e-45be-8fa6-f61182d8efd5', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(6720282462637009699, 1789380060000, 1789380120000, 0, 38910000000, 20, 0, 9000, 340, 0, 0, 1799062903073155, 891969125, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'kilocode', '6826d79e-e01e-45be-8fa6-f61182d8efd5', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-3714365929941595681, 1789380120000, 1789380120000, 0, 7605000000, 10, 9000, 700, 150, 0, 0, 1799062903073155, -326488822, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'cline', '1789380051000', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-8090918767554618339, 1789380060000, 1789380120000, 0, 38910000000, 20, 0, 9000, 340, 0, 0, 1799062903073155, -740241470, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'cline', '1789380051000', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(4691604883195799719, 1789380116000, 1789380300000, 3, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -1315311156, 1, 1, 0, 1, 1988200, 'ana', 'laptop', 'copilot', '', '', '', '', '', '', '', '', false),
	(4177958536536323987, 1789380300000, 1789380300000, 13200, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -612088762, 0, 1, 0, 0, 1988200, 'ana', 'laptop', 'copilot', 'f114427f-29d0-4a63-9781-f1cc950e138e', '', '', '', '', 'claude-sonnet-4.5', 'github-copilot', '', false),
	(-5517796008472274436, 1789380115000, 1789380300000, 2, 0, 40, 6000, 500, 110, 0, 0, 1799062903073155, -1865837654, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'copilot', 'f114427f-29d0-4a63-9781-f1cc950e138e', '', '', '', '', 'claude-sonnet-4.5', 'github-copilot', '', false),
	(6233308680742123487, 1789380055000, 1789380300000, 2, 0, 300, 0, 6000, 250, 0, 0, 1799062903073155, -728676752, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'copilot', 'f114427f-29d0-4a63-9781-f1cc950e138e', '', '', '', '', 'claude-sonnet-4.5', 'github-copilot', '', false),
	(-6051055986721153342, 1789466460000, 1789466460000, 1, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -1644847362, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'opencode', '', '', '', '', '', '', '', '', false),
	(1190286666702362553, 1789380120000, 1789466460000, 1, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -1853097473, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'opencode', '', '', '', '', '', '', '', '', false),
	(-4909316966534249475, 1789380060000, 1789466460000, 1, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -1453428954, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'opencode', '', '', '', '', '', '', '', '', false),
	(-6217703280986831277, 1789380060000, 1789466460000, 1, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -1453428954, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'opencode', '', '', '', '', '', '', '', '', false),
	(-7634741265141984632, 1789380120000, 1789466460000, 1, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -1853097473, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'opencode', '', '', '', '', '', '', '', '', false),
	(24889372646986047, 1789380120000, 1789466460000, 1, 4922000000, 8, 5200, 410, 120, 0, 0, 1799062903073155, -1307596280, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'opencode', 'ses_a', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-600529734012361425, 1789380060000, 1789466460000, 1, 24075000000, 25, 0, 5200, 300, 0, 0, 1799062903073155, -470131674, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'opencode', 'ses_a', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-7627348451831688832, 1789466460000, 1789466460000, 1, 16975000000, 2100, 3584, 0, 640, 400, 0, 1799062903073155, 990245863, 0, 1, 1, 1, 1988296, 'ana', 'laptop', 'opencode', 'ses_b', 'shop/', '', '', '', 'gpt-5.4', 'openai', '', false),
	(-3240546630801270495, 1789466460000, 1789466460000, 1, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -1052585946, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'kilo', '', '', '', '', '', '', '', '', false),
	(-4043815375306382402, 1789380120000, 1789466460000, 1, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, 641037837, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'kilo', '', '', '', '', '', '', '', '', false),
	(-732874826171965763, 1789380060000, 1789466460000, 1, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -745061826, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'kilo', '', '', '', '', '', '', '', '', false),
	(2186663483715933271, 1789380120000, 1789466460000, 1, 4922000000, 8, 5200, 410, 120, 0, 0, 1799062903073155, -2703936, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'kilo', 'ses_a', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(7576426728236723534, 1789380060000, 1789466460000, 1, 24075000000, 25, 0, 5200, 300, 0, 0, 1799062903073155, 1993759996, 0, 1, 1, 1, 1988200, 'ana', 'laptop', 'kilo', 'ses_a', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(3157978742538405374, 1789380120000, 1789466460000, 0, 0, 300, 6336, 0, 110, 0, 0, 1799062903073155, -65773813, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'zcode', 'sess_a', 'shop/', '', '', '', 'glm-5.2', 'zai', '', false),
	(8727489123255274385, 1789380060000, 1789466460000, 0, 0, 6400, 0, 0, 320, 150, 0, 1799062903073155, -1731789633, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'zcode', 'sess_a', 'shop/', '', '', '', 'glm-5.2', 'zai', '', false),
	(-4096830951601607162, 1789466460000, 1789466460000, 0, 0, 900, 6000, 500, 260, 70, 0, 1799062903073155, -413811809, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'zcode', 'sess_a', 'shop/', '', '', '', 'glm-5-turbo', 'zai', '', false),
	(-8448947249565735823, 1789380120000, 1789466460000, 0, 0, 900, 7600, 0, 130, 40, 0, 1799062903073155, 2035709076, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'antigravity', '4e42f7dd-43ec-4fe1-84de-58610557c5ba', 'shop/', '', '', '', 'gemini-2.5-pro', 'google', '', false),
	(-2109643919672293887, 1789380060000, 1789466460000, 0, 0, 8000, 0, 0, 450, 370, 0, 1799062903073155, -295864454, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'antigravity', '4e42f7dd-43ec-4fe1-84de-58610557c5ba', 'shop/', '', '', '', 'gemini-2.5-pro', 'google', '', false),
	(-394652183561176984, 1789466460000, 1789466460000, 0, 0, 1700, 8100, 0, 220, 60, 0, 1799062903073155, 2116195869, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'antigravity', '4e42f7dd-43ec-4fe1-84de-58610557c5ba', 'shop/', '', '', '', 'gemini-2.5-flash', 'google', '', false),
	(6367711419613725174, 1789380300000, 1789466460000, 0, 10240000000, 1200, 12800, 0, 240, 90, 0, 1799062903073155, 1202570374, 0, 1, 2, 0, 1988200, 'ana', 'laptop', 'grok', 'fd4c9227-2d5a-452a-9f7a-ad11c20458e1', 'shop/', '', '', '', 'grok-4.5-build', 'xai', '', false),
	(7494086285398750625, 1789380060000, 1789466460000, 0, 23600000000, 9000, 4000, 0, 600, 350, 0, 1799062903073155, 464217464, 0, 1, 2, 0, 1988200, 'ana', 'laptop', 'grok', 'fd4c9227-2d5a-452a-9f7a-ad11c20458e1', 'shop/', '', '', '', 'grok-4.5-build', 'xai', '', false),
	(-90178308939744248, 1789466460000, 1789466460000, 0, 10280000000, 3000, 6400, 0, 180, 0, 0, 1799062903073155, -1072081381, 0, 1, 2, 0, 1988296, 'ana', 'laptop', 'grok', 'fd4c9227-2d5a-452a-9f7a-ad11c20458e1', 'shop/', '', '', '', 'grok-code-fast-1', 'xai', '', false),
	(490470147745766423, 1789380060000, 1789380060000, 0, 0, 800, 21000, 4300, 1250, 0, 0, 1799062903073155, 423153943, 0, 1, 0, 0, 1988200, 'ana', 'laptop', 'droid', '5ca2aa84-5c8c-45ac-a6b0-16841f100d82', 'shop/', '', '', '', 'claude-sonnet-4-5-20250929', 'anthropic', '', false),
	(1620851715413999749, 1789380140000, 1789380140000, 0, 0, 900, 0, 1500, 140, 0, 0, 1799062903073155, -1083861115, 0, 1, 0, 1, 1988200, 'ana', 'laptop', 'claude', '5435c69e-d3bc-45b2-a4d5-80e393e373d3', 'shop/', '', 'main', 'a1b2c3d', 'claude-haiku-4-5-20251001', 'anthropic', '', false),
	(-4740806138794153081, 1789383660000, 1789466460000, 8530, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, -1665104853, 0, 1, 0, 0, 1988204, 'ana', 'laptop', 'goose', '20260914_2', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-8337842292040646556, 1789466460000, 1789466460000, 0, 5017000000, 30, 3800, 450, 140, 0, 0, 1799062903073155, -1789990491, 0, 1, 1, 1, 1988296, 'ana', 'laptop', 'goose', '20260914_2', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(-5644345384441337240, 1789383660000, 1789466460000, 0, 18300000000, 50, 0, 3800, 260, 0, 0, 1799062903073155, -965048128, 0, 1, 1, 1, 1988204, 'ana', 'laptop', 'goose', '20260914_2', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', '', false),
	(8684071593809152487, 1789466400000, 1789466400000, 12428, 0, 0, 0, 0, 0, 0, 0, 1799062903073155, 1929663053, 0, 1, 0, 0, 1988296, 'ana', 'laptop', 'hermes', '20260915_100000_bb22', '', '', '', '', 'gpt-5.4', 'openai', '', false),
	(1911996715926552293, 1789466400000, 1789466400000, 0, 28250000000, 4400, 7168, 0, 860, 500, 0, 1799062903073155, -1256559371, 0, 1, 1, 0, 1988296, 'ana', 'laptop', 'hermes', '20260915_100000_bb22', '', '', '', '', 'gpt-5.4', 'openai', '', false),
	(5998165427405154629, 1789466580000, 1789466580000, 0, 0, 450, 5000, 0, 80, 0, 0, 1799062903073155, -1631432377, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'gemini', '7885444a-f42e-4b30-8518-c5be17c8850b', 'shop/', '', '', '', 'gemini-2.5-flash', 'google', '', false),
	(-4214819250712967072, 1789466460000, 1789466580000, 0, 0, 2400, 3000, 0, 260, 100, 0, 1799062903073155, -864256685, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'gemini', '7885444a-f42e-4b30-8518-c5be17c8850b', 'shop/', '', '', '', 'gemini-2.5-flash', 'google', '', false),
	(2299590257978811078, 1789466460000, 1789466460000, 0, 0, 1800, 0, 0, 350, 0, 0, 1799062903073155, -850531082, 0, 1, 0, 0, 1988296, 'ana', 'laptop', 'codebuff', 'manicode/shop/2026-09-15T10-00-00.000Z', '', '', '', '', 'openai/gpt-5.4', 'openai', '', false),
	(-5300727464267031165, 1789466520000, 1789466520000, 0, 0, 900, 5504, 0, 620, 384, 0, 1799062903073155, 1001208827, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'codex', '01a0a482-5500-792e-8b5f-fee6ae2fec3a', 'shop/', '', 'main', '', 'gpt-5.5', 'openai', 'priority', false),
	(-1167647571441758265, 1789466460000, 1789466460000, 0, 9757000000, 1500, 1024, 0, 330, 0, 0, 1799062903073155, -1165627766, 0, 1, 1, 1, 1988296, 'ana', 'laptop', 'openclaw', '99faee4e-1a33-4a75-9593-2b7c18f9f5f6', 'shop/', '', '', '', 'gpt-5.4', 'openai', '', false),
	(8512239290455813173, 1789466460000, 1789466460000, 0, 0, 420, 3000, 900, 210, 0, 0, 1799062903073155, -1499420971, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'amp', 'T-c3f6cb58-f316-4f09-89ca-689a3e83a579', 'shop/', '', '', '', 'claude-haiku-4-5-20251001', 'anthropic', '', false),
	(-4905752528430142335, 1789466460000, 1789466460000, 0, 15179000000, 2600, 4096, 0, 410, 0, 0, 1799062903073155, -1996734524, 0, 1, 1, 1, 1988296, 'ana', 'laptop', 'roocode', 'a04e9a81-e00c-4e3b-aaac-7134b0de6e88', '', '', '', '', 'gpt-5.4', 'openai', '', false),
	(-8264728815843116580, 1789466460000, 1789466460000, 0, 15179000000, 2600, 4096, 0, 410, 0, 0, 1799062903073155, 2088896801, 0, 1, 1, 1, 1988296, 'ana', 'laptop', 'kilocode', '5374ba78-4d57-48dc-91f3-a6f3bb7bf5d3', '', '', '', '', 'gpt-5.4', 'openai', '', false),
	(-9220780091720170057, 1789466460000, 1789466460000, 0, 15179000000, 2600, 4096, 0, 410, 0, 0, 1799062903073155, 1118063278, 0, 1, 1, 1, 1988296, 'ana', 'laptop', 'cline', '1789466451000', '', '', '', '', 'gpt-5.4', 'openai', '', false),
	(6040498418402116787, 1789466460000, 1789466460000, 1, 16975000000, 2100, 3584, 0, 640, 400, 0, 1799062903073155, 987445277, 0, 1, 1, 1, 1988296, 'ana', 'laptop', 'kilo', 'ses_b', 'shop/', '', '', '', 'gpt-5.4', 'openai', '', false),
	(-8646145169282533358, 1789470600000, 1789470600000, 0, 0, 600, 4500, 0, 90, 30, 0, 1799062903073155, -1440247300, 0, 1, 0, 0, 1988300, 'ana', 'laptop', 'copilot', '84c16eb7-3f88-4bac-b19a-e3777a05b1b3', 'shop/', '', '', '', 'gpt-5.4', 'github-copilot', '', false),
	(-5853955599960990992, 1789467000000, 1789470600000, 0, 0, 4000, 8000, 0, 700, 420, 0, 1799062903073155, 1641878, 0, 1, 0, 0, 1988296, 'ana', 'laptop', 'copilot', '84c16eb7-3f88-4bac-b19a-e3777a05b1b3', 'shop/', '', '', '', 'gpt-5.4', 'github-copilot', '', false),
	(-6467322331584101406, 1789466460000, 1789466460000, 0, 0, 3100, 9000, 0, 540, 0, 0, 1799062903073155, -1407819205, 0, 1, 0, 0, 1988296, 'ana', 'laptop', 'droid', '5ca2aa84-5c8c-45ac-a6b0-16841f100d82', 'shop/', '', '', 'd77d5e50-3ad1-439f-985a-c494268b351b', 'gpt-5.4', 'openai', '', false),
	(-4469721412924098785, 1789466460000, 1789466460000, 0, 0, 2300, 4096, 0, 310, 0, 0, 1799062903073155, -1068392227, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'kimi', 'session_ba34ea40-525a-4379-add7-85228e37fe86', 'shop/', '', '', '', 'kimi-k2.6', 'moonshot', '', false),
	(1312922661978707205, 1789466520000, 1789466520000, 0, 0, 750, 0, 0, 60, 0, 0, 1799062903073155, -294737519, 0, 1, 0, 1, 1988296, 'ana', 'laptop', 'kimi', 'session_ba34ea40-525a-4379-add7-85228e37fe86', 'shop/', '', '', 'agent-0', 'kimi-k2.6', 'moonshot', '', false),
	(-8960008144413847200, 1789470060000, 1789470060000, 0, 0, 1200, 2048, 0, 150, 40, 0, 1799062903073155, -263129338, 0, 1, 0, 1, 1988300, 'ana', 'laptop', 'codex', '01a0a4b9-4380-74a8-8a08-f09d37b73795', 'shop/', '', 'main', '', 'gpt-5.5', 'openai', '', false);
INSERT INTO public.tokenbook_sums VALUES
	(6696, 1789466460000, 1789466460000, 1, 2600, 4096, 0, 410, 0, 0, 15179000000, 1988296, 1, 0, 'ana', 'laptop', 'cline', '1789466451000', '', '', '', '', 'gpt-5.4', 'openai', ''),
	(3000, 1789466460000, 1789466460000, 1, 3000, 0, 0, 70, 0, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'claude', 'd0d7fdb6-977b-4692-9fb6-8c6083c0b439', 'shop/', '', 'main', '', 'claude-sonnet-4-5-20250929', 'anthropic', ''),
	(2648, 1789468260000, 1789468260000, 1, 600, 2048, 0, 70, 0, 0, 3464000000, 1988298, 1, 0, 'ana', 'laptop', 'openclaw', 'bdcf5fc1-8e4f-4199-8300-ed0d0a306428', 'shop/', '', '', '', 'gpt-5.4', 'openai', ''),
	(2836, 1789466520000, 1789466520000, 1, 1300, 1536, 0, 480, 300, 0, 11561000000, 1988296, 1, 0, 'ana', 'laptop', 'pi', 'f09883b5-7b33-43d3-bc39-bbc8dd3b2be2', 'shop/', '', '', '', 'gpt-5.4', 'openai', ''),
	(6540, 1789380055000, 1789380115000, 2, 340, 6000, 6500, 360, 0, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'copilot', 'f114427f-29d0-4a63-9781-f1cc950e138e', '', '', '', '', 'claude-sonnet-4.5', 'github-copilot', ''),
	(5564, 1789380060000, 1789380120000, 2, 5700, 4864, 0, 580, 314, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'codex', '01a09f5b-f900-70cc-8175-b9c0f1b6a831', 'shop/', '', 'main', '', 'gpt-5.4', 'openai', ''),
	(0, 1789380060000, 1789380300000, 2, 10200, 16800, 0, 840, 440, 0, 33840000000, 1988200, 2, -1, 'ana', 'laptop', 'grok', 'fd4c9227-2d5a-452a-9f7a-ad11c20458e1', 'shop/', '', '', '', 'grok-4.5-build', 'xai', ''),
	(4280, 1789466460000, 1789466460000, 1, 30, 3800, 450, 140, 0, 0, 5017000000, 1988296, 1, 0, 'ana', 'laptop', 'goose', '20260914_2', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(7400, 1789466460000, 1789466460000, 1, 900, 6000, 500, 260, 70, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'zcode', 'sess_a', 'shop/', '', '', '', 'glm-5-turbo', 'zai', ''),
	(7606, 1789380060000, 1789380120000, 2, 21, 7000, 7600, 410, 0, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'amp', 'T-6d86f915-12b3-42fc-820b-043c9c27e687', 'shop/', '', '', '', 'claude-sonnet-4-5-20250929', 'anthropic', ''),
	(0, 1789380000000, 1789380000000, 1, 350, 18000, 5200, 980, 0, 0, 40650000000, 1988200, 1, -1, 'ana', 'laptop', 'hermes', '20260914_100000_aa11', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(3248, 1789470060000, 1789470060000, 1, 1200, 2048, 0, 150, 40, 0, 0, 1988300, 0, 0, 'ana', 'laptop', 'codex', '01a0a4b9-4380-74a8-8a08-f09d37b73795', 'shop/', '', 'main', '', 'gpt-5.5', 'openai', ''),
	(6404, 1789466520000, 1789466520000, 1, 900, 5504, 0, 620, 384, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'codex', '01a0a482-5500-792e-8b5f-fee6ae2fec3a', 'shop/', '', 'main', '', 'gpt-5.5', 'openai', 'priority'),
	(2524, 1789466460000, 1789466460000, 1, 1500, 1024, 0, 330, 0, 0, 9757000000, 1988296, 1, 0, 'ana', 'laptop', 'openclaw', '99faee4e-1a33-4a75-9593-2b7c18f9f5f6', 'shop/', '', '', '', 'gpt-5.4', 'openai', ''),
	(8500, 1789380060000, 1789380120000, 2, 8900, 7600, 0, 580, 410, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'antigravity', '4e42f7dd-43ec-4fe1-84de-58610557c5ba', 'shop/', '', '', '', 'gemini-2.5-pro', 'google', ''),
	(0, 1789466400000, 1789466400000, 1, 4400, 7168, 0, 860, 500, 0, 28250000000, 1988296, 1, -1, 'ana', 'laptop', 'hermes', '20260915_100000_bb22', '', '', '', '', 'gpt-5.4', 'openai', ''),
	(0, 1789380060000, 1789380060000, 1, 800, 21000, 4300, 1250, 0, 0, 0, 1988200, 0, -1, 'ana', 'laptop', 'droid', '5ca2aa84-5c8c-45ac-a6b0-16841f100d82', 'shop/', '', '', '', 'claude-sonnet-4-5-20250929', 'anthropic', ''),
	(5520, 1789380060250, 1789380120250, 2, 5600, 5120, 0, 275, 0, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'kimi', '2c68e1d5-0809-44ae-b57b-cffe1fc99d2a', 'shop/', '', '', '', 'unknown', '', ''),
	(7600, 1789466460000, 1789466460000, 1, 1600, 6000, 0, 520, 300, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'qwen', '0d47b834-6d57-412a-9807-c36fb1f14f3c', 'shop/', '', 'main', '', 'qwen3-max', 'alibaba', ''),
	(7320, 1789466460000, 1789466460000, 1, 20, 4700, 2600, 800, 0, 2000, 0, 1988296, 0, 0, 'ana', 'laptop', 'claude', 'd0d7fdb6-977b-4692-9fb6-8c6083c0b439', 'shop/', '', 'main', '', 'claude-opus-4-6', 'anthropic', 'fast'),
	(5618, 1789380060000, 1789380120000, 2, 33, 5200, 5610, 420, 0, 0, 28997000000, 1988200, 1, 0, 'ana', 'laptop', 'kilo', 'ses_a', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(6300, 1789380060000, 1789380180000, 2, 7100, 5200, 0, 640, 370, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'gemini', '32d7508f-e692-40cb-80af-28441ef746d9', 'shop/', '', '', '', 'gemini-2.5-pro', 'google', ''),
	(5450, 1789466460000, 1789466580000, 2, 2850, 8000, 0, 340, 100, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'gemini', '7885444a-f42e-4b30-8518-c5be17c8850b', 'shop/', '', '', '', 'gemini-2.5-flash', 'google', ''),
	(0, 1789470600000, 1789470600000, 1, 600, 4500, 0, 90, 30, 0, 0, 1988300, 0, -1, 'ana', 'laptop', 'copilot', '84c16eb7-3f88-4bac-b19a-e3777a05b1b3', 'shop/', '', '', '', 'gpt-5.4', 'github-copilot', ''),
	(6696, 1789466460000, 1789466460000, 1, 2600, 4096, 0, 410, 0, 0, 15179000000, 1988296, 1, 0, 'ana', 'laptop', 'kilocode', '5374ba78-4d57-48dc-91f3-a6f3bb7bf5d3', '', '', '', '', 'gpt-5.4', 'openai', ''),
	(6696, 1789466460000, 1789466460000, 1, 2600, 4096, 0, 410, 0, 0, 15179000000, 1988296, 1, 0, 'ana', 'laptop', 'roocode', 'a04e9a81-e00c-4e3b-aaac-7134b0de6e88', '', '', '', '', 'gpt-5.4', 'openai', ''),
	(4705, 1789380060000, 1789380180000, 3, 24, 8520, 4700, 465, 0, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'claude', '5435c69e-d3bc-45b2-a4d5-80e393e373d3', 'shop/', '', 'main', '', 'claude-sonnet-4-5-20250929', 'anthropic', ''),
	(0, 1789380060000, 1789380120000, 2, 560, 2000, 2300, 330, 0, 0, 0, 1988200, 0, -1, 'ana', 'laptop', 'codebuff', 'manicode/shop/2026-09-14T10-00-00.000Z', '', '', '', '', 'anthropic/claude-sonnet-4.5', 'anthropic', ''),
	(750, 1789466520000, 1789466520000, 1, 750, 0, 0, 60, 0, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'kimi', 'session_ba34ea40-525a-4379-add7-85228e37fe86', 'shop/', '', '', 'agent-0', 'kimi-k2.6', 'moonshot', ''),
	(2759, 1789380060000, 1789380120000, 2, 39, 2400, 2750, 285, 0, 0, 15425000000, 1988200, 1, 0, 'ana', 'laptop', 'pi', 'e529a9ce-a4a7-48eb-9c58-28b13b22844c', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(6636, 1789380060000, 1789380120000, 2, 6700, 6336, 0, 430, 150, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'zcode', 'sess_a', 'shop/', '', '', '', 'glm-5.2', 'zai', ''),
	(3850, 1789383660000, 1789383660000, 1, 50, 0, 3800, 260, 0, 0, 18300000000, 1988204, 1, 0, 'ana', 'laptop', 'goose', '20260914_2', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(2400, 1789380140000, 1789380140000, 1, 900, 0, 1500, 140, 0, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'claude', '5435c69e-d3bc-45b2-a4d5-80e393e373d3', 'shop/', '', 'main', 'a1b2c3d', 'claude-haiku-4-5-20251001', 'anthropic', ''),
	(5618, 1789380060000, 1789380120000, 2, 33, 5200, 5610, 420, 0, 0, 28997000000, 1988200, 1, 0, 'ana', 'laptop', 'opencode', 'ses_a', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(9710, 1789380060000, 1789380120000, 2, 30, 9000, 9700, 490, 0, 0, 46515000000, 1988200, 1, 0, 'ana', 'laptop', 'cline', '1789380051000', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(3231, 1789380060000, 1789380180000, 2, 51, 3000, 3220, 250, 0, 0, 16878000000, 1988200, 1, 0, 'ana', 'laptop', 'openclaw', 'bdcf5fc1-8e4f-4199-8300-ed0d0a306428', 'shop/', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(0, 1789466460000, 1789466460000, 1, 3000, 6400, 0, 180, 0, 0, 10280000000, 1988296, 2, -1, 'ana', 'laptop', 'grok', 'fd4c9227-2d5a-452a-9f7a-ad11c20458e1', 'shop/', '', '', '', 'grok-code-fast-1', 'xai', ''),
	(9710, 1789380060000, 1789380120000, 2, 30, 9000, 9700, 490, 0, 0, 46515000000, 1988200, 1, 0, 'ana', 'laptop', 'kilocode', '6826d79e-e01e-45be-8fa6-f61182d8efd5', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', ''),
	(7400, 1789380060000, 1789380180000, 2, 7500, 6900, 0, 350, 0, 0, 0, 1988200, 0, 0, 'ana', 'laptop', 'qwen', '8264ee52-f589-44c0-991a-a94f87aa1aeb', 'shop/', '', 'main', '', 'qwen3-coder-plus', 'alibaba', ''),
	(0, 1789466460000, 1789466460000, 1, 3100, 9000, 0, 540, 0, 0, 0, 1988296, 0, -1, 'ana', 'laptop', 'droid', '5ca2aa84-5c8c-45ac-a6b0-16841f100d82', 'shop/', '', '', 'd77d5e50-3ad1-439f-985a-c494268b351b', 'gpt-5.4', 'openai', ''),
	(5684, 1789466460000, 1789466460000, 1, 2100, 3584, 0, 640, 400, 0, 16975000000, 1988296, 1, 0, 'ana', 'laptop', 'opencode', 'ses_b', 'shop/', '', '', '', 'gpt-5.4', 'openai', ''),
	(6396, 1789466460000, 1789466460000, 1, 2300, 4096, 0, 310, 0, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'kimi', 'session_ba34ea40-525a-4379-add7-85228e37fe86', 'shop/', '', '', '', 'kimi-k2.6', 'moonshot', ''),
	(0, 1789380000000, 1789380000000, 1, 9000, 0, 0, 700, 0, 0, 0, 1988200, 0, -1, 'ana', 'laptop', 'goose', '20260914_1', 'shop/', '', '', '', 'gpt-5.4', 'openai', ''),
	(5684, 1789466460000, 1789466460000, 1, 2100, 3584, 0, 640, 400, 0, 16975000000, 1988296, 1, 0, 'ana', 'laptop', 'kilo', 'ses_b', 'shop/', '', '', '', 'gpt-5.4', 'openai', ''),
	(4320, 1789466460000, 1789466460000, 1, 420, 3000, 900, 210, 0, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'amp', 'T-c3f6cb58-f316-4f09-89ca-689a3e83a579', 'shop/', '', '', '', 'claude-haiku-4-5-20251001', 'anthropic', ''),
	(0, 1789467000000, 1789467000000, 1, 4000, 8000, 0, 700, 420, 0, 0, 1988296, 0, -1, 'ana', 'laptop', 'copilot', '84c16eb7-3f88-4bac-b19a-e3777a05b1b3', 'shop/', '', '', '', 'gpt-5.4', 'github-copilot', ''),
	(9800, 1789466460000, 1789466460000, 1, 1700, 8100, 0, 220, 60, 0, 0, 1988296, 0, 0, 'ana', 'laptop', 'antigravity', '4e42f7dd-43ec-4fe1-84de-58610557c5ba', 'shop/', '', '', '', 'gemini-2.5-flash', 'google', ''),
	(0, 1789466460000, 1789466460000, 1, 1800, 0, 0, 350, 0, 0, 0, 1988296, 0, -1, 'ana', 'laptop', 'codebuff', 'manicode/shop/2026-09-15T10-00-00.000Z', '', '', '', '', 'openai/gpt-5.4', 'openai', ''),
	(9710, 1789380060000, 1789380120000, 2, 30, 9000, 9700, 490, 0, 0, 46515000000, 1988200, 1, 0, 'ana', 'laptop', 'roocode', '0308a928-9f3c-4c6f-af5e-5a6eb2bb22ff', '', '', '', '', 'claude-sonnet-4-5', 'anthropic', '');
INSERT INTO public.tokenbook_team VALUES
	(1);
INSERT INTO public.tokenbook_totals VALUES
	(2400, 1789380140000, 1789380140000, 1, 900, 0, 1500, 140, 0, 0, 0, 1988200, 0, 0, 'claude', 'claude-haiku-4-5-20251001', 'anthropic', ''),
	(6404, 1789466520000, 1789466520000, 1, 900, 5504, 0, 620, 384, 0, 0, 1988296, 0, 0, 'codex', 'gpt-5.5', 'openai', 'priority'),
	(6636, 1789380060000, 1789380120000, 2, 6700, 6336, 0, 430, 150, 0, 0, 1988200, 0, 0, 'zcode', 'glm-5.2', 'zai', ''),
	(3000, 1789466460000, 1789466460000, 1, 3000, 0, 0, 70, 0, 0, 0, 1988296, 0, 0, 'claude', 'claude-sonnet-4-5-20250929', 'anthropic', ''),
	(0, 1789470600000, 1789470600000, 1, 600, 4500, 0, 90, 30, 0, 0, 1988300, 0, -1, 'copilot', 'gpt-5.4', 'github-copilot', ''),
	(0, 1789380060000, 1789380120000, 2, 560, 2000, 2300, 330, 0, 0, 0, 1988200, 0, -1, 'codebuff', 'anthropic/claude-sonnet-4.5', 'anthropic', ''),
	(7400, 1789380060000, 1789380180000, 2, 7500, 6900, 0, 350, 0, 0, 0, 1988200, 0, 0, 'qwen', 'qwen3-coder-plus', 'alibaba', ''),
	(0, 1789466460000, 1789466460000, 1, 3100, 9000, 0, 540, 0, 0, 0, 1988296, 0, -1, 'droid', 'gpt-5.4', 'openai', ''),
	(0, 1789380060000, 1789380060000, 1, 800, 21000, 4300, 1250, 0, 0, 0, 1988200, 0, -1, 'droid', 'claude-sonnet-4-5-20250929', 'anthropic', ''),
	(0, 1789380060000, 1789380300000, 2, 10200, 16800, 0, 840, 440, 0, 33840000000, 1988200, 2, -1, 'grok', 'grok-4.5-build', 'xai', ''),
	(0, 1789467000000, 1789467000000, 1, 4000, 8000, 0, 700, 420, 0, 0, 1988296, 0, -1, 'copilot', 'gpt-5.4', 'github-copilot', ''),
	(6696, 1789466460000, 1789466460000, 1, 2600, 4096, 0, 410, 0, 0, 15179000000, 1988296, 1, 0, 'cline', 'gpt-5.4', 'openai', ''),
	(6396, 1789466460000, 1789466520000, 2, 3050, 4096, 0, 370, 0, 0, 0, 1988296, 0, 0, 'kimi', 'kimi-k2.6', 'moonshot', ''),
	(6300, 1789380060000, 1789380180000, 2, 7100, 5200, 0, 640, 370, 0, 0, 1988200, 0, 0, 'gemini', 'gemini-2.5-pro', 'google', ''),
	(3850, 1789383660000, 1789383660000, 1, 50, 0, 3800, 260, 0, 0, 18300000000, 1988204, 1, 0, 'goose', 'claude-sonnet-4-5', 'anthropic', ''),
	(2836, 1789466520000, 1789466520000, 1, 1300, 1536, 0, 480, 300, 0, 11561000000, 1988296, 1, 0, 'pi', 'gpt-5.4', 'openai', ''),
	(0, 1789380000000, 1789380000000, 1, 350, 18000, 5200, 980, 0, 0, 40650000000, 1988200, 1, -1, 'hermes', 'claude-sonnet-4-5', 'anthropic', ''),
	(0, 1789380000000, 1789380000000, 1, 9000, 0, 0, 700, 0, 0, 0, 1988200, 0, -1, 'goose', 'gpt-5.4', 'openai', ''),
	(5618, 1789380060000, 1789380120000, 2, 33, 5200, 5610, 420, 0, 0, 28997000000, 1988200, 1, 0, 'kilo', 'claude-sonnet-4-5', 'anthropic', ''),
	(5564, 1789380060000, 1789380120000, 2, 5700, 4864, 0, 580, 314, 0, 0, 1988200, 0, 0, 'codex', 'gpt-5.4', 'openai', ''),
	(5450, 1789466460000, 1789466580000, 2, 2850, 8000, 0, 340, 100, 0, 0, 1988296, 0, 0, 'gemini', 'gemini-2.5-flash', 'google', ''),
	(9710, 1789380060000, 1789380120000, 2, 30, 9000, 9700, 490, 0, 0, 46515000000, 1988200, 1, 0, 'roocode', 'claude-sonnet-4-5', 'anthropic', ''),
	(5520, 1789380060250, 1789380120250, 2, 5600, 5120, 0, 275, 0, 0, 0, 1988200, 0, 0, 'kimi', 'unknown', '', ''),
	(6696, 1789466460000, 1789466460000, 1, 2600, 4096, 0, 410, 0, 0, 15179000000, 1988296, 1, 0, 'kilocode', 'gpt-5.4', 'openai', ''),
	(3231, 1789380060000, 1789380180000, 2, 51, 3000, 3220, 250, 0, 0, 16878000000, 1988200, 1, 0, 'openclaw', 'claude-sonnet-4-5', 'anthropic', ''),
	(9710, 1789380060000, 1789380120000, 2, 30, 9000, 9700, 490, 0, 0, 46515000000, 1988200, 1, 0, 'cline', 'claude-sonnet-4-5', 'anthropic', ''),
	(0, 1789466460000, 1789466460000, 1, 3000, 6400, 0, 180, 0, 0, 10280000000, 1988296, 2, -1, 'grok', 'grok-code-fast-1', 'xai', ''),
	(2524, 1789466460000, 1789466460000, 1, 1500, 1024, 0, 330, 0, 0, 9757000000, 1988296, 1, 0, 'openclaw', 'gpt-5.4', 'openai', ''),
	(5618, 1789380060000, 1789380120000, 2, 33, 5200, 5610, 420, 0, 0, 28997000000, 1988200, 1, 0, 'opencode', 'claude-sonnet-4-5', 'anthropic', ''),
	(3248, 1789470060000, 1789470060000, 1, 1200, 2048, 0, 150, 40, 0, 0, 1988300, 0, 0, 'codex', 'gpt-5.5', 'openai', ''),
	(7400, 1789466460000, 1789466460000, 1, 900, 6000, 500, 260, 70, 0, 0, 1988296, 0, 0, 'zcode', 'glm-5-turbo', 'zai', ''),
	(5684, 1789466460000, 1789466460000, 1, 2100, 3584, 0, 640, 400, 0, 16975000000, 1988296, 1, 0, 'kilo', 'gpt-5.4', 'openai', ''),
	(2648, 1789468260000, 1789468260000, 1, 600, 2048, 0, 70, 0, 0, 3464000000, 1988298, 1, 0, 'openclaw', 'gpt-5.4', 'openai', ''),
	(9800, 1789466460000, 1789466460000, 1, 1700, 8100, 0, 220, 60, 0, 0, 1988296, 0, 0, 'antigravity', 'gemini-2.5-flash', 'google', ''),
	(6540, 1789380055000, 1789380115000, 2, 340, 6000, 6500, 360, 0, 0, 0, 1988200, 0, 0, 'copilot', 'claude-sonnet-4.5', 'github-copilot', ''),
	(7320, 1789466460000, 1789466460000, 1, 20, 4700, 2600, 800, 0, 2000, 0, 1988296, 0, 0, 'claude', 'claude-opus-4-6', 'anthropic', 'fast'),
	(8500, 1789380060000, 1789380120000, 2, 8900, 7600, 0, 580, 410, 0, 0, 1988200, 0, 0, 'antigravity', 'gemini-2.5-pro', 'google', ''),
	(5684, 1789466460000, 1789466460000, 1, 2100, 3584, 0, 640, 400, 0, 16975000000, 1988296, 1, 0, 'opencode', 'gpt-5.4', 'openai', ''),
	(7606, 1789380060000, 1789380120000, 2, 21, 7000, 7600, 410, 0, 0, 0, 1988200, 0, 0, 'amp', 'claude-sonnet-4-5-20250929', 'anthropic', ''),
	(2759, 1789380060000, 1789380120000, 2, 39, 2400, 2750, 285, 0, 0, 15425000000, 1988200, 1, 0, 'pi', 'claude-sonnet-4-5', 'anthropic', ''),
	(4280, 1789466460000, 1789466460000, 1, 30, 3800, 450, 140, 0, 0, 5017000000, 1988296, 1, 0, 'goose', 'claude-sonnet-4-5', 'anthropic', ''),
	(4320, 1789466460000, 1789466460000, 1, 420, 3000, 900, 210, 0, 0, 0, 1988296, 0, 0, 'amp', 'claude-haiku-4-5-20251001', 'anthropic', ''),
	(9710, 1789380060000, 1789380120000, 2, 30, 9000, 9700, 490, 0, 0, 46515000000, 1988200, 1, 0, 'kilocode', 'claude-sonnet-4-5', 'anthropic', ''),
	(0, 1789466460000, 1789466460000, 1, 1800, 0, 0, 350, 0, 0, 0, 1988296, 0, -1, 'codebuff', 'openai/gpt-5.4', 'openai', ''),
	(4705, 1789380060000, 1789380180000, 3, 24, 8520, 4700, 465, 0, 0, 0, 1988200, 0, 0, 'claude', 'claude-sonnet-4-5-20250929', 'anthropic', ''),
	(7600, 1789466460000, 1789466460000, 1, 1600, 6000, 0, 520, 300, 0, 0, 1988296, 0, 0, 'qwen', 'qwen3-max', 'alibaba', ''),
	(0, 1789466400000, 1789466400000, 1, 4400, 7168, 0, 860, 500, 0, 28250000000, 1988296, 1, -1, 'hermes', 'gpt-5.4', 'openai', ''),
	(6696, 1789466460000, 1789466460000, 1, 2600, 4096, 0, 410, 0, 0, 15179000000, 1988296, 1, 0, 'roocode', 'gpt-5.4', 'openai', '');
ALTER TABLE ONLY public.tokenbook_machines
    ADD CONSTRAINT tokenbook_machines_pkey PRIMARY KEY (person, machine, ledger);
ALTER TABLE ONLY public.tokenbook_people
    ADD CONSTRAINT tokenbook_people_pkey PRIMARY KEY (person);
ALTER TABLE ONLY public.tokenbook_sightings
    ADD CONSTRAINT tokenbook_sightings_pkey PRIMARY KEY (key, digest);
ALTER TABLE ONLY public.tokenbook_team
    ADD CONSTRAINT tokenbook_team_pkey PRIMARY KEY (version);
CREATE INDEX tokenbook_sightings_by_time ON public.tokenbook_sightings USING btree (quarter, person);
CREATE INDEX tokenbook_sightings_contested ON public.tokenbook_sightings USING btree (quarter, person) WHERE contested;
CREATE INDEX tokenbook_sums_by_time ON public.tokenbook_sums USING btree (quarter, person);
CREATE INDEX tokenbook_totals_by_time ON public.tokenbook_totals USING btree (quarter);
REVOKE ALL ON FUNCTION public.tokenbook_push(given_version integer, given_person text, given_machine text, given_ledger text, given_sequence bigint, given_labels jsonb, given_key bigint[], given_digest bigint[], given_at bigint[], given_copy bigint[], given_ended bigint[], given_revision bigint[], given_parser bigint[], given_logged bigint[], given_single bigint[], given_cost bigint[], given_input bigint[], given_cache_read bigint[], given_cache_write bigint[], given_output bigint[], given_reasoning bigint[], given_cache_write_1h bigint[], given_label bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION public.tokenbook_settle(quarters integer[], people text[]) FROM PUBLIC;
