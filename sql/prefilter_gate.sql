CREATE SCHEMA gate;
SET search_path = gate, public;

-- Runs a query with the prefilter off and on. Reports whether the rows agree, and the gates' counters.
CREATE FUNCTION try(query text, OUT rows bigint, OUT same boolean, OUT gates bigint,
                    OUT probes bigint, OUT skipped bigint, OUT started bigint)
LANGUAGE plpgsql AS $$
DECLARE
  listing text := format('SELECT count(*), array_agg(q::text ORDER BY q::text) FROM (%s) q', query);
  expected text[];
  found text[];
  plan jsonb;
BEGIN
  SET LOCAL hellpk.enable_prefilter = off;
  EXECUTE listing INTO rows, expected;
  SET LOCAL hellpk.enable_prefilter = on;
  EXECUTE listing INTO rows, found;
  same := found IS NOT DISTINCT FROM expected;
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
  SELECT count(*), sum((g->>'Probes')::int), sum((g->>'Lookups Skipped')::int),
         sum((SELECT sum((p->>'Actual Loops')::int) FROM jsonb_array_elements(g->'Plans') p
              WHERE p->>'Parent Relationship' <> 'InitPlan'))
    INTO gates, probes, skipped, started
    FROM jsonb_path_query(plan, 'strict $.** ? (@."Custom Plan Provider" == "Prefilter")') g;
END $$;

-- The rate is so low that the counters below hold no false positive.
CREATE TABLE t (id int8 PRIMARY KEY, v int4) WITH (autovacuum_enabled = off);
INSERT INTO t SELECT 2 * n, n FROM generate_series(1, 20000) n;
CREATE INDEX t_filter ON t USING prefilter (id) WITH (false_positive_rate = 0.000001);
CREATE TABLE wanted AS SELECT n::int4 AS k FROM generate_series(1, 40) n UNION ALL SELECT NULL;
VACUUM ANALYZE t, wanted;

EXPLAIN (COSTS OFF) SELECT * FROM t WHERE id = 3;
SELECT q, try.* FROM unnest(ARRAY[
  'id = 3', 'id = 4', '3 = id', 'id = 4::int2', 'id = 4::int8', 'id = 4 AND v = 0',
  'id = (SELECT 4)', 'id = (SELECT NULL::int)', 'id = 4 AND now() IS NOT NULL',
  'id IN (1, 3, 5)', 'id IN (1, 2, 3, 4, 4, NULL)', 'id = ANY (''{{1,2},{3,4}}''::int2[])',
  'id = ANY ((SELECT ''{}''::int[])::int[])', 'id = ANY ((SELECT NULL::int[])::int[])',
  'id > 2 AND id IN (2, 3, 4)',
  -- Nothing for a gate in these.
  'id < 5', 'id = v', 'id = 4.0', 'id = ALL (''{}''::int[])', 'id = 3 OR v = 1', 'id <> 3',
  'id = 4 + (random() * 0)::int']) q, try('SELECT * FROM t WHERE ' || q);

-- The array is narrowed for each kind of index scan.
SET enable_bitmapscan = off;
SELECT * FROM try('SELECT id FROM t WHERE id IN (1, 2, 3, 4) ORDER BY id DESC');
SELECT * FROM try('SELECT v FROM t WHERE id IN (1, 2, 3, 4)');
RESET enable_bitmapscan;
SET enable_indexscan = off;
SELECT * FROM try('SELECT v FROM t WHERE id IN (1, 2, 3, 4)');
RESET enable_indexscan;

