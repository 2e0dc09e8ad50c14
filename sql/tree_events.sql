-- After whatever happens to a table, the answer is right, and the view says where it came from.
\pset format unaligned
\pset tuples_only on
SET hellpk.tree_refresh_interval = 0;
SET enable_seqscan = off;  -- or tables this small would be scanned
SET jit = off;
CREATE SCHEMA events;
SET search_path = events, public;

CREATE FUNCTION report(tbl regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  is_right boolean;
BEGIN
  EXECUTE format('SELECT table_fingerprint($1) = range_fingerprint(t) FROM %s AS t', tbl) INTO is_right USING tbl;
  RETURN (SELECT state FROM fingerprint_trees WHERE table_name = tbl) || CASE WHEN is_right THEN '' ELSE ' WRONG' END;
END $$;

-- Gives the state after the event and after a refresh, then undoes both.
CREATE FUNCTION after(tbl regclass, event text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  outcome text;
BEGIN
  EXECUTE event;
  outcome := report(tbl);
  BEGIN
    PERFORM fingerprint_tree_refresh(tbl);
  EXCEPTION WHEN object_not_in_prerequisite_state THEN
    outcome := outcome || ', refused';
  END;
  outcome := outcome || ', ' || report(tbl);
  RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
  RETURN outcome || ', ' || report(tbl);
END $$;

CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE detail AS (a int, z mood);
CREATE TABLE owner (id int PRIMARY KEY);
CREATE TABLE flat (id int PRIMARY KEY, owner int REFERENCES owner, b int, c int DEFAULT 1, details detail[], at timestamp);
INSERT INTO flat SELECT i, NULL, i, 2, ARRAY[ROW(i, 'sad')::detail], '2020-01-01' FROM generate_series(1, 300) AS i;
SELECT fingerprint_tree_create('flat');

SELECT event, after('flat', event) FROM unnest(string_to_array($$TRUNCATE flat
TRUNCATE owner CASCADE
ALTER TABLE flat ADD COLUMN d int DEFAULT 5
ALTER TABLE flat DROP COLUMN b
ALTER TABLE flat DROP COLUMN c, ADD COLUMN c int
ALTER TABLE flat RENAME b TO z
ALTER TABLE flat ALTER b TYPE int USING b + 1
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'
ALTER TYPE detail ADD ATTRIBUTE m int
ALTER TYPE detail RENAME ATTRIBUTE a TO zz
ALTER TABLE flat DISABLE TRIGGER hellpk_tree; DELETE FROM flat WHERE id = 1
ALTER TABLE flat DISABLE TRIGGER USER; DELETE FROM flat WHERE id = 1; ALTER TABLE flat ENABLE TRIGGER USER
ALTER TABLE flat DISABLE TRIGGER USER; DELETE FROM flat WHERE id = 1; ALTER TABLE flat ENABLE ALWAYS TRIGGER hellpk_tree
ALTER TABLE flat DROP CONSTRAINT flat_pkey; DELETE FROM flat WHERE id = 1
ALTER TABLE flat DROP CONSTRAINT flat_pkey; DELETE FROM flat WHERE id = 1; ALTER TABLE flat ADD PRIMARY KEY (id)
CREATE TABLE heir () INHERITS (flat); INSERT INTO heir VALUES (1)
ALTER TABLE flat SET UNLOGGED
CLUSTER flat USING flat_pkey
ALTER TABLE flat RENAME b TO z; UPDATE flat SET z = 0 WHERE id = 1; ALTER TABLE flat RENAME z TO b
SET LOCAL session_replication_role = replica; DELETE FROM flat WHERE id = 1
ALTER TABLE flat RENAME TO renamed; ALTER TRIGGER hellpk_tree ON renamed RENAME TO other; DELETE FROM renamed WHERE id = 1
CREATE INDEX ON flat (b); REINDEX TABLE flat; ANALYZE flat; GRANT SELECT ON flat TO PUBLIC$$, E'\n')) AS event;

CREATE TABLE split (id int PRIMARY KEY, b int) PARTITION BY RANGE (id);
CREATE TABLE split_0 PARTITION OF split FOR VALUES FROM (0) TO (100);
CREATE TABLE split_1 PARTITION OF split FOR VALUES FROM (100) TO (200);
INSERT INTO split SELECT i, i FROM generate_series(0, 199) AS i;
CREATE TABLE outside AS SELECT 200 AS id, 0 AS b;
ALTER TABLE outside ALTER id SET NOT NULL;
SELECT fingerprint_tree_create('split');

SELECT event, after('split', event) FROM unnest(string_to_array($$TRUNCATE split_1
DROP TABLE split_0
ALTER TABLE split ATTACH PARTITION outside DEFAULT; UPDATE outside SET b = 1
ALTER TABLE split ATTACH PARTITION outside DEFAULT; UPDATE outside SET b = 1; DROP TABLE outside
ALTER TABLE split RENAME b TO a; UPDATE split SET a = 0 WHERE id = 1; ALTER TABLE split RENAME a TO b
ALTER TABLE split ADD c int DEFAULT 1; DELETE FROM split WHERE id = 1; ALTER TABLE split DROP c
ALTER TABLE split DETACH PARTITION split_0
ALTER TABLE split DETACH PARTITION split_0; DELETE FROM split_0; ALTER TABLE split ATTACH PARTITION split_0 FOR VALUES FROM (0) TO (100)
ALTER TABLE split_1 DISABLE TRIGGER ALL; DELETE FROM split WHERE id = 150
UPDATE split_1 SET b = 0; DELETE FROM split WHERE id = 150; UPDATE split SET id = 150 WHERE id = 5$$, E'\n')) AS event;

-- Within the transaction that made its file, TRUNCATE keeps the file.
BEGIN;
CREATE TABLE young (id int PRIMARY KEY);
INSERT INTO young VALUES (1);
SELECT fingerprint_tree_create('young');
TRUNCATE young;
COMMIT;
SELECT report('young');

-- Within the transaction that made it, a trigger's row keeps its xmin.
BEGIN;
SELECT fingerprint_tree_drop('young'), fingerprint_tree_create('young');
ALTER TABLE young DISABLE TRIGGER hellpk_tree;
INSERT INTO young VALUES (2);
ALTER TABLE young ENABLE ALWAYS TRIGGER hellpk_tree;
COMMIT;
SELECT report('young');

-- Keys logged under an earlier primary key are not read as the new one.
BEGIN;
INSERT INTO young VALUES (3);
SAVEPOINT change_of_key;
ALTER TABLE young DROP CONSTRAINT young_pkey, ADD COLUMN name text DEFAULT 'n', ADD PRIMARY KEY (name, id);
SELECT fingerprint_tree_refresh('young');
INSERT INTO young VALUES (4);
COMMIT;
SELECT report('young');

-- Maintenance of the store itself gives no wrong answer.
CREATE VIEW file AS
  SELECT pg_class.oid::regclass AS name FROM pg_trigger, pg_class
  WHERE tgrelid = 'flat'::regclass AND relname LIKE format('hellpk\_tree\_%s\_%%', pg_trigger.oid);
DELETE FROM flat WHERE id = 7;
\set ECHO none
SELECT format('VACUUM (FREEZE, TRUNCATE) %s', name) FROM file \gexec
DELETE FROM flat WHERE id = 207;
SELECT report('flat');
SELECT format('VACUUM FULL %s', name), $$DELETE FROM flat WHERE id = (SELECT max(id) FROM flat)$$,
       $$SELECT report('flat'), fingerprint_tree_refresh('flat')$$,
       $$DELETE FROM flat WHERE id = (SELECT max(id) FROM flat)$$, $$SELECT report('flat')$$ FROM file \gexec
\set ECHO all

-- Refusals.
CREATE TABLE keyless (id int);
CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY);
CREATE TABLE naming (id int PRIMARY KEY, language regconfig);
CREATE VIEW seen AS SELECT 1 AS id;
SELECT fingerprint_tree_create('keyless');
SELECT fingerprint_tree_create('fleeting');
SELECT fingerprint_tree_create('naming');
SELECT fingerprint_tree_create('seen');
SELECT fingerprint_tree_create('flat');
SELECT fingerprint_tree_create('split_0');
CREATE TABLE upper (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE lower PARTITION OF upper DEFAULT;
SELECT fingerprint_tree_create('lower');
SELECT fingerprint_tree_create('upper');
DROP TABLE upper;
SELECT fingerprint_tree_create(NULL);
SELECT fingerprint_tree_refresh('keyless');
SELECT fingerprint_tree_check('keyless');
SELECT fingerprint_tree_drop('split_0');
CREATE TABLE rekeyed (id int NOT NULL, name text) PARTITION BY RANGE (id);
CREATE TABLE rekeyed_all PARTITION OF rekeyed (PRIMARY KEY (name), UNIQUE (id)) DEFAULT;
DO $$
BEGIN
  ALTER TABLE rekeyed ADD PRIMARY KEY (id);
  PERFORM fingerprint_tree_create('rekeyed');
  RAISE 'a partition with another key was accepted';
EXCEPTION WHEN object_not_in_prerequisite_state OR invalid_table_definition THEN
END $$;
BEGIN READ ONLY;
SELECT fingerprint_tree_refresh('flat');
ROLLBACK;

-- Values stored out of line count towards the size at which a build leaves writers waiting.
CREATE TABLE bulky (id int PRIMARY KEY, content text);
ALTER TABLE bulky ALTER content SET STORAGE EXTERNAL;
INSERT INTO bulky SELECT i, repeat('x', 1000000) FROM generate_series(1, 17) AS i;
SELECT fingerprint_tree_create('bulky');
DROP TABLE bulky;

-- A trigger made by hand that misses changes is never trusted.
CREATE TRIGGER partial AFTER INSERT OR UPDATE OR DELETE ON owner
  FOR EACH ROW WHEN (false) EXECUTE FUNCTION _hellpk_tree_log();
SELECT fingerprint_tree_refresh('owner');
DROP TRIGGER partial ON owner;

-- Changing a tree takes ownership, reading it takes SELECT, and writing the table takes no more.
CREATE ROLE regress_tree_writer;
GRANT USAGE ON SCHEMA events TO regress_tree_writer;
GRANT INSERT ON flat TO regress_tree_writer;
GRANT SELECT ON split, young TO regress_tree_writer;
ALTER TABLE young ENABLE ROW LEVEL SECURITY;
SET ROLE regress_tree_writer;
INSERT INTO flat VALUES (1000);
SELECT table_name, state, reason, pending_changes FROM fingerprint_trees ORDER BY table_name::text;
SELECT fingerprint_tree_create('keyless');
SELECT fingerprint_tree_refresh('split');
SELECT fingerprint_tree_drop('split');
SELECT fingerprint_tree_check('flat');
SELECT table_fingerprint('young');
RESET ROLE;

-- No grant opens the store.
GRANT pg_read_all_data TO regress_tree_writer;
SET ROLE regress_tree_writer;
DO $$
DECLARE
  store regclass;
BEGIN
  FOR store IN SELECT name FROM file LOOP
    BEGIN
      EXECUTE format('SELECT count(*) FROM %s', store);
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
      RAISE NOTICE 'closed';
    END;
  END LOOP;
END $$;
RESET ROLE;
SELECT report('flat');

SET client_min_messages = warning;
DROP SCHEMA events CASCADE;
DROP ROLE regress_tree_writer;
