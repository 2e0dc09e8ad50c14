-- Run on each shard. Keys are made and checked here, and foreign keys hold here, because a family
-- never spans two shards.
CREATE EXTENSION hellpk;

CREATE TABLE entity (id hellpk PRIMARY KEY, name text NOT NULL);
CREATE TABLE server (
  id hellpk PRIMARY KEY,
  entity_id hellpk NOT NULL REFERENCES entity ON DELETE CASCADE,
  name text NOT NULL
);
CREATE TABLE process (
  id hellpk PRIMARY KEY,
  server_id hellpk NOT NULL REFERENCES server ON DELETE CASCADE,
  entity_id hellpk NOT NULL REFERENCES entity ON DELETE CASCADE,
  command text NOT NULL
);
SELECT hellpk_attach('server', parent => 'entity_id', domain => 5),
       hellpk_attach('process', parent => 'server_id', family => 'entity_id', domain => 3);

-- The coordinator reads this view, so that a fingerprint travels instead of the rows.
CREATE VIEW fingerprints AS
  SELECT 'entity' AS tbl, table_fingerprint('entity') AS fingerprint
  UNION ALL SELECT 'server', table_fingerprint('server')
  UNION ALL SELECT 'process', table_fingerprint('process');
