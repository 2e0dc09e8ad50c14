-- The user's own aggregates in a tree.
\pset format unaligned
\pset tuples_only on
SET hellpk.tree_refresh_interval = 0;
SET enable_seqscan = off;  -- or tables this small would be scanned
SET jit = off;
CREATE ROLE regress_tree_owner;
CREATE SCHEMA monoid AUTHORIZATION regress_tree_owner;
SET search_path = monoid, public;
SET ROLE regress_tree_owner;
SELECT setseed(0.5);

-- Composing maps x -> ax + b is associative and not commutative. It reports any other role.
CREATE FUNCTION compose(f bigint[], g bigint[]) RETURNS bigint[] LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
  IF current_user <> 'regress_tree_owner' THEN RAISE 'running as %', current_user; END IF;
  RETURN ARRAY[f[1] * g[1] % 1000003, (f[2] * g[1] + g[2]) % 1000003];
END $$;
CREATE AGGREGATE composition(bigint[]) (STYPE = bigint[], SFUNC = compose, COMBINEFUNC = compose, INITCOND = '{1,0}');
CREATE AGGREGATE joined(text) (STYPE = text, SFUNC = textcat, COMBINEFUNC = textcat);
-- A strict function's null result is final.
CREATE FUNCTION add_unless_13(int, int) RETURNS int IMMUTABLE STRICT RETURN $1 + nullif($2, 13);
CREATE AGGREGATE lucky_sum(int) (STYPE = int, SFUNC = add_unless_13, COMBINEFUNC = int4pl, INITCOND = 0);

CREATE TABLE entry (id int PRIMARY KEY, amount numeric, letter text, day date);
INSERT INTO entry SELECT i, CASE WHEN i NOT BETWEEN 500 AND 900 THEN round(random()::numeric * 100, 2) END,
                         chr(97 + i % 26), date '2020-01-01' + i % 40
FROM generate_series(1, 3000) AS i ORDER BY random();
SET DateStyle = 'SQL, DMY';
SELECT fingerprint_tree_create('entry', $${
  "rows": "count(*)", "total": "SUM( entry.amount ) -- in euros", "mean": "avg(amount)", "last": "max(letter)",
  "early": "count(*) FILTER (WHERE day < '01/02/2020')", "word": "joined(letter)", "lucky": "lucky_sum(id % 1000)",
  "it's": "composition(ARRAY[id + 1, length(letter)]::bigint[])", "letters": "range_fingerprint(id, letter)"}$$);
RESET DateStyle;
SELECT key, value FROM fingerprint_trees, jsonb_each_text(aggregates) WHERE table_name = 'entry'::regclass;

CREATE VIEW expected AS
SELECT ARRAY[low::text] AS l, ARRAY[high::text] AS h, answers.*
FROM (SELECT low, low + (3000 * random() ^ 3)::int
      FROM (SELECT (3200 * random())::int - 100 FROM generate_series(1, 25)) AS l(low)) AS r(low, high),
     LATERAL (SELECT ROW(count(*), sum(amount), avg(amount), max(letter), count(*) FILTER (WHERE day < '2020-02-01'),
                         string_agg(letter, '' ORDER BY id), lucky_sum(id % 1000),
                         composition(ARRAY[id + 1, length(letter)]::bigint[] ORDER BY id), range_fingerprint(id, letter))::text
              FROM entry WHERE id >= low AND id < high) AS answers(answers);
CREATE VIEW agreement AS
SELECT (SELECT state FROM fingerprint_trees WHERE table_name = 'entry'::regclass), bool_and(answers = ROW(
         fingerprint_tree_aggregate('entry', 'rows', NULL::bigint, l, h),
         fingerprint_tree_aggregate('entry', 'total', NULL::numeric, l, h),
         fingerprint_tree_aggregate('entry', 'mean', NULL::numeric, l, h),
         fingerprint_tree_aggregate('entry', 'last', NULL::text, l, h),
         fingerprint_tree_aggregate('entry', 'early', NULL::bigint, l, h),
         fingerprint_tree_aggregate('entry', 'word', NULL::text, l, h),
         fingerprint_tree_aggregate('entry', 'lucky', NULL::int, l, h),
         fingerprint_tree_aggregate('entry', 'it''s', NULL::bigint[], l, h),
         fingerprint_tree_aggregate('entry', 'letters', NULL::hellpk_fingerprint, l, h))::text)
FROM expected;

SELECT * FROM agreement;
UPDATE entry SET amount = 1, letter = 'long' WHERE id % 400 = 0;
DELETE FROM entry WHERE id BETWEEN 1500 AND 2100;
SELECT * FROM agreement;
SELECT fingerprint_tree_refresh('entry');
SELECT *, fingerprint_tree_check('entry') FROM agreement;
SELECT fingerprint_tree_aggregate('entry', 'word', NULL::text, '{26}', '{52}'),
       fingerprint_tree_aggregate('entry', 'total', NULL::numeric, '{600}', '{700}') IS NULL,
       fingerprint_tree_aggregate('entry', 'rows', NULL::bigint, '{9}', '{1}');

-- Whoever refreshes or reads, by the tree or by a scan, the functions run as the table's owner.
ALTER TABLE entry ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
RESET ROLE;
UPDATE entry SET amount = 2 WHERE id = 10;
SELECT fingerprint_tree_aggregate('entry', 'it''s', NULL::bigint[]) AS by_tree \gset
SELECT fingerprint_tree_refresh('entry'), current_user = session_user;
SELECT fingerprint_tree_check('entry');
VACUUM FULL entry;
SELECT fingerprint_tree_aggregate('entry', 'it''s', NULL::bigint[]) = :'by_tree';
ALTER TABLE entry DISABLE ROW LEVEL SECURITY;
SET ROLE regress_tree_owner;
SELECT * FROM agreement;
SELECT fingerprint_tree_check('entry');
SELECT fingerprint_tree_refresh('entry');

