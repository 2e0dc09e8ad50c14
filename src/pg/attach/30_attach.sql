-- The start of attach and of detach.
CREATE FUNCTION @extschema@._hellpk_lock_for_attaching(tbl regclass)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM @extschema@._hellpk_lock_own_table(tbl);
  IF (@extschema@._hellpk_attachment(tbl)).inherited THEN
    RAISE wrong_object_type USING
      MESSAGE = format('table %s is a partition of an attached table', tbl),
      HINT = 'Name the partitioned table instead.';
  END IF;
END
$$;

-- Raises an error that names the first row to break a CHECK, among `most_rows` or, with NULL, all.
CREATE FUNCTION @extschema@._hellpk_refuse_misfits(tbl regclass, check_name name, most_rows integer)
  RETURNS void AS 'MODULE_PATHNAME', 'hellpk_refuse_misfits' LANGUAGE c;

-- Adds one CHECK unless it is there already. With no `expression`, there must be none.
CREATE FUNCTION @extschema@._hellpk_add_check(tbl regclass, check_name name, key name, other name,
    old_other name, expression text, validate boolean)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  rows_sampled CONSTANT integer := 10000;
  old record := @extschema@._hellpk_attachment(tbl);
  present boolean := EXISTS (SELECT FROM pg_constraint WHERE conrelid = tbl AND conname = check_name);
BEGIN
  IF present AND (coalesce(old.key, key), old_other) IS DISTINCT FROM (key, other) THEN
    RAISE duplicate_object USING
      MESSAGE = format('table %s is already attached by other columns', tbl),
      DETAIL = format('Its constraint %s is on (%s).', check_name, concat_ws(', ', old.key, old_other)),
      HINT = 'Give the same columns as before, or call hellpk_detach() first.';
  ELSIF expression IS NULL THEN
    RETURN;
  ELSIF check_name <> ALL (old.understood) THEN
    EXECUTE format('ALTER TABLE %s %s ADD CONSTRAINT %I CHECK (%s) NOT VALID', tbl,
                   CASE WHEN present THEN format('DROP CONSTRAINT %I,', check_name) END, check_name, expression);
    -- A CHECK that is NOT VALID still binds every row that is updated. There is no time to read
    -- them all, but keys that were made some other way show at once.
    PERFORM @extschema@._hellpk_refuse_misfits(tbl, check_name, rows_sampled)
    WHERE NOT validate AND check_name <> 'hellpk_time';
  END IF;
  IF validate THEN
    BEGIN
      EXECUTE format('ALTER TABLE %s VALIDATE CONSTRAINT %I', tbl, check_name);
    EXCEPTION WHEN check_violation THEN
      PERFORM @extschema@._hellpk_refuse_misfits(tbl, check_name, NULL::integer);
      RAISE;
    END;
  END IF;
END
$$;

-- Partitions that were attached by themselves give way to their table's trigger.
CREATE FUNCTION @extschema@._hellpk_take_over_partitions(root regclass, new_domain integer)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  part record;
BEGIN
  PERFORM @extschema@._hellpk_require_ownership(root);
  FOR part IN SELECT relid AS tbl, domain, trigger_name
              FROM pg_partition_tree(root), @extschema@._hellpk_attachment(relid)
              WHERE level > 0 AND NOT inherited LOOP
    IF part.domain <> new_domain THEN
      RAISE duplicate_object USING
        MESSAGE = format('partition %s is already attached with domain %s', part.tbl, part.domain),
        HINT = 'Give the same domain, or call hellpk_detach() on the partition first.';
    END IF;
    EXECUTE format('DROP TRIGGER %I ON %s', part.trigger_name, part.tbl);
  END LOOP;
END
$$;

-- Triggers fire in order of name, and this one must see what the others made of the row. Replacing
-- a trigger also enables it, which is undone.
CREATE FUNCTION @extschema@._hellpk_set_trigger(tbl regclass, old_name name, arguments text[])
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  switches text;
BEGIN
  -- CREATE TRIGGER would queue for its lock before it looked at privileges.
  PERFORM @extschema@._hellpk_require_ownership(tbl);
  switches := (
    SELECT string_agg(format('ALTER TABLE %s %s TRIGGER %I', tgrelid::regclass,
                             CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS'
                                            WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END, tgname),
                      ';' ORDER BY level)
    FROM (SELECT tbl AS relid, 0 AS level UNION SELECT relid, level FROM pg_partition_tree(tbl)) AS member
    JOIN pg_trigger ON tgrelid = relid AND tgname = old_name HAVING bool_or(tgenabled <> 'O'));
  EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE INSERT ON %s FOR EACH ROW
                  EXECUTE FUNCTION @extschema@._hellpk_before_insert(%L, %L, %L); %s',
                 coalesce(old_name, 'zz_hellpk'), tbl, arguments[1], arguments[2], arguments[3], switches);
