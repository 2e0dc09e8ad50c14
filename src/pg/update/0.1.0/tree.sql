\i tree/20_tree.sql
-- Each tree gets a store of its own, and a background worker builds it. A build here would run its
-- owner's aggregates, and whatever they created would become a member of the extension.
CREATE FUNCTION @extschema@._hellpk_tree_carry_over(tbl regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'hellpk_tree_carry_over' LANGUAGE c STRICT;
SELECT @extschema@._hellpk_tree_carry_over(tbl) FROM (
  SELECT DISTINCT tgrelid::regclass AS tbl FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
  JOIN pg_proc ON pg_proc.oid = tgfoid AND prosrc = 'hellpk_tree_log_needs_a_new_session'
  JOIN pg_language ON pg_language.oid = prolang AND lanname = 'c'
  WHERE tgparentid = 0 AND relkind IN ('r', 'p') AND relpersistence = 'p' ORDER BY 1
) AS trees;
DROP MATERIALIZED VIEW @extschema@._hellpk_tree_store;
DROP FUNCTION @extschema@._hellpk_tree_carry_over(regclass), @extschema@._hellpk_tree_refuse_refresh();
