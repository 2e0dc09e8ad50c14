\i placement/10_tables.sql
\i placement/20_catalog.sql
GRANT SELECT ON @extschema@.hellpk_clustered TO PUBLIC;
\i placement/30_cluster.sql
