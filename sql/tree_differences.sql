-- Each change counts exactly once, for exactly the snapshots that see it.
\pset format unaligned
\pset tuples_only on
SET hellpk.tree_refresh_interval = 0;
SET enable_seqscan = off;  -- or tables this small would be scanned
SET jit = off;
CREATE SCHEMA differences;
SET search_path = differences, public;
SELECT setseed(0.5);

CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE item (id int PRIMARY KEY, value int NOT NULL, mood mood, note text);
INSERT INTO item SELECT i, 0, 'sad' FROM generate_series(1, 2000) AS i;
SELECT fingerprint_tree_create('item');
CREATE VIEW verdict AS
  SELECT state, pending_changes, fingerprint_tree_check('item'),
         table_fingerprint('item') = (SELECT range_fingerprint(t) FROM item AS t)
         AND table_fingerprint('item', '{70}', '{1500}')
             = (SELECT range_fingerprint(t) FROM item AS t WHERE id >= 70 AND id < 1500)
  FROM fingerprint_trees WHERE table_name = 'item'::regclass;
CREATE FUNCTION is_exact() RETURNS boolean STABLE
  RETURN table_fingerprint('item') = (SELECT range_fingerprint(t) FROM item AS t);

-- A row that one statement changes many times, from a function, a trigger and a recursion.
CREATE FUNCTION bump(key int) RETURNS void LANGUAGE sql AS 'UPDATE item SET value = value + 1 WHERE id = key';
SELECT count(bump(100)) FROM generate_series(1, 500);
CREATE FUNCTION again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  ASSERT is_exact();
  IF NEW.value < 20 THEN PERFORM bump(NEW.id); END IF;
  ASSERT is_exact();
  PERFORM fingerprint_tree_refresh('item');
  RETURN NULL;
END $$;
CREATE TRIGGER before_ours AFTER UPDATE ON item FOR EACH ROW WHEN (NEW.id = 200) EXECUTE FUNCTION again();
CREATE TRIGGER later_than_ours AFTER UPDATE ON item FOR EACH ROW WHEN (NEW.id = 300) EXECUTE FUNCTION again();
UPDATE item SET value = 1 WHERE id IN (200, 300, 400);
DROP TRIGGER before_ours ON item;
DROP TRIGGER later_than_ours ON item;
WITH gone AS (DELETE FROM item WHERE id = 500 RETURNING *) INSERT INTO item SELECT id, 7 FROM gone;
SELECT value FROM item WHERE id IN (100, 200, 300, 400, 500) ORDER BY id;
TABLE verdict;

-- A refresh in the midst of a statement would read rows whose differences are yet to be logged.
UPDATE item SET value = length(fingerprint_tree_refresh('item', rebuild => id = 603)) WHERE id IN (600, 601, 602, 603)
RETURNING value;
SELECT is_exact(), fingerprint_tree_refresh('item');
TABLE verdict;

-- Cursors opened between changes, savepoints and refreshes each keep their own answer.
BEGIN;
DECLARE first CURSOR FOR SELECT is_exact();
SELECT bump(1);
DECLARE second CURSOR FOR SELECT is_exact();
SAVEPOINT one;
SELECT bump(1), bump(900);
DECLARE third CURSOR FOR SELECT is_exact();
RELEASE one;
SELECT fingerprint_tree_refresh('item');
DECLARE fourth CURSOR FOR SELECT is_exact();
UPDATE item SET value = 9 WHERE id < 700;
DECLARE fifth CURSOR FOR TABLE verdict;
DECLARE held CURSOR WITH HOLD FOR SELECT is_exact();
FETCH fifth; FETCH fourth; FETCH third; FETCH second; FETCH first;
SELECT bump(2);
COMMIT;
FETCH held;
TABLE verdict;

-- A refresh within a savepoint merges the changes made before it, whichever way the savepoint ends.
BEGIN;
SELECT bump(3);
SAVEPOINT undone;
SELECT bump(4), fingerprint_tree_refresh('item');
ROLLBACK TO undone;
TABLE verdict;
SELECT fingerprint_tree_refresh('item');
RELEASE undone;
SELECT bump(5);
PREPARE TRANSACTION 'differences';
SELECT bump(6);
TABLE verdict;
COMMIT PREPARED 'differences';
TABLE verdict;

