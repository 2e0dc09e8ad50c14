-- The type, the aggregates and table_fingerprint without a tree.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA aggregates;
SET search_path = aggregates, public;

-- Text and binary forms, and arithmetic that carries and wraps.
CREATE FUNCTION fp(count bigint, hex text) RETURNS hellpk_fingerprint
  RETURN (count || ':' || lpad(hex, 64, '0'))::hellpk_fingerprint;
SELECT (E' 2:' || repeat('AB', 32) || E'\n')::hellpk_fingerprint;
SELECT fp(1, repeat('f', 48)) + fp(2, '1'), fp(0, '0') - fp(1, '1');
SELECT fp(1, '1') = fp(1, '1'), fp(1, '1') = fp(2, '1'), fp(1, '1') <> fp(1, '2'), fingerprint_count(fp(-5, '1'));
SELECT a < b, a <= b, a >= b, a > b, a <= a FROM fp(1, 'ff') AS a, fp(1, '100') AS b;
SELECT _hellpk_fingerprint_send(fp(258, '0304'));
SELECT '1:abc'::hellpk_fingerprint;
SELECT ('1:' || repeat('g', 64))::hellpk_fingerprint;

CREATE TABLE item (shelf int, name text COLLATE "C", weight numeric, PRIMARY KEY (shelf, name));
INSERT INTO item SELECT i % 10, md5(i::text), nullif(i % 7, 0) FROM generate_series(1, 2000) AS i;
SELECT range_fingerprint(t) AS whole FROM item AS t \gset

-- No rows give the neutral value.
SELECT range_fingerprint(t), digest_fingerprint(sha256('')), sum(fp(1, '1')) FROM item AS t WHERE false;

-- A whole row is its columns in name order, and parts add up to the whole.
SELECT range_fingerprint(name, shelf, weight) = :'whole', range_fingerprint(shelf, name, weight) = :'whole' FROM item;
SELECT sum(part) = :'whole' FROM (SELECT range_fingerprint(t) AS part FROM item AS t GROUP BY shelf) AS parts;
SELECT :'whole' - range_fingerprint(t) FILTER (WHERE shelf = 3) = range_fingerprint(t) FILTER (WHERE shelf <> 3) FROM item AS t;
SELECT fingerprint_count(range_fingerprint(weight)), count(weight) FROM item;

-- The planner passes a table's columns in place of its row, except where the row may be null.
EXPLAIN (VERBOSE, COSTS OFF) SELECT range_fingerprint(t) FROM item AS t;
SELECT range_fingerprint(t) = :'whole', (SELECT range_fingerprint(t)) = :'whole' FROM item AS t
HAVING range_fingerprint(t) = range_fingerprint(coalesce(t));
SELECT range_fingerprint(t) = range_fingerprint(NULL::item) FROM (VALUES (-1)) AS v(shelf) LEFT JOIN item AS t USING (shelf);
SELECT range_fingerprint(t) = range_fingerprint(coalesce(t)), range_fingerprint(u) = range_fingerprint(coalesce(u))
FROM item AS t JOIN item AS u ON t.name < '01' AND u.name > 'ff' GROUP BY ROLLUP (t.shelf < 5);

-- A moving window equals the aggregate over each frame.
SELECT bool_and((moving, digests, moving) = (
         SELECT range_fingerprint(j), digest_fingerprint(sha256(int4send(j))), summed
         FROM generate_series(greatest(i - 3, 1), i - 1) AS j))
FROM (SELECT i, range_fingerprint(i) OVER frame AS moving, sum(own) OVER frame AS summed,
             digest_fingerprint(sha256(int4send(i))) OVER frame AS digests
      FROM generate_series(1, 50) AS i, LATERAL (SELECT range_fingerprint(k) FROM (VALUES (i)) AS v(k)) AS o(own)
      WINDOW frame AS (ORDER BY i ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)) AS frames;

