SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION hellpk_named(parent hellpk, name text, domain integer = 0) RETURNS hellpk
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION hellpk_uuid_named(parent uuid, name text, domain integer = 0) RETURNS uuid
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_named(hellpk, text, integer) IS 'the key that a name stands for under a parent';
COMMENT ON FUNCTION hellpk_uuid_named(uuid, text, integer) IS 'the uuid key that a name stands for under a parent';
