-- An attachment's constraints are enforced as they stand at each statement.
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
END $$;

SET client_min_messages = warning;
DROP SCHEMA attach_checks CASCADE;
