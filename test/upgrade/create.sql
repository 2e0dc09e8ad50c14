-- Stores one of everything that hellpk can store, for check.sql to find after an upgrade.
CREATE EXTENSION hellpk;

CREATE TABLE entity (id hellpk PRIMARY KEY DEFAULT hellpk_new(domain => 10));
CREATE TABLE server (id hellpk PRIMARY KEY, entity_id hellpk NOT NULL REFERENCES entity);
CREATE TABLE process (
  id hellpk PRIMARY KEY, server_id hellpk NOT NULL REFERENCES server, entity_id hellpk NOT NULL,
  n bigint NOT NULL UNIQUE, name text NOT NULL UNIQUE
);
CREATE TABLE event (id hellpk, tenant text NOT NULL, PRIMARY KEY (id, tenant)) PARTITION BY HASH (tenant);
CREATE TABLE event_0 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE event_1 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE hashed (id hellpk) PARTITION BY HASH (id);
CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX ON hashed USING hash (id);
SELECT hellpk_attach('server', parent => 'entity_id', domain => 5),
       hellpk_attach('process', parent => 'server_id', family => 'entity_id', domain => 3),
       hellpk_attach('event', parent => 'tenant');

CREATE TABLE memo (id uuid PRIMARY KEY, tenant integer NOT NULL, due date);
SELECT hellpk_attach('memo', parent => 'tenant', time_column => 'due');
INSERT INTO memo (tenant) SELECT n % 100 FROM generate_series(1, 5000) AS n;

-- Made on the empty table, so that they grow.
CREATE INDEX grown_bloom ON process USING prefilter (id) WITH (filter = bloom);
CREATE INDEX grown_cuckoo ON process USING prefilter (n) WITH (filter = cuckoo);

CREATE FUNCTION add_processes(first integer, last integer) RETURNS void LANGUAGE sql AS $$
  INSERT INTO process (server_id, entity_id, n, name)
  SELECT id, entity_id, n, 'é' || n
  FROM generate_series(first, last) AS n
  JOIN (SELECT *, row_number() OVER (ORDER BY id) - 1 AS place FROM server) AS s ON place = n % 100;
$$;
INSERT INTO entity SELECT FROM generate_series(1, 20);
INSERT INTO server (entity_id) SELECT id FROM entity, generate_series(1, 5);
SELECT add_processes(1, 30000);
INSERT INTO event (tenant) SELECT 'tenant ' || n % 50 FROM generate_series(1, 5000) AS n;
INSERT INTO hashed SELECT id FROM server;

CREATE INDEX built_cuckoo ON process USING prefilter (name) WITH (filter = cuckoo);
CREATE INDEX half_loaded ON event_0 USING prefilter (id) WITH (deferred = on);
SELECT prefilter_load('half_loaded', 2);

SELECT fingerprint_tree_create('process', '{"total": "sum(n)"}'), fingerprint_tree_create('event');
SELECT fingerprint_tree_refresh('process'), fingerprint_tree_refresh('event');
-- Changes that the tree has logged but not folded in.
UPDATE process SET n = -n WHERE n % 1000 = 0;
DELETE FROM process WHERE n % 1000 = 1;
ANALYZE;

CREATE TABLE remembered AS
  SELECT (SELECT range_fingerprint(process) FROM process) AS process,
         (SELECT range_fingerprint(event)::text FROM event) AS event,
         (SELECT md5(string_agg(id::text || hellpk_decode(id)::text, '' ORDER BY id)) FROM process) AS keys;

CREATE TABLE task (gone integer, tenant integer, n integer, PRIMARY KEY (tenant, n));
SELECT hellpk_cluster('task', '{tenant}');
ALTER TABLE task DROP gone;
ALTER TABLE task RENAME tenant TO customer;
INSERT INTO task SELECT n % 10, n FROM generate_series(1, 5000) AS n;

CREATE TABLE receipt (shop integer, number text, year integer) PARTITION BY LIST (year);
CREATE TABLE receipt_2026 PARTITION OF receipt FOR VALUES IN (2026);
CREATE TABLE receipt_2027 PARTITION OF receipt FOR VALUES IN (2027);
INSERT INTO receipt SELECT n % 10, n, 2026 + n % 2 FROM generate_series(1, 5000) AS n;
CREATE INDEX ON receipt (shop, number);
CREATE INDEX receipt_key ON receipt USING prefilter (shop, number);
SELECT prefilter_add_unique('receipt_key');
