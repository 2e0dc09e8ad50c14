-- After pg_upgrade the trees are unbuilt: they answer by a scan, until a refresh rebuilds them.
DO $$ BEGIN
  ASSERT (SELECT array_agg(state) FROM fingerprint_trees) = '{unbuilt,unbuilt}';
  ASSERT table_fingerprint('process') = (SELECT process FROM remembered);
  ASSERT fingerprint_tree_aggregate('process', 'total', NULL::numeric) = (SELECT sum(n) FROM process);
END $$;
SELECT fingerprint_tree_refresh(table_name) FROM fingerprint_trees;
