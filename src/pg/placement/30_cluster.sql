-- The start of cluster and of uncluster.
CREATE FUNCTION @extschema@._hellpk_lock_for_clustering(tbl regclass)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM @extschema@._hellpk_lock_own_table(tbl);
  IF (@extschema@._hellpk_clustering(tbl)).inherited THEN
    RAISE wrong_object_type USING
      MESSAGE = format('table %s is a partition of a clustered table', tbl),
      HINT = 'Name the partitioned table instead.';
  END IF;
END
$$;

-- For hellpk_attach: two triggers would each aim the row.
CREATE FUNCTION @extschema@._hellpk_refuse_clustered(tbl regclass)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  clustered regclass := (SELECT part FROM (SELECT tbl UNION ALL SELECT @extschema@._hellpk_leaves(tbl)) AS parts (part)
                         WHERE (@extschema@._hellpk_clustering(part)).trigger_name IS NOT NULL LIMIT 1);
BEGIN
  IF clustered IS NOT NULL THEN
    RAISE duplicate_object USING MESSAGE = format('table %s is already kept clustered', clustered),
      HINT = 'Call hellpk_uncluster() first. An attached table keeps its rows together too.';
  END IF;
END
$$;

-- The trigger's arguments for these columns, as SQL, or an error if one cannot serve.
CREATE FUNCTION @extschema@._hellpk_column_arguments(tbl regclass, columns name[])
  RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  column_name name;
  attribute record;
  seen name[] := '{}';
  arguments text := quote_literal(tbl::oid::text);
BEGIN
  IF coalesce(cardinality(columns), 0) NOT BETWEEN 1 AND current_setting('max_index_keys')::integer
     OR EXISTS (SELECT FROM unnest(columns) AS given WHERE given IS NULL) THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('columns must be from 1 to %s names, none of them null', current_setting('max_index_keys')),
      HINT = 'Give them as in ''{tenant_id, project_id}''.';
  END IF;
  FOREACH column_name IN ARRAY columns LOOP
    attribute := @extschema@._hellpk_column(tbl, column_name, 'cluster'::text);
    IF attribute.attgenerated <> '' THEN
      RAISE feature_not_supported USING
        MESSAGE = format('cluster column "%s" is a generated column', column_name),
        DETAIL = 'Generated columns are computed after the trigger that places the row.';
    ELSIF column_name = ANY (seen) THEN
      RAISE duplicate_column USING MESSAGE = format('cluster column "%s" is given twice', column_name);
    END IF;
    seen := array_append(seen, column_name);
    arguments := concat_ws(', ', arguments, quote_literal(column_name::text), attribute.attnum);
  END LOOP;
  RETURN arguments;
END
$$;

-- Each partition needs an index of its own. With none yet, the table's stands for those to come.
CREATE FUNCTION @extschema@._hellpk_require_index(tbl regclass, columns name[])
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  list text := (SELECT string_agg(quote_ident(name), ', ') FROM unnest(columns) AS name);
  leaves regclass[] := ARRAY(SELECT @extschema@._hellpk_leaves(tbl));
  lacking regclass := (SELECT part FROM unnest(coalesce(nullif(leaves, '{}'), ARRAY[tbl])) AS part
                       WHERE @extschema@._hellpk_index_for(part, columns) IS NULL LIMIT 1);
BEGIN
  IF lacking IS NOT NULL THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('no valid B-tree of table %s begins with (%s)', lacking, list),
      DETAIL = 'Placement finds a row''s siblings through such an index. A partial one does not serve.',
      HINT = CASE WHEN leaves = ARRAY[tbl] THEN format('Run CREATE INDEX CONCURRENTLY ON %s (%s);', tbl, list)
                  WHEN leaves = '{}' THEN format('Run CREATE INDEX ON %s (%s);', tbl, list)
                  ELSE format('Run CREATE INDEX CONCURRENTLY ON %s (%s); and likewise on each partition that lacks one. '
                              'CREATE INDEX ON %s (%2$s); then adopts them, and serves new partitions.',
                              lacking, list, tbl) END;
  ELSIF @extschema@._hellpk_index_for(tbl, columns) IS NULL THEN
    -- No error, since a tool such as pg_partman may index each new partition itself.
    RAISE WARNING 'no valid partitioned index of table % begins with (%)', tbl, list USING
      DETAIL = 'The rows of a new partition are not placed until it has such an index.',
      HINT = format('Run CREATE INDEX ON %s (%s); which adopts those of the partitions.', tbl, list);
  END IF;
