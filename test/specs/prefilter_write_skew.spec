# Each transaction finds a key absent, then inserts the key that the other looked for.

setup
{
  CREATE TABLE claims (b int UNIQUE, c int UNIQUE);
  INSERT INTO claims SELECT 2 * n, 2 * n FROM generate_series(1, 5000) n;
  CREATE INDEX ON claims USING prefilter (b);
  CREATE INDEX ON claims USING prefilter (c) WITH (filter = cuckoo);
  ANALYZE claims;
}
teardown { DROP TABLE claims; }

# The first session's plans are made before its transaction is serializable.
session first
setup
{
  PREPARE by_bloom AS SELECT count(*) FROM claims WHERE b = 1;
  PREPARE by_cuckoo AS SELECT count(*) FROM claims WHERE c = 1;
  DO $$ BEGIN EXECUTE 'EXECUTE by_bloom'; EXECUTE 'EXECUTE by_cuckoo'; END $$;
}
step begin1 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step bloom1 { EXECUTE by_bloom; }
step cuckoo1 { EXECUTE by_cuckoo; }
step take_theirs1 { INSERT INTO claims VALUES (9001, 9001); }
step take_own1 { INSERT INTO claims VALUES (1, 1); }
step commit1 { COMMIT; }
teardown { DEALLOCATE ALL; }

session second
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step bloom2 { SELECT count(*) FROM claims WHERE b = 9001; }
step cuckoo2 { SELECT count(*) FROM claims WHERE c = 9001; }
step take_theirs2 { INSERT INTO claims VALUES (1, 1); }
step take_own2 { INSERT INTO claims VALUES (9001, 9001); }
step commit2 { COMMIT; }

permutation begin1 bloom1 bloom2 take_theirs1 take_theirs2 commit1 commit2
permutation begin1 cuckoo1 cuckoo2 take_theirs1 take_theirs2 commit1 commit2
# Transactions on distant keys do not conflict.
permutation begin1 bloom1 bloom2 take_own1 take_own2 commit1 commit2
