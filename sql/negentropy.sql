CREATE TABLE negentropy_event AS
  SELECT 1700000000::bigint + i / 3 AS created_at, sha256(i::text::bytea) AS id, i
  FROM generate_series(0, 2999) AS i;
CREATE FUNCTION negentropy_where(condition text, frame_limit int = 0) RETURNS int RETURN
  negentropy_open('SELECT created_at, id FROM negentropy_event WHERE ' || condition, frame_limit);

-- Messages built here from the format's description: no items, a list, and a matching fingerprint.
SELECT reconcile_initiate(negentropy_where('false'));
SELECT reconcile_initiate(negentropy_where('i IN (0, 3)')) =
       '\x6100000202'::bytea || sha256('0') || sha256('3') AS listed;
SELECT reconcile_respond(negentropy_where('i = 5'),
                         '\x61000001'::bytea || substr(sha256(sha256('5') || '\x01'), 1, 16));
-- The sum is little-endian and wraps: (2^256 - 1) + 2 = 1.
SELECT reconcile_respond(
  negentropy_open($$VALUES (1, decode(repeat('ff', 32), 'hex')),
                           (2, decode(rpad('02', 64, '0'), 'hex'))$$),
  '\x61000001'::bytea || substr(sha256(decode(rpad('01', 64, '0'), 'hex') || '\x02'), 1, 16));
-- 32 items make 16 fingerprints of two. The first ends at a timestamp and one byte of an ID.
SELECT substr(reconcile_initiate(negentropy_where('i < 32')), 1, 9) =
       '\x6186aacfe20101'::bytea || substr(sha256('2'), 1, 1) || '\x01' AS split;

-- Whole exchanges agree with EXCEPT.
CREATE FUNCTION negentropy_mistakes(ours text, theirs text, frame_limit int, OUT round_trips int,
                                    OUT reported bigint, OUT mistakes bigint) LANGUAGE plpgsql AS $$
DECLARE
  client int := negentropy_where(ours, frame_limit);
  relay int := negentropy_where(theirs, frame_limit);
  message bytea := reconcile_initiate(client);
BEGIN
  round_trips := 0;
  WHILE message IS NOT NULL LOOP
    message := reconcile_respond(client, reconcile_respond(relay, message));
    round_trips := round_trips + 1;
  END LOOP;
  EXECUTE format($sql$
    WITH found AS (SELECT difference, decode(key[1], 'hex') FROM reconcile_differences($1)),
         expected AS (SELECT CASE WHEN %1$s THEN 'have' ELSE 'need' END, id
                      FROM negentropy_event WHERE (%1$s) <> (%2$s))
    SELECT (SELECT count(*) FROM found), count(*)
    FROM ((TABLE found EXCEPT ALL TABLE expected) UNION ALL
          (TABLE expected EXCEPT ALL TABLE found)) AS mistakes$sql$, ours, theirs)
    INTO reported, mistakes USING client;
END $$;
SELECT ours, theirs, frame_limit, result.*
FROM (VALUES ('true', 'true'), ('true', 'false'), ('false', 'true'), ('i % 7 > 0', 'i % 500 > 0'))
       AS sets (ours, theirs),
     unnest('{0,4096}'::int[]) AS frame_limit, negentropy_mistakes(ours, theirs, frame_limit) AS result
ORDER BY 1, 2, 3;

-- Other versions, and bad messages.
\set VERBOSITY terse
SELECT reconcile_respond(negentropy_where('true'), '\x62ffff');
SELECT reconcile_respond(negentropy_where('true'), '\x70');
SELECT reconcile_respond(negentropy_where('true'), '\x61000001ab');

-- Bad queries.
SELECT negentropy_open(NULL);
SELECT negentropy_where('true', 100);
SELECT negentropy_open('SELECT id, created_at FROM negentropy_event');
SELECT negentropy_open('SELECT created_at FROM negentropy_event');
SELECT negentropy_open('SELECT -1, id FROM negentropy_event');
SELECT negentropy_open('SELECT 1, NULL::bytea');
SELECT negentropy_open($$SELECT 1, encode(id, 'hex')::bytea FROM negentropy_event$$);
SELECT negentropy_open($$SELECT 1, sha256('') FROM negentropy_event$$);
SELECT negentropy_open('DELETE FROM negentropy_event RETURNING created_at, id');
SELECT negentropy_open('SELECT 1; SELECT 2');
SELECT negentropy_open('');

DROP FUNCTION negentropy_where, negentropy_mistakes;
DROP TABLE negentropy_event;
