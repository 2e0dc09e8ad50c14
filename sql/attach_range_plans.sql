-- Key ranges in the plans where a custom scan or a rewritten condition is most easily wrong.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA attach_range_plans;
SET search_path = attach_range_plans, public;
SET jit = off;

CREATE TABLE t (id hellpk PRIMARY KEY, n integer, tenant integer);
CREATE TABLE parted (id hellpk, n integer, tenant text, PRIMARY KEY (id, n)) PARTITION BY HASH (n);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT FROM hellpk_attach('t', 'tenant') a, hellpk_attach('parted', 'tenant') b;
INSERT INTO t (n, tenant) SELECT n, tenant FROM generate_series(1, 3) n, generate_series(1, 1000) tenant;
INSERT INTO parted (n, tenant) SELECT n, tenant FROM t;
CREATE TABLE o (n integer, kind text, ref text);
INSERT INTO o VALUES (1, 'tenant', '7'), (2, 'key', (SELECT min(id) FROM t)), (2, 'tenant', '8'), (NULL, 'none', '');
ANALYZE t, parted, o;

CREATE FUNCTION run(query text, ranges boolean, OUT answer text[], OUT ranged boolean) LANGUAGE plpgsql AS $$
DECLARE found record; plan json;
BEGIN
  PERFORM set_config('hellpk.enable_key_ranges', ranges::text, true),
          set_config('enable_seqscan', (NOT ranges)::text, true), set_config('enable_hashjoin', (NOT ranges)::text, true),
          set_config('enable_mergejoin', 'off', true), set_config('enable_material', 'off', true);
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  ranged := plan::text ~ 'Range Cond|Index Cond[^,]*id >=';
  FOR found IN EXECUTE query LOOP answer := answer || found::text; END LOOP;
  answer := ARRAY(SELECT unnest(answer) ORDER BY 1);
END $$;
CREATE FUNCTION compare(query text) RETURNS text LANGUAGE sql
  RETURN (SELECT format('%s, %s rows, %s', CASE WHEN ours.answer = theirs.answer THEN 'same' ELSE 'DIFFERENT' END,
                        cardinality(ours.answer), CASE WHEN ours.ranged THEN 'by range' ELSE 'no range' END)
          FROM run(query, true) ours, run(query, false) theirs);

-- Of two columns that equal one value, the server may hand the scan a test of the other.
SELECT compare('SELECT t.* FROM o JOIN t ON t.n = o.n + 1 AND t.tenant = o.n + 1');
SELECT compare('SELECT t.* FROM o JOIN t ON t.tenant = o.n + 1 AND t.n = o.n + 1');

-- A value behind a guard is computed only where the guard holds.
SELECT compare($$SELECT t.* FROM o JOIN t
  ON (kind = 'tenant' AND t.tenant = ref::integer) OR (kind = 'key' AND t.id = ref::hellpk)$$);
SELECT compare($$SELECT t.* FROM o JOIN t ON (kind = 'tenant' AND t.tenant = o.n) OR (kind = 'key' AND t.tenant = 9)$$);
SELECT compare($$SELECT t.* FROM o JOIN t
  ON (kind = 'key' AND t.tenant = o.n AND t.id > ref::hellpk) OR t.tenant = o.n + 500$$) ~ '^same.*by range';

-- A long list inside an OR does not become an index scan for each value.
SELECT compare(format('SELECT * FROM t WHERE tenant = ANY (%L) OR id = ''::''', array_agg(-n) || 1))
FROM generate_series(1, 1000) n;

-- Rescans: new arrays, pruned partitions, hashed and correlated subqueries, scans left half read.
SELECT compare($$SELECT p.* FROM o LEFT JOIN parted p ON p.n = o.n AND p.tenant = ANY (ARRAY[ref, ref, o.n || '0'])$$);
SELECT compare($$SELECT ARRAY(SELECT id FROM parted p WHERE p.n = o.n AND tenant IN (ref, '5') ORDER BY id LIMIT 1) FROM o$$);
SELECT compare($$SELECT ARRAY(SELECT (t.n, t.n IN (SELECT n FROM o i WHERE i.n <> o.n)) FROM t
  WHERE tenant IN (4, 5) AND t.n + 1 NOT IN (SELECT n FROM o i WHERE i.n = o.n) ORDER BY id) FROM o$$);
SELECT compare($$SELECT p.* FROM o, parted p WHERE tenant = ANY (ARRAY(SELECT ref FROM o i WHERE i.n = o.n))$$);

-- Members of a UNION ALL, with their system columns and whole rows, and with lateral references.
SELECT compare($$SELECT * FROM (SELECT ctid, tableoid, t, tenant FROM t UNION ALL SELECT ctid, tableoid, t, tenant FROM t
  UNION ALL SELECT NULL, 0, NULL, 4) u WHERE tenant IN (4, 5, 4)$$);
SELECT compare($$SELECT * FROM o, LATERAL (SELECT id, tenant, o.n + 1 AS wanted FROM t UNION ALL SELECT id, tenant, o.n FROM t) u
  WHERE tenant = wanted$$);
SELECT compare($$SELECT * FROM o, LATERAL (SELECT id, tenant, o.n + 1 AS wanted FROM t UNION ALL SELECT id, tenant, o.n FROM t) u
  WHERE tenant = wanted OR id = '::'$$);

-- In a parallel worker.
BEGIN;
SELECT FROM pg_settings, set_config(name, 'on', true) WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SET LOCAL parallel_leader_participation = off;
EXPLAIN (COSTS OFF) SELECT n FROM t WHERE tenant IN (4, 5);
SELECT sum(n) FROM t WHERE tenant IN (4, 5);
ROLLBACK;

-- A cursor turns round anywhere, as on a sequential scan, and updates its current row.
BEGIN;
SET LOCAL enable_seqscan = off;
DECLARE plain CURSOR FOR SELECT tenant, n FROM t WHERE tenant IN (4, -1, 5) ORDER BY id DESC;
FETCH 4 FROM plain;
FETCH BACKWARD 2 FROM plain;
FETCH ALL FROM plain;
FETCH BACKWARD 7 FROM plain;
FETCH plain;
ROLLBACK;
BEGIN;
DECLARE scrolling SCROLL CURSOR FOR SELECT tenant, n FROM t WHERE tenant IN (4, 5);
FETCH LAST FROM scrolling;
UPDATE t SET n = n WHERE CURRENT OF scrolling RETURNING tenant, n;
DECLARE held CURSOR WITH HOLD FOR SELECT tenant, n FROM t WHERE tenant IN (6, 7);
FETCH 4 FROM held;
COMMIT;
FETCH ALL FROM held;
CLOSE held;

SET client_min_messages = warning;
DROP SCHEMA attach_range_plans CASCADE;
