\pset format unaligned
CREATE SCHEMA cluster_placement;
SET search_path = cluster_placement, public;

-- 100 parents take turns, so that left alone each would be on 100 pages. `value` is SQL for number p.
CREATE FUNCTION try(type text, value text, index text = '(parent)', columns name[] = '{parent}',
                    OUT together boolean, OUT compact boolean, OUT measured boolean)
LANGUAGE plpgsql AS $$
DECLARE
  spread numeric;
  size bigint;
BEGIN
  EXECUTE format('CREATE TABLE t (id bigint PRIMARY KEY, top integer, parent %s, payload text);
                  CREATE INDEX ON t %s', type, index);
  PERFORM hellpk_cluster('t', columns);
  EXECUTE format($q$INSERT INTO t SELECT n, p / 10, %s, repeat('x', 75)
                    FROM generate_series(1, 10000) n, LATERAL (SELECT n * 37 %% 100) AS turn (p)$q$, value);
  EXECUTE $q$SELECT avg(n) FROM (SELECT count(DISTINCT (ctid::text::point)[0]) AS n FROM t GROUP BY top, parent) p$q$
    INTO spread;
  together := spread < 8;
  measured := (SELECT (parents, pages_per_parent) = (100, round(spread, 1)) FROM hellpk_locality('t'));
  size := pg_relation_size('t');
  CLUSTER t;
  compact := size < 1.6 * pg_relation_size('t');
  DROP TABLE t;
END $$;

SELECT type, try.* FROM (VALUES
  ('bigint', 'p::bigint << 32 | p'), ('integer', 'nullif(p, 0)'), ('uuid', 'md5(p::text)::uuid'),
  ('numeric', 'round(p, n % 3)'), ('name', 'p::text'), ('integer[]', 'ARRAY[p, NULL]'),
  ('varbit', 'p::bit(8)'), ('text', $$repeat('long', 800) || p$$)) AS cases (type, value), try(type, value);
-- Text that sorts by a locale, and text that is equal without being the same, on servers that have ICU.
DO $icu$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') THEN RETURN; END IF;
  CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
  ASSERT (SELECT together AND compact AND measured
          FROM try('text COLLATE "und-x-icu"', $$chr(65 + p % 2 * 32) || 'é' || p$$)), 'by a locale';
  ASSERT (SELECT together AND compact AND measured
          FROM try('text COLLATE any_case', $$CASE WHEN n % 300 < 100 THEN 'A' ELSE 'a' END || p$$)), 'in any case';
END $icu$;

SELECT index, try.* FROM (VALUES
  ('(parent DESC)'), ('(parent NULLS FIRST)'), ('(parent) WITH (deduplicate_items = off)'),
  ('(parent) INCLUDE (id)'), ('(parent, id DESC)'), ('(parent, hashint8(id))'),
  ('(parent int4_ops, payload text_pattern_ops)')) AS cases (index), try('integer', 'nullif(p, 0)', index);

SELECT * FROM try('integer', 'nullif(p % 10, 0)', '(top, parent)', '{top, parent}');
SELECT * FROM try('integer', 'p % 10', '(top DESC, parent)', '{top, parent}');

CREATE TABLE t (id bigint PRIMARY KEY, tenant integer, payload text) WITH (autovacuum_enabled = off);
CREATE INDEX ON t (tenant);
SELECT hellpk_cluster('t', '{tenant}');
CREATE VIEW arrival AS
  SELECT n AS id, n * 37 % 100 AS tenant, repeat('x', 75) AS payload FROM generate_series(1, 10000) n;
CREATE VIEW layout AS
  SELECT sum(rows) AS rows, avg(pages) < 8 AS together, pg_relation_size('t') / 8192 < sum(rows) / 60 * 1.6 AS compact
  FROM (SELECT count(*) AS rows, count(DISTINCT (ctid::text::point)[0]) AS pages FROM t GROUP BY tenant) p;

-- Half of these rows meet one that is there.
INSERT INTO t SELECT * FROM arrival WHERE id <= 5000;
INSERT INTO t TABLE arrival ON CONFLICT (id) DO NOTHING;
TABLE layout;
TRUNCATE t;
MERGE INTO t USING arrival a ON t.id = a.id WHEN NOT MATCHED THEN INSERT VALUES (a.id, a.tenant, a.payload);
TABLE layout;
SELECT count(*) AS changed FROM ((TABLE t EXCEPT ALL TABLE arrival) UNION ALL (TABLE arrival EXCEPT ALL TABLE t)) d;
UPDATE t SET tenant = 2 WHERE id = 1 RETURNING tenant;

-- A role that may see no row still has its rows placed.
TRUNCATE t;
CREATE ROLE regress_tenant;
GRANT USAGE ON SCHEMA cluster_placement TO regress_tenant;
GRANT SELECT, INSERT ON t, arrival TO regress_tenant;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY adding ON t FOR INSERT WITH CHECK (tenant < 100);
SET ROLE regress_tenant;
INSERT INTO t TABLE arrival;
INSERT INTO t VALUES (0, 100);
SELECT count(*) FROM t;
RESET ROLE;
TABLE layout;

-- Parents that arrive one after another, as an order's lines do, waste no space.
TRUNCATE t;
INSERT INTO t SELECT id, id / 7, payload FROM arrival;
SELECT pg_relation_size('t') AS size \gset
CLUSTER t;
SELECT :size = pg_relation_size('t') AS as_after_cluster;

-- Where deletes leave only a page's first rows, VACUUM leaves no unused line pointer. Other parents get it all the same.
TRUNCATE t;
INSERT INTO t SELECT id, id / 500, payload FROM arrival;
SELECT pg_relation_size('t') AS size \gset
DELETE FROM t WHERE (ctid::text::point)[1] > 2;
VACUUM (DISABLE_PAGE_SKIPPING) t;
INSERT INTO t SELECT -id, 1000 + id / 500, payload FROM arrival WHERE id <= 9000;
SELECT pg_relation_size('t') < :size * 1.1 AS reused;

-- A large table is sampled. Its parents are large too, and their pages are in no order of the index.
DROP TABLE t CASCADE;
CREATE TABLE t (tenant integer, id uuid, payload text, PRIMARY KEY (tenant, id));
SELECT hellpk_cluster('t', '{tenant}', fillfactor => 10);
INSERT INTO t SELECT CASE WHEN n % 2 = 0 THEN n % 6 ELSE n % 1000 END, md5(n::text)::uuid, repeat('x', 80)
FROM generate_series(1, 30000) n;
SELECT pg_relation_size('t') / 8192 > 4000 AS sampled, rows / 30000.0 BETWEEN 0.9 AND 1.1 AS rows,
       parents / 503.0 BETWEEN 0.8 AND 1.2 AS parents, pages_per_parent / truth BETWEEN 0.8 AND 1.2 AS pages, needs_repack
FROM hellpk_locality('t'),
     (SELECT count(DISTINCT (tenant, (ctid::text::point)[0])) / 503.0 AS truth FROM t) AS exact;

SET client_min_messages = warning;
DROP SCHEMA cluster_placement CASCADE;
DROP ROLE regress_tenant;
