-- Arguments: the domain digit, whether to place rows, and the fillfactor that attach set, if any.
CREATE FUNCTION @extschema@._hellpk_before_insert() RETURNS trigger
  AS 'MODULE_PATHNAME', 'hellpk_before_insert' LANGUAGE c;

CREATE FUNCTION @extschema@._hellpk_check_is_known(tbl regclass, of_family boolean) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_check_is_known' LANGUAGE c STRICT;

-- A CHECK lists its columns in the order in which they appear: the key, then the other.
CREATE FUNCTION @extschema@._hellpk_checked_column(tbl regclass, check_name name, place integer) RETURNS name
  LANGUAGE sql STABLE STRICT PARALLEL SAFE
  RETURN (SELECT attname
          FROM pg_catalog.pg_constraint
          JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = conkey[place]
          WHERE conrelid = tbl AND conname = check_name AND contype = 'c');

-- Known by its function, since users rename triggers to change the order in which they fire.
CREATE FUNCTION @extschema@._hellpk_trigger_name(tbl regclass) RETURNS name
  LANGUAGE sql STABLE STRICT PARALLEL SAFE
  RETURN (SELECT tgname FROM pg_catalog.pg_trigger
          WHERE tgrelid = tbl AND tgfoid = '@extschema@._hellpk_before_insert()'::regprocedure
          ORDER BY tgname LIMIT 1);

CREATE FUNCTION @extschema@._hellpk_trigger_arguments(tbl regclass) RETURNS text[]
  LANGUAGE sql STABLE STRICT PARALLEL SAFE
  RETURN (SELECT (string_to_array(encode(tgargs, 'escape'), E'\\000'))[1:3]
          FROM pg_catalog.pg_trigger
          WHERE tgrelid = tbl AND tgname = @extschema@._hellpk_trigger_name(tbl));

-- The ordinary tables that hold a table's rows.
CREATE FUNCTION @extschema@._hellpk_leaves(tbl regclass) RETURNS SETOF regclass
  LANGUAGE sql STRICT
  BEGIN ATOMIC
    SELECT oid::regclass FROM pg_catalog.pg_class
    WHERE relkind = 'r' AND oid IN (SELECT tbl UNION SELECT relid FROM pg_partition_tree(tbl))
    ORDER BY oid;
  END;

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

CREATE VIEW @extschema@.hellpk_tables AS
  SELECT tgrelid::regclass AS tbl,
         @extschema@._hellpk_checked_column(tgrelid::regclass, 'hellpk_parent'::name, 1) AS key,
         @extschema@._hellpk_checked_column(tgrelid::regclass, 'hellpk_parent'::name, 2) AS parent,
         @extschema@._hellpk_checked_column(tgrelid::regclass, 'hellpk_family'::name, 2) AS family,
         @extschema@._hellpk_checked_column(tgrelid::regclass, 'hellpk_time'::name, 2) AS time_column,
         CASE WHEN arguments[1] ~ '^\d\d?$' THEN arguments[1]::integer END AS domain,
         arguments[2] = 'true' AS placement,
         (SELECT bool_and(convalidated) FROM pg_catalog.pg_constraint
          WHERE conrelid = tgrelid AND conname IN ('hellpk_parent', 'hellpk_family')) AS validated
  FROM pg_catalog.pg_trigger, @extschema@._hellpk_trigger_arguments(tgrelid::regclass) AS arguments
  WHERE tgfoid = '@extschema@._hellpk_before_insert()'::regprocedure AND tgparentid = 0
    AND tgname = @extschema@._hellpk_trigger_name(tgrelid::regclass);
COMMENT ON VIEW @extschema@.hellpk_tables IS 'attached tables, with their columns and domain digit';
GRANT SELECT ON @extschema@.hellpk_tables TO PUBLIC;