END
$$;

CREATE FUNCTION @extschema@.hellpk_cluster(tbl regclass, columns name[], fillfactor integer = 90)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  arguments text;
  attached regclass;
  old record;
  part record;
  trigger_name name;
BEGIN
  PERFORM @extschema@._hellpk_lock_for_clustering(tbl);
  attached := (SELECT member FROM (SELECT tbl UNION ALL SELECT @extschema@._hellpk_leaves(tbl)) AS parts (member)
               WHERE (@extschema@._hellpk_attachment(member)).trigger_name IS NOT NULL LIMIT 1);
  IF attached IS NOT NULL THEN
    RAISE duplicate_object USING MESSAGE = format('table %s is already attached', attached),
      DETAIL = 'An attached table keeps its rows together by its key.',
      HINT = 'To cluster it by other columns, call hellpk_detach() first.';
  END IF;
  PERFORM @extschema@._hellpk_check_fillfactor(fillfactor);
  arguments := @extschema@._hellpk_column_arguments(tbl, columns);
  PERFORM @extschema@._hellpk_require_index(tbl, columns);

  old := @extschema@._hellpk_clustering(tbl);
  IF old.columns <> columns THEN
    RAISE NOTICE 'cluster columns of % changed from % to %', tbl, old.columns, columns;
  END IF;
  -- Partitions that were clustered by themselves give way to their table's trigger.
  FOR part IN SELECT relid, own.trigger_name FROM pg_partition_tree(tbl), @extschema@._hellpk_clustering(relid) AS own
              WHERE level > 0 AND NOT own.inherited LOOP
    EXECUTE format('DROP TRIGGER %I ON %s', part.trigger_name, part.relid);
  END LOOP;

  -- Triggers fire in order of name, and this one must see what the others made of the row. It changes
  -- no row, so it may as well fire on a subscriber.
  trigger_name := coalesce(old.trigger_name, 'zz_hellpk_cluster');
  EXECUTE format('CREATE %s TRIGGER %I BEFORE INSERT ON %s FOR EACH ROW EXECUTE FUNCTION @extschema@._hellpk_place(%L, %s)',
                 CASE WHEN old.trigger_name IS NOT NULL THEN 'OR REPLACE' END, trigger_name, tbl,
                 coalesce(fillfactor::text, ''), arguments);
  EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tbl, trigger_name);
  PERFORM @extschema@._hellpk_mark_leaf(leaf, @extschema@._hellpk_index_for(leaf, columns), fillfactor)
  FROM @extschema@._hellpk_leaves(tbl) AS leaf;
END
$$;
COMMENT ON FUNCTION @extschema@.hellpk_cluster(regclass, name[], integer) IS
  'makes new rows go beside those with the same values in these columns';

CREATE FUNCTION @extschema@.hellpk_uncluster(tbl regclass)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  old record;
BEGIN
  PERFORM @extschema@._hellpk_lock_for_clustering(tbl);
  old := @extschema@._hellpk_clustering(tbl);
  IF old.trigger_name IS NULL THEN
    RAISE undefined_object USING MESSAGE = format('table %s is not kept clustered', tbl),
      HINT = CASE WHEN (@extschema@._hellpk_attachment(tbl)).key IS NULL
                  THEN 'The view hellpk_clustered lists those that are.'
                  ELSE 'It is attached. Call hellpk_detach(), or hellpk_attach() with placement => false.' END;
  END IF;
  PERFORM @extschema@._hellpk_unmark_leaf(leaf, @extschema@._hellpk_index_for(leaf, old.columns), old.fillfactor)
  FROM @extschema@._hellpk_leaves(tbl) AS leaf;
  EXECUTE format('DROP TRIGGER %I ON %s', old.trigger_name, tbl);
END
$$;
COMMENT ON FUNCTION @extschema@.hellpk_uncluster(regclass) IS 'undoes hellpk_cluster; no row moves';
