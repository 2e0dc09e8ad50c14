-- Fails unless everything that create_more.sql stored still works. It leaves nothing for check.sql.
INSERT INTO note (author, written) VALUES (md5('7')::uuid, '2026-06-01');
DELETE FROM payment WHERE n % 700 = 0;
DO $$ BEGIN
  ASSERT (SELECT (parent, time_column, domain) = ('author', 'written', 7) FROM hellpk_tables WHERE tbl = 'note'::regclass);
  ASSERT (SELECT count(*) = 101 AND every(hellpk_domain(id) = 7 AND abs(hellpk_time(id)::date - written) <= 1)
          FROM note WHERE author = md5('7')::uuid), 'keys carry the time column';
  ASSERT (SELECT rows FROM hellpk_locality('note')) = 2001;

  ASSERT fingerprint_tree_check('payment'), 'the tree is in use';
  ASSERT fingerprint_tree_aggregate('payment', 'refunds', NULL::bigint) = (SELECT count(*) FROM payment WHERE amount < 0);
  ASSERT fingerprint_tree_aggregate('payment', 'balance', NULL::course)
    = (SELECT balance((amount, amount)::course ORDER BY account, n) FROM payment);
END $$;
-- A new table's constraints must equal those that the earlier build made, or they could not be merged.
CREATE TABLE all_notes (LIKE note) PARTITION BY HASH (author);
ALTER TABLE all_notes ATTACH PARTITION note FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT hellpk_attach('all_notes', parent => 'author', key => 'id', time_column => 'written', domain => 7, fillfactor => 80);
DROP TABLE all_notes, payment;

-- A prefilter from the earlier build can keep its key unique, once the extension is updated.
DO $$ BEGIN
  IF to_regproc('prefilter_add_unique') IS NULL THEN RETURN; END IF;
  PERFORM prefilter_add_unique('ticket_key');
  INSERT INTO ticket VALUES (1, 0);
  ASSERT false, 'a duplicate is refused';
EXCEPTION WHEN unique_violation THEN
  ASSERT SQLERRM ~ '^duplicate key', SQLERRM;
END $$;
DROP TABLE ticket;
