-- A tree answers as the aggregate does, from few rows, and stays small and balanced.
\pset format unaligned
\pset tuples_only on
SET hellpk.tree_refresh_interval = 0;
CREATE SCHEMA basic;
SET search_path = basic, public;
SELECT setseed(0.25);
-- Small tables would otherwise be scanned, or their trees rebuilt, as soon as a few changes are pending.
SET enable_seqscan = off;
SET jit = off;

CREATE TABLE item (id bigint PRIMARY KEY, note text);
CREATE VIEW tree AS
  SELECT state, pending_changes, height FROM fingerprint_trees WHERE table_name = 'item'::regclass;
-- Random ranges, with bounds on and between keys and leaf boundaries.
CREATE FUNCTION agrees(span bigint) RETURNS boolean LANGUAGE sql AS $$
  SELECT bool_and(table_fingerprint('item', ARRAY[low::text], ARRAY[high::text])
                  = (SELECT range_fingerprint(t) FROM item AS t WHERE id >= low AND id < high))
         AND table_fingerprint('item') = (SELECT range_fingerprint(t) FROM item AS t)
         AND fingerprint_tree_check('item')
  FROM (SELECT low, low + (span * random() ^ 4)::bigint - 2
        FROM (SELECT (span * (1.2 * random() - 0.1))::bigint FROM generate_series(1, 40)) AS l(low)) AS r(low, high)