-- Joins and subqueries.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT left(q, 70) AS q, try.* FROM unnest(ARRAY[
  'SELECT * FROM wanted JOIN t ON id = k',
  'SELECT * FROM wanted LEFT JOIN t ON id = k',
  'SELECT * FROM wanted WHERE NOT EXISTS (SELECT FROM t WHERE id = k)',
  'SELECT (SELECT v FROM t WHERE id = k) FROM wanted',
  'SELECT * FROM wanted JOIN t ON id = ANY (ARRAY[k, k + 2])',
  'SELECT * FROM wanted LEFT JOIN (SELECT id, coalesce(v, 0) FROM t) s ON id = k',
  'SELECT * FROM wanted, LATERAL (SELECT t, k + v FROM t WHERE id = k OFFSET 0) s',
  -- The outer parameter changes during a lookup that the gate refuses.
  'SELECT (SELECT sum(v) FROM wanted JOIN t ON id = k AND v IN (SELECT generate_series(1, n)) IS TRUE)
     FROM generate_series(1, 3) n']) q, try(q);

-- A gate that passes everything mostly stops probing.
SELECT rows, same, probes < 500 AS rested
  FROM try('SELECT * FROM generate_series(1, 5000) n, LATERAL (SELECT FROM t WHERE id = 2 * n OFFSET 0) s');
-- One that is asked often works from its own copy, and reads no more pages.
CREATE FUNCTION pages_read(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  before bigint := pg_stat_get_xact_blocks_fetched('t_filter'::regclass);
BEGIN
  EXECUTE query;
  RETURN pg_stat_get_xact_blocks_fetched('t_filter'::regclass) - before;
END $$;
\set many 'SELECT (SELECT v FROM t WHERE id = n) FROM generate_series(1, 9000) n'
SELECT *, pages_read(:'many') < 1000 AS copied FROM try(:'many');
SET hellpk.prefilter_cache_size = 0;
SELECT *, pages_read(:'many') < 1000 AS copied FROM try(:'many');
-- A filter that does not fit is copied in part.
SELECT pages_read(:'many') AS uncopied, pg_relation_size('t_filter') / 2048 AS half \gset
SET hellpk.prefilter_cache_size = :half;
SELECT *, round(pages_read(:'many')::numeric / :uncopied, 1) AS share_read FROM try(:'many');
RESET hellpk.prefilter_cache_size;
RESET enable_hashjoin;
RESET enable_mergejoin;

-- A cached plan holds no answer, and obeys the switch.
PREPARE three AS SELECT v FROM t WHERE id = 3;
EXECUTE three;
SET hellpk.enable_prefilter = off;
EXPLAIN (COSTS OFF) EXECUTE three;
INSERT INTO t VALUES (3, -3);
RESET hellpk.enable_prefilter;
EXPLAIN (COSTS OFF) EXECUTE three;
EXECUTE three;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM try('SELECT * FROM t WHERE id = 5');
COMMIT;

-- Writes, and a transaction's own rows.
EXPLAIN (COSTS OFF) DELETE FROM t WHERE id = 3;
BEGIN;
UPDATE t SET id = 5 WHERE id = 3 RETURNING *;
DELETE FROM t WHERE id IN (3, 5) RETURNING *;
ROLLBACK;

-- Cursors can still go backwards and be updated through.
BEGIN;
DECLARE plain CURSOR FOR SELECT * FROM t WHERE id IN (1, 2, 4);
MOVE 2 plain;
FETCH BACKWARD plain;
UPDATE t SET v = 0 WHERE CURRENT OF plain RETURNING *;
SET LOCAL cursor_tuple_fraction = 1;
DO $$
DECLARE
  limited CURSOR FOR SELECT v FROM (SELECT * FROM t WHERE id = 4 LIMIT 1) s;
  single CURSOR FOR SELECT v FROM t WHERE id = 4 LIMIT 1;
BEGIN
  OPEN limited;
  MOVE 2 FROM limited;
  MOVE PRIOR FROM limited;
  FOR r IN single LOOP
    UPDATE t SET v = -4 WHERE CURRENT OF single;
  END LOOP;
END $$;
SELECT v FROM t WHERE id = 4;
DECLARE locking CURSOR FOR SELECT * FROM t WHERE id = 6 FOR UPDATE;
MOVE locking;
DELETE FROM t WHERE CURRENT OF locking RETURNING *;
ROLLBACK;

-- A partial prefilter serves only queries that imply its predicate.
DROP INDEX t_filter;
EXECUTE three;
CREATE INDEX t_partial ON t USING prefilter (id) WHERE v > 100;
SELECT * FROM try('SELECT * FROM t WHERE id = 4');
SELECT * FROM try('SELECT * FROM t WHERE id = 4 AND v > 200');

-- Every type, with and without a B-tree.
CREATE DOMAIN label AS varchar(20);
CREATE TABLE typed (a int2, b int4, c uuid, d hellpk, e text, f label, g bytea);
INSERT INTO typed VALUES (-1, -1, md5('1')::uuid, md5('1')::uuid, 'é', 'x', '\x00'), (NULL, NULL, NULL, NULL, '', NULL, '');
SELECT format('CREATE INDEX ON typed USING prefilter (%s)', c) FROM unnest('{a,b,c,d,e,f,g}'::text[]) c \gexec
SELECT q, try.* FROM unnest(ARRAY[
  'a = -1::int8', 'a = 65535', 'b = -1::int2', 'b = 4294967295', 'c = md5(''1'')::uuid', 'c = md5(''2'')::uuid',
  'd = md5(''1'')::hellpk', 'd = md5(''1'')::uuid', 'd = md5(''2'')::uuid', 'e = ''é'' COLLATE "C"', 'e = ''''',
  'e = ''e''', 'f = ''x''', 'f IN (''y'', ''x'')', 'f IN (''y'', ''z'')', 'g = ''\x00''', 'g = ''\x0000''']) q, try('SELECT * FROM typed WHERE ' || q);

-- Partitions: two levels, and columns in another order.
CREATE TABLE p (id int8, day int4) PARTITION BY RANGE (day);
CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (1);
CREATE TABLE p1 (day int4, id int8);
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (1) TO (2);
CREATE TABLE p23 PARTITION OF p FOR VALUES FROM (2) TO (4) PARTITION BY LIST (day);
CREATE TABLE p2 PARTITION OF p23 FOR VALUES IN (2);
CREATE TABLE p3 PARTITION OF p23 FOR VALUES IN (3);
INSERT INTO p SELECT n, n % 4 FROM generate_series(1, 40000) n UNION ALL VALUES (1, 3);
CREATE INDEX ON p (id);
-- A partial prefilter always has the partitions planned.
CREATE INDEX p_filter ON p USING prefilter (id) WITH (false_positive_rate = 0.000001) WHERE id IS NOT NULL;
VACUUM ANALYZE p;
EXPLAIN (COSTS OFF) SELECT * FROM p WHERE id = 6;
-- The planner counts on the gate: without it, this join would read every partition whole.
CREATE TABLE spread AS SELECT 400 * n + n % 4 AS k FROM generate_series(1, 90) n;
ANALYZE spread;
SELECT * FROM try('SELECT * FROM spread JOIN p ON id = k');
-- It expects one row of each lookup, not one from each partition.
DO $$ DECLARE plan jsonb; BEGIN
  EXPLAIN (FORMAT JSON) SELECT * FROM spread JOIN p ON id = k INTO plan;
  RAISE NOTICE '%', jsonb_path_query_first(plan, '$.** ? (@."Node Type" == "Custom Scan")."Plan Rows"');
END $$;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT left(q, 70) AS q, try.* FROM unnest(ARRAY[
  'SELECT * FROM p WHERE id = 6', 'SELECT p, tableoid FROM p WHERE id = 1', 'SELECT day + 1 FROM p WHERE id = 0',
  'SELECT * FROM p WHERE id IN (0, 2, 6, 7)', 'SELECT max(day) FROM p WHERE id = 1',
  'SELECT * FROM p WHERE id IN (1, 6) ORDER BY id LIMIT 1 OFFSET 2', 'SELECT * FROM p WHERE id = 6 AND day = 2',
  'SELECT * FROM p WHERE id = 6 AND day >= (SELECT 2)', 'SELECT * FROM p WHERE id = 6 AND now() IS NULL',
  'SELECT * FROM wanted JOIN p ON id = k', 'SELECT * FROM wanted JOIN p ON id = k AND day <= k % 2',
  -- The last of these tables has no prefilter that fits.
  'SELECT * FROM (SELECT id FROM p0 UNION ALL SELECT id FROM p2 UNION ALL SELECT id FROM t) u WHERE id = 6']) q, try(q);

-- Pruning while an array is looked up, a subplan that the partitions share, and keys that would
-- raise an error if computed where the plain plan does not compute them.
SELECT left(q, 70) AS q, rows, same, gates FROM unnest(ARRAY[
  'SELECT * FROM p WHERE id IN (1, 2, 3, 4, 5, 6, 7, 8) AND day >= (SELECT 0)',
  'SELECT * FROM p WHERE id = ANY (ARRAY(SELECT generate_series(1, 3000))) AND day >= (SELECT 1)',
  'SELECT (SELECT count(*) FROM p WHERE id = n AND (id IN (SELECT * FROM generate_series(n, n))) IS TRUE)
     FROM generate_series(2, 6) n',
  'SELECT (SELECT day FROM p WHERE day = (SELECT 9) AND id = 1 / (k - 7)) FROM wanted',
  'SELECT (SELECT a FROM typed WHERE e = ''none'' AND b = 1 / (k - 7)) FROM wanted',
  -- The key is also an output column.
  'SELECT (SELECT sum(asked) FROM (SELECT id, k AS asked FROM p0 UNION ALL
                                   SELECT n, k FROM generate_series(1, 9) n) u WHERE id = k) FROM wanted']) q, try(q);

-- Scans that are merged in order get a gate each.
SET enable_sort = off;
SELECT * FROM try('SELECT * FROM p WHERE id IN (1, 6) ORDER BY id');
RESET enable_sort;

-- Partitions are still pruned when a generic plan starts.
SET plan_cache_mode = force_generic_plan;
PREPARE since(int8, int4) AS SELECT * FROM p WHERE id = $1 AND day >= $2;
EXPLAIN (COSTS OFF) EXECUTE since(1, 2);
EXECUTE since(1, 2);
EXECUTE since(1, 9);
PREPARE echo(int8) AS
  SELECT * FROM (SELECT id, $1 AS asked FROM p0 UNION ALL SELECT k, $1 FROM wanted WHERE k > 0) u WHERE id = $1;
EXECUTE echo(4);
RESET plan_cache_mode;

BEGIN;
UPDATE p SET day = 0, id = -id WHERE id = 1 RETURNING tableoid::regclass, *;
DELETE FROM p USING wanted WHERE id = -k RETURNING id, day;
MERGE INTO p USING wanted ON id = k WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (-9, 1);
SELECT count(*) FILTER (WHERE id = -9) AS inserted, count(*) FROM p;
ROLLBACK;

-- A partition whose scan has not started is in use all the same.
BEGIN;
DECLARE waiting CURSOR FOR SELECT * FROM wanted JOIN p ON id = k;
DROP INDEX p_id_idx;
ROLLBACK;
DO $$ DECLARE r record; BEGIN
  FOR r IN SELECT * FROM generate_series(1, 100) n JOIN p ON id = 4 * n LOOP TRUNCATE p3; END LOOP;
EXCEPTION WHEN object_in_use THEN RAISE NOTICE '%', SQLERRM;
END $$;

-- Inside parallel workers.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT * FROM try('SELECT * FROM wanted LEFT JOIN p ON id = k');

RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA gate CASCADE;