END
$$;

-- An argument that is not given keeps its value from before, if there is one. A NULL fillfactor has a
-- meaning of its own, so there "not given" is -1.
CREATE FUNCTION @extschema@.hellpk_attach(tbl regclass, parent name = NULL, family name = NULL,
    domain integer = NULL, key name = NULL, time_column name = NULL, fillfactor integer = -1,
    placement boolean = NULL, validate boolean = NULL)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  old record;
  keeps_fillfactor boolean;
  only_switches boolean;
  key_type regtype;
  stem text;
  key_sql text;
  parent_sql text;
  family_sql text;
  time_type regtype;
BEGIN
  PERFORM @extschema@._hellpk_lock_for_attaching(tbl), @extschema@._hellpk_refuse_clustered(tbl);
  old := @extschema@._hellpk_attachment(tbl);
  keeps_fillfactor := old.trigger_name IS NOT NULL AND fillfactor IS NOT DISTINCT FROM -1;
  -- Such a call must not start the long scan of a table that is still being filled.
  only_switches := old.trigger_name IS NOT NULL AND num_nonnulls(parent, family, key, time_column) = 0
                   AND (placement IS NOT NULL OR NOT keeps_fillfactor);
  validate := coalesce(validate, NOT only_switches OR old.validated, true);
  parent := coalesce(parent, old.parent);
  family := coalesce(family, old.family);
  time_column := coalesce(time_column, old.time_column);
  domain := coalesce(domain, old.domain, 0);
  placement := coalesce(placement, old.placement, true);
  fillfactor := CASE WHEN keeps_fillfactor THEN old.fillfactor WHEN fillfactor = -1 THEN 90 ELSE fillfactor END;
  PERFORM @extschema@.hellpk_from_key(0::bigint, domain);  -- refuses a bad digit
  PERFORM @extschema@._hellpk_check_fillfactor(fillfactor);

  -- A misspelt ancestor comes first, since it would leave the key ambiguous.
  PERFORM @extschema@._hellpk_column(tbl, parent, 'parent'::text) WHERE parent IS NOT NULL;
  key := coalesce(key, old.key, @extschema@._hellpk_default_key(tbl, ARRAY[parent, family]));
  key_type := @extschema@._hellpk_column_type(tbl, key, 'key'::text, ARRAY['@extschema@.hellpk', 'uuid']::regtype[]);
  stem := CASE key_type WHEN 'uuid'::regtype THEN 'hellpk_uuid' ELSE 'hellpk' END;
  key_sql := format('%I::%s', key, key_type);
  parent_sql := @extschema@._hellpk_relative(tbl, parent, 'parent'::text, key_type);
  family_sql := @extschema@._hellpk_relative(tbl, family, 'family'::text, key_type);
  time_type := @extschema@._hellpk_column_type(tbl, time_column, 'time'::text,
                                               '{timestamptz,timestamp,date}'::regtype[]);

  IF key IN (parent, family) THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('column "%s" cannot be both the key and its ancestor', key);
  ELSIF family IS NOT NULL AND parent IS NULL THEN
    RAISE invalid_parameter_value USING MESSAGE = 'a family column needs a parent column',
      HINT = format('If the rows belong directly to "%s", give it as the parent.', family);
  ELSIF family IS NOT NULL AND parent_sql <> format('%I::%s', parent, key_type) THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('parent column "%s" is not a %s, so the table takes no family', parent,
                       (SELECT typname FROM pg_type WHERE oid = key_type)),
      DETAIL = 'A parent that keeps its own key is a root: it has no ancestors.';
  END IF;

  IF old.domain <> domain THEN
    RAISE duplicate_object USING
      MESSAGE = format('table %s is already attached with domain %s', tbl, old.domain),
      HINT = 'Give the same domain as before, or call hellpk_detach() first.';
  ELSIF old.placement <> placement THEN
    RAISE NOTICE 'placement for % changed from % to %', tbl, old.placement::text, placement::text;
  END IF;
  PERFORM @extschema@._hellpk_take_over_partitions(tbl, domain) WHERE old.trigger_name IS NULL;

  PERFORM @extschema@._hellpk_add_check(tbl, 'hellpk_parent'::name, key, parent, old.parent,
    format('@extschema@.%s_check_parent(%s, %s)', stem, key_sql, coalesce(parent_sql, 'NULL::' || key_type::text)),
    validate);
  PERFORM @extschema@._hellpk_add_check(tbl, 'hellpk_family'::name, key, family, old.family,
    '@extschema@.' || stem || '_check_family(' || key_sql || ', ' || family_sql || ')', validate);
  PERFORM @extschema@._hellpk_add_check(tbl, 'hellpk_time'::name, key, time_column, old.time_column,
    format('@extschema@._hellpk_stamped_by(%I::@extschema@.hellpk, ', key) || quote_ident(time_column) || '::'
      || time_type::text || ')', validate);

  -- After the rows were checked, so that nobody drops a default for a table that is then refused.
  IF (coalesce(parent, time_column) IS NOT NULL OR key_type = 'uuid'::regtype)
     AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = tbl AND attname = key AND atthasdef) THEN
    RAISE invalid_table_definition USING MESSAGE = format('key column "%s" has a default', key),
      DETAIL = 'A default cannot see the row''s other columns, and the trigger fills only NULL keys.',
      HINT = format('Run ALTER TABLE %s ALTER %I DROP DEFAULT first.', tbl, key);
  END IF;

  -- Left alone when unchanged, so that attaching again blocks no writer.
  PERFORM @extschema@._hellpk_set_trigger(tbl, old.trigger_name,
                                          ARRAY[domain::text, placement::text, coalesce(fillfactor::text, '')])
  WHERE (domain, placement, fillfactor) IS DISTINCT FROM (old.domain, old.placement, old.fillfactor);
  PERFORM @extschema@._hellpk_set_loaders(tbl, true) WHERE key_type = 'uuid'::regtype AND parent IS NOT NULL;

  -- A fillfactor or a CLUSTER mark that the user chose since stays, unless this call is about it.
  PERFORM @extschema@._hellpk_mark_leaf(leaf, CASE WHEN NOT only_switches THEN @extschema@._hellpk_key_index(leaf, key) END,
    CASE WHEN NOT keeps_fillfactor OR (reloptions::text ~ '[{,]fillfactor=') IS NOT TRUE THEN fillfactor END)
  FROM @extschema@._hellpk_leaves(tbl) AS leaf JOIN pg_class ON oid = leaf
  WHERE NOT (only_switches AND keeps_fillfactor);

  IF NOT only_switches AND EXISTS (
    SELECT FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE conrelid = tbl AND confupdtype = 'c' AND attname IN (parent, family)) THEN
    RAISE NOTICE 'ON UPDATE CASCADE cannot change the parent or the family of rows in table %', tbl USING
      DETAIL = 'Their keys follow from those columns, so changing the key of a parent that has rows here will fail.';
  END IF;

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
  old record;
  check_name name;