$$;
CREATE FUNCTION rows_read(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  counter CONSTANT text :=
    'SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = ''item''::regclass';
  before bigint;
  after bigint;
BEGIN
  EXECUTE counter INTO before;
  EXECUTE query;
  EXECUTE counter INTO after;
  RETURN after - before;
END $$;
CREATE VIEW file AS
  SELECT tgrelid::regclass AS tbl, pg_class.oid::regclass AS name, split_part(relname, '_', 4) AS role
  FROM pg_trigger JOIN pg_class ON relname LIKE format('hellpk\_tree\_%s\_%%', pg_trigger.oid);
-- The records of a tree's files, opened to SQL. Their first byte is their kind.
CREATE FUNCTION records(tbl regclass) RETURNS TABLE (role text, kind int, bytes bytea) LANGUAGE plpgsql AS $$
DECLARE
  name regclass;
BEGIN
  FOR name, role IN SELECT file.name, file.role FROM file WHERE file.tbl = records.tbl ORDER BY 2 LOOP
    UPDATE pg_class SET relispopulated = true WHERE oid = name;
    RETURN QUERY EXECUTE format('SELECT $1, get_byte(bytes, 0), bytes FROM %s', name) USING role;
  END LOOP;
END $$;
-- No node is overfull, and the nodes in use take little room, as a refresh that rewrites them all shows.
CREATE FUNCTION is_compact() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  before bigint := (SELECT sum(length(bytes)) FROM records('item') WHERE kind = 1);
  is_compact boolean;
BEGIN
  UPDATE item SET note = note;
  PERFORM fingerprint_tree_refresh('item');
  SELECT coalesce(sum(length(bytes)) - before < 200 + 2 * (SELECT count(*) FROM item) AND max(length(bytes)) < 1200, true)
  INTO is_compact FROM records('item') WHERE kind = 1;
  RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
  RETURN is_compact;
END $$;

SELECT fingerprint_tree_create('item');
SELECT *, agrees(10) FROM tree;

-- Ascending inserts, before and after they are folded in.
INSERT INTO item SELECT 10 * i, 'a' FROM generate_series(1, 15000) AS i;
SELECT *, agrees(150000) FROM tree;
SELECT fingerprint_tree_refresh('item');
SELECT *, agrees(150000), is_compact() FROM tree;
SELECT rows_read($$SELECT table_fingerprint('item')$$),
       rows_read($$SELECT table_fingerprint('item', '{1234}', '{140000}')$$) < 400;

-- Each boundary row belongs to exactly one leaf.
SELECT bool_and(fingerprint_count(table_fingerprint('item', upper => ARRAY[id::text])) = id / 10 - 1
            AND fingerprint_count(table_fingerprint('item', ARRAY[id::text])) = 15001 - id / 10)
FROM item WHERE id <= 12000;

-- Neither a reader nor a refresh reads the changed rows. An update that moves a row logs both keys.
UPDATE item SET note = 'b' WHERE id = 500;
UPDATE item SET id = 99995 WHERE id = 20000;
DELETE FROM item WHERE id = 70000;
INSERT INTO item VALUES (-5), (30) ON CONFLICT (id) DO UPDATE SET note = 'c';
MERGE INTO item USING (VALUES (40000), (40001)) AS v(id) ON item.id = v.id
  WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (v.id);
SELECT *, agrees(150000) FROM tree;
SELECT rows_read($$SELECT table_fingerprint('item')$$), rows_read($$SELECT fingerprint_tree_refresh('item')$$);
SELECT *, agrees(150000) FROM tree;

-- Random, descending and clustered inserts, then mass deletes, in many small refreshes.
DO $$
BEGIN
  FOR round IN 1..40 LOOP
    INSERT INTO item SELECT random() * 150000 FROM generate_series(1, 100) ON CONFLICT DO NOTHING;
    INSERT INTO item SELECT -100 * round - i FROM generate_series(0, 99) AS i;
    INSERT INTO item SELECT 1e9 + 1000 * i + round FROM generate_series(0, 199) AS i;
    PERFORM fingerprint_tree_refresh('item');
  END LOOP;
END $$;
SELECT *, agrees(150000), is_compact() FROM tree;
DO $$
BEGIN
  FOR round IN 1..19 LOOP
    DELETE FROM item WHERE abs(hashint8(id)) % 20 = round;
    PERFORM fingerprint_tree_refresh('item');
  END LOOP;
END $$;
SELECT *, agrees(150000), is_compact() FROM tree;
DELETE FROM item WHERE id < 149000;
DELETE FROM item WHERE id > 150000;
SELECT fingerprint_tree_refresh('item');
SELECT state, height <= 1, agrees(150000), is_compact() FROM tree;
DELETE FROM item;
SELECT fingerprint_tree_refresh('item');
SELECT *, agrees(10) FROM tree;

-- A log too long for memory is scanned past, and then the tree is rebuilt.
SET maintenance_work_mem = '1MB';
INSERT INTO item SELECT i * 7919 % 30011 FROM generate_series(1, 30000) AS i;
SELECT state, table_fingerprint('item') = (SELECT range_fingerprint(t) FROM item AS t) FROM tree;
SELECT fingerprint_tree_refresh('item');
SELECT *, agrees(30000) FROM tree;
RESET maintenance_work_mem;

-- A bulk change stops naming its keys, and starts again once that is rolled back.
BEGIN;
SAVEPOINT bulk;
INSERT INTO item SELECT i FROM generate_series(100001, 210000) AS i;
SELECT state, fingerprint_count(table_fingerprint('item')) FROM tree;
ROLLBACK TO bulk;
DELETE FROM item WHERE id = 1;
COMMIT;
SELECT *, agrees(30000) FROM tree;

-- A transaction sees its own writes, through savepoints, refreshes and open cursors.
BEGIN;
UPDATE item SET note = 'outer' WHERE id = 100;
SELECT range_fingerprint(t) AS early FROM item AS t \gset
DECLARE early CURSOR FOR SELECT table_fingerprint('item');
SAVEPOINT inner_work;
UPDATE item SET note = 'inner' WHERE id BETWEEN 5000 AND 6000;
SELECT fingerprint_tree_refresh('item');
SELECT agrees(30000);
ROLLBACK TO inner_work;
UPDATE item SET note = 'kept' WHERE id = 20000;
RELEASE inner_work;
SELECT agrees(30000);
SELECT fingerprint_tree_refresh('item');
FETCH early \gset
SELECT :'table_fingerprint' = :'early';
COMMIT;
SELECT *, agrees(30000) FROM tree;

-- Also from a trigger that fires before the tree's own has.
CREATE FUNCTION compare() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE '%', table_fingerprint('item') = (SELECT range_fingerprint(t) FROM item AS t);
  RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER UPDATE ON item FOR EACH ROW EXECUTE FUNCTION compare();
UPDATE item SET note = 'audited' WHERE id IN (200, 25000);
DROP TRIGGER audit ON item;

-- The check finds a change that bypassed the log, and a rebuild mends it.
UPDATE pg_class SET relhastriggers = false WHERE oid = 'item'::regclass;
UPDATE item SET note = 'unseen' WHERE id = 9000;
UPDATE pg_class SET relhastriggers = true WHERE oid = 'item'::regclass;
SELECT fingerprint_tree_check('item');
SELECT fingerprint_tree_refresh('item', rebuild => true);
SELECT agrees(30000);

-- Other keys: composite with prefix bounds, long and compressed, deferrable, and over partitions
-- whose columns lie differently.
CREATE TYPE size AS ENUM ('small', 'large');
CREATE TABLE mixed (gone int, name text, shelf smallint, id hellpk, size size, weight numeric,
                    PRIMARY KEY (shelf, name, id, size, weight) DEFERRABLE) PARTITION BY RANGE (shelf);
ALTER TABLE mixed DROP COLUMN gone;
CREATE TABLE mixed_low PARTITION OF mixed FOR VALUES FROM (MINVALUE) TO (0);
CREATE TABLE mixed_empty PARTITION OF mixed FOR VALUES FROM (50) TO (60);
CREATE TABLE mixed_rest PARTITION OF mixed DEFAULT PARTITION BY HASH (name);
CREATE TABLE mixed_0 PARTITION OF mixed_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE mixed_1 (weight numeric NOT NULL, size size NOT NULL, id hellpk NOT NULL, shelf smallint NOT NULL, name text NOT NULL);
ALTER TABLE mixed_rest ATTACH PARTITION mixed_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO mixed SELECT repeat(md5((i % 300)::text), CASE i % 100 WHEN 0 THEN 200 ELSE 1 END), i % 7 - 3,
                         md5(i::text)::hellpk, (enum_range(NULL::size))[1 + i % 2], i / 7.0
FROM generate_series(1, 6000) AS i;
SELECT fingerprint_tree_create('mixed');
UPDATE mixed SET shelf = -shelf WHERE weight < 3;
DELETE FROM mixed_1 WHERE weight > 850;
CREATE VIEW mixed_agrees AS
SELECT bool_and(table_fingerprint('mixed', ARRAY[a.shelf::text, a.name], ARRAY[b.shelf::text, b.name, b.id::text])
         = (SELECT range_fingerprint(t) FROM mixed AS t
            WHERE (shelf, name) >= (a.shelf, a.name) AND (shelf, name, id) < (b.shelf, b.name, b.id))) AS ranges,
       bool_and(table_fingerprint('mixed', ARRAY[a.shelf::text])
         = (SELECT range_fingerprint(t) FROM mixed AS t WHERE shelf >= a.shelf)) AS prefixes,
       fingerprint_tree_check('mixed')
FROM mixed AS a, mixed AS b WHERE a.weight < 1 AND b.weight BETWEEN 99 AND 100;
SELECT * FROM mixed_agrees;
SELECT fingerprint_tree_refresh('mixed');
SELECT * FROM mixed_agrees;
SELECT table_fingerprint('mixed_rest') = range_fingerprint(t) FROM mixed_rest AS t;

-- The replica role skips the check of a deferrable key, and equal keys then share a leaf.
CREATE TABLE repeated (id int PRIMARY KEY DEFERRABLE);
SET session_replication_role = replica;
INSERT INTO repeated SELECT i / 50 FROM generate_series(1, 5000) AS i;
RESET session_replication_role;
SELECT fingerprint_tree_create('repeated');
SELECT fingerprint_tree_check('repeated');

-- Known answers for the stored format. File numbers, stamps, times, tokens and OIDs are left out.
CREATE TABLE pinned (id int, name text, PRIMARY KEY (id, name));
INSERT INTO pinned SELECT i, 'k' FROM generate_series(-60, 60) AS i;
SELECT fingerprint_tree_create('pinned', '{"rows": "count(*)"}');
DELETE FROM pinned WHERE id = -2;
SELECT role, kind, CASE kind WHEN 2 THEN overlay(bytes PLACING '' FROM 5 FOR 80)
                             WHEN 3 THEN overlay(bytes PLACING '' FROM 4 FOR 8)
                             WHEN 4 THEN overlay(bytes PLACING '' FROM 17 FOR 4) ELSE bytes END
FROM records('pinned');

-- A store goes with its tree, its table or its trigger.
DROP TABLE pinned;
DROP TRIGGER hellpk_tree ON repeated;
SELECT fingerprint_tree_drop('mixed');
SELECT fingerprint_tree_drop('item');
SELECT (SELECT count(*) FROM pg_class WHERE relname LIKE 'hellpk\_tree\_%'), (SELECT count(*) FROM fingerprint_trees);

SET client_min_messages = warning;
DROP SCHEMA basic CASCADE;
