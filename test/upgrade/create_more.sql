-- What 0.1.0 could store, but its own create.sql leaves out. Runs under the earlier build.
CREATE TABLE note (id hellpk PRIMARY KEY, author uuid NOT NULL, written date NOT NULL);
SELECT hellpk_attach('note', parent => 'author', time_column => 'written', domain => 7, fillfactor => 80);
INSERT INTO note (author, written) SELECT md5((n % 20)::text)::uuid, '2026-01-01' FROM generate_series(1, 2000) AS n;

CREATE TYPE course AS (change numeric, lowest numeric);
CREATE FUNCTION followed_by(a course, b course) RETURNS course IMMUTABLE STRICT
  RETURN (a.change + b.change, least(a.lowest, a.change + b.lowest))::course;
CREATE AGGREGATE balance(course) (STYPE = course, SFUNC = followed_by, COMBINEFUNC = followed_by);
CREATE TABLE payment (account text COLLATE "und-x-icu", n integer, amount numeric, PRIMARY KEY (account, n));
INSERT INTO payment SELECT 'é' || n % 30, n, n % 200 - 90 FROM generate_series(1, 5000) AS n;
SELECT fingerprint_tree_create('payment', '{
  "refunds": "count(*) FILTER (WHERE amount < 0)", "balance": "balance((amount, amount)::course)"}');
UPDATE payment SET amount = -amount WHERE n % 500 = 0;

CREATE TABLE ticket (id bigint, part integer) PARTITION BY LIST (part);
CREATE TABLE ticket_0 PARTITION OF ticket FOR VALUES IN (0);
CREATE TABLE ticket_1 PARTITION OF ticket FOR VALUES IN (1);
INSERT INTO ticket SELECT n, n % 2 FROM generate_series(1, 100) AS n;
CREATE INDEX ON ticket (id);
CREATE INDEX ticket_key ON ticket USING prefilter (id);
