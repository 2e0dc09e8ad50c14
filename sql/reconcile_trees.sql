\set VERBOSITY terse
SET hellpk.tree_refresh_interval = 0;
CREATE SCHEMA reconcile_trees;
SET search_path = reconcile_trees, public;

-- Reconciles two tables with columns (id, v), and counts the mistakes against a full join.
CREATE FUNCTION verify(a regclass, b regclass, OUT methods text, OUT differences bigint,
                       OUT mistakes bigint) LANGUAGE plpgsql AS $$
DECLARE
  ours int := reconcile_open(a);
  theirs int := reconcile_open(b);
  message bytea := reconcile_initiate(ours);
BEGIN
  WHILE message IS NOT NULL LOOP
    message := reconcile_respond(ours, reconcile_respond(theirs, message));
  END LOOP;
  methods := (reconcile_info(ours)).method || ' ' || (reconcile_info(theirs)).method;
  EXECUTE format($sql$
    WITH found AS (SELECT difference, key[1] FROM reconcile_differences($1)),
         joined AS (
           SELECT CASE WHEN b.v IS NULL THEN 'missing' WHEN a.v IS NULL THEN 'extra' ELSE 'changed' END, id
           FROM (SELECT id::text, v FROM %s) AS a FULL JOIN (SELECT id::text, v FROM %s) AS b USING (id)
           WHERE a.v IS DISTINCT FROM b.v)
    SELECT (SELECT count(*) FROM found), count(*)
    FROM ((TABLE found EXCEPT ALL TABLE joined) UNION ALL (TABLE joined EXCEPT ALL TABLE found)) AS wrong
  $sql$, a, b) INTO differences, mistakes USING ours;
  PERFORM reconcile_close(ours), reconcile_close(theirs);
END $$;

CREATE TABLE flat (id int PRIMARY KEY, v int);
CREATE TABLE parted (LIKE flat INCLUDING ALL) PARTITION BY HASH (id);
CREATE TABLE part0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE treeless (LIKE flat INCLUDING ALL);
INSERT INTO flat SELECT 2 * i, 0 FROM generate_series(1, 2000) AS i;
SELECT fingerprint_tree_create('flat'), fingerprint_tree_create('parted');
SELECT * FROM verify('flat', 'parted') UNION ALL SELECT * FROM verify('parted', 'flat');

-- Seeded writes that are pending, or not even committed.
INSERT INTO parted TABLE flat;
INSERT INTO treeless TABLE flat;
CREATE FUNCTION scramble_and_verify(round int)
  RETURNS TABLE (methods text, differences bigint, mistakes bigint) LANGUAGE plpgsql AS $$
DECLARE
  start int := random() * 4000;
BEGIN
  EXECUTE format('DELETE FROM %s WHERE id BETWEEN $1 AND $1 + $2',
                 (ARRAY['flat', 'parted'])[round % 2 + 1]) USING start, 2 ^ (round % 9);
  INSERT INTO flat SELECT random() * 4200, round ON CONFLICT (id) DO UPDATE SET v = round;
  INSERT INTO parted SELECT random() * 4200, round ON CONFLICT (id) DO UPDATE SET v = round;
  IF round % 5 = 0 THEN PERFORM fingerprint_tree_refresh('parted'); END IF;
  RETURN QUERY SELECT * FROM verify('flat', 'parted') UNION ALL
    SELECT * FROM verify('parted', 'treeless') UNION ALL SELECT * FROM verify('treeless', 'flat');
END $$;
SELECT setseed(0.5);
SELECT methods, count(*), max(differences) > 100 AS many, sum(mistakes) AS mistakes
FROM generate_series(1, 12) AS round, scramble_and_verify(round) GROUP BY 1 ORDER BY 1;

-- An open tree outlives an error, keeps its table from being emptied, and is closed by a rollback.
BEGIN;
SAVEPOINT outside;
SELECT reconcile_open('parted') AS handle \gset
SAVEPOINT inside;
TRUNCATE part1;
ROLLBACK TO inside;
SELECT length(reconcile_initiate(:handle)) > 0 AS usable;
ROLLBACK TO outside;
TRUNCATE part1;
SELECT method FROM reconcile_info(reconcile_open('flat'));
COMMIT;
SELECT mistakes FROM verify('flat', 'parted');

-- The peer's keys may be no values of our type.
CREATE TYPE few AS ENUM ('a', 'c');
CREATE TYPE more AS ENUM ('a', 'b', 'c');
CREATE TABLE of_few (id few PRIMARY KEY, v int);
CREATE TABLE of_more (id more PRIMARY KEY, v int);
INSERT INTO of_few VALUES ('a', 0), ('c', 0);
INSERT INTO of_more VALUES ('a', 0), ('b', 0), ('c', 1);
SELECT fingerprint_tree_create('of_few'), fingerprint_tree_create('of_more');
SELECT * FROM verify('of_few', 'of_more') UNION ALL SELECT * FROM verify('of_more', 'of_few');

-- When most rows differ, a scan is the faster way.
CREATE TABLE big (LIKE flat INCLUDING ALL);
CREATE TABLE other (LIKE flat INCLUDING ALL);
INSERT INTO big SELECT i, 0 FROM generate_series(1, 60000) AS i;
INSERT INTO other SELECT id, 1 FROM big;
SELECT fingerprint_tree_create('big');
SELECT * FROM verify('big', 'other');

SET client_min_messages = warning;
DROP SCHEMA reconcile_trees CASCADE;
