CREATE SCHEMA functions;
SET search_path = functions, public;
CREATE TABLE t (id int8, name text, price numeric, code char(3)) WITH (autovacuum_enabled = off);
INSERT INTO t SELECT n, 'name ' || n FROM generate_series(1, 1000) n;

-- Refused at CREATE INDEX.
CREATE INDEX ON t USING prefilter (price);
CREATE INDEX ON t USING prefilter (code);
CREATE INDEX ON t USING prefilter (lower(name));
CREATE UNIQUE INDEX ON t USING prefilter (id);
CREATE INDEX ON t USING prefilter (id) WITH (filter = quotient);
CREATE INDEX ON t USING prefilter (id) WITH (false_positive_rate = 0);
CREATE INDEX ON t USING prefilter (id) WITH (false_positive_rate = 0.3);
CREATE INDEX ON t USING prefilter (id) WITH (false_positive_rate = 'NaN');
CREATE INDEX ON t USING prefilter (id) WITH (fillfactor = 50);
CREATE OPERATOR CLASS numeric_ops FOR TYPE numeric USING prefilter AS OPERATOR 1 =;
SELECT amvalidate(c.oid) FROM pg_opclass c WHERE opcnamespace = 'functions'::regnamespace;
CREATE INDEX ON t USING prefilter (price functions.numeric_ops);

CREATE TABLE empty_parent (name text) PARTITION BY LIST (name);
CREATE INDEX ON empty_parent USING prefilter (lower(name));

CREATE INDEX t_id ON t USING prefilter (id);
CREATE INDEX t_name ON t USING prefilter (name) WITH (filter = 'Cuckoo', deferred);
CREATE INDEX t_btree ON t (id);
\set columns 'name, filter, state, keys, layers, probe_bytes, false_positive_rate AS rate, pages_loaded, pages_to_load, unusable_because'
SELECT :columns FROM prefilter_info('t_id');
SELECT :columns FROM prefilter_info('t_name');
SELECT prefilter_may_contain('t_name', 'nobody'), prefilter_check('t_name');
SELECT prefilter_load('t_name', 2);
SELECT :columns FROM prefilter_info('t_name');
SELECT prefilter_load('t_name'), prefilter_load('t_name'), prefilter_load(NULL);
SELECT :columns FROM prefilter_info('t_name');
SELECT prefilter_may_contain('t_name', 'nobody'), prefilter_may_contain('t_name', 'name 5'::varchar),
       prefilter_check('t_name');
SELECT prefilter_may_contain('t_id', 5::int2), prefilter_may_contain('t_id', ' 5'),
       prefilter_may_contain('t_id', 0), prefilter_may_contain('t_id', NULL);

-- New options wait for REINDEX, which does not defer.
ALTER INDEX t_id SET (filter = cuckoo, false_positive_rate = 0.0001, deferred = on);
INSERT INTO t VALUES (1001);
SELECT filter, false_positive_rate, prefilter_check(name) FROM prefilter_info('t_id');
REINDEX INDEX t_id;
SELECT filter, false_positive_rate, prefilter_check(name) FROM prefilter_info('t_id');

SET hellpk.enable_prefilter = off;
SELECT unusable_because FROM prefilter_info('t_id');
RESET hellpk.enable_prefilter;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT unusable_because FROM prefilter_info('t_id');
COMMIT;

-- A failed concurrent build leaves an index that nothing trusts.
CREATE INDEX CONCURRENTLY t_failed ON t USING prefilter (id) WHERE 1 / (id - 500) = 0;
SELECT unusable_because FROM prefilter_info('t_failed');
SELECT prefilter_load('t_failed');
DROP INDEX t_failed;

-- Bad arguments.
SELECT prefilter_may_contain('t_id', 5.0);
SELECT prefilter_may_contain('t_name', 5);
SELECT prefilter_load('t_name', 0);
SELECT prefilter_info('t');
SELECT prefilter_check('t_btree');
SELECT prefilter_load(0);

