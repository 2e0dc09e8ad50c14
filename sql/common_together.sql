-- Key ranges, prefilters and a tree on one partitioned table.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA together;
SET search_path = together, public;
SET jit = off;
SET enable_seqscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;

CREATE TABLE item (id hellpk, tenant integer NOT NULL, day integer, token integer, PRIMARY KEY (id, day))
  PARTITION BY RANGE (day);
CREATE TABLE item_old PARTITION OF item FOR VALUES FROM (0) TO (5);
CREATE TABLE item_new PARTITION OF item DEFAULT;
SELECT hellpk_attach('item', 'tenant'), fingerprint_tree_create('item');
CREATE INDEX by_id ON item USING prefilter (id);
CREATE INDEX by_tenant ON item USING prefilter (tenant) WITH (filter = cuckoo);
INSERT INTO item (tenant, day, token) SELECT n % 101, n % 10, n FROM generate_series(1, 5000) n;
ANALYZE item;

-- Whether it is a Key Ranges scan, which gets no gate, and the answer with and without both.
CREATE FUNCTION compared(query text, OUT uses_ranges boolean, OUT found_rows bigint, OUT same boolean)
  LANGUAGE plpgsql SET hellpk.enable_key_ranges = on SET hellpk.enable_prefilter = on AS $$
DECLARE
  answer_of text := format('SELECT array_agg(q::text ORDER BY q::text) FROM (%s) q', query);
  plan json;
  fast text[];
  plain text[];
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || answer_of INTO plan;
  EXECUTE answer_of INTO fast;
  SET LOCAL hellpk.enable_key_ranges = off;
  SET LOCAL hellpk.enable_prefilter = off;
  EXECUTE answer_of INTO plain;
  uses_ranges := plan::text ~ 'Key Ranges' AND plan::text !~ 'Prefilter.*Key Ranges';
  found_rows := cardinality(fast);
  same := fast = plain;
END $$;

SELECT compared('SELECT * FROM item WHERE tenant IN (1, 2, 999)');
SELECT compared('SELECT * FROM item WHERE tenant IN (1, 2) ORDER BY id DESC LIMIT 60');
SELECT compared('SELECT n, (SELECT sum(token) FROM item WHERE tenant = ANY (ARRAY[n, 999]))
                 FROM generate_series(95, 105) n');

-- Writes that find their rows through both, and move them between partitions and parents.
UPDATE item SET day = 9 - day WHERE tenant IN (1, 999);
UPDATE item SET tenant = 999, id = hellpk_new(hellpk_from_key(999)) WHERE tenant IN (2, 3);
MERGE INTO item USING (VALUES (4), (998)) AS wanted (tenant) ON item.tenant = wanted.tenant
  WHEN MATCHED THEN DELETE
  WHEN NOT MATCHED THEN INSERT (tenant, day) VALUES (wanted.tenant, 0);
SELECT compared('SELECT * FROM item WHERE tenant IN (1, 2, 4, 998, 999)');
SELECT prefilter_check('by_id'), prefilter_check('by_tenant'), fingerprint_tree_check('item'),
       table_fingerprint('item') = (SELECT range_fingerprint(item) FROM item);

SET client_min_messages = warning;
DROP SCHEMA together CASCADE;
