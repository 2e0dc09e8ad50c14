\i tree/20_tree.sql
-- Each tree gets a store of its own. Small ones are built here, and the rest by a background worker.
CREATE FUNCTION @extschema@._hellpk_tree_carry_over(tbl regclass) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_tree_carry_over' LANGUAGE c STRICT;
DO $$
DECLARE
  small regclass[] := '{}';
  tbl regclass;
BEGIN
  FOR tbl IN
    SELECT DISTINCT tgrelid FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
    JOIN pg_proc ON pg_proc.oid = tgfoid AND prosrc = 'hellpk_tree_log_needs_a_new_session'
    JOIN pg_language ON pg_language.oid = prolang AND lanname = 'c'
    WHERE tgparentid = 0 AND relkind IN ('r', 'p') AND relpersistence = 'p' ORDER BY 1
  LOOP
    IF @extschema@._hellpk_tree_carry_over(tbl) THEN small := small || tbl; END IF;
  END LOOP;
  DROP MATERIALIZED VIEW @extschema@._hellpk_tree_store;
  FOREACH tbl IN ARRAY small LOOP
    BEGIN
      PERFORM @extschema@.fingerprint_tree_refresh(tbl, false);
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'could not build the fingerprint tree of table %: %', tbl, SQLERRM;
    END;
  END LOOP;
END $$;
DROP FUNCTION @extschema@._hellpk_tree_carry_over(regclass), @extschema@._hellpk_tree_refuse_refresh();
