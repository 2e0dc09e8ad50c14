CREATE FUNCTION @extschema@._hellpk_rows_per_page(tbl regclass, OUT leaf oid, OUT rows_per_page float8)
  RETURNS SETOF record AS 'MODULE_PATHNAME', 'hellpk_rows_per_page' LANGUAGE c STRICT ROWS 10;
CREATE FUNCTION @extschema@._hellpk_page_of(tid) RETURNS bigint
  AS 'MODULE_PATHNAME', 'hellpk_page_of' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

-- A small table is read whole. In a large one, sampled rows pick the parents, whose key ranges are
-- then read. A parent is picked in proportion to its rows, so it is weighed by their inverse. The
-- first few picks show how many can be afforded. Each pick is looked up in every partition, so
-- with many of those there are fewer picks, and a larger table is read whole.
CREATE FUNCTION @extschema@.hellpk_locality(tbl regclass, OUT rows bigint, OUT parents bigint,
    OUT pages_per_parent numeric, OUT ideal_pages_per_parent numeric, OUT needs_repack boolean)
  LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
  most_pages_read_whole CONSTANT integer := 4000;
  more_per_partition CONSTANT integer := 10;
  sampled_pages CONSTANT integer := 2000;
  most_picks CONSTANT integer := 1000;
  least_picks CONSTANT integer := 200;
  most_lookups CONSTANT integer := 200000;
  most_rows_per_parent CONSTANT integer := 5000;
  first_picks CONSTANT integer := 30;

  key name := (@extschema@._hellpk_attachment(tbl)).key;
  parent name := (@extschema@._hellpk_attachment(tbl)).parent;
  parent_sql text := coalesce(@extschema@._hellpk_relative(tbl, parent, 'parent'::text),
                              'NULL::@extschema@.hellpk');
  -- A table that inherits from this one is placed and repacked on its own.
  -- Without its schema, a temporary table's name could mean one of the WITH queries below.
  source text := (SELECT format('%s%s.%I', CASE WHEN relkind <> 'p' THEN 'ONLY ' END,
                                relnamespace::regnamespace, relname)
                  FROM pg_class WHERE oid = tbl);
  table_pages float8;
  leaves integer;
  searchable boolean;
  -- Rows per page, by leaf. As a table to join, it could be read through for every row.
  density jsonb;
  -- A query for each parent's rows, pages and ideal pages; %s is the rows to take them from.
  per_parent CONSTANT text := $q$
    SELECT parent, sum(n) AS n, sum(pages) AS pages,
           sum(1 + (n - 1) / ($1 -> leaf::text)::float8) AS ideal
    FROM (SELECT parent, leaf, count(*) AS n, count(DISTINCT @extschema@._hellpk_page_of(ctid)) AS pages
          FROM (%s) AS found GROUP BY parent, leaf) AS per_leaf
    GROUP BY parent$q$;
  children_of_picked CONSTANT text := format($q$
    SELECT picked.parent, tableoid AS leaf, ctid FROM %1$s AS child
    WHERE child.%2$I::@extschema@.hellpk OPERATOR(@extschema@.>=) @extschema@._hellpk_first_child(picked.parent)
      AND child.%2$I::@extschema@.hellpk OPERATOR(@extschema@.<=) @extschema@._hellpk_last_child(picked.parent)
    ORDER BY child.%2$I LIMIT $4$q$, source, coalesce(key, ''));
BEGIN
  PERFORM @extschema@._hellpk_require_read(tbl);
  IF key IS NULL THEN
    RAISE undefined_object USING MESSAGE = format('table %s is not attached', tbl),
      HINT = 'Call hellpk_attach() first.';
  END IF;
  SELECT sum(pg_relation_size(leaf)) / current_setting('block_size')::integer, count(*),
         parent IS NULL OR every(@extschema@._hellpk_key_index(leaf, key) IS NOT NULL)
    INTO table_pages, leaves, searchable FROM @extschema@._hellpk_leaves(tbl) AS leaf;
  -- Keys that predate an unvalidated CHECK may lie outside their parent's range.
  searchable := searchable AND (SELECT convalidated FROM pg_constraint
                                WHERE conrelid = tbl AND conname = 'hellpk_parent');
  density := (SELECT jsonb_object_agg(leaf, rows_per_page) FROM @extschema@._hellpk_rows_per_page(tbl));

  IF table_pages > most_pages_read_whole + more_per_partition * (leaves - 1) AND searchable THEN
    EXECUTE format($q$
      WITH sample AS (SELECT %2$s AS parent, hashtid(ctid) AS shuffle
                      FROM %1$s TABLESAMPLE SYSTEM (100 * $2) REPEATABLE (0)),
      total AS (SELECT count(*) / $2 AS n, count(parent) / $2 AS with_parent FROM sample),
      shuffled AS (SELECT parent FROM sample WHERE parent IS NOT NULL ORDER BY shuffle LIMIT $3),
      afforded AS (SELECT $5 * $5 * $4 / greatest(count(*), 1) AS picks
                   FROM (SELECT DISTINCT parent FROM (TABLE shuffled LIMIT $5) AS s) AS picked,
                        LATERAL (%3$s) AS child),
      picked AS (SELECT parent, count(*) / sum(count(*)) OVER () * (SELECT with_parent FROM total) AS share
                 FROM (TABLE shuffled LIMIT (TABLE afforded)) AS s GROUP BY parent),
      -- Of a very large parent only the first rows are read, and stand for all of them.
      weighed AS (SELECT share / n AS weight, pages, ideal,
                         share / CASE WHEN n < $4 THEN n ELSE greatest(n, share) END AS parents
                  FROM picked, LATERAL (%4$s) AS measured)
      SELECT (SELECT n FROM total), coalesce(sum(parents), 0),
             sum(weight * pages) / sum(parents), sum(weight * ideal) / sum(parents) FROM weighed$q$,
      source, parent_sql, children_of_picked, format(per_parent, children_of_picked))
      INTO rows, parents, pages_per_parent, ideal_pages_per_parent
      USING density, sampled_pages / table_pages,
            greatest(least_picks, least(most_picks, most_lookups / leaves)), most_rows_per_parent, first_picks;
  ELSE
    EXECUTE format($q$
      SELECT coalesce(sum(n), 0), count(parent), avg(pages) FILTER (WHERE parent IS NOT NULL),
             avg(ideal) FILTER (WHERE parent IS NOT NULL) FROM (%s) AS measured$q$,
      format(per_parent, format('SELECT %s AS parent, tableoid AS leaf, ctid FROM %s', parent_sql, source)))
      INTO rows, parents, pages_per_parent, ideal_pages_per_parent USING density;
  END IF;

  needs_repack := coalesce(pages_per_parent > 2 * ideal_pages_per_parent, false);
  pages_per_parent := round(pages_per_parent, 1);
  ideal_pages_per_parent := round(ideal_pages_per_parent, 1);
END
$$;
COMMENT ON FUNCTION @extschema@.hellpk_locality(regclass) IS
  'how many pages hold each parent''s rows, beside how many would after a repack';
