\pset format unaligned
\set SHOW_CONTEXT never
CREATE SCHEMA attach_tables;
SET search_path = attach_tables, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';

CREATE VIEW state AS
  SELECT oid::regclass AS tbl, reloptions,
         ARRAY(SELECT conname FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c' ORDER BY 1) AS checks,
         ARRAY(SELECT tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) AS triggers,
         (SELECT indexrelid::regclass FROM pg_index WHERE indrelid = c.oid AND indisclustered) AS clustered
  FROM pg_class c WHERE relnamespace = 'attach_tables'::regnamespace AND relkind IN ('r', 'p')
  ORDER BY relname;

CREATE TABLE entity  (id hellpk PRIMARY KEY, name text);
CREATE TABLE server  (id hellpk PRIMARY KEY, entity_id hellpk NOT NULL REFERENCES entity);
CREATE TABLE process (id hellpk PRIMARY KEY, server_id hellpk REFERENCES server, entity_id hellpk, started timestamptz);
SELECT hellpk_attach('entity', domain => 10), hellpk_attach('server', parent => 'entity_id', domain => 5),
       hellpk_attach('process', 'server_id', 'entity_id', 3, time_column => 'started', fillfactor => 80);
SELECT * FROM hellpk_tables ORDER BY tbl::text;
TABLE state;

INSERT INTO entity (name) VALUES ('a'), ('b');
INSERT INTO server (entity_id) SELECT id FROM entity, generate_series(1, 2);
INSERT INTO process SELECT NULL, id, entity_id, '2020-02-02 02:02:01' FROM server;
SELECT DISTINCT hellpk_domain(e.id), hellpk_domain(s.id), hellpk_domain(p.id), hellpk_time(p.id),
       left(p.id::text, 7) = left(e.id::text, 7) AS one_family
FROM entity e JOIN server s ON s.entity_id = e.id JOIN process p ON p.server_id = s.id;

-- A given key is kept; a row with no parent joins its family, or is a root.
INSERT INTO process (id) VALUES ('::1') RETURNING id;
INSERT INTO process (entity_id) VALUES ('abcd:ef00::') RETURNING left(id::text, 7);
INSERT INTO process DEFAULT VALUES RETURNING hellpk_time(id) > now() - interval '3 s' AS by_the_clock;

-- A row can neither move nor name the wrong family.
\set VERBOSITY terse
UPDATE process SET server_id = (SELECT min(id) FROM server) WHERE server_id IS NOT NULL;
INSERT INTO process (server_id, entity_id) SELECT min(id), max(entity_id) FROM server;
INSERT INTO process (started) VALUES ('2099-01-01');
\set VERBOSITY default

-- A time from before the first tick is unknown.
INSERT INTO process (started) VALUES ('1999-01-01'), ('2018-07-01 00:13:39.999999'), ('2018-07-01 00:13:40')
  RETURNING hellpk_time(id);

-- Renaming and dropping columns.
ALTER TABLE process RENAME id TO "the key";
ALTER TABLE process RENAME server_id TO "owner's ""id""";
ALTER TABLE process DROP started;
INSERT INTO process SELECT NULL, id, entity_id FROM server;
SELECT * FROM hellpk_tables WHERE tbl = 'process'::regclass;
SELECT hellpk_attach('process', 'owner''s "id"', 'entity_id', 0);

-- Attaching again changes only what is given.
ALTER TABLE process SET (fillfactor = 75), SET WITHOUT CLUSTER, ENABLE ALWAYS TRIGGER zz_hellpk;
SELECT hellpk_attach('process', placement => false);
SELECT * FROM state JOIN hellpk_tables USING (tbl) WHERE tbl = 'process'::regclass;
SELECT hellpk_attach('process');
SELECT reloptions, clustered FROM state WHERE tbl = 'process'::regclass;
SELECT hellpk_attach('process', fillfactor => 60);
SELECT domain, placement, tgenabled FROM hellpk_tables JOIN pg_trigger ON tgrelid = tbl
WHERE tbl = 'process'::regclass AND NOT tgisinternal;
SELECT hellpk_attach('process', 'entity_id', domain => 3, key => 'the key');

-- What inserts and key ranges need can be neither dropped nor renamed.
ALTER TABLE process DROP CONSTRAINT hellpk_parent;
\set VERBOSITY terse
ALTER TABLE process ADD extra integer, DROP CONSTRAINT IF EXISTS hellpk_family CASCADE;
ALTER TABLE process RENAME CONSTRAINT hellpk_parent TO other;
ALTER TABLE process DROP "the key";
ALTER TABLE server DROP entity_id;
\set VERBOSITY default
INSERT INTO process DEFAULT VALUES;
\set VERBOSITY terse
SET session_replication_role = replica;
ALTER TABLE process DROP CONSTRAINT hellpk_parent;
RESET session_replication_role;
\set VERBOSITY default
ALTER EVENT TRIGGER hellpk_guard DISABLE;
ALTER TABLE process DROP CONSTRAINT hellpk_parent;
ALTER EVENT TRIGGER hellpk_guard ENABLE ALWAYS;
INSERT INTO process DEFAULT VALUES;

-- Detaching leaves what the user set.
ALTER TABLE server SET (fillfactor = 70);
SELECT hellpk_detach('server'), hellpk_detach('entity');
TABLE state;
SELECT hellpk_detach('server');
DROP TABLE process, server, entity;

-- Parents and families that keep their own keys, and the other time types.
CREATE DOMAIN tenant_name AS varchar(20);
CREATE DOMAIN own_key AS hellpk;
DO $$
DECLARE type text; value text; fits boolean;
BEGIN
  FOREACH type IN ARRAY '{smallint,integer,bigint,uuid,text,varchar,tenant_name}'::text[] LOOP
    value := CASE type WHEN 'uuid' THEN md5('')::uuid::text ELSE '-42' END;
    EXECUTE format('CREATE TABLE child (id own_key PRIMARY KEY, tenant %s, day date);
                    CREATE TABLE grandchild (id hellpk PRIMARY KEY, child_id own_key, tenant %1$s, at timestamp)', type);
    PERFORM hellpk_attach('child', 'tenant', time_column => 'day'),
            hellpk_attach('grandchild', 'child_id', 'tenant', time_column => 'at');
    EXECUTE format('INSERT INTO child (tenant, day) VALUES (%L, ''2021-01-01'')', value);
    INSERT INTO grandchild SELECT NULL, id, tenant, '2022-01-01' FROM child;
    SELECT left(child_id::text, 17) = left(hellpk_new(hellpk_from_key(value))::text, 17)
           AND left(id::text, 7) = left(hellpk_from_key(value)::text, 7)
           AND hellpk_time(child_id) = '2020-12-31 23:59:58' AND hellpk_time(id) = '2021-12-31 23:59:58'
      INTO fits FROM grandchild;
    RAISE NOTICE '%: %', type, fits;
    DROP TABLE child, grandchild;
  END LOOP;
END $$;

-- The trigger sees what other triggers made of the row, and widening the parent keeps the keys valid.
CREATE TABLE note (id hellpk PRIMARY KEY, tenant integer);
CREATE FUNCTION set_tenant() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.tenant := 7; RETURN NEW; END $$;
CREATE TRIGGER set_tenant BEFORE INSERT ON note FOR EACH ROW EXECUTE FUNCTION set_tenant();
SELECT hellpk_attach('note', 'tenant');
INSERT INTO note DEFAULT VALUES;
ALTER TABLE note ALTER tenant TYPE bigint;
INSERT INTO note DEFAULT VALUES;
SELECT count(*), count(DISTINCT left(id::text, 17)) FROM note;
DROP TABLE note;

-- A change of kind attaches again, or is refused.
CREATE TABLE note (id hellpk PRIMARY KEY, tenant integer DEFAULT 7);
SELECT hellpk_attach('note', 'tenant');
INSERT INTO note DEFAULT VALUES;
\set VERBOSITY terse
ALTER TABLE note ALTER tenant TYPE numeric;
\set VERBOSITY default
ALTER TABLE note ALTER tenant TYPE text;
INSERT INTO note DEFAULT VALUES;
ALTER TABLE note ALTER tenant DROP DEFAULT, ALTER tenant TYPE bigint USING tenant::bigint, ALTER tenant SET DEFAULT 7;
SELECT validated FROM hellpk_tables;
INSERT INTO note DEFAULT VALUES;
SELECT count(*), count(DISTINCT left(id::text, 17)) FROM note;
DROP TABLE note;

-- Attaching says when it cannot keep rows together.
CREATE TABLE note (day date, id hellpk, tenant integer, PRIMARY KEY (day, id));
SELECT hellpk_attach('note', 'tenant');
DROP TABLE note;

-- Every refusal, after which nothing has changed.
CREATE TABLE t (id hellpk PRIMARY KEY, parent hellpk, tenant bigint, price numeric, "Mixed" hellpk,
                twice bigint GENERATED ALWAYS AS (tenant * 2) STORED, made hellpk DEFAULT hellpk_new());
INSERT INTO t (id, parent) VALUES ('::1', '::2');
CREATE TABLE keyless (id bigint PRIMARY KEY, parent hellpk);
SELECT hellpk_attach('t', 'parent');
SELECT hellpk_attach('t', 'mixed');
SELECT hellpk_attach('t', 'price');
SELECT hellpk_attach('t', 'twice');
SELECT hellpk_attach('t', 'id', key => 'id');
SELECT hellpk_attach('t', 'tenant', 'parent');
SELECT hellpk_attach('t', family => 'parent');
SELECT hellpk_attach('t', 'tenant', key => 'made');
SELECT hellpk_attach('keyless', 'parent');
\set VERBOSITY sqlstate
SELECT hellpk_attach('t', 'parent');
SELECT hellpk_attach('t', key => 'tenant');
SELECT hellpk_attach('t', time_column => 'tenant');
SELECT hellpk_attach('t', domain => 16);
SELECT hellpk_attach('t', fillfactor => 5);
SELECT hellpk_attach('state');
SELECT hellpk_attach(NULL);
SELECT hellpk_locality('t');
CREATE ROLE regress_stranger;
GRANT USAGE ON SCHEMA attach_tables TO regress_stranger;
SET ROLE regress_stranger;
SELECT hellpk_attach('t');
SELECT hellpk_detach('t');
SELECT _hellpk_set_trigger('t', NULL, '{1}');
SELECT _hellpk_set_loaders('t', true);
SELECT _hellpk_take_over_partitions('t', 1);
RESET ROLE;
TABLE state;
\set VERBOSITY default
DROP TABLE t, keyless;

-- An owner who is no superuser fills a new column of a live table.
CREATE TABLE live (n integer PRIMARY KEY, tenant integer, id hellpk);
ALTER TABLE live OWNER TO regress_stranger;
GRANT CREATE ON SCHEMA attach_tables TO regress_stranger;
SET ROLE regress_stranger;
INSERT INTO live VALUES (1, 1);
SELECT hellpk_attach('live', 'tenant', key => 'id', validate => false);
INSERT INTO live VALUES (2, 1);
SELECT hellpk_attach('live', placement => false), hellpk_attach('live', placement => true);
SELECT validated FROM hellpk_tables;
UPDATE live SET id = hellpk_new(hellpk_from_key(tenant)) WHERE id IS NULL;
CREATE UNIQUE INDEX ON live (id);
BEGIN;
SELECT hellpk_attach('live', 'tenant', key => 'id');
SELECT DISTINCT mode FROM pg_locks WHERE relation = 'live'::regclass AND mode !~ 'AccessShare';
COMMIT;
RESET ROLE;
SELECT validated, clustered FROM hellpk_tables JOIN state USING (tbl);
DROP TABLE live;

-- Partitions, whose columns may lie in another order, and one that comes later.
CREATE TABLE event (id hellpk, tenant integer, year integer, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE event_1 (year integer NOT NULL, gone text, tenant integer, id hellpk NOT NULL);
ALTER TABLE event_1 DROP gone;
ALTER TABLE event ATTACH PARTITION event_1 FOR VALUES IN (1);
SELECT hellpk_attach('event', 'tenant', domain => 2);
CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2);
INSERT INTO event (tenant, year) VALUES (9, 1), (9, 2);
SELECT tableoid::regclass, left(id::text, 17), hellpk_domain(id) FROM event ORDER BY year;
SELECT hellpk_attach('event_1', 'tenant');
SELECT hellpk_attach('event', 'tenant', domain => 2);
SELECT tbl, key, parent FROM hellpk_tables;
TABLE state;
SELECT hellpk_detach('event');
TABLE state;

-- A renamed trigger is still the table's one trigger.
SELECT hellpk_attach('event', 'tenant');
ALTER TRIGGER zz_hellpk ON event RENAME TO "Fires first";
SELECT tbl, placement FROM hellpk_tables;
SELECT hellpk_detach('event_1');
SELECT hellpk_attach('event', 'tenant', placement => false);
SELECT tgname FROM pg_trigger WHERE tgrelid = 'event'::regclass;
SELECT hellpk_detach('event');
SELECT tgname FROM pg_trigger WHERE tgrelid = 'event'::regclass;

-- A partition that was attached by itself keeps its domain.
SELECT hellpk_attach('event_1', 'tenant', domain => 3);
ALTER TRIGGER zz_hellpk ON event_1 RENAME TO own;
SELECT hellpk_attach('event', 'tenant', domain => 4);
SELECT hellpk_attach('event', 'tenant', domain => 3);
SELECT tgname FROM pg_trigger WHERE tgrelid = 'event_1'::regclass;

-- Rows are routed before the trigger, so a table partitioned by its key needs the key given.
CREATE TABLE by_key (id hellpk PRIMARY KEY, tenant integer) PARTITION BY HASH (id);
CREATE TABLE by_key_0 PARTITION OF by_key FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE by_key_1 PARTITION OF by_key FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT hellpk_attach('by_key', 'tenant');
INSERT INTO by_key (tenant) VALUES (1);
INSERT INTO by_key SELECT hellpk_new(hellpk_from_key(1)), 1 FROM generate_series(1, 100);
SELECT count(*), count(DISTINCT tableoid) FROM by_key;

SET client_min_messages = warning;
DROP SCHEMA attach_tables CASCADE;
DROP ROLE regress_stranger;
