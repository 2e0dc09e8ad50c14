SET LOCAL search_path = @extschema@, pg_temp;

-- For hellpk diff --jobs: reconcile_open() with the promise that row_filter selects just the keys from
-- lower up to upper, which lets a tree answer for them.
CREATE FUNCTION _hellpk_reconcile_open_range(
  tbl regclass, key name[], columns name[], row_filter text, sha256 boolean, scan boolean,
  branching integer, threshold integer, frame_limit integer, lower text[], upper text[]
) RETURNS integer
  AS 'MODULE_PATHNAME', 'hellpk_reconcile_open' LANGUAGE c;
