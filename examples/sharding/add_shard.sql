-- Run on the coordinator with the psql variables shard (from 0), shards, host, port and dbname.
\set name shard :shard

-- Without "extensions", conditions on keys would be tested here, after fetching every row.
CREATE SERVER :name FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
  host :'host', port :'port', dbname :'dbname', extensions 'hellpk',
  use_remote_estimate 'true', async_capable 'true', batch_size '1000');
CREATE USER MAPPING FOR CURRENT_USER SERVER :name;

CREATE SCHEMA :name;
SELECT format('CREATE FOREIGN TABLE %1$I.%2$I PARTITION OF %2$I
               FOR VALUES WITH (MODULUS %3$s, REMAINDER %4$s) SERVER %1$I OPTIONS (schema_name ''public'')',
              :'name', tbl, :shards, :shard)
FROM unnest('{entity,server,process}'::text[]) AS tbl \gexec
CREATE FOREIGN TABLE :name.fingerprints () INHERITS (shard_fingerprints)
  SERVER :name OPTIONS (schema_name 'public');
