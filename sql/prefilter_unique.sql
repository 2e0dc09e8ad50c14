-- Uniqueness across partitions, in one session.
CREATE SCHEMA uniqueness;
SET search_path = uniqueness, public;

CREATE TABLE p (id int8, day int, v int) PARTITION BY RANGE (day);
CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (1);
CREATE TABLE p1 (v int, gone int, day int, id int8);
ALTER TABLE p1 DROP gone;
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (1) TO (2);
CREATE TABLE p2x PARTITION OF p FOR VALUES FROM (2) TO (9) PARTITION BY LIST (day);
CREATE TABLE p2 PARTITION OF p2x FOR VALUES IN (2);
INSERT INTO p SELECT n, n % 3 FROM generate_series(1, 3000) n UNION ALL VALUES (7, 2);
CREATE INDEX p_filter ON p USING prefilter (id);
CREATE INDEX p_partial ON p USING prefilter (id) WHERE v > 0;

SELECT prefilter_add_unique('p_filter');
CREATE INDEX p_btree ON p (id);
SELECT prefilter_add_unique('p_btree');
SELECT prefilter_add_unique('p0_id_idx');
SELECT prefilter_add_unique('p_partial');
SELECT prefilter_drop_unique('p_filter');
SELECT prefilter_add_unique('p_filter');
DELETE FROM p WHERE id = 7 AND day = 2;
SELECT prefilter_add_unique('p_filter');

-- Each of these would repeat a key.
INSERT INTO p VALUES (1, 0);
INSERT INTO p VALUES (1, 1);
INSERT INTO p1 (id, day) VALUES (2, 1);
INSERT INTO p VALUES (5000, 0), (5000, 2);
INSERT INTO p SELECT n, n % 3 FROM generate_series(4000, 9000) n UNION ALL VALUES (8000, 1);
COPY p (id, day) FROM stdin;
5000	0
3	2
\.
UPDATE p SET id = 2 WHERE id = 1;
UPDATE p SET id = 2, day = 0 WHERE id = 1;
MERGE INTO p USING (VALUES (3)) s (k) ON false WHEN NOT MATCHED THEN INSERT VALUES (k, 1);
INSERT INTO p VALUES (4, 0) ON CONFLICT DO NOTHING;
WITH first AS (INSERT INTO p VALUES (5000, 0)) INSERT INTO p VALUES (5000, 1);
SET session_replication_role = replica;
INSERT INTO p VALUES (5, 0);
RESET session_replication_role;

-- Other triggers cannot slip one past the check, nor can a foreign key's action.
BEGIN;
CREATE FUNCTION rekey() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := 6; RETURN NEW; END';
CREATE TRIGGER rekey BEFORE UPDATE ON p FOR EACH ROW EXECUTE FUNCTION rekey();
UPDATE p SET v = 1 WHERE id = 1;
ROLLBACK;
BEGIN;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE p SET v = 1 WHERE id = NEW.id; RETURN NULL; END';
CREATE TRIGGER a_touch AFTER INSERT ON p FOR EACH ROW EXECUTE FUNCTION touch();
INSERT INTO p VALUES (5000, 0);
INSERT INTO p VALUES (7, 0);
ROLLBACK;
BEGIN;
CREATE TABLE owners AS SELECT id FROM p;
ALTER TABLE owners ADD PRIMARY KEY (id);
ALTER TABLE p ALTER id SET DEFAULT 8, ADD FOREIGN KEY (id) REFERENCES owners ON DELETE SET DEFAULT;
DELETE FROM owners WHERE id = 1;
ROLLBACK;

-- None of these does. The check comes at the end of the statement.
INSERT INTO p VALUES (NULL, 0), (NULL, 0), (NULL, 1);
UPDATE p SET id = id + 1;
UPDATE p SET day = (day + 1) % 3;
UPDATE p SET v = 1;
WITH gone AS (DELETE FROM p WHERE id = 2 RETURNING id) INSERT INTO p SELECT id, 0 FROM gone;
BEGIN;
SAVEPOINT before;
INSERT INTO p VALUES (5000, 0);
ROLLBACK TO before;
INSERT INTO p VALUES (5000, 1);
COMMIT;
SELECT count(id), count(DISTINCT id) FROM p;

