CREATE FUNCTION @extschema@._hellpk_guard() RETURNS event_trigger
  AS 'MODULE_PATHNAME', 'hellpk_guard' LANGUAGE c;
CREATE EVENT TRIGGER hellpk_guard ON ddl_command_start WHEN TAG IN ('ALTER TABLE', 'ALTER TYPE', 'CREATE TABLE')
  EXECUTE FUNCTION @extschema@._hellpk_guard();
CREATE EVENT TRIGGER hellpk_retype ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
  EXECUTE FUNCTION @extschema@._hellpk_guard();
-- Migration and load scripts often run under the replica role.
ALTER EVENT TRIGGER hellpk_guard ENABLE ALWAYS;
ALTER EVENT TRIGGER hellpk_retype ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER hellpk_guard IS 'refuses to drop what an attached table needs';
COMMENT ON EVENT TRIGGER hellpk_retype IS 'attaches a table again after a column changed its type';
