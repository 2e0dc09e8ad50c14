-- Arguments: the domain digit, whether to place rows, and the fillfactor that attach set, if any.
CREATE FUNCTION @extschema@._hellpk_before_insert() RETURNS trigger
  AS 'MODULE_PATHNAME', 'hellpk_before_insert' LANGUAGE c;

-- What a table's constraints and trigger record; NULL for a part that it lacks. `understood` names
-- the constraints whose form the trigger and the planner can use. It does not lock the table.
CREATE FUNCTION @extschema@._hellpk_attachment(tbl regclass, OUT key name, OUT parent name, OUT family name,
    OUT time_column name, OUT validated boolean, OUT understood name[], OUT trigger_name name,
    OUT inherited boolean, OUT domain integer, OUT placement boolean, OUT fillfactor integer)
  AS 'MODULE_PATHNAME', 'hellpk_attachment' LANGUAGE c STRICT;

-- The B-tree that can put a table in key order, the primary key for choice.
CREATE FUNCTION @extschema@._hellpk_key_index(tbl regclass, key name) RETURNS regclass
  LANGUAGE sql STABLE STRICT PARALLEL SAFE
  RETURN (SELECT indexrelid
          FROM pg_catalog.pg_index
          JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
          JOIN pg_catalog.pg_opclass class ON class.oid = indclass[0]
          JOIN pg_catalog.pg_am method ON method.oid = opcmethod
          WHERE indrelid = tbl AND attname = key AND amname = 'btree'
            AND indisvalid AND indpred IS NULL
          ORDER BY indisprimary DESC, indisunique DESC, indnatts, indexrelid
          LIMIT 1);

-- How many rows have a parent, and no key that follows from it.
CREATE FUNCTION @extschema@._hellpk_stray_rows(tbl regclass) RETURNS bigint
  AS 'MODULE_PATHNAME', 'hellpk_stray_rows' LANGUAGE c STRICT;

CREATE VIEW @extschema@.hellpk_tables AS
  SELECT tbl, key, parent, family, time_column, domain, placement, validated
  FROM (SELECT DISTINCT tgrelid::regclass AS tbl FROM pg_catalog.pg_trigger
        WHERE tgfoid = '@extschema@._hellpk_before_insert()'::regprocedure AND tgparentid = 0) AS triggered,
       @extschema@._hellpk_attachment(tbl)
  WHERE NOT inherited;
COMMENT ON VIEW @extschema@.hellpk_tables IS 'attached tables, with their columns and domain digit';
GRANT SELECT ON @extschema@.hellpk_tables TO PUBLIC;
