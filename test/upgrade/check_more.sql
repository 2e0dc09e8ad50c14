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
DROP TABLE note, payment;
