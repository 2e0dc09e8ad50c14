# A row that changes while a range scan waits for it is tested again.

setup
{
  CREATE TABLE t (id hellpk PRIMARY KEY, tenant integer, n integer);
  SELECT FROM hellpk_attach('t', 'tenant');
  INSERT INTO t (tenant, n) VALUES (1, 10), (2, 20), (3, 30);
}
teardown { DROP TABLE t; }

session first
setup { BEGIN; }
step change { UPDATE t SET n = n + 1 WHERE tenant = 1; UPDATE t SET tenant = NULL WHERE tenant = 2; }
step read { SELECT count(*) FROM t WHERE tenant IN (4, 6); }
step write { INSERT INTO t (tenant) VALUES (5); }
step serializable { SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step commit { COMMIT; }

session second
setup { SET enable_seqscan = off; SET jit = off; }
step list { WITH u AS (UPDATE t SET n = n + 100 WHERE tenant IN (1, 2, 3) RETURNING tenant, n) SELECT * FROM u ORDER BY n; }
step joined
{
  WITH u AS (UPDATE t SET n = n + add FROM (VALUES (0, 100), (1, 200), (2, 300)) v (before, add)
             WHERE tenant IN (before + 1, -1) AND id > (SELECT hellpk_floor(hellpk_from_key(before + 1), '-infinity'))
             RETURNING tenant, n)
  SELECT * FROM u ORDER BY n;
}
step single { SELECT n FROM t WHERE tenant = 2 FOR UPDATE; }
step skew { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM t WHERE tenant = 5; INSERT INTO t (tenant) VALUES (4); }
step finish { COMMIT; }

permutation change list commit
permutation change joined commit
permutation change single commit
# Write skew is still caught.
permutation serializable read skew write commit finish
