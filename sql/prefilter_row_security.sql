-- Under row security a prefilter is asked only about keys whose hidden rows the server's own EXPLAIN
-- ANALYZE would give away.
CREATE SCHEMA secured;
SET search_path = secured, public;
CREATE ROLE regress_prefilter_tenant;
GRANT USAGE ON SCHEMA secured TO regress_prefilter_tenant;

-- All that EXPLAIN ANALYZE counts for a query.
CREATE FUNCTION counts(query text, prefilter text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  PERFORM set_config('hellpk.enable_prefilter', prefilter, true);
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
  RETURN (SELECT string_agg(field || '=' || value, ' ')
          FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Node Type"))') node, jsonb_each_text(node) f (field, value)
          WHERE field ~ 'Actual (Rows|Loops)|Removed|Probe|Skipped|Positives');
END $$;
-- Looks up a hidden key and an absent one, against the parent alone and with a gate. The prefilter
-- leaks if it tells them apart, and none of the same queries does without it.
CREATE FUNCTION try(relation text = 'p') RETURNS TABLE (condition text, used boolean, leaks boolean)
LANGUAGE sql AS $$
  SELECT c, counts(hidden, 'on') ~ 'Probes=[1-9]',
         counts(hidden, 'on') <> counts(absent, 'on') AND NOT bool_or(counts(hidden, 'off') <> counts(absent, 'off')) OVER ()
    FROM unnest(ARRAY['id = %s', 'id = (SELECT %s)', 'id = %s AND tenant = 1', 'id = %s AND tenant = (SELECT 1)']) c,
         format('SELECT * FROM %I WHERE ' || c, relation, 3001) hidden,
         format('SELECT * FROM %I WHERE ' || c, relation, 7001) absent
$$;

CREATE TABLE p (id int, tenant int, day int) PARTITION BY LIST (day);
CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
INSERT INTO p SELECT n, n % 3, n % 2 FROM generate_series(1, 6000) n;
CREATE INDEX p_filter ON p USING prefilter (id) WITH (false_positive_rate = 0.000001);
ANALYZE p;
ALTER TABLE p ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON p USING (tenant = current_setting('app.tenant')::int);
GRANT SELECT, UPDATE ON p TO regress_prefilter_tenant;
SET app.tenant = 0;

\set try 'SET ROLE regress_prefilter_tenant; SELECT * FROM try(); RESET ROLE;'
\echo no B-tree
:try
\echo the B-tree of the key
CREATE INDEX p_btree ON p (id);
:try
SET ROLE regress_prefilter_tenant;
SELECT id FROM p WHERE id IN (3000, 3001, 7001);
UPDATE p SET tenant = 1 WHERE id = 3000;
SELECT prefilter_may_contain('p_filter', 3001);
RESET ROLE;
\echo a policy on the key
ALTER POLICY own ON p USING (id < 100);
:try
\echo a policy on the partition key
ALTER POLICY own ON p USING (day = current_setting('app.tenant')::int);
:try
ALTER POLICY own ON p USING (day = (SELECT current_setting('app.tenant')::int));
:try
\echo policies that allow nothing
ALTER POLICY own ON p USING (false);
:try
ALTER POLICY own ON p USING (current_setting('app.tenant') = '9');
:try
\echo a B-tree that goes on with the column of the policy
ALTER POLICY own ON p USING (tenant = current_setting('app.tenant')::int);
DROP INDEX p_btree;
CREATE INDEX p_btree ON p (id, tenant);
:try
SET ROLE regress_prefilter_tenant;
SET client_min_messages = debug1;
SELECT * FROM p WHERE id = 3001;
RESET client_min_messages;
RESET ROLE;
\echo the policy supplies a column of the key
DROP INDEX p_filter;
CREATE INDEX p_filter ON p USING prefilter (tenant, id) WITH (false_positive_rate = 0.000001);
:try
\echo the policy only restricts it
ALTER POLICY own ON p USING (tenant < 1);
:try

\echo a security barrier
ALTER TABLE p DISABLE ROW LEVEL SECURITY;
CREATE VIEW shown WITH (security_barrier) AS SELECT * FROM p WHERE tenant = 0;
SELECT * FROM try('shown');

RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA secured CASCADE;
DROP ROLE regress_prefilter_tenant;
