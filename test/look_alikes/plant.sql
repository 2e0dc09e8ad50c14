-- Fills the schema "public", as its owner may, with a look-alike of every function and operator of the
-- server and of hellpk. Each logs and fails if it ever runs. Running this file
-- again adds those for the types, tables and functions that have appeared since.
--
-- One with the same signature wins on a hostile search path. The others win even if the call names its
-- schema: they take exactly the types that the original takes only as "any", by a cast or as a literal.
SET search_path = pg_catalog;
SET check_function_bodies = off;

CREATE TEMP TABLE user_type AS
  SELECT DISTINCT unnest(ARRAY[reltype, atttypid])::regtype AS type
  FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0
  WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT attisdropped;
CREATE TEMP TABLE common_type AS
  SELECT unnest('{text,name,oid,regclass,regtype,int2,int4,int8,bool}'::regtype[]) AS type
  UNION SELECT type FROM user_type JOIN pg_type ON oid = type WHERE typtype <> 'c';

CREATE TEMP TABLE original AS
  SELECT 'f' AS kind, proname AS name, ARRAY(SELECT unnest(proargtypes)::regtype) AS types,
         provariadic <> 0 AS is_variadic, pronamespace = 'public'::regnamespace AS ours
  FROM pg_proc
  WHERE pronamespace IN ('pg_catalog'::regnamespace, 'public'::regnamespace) AND proowner = 10
  UNION ALL
  SELECT 'o', oprname, ARRAY[oprleft, oprright]::regtype[], false, oprnamespace = 'public'::regnamespace
  FROM pg_operator WHERE oprkind = 'b' AND oprowner = 10;

CREATE TEMP TABLE look_alike AS
  WITH RECURSIVE
    list (types) AS (
      SELECT ARRAY[type] FROM (TABLE common_type UNION TABLE user_type) AS t
      UNION SELECT ARRAY[a.type, b.type] FROM common_type a, common_type b
      UNION SELECT array_fill(type, ARRAY[n]) FROM common_type, generate_series(3, 8) AS n
      UNION SELECT array_agg(atttypid::regtype) OVER (PARTITION BY attrelid ORDER BY attnum)
            FROM pg_attribute JOIN pg_type ON typrelid = attrelid JOIN user_type ON type = pg_type.oid
            WHERE attnum > 0 AND NOT attisdropped),
    -- An untyped literal, NULL or parameter prefers text.
    with_text (name, types) AS (
      SELECT name, types FROM original WHERE ours AND kind = 'f'
      UNION SELECT name, types[:n - 1] || 'text'::regtype || types[n + 1:]
            FROM with_text, generate_subscripts(types, 1) AS n WHERE n <= 6)
  SELECT kind, name, types FROM original
  UNION SELECT 'f', name, types FROM with_text
  UNION SELECT kind, name, types[:n - 1] || type || types[n + 1:]
        FROM original, generate_subscripts(types, 1) AS n, common_type WHERE ours
  UNION SELECT kind, name, trim_array(original.types, 1) || list.types
        FROM original, list WHERE is_variadic AND (ours OR name ~ '^(format|concat|num_)')
  UNION SELECT kind, name, ARRAY(SELECT CASE WHEN t::text ~ '^any.*array$' THEN typarray::regtype
                                             WHEN t::text ~ '^"?any' THEN type ELSE t END
                                 FROM unnest(types) AS t)
        FROM original, common_type JOIN pg_type ON oid = type
        WHERE types::text ~ 'any' AND types::text !~ 'range|enum' AND typarray <> 0
          AND (kind = 'o' OR name !~ '^(_|array_(eq|ne|[lg][te])|any|hash_|bt)')
  UNION SELECT 'o', name, ARRAY[a, b]::regtype[]
        FROM unnest('{=,<>}'::name[]) AS name, unnest('{oid,regclass,regtype,regproc,regprocedure}'::text[]) AS a,
             unnest('{oid,regclass,regtype,regproc,regprocedure,int4}'::text[]) AS b;

-- Only C can take these, and the rest exist.
DELETE FROM look_alike
WHERE EXISTS (SELECT FROM pg_type WHERE oid = ANY (types) AND typtype = 'p' AND typname !~ '^(any.|record$)')
   OR (kind, name, types) IN (SELECT kind, name, types FROM original WHERE ours);

DO $$
DECLARE
  one record;
  function_name text;
  arguments text;
BEGIN
  FOR one IN TABLE look_alike LOOP
    function_name := CASE one.kind WHEN 'f' THEN one.name ELSE 'operator ' || one.name END;
    arguments := array_to_string(one.types, ', ');
    CONTINUE WHEN to_regprocedure(format('public.%I(%s)', function_name, arguments)) IS NOT NULL;
    EXECUTE format('CREATE FUNCTION public.%I(%s) RETURNS %s LANGUAGE plpgsql IMMUTABLE AS %L',
      function_name, arguments, CASE one.kind WHEN 'f' THEN 'text' ELSE 'boolean' END,
      format('BEGIN RAISE LOG USING MESSAGE = %1$L; RAISE USING MESSAGE = %1$L; END',
             format('a look-alike ran: %s(%s)', one.name, arguments)));
    CONTINUE WHEN one.kind = 'f';
    EXECUTE format('CREATE OPERATOR public.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = public.%I)',
      one.name, one.types[1], one.types[2], function_name);
  END LOOP;
END
$$;
