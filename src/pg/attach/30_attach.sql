-- The start of attach and of detach.
CREATE FUNCTION @extschema@._hellpk_lock_for_attaching(tbl regclass)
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
  IF EXISTS (SELECT FROM pg_trigger
             WHERE tgrelid = tbl AND tgname = @extschema@._hellpk_trigger_name(tbl) AND tgparentid <> 0) THEN
    RAISE wrong_object_type USING
      MESSAGE = format('table %s is a partition of an attached table', tbl),
      HINT = 'Name the partitioned table instead.';
  END IF;
END
$$;

-- Adds one CHECK unless it is there already. With no `expression`, there must be none.
CREATE FUNCTION @extschema@._hellpk_add_check(tbl regclass, check_name name, key name, other name, expression text)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  old_key name := @extschema@._hellpk_checked_column(tbl, check_name, 1);
  old_other name := @extschema@._hellpk_checked_column(tbl, check_name, 2);
BEGIN
  IF (old_key, old_other) IS NOT DISTINCT FROM (key, other) AND check_name <> 'hellpk_time'
     AND NOT @extschema@._hellpk_check_is_known(tbl, check_name = 'hellpk_family') THEN
    EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, check_name);
    old_key := NULL;
  END IF;
  IF old_key IS NULL AND expression IS NOT NULL THEN
    EXECUTE format('ALTER TABLE %s ADD CONSTRAINT %I CHECK (%s) NOT VALID', tbl, check_name, expression);
  ELSIF old_key IS NOT NULL AND (old_key, old_other) IS DISTINCT FROM (key, other) THEN
    RAISE duplicate_object USING
      MESSAGE = format('table %s is already attached by other columns', tbl),
      DETAIL = format('Its constraint %s is on (%s).', check_name, concat_ws(', ', old_key, old_other)),
      HINT = 'Give the same columns as before, or call hellpk_detach() first.';
  END IF;
END
$$;

-- Refuses a table in which a row breaks a CHECK. `range` picks the functions for its bounds.
-- `most_rows` limits the search; with NULL it reads them all.
CREATE FUNCTION @extschema@._hellpk_refuse_misfits(tbl regclass, key name, other name, range text,
    most_rows integer)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  relative text := @extschema@._hellpk_relative(tbl, other, 'parent'::text);
  example text;
BEGIN
  -- Even the owner may be denied the rows.
  IF other IS NULL OR row_security_active(tbl) OR NOT has_table_privilege(tbl, 'SELECT') THEN
    RETURN;
  END IF;
  EXECUTE format($q$
    SELECT format('Key %%s was not made for %%L.', key, other)
    FROM (SELECT %2$I::@extschema@.hellpk AS key, %3$I AS other, %4$s AS relative FROM %1$s LIMIT $1) AS found
    WHERE key OPERATOR(@extschema@.<) @extschema@.%5$I(relative)
       OR key OPERATOR(@extschema@.>) @extschema@.%6$I(relative) LIMIT 1$q$,
    tbl, key, other, relative, '_hellpk_first_' || range, '_hellpk_last_' || range)
    INTO example USING most_rows;
  IF example IS NOT NULL THEN
    RAISE check_violation USING
      MESSAGE = format('table %s has rows whose key does not follow from column "%s"', tbl, other),
      DETAIL = example || ' Once attached, such a row could not be updated.',
      HINT = 'Give those rows keys from hellpk_new(), or attach a new, empty key column.';
  END IF;
END
$$;

-- Validates a CHECK, naming a row that breaks it.
CREATE FUNCTION @extschema@._hellpk_validate(tbl regclass, check_name name, key name, other name, range text)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE format('ALTER TABLE %s VALIDATE CONSTRAINT %I', tbl, check_name);
EXCEPTION WHEN check_violation THEN
  PERFORM @extschema@._hellpk_refuse_misfits(tbl, key, other, range, NULL::integer);
  RAISE;
END
$$;

-- Partitions that were attached by themselves give way to their table's trigger.
CREATE FUNCTION @extschema@._hellpk_take_over_partitions(root regclass, new_domain integer)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  part record;
BEGIN
  FOR part IN SELECT tbl, domain FROM @extschema@.hellpk_tables
              WHERE tbl IN (SELECT relid FROM pg_partition_tree(root) WHERE level > 0) LOOP
    IF part.domain <> new_domain THEN
      RAISE duplicate_object USING
        MESSAGE = format('partition %s is already attached with domain %s', part.tbl, part.domain),
        HINT = 'Give the same domain, or call hellpk_detach() on the partition first.';
    END IF;
    EXECUTE format('DROP TRIGGER %I ON %s', @extschema@._hellpk_trigger_name(part.tbl), part.tbl);
  END LOOP;
END
$$;

