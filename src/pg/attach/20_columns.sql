-- Checks on the columns that hellpk_attach is given.

CREATE FUNCTION @extschema@._hellpk_base_type(type regtype) RETURNS regtype
  LANGUAGE sql STABLE STRICT PARALLEL SAFE
  RETURN (WITH RECURSIVE chain (link) AS (
            SELECT type::oid
            UNION ALL
            SELECT typbasetype FROM pg_catalog.pg_type JOIN chain ON oid = link WHERE typtype = 'd')
          SELECT link FROM chain JOIN pg_catalog.pg_type ON oid = link WHERE typtype <> 'd');

-- The column's type, or an error if it cannot play that role.
CREATE FUNCTION @extschema@._hellpk_column_type(tbl regclass, column_name name, role text, allowed regtype[])
  RETURNS regtype LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  attribute record := @extschema@._hellpk_column(tbl, column_name, role);
  type regtype;
BEGIN
  type := @extschema@._hellpk_base_type(attribute.atttypid::regtype);
  IF type <> ALL (allowed) THEN
    RAISE datatype_mismatch USING
      MESSAGE = format('%s column "%s" has type %s', role, column_name, attribute.atttypid::regtype),
      DETAIL = format('It must be one of: %s.', array_to_string(allowed, ', '));
  END IF;
  IF attribute.attgenerated <> '' THEN
    RAISE feature_not_supported USING
      MESSAGE = format('%s column "%s" is a generated column', role, column_name),
      DETAIL = 'Generated columns are computed after the trigger that makes the key.';
  END IF;
  RETURN type;
END
$$;

-- SQL for the key that a parent or family column holds or stands for. The column may be of a
-- domain, for which anyone could overload our functions, so it is always cast.
CREATE FUNCTION @extschema@._hellpk_relative(tbl regclass, column_name name, role text)
  RETURNS text LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
  SELECT CASE type
           WHEN '@extschema@.hellpk'::regtype THEN format('%I::@extschema@.hellpk', column_name)
           ELSE format('@extschema@.hellpk_from_key(%I::%s, 0)', column_name,
                       CASE WHEN type IN ('uuid'::regtype) THEN 'uuid'
                            WHEN type IN ('text'::regtype, 'varchar'::regtype) THEN 'text'
                            ELSE 'bigint' END)
         END
  FROM @extschema@._hellpk_column_type(tbl, column_name, role,
    ARRAY['@extschema@.hellpk', 'smallint', 'integer', 'bigint', 'uuid', 'text', 'varchar']::regtype[]
  ) AS type
$$;

-- The one column of the primary key that is a hellpk and names no ancestor.
CREATE FUNCTION @extschema@._hellpk_default_key(tbl regclass, ancestors name[])
  RETURNS name LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  candidates name[] := ARRAY(
    SELECT attname
    FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE conrelid = tbl AND contype = 'p' AND array_position(ancestors, attname) IS NULL
      AND @extschema@._hellpk_base_type(atttypid::regtype) = '@extschema@.hellpk'::regtype);
BEGIN
  IF cardinality(candidates) <> 1 THEN
    RAISE invalid_table_definition USING
      MESSAGE = format('cannot tell which column of table %s is the key', tbl),
      DETAIL = format('Apart from the parent and the family, its primary key has %s hellpk columns.',
                      cardinality(candidates)),
      HINT = 'Name the column with key => ''...''.';
  END IF;
  RETURN candidates[1];
END
$$;
