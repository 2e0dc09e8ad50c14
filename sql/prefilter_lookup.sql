-- Lookups that are planned against the parent alone, keys of several columns, and the reasons why a
-- prefilter is not used. test/t/prefilter_lookup.pl compares many more queries with plain plans.
CREATE SCHEMA lookup;
SET search_path = lookup, public;

-- What a statement scanned, and the counters of its lookups.
CREATE FUNCTION scanned(query text, OUT tables text, OUT probes bigint, OUT skipped bigint)
LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) ' || query INTO plan;
  SELECT string_agg(s->>'Relation Name', ' ') INTO tables
    FROM jsonb_path_query(plan, 'strict $.** ? (@."Node Type" like_regex "^(Index|Seq|Bitmap Heap)" && @."Actual Loops" > 0)') s;
  SELECT sum((g->>'Probes')::int), sum((g->>'Lookups Skipped')::int) INTO probes, skipped
    FROM jsonb_path_query(plan, 'strict $.** ? (@."Custom Plan Provider" == "Prefilter Lookup")') g;
END $$;

CREATE TABLE p (id int8, day int, v int) PARTITION BY RANGE (day);
CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (1);
CREATE TABLE p1 (v int, gone int, day int, id int8);
ALTER TABLE p1 DROP gone;
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (1) TO (2);
CREATE TABLE p23 PARTITION OF p FOR VALUES FROM (2) TO (4) PARTITION BY LIST ((day * 2));
CREATE TABLE p2 PARTITION OF p23 FOR VALUES IN (4);
CREATE TABLE p3 PARTITION OF p23 DEFAULT;
INSERT INTO p SELECT n, n % 4, n FROM generate_series(1, 8000) n;
CREATE INDEX p_btree ON p (id);
CREATE INDEX p_filter ON p USING prefilter (id) WITH (false_positive_rate = 0.000001);
CREATE TABLE days AS SELECT n AS day, 'day ' || n AS name FROM generate_series(0, 3) n;
ANALYZE p0, p1, p2, p3, days;

EXPLAIN (COSTS OFF) SELECT * FROM p WHERE id = 5 AND v > 0;
EXPLAIN (COSTS OFF) UPDATE p SET v = 0 WHERE id IN (5, 6);
SELECT left(q, 72) AS q, scanned.* FROM unnest(ARRAY[
  'SELECT * FROM p WHERE id = 5', 'SELECT * FROM p WHERE 0 = id', 'SELECT * FROM p WHERE id IN (0, 5, 6, NULL)',
  'SELECT * FROM p WHERE id = ANY (''{7,8}''::int[]) AND v > 0 ORDER BY v DESC LIMIT 1',
  'SELECT EXISTS (SELECT FROM p WHERE id = 5)', 'SELECT * FROM p JOIN days USING (day) WHERE id = 5',
  'SELECT * FROM days LEFT JOIN p ON p.day = days.day AND id = 5', 'SELECT * FROM p WHERE id = 5 FOR UPDATE',
  'UPDATE p SET v = v WHERE id IN (5, 6) RETURNING p', 'DELETE FROM p WHERE id = -1',
  -- The partition key prunes before any filter is asked.
  'SELECT * FROM p WHERE id = 5 AND day < 2', 'SELECT * FROM p WHERE id = 6 AND day * 2 = 4',
  'SELECT * FROM p WHERE id = 6 AND day >= length(current_schema) - 4',
  -- These keep the gate.
  'SELECT * FROM p WHERE id = (SELECT 5)', 'SELECT * FROM p WHERE id = 5 AND day < (SELECT 2)']) q, scanned(q);

-- A cached plan holds neither an answer nor a list of partitions, and locks only those that it reads.
SET plan_cache_mode = force_generic_plan;
PREPARE since(int8, int) AS SELECT tableoid::regclass, * FROM p WHERE id = $1 AND day >= $2;
EXECUTE since(9001, 0);
INSERT INTO p VALUES (9001, 3, 0);
BEGIN;
EXECUTE since(9001, 0);
SELECT relation::regclass FROM pg_locks JOIN pg_class c ON c.oid = relation
 WHERE pid = pg_backend_pid() AND relnamespace = 'lookup'::regnamespace ORDER BY relname;
COMMIT;
SELECT * FROM scanned('EXECUTE since(5, 2)');
CREATE FOREIGN DATA WRAPPER lookup_wrapper;
CREATE SERVER lookup_server FOREIGN DATA WRAPPER lookup_wrapper;
CREATE FOREIGN TABLE remote PARTITION OF p23 FOR VALUES IN (5) SERVER lookup_server;
EXECUTE since(5, 0);
DROP FOREIGN TABLE remote;
DROP SERVER lookup_server;
DROP FOREIGN DATA WRAPPER lookup_wrapper;

