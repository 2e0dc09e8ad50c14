-- Constraints that are parsed once are enforced as any others are.
\pset format unaligned
\set VERBOSITY terse
CREATE SCHEMA attach_checks;
SET search_path = attach_checks, public;

CREATE FUNCTION is_refused(statement text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE statement;
  RETURN false;
EXCEPTION WHEN check_violation THEN RETURN true;
END $$;

CREATE TABLE t (id hellpk PRIMARY KEY, a integer, b integer);
SELECT FROM hellpk_attach('t', 'a');
INSERT INTO t (a, b) VALUES (1, 1);
SELECT is_refused('UPDATE t SET a = 2') AS a, is_refused('UPDATE t SET b = 2') AS b;

-- The same name now stands for another expression.
UPDATE t SET b = 1;
SELECT FROM hellpk_detach('t');
SELECT FROM hellpk_attach('t', 'b');
SELECT is_refused('UPDATE t SET a = 2') AS a, is_refused('UPDATE t SET b = 2') AS b;

-- The user's own constraint is not evaluated until there is a row.
ALTER TABLE t ADD CONSTRAINT broken CHECK (1 / 0 = a) NOT VALID;
UPDATE t SET a = 3 WHERE false;
UPDATE t SET a = 3;
ALTER TABLE t DROP CONSTRAINT broken;

-- 18 can leave a constraint unenforced.
DO $$
BEGIN
  IF current_setting('server_version_num')::integer < 180000 THEN RETURN; END IF;
  EXECUTE 'ALTER TABLE t ADD CONSTRAINT hellpk_family
           CHECK (hellpk_check_family(id, hellpk_from_key(a))) NOT ENFORCED';
  ASSERT NOT is_refused('UPDATE t SET a = 4');
  ALTER TABLE t DROP CONSTRAINT hellpk_family;
END $$;

-- More expressions than are remembered.
DO $$
BEGIN
  FOR n IN 1..80 LOOP
    PERFORM hellpk_detach('t');
    EXECUTE format('ALTER TABLE t ADD c%s integer DEFAULT 1', n);
    PERFORM hellpk_attach('t', ('c' || n)::name);
    ASSERT is_refused(format('UPDATE t SET c%s = 2', n)) AND NOT is_refused('UPDATE t SET b = b + 1');
  END LOOP;
END $$;

SET client_min_messages = warning;
DROP SCHEMA attach_checks CASCADE;