-- A prepared transaction stays pending through any number of refreshes and rebuilds.
SELECT fingerprint_tree_refresh('item');
BEGIN;
UPDATE item SET value = -1 WHERE id > 1000;
PREPARE TRANSACTION 'kept';
BEGIN;
DELETE FROM item WHERE id < 500;
PREPARE TRANSACTION 'dropped';
SELECT count(fingerprint_tree_refresh('item', rebuild => i % 2 = 0)) FROM generate_series(1, 80) AS i;
SELECT fingerprint_tree_refresh('item');
TABLE verdict;
ROLLBACK PREPARED 'dropped';
COMMIT PREPARED 'kept';
TABLE verdict;
SELECT fingerprint_tree_refresh('item');
TABLE verdict;

-- All of these at random, nested.
CREATE PROCEDURE play(depth int) LANGUAGE plpgsql AS $$
DECLARE
  key int;
  early refcursor;
  was_exact boolean;
BEGIN
  OPEN early FOR SELECT is_exact();
  FOR step IN 1..4 LOOP
    key := random() * 2200;
    CASE floor(random() * 7)
      WHEN 0 THEN DELETE FROM item WHERE id BETWEEN key AND key + 60;
      WHEN 1 THEN INSERT INTO item SELECT i, 1 FROM generate_series(key, key + 250) AS i ON CONFLICT DO NOTHING;
      WHEN 2 THEN UPDATE item SET note = repeat('toasted', 1000) WHERE id = key;
      WHEN 3 THEN PERFORM fingerprint_tree_refresh('item', rebuild => key < 200);
      WHEN 4 THEN PERFORM bump(key);
      ELSE IF depth > 0 THEN CALL play(depth - 1); END IF;
    END CASE;
    ASSERT fingerprint_tree_check('item') AND is_exact();
  END LOOP;
  FETCH early INTO was_exact;
  CLOSE early;
  ASSERT was_exact;
  IF random() < 0.4 THEN RAISE no_data_found; END IF;
EXCEPTION WHEN no_data_found THEN
END $$;
DO $$ BEGIN FOR round IN 1..25 LOOP CALL play(3); COMMIT; END LOOP; END $$;
SELECT fingerprint_tree_refresh('item');
TABLE verdict;

-- A writer that hashed a label under its old name commits after a build under the new one.
BEGIN;
INSERT INTO item VALUES (5000, 0, 'sad');
PREPARE TRANSACTION 'renamed';
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
SELECT fingerprint_tree_refresh('item');
COMMIT PREPARED 'renamed';
TABLE verdict;

-- A row that was hashed while two columns had each other's names.
CREATE TABLE pair (id int PRIMARY KEY, a int, b int) PARTITION BY RANGE (id);
CREATE TABLE pair_all (b int, a int, id int NOT NULL);
ALTER TABLE pair ATTACH PARTITION pair_all DEFAULT;
SELECT fingerprint_tree_create('pair');
\set trade 'ALTER TABLE pair RENAME a TO z; ALTER TABLE pair RENAME b TO a; ALTER TABLE pair RENAME z TO b;'
:trade
INSERT INTO pair VALUES (1, 2, 3);
:trade
SELECT fingerprint_tree_check('pair'), table_fingerprint('pair') = range_fingerprint(pair) FROM pair;

-- A parallel worker knows nothing of the changes that its leader has yet to write.
CREATE FUNCTION in_parallel() RETURNS text STABLE PARALLEL SAFE LANGUAGE plpgsql
  AS $$ BEGIN RETURN table_fingerprint('item'); END $$;
BEGIN;
DELETE FROM item WHERE id = 5000;
SELECT count(set_config(name, 'on', true)) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT in_parallel() AS answer \gset
SELECT :'answer' = range_fingerprint(t)::text FROM item AS t;
ROLLBACK;

-- A key longer than a page.
CREATE TABLE long_key (id text PRIMARY KEY);
SELECT fingerprint_tree_create('long_key');
INSERT INTO long_key SELECT repeat('x', 20000) || i FROM generate_series(1, 30) AS i;
SELECT fingerprint_tree_check('long_key'), fingerprint_tree_refresh('long_key');
SELECT fingerprint_tree_check('long_key'), fingerprint_count(table_fingerprint('long_key'));

-- Writes go on when a row can no longer be hashed.
ALTER TABLE long_key ADD COLUMN grants aclitem, ADD COLUMN other item;
INSERT INTO long_key VALUES ('short');

SET client_min_messages = warning;
DROP SCHEMA differences CASCADE;