-- A key that could raise an error is not computed ahead of its scan.
PREPARE guarded(int) AS SELECT CASE WHEN $1 <> 0 THEN (SELECT v FROM p WHERE id = 10 / $1) END;
EXECUTE guarded(0);
RESET plan_cache_mode;

-- Nor is one that the statement itself may change.
SET app.id = 0;
WITH setting AS MATERIALIZED (SELECT set_config('app.id', '5', true))
SELECT (SELECT v FROM p WHERE id = current_setting('app.id')::int) FROM setting;
SET app.id = 0;
SELECT set_config('app.id', '6', true), (SELECT v FROM p WHERE id = current_setting('app.id')::int);
BEGIN;
CREATE FUNCTION choose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN SET LOCAL app.id = 7; RETURN NULL; END';
CREATE TRIGGER choose BEFORE DELETE ON p EXECUTE FUNCTION choose();
DELETE FROM p WHERE id = current_setting('app.id')::int RETURNING v;
ROLLBACK;

-- A role that will be refused the table asks no filter.
CREATE ROLE regress_prefilter_stranger;
GRANT USAGE ON SCHEMA lookup TO regress_prefilter_stranger;
BEGIN;
SELECT pg_stat_get_xact_numscans('p0_id_idx1'::regclass) AS before \gset
SET LOCAL ROLE regress_prefilter_stranger;
DO $$ BEGIN PERFORM FROM p WHERE id = 4; EXCEPTION WHEN insufficient_privilege THEN RAISE NOTICE 'refused'; END $$;
SELECT pg_stat_get_xact_numscans('p0_id_idx1'::regclass) - :before AS probes;
COMMIT;

-- The right to call a function is checked even if no partition passes.
BEGIN;
CREATE FUNCTION private(int) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN true; END';
REVOKE EXECUTE ON FUNCTION private FROM PUBLIC;
GRANT SELECT ON p TO regress_prefilter_stranger;
SET LOCAL ROLE regress_prefilter_stranger;
SELECT * FROM p WHERE id = -1 AND private(v);
ROLLBACK;

-- Writes: a move between partitions, triggers, checks and generated columns, also where no row is found.
BEGIN;
ALTER TABLE p ADD twice int GENERATED ALWAYS AS (2 * v) STORED, ADD CHECK (v > -9);
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN RAISE NOTICE '% on %', TG_NAME, TG_TABLE_NAME; RETURN NULL; END $$;
CREATE TRIGGER each_statement AFTER UPDATE ON p EXECUTE FUNCTION tell();
CREATE TRIGGER of_v AFTER UPDATE OF v ON p FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER of_id AFTER UPDATE OF id ON p FOR EACH ROW EXECUTE FUNCTION tell();
UPDATE p SET v = -v WHERE id = 5 RETURNING tableoid::regclass, p;
UPDATE p SET day = 1 WHERE id IN (5, 6) RETURNING tableoid::regclass, *;
UPDATE p SET v = 0 WHERE id = 0;
UPDATE p SET v = -9 WHERE id = 5;
ROLLBACK;

-- Cursors go backwards, and can be updated through.
BEGIN;
DECLARE plain CURSOR FOR SELECT * FROM p WHERE id IN (4, 5, 6);
MOVE 3 plain;
FETCH BACKWARD plain;
UPDATE p SET v = 0 WHERE CURRENT OF plain RETURNING *;
DECLARE locking CURSOR FOR SELECT * FROM p WHERE id = 6 FOR UPDATE;
MOVE locking;
DELETE FROM p WHERE CURRENT OF locking RETURNING *;
ROLLBACK;

-- Several columns, of which one may have a list.
CREATE TABLE m (tenant int, name text, part int) PARTITION BY LIST (part);
CREATE TABLE m0 PARTITION OF m FOR VALUES IN (0);
CREATE TABLE m1 (part int, name text, tenant int);
ALTER TABLE m ATTACH PARTITION m1 FOR VALUES IN (1);
INSERT INTO m SELECT n % 50, 'n' || n / 50, n % 2 FROM generate_series(0, 1999) n;
CREATE INDEX ON m (name, tenant);
CREATE INDEX m_filter ON m USING prefilter (tenant, name) WITH (false_positive_rate = 0.000001);
INSERT INTO m SELECT n % 50, 'n' || n / 50, n % 2 FROM generate_series(2000, 3999) n
  UNION ALL VALUES (NULL, 'n1', 0), (1, NULL, 1);