-- A replaced function outdates the states.
CREATE OR REPLACE FUNCTION add_unless_13(int, int) RETURNS int IMMUTABLE STRICT RETURN $1 + nullif($2, -13);
SELECT * FROM agreement;
SELECT fingerprint_tree_refresh('entry');

-- An aggregate that no longer resolves is reported, and writes and fingerprints go on.
ALTER TABLE entry RENAME amount TO cost;
DELETE FROM entry WHERE id = 1;
SELECT state, reason, table_fingerprint('entry') = (SELECT range_fingerprint(t) FROM entry AS t)
FROM fingerprint_trees WHERE table_name = 'entry'::regclass;
ALTER TABLE entry RENAME cost TO amount;
SELECT * FROM agreement;

SELECT fingerprint_tree_aggregate('entry', 'rows', NULL::int);
SELECT fingerprint_tree_aggregate('entry', 'median', NULL::int);

-- States do not depend on the session's settings, and are not read once their type or functions
-- have changed, even within the transaction that stored them.
CREATE TABLE blob (id int PRIMARY KEY, content bytea);
INSERT INTO blob VALUES (1, 'a'), (2, 'b');
CREATE TYPE box_of AS (value int);
CREATE FUNCTION keep(box_of, box_of) RETURNS box_of IMMUTABLE STRICT LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION pack(int) RETURNS box_of IMMUTABLE LANGUAGE sql AS 'SELECT ROW(1000000000)::monoid.box_of';
CREATE AGGREGATE first_box(box_of) (STYPE = box_of, SFUNC = keep, COMBINEFUNC = keep);
SET bytea_output = escape;
BEGIN;
CREATE FUNCTION weight(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
SELECT fingerprint_tree_create('blob', '{"text": "max(content::text)", "weight": "sum(weight(id))", "box": "first_box(pack(id))"}');
CREATE OR REPLACE FUNCTION weight(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 10; END';
COMMIT;
SELECT fingerprint_tree_aggregate('blob', 'weight', NULL::bigint), fingerprint_tree_refresh('blob');
RESET bytea_output;
SELECT fingerprint_tree_aggregate('blob', 'text', NULL::text);
ALTER TYPE box_of ALTER ATTRIBUTE value TYPE text;
SELECT fingerprint_tree_aggregate('blob', 'box', NULL::box_of);

-- The TRIGGER privilege is no way to run a function as the owner.
RESET ROLE;
CREATE ROLE regress_tree_guest;
GRANT ALL ON SCHEMA monoid TO regress_tree_guest;
GRANT ALL ON blob TO regress_tree_guest;
SET ROLE regress_tree_guest;
CREATE FUNCTION who() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE 'running as %', current_user; END $$;
CREATE OR REPLACE TRIGGER hellpk_tree AFTER INSERT OR UPDATE OR DELETE ON blob
  FOR EACH ROW EXECUTE FUNCTION _hellpk_tree_log('x', 'sum(monoid.who())');
SELECT fingerprint_tree_aggregate('blob', 'x', NULL::bigint);
SELECT state, reason FROM fingerprint_trees WHERE table_name = 'blob'::regclass;
SET ROLE regress_tree_owner;
SELECT fingerprint_tree_refresh('blob');

-- Refusals.
DROP VIEW agreement;
SELECT fingerprint_tree_drop('entry');
CREATE FUNCTION fickle(int, int) RETURNS int VOLATILE RETURN $1 + $2;
CREATE AGGREGATE fickle_sum(int) (STYPE = int, SFUNC = fickle, COMBINEFUNC = int4pl);
CREATE AGGREGATE from_one(int) (STYPE = int, SFUNC = int4pl, COMBINEFUNC = int4pl, INITCOND = 1);
CREATE FUNCTION escalate(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  PERFORM set_config('role', 'none', false);
  RETURN $1;
END $$;
RESET ROLE;
CREATE AGGREGATE unstorable(numeric) (STYPE = internal, SFUNC = numeric_avg_accum,
                                      COMBINEFUNC = numeric_avg_combine, FINALFUNC = numeric_sum);
CREATE FUNCTION refusal(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
BEGIN
  RETURN fingerprint_tree_create('entry', jsonb_build_object('x', call));
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
  RETURN coalesce(nullif(detail, ''), SQLERRM);
END $$;
SELECT call, refusal(call) FROM unnest(ARRAY[
  'jsonb_agg(id)', 'unstorable(amount)', 'count(DISTINCT id)', 'joined(letter ORDER BY day)', 'sum(id) + 1',
  'sum(id) OVER ()', 'sum(id * random())', 'count(*) FILTER (WHERE day < current_date)', 'max(ctid)',
  'sum((SELECT id))', 'fickle_sum(id)', 'from_one(id)', 'joined(repeat(letter, 100))', 'sum(escalate(id))',
  'sum(id) WHERE id > 1', 'sum(id)); SELECT (1', 'sum(missing)']) AS call;
SELECT fingerprint_tree_create('entry', '["count(*)"]');

SET client_min_messages = warning;
DROP SCHEMA monoid CASCADE;
DROP ROLE regress_tree_owner, regress_tree_guest;
