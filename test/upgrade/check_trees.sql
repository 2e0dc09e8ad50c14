-- Fails unless the trees of create_trees.sql came through the update, with no help.
DO $$
DECLARE
  states text := (SELECT string_agg(table_name || ' ' || state, ', ' ORDER BY table_name::text) FROM fingerprint_trees);
BEGIN
  ASSERT states = 'disabled disabled, failing failed, large ready, making ready, small ready', states;
  ASSERT fingerprint_tree_check('small') AND fingerprint_tree_check('large');
  ASSERT fingerprint_tree_aggregate('small', 'x', NULL::bigint) = (SELECT sum(3 * n) FROM small), 'a third role''s function';
  ASSERT fingerprint_tree_aggregate('large', 'x', NULL::integer) = 2500;
  ASSERT NOT EXISTS (SELECT FROM pg_matviews), 'the shared store is gone';
  ASSERT NOT EXISTS (SELECT FROM pg_depend WHERE objid = 'by_aggregate'::regclass AND deptype = 'e'),
    'no aggregate ran within the update';
END $$;
