-- What the trigger owes to domains and to partitions, and what attach owes to rows that it finds.
\pset format unaligned
\set SHOW_CONTEXT never
CREATE SCHEMA attach_new_rows;
SET search_path = attach_new_rows, public;

-- A key that the trigger makes obeys the column's domain, and the domains beneath that.
CREATE DOMAIN five AS hellpk CHECK (hellpk_domain(VALUE) = 5);
CREATE DOMAIN also_five AS five;
CREATE TABLE fits (id also_five PRIMARY KEY, tenant integer);
CREATE TABLE breaks (id also_five PRIMARY KEY, tenant integer);
SELECT FROM hellpk_attach('fits', 'tenant', domain => 5) a, hellpk_attach('breaks', 'tenant', domain => 4) b;
INSERT INTO fits (tenant) VALUES (1), (2) RETURNING hellpk_domain(id);
INSERT INTO breaks (tenant) VALUES (1);
COPY breaks (tenant) FROM stdin;
1
\.
SELECT count(*) FROM breaks;

-- A later partition is filled like the others, unless it has a fillfactor of its own.
CREATE TABLE event (id hellpk, tenant integer, day integer, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
CREATE TABLE early PARTITION OF event FOR VALUES IN (1);
SELECT FROM hellpk_attach('event', 'tenant', fillfactor => 50);
CREATE TABLE late PARTITION OF event FOR VALUES IN (2);
CREATE TABLE tuned PARTITION OF event FOR VALUES IN (3) WITH (autovacuum_enabled = off);
CREATE TABLE packed PARTITION OF event FOR VALUES IN (4) WITH (fillfactor = 100);
INSERT INTO event (tenant, day) SELECT 1, day FROM generate_series(1, 4) day, generate_series(1, 1000);
SELECT part, pg_relation_size(part) / 8192 AS pages, ideal_pages_per_parent
FROM unnest('{early,late,tuned,packed}'::regclass[]) part, hellpk_locality(part);

-- A row in the wrong partition gets the same error with a key and without.
\set VERBOSITY terse
INSERT INTO late VALUES (hellpk_new(hellpk_from_key(1)), 1, 1);
\set VERBOSITY default
INSERT INTO late VALUES (NULL, 1, 2), (NULL, 1, 1);
CREATE TABLE other PARTITION OF event DEFAULT PARTITION BY HASH (day);
CREATE TABLE other_0 PARTITION OF other FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO other_0 VALUES (NULL, 1, 9) RETURNING day;
INSERT INTO other_0 VALUES (NULL, 1, 1);
INSERT INTO other VALUES (NULL, 1, 1);

-- Keys that were made some other way would freeze their rows, with or without validation.
CREATE TABLE old (id uuid PRIMARY KEY, tenant integer, note text);
INSERT INTO old VALUES (md5('')::uuid, 1);
ALTER TABLE old ALTER id TYPE hellpk;
SELECT hellpk_attach('old', 'tenant');
SELECT hellpk_attach('old', 'tenant', validate => false);
UPDATE old SET note = 'still writable' RETURNING note;
-- Both ways that the hint names work.
ALTER TABLE old ADD new_id hellpk;
SELECT FROM hellpk_attach('old', 'tenant', key => 'new_id', validate => false);
SELECT FROM hellpk_detach('old');
UPDATE old SET id = hellpk_new(hellpk_from_key(tenant));
SELECT FROM hellpk_attach('old', 'tenant', validate => false);
UPDATE old SET note = 'attached' RETURNING note;

SET client_min_messages = warning;
DROP SCHEMA attach_new_rows CASCADE;
