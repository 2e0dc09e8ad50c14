\pset format unaligned
\set SHOW_CONTEXT never
CREATE SCHEMA attach_locality;
SET search_path = attach_locality, public;

CREATE TABLE t (id hellpk PRIMARY KEY, tenant integer, payload text);
SELECT hellpk_attach('t', 'tenant', placement => false);
CREATE VIEW truth AS
  SELECT sum(n) AS rows, count(*) AS parents, avg(pages) AS pages
  FROM (SELECT count(*) AS n, count(DISTINCT (ctid::text::point)[0]) AS pages FROM t GROUP BY tenant) p;
SELECT * FROM hellpk_locality('t');

-- A small table is measured exactly, and the ideal is what CLUSTER then gives.
INSERT INTO t (tenant, payload) SELECT n % 100, repeat('x', 80) FROM generate_series(1, 10000) n;
SELECT l.*, round(truth.pages, 1) FROM hellpk_locality('t') l, truth;
CLUSTER t;
SELECT needs_repack, abs(ideal_pages_per_parent - truth.pages) < 0.3 AS ideal_reached
FROM hellpk_locality('t'), truth;

-- A large one is sampled. Its parents differ in size, and one holds a third of the rows.
TRUNCATE t;
ALTER TABLE t SET (fillfactor = 10);
INSERT INTO t (tenant, payload)
SELECT CASE n % 3 WHEN 0 THEN -1 WHEN 1 THEN n % 100 ELSE 1000 + n % 1000 END, repeat('x', 80)
FROM generate_series(1, 30000) n;
SELECT pg_relation_size('t') / 8192 > 4000 AS sampled, l.rows / truth.rows BETWEEN 0.8 AND 1.2 AS rows,
       l.parents::real / truth.parents BETWEEN 0.7 AND 1.3 AS parents,
       pages_per_parent / truth.pages BETWEEN 0.7 AND 1.3 AS pages, needs_repack
FROM hellpk_locality('t') l, truth;
CLUSTER t;
SELECT needs_repack FROM hellpk_locality('t');

-- A parent's rows in two partitions can never share a page.
CREATE TABLE parted (id hellpk, tenant integer, year integer, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2);
SELECT hellpk_attach('parted', 'tenant');
INSERT INTO parted (tenant, year) VALUES (1, 1), (1, 2), (NULL, 1);
SELECT * FROM hellpk_locality('parted');
SELECT * FROM hellpk_locality('parted_1');

-- A table that inherits is measured on its own, as it is repacked on its own.
CREATE TABLE base (id hellpk PRIMARY KEY, tenant integer);
CREATE TABLE heir () INHERITS (base);
SELECT hellpk_attach('base', 'tenant');
INSERT INTO base (tenant) VALUES (1), (2);
INSERT INTO heir SELECT * FROM base WHERE tenant = 1;
SELECT * FROM hellpk_locality('base') UNION ALL SELECT * FROM hellpk_locality('heir');

-- The function's own query has a part of this name.
CREATE TEMP TABLE density (id hellpk PRIMARY KEY, tenant integer);
SELECT hellpk_attach('density', 'tenant');
INSERT INTO density (tenant) VALUES (1), (2);
SELECT * FROM hellpk_locality('density');

-- It needs SELECT on the whole table, and no row security.
CREATE ROLE regress_locality;
GRANT USAGE ON SCHEMA attach_locality TO regress_locality;
GRANT SELECT (id, tenant) ON parted TO regress_locality;
SET ROLE regress_locality;
SELECT rows FROM hellpk_locality('parted');
RESET ROLE;
GRANT SELECT ON parted TO regress_locality;
SET ROLE regress_locality;
SELECT rows FROM hellpk_locality('parted');
RESET ROLE;
ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
SET ROLE regress_locality;
SELECT rows FROM hellpk_locality('parted');
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA attach_locality CASCADE;
DROP ROLE regress_locality;
