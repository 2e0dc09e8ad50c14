-- Key ranges must serve a connection's first query, so planning a table has to load the library.
-- A hellpk key's operator class does that, but uuid's is built in. So such a table gets a statistics
-- object, whose expression the planner simplifies. A support function is the cheapest way into C.
CREATE FUNCTION @extschema@._hellpk_loaded_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'hellpk_loaded_support' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@._hellpk_loaded() RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_loaded' LANGUAGE c STABLE PARALLEL SAFE SUPPORT @extschema@._hellpk_loaded_support;

-- Gives a table and each of its partitions that statistics object, or takes it away.
CREATE FUNCTION @extschema@._hellpk_set_loaders(tbl regclass, wanted boolean)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  member record;
  loader text;
BEGIN
  PERFORM @extschema@._hellpk_require_ownership(tbl);
  FOR member IN
    SELECT class.oid::regclass AS tbl, relname, relnamespace::regnamespace AS schema, relowner::regrole AS owner,
           stxnamespace::regnamespace AS loader_schema, stxname, pg_has_role(stxowner, 'USAGE') AS may_drop
    FROM pg_class AS class
    LEFT JOIN pg_statistic_ext AS statistics ON stxrelid = class.oid AND EXISTS (
      SELECT FROM pg_depend WHERE (classid, objid, refclassid) = (statistics.tableoid, statistics.oid, 'pg_proc'::regclass::oid)
                              AND refobjid = '@extschema@._hellpk_loaded()'::regprocedure)
    WHERE class.oid IN (SELECT tbl UNION SELECT relid FROM pg_partition_tree(tbl))
      AND relkind IN ('r', 'p') AND relpersistence <> 't' AND (stxname IS NULL) = wanted
    ORDER BY class.oid
  LOOP
    IF wanted THEN
      SELECT format('%s.%I', member.schema, candidate) INTO STRICT loader
      FROM generate_series(0, 999) AS n, format('hellpk%s_%s', nullif(n, 0), member.relname) AS whole,
           CAST(whole AS name) AS candidate
      WHERE NOT EXISTS (SELECT FROM pg_statistic_ext WHERE stxnamespace = member.schema AND stxname = candidate)
      ORDER BY n LIMIT 1;
      -- With a target of 0, ANALYZE gathers nothing for it.
      EXECUTE format('CREATE STATISTICS %1$s ON (@extschema@._hellpk_loaded()) FROM %2$s;
                      ALTER STATISTICS %1$s SET STATISTICS 0; ALTER STATISTICS %1$s OWNER TO %3$s',
                     loader, member.tbl, member.owner);
    ELSIF member.may_drop THEN
      EXECUTE format('DROP STATISTICS %s.%I', member.loader_schema, member.stxname);
    ELSE
      RAISE WARNING 'statistics object %.% belongs to another role, and stays', member.loader_schema, member.stxname
        USING HINT = 'It does no harm, but its owner must drop it before DROP EXTENSION.';
    END IF;
  END LOOP;
END
$$;
