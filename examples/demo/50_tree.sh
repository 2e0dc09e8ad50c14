# shellcheck shell=bash
heading "A stored tree: any key range's fingerprint, or total, without reading the range"

psql --quiet --tuples-only --no-align <<'SQL'
SET client_min_messages = warning;
SELECT fingerprint_tree_create('file', '{"bytes": "sum(size)"}') \gset
SELECT fingerprint_tree_refresh('file') \gset
SELECT format('The tree over %s files is %s, and takes %s.', (SELECT count(*) FROM file), state,
              pg_size_pretty(size_bytes))
FROM fingerprint_trees WHERE table_name = 'file'::regclass;

BEGIN;
UPDATE file SET size = size + 1 WHERE id IN (SELECT id FROM file LIMIT 10);
SELECT clock_timestamp() AS started \gset
SELECT range_fingerprint(file) AS by_rows, clock_timestamp() AS scanned FROM file \gset
SELECT table_fingerprint('file') AS by_tree, clock_timestamp() AS looked_up \gset
\echo After an update that is not yet committed:
SELECT format('  from the %s: %s in %s ms', source, regexp_replace(value, ':0*', ':0...'),
              round(1000 * extract(epoch FROM took), 1))
FROM (VALUES ('rows', :'by_rows', :'scanned'::timestamptz - :'started'),
             ('tree', :'by_tree', :'looked_up'::timestamptz - :'scanned')) AS v(source, value, took);
SELECT format('  size of the files in the lower half of the keys: %s from the rows, %s from the tree',
              (SELECT coalesce(sum(size), 0) FROM file WHERE id < '8000::'),
              coalesce(fingerprint_tree_aggregate('file', 'bytes', NULL::numeric, upper => '{8000::}'), 0));
ROLLBACK;

SELECT fingerprint_tree_drop('file') \gset
SQL
