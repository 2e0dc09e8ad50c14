ANALYZE demo.listing;
CREATE TEMP TABLE tops AS
  SELECT top_number, min(top_name) AS name, hellpk_new(domain => 1) AS id
  FROM demo.listing WHERE path IS NOT NULL GROUP BY top_number;
CREATE TEMP TABLE folders AS
  SELECT folder_number, path, tops.id AS top_id, hellpk_new(tops.id, 2) AS id
  FROM demo.listing JOIN tops USING (top_number) WHERE path IS NOT NULL;
ANALYZE folders;

-- Every table of files is filled from this one, so all get the same rows in the same order.
CREATE UNLOGGED TABLE demo.arrivals AS
  SELECT row_number() OVER (ORDER BY seconds, line) AS arrival, id AS folder_id, top_id, name, size,
         to_timestamp(CASE WHEN abs(seconds) < 2e11 THEN seconds ELSE seconds * 'infinity' END) AS modified
  FROM demo.listing JOIN folders USING (folder_number);
DROP TABLE demo.listing;

INSERT INTO top_folder SELECT id, name FROM tops;
INSERT INTO folder SELECT id, top_id, path FROM folders;
INSERT INTO file
  SELECT hellpk_new(folder_id, 3, demo.key_time(modified)), folder_id, top_id, name, size, modified
  FROM demo.arrivals ORDER BY arrival;

CREATE UNLOGGED TABLE demo.uuid_file WITH (fillfactor = 90) AS
  SELECT demo.time_ordered_uuid(modified, arrival) AS id, folder_id::uuid, top_id::uuid,
         name, size, modified
  FROM demo.arrivals ORDER BY arrival;

CREATE TABLE demo.pages AS
  SELECT folder_id, peer.files, peer.pages AS by_uuid, ours.pages AS as_inserted
  FROM demo.pages_by_folder('demo.uuid_file') AS peer
  JOIN demo.pages_by_folder('file') AS ours USING (folder_id);
DROP TABLE demo.uuid_file;

SELECT (SELECT count(*) FROM top_folder) AS "top folders", (SELECT count(*) FROM folder) AS folders,
       count(*) AS files, count(*) FILTER (WHERE hellpk_time(id) IS NULL) AS "with a time no key holds"
FROM file;

\echo 'A key begins with its family and its parent, so relatives sort together:'
WITH chosen AS (SELECT folder.* FROM folder JOIN demo.pages ON folder_id = id
                ORDER BY by_uuid DESC, path LIMIT 1),
relatives AS (
  SELECT id, name FROM top_folder WHERE id = (SELECT top_id FROM chosen)
  UNION ALL SELECT id, path FROM chosen
  UNION ALL (SELECT id, name FROM file WHERE folder_id = (SELECT id FROM chosen) ORDER BY id DESC LIMIT 3))
SELECT id, to_hex(family) AS family, to_hex(parent) AS parent, created_at::timestamp, domain,
       right(name, 24) AS name
FROM relatives, hellpk_decode(id) ORDER BY domain, id;
