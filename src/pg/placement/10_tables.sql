-- What hellpk_cluster and hellpk_attach share.

-- The ordinary tables that hold a table's rows.
CREATE FUNCTION @extschema@._hellpk_leaves(tbl regclass) RETURNS SETOF regclass
  LANGUAGE sql STRICT
  BEGIN ATOMIC
    SELECT oid::regclass FROM pg_catalog.pg_class
    WHERE relkind = 'r' AND oid IN (SELECT tbl UNION SELECT relid FROM pg_partition_tree(tbl))
    ORDER BY oid;
  END;

-- Takes a lock that blocks no writer, once it is known that the caller may.
CREATE FUNCTION @extschema@._hellpk_lock_own_table(tbl regclass)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF tbl IS NULL THEN
    RAISE null_value_not_allowed USING MESSAGE = 'table must not be null';
  END IF;
  PERFORM @extschema@._hellpk_require_ownership(tbl);
  IF NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl AND relkind IN ('r', 'p')) THEN
    RAISE wrong_object_type USING MESSAGE = format('%s is not a table', tbl);
  END IF;
  EXECUTE format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE', tbl);
END
$$;

CREATE FUNCTION @extschema@._hellpk_check_fillfactor(fillfactor integer)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF fillfactor NOT BETWEEN 10 AND 100 THEN
    RAISE invalid_parameter_value USING MESSAGE = format('fillfactor %s is out of range', fillfactor),
      DETAIL = 'It must be from 10 to 100, or NULL to keep the table''s own.';
  END IF;
END
$$;

-- Sets the fillfactor and the CLUSTER mark, saying what they replace. Either may be NULL.
CREATE FUNCTION @extschema@._hellpk_mark_leaf(leaf regclass, index regclass, fillfactor integer)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  old_index regclass := (SELECT indexrelid FROM pg_index WHERE indrelid = leaf AND indisclustered);
  old_fillfactor text := (SELECT option_value FROM pg_class, pg_options_to_table(reloptions)
                          WHERE oid = leaf AND option_name = 'fillfactor');
BEGIN
  IF fillfactor IS NOT NULL THEN
    EXECUTE format('ALTER TABLE %s SET (fillfactor = %s)', leaf, fillfactor);
  END IF;
  IF index IS NOT NULL THEN
    EXECUTE format('ALTER TABLE %s CLUSTER ON %I', leaf, (SELECT relname FROM pg_class WHERE oid = index));
  END IF;
  IF old_fillfactor <> fillfactor::text THEN
    RAISE NOTICE 'fillfactor of % changed from % to %', leaf, old_fillfactor, fillfactor;
  END IF;
  IF old_index <> index THEN
    RAISE NOTICE 'CLUSTER mark of % moved from % to %', leaf, old_index, index;
  END IF;
END
$$;

-- Undoes that. A fillfactor or a CLUSTER mark that the user chose since stays.
CREATE FUNCTION @extschema@._hellpk_unmark_leaf(leaf regclass, index regclass, fillfactor integer)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF (SELECT format('fillfactor=%s', fillfactor) = ANY (reloptions) FROM pg_class WHERE oid = leaf) THEN
    EXECUTE format('ALTER TABLE %s RESET (fillfactor)', leaf);
  END IF;
  IF (SELECT indisclustered FROM pg_index WHERE indexrelid = index) THEN
    EXECUTE format('ALTER TABLE %s SET WITHOUT CLUSTER', leaf);
  END IF;
END
$$;

-- A column that the user named for some `role`, or an error.
CREATE FUNCTION @extschema@._hellpk_column(tbl regclass, column_name name, role text,
    OUT attnum smallint, OUT atttypid oid, OUT attgenerated "char")
  LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  SELECT a.attnum, a.atttypid, a.attgenerated INTO attnum, atttypid, attgenerated FROM pg_attribute a
  WHERE attrelid = tbl AND attname = column_name AND a.attnum > 0 AND NOT attisdropped;
  IF NOT FOUND THEN
    RAISE undefined_column USING
      MESSAGE = format('%s column "%s" of table %s does not exist', role, column_name, tbl),
      HINT = (SELECT format('Perhaps you meant "%s".', attname) FROM pg_attribute a
              WHERE attrelid = tbl AND a.attnum > 0 AND lower(attname) = lower(btrim(column_name, '" '))
              UNION ALL SELECT 'Give the name as it is stored, with no quotes.' LIMIT 1);
  END IF;
END
$$;
