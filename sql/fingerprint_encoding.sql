-- Known answers for every kind of value. Stored fingerprints depend on each byte.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA encoding;
SET search_path = encoding, public;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (b text, a int);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE FUNCTION hex(expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result bytea;
BEGIN
  EXECUTE format('SELECT fingerprint_row_bytes(%s)', expression) INTO result;
  RETURN encode(result, 'hex');
END $$;

SELECT expression, hex(expression) FROM unnest(string_to_array($$NULL::int
true, false, 'x'::"char"
1::int2, -2::int4, 3::int8, 4::positive
1.5::float4, '-0'::float8, 'NaN'::float4, 'Infinity'::float8 - 'Infinity'
0::numeric, 1.0, 1.00, -12345.678, 0.00001
1e300, 1e-70
'NaN'::numeric, 'Infinity'::numeric, '-Infinity'::numeric
''::text, 'é'::varchar, 'a'::char(3), 'n'::name, 'untyped'
'\x00ff'::bytea
'2000-01-02'::date, '00:00:01'::time, '00:00:01+01'::timetz
'2000-01-01 00:00:01'::timestamp, '2000-01-01 01:00:01+01'::timestamptz, 'infinity'::timestamp
'1 month 2 days 3 microseconds'::interval
'00112233-4455-6677-8899-aabbccddeeff'::uuid, '::1'::hellpk
'10.0.0.1/8'::inet, '01:02:03:04:05:06'::macaddr, B'101'::varbit
1.5::money, 7::oid, '1/2'::pg_lsn, '(1,2)'::tid
'(1,2)'::point, '[(1,2)]'::path
'{"a": 1}'::json, 'null'::jsonb
'{"bb": [true, false, null, "x"], "c": 1.0}'::jsonb
'b:1A a'::tsvector, 'a'::tsquery, '$.a'::jsonpath
'glad'::mood, '{glad}'::mood[]
'{}'::int[], '{1,NULL}'::int2[], '[0:0][2:3]={{a,b}}'::text[]
ROW('x', 1)::pair
ROW('x', 1)::pair, NULL::pair, ROW(NULL, NULL)::pair
NULL::pair
'empty'::int4range, '[1,2]'::int4range, '(,1.5]'::numrange
'{}'::int4multirange, '{[1,2), [5,)}'::int8multirange
'pg_class'::regclass, 'mood'::regtype, 'english'::regconfig
'=r/pg_monitor'::aclitem$$, E'\n')) AS expression;

-- Lengths from 127 take a second byte, also where they are known only afterwards.
SELECT n, left(hex(format('repeat(''a'', %s)', n)), 8), left(hex(format('ARRAY[repeat(''a'', %s)]', n - 10)), 8)
FROM unnest('{126, 127, 16383}'::int[]) AS n;

-- The hash and the sum. The first is XXH3-128 of no bytes.
SELECT range_fingerprint(NULL::pair);
SELECT range_fingerprint(1, 'a'::text);
SELECT range_fingerprint(i, repeat('x', i)) FROM generate_series(1, 1000) AS i;

-- Where the encoding follows the binary output format, the server's own function agrees.
CREATE FUNCTION framed(content bytea) RETURNS bytea
  RETURN set_byte('\x00', 0, length(content) + 1) || content;
SELECT bool_and(fingerprint_row_bytes(f) = framed(float8send(f))),
       bool_and(fingerprint_row_bytes(t) = framed(timestamptz_send(t))),
       bool_and(fingerprint_row_bytes(t::date) = framed(date_send(t::date))),
       bool_and(fingerprint_row_bytes(t::timetz) = framed(timetz_send(t::timetz))),
       bool_and(fingerprint_row_bytes(age(t)) = framed(interval_send(age(t)))),
       bool_and(fingerprint_row_bytes(b) = framed(box_send(b))),
       bool_and(fingerprint_row_bytes(n) = framed(
         CASE WHEN n < 0 THEN '\x01'::bytea ELSE '\x00' END || substr(numeric_send(n), 7, 2)
         || substr(numeric_send(n), 3, 2) || substr(numeric_send(n), 9)))
FROM generate_series(-300, 300) AS i,
     LATERAL (SELECT sin(i) AS f, to_timestamp(i * 1e7 + 0.5) AS t, box(point(i, 1), point(2, -i)) AS b,
                     (i * 7919 || 'e' || i)::numeric AS n) AS v;

-- Every built-in type that a column can have is accepted, with its array type.
SELECT count(*) > 140, bool_and(hex('NULL::' || oid::regtype) = '00')
FROM pg_type WHERE oid < 10000 AND typtype IN ('b', 'r', 'm');
SELECT fingerprint_count(table_fingerprint(oid)) > 0 FROM pg_class
WHERE relname IN ('pg_proc', 'pg_rewrite', 'pg_statistic', 'pg_init_privs');

-- Must differ: each line gives as many fingerprints as it has tables.
CREATE FUNCTION distinct_fingerprints(VARIADIC tables text[]) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  result int;
BEGIN
  EXECUTE format('SELECT count(*) FROM (%s) AS u', (
    SELECT string_agg(format('SELECT range_fingerprint(t) FROM (%s) AS t', query), ' UNION ')
    FROM unnest(tables) AS query)) INTO result;
  RETURN result;
END $$;
SELECT distinct_fingerprints('SELECT NULL::text', $$SELECT ''$$, $$SELECT ' '$$, $$SELECT 'NULL'$$);
SELECT distinct_fingerprints('SELECT NULL::jsonb', $$SELECT 'null'::jsonb$$, $$SELECT '"null"'::jsonb$$,
                             $$SELECT '[null]'::jsonb$$, $$SELECT '[]'::jsonb$$, $$SELECT '{}'::jsonb$$);
SELECT distinct_fingerprints($$VALUES ('ab', 'c')$$, $$VALUES ('a', 'bc')$$);
SELECT distinct_fingerprints($$VALUES ('x'), ('x')$$, $$VALUES ('y'), ('y')$$, $$SELECT 'x' WHERE false$$);
SELECT distinct_fingerprints($$VALUES (1, 'x'), (2, 'y')$$, $$VALUES (1, 'y'), (2, 'x')$$);
SELECT distinct_fingerprints('SELECT 1.1', 'SELECT 1.4', 'SELECT 1.10', 'SELECT -1.1', 'SELECT 11000.0');
SELECT distinct_fingerprints('SELECT 1::float8', 'SELECT 1.0000000000000002::float8');
SELECT distinct_fingerprints('SELECT to_timestamp(0)', 'SELECT to_timestamp(0.000001)');
SELECT distinct_fingerprints($$SELECT '1 day'::interval$$, $$SELECT '24 hours'::interval$$);
SELECT distinct_fingerprints($$SELECT '{1,2}'::int[]$$, $$SELECT '{{1,2}}'::int[]$$, $$SELECT '[0:1]={1,2}'::int[]$$);

-- Must be equal: a copy whose types have other OIDs, and whose columns lie otherwise.
CREATE TYPE other_mood AS ENUM ('glad', 'bored', 'sad');
CREATE TYPE other_pair AS (gone int, a bigint, b varchar);
ALTER TYPE other_pair DROP ATTRIBUTE gone;
CREATE TABLE original (id positive PRIMARY KEY, m mood[], p pair[], long text, doc jsonb, at timestamptz,
                       span interval, f float8, b bytea, q tsquery, r regclass);
CREATE TABLE copy (r regclass, q tsquery, gone int, b bytea, f float8, span interval, at timestamptz, doc jsonb,
                   long varchar, p other_pair[], m other_mood[], id bigint PRIMARY KEY) PARTITION BY HASH (id);
ALTER TABLE copy DROP COLUMN gone, ALTER long SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL;
CREATE TABLE copy_0 PARTITION OF copy FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE copy_1 PARTITION OF copy FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO original
SELECT i, '{glad,sad}', ARRAY[ROW('é', i)::pair], repeat('é', i * i * i * i * i * i),
       to_jsonb(array_fill(i, ARRAY[i * 300])), to_timestamp(i), i * interval '1 day 1 s', 1 / i::float8, '\x00ff', 'é', 'original'
FROM generate_series(1, 9) AS i;
INSERT INTO copy SELECT r, q, b, f, span, at, doc::text::jsonb, long || '', ARRAY[ROW(id, 'é')::other_pair],
                        m::text::other_mood[], id FROM original;
SELECT table_fingerprint('original') AS expected \gset
SELECT :'expected';
SELECT table_fingerprint('copy') = :'expected', range_fingerprint(coalesce(c)) = :'expected' FROM copy AS c;

BEGIN;
SET LOCAL TimeZone = 'Asia/Kathmandu';
SET LOCAL DateStyle = 'German';
SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL bytea_output = 'escape';
SET LOCAL extra_float_digits = -5;
SET LOCAL quote_all_identifiers = on;
SET LOCAL search_path = public;
SET LOCAL client_encoding = 'LATIN1';
SELECT table_fingerprint('encoding.original') = :'expected', pg_client_encoding(), current_setting('search_path');
ROLLBACK;

-- A column added with a default is stored in no row.
ALTER TABLE original ADD COLUMN added int DEFAULT 7;
ALTER TABLE copy ADD COLUMN added int;
UPDATE copy SET added = 7;
SELECT table_fingerprint('copy') = table_fingerprint('original'), table_fingerprint('copy') = range_fingerprint(coalesce(o))
FROM original AS o;

-- One call may see rows of several shapes.
SELECT fingerprint_row_bytes(r) FROM (VALUES (ROW(1)), (ROW('a'::text, true)), (ROW(2))) AS v(r);

-- A type without binary output is refused by name, even when there are no rows.
SET client_min_messages = warning;
CREATE TYPE opaque_text;
CREATE FUNCTION opaque_in(cstring) RETURNS opaque_text AS 'textin' LANGUAGE internal IMMUTABLE STRICT;
CREATE FUNCTION opaque_out(opaque_text) RETURNS cstring AS 'textout' LANGUAGE internal IMMUTABLE STRICT;
CREATE TYPE opaque_text (INPUT = opaque_in, OUTPUT = opaque_out, LIKE = text);
CREATE TABLE unreadable (id int, notes opaque_text[]);
SELECT table_fingerprint('unreadable');
SELECT range_fingerprint('x'::opaque_text);

DROP SCHEMA encoding CASCADE;
