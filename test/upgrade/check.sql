-- Fails unless everything that create.sql stored still works, for reading and for writing.
CREATE FUNCTION pg_temp.plan(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan text;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT YAML) ' || query INTO plan;
  RETURN plan;
END $$;

CREATE PROCEDURE pg_temp.check_structures() LANGUAGE plpgsql AS $$
DECLARE
  index regclass;
BEGIN
  FOREACH index IN ARRAY '{grown_bloom,grown_cuckoo,built_cuckoo}'::regclass[] LOOP
    ASSERT (SELECT state FROM prefilter_info(index)) = 'complete', index;
    ASSERT prefilter_check(index) >= (SELECT count(*) FROM process), index;
  END LOOP;
  -- A filter that has given up would say "maybe" to everything.
  ASSERT (SELECT count(*) FILTER (WHERE prefilter_may_contain('grown_bloom', hellpk_from_key(n))) < 100
             AND count(*) FILTER (WHERE prefilter_may_contain('grown_cuckoo', n + 1000000)) < 100
             AND count(*) FILTER (WHERE prefilter_may_contain('built_cuckoo', n::text)) < 100
          FROM generate_series(1::bigint, 2000) AS n), 'absent keys are refused';

  ASSERT fingerprint_tree_check('process') AND fingerprint_tree_check('event'), 'the trees are in use';
  ASSERT table_fingerprint('process') = (SELECT range_fingerprint(process) FROM process);
  ASSERT fingerprint_tree_aggregate('process', 'total', NULL::numeric) = (SELECT sum(n) FROM process);
END $$;

ANALYZE;
DO $$
DECLARE
  one server := (SELECT server FROM server ORDER BY id OFFSET 50 LIMIT 1);
BEGIN
  ASSERT (SELECT md5(string_agg(id::text || hellpk_decode(id)::text, '' ORDER BY id)) FROM process)
         = (SELECT keys FROM remembered), 'keys read and sort as before';
  ASSERT table_fingerprint('process') = (SELECT process FROM remembered);
  ASSERT table_fingerprint('event')::text = (SELECT event FROM remembered);
  ASSERT (SELECT count(*) FROM hellpk_tables WHERE validated) = 4, 'the tables are attached';
  INSERT INTO memo (tenant) VALUES (7);
  ASSERT pg_temp.plan('SELECT * FROM memo WHERE tenant = 7') ~ 'memo_pkey'
     AND (SELECT count(*) FROM memo WHERE tenant = 7) = 51, 'uuid keys';
  ASSERT pg_temp.plan(format('SELECT * FROM process WHERE server_id = %L', one.id)) ~ 'process_pkey';
  ASSERT (SELECT count(*) FROM process WHERE server_id = one.id) = 300, 'a parent''s range';
  ASSERT (SELECT count(*) FROM event WHERE tenant = 'tenant 7') = 100, 'a text parent''s range';
  ASSERT pg_temp.plan('SELECT * FROM process WHERE n = 5') ~ 'Prefilter', 'lookups are gated';
  SET LOCAL enable_seqscan = off;
  ASSERT (SELECT sum((SELECT count(*) FROM hashed WHERE hashed.id = server.id)) FROM server) = 100,
    'hash partitions and indexes';
END $$;
CALL pg_temp.check_structures();

SELECT add_processes(30001, 30050);
DELETE FROM process WHERE n % 700 = 0;
INSERT INTO event (tenant) SELECT 'tenant ' || n % 50 FROM generate_series(1, 20) AS n;
CALL pg_temp.check_structures();

-- Enough for the filters to grow and shrink again.
SELECT add_processes(30051, 45000);
DELETE FROM process WHERE n % 7 = 0;
VACUUM;
SELECT fingerprint_tree_refresh('process'), fingerprint_tree_refresh('event');
CALL pg_temp.check_structures();
DO $$ BEGIN
  ASSERT prefilter_load('half_loaded') AND prefilter_check('half_loaded') > 2000, 'a load goes on';
END $$;

INSERT INTO task SELECT n % 10, n FROM generate_series(5001, 10000) AS n;
DO $$ BEGIN
  ASSERT (SELECT state = 'active' AND columns = '{customer}' AND pages_per_parent < 12
          FROM hellpk_clustered, hellpk_locality(tbl) WHERE tbl = 'task'::regclass), 'rows are still placed';
END $$;

DO $$ BEGIN
  ASSERT pg_temp.plan($q$SELECT * FROM receipt WHERE shop = 7 AND number = '17'$q$) ~ 'Prefilter Lookup'
     AND (SELECT year FROM receipt WHERE shop = 7 AND number = '17') = 2027, 'a lookup by two columns';
  INSERT INTO receipt VALUES (7, '17', 2026);
  ASSERT false, 'a duplicate is refused';
EXCEPTION WHEN unique_violation THEN
  ASSERT SQLERRM ~ 'receipt_key', SQLERRM;
END $$;
