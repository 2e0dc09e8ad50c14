-- A cuckoo prefilter for a table whose keys are cleared as fast as they are made.
-- Run it with: psql -f examples/cleared_versions.sql
--
-- Each actor (a device, say) numbers its changes, and the table keeps only the versions that are
-- still current. A peer that has been offline then asks about every version it last heard of, and
-- nearly all of those have been cleared since.

CREATE TABLE current_version (
  actor int NOT NULL,
  version int NOT NULL,
  -- A prefilter takes one column, so the pair is packed into one.
  id bigint GENERATED ALWAYS AS (actor::bigint << 32 | version) STORED PRIMARY KEY,
  change text
) WITH (vacuum_index_cleanup = on);  -- forget keys even when few rows have died

CREATE INDEX current_version_filter ON current_version USING prefilter (id) WITH (filter = cuckoo);

-- 100 actors make 500 versions each, and a peer hears of them all.
INSERT INTO current_version (actor, version, change)
  SELECT actor, version, 'change ' || version
  FROM generate_series(1, 100) actor, generate_series(1, 500) version;
CREATE TABLE sync_request AS SELECT id FROM current_version;

-- Newer versions replace all but the last 20 of each actor's. VACUUM takes them out of the filter.
DELETE FROM current_version WHERE version <= 480;
INSERT INTO current_version (actor, version, change)
  SELECT actor, version, 'change ' || version
  FROM generate_series(1, 100) actor, generate_series(501, 980) version;
VACUUM ANALYZE current_version, sync_request;

-- The sync: of 50,000 versions asked for, 2,000 are left. The rest never reach the B-tree.
PREPARE sync AS
  SELECT count((SELECT change FROM current_version v WHERE v.id = r.id)) AS still_current
  FROM sync_request r;
EXECUTE sync;
EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF) EXECUTE sync;

DEALLOCATE sync;
DROP TABLE current_version, sync_request;
