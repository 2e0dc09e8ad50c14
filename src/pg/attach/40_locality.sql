CREATE FUNCTION @extschema@.hellpk_locality(tbl regclass, OUT rows bigint, OUT parents bigint,
    OUT pages_per_parent numeric, OUT ideal_pages_per_parent numeric, OUT needs_repack boolean)
  AS 'MODULE_PATHNAME', 'hellpk_locality' LANGUAGE c STRICT;
COMMENT ON FUNCTION @extschema@.hellpk_locality(regclass) IS
  'how many pages hold each parent''s rows, beside how many would after a repack';
