-- Twins of the key functions, for keys that are version 8 UUIDs. They have names of their own, since
-- an overload would make an untyped parameter ambiguous.
SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION hellpk_uuid(parent uuid = NULL, domain integer = 0, created_at timestamptz = NULL)
  RETURNS uuid AS 'MODULE_PATHNAME', 'hellpk_uuid_new' LANGUAGE c VOLATILE PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_uuid(uuid, integer, timestamptz) IS 'a new uuid key; a root when parent is NULL';

CREATE FUNCTION hellpk_uuid_from_key(key bigint, domain integer = 0) RETURNS uuid
  AS 'MODULE_PATHNAME', 'hellpk_uuid_from_int8_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION hellpk_uuid_from_key(key uuid, domain integer = 0) RETURNS uuid
  AS 'MODULE_PATHNAME', 'hellpk_uuid_from_uuid_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION hellpk_uuid_from_key(key text, domain integer = 0) RETURNS uuid
  AS 'MODULE_PATHNAME', 'hellpk_uuid_from_text_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_uuid_from_key(bigint, integer) IS 'the uuid root that stands for an integer key';
COMMENT ON FUNCTION hellpk_uuid_from_key(uuid, integer) IS 'the uuid root that stands for another uuid';
COMMENT ON FUNCTION hellpk_uuid_from_key(text, integer) IS 'the uuid root that stands for a text key';

CREATE FUNCTION hellpk_uuid_time(id uuid) RETURNS timestamptz
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_uuid_time(uuid)
  IS 'when a uuid key was made, to 3 seconds; NULL if unknown, or not of version 8';

CREATE FUNCTION hellpk_uuid_floor(parent uuid, created_at timestamptz) RETURNS uuid
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_uuid_floor(uuid, timestamptz)
  IS 'the least uuid key that a child made at that time can have';

CREATE FUNCTION hellpk_uuid_check_parent(id uuid, parent uuid) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_uuid_check_parent(uuid, uuid)
  IS 'for CHECK constraints: true, or an error if the uuid key was not made for that parent';

CREATE FUNCTION hellpk_uuid_check_family(id uuid, relative uuid) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_uuid_check_family(uuid, uuid)
  IS 'for CHECK constraints: true, or an error if the two uuid keys are of different families';

CREATE FUNCTION _hellpk_uuid_first_child(uuid) RETURNS uuid
  AS 'MODULE_PATHNAME', 'hellpk_uuid_first_child' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_uuid_last_child(uuid) RETURNS uuid
  AS 'MODULE_PATHNAME', 'hellpk_uuid_last_child' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_uuid_first_in_family(uuid) RETURNS uuid
  AS 'MODULE_PATHNAME', 'hellpk_uuid_first_in_family' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_uuid_last_in_family(uuid) RETURNS uuid
  AS 'MODULE_PATHNAME', 'hellpk_uuid_last_in_family' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
