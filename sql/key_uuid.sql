-- Keys that are version 8 UUIDs, and named keys of both formats.
\pset format unaligned
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\set v4 '''a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11''::uuid'
\set v7 '''017f22e2-79b0-7cc3-98c4-dc0c0c07398f''::uuid'
\set v8 '''01234567-89ab-8def-8011-223344556677''::uuid'

-- Over the whole window, keys are valid, keep their time, and sort by it.
SELECT count(*), every(id::text ~ '^.{14}8.{4}[89ab]') AS valid,
       every(at - hellpk_uuid_time(id) BETWEEN '0 s' AND '2.999999 s') AS timed,
       every(id >= hellpk_uuid_floor(:v8, at) AND id < hellpk_uuid_floor(:v8, at + '3 s')) AS bounded,
       array_agg(at ORDER BY id) = array_agg(at ORDER BY at) AS ordered
FROM generate_series('2018-07-01 00:13:40'::timestamptz, '2044-01-06', '23:59:58') AS at, hellpk_uuid(:v8, 5, at) AS id;
SELECT count(DISTINCT id), every(id::text ~ '^.{14}8.{4}[89ab].*c$') AS valid
FROM (SELECT hellpk_uuid(domain => 12) AS id FROM generate_series(1, 10000)) AS roots;

SELECT hellpk_uuid_time(:v4) IS NULL AS v4, hellpk_uuid_time(:v7) IS NULL AS v7,
       hellpk_uuid_time('01234567-89ab-8def-c011-223344556677') IS NULL AS other_variant,
       hellpk_uuid_time(hellpk_uuid(NULL, 0, '-infinity')) IS NULL AS unknown, hellpk_decode(:v4::hellpk, 'uuid');
SELECT * FROM hellpk_decode('11111122-2222-8bff-bfff-f44444444445', 'uuid');

-- A parent of version 8 hands down its family. Any other is replaced by its root.
SELECT left(hellpk_uuid(:v8)::text, 6),
       hellpk_uuid_floor(:v4, '2027-01-01') = hellpk_uuid_floor(hellpk_uuid_from_key(:v4), '2027-01-01') AS v4,
       hellpk_uuid_check_family(hellpk_uuid(hellpk_uuid(:v7)), :v7) AS v7;
SELECT count(DISTINCT left(hellpk_uuid(format('017f22e2-79b0-7cc3-98c4-dc0c0c07%s', n)::uuid)::text, 6)) AS families
FROM generate_series(1000, 1099) AS n;

-- A small integer is its own family, also when written as text.
SELECT every((hellpk_decode(hellpk_uuid_from_key(n)::hellpk, 'uuid')).family = n
             AND hellpk_uuid_from_key(n) = hellpk_uuid_from_key(n::text))
FROM (SELECT generate_series(0, 16777215, 255)) AS numbers (n);
SELECT key, left(hellpk_uuid_from_key(key)::text, 6) FROM unnest('{5,05,-5,+5,5x,16777215,16777216,4294967301,""}'::text[]) AS key;

SELECT hellpk_uuid_check_parent(hellpk_uuid(:v4), :v4), hellpk_uuid_check_parent(NULL, :v4), hellpk_uuid_check_parent(:v8, NULL);
SELECT hellpk_uuid_check_parent(:v8, :v4);
SELECT hellpk_uuid_check_parent(:v4, NULL);
SELECT hellpk_uuid_check_family(:v8, :v4);

-- Named keys.
SELECT hellpk_uuid_check_parent(hellpk_uuid_named(:v4, 'a'), :v4), hellpk_check_parent(hellpk_named('1::', 'a', 3), '1::'),
       hellpk_time(hellpk_named('1::', 'a')), hellpk_uuid_time(hellpk_uuid_named(:v8, 'a')),
       hellpk_domain(hellpk_named('1::', 'a', 3)), hellpk_named(NULL, 'a') = hellpk_from_key('a') AS root,
       hellpk_named('1::', NULL) IS NULL AS no_name;
SELECT count(DISTINCT hellpk_uuid_named(:v8, n::text)) FROM generate_series(1, 10000) AS n;
SELECT hellpk_uuid_named(:v8, 'a', 16);
SELECT hellpk_named('1::', 'a', NULL);

-- An untyped parameter still resolves.
PREPARE untyped AS SELECT hellpk_new($1), hellpk_uuid($2), hellpk_uuid_floor($3, $4), hellpk_uuid_named($5, $6);
SELECT parameter_types FROM pg_prepared_statements;