-- Sets the fillfactor and the CLUSTER mark, saying what they replace.
CREATE FUNCTION @extschema@._hellpk_mark_leaf(leaf regclass, key name, fillfactor integer)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  key_index regclass := @extschema@._hellpk_key_index(leaf, key);
  old_index regclass := (SELECT indexrelid FROM pg_index WHERE indrelid = leaf AND indisclustered);
  old_fillfactor text := (SELECT option_value FROM pg_class, pg_options_to_table(reloptions)
                          WHERE oid = leaf AND option_name = 'fillfactor');
BEGIN
  IF fillfactor IS NOT NULL THEN
    EXECUTE format('ALTER TABLE %s SET (fillfactor = %s)', leaf, fillfactor);
  END IF;
  IF key_index IS NOT NULL THEN
    EXECUTE format('ALTER TABLE %s CLUSTER ON %I', leaf, (SELECT relname FROM pg_class WHERE oid = key_index));
  END IF;
  IF old_fillfactor <> fillfactor::text THEN
    RAISE NOTICE 'fillfactor of % changed from % to %', leaf, old_fillfactor, fillfactor;
  END IF;
  IF old_index <> key_index THEN
    RAISE NOTICE 'CLUSTER mark of % moved from % to %', leaf, old_index, key_index;
  END IF;
END
$$;

CREATE FUNCTION @extschema@.hellpk_attach(tbl regclass, parent name = NULL, family name = NULL,
    domain integer = 0, key name = NULL, time_column name = NULL, fillfactor integer = 90,
    placement boolean = true, validate boolean = true)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  rows_tried CONSTANT integer := 10000;
  key_sql text;
  parent_sql text;
  family_sql text;
  time_type regtype;
  arguments text[] := ARRAY[domain::text, placement::text, coalesce(fillfactor::text, '')];
  old_arguments text[];
  had_check boolean;
BEGIN
  PERFORM @extschema@._hellpk_lock_for_attaching(tbl);
  IF num_nulls(domain, placement, validate) > 0 THEN
    RAISE null_value_not_allowed USING MESSAGE = 'domain, placement and validate must not be null';
  END IF;
  PERFORM @extschema@.hellpk_from_key(0::bigint, domain);  -- refuses a bad digit
  IF fillfactor NOT BETWEEN 10 AND 100 THEN
    RAISE invalid_parameter_value USING MESSAGE = format('fillfactor %s is out of range', fillfactor),
      DETAIL = 'It must be from 10 to 100, or NULL to keep the table''s own.';
  END IF;

  parent_sql := @extschema@._hellpk_relative(tbl, parent, 'parent'::text);
  family_sql := @extschema@._hellpk_relative(tbl, family, 'family'::text);
  time_type := @extschema@._hellpk_column_type(tbl, time_column, 'time'::text,
                                               '{timestamptz,timestamp,date}'::regtype[]);
  key := coalesce(key, @extschema@._hellpk_default_key(tbl, ARRAY[parent, family]));
  PERFORM @extschema@._hellpk_column_type(tbl, key, 'key'::text, ARRAY['@extschema@.hellpk'::regtype]);
  key_sql := format('%I::@extschema@.hellpk', key);

  IF key IN (parent, family) THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('column "%s" cannot be both the key and its ancestor', key);
  ELSIF family IS NOT NULL AND parent IS NULL THEN
    RAISE invalid_parameter_value USING MESSAGE = 'a family column needs a parent column',
      HINT = format('If the rows belong directly to "%s", give it as the parent.', family);
  ELSIF family IS NOT NULL AND parent_sql <> quote_ident(parent) || '::@extschema@.hellpk' THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('parent column "%s" is not a hellpk, so the table takes no family', parent),
      DETAIL = 'A parent that keeps its own key is a root: it has no ancestors.';
  ELSIF coalesce(parent, time_column) IS NOT NULL
        AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = tbl AND attname = key AND atthasdef) THEN
    RAISE invalid_table_definition USING MESSAGE = format('key column "%s" has a default', key),
      DETAIL = 'A default cannot see the row''s other columns, and the trigger fills only NULL keys.',
      HINT = format('Run ALTER TABLE %s ALTER %I DROP DEFAULT first.', tbl, key);
  END IF;

  old_arguments := @extschema@._hellpk_trigger_arguments(tbl);
  IF old_arguments[1] <> arguments[1] THEN
    RAISE duplicate_object USING
      MESSAGE = format('table %s is already attached with domain %s', tbl, old_arguments[1]),
      HINT = 'Give the same domain as before, or call hellpk_detach() first.';
  ELSIF old_arguments[2] <> arguments[2] THEN
    RAISE NOTICE 'placement for % changed from % to %', tbl, old_arguments[2], arguments[2];
  END IF;
  PERFORM @extschema@._hellpk_take_over_partitions(tbl, domain) WHERE old_arguments IS NULL;

  had_check := @extschema@._hellpk_check_is_known(tbl, false);
  PERFORM @extschema@._hellpk_add_check(tbl, 'hellpk_parent'::name, key, parent,
    format('@extschema@.hellpk_check_parent(%s, %s)', key_sql,
           coalesce(parent_sql, 'NULL::@extschema@.hellpk')));
  PERFORM @extschema@._hellpk_add_check(tbl, 'hellpk_family'::name, key, family,
    '@extschema@.hellpk_check_family(' || key_sql || ', ' || family_sql || ')');
  PERFORM @extschema@._hellpk_add_check(tbl, 'hellpk_time'::name, key, time_column,
    '@extschema@._hellpk_stamped_by(' || key_sql || ', ' || quote_ident(time_column) || '::'
      || time_type::text || ')');
  IF validate THEN
    PERFORM @extschema@._hellpk_validate(tbl, 'hellpk_parent'::name, key, parent, 'child'::text);
    PERFORM @extschema@._hellpk_validate(tbl, 'hellpk_family'::name, key, family, 'in_family'::text)
    WHERE family IS NOT NULL;
    PERFORM @extschema@._hellpk_validate(tbl, 'hellpk_time'::name, key, time_column, NULL::text)
    WHERE time_column IS NOT NULL;
  ELSIF NOT had_check THEN
    -- A CHECK that is NOT VALID still binds every row that is updated. There is no time to read
    -- them all, but keys that were made some other way show at once.
    PERFORM @extschema@._hellpk_refuse_misfits(tbl, key, parent, 'child'::text, rows_tried),
            @extschema@._hellpk_refuse_misfits(tbl, key, family, 'in_family'::text, rows_tried);
  END IF;

  -- Left alone when unchanged, so that attaching again blocks no writer. Triggers fire in order of
  -- name, and this one must see what the others made of the row.
  IF arguments IS DISTINCT FROM old_arguments THEN
    EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE INSERT ON %s FOR EACH ROW
                    EXECUTE FUNCTION @extschema@._hellpk_before_insert(%L, %L, %L)',
                   coalesce(@extschema@._hellpk_trigger_name(tbl), 'zz_hellpk'), tbl,
                   arguments[1], arguments[2], arguments[3]);
  END IF;

  PERFORM @extschema@._hellpk_mark_leaf(leaf, key, fillfactor) FROM @extschema@._hellpk_leaves(tbl) AS leaf;

  -- A table that is still being filled, and so is not validated, may lack these for now.
  IF parent IS NOT NULL AND validate THEN
    IF EXISTS (SELECT FROM @extschema@._hellpk_leaves(tbl) AS part
               WHERE @extschema@._hellpk_key_index(part, key) IS NULL) THEN
      RAISE WARNING 'no B-tree of table % begins with key column "%"', tbl, key USING
        DETAIL = 'Without one, rows are not kept together, and tests of the parent read the whole table.',
        HINT = 'Put the key first in the primary key, or index it, and attach again.';
    ELSIF NOT (SELECT attnotnull FROM pg_attribute WHERE attrelid = tbl AND attname = key) THEN
      RAISE WARNING 'key column "%" of table % may be NULL', key, tbl USING
        DETAIL = 'Until it is NOT NULL, tests of the parent read the whole table.';
    END IF;
  END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.hellpk_attach(regclass, name, name, integer, name, name, integer,
    boolean, boolean) IS
  'makes a table fill its keys from a parent column, check them, and keep siblings together';

