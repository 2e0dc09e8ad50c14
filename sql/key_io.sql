\pset format unaligned
-- Every spelling of one key gives that key.
SELECT DISTINCT spelling::hellpk FROM (VALUES
  ('0123:0000:0000:0000:0000:00ab:c0a8:0001'), ('123::ab:c0a8:1'), ('123::AB:C0A8:1'),
  ('123::ab:192.168.0.1'), ('123::ab:c0a8:1/128'), ('[123::ab:c0a8:1]'),
  ('0123000000000000000000abc0a80001'), ('0123000000000000000000ABC0A80001'),
  ('01230000-0000-0000-0000-00abc0a80001'), ('{01230000-0000-0000-0000-00abc0a80001}'),
  ('0123-0000-0000-0000-0000-00ab-c0a8-0001'), (E' \t123::ab:c0a8:1 \r\n'),
  (U&'\FEFF\00A001230000-0000-0000-0000-00abc0a80001\00A0')) AS t (spelling);
SELECT '::'::hellpk, 'FFFF:FFFF:FFFF:FFFF:FFFF:FFFF:FFFF:FFFF'::hellpk, '{::1,NULL,2::}'::hellpk[];

SELECT '10.0.0.1'::hellpk;
SELECT '10.0.0.1'::inet::hellpk;
SELECT '1::/64'::inet::hellpk;
SELECT (2::numeric ^ 128)::hellpk;

CREATE FUNCTION pg_temp.outcome(value text, type regtype) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
  EXECUTE format('SELECT %L::%s::hellpk', value, type) INTO result;
  RETURN result;
EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE;
END $$;
SELECT value, pg_temp.outcome(value, 'text') FROM unnest(ARRAY[
  '', ' ', '5', '1::2::3', '1:2:3:4:5:6:7', '1:2:3:4:5:6:7:8:9', '12345::', '::1/64', '::1%eth0', 'g::',
  ':: 1', '{', '{::1}', repeat('0', 31), repeat('0', 33), '-' || repeat('0', 32), repeat('0', 32) || '-',
  '{' || repeat('0', 32), '0000:0000-0000:0000:0000:0000:0000:0000', '1.2345E+31']) AS value;
SELECT value, pg_temp.outcome(value, 'numeric') FROM unnest(ARRAY[
  '0', '010', '255.000', '1e3', '340282366920938463463374607431768211455',
  '340282366920938463463374607431768211456', '-1', '0.5', 'NaN', 'Infinity', '1e100000']) AS value;
SELECT pg_temp.outcome('\x00', 'bytea') AS short, pg_temp.outcome('\x' || repeat('00', 17), 'bytea') AS long,
       pg_temp.outcome('10.0.0.1', 'inet') AS ipv4;

-- Casts lose nothing, and agree with each other and with the order of keys.
CREATE TEMP TABLE sample AS
  SELECT md5(n::text)::hellpk AS k, md5(n::text) AS hex FROM generate_series(1, 1000) n
  UNION ALL VALUES ('::'::hellpk, repeat('0', 32)), (repeat('f', 32)::hellpk, repeat('f', 32));
SELECT bool_and(k::uuid = hex::uuid AND k::bytea = decode(hex, 'hex') AND k::inet = k::text::inet
                AND k::uuid::hellpk = k AND k::bytea::hellpk = k AND k::inet::hellpk = k
                AND k::inet::text::hellpk = k AND k::numeric::hellpk = k) AS lossless,
       array_agg(hex ORDER BY k) = array_agg(hex ORDER BY k::numeric) AS numeric_order
FROM sample;
SELECT castsource::regtype, casttarget::regtype, castcontext FROM pg_cast
WHERE 'hellpk'::regtype IN (castsource, casttarget) ORDER BY castsource::regtype::text, casttarget::regtype::text;

-- Binary input and output are the 16 bytes.
\getenv scratch PG_ABS_BUILDDIR
\set file :scratch '/results/key_io.data'
CREATE TEMP TABLE loaded (k hellpk);
COPY (SELECT decode(hex, 'hex') FROM sample) TO :'file' (FORMAT binary);
COPY loaded FROM :'file' (FORMAT binary);
SELECT count(*) FROM loaded JOIN sample USING (k);
CREATE TEMP TABLE raw (bytes bytea);
COPY loaded TO :'file' (FORMAT binary);
COPY raw FROM :'file' (FORMAT binary);
SELECT count(*) FROM raw JOIN sample ON bytes = decode(hex, 'hex');
\set VERBOSITY sqlstate
COPY (SELECT '\x0102'::bytea) TO :'file' (FORMAT binary);
COPY loaded FROM :'file' (FORMAT binary);
COPY (SELECT repeat('a', 17)::bytea) TO :'file' (FORMAT binary);
COPY loaded FROM :'file' (FORMAT binary);

-- Input errors are soft where the server has such errors.
DO $$
BEGIN
  IF current_setting('server_version_num')::int >= 160000 THEN
    ASSERT pg_input_is_valid('::1', 'hellpk') AND NOT pg_input_is_valid('10.0.0.1', 'hellpk');
  END IF;
END $$;
