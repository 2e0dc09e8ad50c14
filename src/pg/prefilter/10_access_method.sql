SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION _prefilter_handler(internal) RETURNS index_am_handler
  AS 'MODULE_PATHNAME', 'prefilter_handler' LANGUAGE c;

CREATE ACCESS METHOD prefilter TYPE INDEX HANDLER _prefilter_handler;
COMMENT ON ACCESS METHOD prefilter IS 'filter that lets lookups of absent keys skip their index scan';

-- The classes have no support functions: the hashes are part of the index format.

CREATE OPERATOR FAMILY integer_ops USING prefilter;
CREATE OPERATOR CLASS int2_ops DEFAULT FOR TYPE int2 USING prefilter FAMILY integer_ops AS
  OPERATOR 1 pg_catalog.=;
CREATE OPERATOR CLASS int4_ops DEFAULT FOR TYPE int4 USING prefilter FAMILY integer_ops AS
  OPERATOR 1 pg_catalog.=;
CREATE OPERATOR CLASS int8_ops DEFAULT FOR TYPE int8 USING prefilter FAMILY integer_ops AS
  OPERATOR 1 pg_catalog.=;
ALTER OPERATOR FAMILY integer_ops USING prefilter ADD
  OPERATOR 1 pg_catalog.= (int2, int4), OPERATOR 1 pg_catalog.= (int2, int8),
  OPERATOR 1 pg_catalog.= (int4, int2), OPERATOR 1 pg_catalog.= (int4, int8),
  OPERATOR 1 pg_catalog.= (int8, int2), OPERATOR 1 pg_catalog.= (int8, int4);

CREATE OPERATOR CLASS hellpk_ops DEFAULT FOR TYPE hellpk USING prefilter AS
  OPERATOR 1 =, OPERATOR 1 = (hellpk, uuid), OPERATOR 1 = (uuid, hellpk);
CREATE OPERATOR CLASS uuid_ops DEFAULT FOR TYPE uuid USING prefilter AS
  OPERATOR 1 pg_catalog.=, OPERATOR 1 = (uuid, hellpk), OPERATOR 1 = (hellpk, uuid);
CREATE OPERATOR CLASS text_ops DEFAULT FOR TYPE text USING prefilter AS OPERATOR 1 pg_catalog.=;
CREATE OPERATOR CLASS bytea_ops DEFAULT FOR TYPE bytea USING prefilter AS OPERATOR 1 pg_catalog.=;

COMMENT ON OPERATOR FAMILY integer_ops USING prefilter IS 'prefilters on integers of any width';
COMMENT ON OPERATOR CLASS int2_ops USING prefilter IS 'prefilters on smallint';
COMMENT ON OPERATOR CLASS int4_ops USING prefilter IS 'prefilters on integer';
COMMENT ON OPERATOR CLASS int8_ops USING prefilter IS 'prefilters on bigint';
COMMENT ON OPERATOR CLASS hellpk_ops USING prefilter IS 'prefilters on hellpk';
COMMENT ON OPERATOR CLASS uuid_ops USING prefilter IS 'prefilters on uuid';
COMMENT ON OPERATOR CLASS text_ops USING prefilter IS 'prefilters on text and varchar';
COMMENT ON OPERATOR CLASS bytea_ops USING prefilter IS 'prefilters on bytea';
