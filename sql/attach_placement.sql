\pset format unaligned
CREATE SCHEMA attach_placement;
SET search_path = attach_placement, public;

CREATE TABLE t (id hellpk PRIMARY KEY, tenant integer, payload text) WITH (autovacuum_enabled = off);
SELECT hellpk_attach('t', 'tenant');
CREATE VIEW layout AS
  SELECT pg_relation_size('t') / 8192 AS pages,
         pg_relation_size('t') / 8192 - (SELECT count(DISTINCT (ctid::text::point)[0]) FROM t) AS empty,
         (SELECT avg(n) FROM (SELECT count(DISTINCT (ctid::text::point)[0]) AS n FROM t GROUP BY tenant) p) AS spread;
-- 200 tenants take turns: 58 rows fill a page, so 20,000 fill 345.
CREATE PROCEDURE add_rows(count integer) LANGUAGE sql AS $$
  INSERT INTO t (tenant, payload) SELECT n % 200, repeat('x', 75) FROM generate_series(1, count) n
$$;

CALL add_rows(20000);
SELECT spread < 12 AS together, pages < 345 * 1.6 AS compact, empty FROM layout;

-- One row a statement.
TRUNCATE t;
DO $$ BEGIN FOR n IN 1..20000 LOOP INSERT INTO t VALUES (NULL, n % 200, repeat('x', 75)); END LOOP; END $$;
SELECT spread < 12 AS together, pages < 345 * 1.6 AS compact, empty FROM layout;

-- Keys that arrive out of order.
TRUNCATE t;
INSERT INTO t SELECT hellpk_new(hellpk_from_key(n % 200), 0, now() - abs(hashint4(n)) % 1000 * interval '1 h'),
                     n % 200, repeat('x', 75) FROM generate_series(1, 20000) n;
SELECT spread < 14 AS together, pages < 345 * 1.6 AS compact, empty FROM layout;

-- Space that VACUUM frees is used again, by the same tenants or by new ones.
SELECT pages AS before FROM layout \gset
DELETE FROM t WHERE hashtid(ctid) % 2 = 0;
VACUUM (DISABLE_PAGE_SKIPPING) t;
CALL add_rows(9000);
SELECT pages < :before * 1.1 AS reused FROM layout;
DELETE FROM t WHERE tenant < 150;
VACUUM (TRUNCATE off) t;
INSERT INTO t (tenant, payload) SELECT 1000 + n % 10, repeat('x', 75) FROM generate_series(1, 12000) n;
SELECT pages < :before * 1.1 AS reused FROM layout;

-- VACUUM between inserts does not hand one tenant's open page to another.
TRUNCATE t;
SELECT unnest(ARRAY['CALL add_rows(5000)', 'VACUUM t']) FROM generate_series(1, 4) \gexec
SELECT spread < 12 AS together FROM layout;

-- The pages that this connection remembers are truncated away.
DELETE FROM t;
VACUUM t;
SELECT pages FROM layout;
CALL add_rows(400);
SELECT count(*) FROM t;

-- Rows that are refused after the trigger add at most one page.
TRUNCATE t;
INSERT INTO t (tenant, payload) SELECT n / 58, repeat('x', 75) FROM generate_series(0, 58 * 100 - 1) n;
INSERT INTO t SELECT * FROM t ON CONFLICT DO NOTHING;
SELECT empty <= 1 AS no_empty_pages FROM layout;

-- Nor do they use up the pages that VACUUM freed.
TRUNCATE t;
INSERT INTO t (tenant, payload) SELECT n / 58, repeat('x', 75) FROM generate_series(0, 58 * 200 - 1) n;
DELETE FROM t WHERE tenant < 100;
VACUUM t;
INSERT INTO t SELECT * FROM t ON CONFLICT DO NOTHING;
SELECT pages AS before FROM layout \gset
INSERT INTO t (tenant, payload) SELECT -1, repeat('x', 75) FROM generate_series(1, 58 * 90);
SELECT pages <= :before AS reused FROM layout;

-- Rows with no parent do not crowd the page of the row before.
TRUNCATE t;
INSERT INTO t (tenant, payload)
SELECT CASE WHEN n % 2 = 0 THEN n / 2 % 200 END, repeat('x', 75) FROM generate_series(1, 40000) n;
SELECT pages_per_parent < 16 AS together FROM hellpk_locality('t');

-- COPY fills pages in turn, and takes no more than in a plain table. From 16 it adds several at a time.
\getenv scratch PG_ABS_BUILDDIR
\set file :scratch '/results/attach_placement.data'
COPY (SELECT n % 200, repeat('x', 75) FROM generate_series(1, 20000) n) TO :'file';
TRUNCATE t;
COPY t (tenant, payload) FROM :'file';
CREATE TABLE plain (id hellpk DEFAULT hellpk_new(), tenant integer, payload text) WITH (fillfactor = 90);
COPY plain (tenant, payload) FROM :'file';
SELECT pages - empty AS filled, pages = pg_relation_size('plain') / 8192 AS as_plain FROM layout;

-- Rows that TOAST shrinks, rows that need a page each, and rows that grow after the trigger.
TRUNCATE t;
INSERT INTO t (tenant, payload) SELECT n % 50, repeat('x', 5000) FROM generate_series(1, 5000) n;
SELECT spread < 12 AS together, empty FROM layout;
TRUNCATE t;
ALTER TABLE t ALTER payload SET STORAGE plain;
INSERT INTO t (tenant, payload) SELECT n % 50, repeat('x', n * 37 % 7900) FROM generate_series(1, 500) n;
SELECT pages < 400 AS compact, empty <= 1 AS no_empty_pages FROM layout;
TRUNCATE t;
ALTER TABLE t ADD longer text GENERATED ALWAYS AS (payload || payload) STORED;
CALL add_rows(20000);
SELECT spread < 16 AS together, empty FROM layout;

-- Looking for neighbours takes no predicate lock.
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO t (tenant) VALUES (12345);
SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND pid = pg_backend_pid();
COMMIT;

-- Without placement each row of a tenant lands on another page.
TRUNCATE t;
SELECT hellpk_attach('t', 'tenant', placement => false);
CALL add_rows(20000);
SELECT round(spread) FROM layout;

SET client_min_messages = warning;
DROP SCHEMA attach_placement CASCADE;
