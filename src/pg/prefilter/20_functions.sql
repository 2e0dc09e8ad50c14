SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION prefilter_info(index regclass)
  RETURNS TABLE (name regclass, filter text, state text, keys bigint, layers integer,
                 probe_bytes bigint, false_positive_rate float8,
                 estimated_false_positive_rate float8, pages_loaded bigint, pages_to_load bigint,
                 unusable_because text)
  AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION prefilter_info(regclass) IS 'state of a prefilter, or of each of its partitions';

CREATE FUNCTION prefilter_may_contain(index regclass, value "any") RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION prefilter_may_contain(regclass, "any")
  IS 'false if the prefilter is sure that no row has the key';

CREATE FUNCTION prefilter_load(index regclass, max_pages bigint DEFAULT NULL) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION prefilter_load(regclass, bigint)
  IS 'advance a prefilter''s load or rebuild; true once complete';

CREATE FUNCTION prefilter_check(index regclass) RETURNS bigint
  AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION prefilter_check(regclass)
  IS 'raise an error if a prefilter is damaged or refuses any row''s key; returns the rows checked';
