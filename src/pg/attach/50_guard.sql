CREATE FUNCTION @extschema@._hellpk_guard() RETURNS event_trigger
  AS 'MODULE_PATHNAME', 'hellpk_guard' LANGUAGE c;
CREATE EVENT TRIGGER hellpk_guard ON ddl_command_start WHEN TAG IN ('ALTER TABLE')
  EXECUTE FUNCTION @extschema@._hellpk_guard();
COMMENT ON EVENT TRIGGER hellpk_guard IS 'refuses to drop what an attached table needs';