-- A partitioned index stands for its leaves, which share max_pages.
CREATE TABLE p (id int4) PARTITION BY HASH (id);
CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO p SELECT generate_series(1, 800);
CREATE INDEX p_id ON p USING prefilter (id) WITH (deferred);
SELECT prefilter_load('p_id', 3);
SELECT name, state, pages_loaded, pages_to_load FROM prefilter_info('p_id');
SELECT prefilter_load('p_id', 3), prefilter_check('p_id'), prefilter_may_contain('p_id', 1),
       prefilter_may_contain('p_id', 0);

-- A partition that has no filter may hold any key.
BEGIN;
CREATE TABLE partly (id int4) PARTITION BY LIST (id);
CREATE TABLE partly_1 PARTITION OF partly FOR VALUES IN (1);
INSERT INTO partly VALUES (1);
CREATE INDEX partly_id ON ONLY partly USING prefilter (id);
SELECT prefilter_may_contain('partly_id', 1);
CREATE INDEX partly_1_id ON partly_1 USING prefilter (id);
ALTER INDEX partly_id ATTACH PARTITION partly_1_id;
SELECT prefilter_may_contain('partly_id', 2);
CREATE FOREIGN DATA WRAPPER elsewhere;
CREATE SERVER elsewhere FOREIGN DATA WRAPPER elsewhere;
CREATE FOREIGN TABLE partly_2 PARTITION OF partly FOR VALUES IN (2) SERVER elsewhere;
SELECT prefilter_may_contain('partly_id', 2);
ROLLBACK;

-- Reading needs SELECT on all of the table; loading needs ownership.
SELECT 'p_id'::regclass::oid AS p_id \gset
CREATE ROLE regress_prefilter_user;
GRANT USAGE, CREATE ON SCHEMA functions TO regress_prefilter_user;
GRANT SELECT (id) ON t TO regress_prefilter_user;
GRANT SELECT ON p TO regress_prefilter_user;
SET ROLE regress_prefilter_user;
SELECT prefilter_may_contain('t_id', 5);
SELECT prefilter_info('t_id');
SELECT prefilter_check('t_id');
SELECT prefilter_check('p_id');
SELECT prefilter_load('p_id');
RESET ROLE;
ALTER TABLE p ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON p USING (id % 2 = 1);
SET ROLE regress_prefilter_user;
SELECT prefilter_may_contain('p_id', 500);
-- A gate's counters would tell as much.
EXPLAIN (COSTS OFF) SELECT * FROM p WHERE id = 500;
-- A monitor may see the figures, but may ask about no key.
SET ROLE pg_monitor;
SELECT count(*) FROM prefilter_info(:p_id);
SELECT prefilter_may_contain(:p_id, 500);
RESET ROLE;
EXPLAIN (COSTS OFF) SELECT * FROM p WHERE id = 500;
CREATE VIEW barred WITH (security_barrier) AS SELECT * FROM p WHERE id % 2 = 1;
EXPLAIN (COSTS OFF) SELECT * FROM barred WHERE id = 500;
SET ROLE regress_prefilter_user;

-- A predicate runs as the table's owner, and never in VACUUM.
CREATE FUNCTION noisy(int4) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
  AS $$ BEGIN RAISE NOTICE 'running as %', current_user; RETURN true; END $$;
CREATE TABLE owned AS SELECT 1 AS id;
CREATE INDEX owned_id ON owned USING prefilter (id) WITH (deferred) WHERE noisy(id);
RESET ROLE;
VACUUM owned;
SELECT state FROM prefilter_info('owned_id');
SELECT prefilter_load('owned_id');
SELECT prefilter_check('owned_id');
-- Nor at a commit that empties the table.
CREATE TEMP TABLE fleeting (id int4) ON COMMIT DELETE ROWS;
CREATE INDEX ON fleeting USING prefilter (id) WHERE noisy(0) OR id > 0;
BEGIN;
LOCK fleeting;
COMMIT;
DROP TABLE fleeting;
-- It cannot load the index from under its caller.
CREATE FUNCTION loads(int4) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
  AS $$ BEGIN RETURN public.prefilter_load('functions.reentered'); END $$;
CREATE INDEX reentered ON owned USING prefilter (id) WITH (deferred) WHERE loads(id);
SELECT prefilter_load('reentered');

RESET search_path;
SET client_min_messages = warning;
DROP SCHEMA functions CASCADE;
DROP ROLE regress_prefilter_user;