-- Parallel workers give the same answer.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT range_fingerprint(t) FROM item AS t;
SELECT range_fingerprint(t) = :'whole' FROM item AS t;
SELECT table_fingerprint('item') = :'whole';
COMMIT;

-- Digests are little-endian numbers; NULL is skipped.
SELECT digest_fingerprint(d) FROM (VALUES (decode(rpad('ff', 64, '0'), 'hex')), (decode(rpad('02', 64, '0'), 'hex')), (NULL)) AS v(d);
SELECT digest_fingerprint('\x0102');

-- Bounds, whole and as prefixes, against row comparisons.
SELECT bool_and(table_fingerprint('item', ARRAY[a.shelf::text, a.name], ARRAY[b.shelf::text, b.name])
         = (SELECT range_fingerprint(t) FROM item AS t WHERE (shelf, name) >= (a.shelf, a.name) AND (shelf, name) < (b.shelf, b.name))),
       bool_and(table_fingerprint('item', ARRAY[a.shelf::text], ARRAY[b.shelf::text, b.name])
         = (SELECT range_fingerprint(t) FROM item AS t WHERE shelf >= a.shelf AND (shelf, name) < (b.shelf, b.name))),
       bool_and(table_fingerprint('item', upper => ARRAY[b.shelf::text])
         = (SELECT range_fingerprint(t) FROM item AS t WHERE shelf < b.shelf)),
       count(*)
FROM item AS a, item AS b WHERE a.name < '01' AND b.name > 'ff';

-- A bound is neither rounded nor checked like a stored value, and no search_path changes it.
CREATE DOMAIN price AS numeric(3, 1) CHECK (VALUE > 0);
CREATE TABLE priced (p price, id hellpk, code varchar(1), PRIMARY KEY (p, id, code));
INSERT INTO priced VALUES (1.0, '::1', 'a'), (1.1, '::1', 'a'), (1.1, '::2', 'a'), (1.1, '::2', 'b');
SET search_path = '';
SELECT public.fingerprint_count(public.table_fingerprint('aggregates.priced', '{-1}', '{1.04}')),
       public.fingerprint_count(public.table_fingerprint('aggregates.priced', '{1.1, ::2, aa}'));
SET search_path = aggregates, public;

-- Tables whose columns cannot be listed: none, one of a composite type, and very many.
CREATE TABLE no_columns ();
INSERT INTO no_columns DEFAULT VALUES;
CREATE TABLE one_column AS SELECT t FROM item AS t;
SELECT format('CREATE TABLE wide AS SELECT %s', string_agg(format('%s AS c%1$s', i), ', ')) AS statement
FROM generate_series(1, 100) AS i \gset
:statement;
SELECT table_fingerprint('no_columns') = range_fingerprint(x) FROM no_columns AS x;
SELECT table_fingerprint('one_column') = range_fingerprint(x) FROM one_column AS x;
SELECT table_fingerprint('wide') = range_fingerprint(x) FROM wide AS x;

SELECT table_fingerprint(NULL) IS NULL;
SELECT table_fingerprint('wide', '{1}');
SELECT table_fingerprint('item', '{1,a,b}');
SELECT table_fingerprint('item', NULL, '{}');
SELECT table_fingerprint('item', '{1,NULL}');
SELECT table_fingerprint('item', '{one}');

-- It needs SELECT on every column and row.
CREATE ROLE regress_fingerprint_reader;
GRANT USAGE ON SCHEMA aggregates TO regress_fingerprint_reader;
GRANT SELECT (shelf, name) ON item TO regress_fingerprint_reader;
GRANT SELECT ON priced, wide TO regress_fingerprint_reader;
ALTER TABLE priced ENABLE ROW LEVEL SECURITY;
SET ROLE regress_fingerprint_reader;
SELECT table_fingerprint('item');
SELECT table_fingerprint('priced');
SELECT fingerprint_count(table_fingerprint('wide'));
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA aggregates CASCADE;
DROP ROLE regress_fingerprint_reader;
