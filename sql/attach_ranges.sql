\pset format unaligned
\pset tuples_only on
CREATE SCHEMA attach_ranges;
SET search_path = attach_ranges, public;

CREATE TABLE server (id hellpk PRIMARY KEY, entity_id hellpk NOT NULL, n integer UNIQUE);
CREATE TABLE process (id hellpk PRIMARY KEY, server_id hellpk NOT NULL REFERENCES server ON DELETE CASCADE,
                      entity_id hellpk NOT NULL, note text);
SELECT hellpk_attach('server', 'entity_id'), hellpk_attach('process', 'server_id', 'entity_id');
INSERT INTO server SELECT hellpk_floor(e, '-infinity'), e, 0 FROM (VALUES ('::'::hellpk)) t (e);
INSERT INTO server
SELECT (hellpk_floor(hellpk_from_key(n % 50), '-infinity')::numeric + n)::hellpk, hellpk_from_key(n % 50), n
FROM generate_series(1, 500) n;
INSERT INTO process (server_id, entity_id) SELECT id, entity_id FROM server, generate_series(1, 40);
ANALYZE server, process;
SELECT id AS s, entity_id AS e FROM server WHERE n = 1 \gset

EXPLAIN (COSTS OFF) SELECT * FROM process WHERE server_id = :'s';
EXPLAIN (COSTS OFF) SELECT * FROM process WHERE :'e' = entity_id;
EXPLAIN (COSTS OFF) SELECT * FROM process
WHERE server_id = :'s' AND hellpk_floor(:'s', '2025-01-01 00:00+00') <= id ORDER BY id DESC LIMIT 20;
EXPLAIN (COSTS OFF) SELECT * FROM process WHERE server_id IN (:'s', '::') ORDER BY id DESC LIMIT 20;
EXPLAIN (COSTS OFF) SELECT * FROM process WHERE server_id = '::1' OR server_id = '::2';
EXPLAIN (COSTS OFF) SELECT * FROM server s LEFT JOIN process p ON p.server_id = s.id WHERE n = 1;
EXPLAIN (COSTS OFF) UPDATE process SET note = '' WHERE server_id = :'s';

SET plan_cache_mode = force_generic_plan;
PREPARE one (hellpk) AS SELECT count(*) FROM process WHERE server_id = $1;
PREPARE bound_as_uuid (uuid) AS SELECT count(*) FROM process WHERE entity_id = $1;
PREPARE many (hellpk[]) AS SELECT count(*) FROM process WHERE server_id = ANY ($1);
EXPLAIN (COSTS OFF) EXECUTE one (:'s');
EXPLAIN (COSTS OFF) EXECUTE bound_as_uuid (:'e'::hellpk);
EXPLAIN (COSTS OFF) EXECUTE many (NULL);
EXECUTE one (:'s');
EXECUTE one (NULL);
EXECUTE bound_as_uuid (:'e'::hellpk);
EXECUTE many (ARRAY[[:'s'::hellpk, NULL], ['::'::hellpk, :'s']]);
EXECUTE many ('{}');
EXECUTE many (NULL);
RESET plan_cache_mode;