ANALYZE m;
SELECT q, scanned.* FROM unnest(ARRAY[
  'tenant = 1 AND name = ''n1''', 'name = ''n79'' AND tenant = 2::int8', 'tenant = 1 AND name = ''none''',
  'tenant = 1 AND name IN (''n1'', ''none'')', 'tenant IN (1, 99) AND name = ''n1''',
  'tenant = (SELECT 1) AND name IN (''n1'', ''none'')', 'tenant = (SELECT 1) AND name = (SELECT NULL)',
  'tenant = 1', 'tenant IN (1, 3) AND name IN (''n1'', ''n2'')']) q, scanned('SELECT * FROM m WHERE ' || q);
SELECT * FROM m WHERE tenant = 1 AND name IN ('n1', 'none', 'n79') ORDER BY name;
SELECT count(*) FROM m a, LATERAL (SELECT FROM m WHERE tenant = a.tenant AND name = a.name OFFSET 0) b;
SELECT prefilter_check('m_filter'), prefilter_may_contain('m_filter', ROW(1, 'n1')) AS present,
       prefilter_may_contain('m_filter', ROW(50, 'n1')) AS absent, prefilter_may_contain('m_filter', ROW(1, NULL)) AS null;
SELECT prefilter_may_contain('m_filter', 1);
CREATE INDEX ON m USING prefilter (tenant, lower(name));
CREATE INDEX ON m USING prefilter (part, part, part, part, part, part, part, part, part);
CREATE TABLE swapped AS SELECT 1 AS a, 2 AS b;
CREATE INDEX swapped_filter ON swapped USING prefilter (a, b) WITH (filter = cuckoo);
SELECT prefilter_may_contain('swapped_filter', ROW(1, 2)), prefilter_may_contain('swapped_filter', ROW(2, 1));

-- From 16 on the planner removes these joins, and may plan the empty table in the memory of one.
BEGIN;
CREATE TABLE keyed (id int8, day int, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
CREATE TABLE keyed_1 PARTITION OF keyed FOR VALUES IN (1);
CREATE TABLE keyed_2 PARTITION OF keyed FOR VALUES IN (2);
CREATE INDEX ON keyed USING prefilter (id);
INSERT INTO keyed SELECT n, 1 + n % 2 FROM generate_series(1, 1000) n;
CREATE TABLE today AS SELECT 2 AS day;
ANALYZE keyed, today;
CREATE TABLE nothing (LIKE keyed) PARTITION BY LIST (day);
CREATE TABLE gone PARTITION OF nothing DEFAULT;
DROP TABLE gone;
SELECT string_agg(format(' LEFT JOIN keyed k%s ON (k%1$s.id, k%1$s.day) = (7, d.day)', n), '') AS joins
FROM generate_series(1, 8) n \gset
SELECT s.* FROM today d :joins, (SELECT * FROM nothing OFFSET 0) s;
WITH c AS MATERIALIZED (SELECT d.day FROM today d :joins) DELETE FROM nothing WHERE EXISTS (SELECT FROM c) RETURNING *;
ROLLBACK;

-- A prefilter that is not used says why.
CREATE TABLE t AS SELECT n AS id, n AS v FROM generate_series(1, 100) n;
CREATE INDEX t_partial ON t USING prefilter (id) WHERE v > 0;
CREATE INDEX t_loading ON t USING prefilter (v) WITH (deferred);
SET client_min_messages = debug1;
SELECT v FROM t WHERE id = 1;
SELECT id FROM t WHERE v = 1;
SELECT count(*) FROM p WHERE id < 2;
SELECT v FROM p WHERE id = 5 AND day = 1;
SELECT v FROM p WHERE id = (SELECT 5);
MERGE INTO p USING (VALUES (-5)) s (key) ON id = key WHEN MATCHED THEN DELETE;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT v FROM p WHERE id = 5;
COMMIT;
BEGIN;
DECLARE c CURSOR FOR SELECT v FROM p WHERE id = 5;
COMMIT;
SET hellpk.enable_prefilter = off;
SELECT v FROM p WHERE id = 5;
RESET ALL;
CREATE INDEX p_other ON lookup.p USING prefilter (v);
SET client_min_messages = debug1;
SELECT v FROM lookup.p WHERE id = 5;

RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA lookup CASCADE;
DROP ROLE regress_prefilter_stranger;
