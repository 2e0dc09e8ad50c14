-- The fast ways to a fingerprint give the answer of the plain one: the plan node, values that are
-- encoded in place, and TOASTed values that are read chunk by chunk.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA plans;
SET search_path = plans, public;

CREATE TABLE item (id int PRIMARY KEY, gone int, shelf int, weight numeric, name text);
INSERT INTO item SELECT i, 0, i % 10, nullif(i % 7, 0) * 1.5, repeat('x', i % 300) FROM generate_series(1, 3000) AS i;
VACUUM ANALYZE item;

-- The node serves one call on plain columns. coalesce() keeps a call from it.
EXPLAIN (VERBOSE, COSTS OFF) SELECT range_fingerprint(t) FROM item AS t WHERE shelf > 2;
CREATE FUNCTION uses_node(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  plan text;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
  RETURN plan LIKE '%Fingerprint Rows%';
END $$;
CREATE FUNCTION compare(query text, OUT node boolean, OUT same boolean) LANGUAGE plpgsql AS $$
DECLARE
  plain text := regexp_replace(query, 'range_fingerprint\((\w+)', 'range_fingerprint(coalesce(\1)', 'g');
BEGIN
  ASSERT NOT uses_node(plain);
  node := uses_node(query);
  EXECUTE format('SELECT array_agg(q::text ORDER BY q::text) = (SELECT array_agg(q::text ORDER BY q::text) FROM (%s) AS q) FROM (%s) AS q',
                 plain, query) INTO same;
END $$;
SELECT compare(query), query FROM unnest(ARRAY[
  'SELECT range_fingerprint(t) FROM item AS t',
  'SELECT range_fingerprint(name, id, name) FROM item',
  'SELECT range_fingerprint(weight) FROM item',
  'SELECT range_fingerprint(t) FROM item AS t WHERE id < 400',
  'SELECT range_fingerprint(t) FROM item AS t WHERE id + 0 < 0',
  'SELECT range_fingerprint(t) FROM item AS t WHERE now() < ''2000-01-01''',
  'SELECT range_fingerprint(t) FROM item AS t TABLESAMPLE bernoulli (50) REPEATABLE (1)',
  'SELECT fingerprint_count(range_fingerprint(t)), range_fingerprint(t) FROM item AS t HAVING fingerprint_count(range_fingerprint(t)) > 1',
  'SELECT 1 UNION ALL SELECT 2 FROM item AS t HAVING fingerprint_count(range_fingerprint(t)) = 1',
  'SELECT (SELECT range_fingerprint(t) FROM item AS t WHERE shelf <> s) FROM generate_series(1, 3) AS s',
  'SELECT f FROM generate_series(1, 3) AS s, LATERAL (SELECT range_fingerprint(t) FROM item AS t WHERE id > s) AS l(f)',
  'SELECT (SELECT range_fingerprint(t)) FROM item AS t',
  'SELECT range_fingerprint(t) FROM item AS t WHERE id = 1',
  'SELECT range_fingerprint(t), count(*) FROM item AS t',
  'SELECT range_fingerprint(id), range_fingerprint(name) FROM item',
  'SELECT range_fingerprint(t) FILTER (WHERE shelf = 1) FROM item AS t',
  'SELECT range_fingerprint(shelf ORDER BY shelf) FROM item',
  'SELECT range_fingerprint(id, ctid) FROM item',
  'SELECT range_fingerprint(t) FROM item AS t GROUP BY shelf',
  'SELECT range_fingerprint(t) FROM item AS t GROUP BY GROUPING SETS ((), ())']) AS query;
SELECT fingerprint_count(range_fingerprint(DISTINCT shelf)) FROM item;

-- Workers start again for each outer row.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL enable_material = off;
PREPARE repeated AS SELECT s, fingerprint_count(f)
FROM (VALUES (1), (2)) AS v(s) LEFT JOIN (SELECT range_fingerprint(t) FROM item AS t) AS r(f) ON true;
EXPLAIN (COSTS OFF) EXECUTE repeated;
EXECUTE repeated;
COMMIT;

-- EXPLAIN does not take a disabled scan for a disabled node above it.
BEGIN;
SET LOCAL enable_seqscan = off;
DO $$
DECLARE
  plan json;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT json) SELECT range_fingerprint(t) FROM item AS t' INTO plan;
  ASSERT plan #>> '{0,Plan,Plans,0,Custom Plan Provider}' = 'Fingerprint Rows';
  ASSERT plan #>> '{0,Plan,Plans,0,Disabled}' IS DISTINCT FROM 'true';
END $$;
COMMIT;

-- A listed column without binary output is refused at the first row, with the node as without.
SET client_min_messages = warning;
CREATE TYPE unsendable;
CREATE FUNCTION unsendable_in(cstring) RETURNS unsendable AS 'int4in' LANGUAGE internal IMMUTABLE STRICT;
CREATE FUNCTION unsendable_out(unsendable) RETURNS cstring AS 'int4out' LANGUAGE internal IMMUTABLE STRICT;
CREATE TYPE unsendable (INPUT = unsendable_in, OUTPUT = unsendable_out, LIKE = int);
RESET client_min_messages;
CREATE TABLE odd (id int, value unsendable);
SELECT compare('SELECT range_fingerprint(id, value) FROM odd');
INSERT INTO odd VALUES (1, '1');
SELECT range_fingerprint(id, value) FROM odd;

