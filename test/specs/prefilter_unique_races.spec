# Races for one key, in different partitions of a table with a unique prefilter.

setup
{
  CREATE TABLE claims (id int, day int, v int) PARTITION BY RANGE (day);
  CREATE TABLE claims_0 PARTITION OF claims FOR VALUES FROM (0) TO (1);
  CREATE TABLE claims_1 PARTITION OF claims FOR VALUES FROM (1) TO (2);
  CREATE TABLE claims_2x PARTITION OF claims FOR VALUES FROM (2) TO (9) PARTITION BY LIST (day);
  INSERT INTO claims VALUES (1, 0, 0);
  CREATE INDEX ON claims (id, v);
  CREATE INDEX claims_key ON claims USING prefilter (id);
  CREATE TABLE filled AS SELECT 2 AS id, 2 AS day, 0 AS v;
  CREATE TABLE empty (LIKE claims);
  -- Holds an inserted row back between its indexes and its check.
  CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(17); RETURN NULL; END';
  CREATE TRIGGER a_pause AFTER INSERT ON claims FOR EACH ROW WHEN (NEW.v = -1) EXECUTE FUNCTION pause();
  DO $$ BEGIN PERFORM prefilter_add_unique('claims_key'); END $$;
}
teardown { DROP TABLE IF EXISTS claims, filled, empty, claims_0; DROP FUNCTION pause; }

session a
step a_begin { BEGIN; }
step a_insert { INSERT INTO claims VALUES (2, 0, 0); }
step a_insert_new { INSERT INTO claims VALUES (2, 3, 0); }
step a_delete { DELETE FROM claims WHERE id = 1; }
step a_rekey { UPDATE claims SET id = 2 WHERE id = 1; }
step a_update { UPDATE claims SET v = 1 WHERE id = 1; }
step a_move { UPDATE claims SET day = 1 WHERE id = 1; }
step a_lock { SELECT id FROM claims WHERE id = 1 FOR UPDATE; }
step a_attach { ALTER TABLE claims_2x ATTACH PARTITION filled FOR VALUES IN (2); }
step a_attach_empty { ALTER TABLE claims_2x ATTACH PARTITION empty FOR VALUES IN (3); }
step a_detach { ALTER TABLE claims DETACH PARTITION claims_0; }
step a_pause { SELECT FROM pg_advisory_xact_lock(17); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { SET deadlock_timeout = '10ms'; }
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM claims; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM claims; }
step b_begin { BEGIN; }
step b_one { INSERT INTO claims_1 VALUES (1, 1, 0); }
step b_two { INSERT INTO claims_1 VALUES (2, 1, 0); }
step b_two_paused { INSERT INTO claims_1 VALUES (2, 1, -1); }
step b_three { INSERT INTO claims_1 VALUES (3, 1, 0); }
step b_attach { INSERT INTO empty VALUES (2, 9, 0);
                ALTER TABLE claims ATTACH PARTITION empty FOR VALUES FROM (9) TO (10); }
step b_add { SELECT FROM prefilter_add_unique('claims_key'); }
step b_commit { COMMIT; }

session c
setup { SET deadlock_timeout = '10min'; }
step c_two { INSERT INTO claims VALUES (2, 0, 0); }
step c_drop { SELECT FROM prefilter_drop_unique('claims_key'); }
step rows { SELECT id, day FROM claims ORDER BY id, day; }

# The second writer waits for the first, and only for the same key.
permutation a_begin a_insert b_three b_two a_commit rows
permutation a_begin a_insert b_two a_rollback rows
permutation a_begin a_rekey b_two a_commit rows
# An old snapshot hides no row from the check.
permutation b_repeatable a_insert b_two b_commit rows
permutation b_serializable a_insert b_two b_commit rows
permutation b_repeatable a_delete b_one b_commit rows
# A key that is being given up, kept or moved.
permutation a_begin a_delete b_one a_commit rows
permutation a_begin a_delete b_one a_rollback rows
permutation a_begin a_rekey b_one a_commit rows
permutation a_begin a_update b_one a_commit rows
permutation a_begin a_move b_one a_commit rows
permutation a_begin a_lock b_one a_commit rows
permutation a_begin a_detach b_one a_commit rows
# ATTACH before a writer, after one, between a writer's row and its check, and beside another ATTACH.
permutation a_begin a_attach b_two a_commit rows
permutation a_begin a_attach b_two a_rollback rows
permutation b_begin b_two a_attach b_commit rows
permutation a_begin a_attach_empty a_insert_new b_two a_commit rows
permutation a_begin a_attach b_attach a_commit rows
# A row that is written but not yet checked already holds its key. Both wait, and the server picks one.
permutation a_begin a_pause b_two_paused c_two(b_two_paused) a_commit rows
# Adding the rule sees a duplicate that commits while it waits for its lock.
permutation c_drop a_begin a_insert b_two b_add a_commit rows
