# A snapshot older than a constraint can see rows that break it, so it must get no key range.

setup
{
  CREATE TABLE t (id hellpk UNIQUE, tenant integer);
  INSERT INTO t VALUES ('::', 1), (hellpk_new(hellpk_from_key(1)), 1);
  CREATE TABLE nullable (id hellpk UNIQUE, tenant integer);
  INSERT INTO nullable VALUES (NULL, 1), (hellpk_new(hellpk_from_key(1)), 1);
  ALTER TABLE t ALTER id SET NOT NULL;
  SELECT FROM hellpk_attach('nullable', 'tenant', key => 'id');
  CREATE FUNCTION stable_count() RETURNS bigint STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT count(*) FROM t WHERE tenant = 1); END';
  CREATE FUNCTION sql_count() RETURNS bigint STABLE LANGUAGE sql
    AS 'SELECT count(*) FROM t WHERE tenant = 1';
  CREATE FUNCTION wrapped_count() RETURNS bigint STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN sql_count(); END';
}
teardown { DROP TABLE t, nullable; DROP FUNCTION stable_count, sql_count, wrapped_count; }

session reader
setup { SET enable_seqscan = off; SET jit = off; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step old_cursor { BEGIN; DECLARE old CURSOR FOR SELECT stable_count(); }
step count { SELECT stable_count(), (SELECT count(*) FROM nullable WHERE tenant = 1) AS nullable; }
step old_sql_cursor { BEGIN; DECLARE old CURSOR FOR SELECT wrapped_count(); }
step sql_count { SELECT wrapped_count(); }
step fetch { FETCH old; }
step own_attach { SELECT FROM hellpk_attach('t', 'tenant', key => 'id'); }
step commit { COMMIT; }
step plan { EXPLAIN (COSTS OFF) SELECT * FROM t WHERE tenant = 1; }

session owner
step mend { DELETE FROM t WHERE id = '::'; DELETE FROM nullable WHERE id IS NULL; }
step attach { SELECT FROM hellpk_attach('t', 'tenant', key => 'id'); ALTER TABLE nullable ALTER id SET NOT NULL; }
step retouch
{
  ALTER TABLE t ALTER id SET STATISTICS 50;
  GRANT SELECT (id) ON t TO PUBLIC;
  DROP TRIGGER zz_hellpk ON t;
  ALTER TABLE t RENAME CONSTRAINT hellpk_parent TO renamed;
}
# From 18, NOT NULL can be added first and validated later, which leaves the column's entry as it was.
step declare_not_null
{
  DO $$ BEGIN
    IF current_setting('server_version_num')::int >= 180000 THEN
      EXECUTE 'ALTER TABLE nullable ADD NOT NULL id NOT VALID';
    END IF;
  END $$;
}
step validate
{
  DO $$ BEGIN
    IF current_setting('server_version_num')::int >= 180000 THEN
      ALTER TABLE nullable VALIDATE CONSTRAINT nullable_id_not_null;
    END IF;
  END $$;
}

# A transaction that is merely still running does not hold ranges back.
session bystander
step linger { BEGIN; SELECT txid_current() > 0; }
step leave { COMMIT; }

permutation snapshot mend attach count commit count
permutation snapshot mend own_attach count commit
# The plan that the newer snapshot makes must not serve the older one.
permutation old_cursor mend attach count fetch commit
permutation old_cursor mend own_attach count fetch commit
permutation declare_not_null snapshot mend validate count commit
permutation linger mend attach plan leave
# Before 18 a SQL function keeps its plan where no invalidation reaches it.
permutation old_sql_cursor mend attach sql_count fetch commit
permutation old_sql_cursor mend own_attach sql_count fetch commit
# Other changes to a constraint's catalog row take no range away, and give none.
permutation mend attach snapshot retouch plan commit
permutation snapshot mend attach retouch count commit
