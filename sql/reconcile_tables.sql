\set SHOW_CONTEXT never
CREATE SCHEMA reconcile_tables;
SET search_path = reconcile_tables, public;

CREATE FUNCTION exchange(initiator int, responder int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  message bytea := reconcile_initiate(initiator);
BEGIN
  WHILE message IS NOT NULL LOOP
    message := reconcile_respond(initiator, reconcile_respond(responder, message));
  END LOOP;
  RETURN initiator;
END $$;
CREATE FUNCTION differences(initiator int, responder int) RETURNS TABLE (difference text, key text[])
  LANGUAGE sql AS 'SELECT * FROM reconcile_differences(exchange(initiator, responder))';

CREATE TABLE a (id int PRIMARY KEY, name text, note text);
CREATE TABLE b (note text, gone int, name varchar, id bigint PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE b0 PARTITION OF b FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE b1 PARTITION OF b FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE b DROP COLUMN gone;
INSERT INTO a SELECT i, 'name ' || i, '' FROM generate_series(-500, 500) AS i;

-- An empty side.
SELECT difference, count(*) FROM differences(reconcile_open('a'), reconcile_open('b')) GROUP BY 1;
SELECT difference, count(*) FROM differences(reconcile_open('b'), reconcile_open('a')) GROUP BY 1;
SELECT * FROM differences(reconcile_open('b'), reconcile_open('b'));

-- Equal rows in unlike tables take one round trip.
INSERT INTO b (id, name, note) SELECT * FROM a;
SELECT rows, method, missing, extra, changed, messages
  FROM reconcile_info(exchange(reconcile_open('a'), reconcile_open('b')));

-- A null for an empty string, values swapped between keys, and keys beyond the other side's.
UPDATE b SET note = NULL WHERE id = 7;
UPDATE b SET name = 'name ' || (41 - id) WHERE id IN (20, 21);
DELETE FROM b WHERE id IN (-500, 300);
INSERT INTO b (id) VALUES (9223372036854775807);
SELECT * FROM differences(reconcile_open('a'), reconcile_open('b'));
SELECT * FROM differences(reconcile_open('a', sha256 => true, branching => 2, threshold => 1),
                          reconcile_open('b', sha256 => true, frame_limit => 4096));
SELECT * FROM differences(reconcile_open('a', columns => '{name}', row_filter => 'id > 0 -- why'),
                          reconcile_open('b', columns => '{name,id}', row_filter => 'b.id > 0'));
SELECT * FROM differences(reconcile_open('a', '{name,id}', row_filter => 'id BETWEEN 19 AND 20'),
                          reconcile_open('b', '{name,id}', row_filter => 'id BETWEEN 19 AND 20'));

-- Each kind of key comes out as text that casts back, whatever the settings of either side.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE keys (
  i2 int2, p positive, d date, t time, ts timestamp, tz timestamptz, u uuid, h hellpk, bytes bytea,
  n numeric, s text, c char(3), m mood, f float8, span interval, times timestamptz[], cash money,
  r regclass, PRIMARY KEY (i2, p, d, t, ts, tz, u, h, bytes, n, s, c, m, f, span, times, cash, r));
CREATE TABLE no_keys (LIKE keys INCLUDING ALL);
INSERT INTO keys VALUES (
  -32768, 1, '0044-03-15 BC', '24:00', '-infinity', '2020-02-03 04:05:06.000007+01',
  'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '::1', '\x000100ff', -10.50, 'é "x", \', 'a', 'glad',
  0.1::float8 + 0.2::float8, '-1 day +2 hours', '{2020-02-03 04:05+01}', 12.34, 'a');
BEGIN;
SELECT reconcile_open('keys') AS plain \gset
SET LOCAL DateStyle = 'SQL, DMY';
SET LOCAL TimeZone = 'Asia/Tokyo';
SET LOCAL IntervalStyle = sql_standard;
SET LOCAL extra_float_digits = -3;
SET LOCAL bytea_output = escape;
SET LOCAL quote_all_identifiers = on;
SELECT * FROM differences(reconcile_open('keys'), :plain);
SELECT unnest(key) FROM differences(reconcile_open('no_keys'), :plain);
SELECT tz FROM keys;
COMMIT;

-- Nor does search_path reach a name within a range.
CREATE TYPE class_range AS RANGE (subtype = regclass);
CREATE TABLE ranges (r class_range PRIMARY KEY);
INSERT INTO ranges VALUES (class_range('a', NULL));
SELECT * FROM differences(reconcile_open('ranges'), reconcile_open('ranges', row_filter => 'false'));

-- Keys must identify rows.
CREATE TABLE loose (x numeric, y text);
INSERT INTO loose VALUES (1.0, 'one'), (1.00, 'uno'), (2, 'two'), (3, 'two'), (NULL, 'none');
SELECT reconcile_open('loose');
SELECT reconcile_open('loose', '{y}');
SELECT reconcile_open('loose', '{y,x}');
SELECT reconcile_open('loose', '{x}', row_filter => 'x < 2');
INSERT INTO loose VALUES (4, repeat('x', 16000));
SELECT reconcile_open('loose', '{y}', row_filter => 'x = 4');
SELECT reconcile_open('a', row_filter => ' ');

-- Bad arguments.
SELECT reconcile_open(NULL);
SELECT reconcile_open('a', '{nope}');
SELECT reconcile_open('a', '{ctid}');
SELECT reconcile_open('a', '{}');
SELECT reconcile_open('a', columns => '{NULL}');
SELECT reconcile_open('a', branching => 1);
SELECT reconcile_open('a', threshold => 0);
SELECT reconcile_open('a', frame_limit => 4095);
SELECT * FROM differences(reconcile_open('a'), reconcile_open('b', sha256 => true));
SELECT * FROM differences(reconcile_open('a'), reconcile_open('b', columns => '{name}'));
SELECT * FROM differences(reconcile_open('a'), reconcile_open('a', '{name}'));

-- Seeded random tables, under so little memory that everything spills, agree with a full join.
SELECT setseed(0.25);
CREATE TABLE big_a AS
  SELECT md5(i::text) AS k, i % 7 AS j, i AS v FROM generate_series(1, 40000) AS i;
CREATE TABLE big_b AS
  SELECT k, j + (random() < 0.2)::int AS j, v + (random() < 0.2)::int AS v FROM big_a;
SET maintenance_work_mem = '1MB';
BEGIN;
CREATE TABLE found AS
  SELECT * FROM differences(reconcile_open('big_a', '{j,k}'), reconcile_open('big_b', '{j,k}'));
SELECT count(*) AS handles, max(total_bytes) <= 1024 * 1024 AS within_budget,
       (SELECT sum(size) > 2e6 FROM pg_ls_tmpdir()) AS spilled
  FROM pg_backend_memory_contexts WHERE name = 'hellpk reconcile';
COMMIT;
SELECT count(*) AS files_left FROM pg_ls_tmpdir();
CREATE VIEW joined AS
  SELECT CASE WHEN b.v IS NULL THEN 'missing' WHEN a.v IS NULL THEN 'extra' ELSE 'changed' END,
         ARRAY[j::text, k]
  FROM big_a AS a FULL JOIN big_b AS b USING (j, k) WHERE a.v IS DISTINCT FROM b.v;
SELECT count(*) > 15000 AS many FROM found;
(TABLE found EXCEPT ALL TABLE joined) UNION ALL (TABLE joined EXCEPT ALL TABLE found);

SET client_min_messages = warning;
DROP SCHEMA reconcile_tables CASCADE;
