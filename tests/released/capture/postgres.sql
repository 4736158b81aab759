SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.tokenbook_call_sums (
    quarters bigint NOT NULL,
    quarter bigint NOT NULL,
    kind text NOT NULL,
    provider text NOT NULL,
    model text NOT NULL,
    operation text NOT NULL,
    state text NOT NULL,
    tier text NOT NULL,
    variant text NOT NULL,
    basis text NOT NULL,
    band bigint NOT NULL,
    shape bigint NOT NULL,
    "position" bigint NOT NULL,
    first_us bigint NOT NULL,
    last_us bigint NOT NULL,
    prompt bigint NOT NULL,
    events bigint NOT NULL,
    cost_micro bigint NOT NULL,
    cost_pico bigint NOT NULL,
    input bigint NOT NULL,
    cache_read bigint NOT NULL,
    cache_write bigint NOT NULL,
    output bigint NOT NULL,
    reasoning bigint NOT NULL,
    cache_write_1h bigint NOT NULL,
    cache_write_12h bigint NOT NULL,
    input_audio bigint NOT NULL,
    input_image bigint NOT NULL,
    cache_read_audio bigint NOT NULL,
    output_audio bigint NOT NULL,
    output_image bigint NOT NULL,
    images bigint NOT NULL,
    milliseconds bigint NOT NULL,
    characters bigint NOT NULL,
    web_searches bigint NOT NULL,
    requests bigint NOT NULL
);
CREATE TABLE public.tokenbook_calls (
    id uuid NOT NULL,
    context_id uuid NOT NULL,
    parent_id uuid,
    kind text NOT NULL,
    provider text,
    model text,
    operation text,
    started_us bigint NOT NULL,
    finished_us bigint,
    state text DEFAULT 'pending'::text NOT NULL,
    status integer,
    metrics jsonb,
    job text,
    carried jsonb
);
CREATE TABLE public.tokenbook_coverage (
    id integer NOT NULL,
    began_us bigint NOT NULL
);
INSERT INTO public.tokenbook_call_sums VALUES (1, 1970160, 'call', 'acme', 'acme-1', 'chat', 'succeeded', '', '', 'reported', 0, 4260070454, 0, 1773144021000000, 1773144021000000, 10, 1, 250000, 0, 10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
INSERT INTO public.tokenbook_call_sums VALUES (1, 1970160, 'call', 'acme', 'acme-2', 'chat', 'succeeded', '', '', 'reported', 0, 4260070454, 1, 1773144021000000, 1773144021000000, 0, 1, 500000, 0, 0, 0, 0, 20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.tokenbook_call_sums VALUES (96, 1970112, 'call', 'acme', 'acme-1', 'chat', 'succeeded', '', '', 'reported', 0, 4260070454, 0, 1773144021000000, 1773144021000000, 10, 1, 250000, 0, 10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
INSERT INTO public.tokenbook_call_sums VALUES (96, 1970112, 'call', 'acme', 'acme-2', 'chat', 'succeeded', '', '', 'reported', 0, 4260070454, 1, 1773144021000000, 1773144021000000, 0, 1, 500000, 0, 0, 0, 0, 20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.tokenbook_call_sums VALUES (1, 1970160, 'call', 'openai', 'gpt-5', 'chat', 'succeeded', '', '', 'tokens', 0, 0, 0, 1773144019000000, 1773144024000000, 3000, 2, 0, 0, 1200, 2000, 0, 340, 100, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2);
INSERT INTO public.tokenbook_call_sums VALUES (96, 1970112, 'call', 'openai', 'gpt-5', 'chat', 'succeeded', '', '', 'tokens', 0, 0, 0, 1773144019000000, 1773144024000000, 3000, 2, 0, 0, 1200, 2000, 0, 340, 100, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2);
INSERT INTO public.tokenbook_call_sums VALUES (1, 1970160, 'parent', '', '', 'agent', 'succeeded', '', '', 'nothing', 0, 0, 0, 1773144023000000, 1773144023000000, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.tokenbook_call_sums VALUES (96, 1970112, 'parent', '', '', 'agent', 'succeeded', '', '', 'nothing', 0, 0, 0, 1773144023000000, 1773144023000000, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.tokenbook_call_sums VALUES (1, 1970160, 'call', 'openai', 'gpt-5', '', 'failed', '', '', 'nothing', 0, 0, 0, 1773144027000000, 1773144027000000, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
INSERT INTO public.tokenbook_call_sums VALUES (96, 1970112, 'call', 'openai', 'gpt-5', '', 'failed', '', '', 'nothing', 0, 0, 0, 1773144027000000, 1773144027000000, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
INSERT INTO public.tokenbook_call_sums VALUES (1, 1970160, 'call', 'openai', 'gpt-5', '', 'unknown', '', '', 'nothing', 0, 0, 0, 1773144029000000, 1773144029000000, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
INSERT INTO public.tokenbook_call_sums VALUES (96, 1970112, 'call', 'openai', 'gpt-5', '', 'unknown', '', '', 'nothing', 0, 0, 0, 1773144029000000, 1773144029000000, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
INSERT INTO public.tokenbook_call_sums VALUES (1, 1970160, 'call', 'anthropic', 'claude-haiku-4-5', 'messages', 'partial', '', '', 'tokens', 0, 0, 0, 1773144031000000, 1773144031000000, 4000, 1, 0, 0, 4000, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
INSERT INTO public.tokenbook_call_sums VALUES (96, 1970112, 'call', 'anthropic', 'claude-haiku-4-5', 'messages', 'partial', '', '', 'tokens', 0, 0, 0, 1773144031000000, 1773144031000000, 4000, 1, 0, 0, 4000, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
INSERT INTO public.tokenbook_call_sums VALUES (1, 1970160, 'session', 'anthropic', 'claude-sonnet-4-5', 'claude', 'succeeded', '', '', 'estimate', 0, 0, 0, 1773144034000000, 1773144034000000, 0, 1, 2400, 0, 500, 0, 0, 60, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.tokenbook_call_sums VALUES (96, 1970112, 'session', 'anthropic', 'claude-sonnet-4-5', 'claude', 'succeeded', '', '', 'estimate', 0, 0, 0, 1773144034000000, 1773144034000000, 0, 1, 2400, 0, 500, 0, 0, 60, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-9038-7bc5-895f-d3a865bada51', 'c566f823-df38-4694-b532-7e050bceb73b', NULL, 'call', 'openai', 'gpt-5', 'chat', 1773144019000000, 1773144020000000, 'succeeded', NULL, '[{"input": 1000, "output": 300, "reasoning": 100, "cache_read": 2000}]', NULL, NULL);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-9808-7f42-a59b-4865397784bf', 'c566f823-df38-4694-b532-7e050bceb73b', NULL, 'call', 'acme', 'acme-1', 'chat', 1773144021000000, 1773144022000000, 'succeeded', NULL, '[{"input": 10, "model": "acme-1", "reported_usd": "0.25"}, {"model": "acme-2", "output": 20, "reported_usd": "0.5"}]', NULL, NULL);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-a3c0-73c9-af6b-e031e914971f', '019cd79e-9fd8-73e0-a48f-6713243faf16', '019cd79e-9fd8-73e0-a48f-6713243faf16', 'call', 'openai', 'gpt-5', 'chat', 1773144024000000, 1773144025000000, 'succeeded', NULL, '[{"input": 200, "output": 40}]', NULL, NULL);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-9fd8-73e0-a48f-6713243faf16', '019cd79e-9fd8-73e0-a48f-6713243faf16', NULL, 'parent', NULL, NULL, 'agent', 1773144023000000, 1773144026000000, 'succeeded', NULL, NULL, NULL, NULL);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-af78-7bb6-8227-05ae31ce4a8a', '019cd79e-af78-7bb6-8227-05ae31ce4a8a', NULL, 'call', 'openai', 'gpt-5', NULL, 1773144027000000, 1773144028000000, 'failed', NULL, NULL, NULL, NULL);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-b748-7f29-adf5-8826f3eaede1', '019cd79e-b748-7f29-adf5-8826f3eaede1', NULL, 'call', 'openai', 'gpt-5', NULL, 1773144029000000, 1773144030000000, 'unknown', NULL, NULL, NULL, NULL);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-bf18-755a-9e54-54b537e49bc9', '019cd79e-bf18-755a-9e54-54b537e49bc9', NULL, 'call', 'anthropic', 'claude-haiku-4-5', 'messages', 1773144031000000, 1773144032000000, 'partial', 200, '[{"input": 4000, "output": 1}]', NULL, NULL);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-c6e8-7fa3-bfd4-c91d38cf3711', '019cd79e-c6e8-7fa3-bfd4-c91d38cf3711', NULL, 'call', 'openai', 'gpt-5', 'responses', 1773144033000000, NULL, 'pending', 200, NULL, '7a8babb8a11671dfe03c4a5e8f77c6db', NULL);
INSERT INTO public.tokenbook_calls VALUES ('019cd79e-cad0-7246-8e50-fe188c9c5fd4', '019cd79e-cad0-7246-8e50-fe188c9c5fd4', NULL, 'session', 'anthropic', NULL, 'claude', 1773144034000000, 1773144035000000, 'succeeded', NULL, '[{"input": 500, "model": "claude-sonnet-4-5", "output": 60, "estimated_usd": "0.0024"}]', 'fe1402a5f710ffc5c52119d37768194e', '[{"input": 500, "model": "claude-sonnet-4-5", "output": 60, "estimated_usd": "0.0024"}]');
INSERT INTO public.tokenbook_coverage VALUES (1, 1773144018000000);
ALTER TABLE ONLY public.tokenbook_call_sums
    ADD CONSTRAINT tokenbook_call_sums_pkey PRIMARY KEY (quarters, quarter, kind, provider, model, operation, state, tier, variant, basis, band, shape, "position");
ALTER TABLE ONLY public.tokenbook_calls
    ADD CONSTRAINT tokenbook_calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tokenbook_coverage
    ADD CONSTRAINT tokenbook_coverage_pkey PRIMARY KEY (id);
CREATE INDEX tokenbook_calls_by_job ON public.tokenbook_calls USING btree (job) WHERE (job IS NOT NULL);
CREATE INDEX tokenbook_calls_by_time ON public.tokenbook_calls USING btree (started_us);
CREATE INDEX tokenbook_calls_unfinished ON public.tokenbook_calls USING btree (started_us) WHERE (finished_us IS NULL);
