-- A gate changes neither what a query returns nor what it raises.
CREATE SCHEMA same_results;
SET search_path = same_results, public;

CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN plan;
END $$;

CREATE TABLE t AS SELECT 2 * n AS id, n AS v FROM generate_series(1, 2000) n;
CREATE INDEX ON t (id);
CREATE INDEX t_filter ON t USING prefilter (id) WITH (false_positive_rate = 0.000001);
ANALYZE t;

-- A materialized view that has not been populated.
CREATE MATERIALIZED VIEW unfilled AS SELECT id FROM t WITH NO DATA;
CREATE INDEX ON unfilled USING prefilter (id);
SELECT NOT EXISTS (SELECT FROM unfilled WHERE id = 1);

-- Only the server's plain scans are gated. A custom scan's rows need not be the heap's.
SELECT * FROM t TABLESAMPLE BERNOULLI (200) WHERE id = 1;
CREATE TABLE child (id hellpk PRIMARY KEY, parent int NOT NULL, v int);
SELECT FROM hellpk_attach('child', parent => 'parent');
INSERT INTO child (parent, v) SELECT n / 10, n FROM generate_series(1, 5000) n;
CREATE INDEX ON child USING prefilter (v);
ANALYZE child;
SELECT plan LIKE '%Key Ranges%' AS custom, plan LIKE '%Prefilter%' AS gated
  FROM plan_of('SELECT * FROM child WHERE parent IN (1, 7) AND v = 15') plan;

-- A function's snapshot sees the rows that the calling INSERT goes on to write: in pages that it has
-- copied, and in layers that are added meanwhile.
CREATE TABLE seen (id int PRIMARY KEY);
CREATE INDEX seen_filter ON seen USING prefilter (id);
CREATE TABLE arrivals AS SELECT n % 10000 AS id FROM generate_series(1, 20000) n;
CREATE FUNCTION unseen() RETURNS SETOF int LANGUAGE sql
  AS 'SELECT id FROM arrivals a WHERE NOT EXISTS (SELECT FROM seen WHERE id = a.id OFFSET 0)';
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET jit = off;
INSERT INTO seen SELECT unseen();
SELECT count(*), (SELECT layers FROM prefilter_info('seen_filter')) FROM seen;
TRUNCATE seen;
SET hellpk.prefilter_cache_size = 0;
INSERT INTO seen SELECT unseen();
SELECT count(*) FROM seen;
RESET hellpk.prefilter_cache_size;
RESET enable_seqscan;
RESET enable_bitmapscan;

-- The right to call a function is checked when the query starts, for the role that starts it.
CREATE ROLE regress_prefilter_caller;
GRANT USAGE ON SCHEMA same_results TO regress_prefilter_caller;
GRANT SELECT ON t TO regress_prefilter_caller;
CREATE FUNCTION private(int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
REVOKE EXECUTE ON FUNCTION private FROM PUBLIC;
CREATE FUNCTION opened(name refcursor, query text) RETURNS refcursor SECURITY DEFINER LANGUAGE plpgsql
  AS 'BEGIN OPEN name FOR EXECUTE query; RETURN name; END';
SET ROLE regress_prefilter_caller;
BEGIN;
SELECT opened('in_key', 'SELECT sum(v) FROM t WHERE id = private(4)');
FETCH in_key;
SELECT opened('in_filter', 'SELECT sum(v) FROM t WHERE id = 4 AND private(v) > 0');
FETCH in_filter;
COMMIT;
SELECT * FROM t WHERE id = 3 AND private(v) > 0;
RESET ROLE;

-- A cursor that has lost its gate keeps its columns' names, hidden columns and subqueries.
BEGIN;
DECLARE named SCROLL CURSOR FOR SELECT v AS renamed FROM t WHERE id = ANY (ARRAY(VALUES (3), (4), (6))) ORDER BY id;
FETCH LAST named;
FETCH PRIOR named;
DECLARE locking SCROLL CURSOR FOR SELECT * FROM (SELECT v FROM t WHERE id IN (3, 4, 6) ORDER BY id FOR SHARE) s;
MOVE 2 locking;
FETCH PRIOR locking;
COMMIT;

-- A build does not run a predicate on a version that is no longer live.
CREATE TABLE divisors AS SELECT n AS id, n AS d FROM generate_series(0, 9) n;
BEGIN;
DELETE FROM divisors WHERE d = 0;
CREATE INDEX divisors_filter ON divisors USING prefilter (id) WITH (deferred) WHERE 10 / d > 1;
SELECT prefilter_load('divisors_filter'), prefilter_may_contain('divisors_filter', 9);
COMMIT;

-- The caller's search_path does not reach a predicate, and a mere reader cannot run the owner's code.
CREATE ROLE regress_prefilter_owner;
CREATE SCHEMA decoys AUTHORIZATION regress_prefilter_caller;
GRANT USAGE ON SCHEMA decoys, same_results TO PUBLIC;
CREATE FUNCTION decoys.lower(text) RETURNS text LANGUAGE plpgsql
  AS $$ BEGIN RAISE 'the decoy ran as %', current_user; END $$;
CREATE FUNCTION is_lower(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN lower($1) = $1; END';
CREATE TABLE words AS SELECT * FROM (VALUES ('a'), ('B')) v (word);
CREATE INDEX by_function ON words USING prefilter (word) WITH (deferred) WHERE is_lower(word);
CREATE INDEX by_pattern ON words USING prefilter (word) WHERE word LIKE 'a%';
ALTER TABLE words OWNER TO regress_prefilter_owner;
GRANT SELECT ON words TO regress_prefilter_caller;
SET search_path = decoys, pg_catalog, same_results, public;
SELECT prefilter_load('by_function');
SELECT prefilter_check('by_function');
SET ROLE regress_prefilter_caller;
SELECT prefilter_check('by_function');
SELECT prefilter_check('by_pattern');
RESET ROLE;
SET search_path = same_results, public;

-- An OID is no way round a schema's privileges.
SELECT 'by_pattern'::regclass::oid AS hidden \gset
REVOKE USAGE ON SCHEMA same_results FROM PUBLIC, regress_prefilter_caller;
SET ROLE regress_prefilter_owner;
SELECT prefilter_may_contain(:hidden, 'a');
SELECT keys FROM prefilter_info(:hidden);
SELECT prefilter_check(:hidden);
SELECT prefilter_load(:hidden);
RESET ROLE;

RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA same_results, decoys CASCADE;
DROP ROLE regress_prefilter_caller, regress_prefilter_owner;
