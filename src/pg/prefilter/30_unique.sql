CREATE FUNCTION @extschema@._prefilter_unique() RETURNS trigger
  AS 'MODULE_PATHNAME', 'prefilter_unique_trigger' LANGUAGE c;

CREATE FUNCTION @extschema@.prefilter_add_unique(index regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION @extschema@.prefilter_add_unique(regclass)
  IS 'keep a prefilter''s key unique across all partitions';

CREATE FUNCTION @extschema@.prefilter_drop_unique(index regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION @extschema@.prefilter_drop_unique(regclass)
  IS 'stop keeping a prefilter''s key unique';

CREATE FUNCTION @extschema@._prefilter_guard() RETURNS event_trigger
  AS 'MODULE_PATHNAME', 'prefilter_guard' LANGUAGE c;
CREATE EVENT TRIGGER prefilter_guard ON ddl_command_start WHEN TAG IN ('DROP INDEX', 'ALTER TABLE')
  EXECUTE FUNCTION @extschema@._prefilter_guard();
ALTER EVENT TRIGGER prefilter_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER prefilter_guard IS 'says when a dropped index is one that a unique key needs';
