-- Trees that the update must treat each in its own way. Runs under the earlier build.
CREATE EXTENSION hellpk;
CREATE ROLE author;
CREATE FUNCTION triple(integer) RETURNS integer IMMUTABLE RETURN 3 * $1;
ALTER FUNCTION triple OWNER TO author;
CREATE TABLE small (id integer PRIMARY KEY, n integer);
CREATE TABLE large (id integer PRIMARY KEY, padding text) WITH (fillfactor = 10);
CREATE TABLE disabled (id integer PRIMARY KEY);
CREATE TABLE failing (id integer PRIMARY KEY);
INSERT INTO small SELECT i, i FROM generate_series(1, 1000) AS i;
INSERT INTO large SELECT i, repeat('x', 500) FROM generate_series(1, 2500) AS i;
SELECT fingerprint_tree_create('small', '{"x": "sum(triple(n))"}'), fingerprint_tree_create('large', '{"x": "max(id)"}'),
       fingerprint_tree_create('disabled'), fingerprint_tree_create('failing', '{"x": "sum(1 / id)"}');
SELECT fingerprint_tree_refresh('large');
ALTER TABLE disabled DISABLE TRIGGER hellpk_tree;
INSERT INTO failing VALUES (0);
CREATE FUNCTION make_table() RETURNS integer LANGUAGE sql AS 'CREATE TABLE IF NOT EXISTS public.by_aggregate (); SELECT 1';
CREATE FUNCTION making(integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.make_table(); END';
CREATE TABLE making (id integer PRIMARY KEY);
SELECT fingerprint_tree_create('making', '{"x": "sum(making(id))"}');
SET hellpk.tree_refresh_interval = 0;
INSERT INTO making VALUES (1);
