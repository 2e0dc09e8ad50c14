CREATE FUNCTION @extschema@._hellpk_tree_log() RETURNS trigger
  AS 'MODULE_PATHNAME', 'hellpk_tree_log_needs_a_new_session' LANGUAGE c;

CREATE FUNCTION @extschema@.fingerprint_tree_create(tbl regclass, aggregates jsonb = NULL) RETURNS text
  AS 'MODULE_PATHNAME', 'hellpk_tree_create' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.fingerprint_tree_create(regclass, jsonb)
  IS 'keeps a tree of fingerprints, and of any named aggregates, over the primary key';

CREATE FUNCTION @extschema@.fingerprint_tree_refresh(tbl regclass, rebuild boolean = false) RETURNS text
  AS 'MODULE_PATHNAME', 'hellpk_tree_refresh' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.fingerprint_tree_refresh(regclass, boolean)
  IS 'merges pending changes into the tree, or builds it if it is not ready';

CREATE FUNCTION @extschema@.fingerprint_tree_drop(tbl regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'hellpk_tree_drop' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.fingerprint_tree_drop(regclass) IS 'removes the tree and its trigger';

-- Readers are parallel unsafe: a transaction's latest changes are in its own process's memory.
CREATE FUNCTION @extschema@.fingerprint_tree_check(tbl regclass) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_tree_check' LANGUAGE c STABLE STRICT COST 10000;
COMMENT ON FUNCTION @extschema@.fingerprint_tree_check(regclass)
  IS 'raises an error if the tree disagrees with the rows; false if it is not in use';

CREATE FUNCTION @extschema@.fingerprint_tree_aggregate(
  tbl regclass, name text, result_type anyelement, lower text[] = NULL, upper text[] = NULL
) RETURNS anyelement
  AS 'MODULE_PATHNAME', 'hellpk_tree_aggregate' LANGUAGE c STABLE COST 10000;
COMMENT ON FUNCTION @extschema@.fingerprint_tree_aggregate(regclass, text, anyelement, text[], text[])
  IS 'one of the tree''s aggregates over the rows with lower <= primary key < upper';

CREATE FUNCTION @extschema@._hellpk_tree_inspect(
  tbl regclass, OUT state text, OUT reason text, OUT pending_changes bigint,
  OUT size_bytes bigint, OUT height integer, OUT refreshed_at timestamptz
) AS 'MODULE_PATHNAME', 'hellpk_tree_inspect' LANGUAGE c STABLE STRICT;

-- One table's trouble must not hide the others from the view. And a monitor must not deadlock with
-- a migration, so this waits only briefly for a table's locks, and rolls back to give them up.
CREATE FUNCTION @extschema@._hellpk_tree_status(
  tbl regclass, OUT state text, OUT reason text, OUT pending_changes bigint,
  OUT size_bytes bigint, OUT height integer, OUT refreshed_at timestamptz
) LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
BEGIN
  SELECT * INTO state, reason, pending_changes, size_bytes, height, refreshed_at
  FROM @extschema@._hellpk_tree_inspect(tbl);
  RAISE SQLSTATE 'HK000';
EXCEPTION
  WHEN SQLSTATE 'HK000' THEN
  WHEN insufficient_privilege OR lock_not_available THEN
    reason := SQLERRM;
  WHEN OTHERS THEN
    state := 'failed';
    reason := SQLERRM;
END $$;

CREATE FUNCTION @extschema@._hellpk_tree_arguments(bytea) RETURNS text[]
  AS 'MODULE_PATHNAME', 'hellpk_tree_arguments' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE VIEW @extschema@.fingerprint_trees AS
  SELECT tgrelid::regclass AS table_name, status.*,
         jsonb_object(@extschema@._hellpk_tree_arguments(tgargs)) AS aggregates
  FROM pg_catalog.pg_trigger, @extschema@._hellpk_tree_status(tgrelid::regclass) AS status
  WHERE tgfoid = '@extschema@._hellpk_tree_log()'::regprocedure AND tgparentid = 0;
COMMENT ON VIEW @extschema@.fingerprint_trees IS 'each fingerprint tree; readers use those whose state is ready';
GRANT SELECT ON @extschema@.fingerprint_trees TO PUBLIC;
