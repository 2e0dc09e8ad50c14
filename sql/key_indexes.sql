\pset format unaligned
\pset tuples_only on
CREATE SCHEMA key_indexes;
SET search_path = key_indexes, public;

-- uuid holding the same bits is the independent answer throughout.
CREATE TABLE k AS
  SELECT id, id::uuid AS u FROM (
    SELECT hellpk_new(hellpk_from_key(CASE WHEN n % 2 = 0 THEN n % 3 ELSE n END)) AS id
    FROM generate_series(1, 30000) n) made ORDER BY md5(id::text);
ANALYZE k;
SELECT u AS probe FROM k ORDER BY u OFFSET 12345 LIMIT 1 \gset

CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN jsonb_path_query_array(plan, 'strict $.**."Node Type"');
END $$;
CREATE FUNCTION count_of(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE result bigint;
BEGIN
  EXECUTE format('SELECT count(*) FROM (%s) q', query) INTO result;
  RETURN result;
END $$;

-- Sorting: in memory, with abbreviations given up, and on disk.
SELECT array_agg(u ORDER BY id) = array_agg(u ORDER BY u) FROM k;
SELECT ARRAY(SELECT u FROM k ORDER BY id DESC) = ARRAY(SELECT u FROM k ORDER BY u DESC);
CREATE TABLE few AS
  SELECT hellpk_new(hellpk_from_key(n % 3)) AS id FROM generate_series(1, 50000) n ORDER BY md5(n::text);
SELECT ARRAY(SELECT id FROM few ORDER BY id)::uuid[] = ARRAY(SELECT id::uuid FROM few ORDER BY 1);
SET work_mem = '64kB';
SELECT ARRAY(SELECT u FROM k ORDER BY id) = ARRAY(SELECT u FROM k ORDER BY u);
RESET work_mem;

-- Each index class answers each of its operators, against a key and a uuid, from either side.
CREATE FUNCTION check_class(definition text, operators text[], probe uuid) RETURNS text LANGUAGE plpgsql
  SET enable_seqscan = off AS $$
DECLARE op text; type text; form text; query text;
BEGIN
  EXECUTE 'CREATE INDEX tested ON k USING ' || definition;
  FOREACH op IN ARRAY operators LOOP
    FOREACH type IN ARRAY '{hellpk,uuid}'::text[] LOOP
      FOREACH form IN ARRAY ARRAY['%1$s %2$s %3$L::%4$s', '%3$L::%4$s %2$s %1$s',
                                  '%1$s %2$s ANY (ARRAY[%3$L, md5(''''), %3$L]::text[]::%4$s[])'] LOOP
        query := 'SELECT u FROM k WHERE ' || format(form, 'id', op, probe, type);
        ASSERT plan_of(query) ~ 'Index', query;
        ASSERT count_of(query) = count_of('SELECT FROM k WHERE ' || format(form, 'u', op, probe, 'uuid')), query;
      END LOOP;
    END LOOP;
  END LOOP;
  DROP INDEX tested;
  RETURN definition;
END $$;
SET jit = off;
SELECT check_class(definition, operators::text[], :'probe') FROM (VALUES
  ('btree (id)', '{<,<=,=,>=,>}'), ('hash (id)', '{=}'), ('brin (id)', '{<,<=,=,>=,>}'),
  ('brin (id hellpk_minmax_multi_ops)', '{<,<=,=,>=,>}'), ('brin (id hellpk_bloom_ops)', '{=}')
) AS classes (definition, operators);
SELECT count(*) FROM k WHERE id <> :'probe'::uuid AND NOT (:'probe'::hellpk = id);

-- Every join method, with the types either way round.
CREATE UNIQUE INDEX ON k (id);
CREATE TABLE some_k AS SELECT * FROM k LIMIT 100;
CREATE FUNCTION check_joins(method text) RETURNS TABLE (condition text, used boolean, matches bigint)
  LANGUAGE plpgsql AS $$
DECLARE query text;
BEGIN
  PERFORM set_config('enable_' || name, (name = method)::text, true)
  FROM unnest('{hashjoin,mergejoin,nestloop}'::text[]) AS name;
  FOREACH condition IN ARRAY '{k.id = s.id, k.id = s.u, s.u = k.id, k.id = s.u AND k.id = s.id}'::text[] LOOP
    query := 'SELECT FROM k JOIN some_k s ON ' || condition;
    used := plan_of(query) ~* left(method, 4);
    matches := count_of(query);
    RETURN NEXT;
  END LOOP;
END $$;
SELECT method, joins.* FROM unnest('{hashjoin,mergejoin,nestloop}'::text[]) AS method, check_joins(method) joins;
SELECT count(*) FROM k WHERE id NOT IN (SELECT u FROM some_k);

-- Estimates, min and max through the index and in parallel, arrays.
SELECT plan_of('SELECT max(id) FROM k');
SELECT plan_of(format('SELECT * FROM k WHERE id < %L', min(id))) ~ 'Index',
       plan_of(format('SELECT * FROM k WHERE id > %L', min(id))) ~ 'Seq' FROM k;
BEGIN;
SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0; SET LOCAL min_parallel_table_scan_size = 0;
SELECT plan_of('SELECT min(id), max(id) FROM few');
SELECT min(id) = (SELECT id::uuid FROM few ORDER BY 1 LIMIT 1),
       max(id) = (SELECT id::uuid FROM few ORDER BY 1 DESC LIMIT 1) FROM few;
ROLLBACK;
SELECT '{::1,::2}'::hellpk[] @> '{::2}', '{::1}'::hellpk[] < '{::2}', hash_array('{::1}'::hellpk[]) IS NOT NULL;

-- Equal keys are stored once.
CREATE TABLE repeated AS SELECT hellpk_from_key(n % 5) AS id FROM generate_series(1, 20000) n;
CREATE INDEX merged ON repeated (id);
CREATE INDEX unmerged ON repeated (id) WITH (deduplicate_items = off);
SELECT pg_relation_size('merged') * 3 < pg_relation_size('unmerged');

-- Siblings spread evenly over hash partitions, and a uuid prunes them.
CREATE TABLE parted (id hellpk) PARTITION BY HASH (id);
SELECT format('CREATE TABLE parted_%s PARTITION OF parted FOR VALUES WITH (MODULUS 4, REMAINDER %1$s)', n)
FROM generate_series(0, 3) n \gexec
INSERT INTO parted SELECT hellpk_new('::') FROM generate_series(1, 8000);
SELECT count(*) BETWEEN 1700 AND 2300 FROM parted GROUP BY tableoid;
SELECT plan_of(query), count_of(query)
FROM format('SELECT FROM parted WHERE id = %L::uuid', (SELECT min(id)::uuid FROM parted)) AS query;

-- Row security does not stop index use, and a driver can bind a uuid.
CREATE ROLE regress_key_reader;
GRANT USAGE ON SCHEMA key_indexes TO regress_key_reader;
GRANT SELECT, INSERT ON k TO regress_key_reader;
ALTER TABLE k ENABLE ROW LEVEL SECURITY;
CREATE POLICY everyone ON k USING (u IS NOT NULL);
SET ROLE regress_key_reader;
SET plan_cache_mode = force_generic_plan;
PREPARE put (uuid) AS INSERT INTO k VALUES ($1, $1);
PREPARE get (uuid) AS SELECT id FROM k WHERE id = $1;
EXECUTE put ('00000000-0000-0000-0000-000000000007');
EXECUTE get ('00000000-0000-0000-0000-000000000007');
EXPLAIN (COSTS OFF) EXECUTE get ('00000000-0000-0000-0000-000000000007');
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA key_indexes CASCADE;
DROP ROLE regress_key_reader;
