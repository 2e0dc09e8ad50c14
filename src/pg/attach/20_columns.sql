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
      DETAIL = format('It must be one of: %s.', array_to_string(allowed, ', ')),
      HINT = CASE role WHEN 'key' THEN 'Add a new key column, or keep this one and use hellpk_cluster().'
                       WHEN 'time' THEN 'Leave time_column out, and keys are stamped by the clock.'
                       ELSE 'hellpk_cluster() takes columns of any type.' END;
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
CREATE FUNCTION @extschema@._hellpk_relative(tbl regclass, column_name name, role text, key_type regtype)
  RETURNS text LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
  SELECT CASE type
           WHEN key_type THEN format('%I::%s', column_name, type)
           ELSE format('@extschema@.hellpk%s_from_key(%I::%s, 0)',
                       CASE key_type WHEN 'uuid'::regtype THEN '_uuid' END, column_name,
                       CASE WHEN type IN ('uuid'::regtype) THEN 'uuid'
                            WHEN type IN ('text'::regtype, 'varchar'::regtype) THEN 'text'
                            ELSE 'bigint' END)
         END
  FROM @extschema@._hellpk_column_type(tbl, column_name, role,
    key_type || array_remove('{smallint,integer,bigint,uuid,text,varchar}'::regtype[], key_type)) AS type
$$;

-- The one column of the primary key that names no ancestor and is a hellpk, or else a uuid.
CREATE FUNCTION @extschema@._hellpk_default_key(tbl regclass, ancestors name[])
  RETURNS name LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  candidates name[] := ARRAY(
    SELECT attname
    FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey),
         array_position(ARRAY['@extschema@.hellpk', 'uuid']::regtype[],
                        @extschema@._hellpk_base_type(atttypid::regtype)) AS preference
    WHERE conrelid = tbl AND contype = 'p' AND array_position(ancestors, attname) IS NULL AND preference > 0
    ORDER BY preference FETCH FIRST ROW WITH TIES);
BEGIN
  IF cardinality(candidates) <> 1 THEN
    RAISE invalid_table_definition USING
      MESSAGE = format('cannot tell which column of table %s is the key', tbl),
      DETAIL = format('Apart from the parent and the family, its primary key has %s hellpk or uuid columns.',
                      cardinality(candidates)),
      HINT = 'Name a hellpk or uuid column with key => ''...'', adding one if need be. '
             'To keep the table''s own keys, use hellpk_cluster().';
  END IF;
  RETURN candidates[1];
END
$$;
