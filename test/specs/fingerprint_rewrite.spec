# A reader that waited behind a rewrite of the table, or of one partition, still sees every row.

setup
{
  CREATE TABLE rewritten (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
  CREATE TABLE rewritten_low PARTITION OF rewritten FOR VALUES FROM (1) TO (41);
  CREATE TABLE rewritten_rest PARTITION OF rewritten DEFAULT;
  INSERT INTO rewritten SELECT generate_series(1, 100);
  CREATE VIEW rewritten_view AS SELECT id FROM rewritten;
  DO $$ BEGIN PERFORM fingerprint_tree_create('rewritten', jsonb_build_object('rows', 'count(*)')); END $$;
}
teardown { DROP TABLE rewritten CASCADE; }

session writer
setup { SET hellpk.tree_refresh_interval = 0; BEGIN; }
step alter_table { ALTER TABLE rewritten ALTER v TYPE bigint; }
step reload_partition { TRUNCATE rewritten_low; INSERT INTO rewritten_low SELECT generate_series(1, 40); }
step merge_partition { DROP TABLE rewritten_low; INSERT INTO rewritten SELECT generate_series(1, 40); }
step add_partition {
  CREATE TABLE rewritten_high PARTITION OF rewritten FOR VALUES FROM (200) TO (300);
  INSERT INTO rewritten VALUES (200);
}
step commit { COMMIT; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step fingerprint { SELECT fingerprint_count(table_fingerprint('rewritten')); }
step view { SELECT fingerprint_count(table_fingerprint('rewritten_view')); }
step aggregate { SELECT fingerprint_tree_aggregate('rewritten', 'rows', NULL::bigint); }
step reconcile { SELECT rows FROM reconcile_info(reconcile_open('rewritten')); }
step negentropy { SELECT rows FROM reconcile_info(negentropy_open('SELECT id, sha256(int4send(id)) FROM rewritten')); }
step end { ROLLBACK; }

permutation alter_table fingerprint commit
permutation alter_table reconcile commit
permutation reload_partition fingerprint commit
permutation reload_partition view commit
permutation reload_partition aggregate commit
permutation reload_partition reconcile commit
permutation reload_partition negentropy commit
permutation merge_partition fingerprint commit

# A snapshot that cannot be renewed gets an error, unless it has lost nothing.
permutation snapshot alter_table commit reconcile end
permutation snapshot merge_partition commit fingerprint end
permutation snapshot add_partition commit fingerprint end
