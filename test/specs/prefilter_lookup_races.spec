# Lookups that were planned against the parent alone, beside concurrent updates and DDL.

setup
{
  CREATE TABLE p (id int, day int, v int) PARTITION BY LIST (day);
  CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0);
  CREATE TABLE p1 (v int, day int, id int);
  ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1);
  CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
  INSERT INTO p SELECT n, n % 3, 0 FROM generate_series(1, 3000) n;
  CREATE INDEX ON p (id);
  CREATE INDEX ON p USING prefilter (id) WITH (false_positive_rate = 0.000001);
  CREATE TABLE spare AS SELECT 1 AS id, 3 AS day, 7 AS v;
  CREATE TABLE totals AS SELECT 1 AS day, 0 AS total;
  ANALYZE p;
}
teardown { DROP TABLE IF EXISTS p, p1, spare, totals; }

session writer
step begin { BEGIN; }
step bump { UPDATE p SET v = v + 1 WHERE id = 1; }
step rekey { UPDATE p SET id = 9000 WHERE id = 1; }
step move { UPDATE p SET day = 0 WHERE id = 1; }
step add_total { UPDATE totals SET total = 10; }
step attach { ALTER TABLE p ATTACH PARTITION spare FOR VALUES IN (3); }
step detach { ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY; }
step drop { DROP TABLE p1; }
step lock_other { LOCK p2; }
step rewrite_other { TRUNCATE p2; }
step write_skew { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM p WHERE id = 9001; INSERT INTO p VALUES (9000, 2, 0); }
step commit { COMMIT; }

session reader
setup
{
  LOAD 'hellpk';
  SET plan_cache_mode = force_generic_plan;
  PREPARE find(int) AS SELECT * FROM p WHERE id = $1;
  DO $$ BEGIN EXECUTE 'EXECUTE find(0)'; END $$;
}
step plan { EXPLAIN (COSTS OFF) EXECUTE find(1); }
step find { EXECUTE find(1); }
step find_pruned { SELECT * FROM p WHERE id = 1 AND day < 2; }
step update { UPDATE p SET v = v + 10 WHERE id IN (1, 2) RETURNING *; }
step update_either { UPDATE p SET v = v + 10 WHERE id IN (1, 9000) RETURNING *; }
step delete { DELETE FROM p WHERE id = 1 AND v = 0 RETURNING *; }
step lock { SELECT * FROM p WHERE id IN (1, 2) ORDER BY id FOR UPDATE; }
step skip { SELECT * FROM p WHERE id IN (1, 2) FOR UPDATE SKIP LOCKED; }
step update_from { UPDATE totals t SET total = total + p.id FROM p WHERE p.id IN (1, 2) AND p.day = t.day RETURNING t.*; }
step hold { BEGIN; EXECUTE find(1); }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; EXECUTE find(9000); }
step insert { INSERT INTO p VALUES (9001, 0, 0); }
step end { COMMIT; }
teardown { DEALLOCATE ALL; }

# Rechecks. In the third, the row has by then a key that the filter refused.
permutation plan begin bump update commit
permutation begin rekey update commit
permutation begin rekey update_either commit
permutation begin bump delete commit
permutation begin move update commit
permutation begin bump skip lock commit
permutation begin add_total update_from commit
# A cached plan beside changes to the partitions.
permutation begin attach find commit find
permutation hold detach(end) find end find
permutation begin drop find commit
# A partition that is refused or pruned is not waited for.
permutation begin lock_other find rewrite_other find_pruned commit
# A plan from before the transaction became serializable still takes predicate locks.
permutation serializable write_skew insert commit end