-- New partitions, at any level.
CREATE TABLE p3 AS SELECT * FROM (VALUES (6000::int8, 3, 0), (9, 3, 0)) v (id, day, v);
ALTER TABLE p2x ATTACH PARTITION p3 FOR VALUES IN (3);
UPDATE p3 SET id = 6000;
ALTER TABLE p2x ATTACH PARTITION p3 FOR VALUES IN (3);
TRUNCATE p3;
INSERT INTO p3 VALUES (6000, 3);
ALTER TABLE p2x ATTACH PARTITION p3 FOR VALUES IN (3);
INSERT INTO p VALUES (6000, 0);
CREATE TABLE p9x (LIKE p) PARTITION BY LIST (day);
CREATE TABLE p9 PARTITION OF p9x FOR VALUES IN (9);
CREATE TABLE p10 PARTITION OF p9x FOR VALUES IN (10);
INSERT INTO p9x VALUES (7000, 9), (7000, 10);
ALTER TABLE p ATTACH PARTITION p9x FOR VALUES FROM (9) TO (11);
CREATE TABLE p4 PARTITION OF p2x FOR VALUES IN (4);
INSERT INTO p4 VALUES (6000, 4);
CREATE FOREIGN DATA WRAPPER unique_wrapper;
CREATE SERVER unique_server FOREIGN DATA WRAPPER unique_wrapper;
CREATE FOREIGN TABLE remote PARTITION OF p2x FOR VALUES IN (5) SERVER unique_server;

-- A partition that leaves frees its keys, and is free of the rule.
ALTER TABLE p2x DETACH PARTITION p3;
INSERT INTO p VALUES (6000, 0);
INSERT INTO p3 VALUES (6000, 3);

-- The rule follows its indexes through renames and rebuilds, and holds them in place.
ALTER INDEX p_filter RENAME TO p_key;
ALTER TABLE p RENAME id TO key;
REINDEX TABLE CONCURRENTLY p;
INSERT INTO p VALUES (6000, 1);
SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'p'::regclass;
\set VERBOSITY terse
ALTER TABLE p ALTER key TYPE int;
DROP INDEX p_key;
\set VERBOSITY default
DROP INDEX IF EXISTS nowhere.none, p_btree;
BEGIN;
SET LOCAL client_min_messages = warning;
DROP INDEX p_btree CASCADE;
ROLLBACK;

