-- Seeded random schemas and queries: key ranges give what sequential scans give.
\pset format unaligned
CREATE SCHEMA attach_random;
SET search_path = attach_random, public;
SET jit = off;
SELECT setseed(0.25);

CREATE FUNCTION pick(VARIADIC options text[]) RETURNS text LANGUAGE sql
  RETURN options[1 + floor(random() * cardinality(options))];

-- Parents whose children share all 56 bits, and integers whose families share all 24.
CREATE TABLE twin AS
  SELECT unnest(array_agg(parent)) AS value
  FROM (SELECT n::numeric::hellpk AS parent FROM generate_series(1, 150000) n) candidates
  GROUP BY hellpk_floor(parent, '-infinity') HAVING count(*) > 1;
CREATE TABLE family_twin AS
  SELECT unnest(array_agg(n)) AS value FROM generate_series(1, 10000) n
  GROUP BY (hellpk_decode(hellpk_from_key(n))).family HAVING count(*) > 1;
SELECT (SELECT count(*) FROM twin) AS twins, (SELECT count(*) FROM family_twin) AS family_twins;

-- Makes `child` and `other`, which holds the values to look for.
CREATE PROCEDURE make_schema(type text) LANGUAGE plpgsql AS $$
DECLARE
  partitioning text := pick('', 'PARTITION BY HASH (parent)', 'PARTITION BY HASH (n)');
