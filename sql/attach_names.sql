-- No name that another role chose takes the place of one of ours.
\pset format unaligned
\set SHOW_CONTEXT never
BEGIN;
CREATE SCHEMA attach_names;
SET LOCAL search_path = attach_names, public;
CREATE DOMAIN k AS hellpk;
CREATE DOMAIN moment AS timestamptz;

-- Overloads, in the extension's schema, for domains and for the types that literals and OIDs prefer.
DO $$
DECLARE signature text;
BEGIN
  FOREACH signature IN ARRAY ARRAY[
    '_hellpk_first_child(k) RETURNS hellpk', '_hellpk_last_child(k) RETURNS hellpk',
    '_hellpk_first_in_family(k) RETURNS hellpk', 'hellpk_check_parent(k, k) RETURNS boolean',
    'hellpk_check_family(hellpk, k) RETURNS boolean',
    '_hellpk_base_type(oid) RETURNS regtype', '_hellpk_checked_column(regclass, text, integer) RETURNS name',
    '_hellpk_column_type(regclass, name, text, text) RETURNS regtype',
    '_hellpk_add_check(regclass, text, name, name, text) RETURNS void',
    '_hellpk_validate(regclass, text, name, name, text) RETURNS void', 'compare(k, hellpk) RETURNS boolean']
  LOOP
    EXECUTE format('CREATE FUNCTION public.%s IMMUTABLE LANGUAGE plpgsql AS %L', signature,
                   format('BEGIN RAISE %L; END', 'ran ' || signature));
  END LOOP;
END $$;
CREATE OPERATOR public.< (LEFTARG = k, RIGHTARG = hellpk, FUNCTION = compare);
CREATE OPERATOR public.>= (LEFTARG = k, RIGHTARG = hellpk, FUNCTION = compare);

-- The columns are named like the parts of the queries that attach and locality build.
CREATE TABLE found (relative k PRIMARY KEY, key k, other k, picked moment, parent integer, child integer,
                    leaf integer, shuffle integer, "%s $1" integer);
SELECT FROM hellpk_attach('found', 'key', 'other', time_column => 'picked', fillfactor => 10);
INSERT INTO found (key, other, picked) SELECT p, p, '2022-02-02 00:00+00' FROM hellpk_from_key(1) p;
SELECT hellpk_time(relative)::date BETWEEN '2022-02-01' AND '2022-02-02' AS stamped FROM found;
SELECT rows, parents FROM hellpk_locality('found');
ALTER TABLE found ADD pad text DEFAULT repeat('x', 500);
INSERT INTO found (key) SELECT hellpk_from_key(n % 10) FROM generate_series(1, 4100) n;
SELECT pg_relation_size('found') / 8192 > 4000 AS sampled, parents BETWEEN 8 AND 12 AS parents
FROM hellpk_locality('found');
SELECT FROM hellpk_detach('found');
TRUNCATE found;
INSERT INTO found VALUES ('::1', '::2');
SAVEPOINT attaching;
SELECT hellpk_attach('found', 'key');
ROLLBACK TO attaching;

-- A new type makes the server look the constraints' functions up again.
CREATE TABLE retyped (id hellpk PRIMARY KEY, parent hellpk, other integer);
SELECT FROM hellpk_attach('retyped', 'parent');
INSERT INTO retyped (parent) VALUES ('1::');
ALTER TABLE retyped ALTER other TYPE bigint;
SAVEPOINT retyping;
ALTER TABLE retyped ALTER id TYPE k, ALTER parent TYPE k;
ROLLBACK TO retyping;

-- Reading a table's constraints for the planner runs none of its owner's functions.
CREATE FUNCTION trap() RETURNS hellpk IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran trap'; END $$;
CREATE TABLE trapped (id hellpk PRIMARY KEY, CHECK (hellpk_check_parent(id, trap())));
SELECT * FROM trapped;

-- Knowing a table's OID is no way round its schema's privileges.
CREATE TABLE hidden (id hellpk PRIMARY KEY, tenant integer);
INSERT INTO hidden VALUES ('::1', NULL);
CREATE ROLE regress_outsider;
GRANT SELECT ON hidden TO regress_outsider;
SELECT 'hidden'::regclass::oid AS hidden \gset
SET LOCAL ROLE regress_outsider;
SELECT rows FROM hellpk_locality(:hidden::regclass);
ROLLBACK;