-- So it does when the B-tree would go with a constraint or a column.
CREATE TABLE keyed (id int8, day int, v int, w int, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
CREATE INDEX keyed_filter ON keyed USING prefilter (id);
SELECT prefilter_add_unique('keyed_filter');
SET client_min_messages = warning;
\set VERBOSITY terse
ALTER TABLE keyed DROP CONSTRAINT keyed_pkey;
ALTER TABLE keyed DROP CONSTRAINT IF EXISTS none, DROP CONSTRAINT keyed_pkey CASCADE;
CREATE INDEX ON keyed (id, abs(v));
SELECT prefilter_add_unique('keyed_filter');
ALTER TABLE keyed ALTER v TYPE int8;
ALTER TABLE keyed DROP w, DROP IF EXISTS none;
ALTER TABLE keyed DROP v;
-- The key is a generated column, and is unique in one part of the table only.
CREATE TABLE outermost (day int, live bool, id int, key int GENERATED ALWAYS AS (CASE WHEN live THEN id END) STORED)
  PARTITION BY LIST (day);
CREATE TABLE middle PARTITION OF outermost DEFAULT PARTITION BY LIST (day);
CREATE INDEX outermost_btree ON outermost (key);
CREATE INDEX middle_filter ON middle USING prefilter (key);
SELECT prefilter_add_unique('middle_filter');
DROP INDEX outermost_btree;
ALTER TABLE outermost DROP live CASCADE;
\set VERBOSITY default
RESET client_min_messages;
-- A successor can take the name of a prefilter that is still unique.
ALTER INDEX keyed_filter RENAME TO keyed_old;
CREATE INDEX keyed_filter ON keyed USING prefilter (id);
SELECT prefilter_add_unique('keyed_filter'), prefilter_drop_unique('keyed_old');
SELECT tgname FROM pg_trigger WHERE tgrelid = 'keyed'::regclass;

-- The key is shown only to those who may read it, and only the owner decides.
CREATE ROLE regress_prefilter_writer;
GRANT USAGE, CREATE ON SCHEMA uniqueness TO regress_prefilter_writer;
GRANT INSERT ON p TO regress_prefilter_writer;
SET ROLE regress_prefilter_writer;
INSERT INTO p VALUES (6000, 1);
SELECT prefilter_drop_unique('p_key');
SELECT prefilter_add_unique('p_key');
CREATE TABLE mine (key int8);
CREATE TRIGGER borrowed AFTER INSERT ON mine FOR EACH ROW WHEN ('p_key'::regclass IS NOT NULL)
  EXECUTE FUNCTION _prefilter_unique();
INSERT INTO mine VALUES (6000);
DROP TABLE mine;
RESET ROLE;
GRANT SELECT ON p TO regress_prefilter_writer;
ALTER TABLE p ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON p USING (day = 1);
SET ROLE regress_prefilter_writer;
INSERT INTO p VALUES (6000, 1);
-- Nor to an owner for whom row security is forced.
CREATE TABLE forced (key int8, day int) PARTITION BY LIST (day);
CREATE TABLE forced_all PARTITION OF forced DEFAULT;
INSERT INTO forced VALUES (1, 1), (1, 2);
CREATE INDEX ON forced (key);
CREATE INDEX forced_key ON forced USING prefilter (key);
ALTER TABLE forced ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT prefilter_add_unique('forced_key');
DROP TABLE forced;
RESET ROLE;

-- Adding it again checks again, and enables a trigger that was disabled.
ALTER TABLE p DISABLE TRIGGER ALL;
INSERT INTO p VALUES (6000, 1);
SELECT prefilter_add_unique('p_key');
DELETE FROM p WHERE key = 6000 AND day = 1;
SELECT prefilter_add_unique('p_key');
INSERT INTO p VALUES (6000, 1);
SELECT prefilter_drop_unique('p_key');
INSERT INTO p VALUES (6000, 1);
CREATE FOREIGN TABLE remote PARTITION OF p2x FOR VALUES IN (5) SERVER unique_server;
SELECT prefilter_add_unique('p_key');

-- Several columns, long values, a filter that is still loading, and two keys on one table.
CREATE TABLE m (tenant int, name text, serial int, part int) PARTITION BY LIST (part);
CREATE TABLE m0 PARTITION OF m FOR VALUES IN (0);
CREATE TABLE m1 PARTITION OF m FOR VALUES IN (1);
INSERT INTO m VALUES (1, 'a', 1, 0), (2, 'a', 2, 1), (1, repeat('long', 5000), 3, 0);
CREATE INDEX ON m (name, tenant);
CREATE INDEX ON m (serial);
CREATE UNIQUE INDEX ON m0 (serial);
CREATE INDEX m_name ON m USING prefilter (tenant, name) WITH (deferred);
CREATE INDEX m_serial ON m USING prefilter (serial) WITH (filter = cuckoo);
SELECT prefilter_add_unique('m_name'), prefilter_add_unique('m_serial');
INSERT INTO m VALUES (3, 'a', 4, 0), (NULL, 'a', 5, 0), (NULL, 'a', 6, 1);
INSERT INTO m VALUES (1, 'a', 7, 1);
INSERT INTO m VALUES (4, 'a', 2, 0);
SELECT prefilter_load('m_name');
\set VERBOSITY terse
INSERT INTO m VALUES (1, repeat('long', 5000), 8, 1);

RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA uniqueness CASCADE;
DROP FOREIGN DATA WRAPPER unique_wrapper CASCADE;
DROP ROLE regress_prefilter_writer;
