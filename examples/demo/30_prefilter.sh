# shellcheck shell=bash
heading "Prefilter: find files by id in a table partitioned by something else"
psql --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 <<'SQL'
CREATE TABLE archive (id hellpk, name text) PARTITION BY HASH (name);
SELECT format('CREATE TABLE archive_%s PARTITION OF archive FOR VALUES WITH (MODULUS 32, REMAINDER %s)', n, n)
  FROM generate_series(0, 31) n \gexec
INSERT INTO archive SELECT id, name FROM file LIMIT 200000;
CREATE INDEX archive_btree ON archive (id);
CREATE INDEX archive_filter ON archive USING prefilter (id);
CREATE TEMP TABLE wanted AS SELECT id FROM archive ORDER BY random() LIMIT 10000;
ANALYZE archive, wanted;

CREATE FUNCTION pg_temp.look_up(label text) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
  started timestamptz := clock_timestamp();
  files bigint := (SELECT count((SELECT name FROM archive a WHERE a.id = w.id)) FROM wanted w);
BEGIN
  RETURN format('%-22s %s files found in %s ms', label, files,
                round(1000 * extract(epoch FROM clock_timestamp() - started)));
END $$;
SET hellpk.enable_prefilter = off;
SELECT pg_temp.look_up('32 B-trees:');
RESET hellpk.enable_prefilter;
SELECT pg_temp.look_up('with their prefilters:');

SELECT format('The B-trees take %s, the prefilters %s.',
  (SELECT pg_size_pretty(sum(pg_relation_size(relid))) FROM pg_partition_tree('archive_btree')),
  (SELECT pg_size_pretty(sum(pg_relation_size(relid))) FROM pg_partition_tree('archive_filter')));

SELECT FROM prefilter_add_unique('archive_filter');
CREATE FUNCTION pg_temp.repeat_an_id() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO archive SELECT id, 'another name' FROM wanted LIMIT 1;
  RETURN 'accepted';
EXCEPTION WHEN unique_violation THEN RETURN SQLERRM;
END $$;
SELECT 'An id that is taken, under another name: ' || pg_temp.repeat_an_id();

BEGIN;
SELECT FROM pg_advisory_xact_lock('archive'::regclass::oid::bigint);
WITH batch AS (TABLE wanted UNION ALL SELECT hellpk_new() FROM generate_series(1, 100)),
     added AS (INSERT INTO archive SELECT DISTINCT id, 'new' FROM batch b
               WHERE NOT EXISTS (SELECT FROM archive WHERE id = b.id) RETURNING id)
SELECT format('Of a batch of %s ids, %s were new.', (SELECT count(*) FROM batch), count(*)) FROM added;
COMMIT;
DROP TABLE archive;
SQL
