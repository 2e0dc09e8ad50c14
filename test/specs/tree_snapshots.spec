# A tree is exact for each snapshot, and nobody waits for it but a second refresh.

setup
{
  CREATE TABLE item (id int PRIMARY KEY, value int);
  INSERT INTO item SELECT i, 0 FROM generate_series(1, 500) AS i;
  CREATE VIEW verdict AS
    SELECT (SELECT state FROM fingerprint_trees WHERE table_name = 'item'::regclass),
           table_fingerprint('item') = range_fingerprint(t) AS exact, sum(value)
    FROM item AS t;
}
teardown { DROP TABLE item CASCADE; }

session a
setup { SET hellpk.tree_refresh_interval = 0; SET enable_seqscan = off; SET jit = off; }
step a_create { SELECT fingerprint_tree_create('item'); }
step a_begin { BEGIN; }
step a_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT fingerprint_count(table_fingerprint('item')); }
step a_serializable_snapshot { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step a_count { SELECT fingerprint_count(table_fingerprint('item')); }
step a_write_many { UPDATE item SET value = value + 1; }
step a_write { UPDATE item SET value = value + 1 WHERE id = 1; }
step a_rule {
  CREATE VIEW ruled AS SELECT id FROM item;
  CREATE RULE twice AS ON INSERT TO ruled DO INSTEAD (UPDATE item SET value = value + 1 WHERE id = 2; SELECT state, exact FROM verdict);
}
step a_run_rule { INSERT INTO ruled VALUES (0); }
step a_refresh { SELECT fingerprint_tree_refresh('item'); }
step a_read { SELECT * FROM verdict; }
step a_commit { COMMIT; }

session b
setup { SET hellpk.tree_refresh_interval = 0; SET enable_seqscan = off; SET jit = off; }
step b_create { SELECT fingerprint_tree_create('item'); }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT value FROM item WHERE id = 1; }
step b_begin { BEGIN; }
step b_move_log { DO $$ BEGIN FOR i IN 1..40 LOOP PERFORM fingerprint_tree_refresh('item', true); END LOOP; END $$; }
step b_write { UPDATE item SET value = value + 10 WHERE id = 2; }
step b_write_far { UPDATE item SET value = value + 100 WHERE id = 400; }
step b_write_unlogged {
  ALTER TABLE item DISABLE TRIGGER hellpk_tree;
  UPDATE item SET value = 1000 WHERE id = 300;
  ALTER TABLE item ENABLE ALWAYS TRIGGER hellpk_tree;
}
step b_refresh { SELECT fingerprint_tree_refresh('item'); }
step b_read { SELECT * FROM verdict; }
step b_commit { COMMIT; }

# Writers to one leaf wait neither for each other nor for a refresh, which leaves what it cannot see.
permutation a_create a_begin a_write b_write b_refresh b_read a_read a_commit b_read
permutation a_create a_write a_begin a_refresh b_write b_read a_commit b_read

# Refreshes queue, and the second starts from the first's result.
permutation a_create a_write a_begin a_refresh b_write_far b_refresh a_commit b_read

# An old snapshot keeps its own version of the tree, or has none.
permutation a_create a_write a_snapshot b_write b_refresh a_read a_commit a_read
permutation a_snapshot b_write b_create a_read a_commit a_read

# A tree written under an old snapshot is right for everyone else.
permutation a_snapshot b_write a_create a_read a_commit b_read
permutation a_create a_write a_snapshot b_write b_refresh b_write_far a_refresh a_read a_commit b_read

# A transaction's own changes, in a log that its snapshot's header does not know.
permutation a_create a_snapshot b_move_log a_write_many a_read a_commit a_read

# And to a version that its snapshot does not see.
permutation a_create a_rule b_begin b_write a_run_rule b_commit a_read

# A trigger that was off for a moment.
permutation a_create a_begin a_read b_write_unlogged a_read a_commit

# Reading the tree conflicts with writers as reading the rows would.
permutation a_create a_serializable b_serializable a_write b_write_far a_commit b_commit
permutation a_create a_serializable_snapshot b_serializable b_write_far b_commit a_count a_write a_commit
