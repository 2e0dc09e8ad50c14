VACUUM ANALYZE top_folder, folder, file;

CREATE TABLE demo.clustered AS SELECT folder_id, pages AS clustered FROM demo.pages_by_folder('file');

-- The folders that take the most pages to read under UUIDs, then the means.
CREATE VIEW demo.groups AS
  (SELECT row_number() OVER (ORDER BY by_uuid DESC, path) AS place, right(path, 44) AS folder, folder_id
   FROM demo.pages JOIN folder ON id = folder_id ORDER BY place LIMIT 3)
  UNION ALL SELECT 4, '(mean of folders with 100 files or more)', folder_id FROM demo.pages WHERE files >= 100
  UNION ALL SELECT 5, '(mean of all folders)', folder_id FROM demo.pages;

SELECT folder, round(avg(files)) AS files, round(avg(by_uuid), 1) AS "time-ordered UUID",
       round(avg(as_inserted), 1) AS "hellpk before", round(avg(clustered), 1) AS "hellpk after"
FROM demo.groups JOIN demo.pages USING (folder_id) JOIN demo.clustered USING (folder_id)
GROUP BY place, folder ORDER BY place;
