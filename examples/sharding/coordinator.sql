-- Run on the coordinator, which holds no rows. Then run add_shard.sql there, once for each shard.
CREATE EXTENSION hellpk;
CREATE EXTENSION postgres_fdw;

-- A root is routed by its own key, so that key is made here. The shards make the others.
CREATE TABLE entity (id hellpk DEFAULT hellpk_new(domain => 10), name text)
  PARTITION BY HASH (id);
CREATE TABLE server (id hellpk, entity_id hellpk, name text)
  PARTITION BY HASH (entity_id);
CREATE TABLE process (id hellpk, server_id hellpk, entity_id hellpk, command text)
  PARTITION BY HASH (entity_id);

CREATE TABLE shard_fingerprints (tbl text, fingerprint hellpk_fingerprint);

SELECT format('ALTER DATABASE %I SET %s = on', current_database(), setting)
FROM unnest('{enable_partitionwise_join,enable_partitionwise_aggregate}'::text[]) AS setting \gexec