BEGIN
  DROP TABLE IF EXISTS child, other;
  EXECUTE format('CREATE TABLE child (n integer, id hellpk NOT NULL, parent %1$s, family %2$s) %3$s;
                  CREATE TABLE other (n integer, parent %1$s, family %2$s) %3$s;
                  CREATE INDEX ON child (%4$s)',
                 type, CASE type WHEN 'hellpk' THEN 'integer' ELSE type END, partitioning,
                 pick('id', 'id DESC', 'id, n'));
  IF partitioning <> '' THEN
    FOR part IN 0..1 LOOP
      EXECUTE format('CREATE TABLE child_%1$s PARTITION OF child FOR VALUES WITH (MODULUS 2, REMAINDER %1$s);
                      CREATE TABLE other_%1$s PARTITION OF other FOR VALUES WITH (MODULUS 2, REMAINDER %1$s)', part);
    END LOOP;
  END IF;
  PERFORM hellpk_attach('child', 'parent', CASE type WHEN 'hellpk' THEN 'family' END, key => 'id');
  IF type = 'hellpk' THEN
    INSERT INTO other SELECT 0, value, NULL FROM twin
      UNION ALL SELECT 1, hellpk_new(hellpk_from_key(value)), value FROM family_twin, generate_series(1, 2)
      UNION ALL SELECT 2, NULL, min(value) FROM family_twin;
  ELSE
    EXECUTE format('INSERT INTO other SELECT n %% 3, (%s)::%s FROM generate_series(-5, 5) n',
                   CASE type WHEN 'uuid' THEN 'md5(n::text)' ELSE 'n' END, type);
  END IF;
  INSERT INTO other VALUES (1);
  INSERT INTO child (n, parent, family) SELECT g, parent, family FROM other, generate_series(1, 8) g
  WHERE random() < 0.7;
  INSERT INTO other SELECT * FROM other WHERE random() < 0.2;
  ANALYZE child, other;
END $$;

CREATE FUNCTION random_query(type text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  col text := CASE type WHEN 'hellpk' THEN pick('parent', 'parent', 'family') ELSE 'parent' END;
  as_type text := CASE WHEN col = 'family' OR type ~ 'int' THEN pick('smallint', 'integer', 'bigint')
                       WHEN type = 'hellpk' THEN pick('hellpk', 'hellpk::uuid')
                       WHEN type = 'uuid' THEN 'uuid' ELSE pick('text', 'varchar') END;
  v text[];
  test text;
BEGIN
  EXECUTE format('SELECT ARRAY(SELECT quote_nullable(%I) || %L FROM other ORDER BY random() LIMIT 3)',
                 col, '::' || as_type) INTO v;
  test := format(pick('c.%s = %s', '%2$s = c.%1$s', 'c.%s = (SELECT %s)', 'c.%s IN (%s, %s, %s)',
                      'c.%s = %s OR %s = c.%1$s', 'c.%s = ANY ((SELECT ARRAY[%s, %s, %s, %2$s]) || NULL)',
                      'c.%s = %s AND c.id > (SELECT min(id) FROM child WHERE %1$s = %2$s)',
                      '(c.%s, c.n) IN ((%s, 1), (%s, 2), (%2$s, 3))', 'c.%s = %s OR c.%1$s IN (%3$s, %4$s, NULL)',
                      'c.%s = %s OR c.id = (SELECT max(id) FROM child)', 'c.%s = coalesce(%s, (SELECT %s))',
                      'c.%s IN (%s, %s) AND (SELECT min(id) FROM child WHERE %1$s = %2$s) < c.id',
                      'c.%s = ANY (ARRAY[%s, %s]) AND c.n IN (SELECT n FROM other WHERE n <> c.n - 9)'),
                 VARIADIC col || v);
  RETURN format(pick(
    'SELECT c FROM child c WHERE %1$s',
    'SELECT ARRAY(SELECT id FROM child c WHERE %1$s ORDER BY id ' || pick('', 'DESC') || ' LIMIT 7)',
    'SELECT o, c FROM other o ' || pick('', 'LEFT', 'RIGHT', 'FULL') || ' JOIN child c ON c.%2$s = o.%2$s'
      || pick('', ' AND c.n > o.n', ' WHERE %1$s', ' WHERE c.id IS NULL'),
    'SELECT o, c FROM other o LEFT JOIN child c ON %1$s',
    'SELECT o, c FROM other o ' || pick('', 'LEFT') || ' JOIN child c ON c.parent = o.parent OR (%1$s)',
    'SELECT o, c FROM other o ' || pick('', 'LEFT')
      || ' JOIN child c ON c.%2$s = (SELECT %2$s FROM other WHERE n = o.n ORDER BY 1 LIMIT 1)',
    'SELECT o, c FROM other o ' || pick('', 'LEFT') || ' JOIN child c ON c.%2$s = ANY (ARRAY[o.%2$s, o.%2$s])'
      || pick('', ' AND c.n = o.n'),
    'SELECT o FROM other o WHERE ' || pick('', 'NOT') || ' EXISTS (SELECT FROM child c WHERE c.%2$s = o.%2$s AND c.n = 3)',
    'SELECT c FROM child c WHERE c.%2$s IN (SELECT %2$s FROM other WHERE n = 1)',
    'SELECT o, l FROM other o, LATERAL (SELECT id FROM child c WHERE c.%2$s = o.%2$s ORDER BY id DESC LIMIT 2) l',
    'SELECT a, c FROM child a JOIN child c ON c.%2$s = a.%2$s AND c.id < a.id JOIN other o ON o.%2$s = a.%2$s WHERE o.n = 0',
    'SELECT o, c, p FROM other o LEFT JOIN (child c LEFT JOIN other p ON p.n = c.n) ON c.%2$s = o.%2$s',
    'WITH gone AS (DELETE FROM child c WHERE %1$s RETURNING c) TABLE gone',
    'WITH moved AS (UPDATE child c SET n = c.n FROM other o WHERE c.%2$s = o.%2$s AND o.n = 0 RETURNING c) TABLE moved'),
    test, col);
END $$;

-- Its rows as sorted text, and whether a range was used. Changes are undone.
CREATE FUNCTION run(query text, ranges boolean, OUT answer text[], OUT ranged boolean) LANGUAGE plpgsql AS $$
DECLARE found record; plan json;
BEGIN
  PERFORM set_config('hellpk.enable_key_ranges', ranges::text, true),
          set_config('enable_indexscan', ranges::text, true), set_config('enable_bitmapscan', ranges::text, true),
          set_config('enable_seqscan', (NOT ranges)::text, true), set_config('enable_material', 'off', true),
          set_config('enable_hashjoin', (NOT ranges)::text, true), set_config('enable_mergejoin', 'off', true),
          set_config('enable_partitionwise_join', ranges::text, true);
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  ranged := plan::text ~ 'Range Cond|Index Cond[^,]*id >=';
  FOR found IN EXECUTE query LOOP answer := answer || found::text; END LOOP;
  answer := ARRAY(SELECT unnest(answer) ORDER BY 1);
  RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;

SET client_min_messages = warning;
CREATE TABLE outcome (type text, query text, same boolean, ranged boolean, has_rows boolean);
DO $$
DECLARE type text;
BEGIN
  FOREACH type IN ARRAY '{hellpk,hellpk,hellpk,hellpk,hellpk,smallint,integer,bigint,uuid,text,varchar}'::text[] LOOP
    CALL make_schema(type);
    COMMIT;
    INSERT INTO outcome
    SELECT type, query, ours.answer = theirs.answer, ours.ranged, ours.answer <> '{}'
    FROM (SELECT random_query(type) FROM generate_series(1, 60)) AS q (query),
         run(query, true) ours, run(query, false) theirs;
  END LOOP;
END $$;
SELECT type, query FROM outcome WHERE NOT same;
SELECT type, avg((ranged AND has_rows)::integer) > 0.5 AS exercised FROM outcome GROUP BY type ORDER BY type;

DROP SCHEMA attach_random CASCADE;
