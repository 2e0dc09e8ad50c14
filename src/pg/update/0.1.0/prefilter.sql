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
