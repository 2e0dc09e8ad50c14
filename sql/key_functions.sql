\pset format unaligned
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\set parent '0123:4567:89ab:cdef:0011:2233:4455:6677'

-- Known answers: the layout, the parent hash and the hash of a foreign key.
SELECT * FROM hellpk_decode('1111:1122:2222:2233:3333:3444:4444:4445');
SELECT * FROM hellpk_decode(((1::numeric * 2::numeric ^ 104) + (2::numeric * 2::numeric ^ 74)
                             + (3::numeric * 2::numeric ^ 44) + 4 * 256 + 255)::hellpk, 'helix');
SELECT parent, hellpk_floor(parent, '2027-01-01 00:00:00+00')
FROM (VALUES (:'parent'::hellpk), ('::')) AS t (parent);
SELECT key, hellpk_from_key(key) FROM (VALUES
  ('5'), ('-9223372036854775808'), ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'), ('café'), ('')) AS t (key);
SELECT hellpk_from_key(5) = hellpk_from_key('5') AND hellpk_from_key(5::smallint) = hellpk_from_key('5'::varchar)
       AND hellpk_from_key((-9223372036854775808)::bigint) = hellpk_from_key('-9223372036854775808')
       AND hellpk_from_key('A0EEBC999C0B4EF8BB6D6BB9BD380A11'::uuid)
           = hellpk_from_key('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11') AS canonical,
       hellpk_from_key(5, 11), hellpk_time(hellpk_from_key(5));
-- Hash indexes and hash partitions store these.
SELECT to_hex(_hellpk_hash(:'parent'::hellpk)), to_hex(_hellpk_hash_extended(:'parent'::hellpk, 0));

-- A family shares one prefix at any depth, and every key carries its time and domain.
SELECT left(root::text, 7) = left(grandchild::text, 7) AS one_family,
       left(grandchild::text, 17) = left(hellpk_new(child)::text, 17) AS one_parent,
       hellpk_check_parent(grandchild, child), hellpk_check_family(grandchild, root),
       hellpk_time(root) BETWEEN now() - interval '3 s' AND clock_timestamp() AS timed,
       hellpk_domain(root), hellpk_domain(child), hellpk_domain(grandchild)
FROM hellpk_new(domain => 10) root, hellpk_new(root, 15) child, hellpk_new(child) grandchild;
SELECT count(DISTINCT family) > 990 AS families, count(DISTINCT parent) > 990 AS parents,
       count(DISTINCT object) > 990 AS objects
FROM (SELECT hellpk_new() FROM generate_series(1, 1000)) AS roots (k), hellpk_decode(k);
SELECT bool_and(k > previous) AS ascending
FROM (SELECT k, lag(k) OVER (ORDER BY n) AS previous
      FROM (SELECT n, hellpk_new(:'parent', n % 16) AS k FROM generate_series(1, 50000) n) made) t;
-- Returning to a tick repeats nothing.
SELECT count(DISTINCT hellpk_new(:'parent', 0, '2020-01-01'::timestamptz + n % 7 * interval '1 day'))
FROM generate_series(1, 50000) n;
SELECT bool_and(hellpk_floor(:'parent', t) <= k AND k < hellpk_floor(:'parent', t + '3 s')) AS floors
FROM generate_series('2020-01-01'::timestamptz, '2020-01-01 00:01', '250 ms') t, hellpk_new(:'parent', 0, t) k;

-- The window's edges. The warning comes once.
SELECT t, hellpk_time(hellpk_new(created_at => t)) FROM unnest('{-infinity, 2018-07-01 00:13:40,
  2043-12-01, 2044-01-06 16:26:24.999999, 2044-01-01}'::timestamptz[]) AS t;
SELECT hellpk_new(created_at => '2018-07-01 00:13:39.999999');
SELECT hellpk_new(domain => 16);
SELECT hellpk_check_parent(hellpk_new(), :'parent');
SELECT hellpk_check_family('1::', '2::');
SELECT hellpk_check_parent(NULL, '::'), hellpk_check_parent('::', NULL), hellpk_check_family('::', NULL);
\set VERBOSITY sqlstate
SELECT hellpk_new(created_at => '2044-01-06 16:26:25');
SELECT hellpk_new(created_at => 'infinity');
SELECT hellpk_new(created_at => '294276-01-01');
SELECT hellpk_floor('::', '4000-01-01 BC');
SELECT hellpk_new(domain => -1);
SELECT hellpk_new(domain => NULL);
SELECT hellpk_from_key(1, 16);
SELECT hellpk_decode('::', 'snowflake');
SELECT hellpk_check_parent('1::', '2::');
