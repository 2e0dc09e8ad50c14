CREATE EXTENSION hellpk;

CREATE TABLE top_folder (id hellpk PRIMARY KEY DEFAULT hellpk_new(domain => 1), name text NOT NULL);
CREATE TABLE folder (id hellpk PRIMARY KEY, top_id hellpk NOT NULL, path text NOT NULL);
CREATE TABLE file (
  id hellpk PRIMARY KEY,
  folder_id hellpk NOT NULL,
  top_id hellpk NOT NULL,
  name text NOT NULL,
  size bigint NOT NULL,
  modified timestamptz NOT NULL
);

-- Placement is off for now, to show what the key does alone.
DO $$ BEGIN
  PERFORM hellpk_attach('folder', parent => 'top_id', domain => 2);
  PERFORM hellpk_attach('file', parent => 'folder_id', family => 'top_id', domain => 3,
                        placement => false);
END $$;

CREATE SCHEMA demo;

-- What list_files.pl prints.
CREATE UNLOGGED TABLE demo.listing (
  line serial, top_number integer, folder_number integer, top_name text, path text,
  name text, size bigint, seconds float8
);

-- A key holds a time from July 2018 to January 2044. Other files get one that says "unknown".
CREATE FUNCTION demo.key_time(modified timestamptz) RETURNS timestamptz IMMUTABLE
  RETURN CASE WHEN modified BETWEEN '2018-07-02Z' AND '2043-11-01Z' THEN modified ELSE '-infinity' END;

-- As uuidv7() makes them: milliseconds first, and the rest ascending within one.
CREATE FUNCTION demo.time_ordered_uuid(modified timestamptz, arrival bigint) RETURNS uuid IMMUTABLE
  RETURN (lpad(to_hex(least(greatest(date_part('epoch', modified) * 1000, 0), 2e14)::bigint), 12, '0')
          || '70008' || lpad(to_hex(arrival), 15, '0'))::uuid;

CREATE FUNCTION demo.pages_by_folder(tbl regclass)
  RETURNS TABLE (folder_id hellpk, files bigint, pages bigint) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY EXECUTE format(
    'SELECT folder_id::hellpk, sum(n)::bigint, count(*)
     FROM (SELECT folder_id, count(*) AS n FROM %s GROUP BY folder_id, (ctid::text::point)[0]) AS page
     GROUP BY folder_id', tbl);
END $$;
