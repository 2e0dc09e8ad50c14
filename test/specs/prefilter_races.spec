# Writers and old snapshots against builds, loads, growth and rebuilds. Column b has a Bloom filter
# and column c a cuckoo filter; `seen` looks a key up through both.

setup
{
  CREATE TABLE raced (b int, c int, note text) WITH (autovacuum_enabled = off, fillfactor = 50);
  INSERT INTO raced SELECT n, n FROM generate_series(1, 1000) n;
  CREATE INDEX raced_b ON raced USING prefilter (b) WITH (deferred, false_positive_rate = 0.00001);
  CREATE INDEX raced_c ON raced USING prefilter (c)
    WITH (deferred, false_positive_rate = 0.00001, filter = cuckoo);
  CREATE FUNCTION seen(key int, OUT by_bloom bigint, OUT by_cuckoo bigint, OUT by_scan bigint)
  LANGUAGE sql STABLE AS $$
    SELECT (SELECT count(*) FROM raced WHERE b = key), (SELECT count(*) FROM raced WHERE c = key),
           (SELECT count(*) FROM raced WHERE b + 0 = key)
  $$;
}
teardown { DROP FUNCTION seen; DROP TABLE raced; }

session writer
step begin_write { BEGIN; }
step insert { INSERT INTO raced VALUES (-1, -1); }
# After the delete and a VACUUM, this lands on the first page.
step refill { INSERT INTO raced SELECT -n, -n FROM generate_series(1, 300) n; }
step grow { INSERT INTO raced SELECT -n, -n FROM generate_series(2, 5000) n; }
step hot_update { UPDATE raced SET note = 'new' WHERE b = 1; }
step change_key { UPDATE raced SET b = -1, c = -1 WHERE b = 1; }
step delete { DELETE FROM raced WHERE b BETWEEN 1 AND 50; }
step commit_write { COMMIT; }
step roll_back { ROLLBACK; }
step make_room { VACUUM (INDEX_CLEANUP on) raced; }

session keeper
step load_a_page { SELECT prefilter_load('raced_b', 1) AS b, prefilter_load('raced_c', 1) AS c; }
step load { SELECT prefilter_load('raced_b') AS b, prefilter_load('raced_c') AS c; }
step vacuum { VACUUM (INDEX_CLEANUP on) raced; }
step drop { DROP INDEX raced_b, raced_c; }
step create {
  CREATE INDEX raced_b ON raced USING prefilter (b);
  CREATE INDEX raced_c ON raced USING prefilter (c) WITH (filter = cuckoo);
}
step create_partial { CREATE INDEX raced_b ON raced USING prefilter (b) WHERE b IS NOT NULL; }
step defer_partial { CREATE INDEX raced_b ON raced USING prefilter (b) WITH (deferred) WHERE b IS NOT NULL; }
step rebuild { REINDEX INDEX raced_b; }
step reindex { REINDEX TABLE CONCURRENTLY raced; }
step check { SELECT prefilter_check('raced_b') AS b, prefilter_check('raced_c') AS c; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step see_old { SELECT * FROM seen(1); }
step see_new { SELECT * FROM seen(-1); }
step open_cursor {
  DECLARE keys CURSOR FOR
    SELECT (SELECT count(*) FROM raced WHERE b = n) + (SELECT count(*) FROM raced WHERE c = n) AS found
    FROM generate_series(1, 2) n;
}
step fetch { FETCH keys; }
step update_either { UPDATE raced SET note = 'rechecked' WHERE c = ANY (ARRAY[1, -1]) RETURNING *; }
step finish { COMMIT; }

# A row that was inserted before the load began, and commits after it ends.
permutation begin_write insert load commit_write see_new check
# A statement that began before the generation was published.
permutation begin_write hot_update load_a_page insert load commit_write see_old see_new check
# Rows that arrive behind the loader, and enough of them to grow what it is filling.
permutation drop delete make_room create grow load_a_page refill load see_new check
# A deletion that rolls back after the load.
permutation begin_write delete load roll_back see_old check
# An old snapshot keeps its rows through a load, a VACUUM and a fold.
permutation snapshot delete load grow vacuum see_old finish vacuum see_old check
# It also keeps a key that a HOT update replaced before the index existed.
permutation drop snapshot change_key create see_old see_new finish see_old see_new
permutation drop snapshot change_key create_partial see_old finish see_new
permutation drop snapshot change_key defer_partial rebuild see_old finish see_new
# A running query whose generation is replaced, and whose pages are then reused.
permutation load snapshot open_cursor fetch grow vacuum refill grow grow vacuum fetch finish
# The loader meets a heap-only tuple, whose slot is later recycled for a row that dies.
permutation hot_update load hot_update vacuum begin_write refill roll_back vacuum see_old check
# A concurrent rebuild waits for a writer.
permutation load begin_write insert reindex commit_write load see_new check
# An update rechecks a row whose key changed to one that the filter had refused.
permutation load begin_write change_key update_either commit_write