CREATE FUNCTION plan_of(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN plan->0->'Plan';
END $$;
CREATE FUNCTION uses_range(query text) RETURNS boolean LANGUAGE sql
  RETURN plan_of(query)::text ~ 'Range Cond|Index Cond[^,]*id >=';
SELECT uses_range('SELECT * FROM process WHERE server_id IN (SELECT id FROM server WHERE n < 3)');

-- Other ORs unite their arms' ranges, and other indexes, in a bitmap.
SELECT test, uses_range('SELECT * FROM process WHERE ' || test) FROM unnest(ARRAY[
  '(server_id, note) IN ((''::1'', ''a''), (''::2'', ''b''))', 'server_id = ''::1'' OR server_id IN (''::2'', ''::3'')',
  'server_id = ''::1'' OR entity_id = ''::2''', 'server_id = ''::1'' OR id = ''::1''',
  'server_id = ''::1'' OR note = ''unindexed''']) AS test;
SELECT uses_range('SELECT FROM server s JOIN process p ON p.server_id = s.id OR p.entity_id = s.entity_id WHERE n = 1');

-- A computed value is worked out once, and may be a subquery. Limits on the key narrow each range.
CREATE FUNCTION noisy(key hellpk) RETURNS hellpk STABLE LANGUAGE plpgsql
  AS $$ BEGIN PERFORM set_config('app.calls', (current_setting('app.calls')::int + 1)::text, false); RETURN key; END $$;
SET app.calls = 0;
SELECT count(*) FROM process WHERE entity_id = noisy(:'e') AND id >= noisy('::');
SELECT current_setting('app.calls')::int < 10;
SELECT uses_range('SELECT FROM server s JOIN process p
  ON p.server_id = (SELECT max(id) FROM server WHERE entity_id = s.entity_id AND n > 0) WHERE s.n = 1');
EXPLAIN (COSTS OFF) SELECT * FROM process WHERE entity_id IN ('1::', '2::') AND '3::' > id ORDER BY id DESC LIMIT 5;

-- Row estimates are those of a sequential scan, which the setting brings back.
\set query 'SELECT * FROM process WHERE entity_id = ''' :e ''''
SELECT uses_range(:'query'), plan_of(:'query')->'Plan Rows';
SET hellpk.enable_key_ranges = off;
SELECT uses_range(:'query'), plan_of(:'query')->'Plan Rows';
RESET hellpk.enable_key_ranges;

-- Foreign keys and cascades read no more than the parent's rows.
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('process'::regclass) AS scanned \gset
DELETE FROM server WHERE n = 1;
SELECT pg_stat_get_xact_tuples_returned('process'::regclass) - :scanned;
SELECT count(*) FROM process WHERE server_id = :'s';
ROLLBACK;

-- A cursor can scroll over a list of ranges, and update through it.
BEGIN;
DECLARE scrolling SCROLL CURSOR FOR SELECT note FROM process WHERE server_id IN (:'s', '::');
MOVE 30 IN scrolling;
MOVE BACKWARD ALL IN scrolling;
\echo :ROW_COUNT
DECLARE updating CURSOR FOR SELECT FROM process WHERE server_id IN (:'s', '::') FOR UPDATE;
MOVE updating;
UPDATE process SET note = 'current' WHERE CURRENT OF updating RETURNING server_id = :'s';
ROLLBACK;

-- A policy's test becomes a range. A test that could leak stays behind the policy.
CREATE ROLE regress_tenant;
GRANT USAGE ON SCHEMA attach_ranges TO regress_tenant;
GRANT SELECT ON process TO regress_tenant;
ALTER TABLE process ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON process USING (entity_id = current_setting('app.entity')::hellpk);
SET ROLE regress_tenant;
SET app.entity = :'e';
EXPLAIN (COSTS OFF) SELECT * FROM process;
SELECT count(*) FROM process;
RESET ROLE;
CREATE POLICY sensible ON process AS RESTRICTIVE USING (note IS NULL);
ALTER POLICY own ON process USING (true);
BEGIN;
SET LOCAL ROLE regress_tenant;
SELECT uses_range(:'query');
RESET ROLE;
ALTER FUNCTION _hellpk_eq(hellpk, hellpk) NOT LEAKPROOF;
SET LOCAL ROLE regress_tenant;
SELECT uses_range(:'query');
ROLLBACK;

-- What proves nothing. Each table holds a row outside the range, or could.
SET enable_seqscan = off;
SET jit = off;
SELECT uses_range('SELECT * FROM process WHERE server_id = hellpk_new()'),
       uses_range('SELECT * FROM process WHERE server_id = entity_id'),
       uses_range('SELECT * FROM process WHERE server_id <= ''::'''),
       uses_range('SELECT * FROM process WHERE server_id = ALL (''{::}'')');
CREATE TABLE unproven (id hellpk UNIQUE, tenant integer);
INSERT INTO unproven VALUES (NULL, 1), ('::', 1);
ALTER TABLE unproven ADD CONSTRAINT hellpk_parent CHECK (hellpk_check_parent(id, hellpk_from_key(tenant))) NOT VALID;
SELECT hellpk_attach('unproven', 'tenant', key => 'id', validate => false);
PREPARE of_tenant AS SELECT count(*) FROM unproven WHERE tenant = 1;
EXECUTE of_tenant;
DELETE FROM unproven WHERE id IS NOT NULL;
ALTER TABLE unproven VALIDATE CONSTRAINT hellpk_parent;
EXECUTE of_tenant;
DELETE FROM unproven;
ALTER TABLE unproven ALTER id SET NOT NULL;
SELECT uses_range('EXECUTE of_tenant');
-- A cached plan goes with its constraint.
DROP TRIGGER zz_hellpk ON unproven;
EXECUTE of_tenant \g /dev/null
ALTER TABLE unproven DROP CONSTRAINT hellpk_parent;
INSERT INTO unproven VALUES ('::', 1);
EXECUTE of_tenant;
ALTER TABLE unproven ADD CHECK (hellpk_check_parent(id, hellpk_from_key(tenant))) NOT VALID;
EXECUTE of_tenant;

-- A user's own CHECK serves too, but only in the known forms.
CREATE FUNCTION hellpk_check_parent(hellpk, hellpk) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN true; END';
CREATE TABLE own_checks (id hellpk PRIMARY KEY, a integer, b integer, c numeric, d hellpk,
  CHECK (public.hellpk_check_parent(parent => hellpk_from_key(a), id => id)),
  CHECK (public.hellpk_check_parent(id, hellpk_from_key(b, 1))),
  CHECK (public.hellpk_check_parent(id, hellpk_from_key(c::bigint))),
  CHECK (attach_ranges.hellpk_check_parent(id, d)));
SELECT test, uses_range('SELECT * FROM own_checks WHERE ' || test)
FROM unnest(ARRAY['a = 1', 'b = 1', 'c = 1', 'd = ''::''']) AS test;

-- Text that is equal without being the same, on servers that have ICU.
DO $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu') THEN RETURN; END IF;
  CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
  CREATE TABLE named (id hellpk PRIMARY KEY, tenant text COLLATE any_case);
  PERFORM hellpk_attach('named', 'tenant');
  INSERT INTO named (tenant) VALUES ('acme'), ('ACME'), ('acme ');
  COMMIT;
  ASSERT NOT uses_range($q$SELECT * FROM named WHERE tenant = 'acme'$q$);
  ASSERT uses_range($q$SELECT * FROM named WHERE tenant = 'acme' COLLATE "C"$q$);
  ASSERT NOT uses_range($q$SELECT * FROM named WHERE tenant::bpchar = 'acme' COLLATE "C"$q$);
  ASSERT (SELECT count(*) FROM named WHERE tenant = 'acme') = 2;
END $$;

-- Constraints that 18 can leave unenforced.
DO $$
BEGIN
  IF current_setting('server_version_num')::int >= 180000 THEN
    EXECUTE $q$
      CREATE TABLE lax (id hellpk PRIMARY KEY, tenant integer,
                        CHECK (public.hellpk_check_parent(id, hellpk_from_key(tenant))) NOT ENFORCED);
      INSERT INTO lax VALUES ('::', 1);
      CREATE TABLE lax_null (id hellpk UNIQUE, tenant integer,
                             CHECK (public.hellpk_check_parent(id, hellpk_from_key(tenant))));
      INSERT INTO lax_null VALUES (NULL, 1);
      ALTER TABLE lax_null ADD NOT NULL id NOT VALID$q$;
    ASSERT EXISTS (SELECT FROM lax WHERE tenant = 1) AND EXISTS (SELECT FROM lax_null WHERE tenant = 1);
  END IF;
END $$;

SET client_min_messages = warning;
DROP SCHEMA attach_ranges CASCADE;
DROP ROLE regress_tenant;