-- A cursor starts again; old rows lack a new column; partitions order theirs differently.
BEGIN;
DECLARE twice SCROLL CURSOR FOR SELECT fingerprint_count(range_fingerprint(t)) FROM item AS t;
FETCH ALL twice;
FETCH FIRST twice;
COMMIT;
ALTER TABLE item DROP COLUMN gone, ADD COLUMN added text DEFAULT 'default';
CREATE TABLE parted (LIKE item) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (1000);
CREATE TABLE high (added text, name text, weight numeric, shelf int, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION high DEFAULT;
INSERT INTO parted SELECT * FROM item;
CREATE INDEX ON parted (shelf);
CREATE INDEX ON parted USING prefilter (shelf);
CREATE TABLE nested AS SELECT t FROM item AS t;
ANALYZE item, parted, nested;
SELECT compare(query), query FROM unnest(ARRAY[
  'SELECT range_fingerprint(t) FROM item AS t',
  'SELECT range_fingerprint(t) FROM parted AS t',
  'SELECT range_fingerprint(t) FROM parted AS t WHERE id >= 1000',
  'SELECT range_fingerprint(t) FROM parted AS t WHERE shelf IN (1, 2)',
  'SELECT range_fingerprint(t) FROM nested']) AS query;
SELECT table_fingerprint('parted') = table_fingerprint('item');

-- Grants on columns and on the aggregate, and row security, apply as to any query.
CREATE ROLE regress_plans_reader;
GRANT USAGE ON SCHEMA plans TO regress_plans_reader;
GRANT SELECT (id, name) ON item TO regress_plans_reader;
ALTER TABLE item ENABLE ROW LEVEL SECURITY;
CREATE POLICY low_shelves ON item USING (shelf < 5);
SELECT range_fingerprint(id, coalesce(name)) AS allowed FROM item WHERE shelf < 5 \gset
SET ROLE regress_plans_reader;
SELECT uses_node('SELECT range_fingerprint(id, name) FROM item');
SELECT range_fingerprint(id, name) = :'allowed' FROM item;
SELECT range_fingerprint(t) FROM item AS t;
RESET ROLE;
BEGIN;
REVOKE EXECUTE ON FUNCTION range_fingerprint("any") FROM public;
SET LOCAL ROLE regress_plans_reader;
SELECT range_fingerprint(id, name) FROM item;
ROLLBACK;

-- Every length of a stored value, through the one-byte header and the ends of chunks.
CREATE FUNCTION frame(content bytea) RETURNS bytea RETURN (
  SELECT string_agg(set_byte('\x00', 0, rest & 127 | CASE WHEN rest > 127 THEN 128 ELSE 0 END), '' ORDER BY shift)
  FROM generate_series(0, 21, 7) AS shift, LATERAL (SELECT (length(content) + 1) >> shift) AS r(rest)
  WHERE rest > 0) || content;
CREATE TABLE blob (stored bytea, packed bytea, number numeric) WITH (toast_tuple_target = 128);
ALTER TABLE blob ALTER stored SET STORAGE EXTERNAL;
SELECT string_agg(sha256(int4send(i)), '') AS noise FROM generate_series(1, 1000) AS i \gset
INSERT INTO blob
SELECT substr(:'noise'::bytea, 1, size), substr(:'noise'::bytea, 1, size) || repeat('x', size * 9)::bytea, repeat('7', size % 300 + 1)::numeric
FROM (SELECT generate_series(0, 300) UNION SELECT chunks * 1996 + over FROM generate_series(1, 15) AS chunks, generate_series(-1, 1) AS over) AS s(size);
SELECT count(*), count(pg_column_compression(packed)) > 0,
       bool_and(fingerprint_row_bytes(stored, packed, stored) = frame(stored) || frame(packed) || frame(stored)),
       bool_and(fingerprint_row_bytes(number) = fingerprint_row_bytes(number::text::numeric))
FROM blob;
SELECT compare('SELECT range_fingerprint(t) FROM blob AS t');

-- A value whose chunks are missing, misnumbered, too short or too many is an error.
CREATE FUNCTION state_after(damage text) RETURNS text LANGUAGE plpgsql SET allow_system_table_mods = on AS $$
DECLARE
  stored_in regclass := (SELECT reltoastrelid FROM pg_class WHERE oid = 'blob'::regclass);
BEGIN
  EXECUTE format('CREATE TABLE chunk AS TABLE %s', stored_in);
  EXECUTE damage;
  UPDATE pg_class SET relkind = 'r', reltype = 'chunk'::text::regtype WHERE oid = stored_in;
  EXECUTE format('TRUNCATE %1$s; INSERT INTO %1$s SELECT chunk_id, chunk_seq, substr(chunk_data, 1) FROM chunk', stored_in);
  UPDATE pg_class SET relkind = 't', reltype = 0 WHERE oid = stored_in;
  PERFORM range_fingerprint(stored) FROM blob;
  RAISE 'no error, so undo the damage';
EXCEPTION WHEN data_corrupted OR raise_exception THEN
  RETURN SQLSTATE;
END $$;
SELECT state_after(damage), damage FROM unnest(ARRAY[
  'SELECT ''none''',
  'DELETE FROM chunk WHERE chunk_seq = 1',
  'DELETE FROM chunk WHERE chunk_seq = 15',
  'UPDATE chunk SET chunk_seq = chunk_seq + 1 WHERE chunk_seq >= 2',
  'UPDATE chunk SET chunk_data = ''x'' WHERE chunk_seq = 2',
  'INSERT INTO chunk SELECT chunk_id, max(chunk_seq) + 1, ''x'' FROM chunk GROUP BY 1']) AS damage;

SET client_min_messages = warning;
DROP SCHEMA plans CASCADE;
DROP ROLE regress_plans_reader;
