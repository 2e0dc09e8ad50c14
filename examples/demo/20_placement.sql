CREATE TABLE demo.placed_file (LIKE file, PRIMARY KEY (id));
DO $$ BEGIN
  PERFORM hellpk_attach('demo.placed_file', parent => 'folder_id', family => 'top_id', domain => 3);
END $$;
INSERT INTO demo.placed_file (folder_id, top_id, name, size, modified)
  SELECT folder_id, top_id, name, size, modified FROM demo.arrivals ORDER BY arrival;
ANALYZE demo.placed_file;

SELECT folder, round(avg(by_uuid), 1) AS "time-ordered UUID",
       round(avg(placed.pages), 1) AS "never repacked", round(avg(clustered), 1) AS "just clustered"
FROM demo.groups JOIN demo.pages USING (folder_id) JOIN demo.clustered USING (folder_id)
JOIN demo.pages_by_folder('demo.placed_file') AS placed USING (folder_id)
GROUP BY place, folder ORDER BY place;

SELECT count(*) > 0 AS has_files FROM demo.pages \gset
\if :has_files
  SELECT round(pg_relation_size('demo.placed_file')::numeric / pg_relation_size('file'), 2) AS growth \gset
  \echo 'Its heap is' :growth 'times the size of the clustered one.'
  \echo
  \echo 'No index holds folder_id. The planner turns the condition into a range of the primary key:'
  SELECT folder_id FROM demo.pages ORDER BY abs(files - 100), folder_id LIMIT 1 \gset
  \echo '  SELECT * FROM placed_file WHERE folder_id =' :'folder_id'
  \echo
  -- With few files, or one folder, reading the whole table would be cheaper.
  SET enable_seqscan = off;
  \pset tuples_only on
  \pset format unaligned
  EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF)
    SELECT * FROM demo.placed_file WHERE folder_id = :'folder_id';
\endif

SET client_min_messages = warning;
DROP SCHEMA demo CASCADE;