BEGIN
  PERFORM @extschema@._hellpk_lock_for_attaching(tbl);
  old := @extschema@._hellpk_attachment(tbl);
  IF old.trigger_name IS NOT NULL THEN
    EXECUTE format('DROP TRIGGER %I ON %s', old.trigger_name, tbl);
  ELSIF old.key IS NULL AND (@extschema@._hellpk_clustering(tbl)).trigger_name IS NOT NULL THEN
    RAISE undefined_object USING MESSAGE = format('table %s is not attached', tbl),
      HINT = 'It is kept clustered. To stop that, call hellpk_uncluster().';
  ELSIF old.key IS NULL THEN
    RAISE undefined_object USING MESSAGE = format('table %s is not attached', tbl);
  END IF;
  FOR check_name IN SELECT conname FROM pg_constraint WHERE conrelid = tbl AND contype = 'c'
                    AND conname IN ('hellpk_parent', 'hellpk_family', 'hellpk_time') LOOP
    EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, check_name);
  END LOOP;

  PERFORM @extschema@._hellpk_set_loaders(tbl, false);
  PERFORM @extschema@._hellpk_unmark_leaf(leaf, @extschema@._hellpk_key_index(leaf, old.key), old.fillfactor)
  FROM @extschema@._hellpk_leaves(tbl) AS leaf;
END
$$;
COMMENT ON FUNCTION @extschema@.hellpk_detach(regclass) IS 'undoes hellpk_attach; the keys stay';
