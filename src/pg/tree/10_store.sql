CREATE FUNCTION @extschema@._hellpk_tree_refuse_refresh() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RAISE feature_not_supported USING MESSAGE = 'the store of fingerprint trees cannot be refreshed',
    HINT = 'Use fingerprint_tree_refresh(), or add WITH NO DATA to empty every tree.';
END $$;

-- A materialized view, because it is WAL-logged and vacuumed like a table, but is never published
-- to subscribers, takes no writes from SQL, and is left out of dumps. Truncation is off because
-- its lock would cancel readers on a standby.
--
-- It holds keys of everyone's tables. It has no statistics on them, and never counts as populated,
-- so that neither GRANT ... ON ALL TABLES nor pg_read_all_data lets SQL read them.
CREATE MATERIALIZED VIEW @extschema@._hellpk_tree_store USING heap
  WITH (vacuum_truncate = off, vacuum_index_cleanup = on) AS
  SELECT NULL::oid AS tbl, NULL::bigint AS slot, NULL::bytea AS bytes
  WHERE @extschema@._hellpk_tree_refuse_refresh() WITH NO DATA;
ALTER MATERIALIZED VIEW @extschema@._hellpk_tree_store ALTER bytes SET STATISTICS 0;
CREATE INDEX _hellpk_tree_store_index ON @extschema@._hellpk_tree_store (tbl, slot);