CREATE FUNCTION @extschema@.hellpk_detach(tbl regclass)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  arguments text[];
  key name;
  leaf regclass;
  check_name name;
BEGIN
  PERFORM @extschema@._hellpk_lock_for_attaching(tbl);
  arguments := @extschema@._hellpk_trigger_arguments(tbl);
  key := @extschema@._hellpk_checked_column(tbl, 'hellpk_parent'::name, 1);
  IF arguments IS NULL AND key IS NULL THEN
    RAISE undefined_object USING MESSAGE = format('table %s is not attached', tbl);
  END IF;

  IF arguments IS NOT NULL THEN
    EXECUTE format('DROP TRIGGER %I ON %s', @extschema@._hellpk_trigger_name(tbl), tbl);
  END IF;
  FOREACH check_name IN ARRAY '{hellpk_parent,hellpk_family,hellpk_time}'::name[] LOOP
    CONTINUE WHEN @extschema@._hellpk_checked_column(tbl, check_name, 1) IS NULL;
    EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, check_name);
  END LOOP;

  -- A fillfactor or a CLUSTER mark that the user chose since stays.
  FOR leaf IN SELECT @extschema@._hellpk_leaves(tbl) LOOP
    IF (SELECT 'fillfactor=' || arguments[3] = ANY (reloptions) FROM pg_class WHERE oid = leaf) THEN
      EXECUTE format('ALTER TABLE %s RESET (fillfactor)', leaf);
    END IF;
    IF (SELECT indisclustered FROM pg_index
        WHERE indexrelid = @extschema@._hellpk_key_index(leaf, key)) THEN
      EXECUTE format('ALTER TABLE %s SET WITHOUT CLUSTER', leaf);
    END IF;
  END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.hellpk_detach(regclass) IS 'undoes hellpk_attach; the keys stay';
