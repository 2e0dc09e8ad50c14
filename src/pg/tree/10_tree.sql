CREATE FUNCTION _hellpk_tree_refuse_refresh() RETURNS boolean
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
CREATE MATERIALIZED VIEW _hellpk_tree_store USING heap
  WITH (vacuum_truncate = off, vacuum_index_cleanup = on) AS
  SELECT NULL::oid AS tbl, NULL::bigint AS slot, NULL::bytea AS bytes
  WHERE _hellpk_tree_refuse_refresh() WITH NO DATA;
ALTER MATERIALIZED VIEW _hellpk_tree_store ALTER bytes SET STATISTICS 0;
CREATE INDEX _hellpk_tree_store_index ON _hellpk_tree_store (tbl, slot);

CREATE FUNCTION _hellpk_tree_log() RETURNS trigger
  AS 'MODULE_PATHNAME', 'hellpk_tree_log' LANGUAGE c;

CREATE FUNCTION fingerprint_tree_create(tbl regclass, aggregates jsonb = NULL) RETURNS text
  AS 'MODULE_PATHNAME', 'hellpk_tree_create' LANGUAGE c;
COMMENT ON FUNCTION fingerprint_tree_create(regclass, jsonb)
  IS 'keeps a tree of fingerprints, and of any named aggregates, over the primary key';

CREATE FUNCTION fingerprint_tree_refresh(tbl regclass, rebuild boolean = false) RETURNS text
  AS 'MODULE_PATHNAME', 'hellpk_tree_refresh' LANGUAGE c;
COMMENT ON FUNCTION fingerprint_tree_refresh(regclass, boolean)
  IS 'folds pending changes into the tree, or builds it if it is not ready';

CREATE FUNCTION fingerprint_tree_drop(tbl regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'hellpk_tree_drop' LANGUAGE c;
COMMENT ON FUNCTION fingerprint_tree_drop(regclass) IS 'removes the tree and its trigger';

-- Readers are parallel unsafe: a transaction's latest changes are in its own process's memory.
CREATE FUNCTION fingerprint_tree_check(tbl regclass) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_tree_check' LANGUAGE c STABLE STRICT COST 10000;
COMMENT ON FUNCTION fingerprint_tree_check(regclass)
  IS 'raises an error if the tree disagrees with the rows; false if it is not in use';

CREATE FUNCTION fingerprint_tree_aggregate(
  tbl regclass, name text, result_type anyelement, lower text[] = NULL, upper text[] = NULL
) RETURNS anyelement
  AS 'MODULE_PATHNAME', 'hellpk_tree_aggregate' LANGUAGE c STABLE COST 10000;
COMMENT ON FUNCTION fingerprint_tree_aggregate(regclass, text, anyelement, text[], text[])
  IS 'one of the tree''s aggregates over the rows with lower <= primary key < upper';

CREATE FUNCTION _hellpk_tree_inspect(
  tbl regclass, OUT state text, OUT reason text, OUT pending_changes bigint,
  OUT size_bytes bigint, OUT height integer, OUT refreshed_at timestamptz
) AS 'MODULE_PATHNAME', 'hellpk_tree_inspect' LANGUAGE c STABLE STRICT;

-- One table's trouble must not hide the others from the view.
CREATE FUNCTION _hellpk_tree_status(
  tbl regclass, OUT state text, OUT reason text, OUT pending_changes bigint,
  OUT size_bytes bigint, OUT height integer, OUT refreshed_at timestamptz
) LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  SELECT * INTO state, reason, pending_changes, size_bytes, height, refreshed_at
  FROM @extschema@._hellpk_tree_inspect(tbl);
EXCEPTION
  WHEN insufficient_privilege OR lock_not_available THEN
    reason := SQLERRM;
  WHEN OTHERS THEN
    state := 'failed';
    reason := SQLERRM;
END $$;

CREATE FUNCTION _hellpk_tree_arguments(bytea) RETURNS text[]
  AS 'MODULE_PATHNAME', 'hellpk_tree_arguments' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE VIEW fingerprint_trees AS
  SELECT tgrelid::regclass AS table_name, status.*,
         jsonb_object(_hellpk_tree_arguments(tgargs)) AS aggregates
  FROM pg_catalog.pg_trigger, _hellpk_tree_status(tgrelid) AS status
  WHERE tgfoid = '_hellpk_tree_log'::regproc AND tgparentid = 0;
COMMENT ON VIEW fingerprint_trees IS 'each fingerprint tree; readers use those whose state is ready';
GRANT SELECT ON fingerprint_trees TO PUBLIC;
