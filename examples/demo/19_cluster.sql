CREATE TABLE demo.plain_file (id bigint PRIMARY KEY, folder_id uuid, name text, size bigint);
CREATE INDEX ON demo.plain_file (folder_id);
CREATE TABLE demo.clustered_file (LIKE demo.plain_file INCLUDING ALL);
\echo '  SELECT hellpk_cluster(''clustered_file'', ''{folder_id}'')'
\echo
DO $$ BEGIN PERFORM hellpk_cluster('demo.clustered_file', '{folder_id}'); END $$;
INSERT INTO demo.plain_file SELECT arrival, folder_id::uuid, name, size FROM demo.arrivals ORDER BY arrival;
INSERT INTO demo.clustered_file SELECT * FROM demo.plain_file ORDER BY id;

SELECT folder, round(avg(plain.pages), 1) AS "pages, left alone", round(avg(kept.pages), 1) AS "kept clustered"
FROM demo.groups JOIN demo.pages_by_folder('demo.plain_file') AS plain USING (folder_id)
JOIN demo.pages_by_folder('demo.clustered_file') AS kept USING (folder_id)
GROUP BY place, folder ORDER BY place;

SELECT tbl, state, rows, parents, pages_per_parent, ideal_pages_per_parent
FROM hellpk_clustered, hellpk_locality(tbl);
