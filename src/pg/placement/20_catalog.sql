-- Arguments: the fillfactor that hellpk_cluster set, if any, the table's OID, and then each column's
-- name, number and type.
CREATE FUNCTION @extschema@._hellpk_place() RETURNS trigger
  AS 'MODULE_PATHNAME', 'hellpk_place' LANGUAGE c;

-- What a table's trigger records, in today's names; NULL for a part that it lacks. `sort_columns`
-- are those of the index, up to any expression. It does not lock the table.
CREATE FUNCTION @extschema@._hellpk_clustering(tbl regclass, OUT trigger_name name, OUT inherited boolean,
    OUT fillfactor integer, OUT columns name[], OUT index regclass, OUT sort_columns name[])
  AS 'MODULE_PATHNAME', 'hellpk_clustering' LANGUAGE c STRICT;

-- The B-tree that would serve a table clustered by these columns.
CREATE FUNCTION @extschema@._hellpk_index_for(tbl regclass, columns name[]) RETURNS regclass
  AS 'MODULE_PATHNAME', 'hellpk_index_for' LANGUAGE c STRICT;

-- It follows the trigger's copies down to the partitions, since pg_partition_tree() would lock them.
CREATE VIEW @extschema@.hellpk_clustered AS
  WITH RECURSIVE copy (root, trigger, tbl, enabled) AS (
    SELECT tgrelid, oid, tgrelid, tgenabled FROM pg_catalog.pg_trigger
    WHERE tgfoid = '@extschema@._hellpk_place()'::regprocedure AND tgparentid = 0
    UNION ALL
    SELECT root, oid, tgrelid, tgenabled FROM copy JOIN pg_catalog.pg_trigger ON tgparentid = trigger),
  leaf AS (
    SELECT root, tbl::regclass,
           CASE WHEN columns IS NULL THEN 'column missing'
                WHEN enabled IN ('D', 'R') THEN 'trigger disabled'
                WHEN enabled = 'O' AND EXISTS (SELECT FROM pg_catalog.pg_subscription_rel WHERE srrelid IN (root, tbl))
                  THEN 'trigger disabled for subscription'
                WHEN amname IS DISTINCT FROM 'heap' THEN 'not a heap'
                WHEN index IS NULL THEN 'no valid index' END AS fault
    FROM copy JOIN pg_catalog.pg_class ON pg_class.oid = tbl LEFT JOIN pg_catalog.pg_am ON pg_am.oid = relam,
         @extschema@._hellpk_clustering(tbl::regclass)
    WHERE relkind <> 'p'),
  summary AS (
    SELECT root, min(fault) AS fault,
           array_agg(tbl ORDER BY tbl) FILTER (WHERE fault IS NOT NULL) AS unplaced
    FROM leaf GROUP BY root)
  SELECT root::regclass AS tbl, columns, index, fillfactor,
         coalesce(fault, 'active') AS state, coalesce(unplaced, '{}') AS unplaced
  FROM (SELECT DISTINCT root FROM copy JOIN pg_catalog.pg_class ON oid = root
        WHERE NOT pg_is_other_temp_schema(relnamespace)) AS roots LEFT JOIN summary USING (root),
       @extschema@._hellpk_clustering(root::regclass);
COMMENT ON VIEW @extschema@.hellpk_clustered IS
  'tables that hellpk_cluster keeps clustered, and whether their new rows are being placed';
GRANT SELECT ON @extschema@.hellpk_clustered TO PUBLIC;
