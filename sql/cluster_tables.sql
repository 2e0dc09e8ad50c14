\pset format unaligned
\set SHOW_CONTEXT never
CREATE SCHEMA cluster_tables;
SET search_path = cluster_tables, public;
CREATE VIEW traces AS
  SELECT relname, reloptions,
         (SELECT indexrelid::regclass FROM pg_index WHERE indrelid = c.oid AND indisclustered) AS mark,
         (SELECT string_agg(tgname, ' ') FROM pg_trigger WHERE tgrelid = c.oid) AS triggers
  FROM pg_class c WHERE relnamespace = 'cluster_tables'::regnamespace AND relkind IN ('r', 'p') ORDER BY 1;

CREATE TABLE task (id bigint PRIMARY KEY, tenant integer, "Project" integer, note text,
                   twice integer GENERATED ALWAYS AS (2 * tenant) STORED);
CREATE INDEX ON task USING hash (tenant);
CREATE INDEX ON task (tenant, "Project") WHERE id > 0;
CREATE INDEX ON task ("Project", tenant);
CREATE INDEX ON task (twice);
CREATE TABLE keyed (id hellpk PRIMARY KEY, tenant integer);
CREATE INDEX ON keyed (tenant);
SELECT hellpk_attach('keyed', 'tenant');

-- Each refusal changes nothing.
SELECT hellpk_cluster('task', '{tenant, Project}');
SELECT hellpk_cluster('task', '{tenant, project}');
SELECT hellpk_cluster('task', '{ctid}');
SELECT hellpk_cluster('task', '{twice}');
SELECT hellpk_cluster('task', '{Project, Project}');
SELECT hellpk_cluster('task', '{}');
SELECT hellpk_cluster('task', '{Project, NULL}');
SELECT hellpk_cluster('task', NULL);
SELECT hellpk_cluster('task', '{Project}', fillfactor => 5);
SELECT hellpk_cluster(NULL, '{tenant}');
SELECT hellpk_cluster('traces', '{relname}');
SELECT hellpk_cluster('keyed', '{tenant}');
SELECT hellpk_uncluster('task');
SELECT hellpk_uncluster('keyed');
SELECT * FROM hellpk_locality('task');
TABLE traces;

SELECT hellpk_detach('keyed'), hellpk_cluster('keyed', '{tenant}');
SELECT hellpk_attach('keyed', 'tenant');
SELECT hellpk_detach('keyed');
DROP TABLE keyed;

-- Of several indexes, the narrowest.
CREATE INDEX wide ON task (tenant, "Project", id);
CREATE INDEX narrow ON task (tenant, "Project");
SELECT hellpk_cluster('task', ARRAY['tenant', 'Project']);
TABLE hellpk_clustered;
TABLE traces;

-- Whatever stops placement, inserts go on and the view says why.
CREATE SEQUENCE ids;
PREPARE state AS
  WITH added AS (INSERT INTO task (id) VALUES (nextval('ids'))) SELECT columns, index, state FROM hellpk_clustered;
DROP INDEX narrow;
EXECUTE state;
DROP INDEX wide;
EXECUTE state;
CREATE INDEX again ON task (tenant, "Project");
ALTER TABLE task DISABLE TRIGGER zz_hellpk_cluster;
EXECUTE state;
SELECT hellpk_cluster('task', '{tenant, Project}');
EXECUTE state;

-- A migration meets no obstacle.
ALTER TABLE task RENAME "Project" TO project;
ALTER TRIGGER zz_hellpk_cluster ON task RENAME TO beside;
ALTER TABLE task ALTER project TYPE text;
EXECUTE state;
ALTER TABLE task CLUSTER ON task_pkey;
EXECUTE state;
ALTER TABLE task DROP project;
EXECUTE state;
SELECT * FROM hellpk_locality('task');

CREATE INDEX by_tenant ON task (tenant);
SELECT hellpk_cluster('task', '{tenant}', fillfactor => 70);
SELECT hellpk_cluster('task', '{id}', fillfactor => 70);
SELECT hellpk_uncluster('task');
TABLE traces;

-- Partitions.
CREATE TABLE event (day integer, tenant integer) PARTITION BY LIST (day);
SELECT hellpk_cluster('event', '{tenant}');
CREATE TABLE event_1 (tenant integer, day integer);
ALTER TABLE event ATTACH PARTITION event_1 FOR VALUES IN (1);
SELECT hellpk_cluster('event', '{tenant}');
CREATE INDEX ON event_1 (tenant);
SELECT hellpk_cluster('event_1', '{tenant}');
SELECT hellpk_cluster('event', '{tenant}');
SELECT hellpk_cluster('event_1', '{tenant}');
SELECT hellpk_uncluster('event_1');
CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2);
TABLE hellpk_clustered;
CREATE INDEX ON event (tenant);
-- No partition is left that has the CLUSTER mark, and the column has another name.
DROP TABLE event_1;
ALTER TABLE event RENAME tenant TO customer;
TABLE hellpk_clustered;

-- Only the owner clusters. A monitor reads state and locality, but no row.
CREATE ROLE regress_monitor;
INSERT INTO event VALUES (2, 1), (2, 1), (2, NULL);
ALTER TABLE event ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT 'event'::regclass::oid AS event \gset
SET ROLE regress_monitor;
SELECT hellpk_cluster(:event, '{customer}');
SELECT hellpk_uncluster(:event);
SELECT * FROM hellpk_locality(:event);
RESET ROLE;
GRANT pg_monitor TO regress_monitor;
SET ROLE regress_monitor;
SELECT tbl, state, l.* FROM hellpk_clustered, hellpk_locality(tbl) l;
TABLE cluster_tables.event;
RESET ROLE;

-- A partition that was clustered in its own way follows its table. Unlike ones are read whole.
CREATE TABLE event_3 (day integer, customer integer);
CREATE INDEX ON event_3 (day);
SELECT hellpk_cluster('event_3', '{day}');
ALTER TRIGGER zz_hellpk_cluster ON event_3 RENAME TO zzz;
ALTER TABLE event ATTACH PARTITION event_3 FOR VALUES IN (3);
SELECT columns FROM _hellpk_clustering('event_3');
DROP TABLE event_3;
CREATE TABLE mixed (id hellpk, tenant integer, name text) PARTITION BY LIST (tenant);
CREATE INDEX ON mixed (id);
CREATE INDEX ON mixed (name);
SELECT hellpk_attach('mixed', 'tenant', key => 'id', fillfactor => 10, validate => false);
CREATE TABLE mixed_1 PARTITION OF mixed FOR VALUES IN (1);
CREATE TABLE mixed_2 (LIKE mixed INCLUDING ALL);
SELECT hellpk_cluster('mixed_2', '{name}');
ALTER TABLE mixed ATTACH PARTITION mixed_2 FOR VALUES IN (2);
ALTER TABLE mixed VALIDATE CONSTRAINT hellpk_parent;
INSERT INTO mixed (tenant, name) SELECT 1, repeat('x', 700) FROM generate_series(1, 4100);
INSERT INTO mixed (tenant, name) VALUES (2, 'two');
SELECT rows, parents FROM hellpk_locality('mixed');
DROP TABLE mixed;

SELECT hellpk_uncluster('event');
TABLE traces;

SET client_min_messages = warning;
DROP SCHEMA cluster_tables CASCADE;
DROP ROLE regress_monitor;
