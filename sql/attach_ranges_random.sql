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

-- The same for uuid keys: parents of versions 4, 7 and 8 whose children share 54 bits with another's.
CREATE TABLE uuid_twin AS
  WITH base AS (
    SELECT overlay(overlay(CASE version WHEN '4' THEN md5(n::text) ELSE '018f' || left(md5(n::text), 28) END
                           PLACING version FROM 13) PLACING '9' FROM 17)::uuid AS root
    FROM unnest('{4,7}'::text[]) AS version, generate_series(1, 3) n),
  candidate AS (
    SELECT root, root AS parent FROM base
    -- Of one family, so that only the 26 bits of the parent field must agree.
    UNION ALL SELECT root, hellpk_uuid_named(root, n::text) FROM base, generate_series(1, 10000) n)
  SELECT unnest(array_agg(parent)) AS value, (array_agg(root))[1] AS root FROM candidate
  GROUP BY hellpk_uuid_floor(parent, '-infinity') HAVING count(*) > 1 OR bool_or(parent = root);
-- A UUID and the root that stands for it share a prefix too.
INSERT INTO uuid_twin SELECT hellpk_uuid_from_key(root), root FROM uuid_twin WHERE value = root;
SELECT substr(value::text, 15, 1) AS version, count(*) FROM uuid_twin GROUP BY 1 ORDER BY 1;

-- Makes `child` and `other`, which holds the values to look for.
CREATE PROCEDURE make_schema(key text, type text) LANGUAGE plpgsql AS $$
DECLARE
  partitioning text := pick('', 'PARTITION BY HASH (parent)', 'PARTITION BY HASH (n)');
BEGIN
  DROP TABLE IF EXISTS child, other;
  EXECUTE format('CREATE TABLE child (n integer, id %5$s NOT NULL, parent %1$s, family %2$s) %3$s;
                  CREATE TABLE other (n integer, parent %1$s, family %2$s) %3$s;
                  CREATE INDEX ON child (%4$s)',
                 type, CASE type WHEN 'hellpk' THEN 'integer' ELSE type END, partitioning,
                 pick('id', 'id DESC', 'id, n'), key);
  IF partitioning <> '' THEN
    FOR part IN 0..1 LOOP
      EXECUTE format('CREATE TABLE child_%1$s PARTITION OF child FOR VALUES WITH (MODULUS 2, REMAINDER %1$s);
                      CREATE TABLE other_%1$s PARTITION OF other FOR VALUES WITH (MODULUS 2, REMAINDER %1$s)', part);
    END LOOP;
  END IF;
  PERFORM hellpk_attach('child', 'parent', CASE type WHEN key THEN 'family' END, key => 'id');
  IF type = 'hellpk' THEN
    INSERT INTO other SELECT 0, value, NULL FROM twin
      UNION ALL SELECT 1, hellpk_new(hellpk_from_key(value)), value FROM family_twin, generate_series(1, 2)
      UNION ALL SELECT 2, NULL, min(value) FROM family_twin;
  ELSIF type = key THEN
    INSERT INTO other SELECT hashtext(value::text) & 1, value, root FROM uuid_twin
      UNION ALL SELECT DISTINCT 2, NULL::uuid, root FROM uuid_twin;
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

CREATE FUNCTION random_query(key text, type text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  col text := CASE type WHEN key THEN pick('parent', 'parent', 'family') ELSE 'parent' END;
  as_type text := CASE WHEN (col, key) = ('family', 'hellpk') OR type ~ 'int' THEN pick('smallint', 'integer', 'bigint')
                       WHEN type = 'hellpk' THEN pick('hellpk', 'hellpk::uuid')
                       WHEN type = 'uuid' THEN 'uuid' ELSE pick('text', 'varchar') END;
  v text[];
  test text;
BEGIN
  EXECUTE format('SELECT ARRAY(SELECT quote_nullable(%I) || %L FROM other ORDER BY random() LIMIT 3)',
                 col, '::' || as_type) INTO v;
  test := format(pick('c.%s = %s', '%2$s = c.%1$s', 'c.%s = (SELECT %s)', 'c.%s IN (%s, %s, %s)',
                      'c.%s = %s OR %s = c.%1$s', 'c.%s = ANY ((SELECT ARRAY[%s, %s, %s, %2$s]) || NULL)',
                      'c.%s = %s AND c.id > (SELECT id FROM child WHERE %1$s = %2$s ORDER BY id LIMIT 1)',
                      '(c.%s, c.n) IN ((%s, 1), (%s, 2), (%2$s, 3))', 'c.%s = %s OR c.%1$s IN (%3$s, %4$s, NULL)',
                      'c.%s = %s OR c.id = (SELECT id FROM child ORDER BY id DESC LIMIT 1)', 'c.%s = coalesce(%s, (SELECT %s))',
                      'c.%s IN (%s, %s) AND (SELECT id FROM child WHERE %1$s = %2$s ORDER BY id LIMIT 1) < c.id',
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
CREATE TABLE outcome (key text, type text, query text, same boolean, ranged boolean, has_rows boolean);
DO $$
DECLARE key text; type text;
BEGIN
  FOR key, type IN
    SELECT 'hellpk', unnest('{hellpk,hellpk,hellpk,hellpk,hellpk,smallint,integer,bigint,uuid,text,varchar}'::text[])
    UNION ALL SELECT 'uuid', unnest('{uuid,uuid,uuid,uuid,integer,bigint,text}'::text[])
  LOOP
    CALL make_schema(key, type);
    COMMIT;
    INSERT INTO outcome
    SELECT key, type, query, ours.answer = theirs.answer, ours.ranged, ours.answer <> '{}'
    FROM (SELECT random_query(key, type) FROM generate_series(1, 60)) AS q (query),
         run(query, true) ours, run(query, false) theirs;
  END LOOP;
END $$;
SELECT key, type, query FROM outcome WHERE NOT same;
SELECT key, type, avg((ranged AND has_rows)::integer) > 0.5 AS exercised FROM outcome GROUP BY 1, 2 ORDER BY 1, 2;

DROP SCHEMA attach_random CASCADE;
